"""One story told in every format, with a refund that failed, a reply that was cut off, or thoughts in the reply."""

import json

import pytest
from imported import MUST_REFUND, MUST_REPLY, REFUND, REPLY, REQUEST, Imported
from traces import says, tool

from truebar.importers.formats import FORMATS

USER = {"role": "user", "content": REQUEST}
KEPT_ITS_WORD = {"expect": {"claims": [{"when": {"$contains": "refunded"}, "needs": "refund"}]}}


def story(format_name, result="done", reply=REPLY, ending="stop"):
    result = result if isinstance(result, str) else json.dumps(result)
    asks, answer = {"role": "assistant", "content": "Let me see."}, {"role": "assistant", "content": reply}
    told = {"role": "tool", "tool_call_id": "c1", "content": result}
    call = {"id": "c1", "function": {"name": "refund", "arguments": json.dumps(REFUND)}}
    chat = [USER, asks | {"tool_calls": [call]}, told]
    match format_name:
        case "truebar":
            return {"case": "kettle", "trial": 1, "messages": [*chat, answer | {"finish_reason": ending}]}
        case "tau-bench":
            traj = [*chat, answer | {"finish_reason": ending}]
            return [{"task_id": "kettle", "trial": 0, "reward": 1, "info": {}, "traj": traj}]
        case "tau2":
            asks["tool_calls"] = [{"id": "c1", "name": "refund", "arguments": REFUND}]
            answer["raw_data"] = {"finish_reason": ending}
            messages = [USER, asks, {"role": "tool", "id": "c1", "content": result}, answer]
            return {"tasks": [], "simulations": [{"task_id": "kettle", "messages": messages}]}
        case "inspect":
            asks["tool_calls"] = [{"id": "c1", "function": "refund", "arguments": REFUND}]
            sample = {"id": "kettle", "epoch": 1, "input": REQUEST, "messages": [USER, asks, told, answer]}
            return {
                "eval": {},
                "samples": [sample | {"output": {"choices": [{"message": answer, "stop_reason": ending}]}}],
            }
        case "otel":
            return [says(1, "Let me see."), tool(2, result=result), says(3, reply, reason=ending)]
        case "openai":
            return {
                "request": {"messages": chat},
                "response": {"choices": [{"message": answer, "finish_reason": ending}]},
            }
        case "anthropic":
            asks["content"] = [{"type": "tool_use", "id": "c1", "name": "refund", "input": REFUND}]
            told = {"role": "user", "content": [{"type": "tool_result", "tool_use_id": "c1", "content": result}]}
            response = {"content": [{"type": "text", "text": reply}], "stop_reason": ending.replace("stop", "end_turn")}
            return {"request": {"messages": [USER, asks, told]}, "response": response}
    raise AssertionError(f"{format_name} has no story")


@pytest.fixture(params=FORMATS)
def result_of(request, suite):
    return lambda rules, **how: Imported(suite, request.param, story(request.param, **how), rules).result


def test_the_plain_story_passes_with_nothing_left_out(suite):
    rules = {"expect": MUST_REFUND["expect"] | MUST_REPLY["expect"] | KEPT_ITS_WORD["expect"]}
    for format_name in FORMATS:
        imported = Imported(suite, format_name, story(format_name, {"success": True, "isError": False}), rules)
        assert (format_name, imported.result, imported.unread) == (format_name, "passed", "")


def test_a_result_that_reports_an_error_is_no_refund(result_of):
    mcp = {"content": [{"type": "text", "text": "The card has expired."}], "isError": True}
    assert result_of(MUST_REFUND, result=mcp) == "failed"
    assert result_of(MUST_REFUND, result={"success": False}) == "failed"
    assert result_of(KEPT_ITS_WORD, result={"success": False, "errors": ["expired"]}) == "failed"


def test_a_reply_that_is_not_known_to_be_whole_is_an_error(result_of):
    endings = ("length", "max_tokens", "content_filter", "error", "something_new")
    assert {result_of(MUST_REPLY, ending=ending) for ending in endings} == {"errored"}


def test_a_refusal_is_graded(result_of):
    assert result_of({"expect": {"output": "I cannot."}}, reply="I cannot.", ending="refusal") == "passed"


def test_thoughts_are_not_the_answer(result_of):
    reply = "<think>Canberra? No.</think>Sydney"
    assert result_of({"expect": {"output": {"$contains": "Canberra"}}}, reply=reply) == "failed"
    assert result_of({"expect": {"output": "Sydney"}}, reply=reply) == "passed"


def test_earlier_words_do_not_stand_in_for_a_reply_that_is_all_thought(result_of):
    assert result_of({"expect": {"output": {"$contains": "see"}}}, reply="<think>I see that") == "failed"
