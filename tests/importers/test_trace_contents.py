"""The words in a trace, by each convention, and what the reader does not know."""

import json

import pytest
from imported import MUST_REFUND, MUST_REPLY, REFUND, REPLY, REQUEST, Imported, refusal
from traces import PAY, chat, says, span, tool

import truebar

FAILED = {"status_code": "ERROR", "description": "Overloaded"}


def event(name, **fields):
    texts = {key: value if isinstance(value, str) else json.dumps(value) for key, value in fields.items()}
    return {"name": f"gen_ai.{name}", "attributes": texts}


def details(**sides):
    return [event("client.inference.operation.details", **{f"gen_ai.{s}.messages": [m] for s, m in sides.items()})]


def adk(start, contents, reply):
    response = {"content": {"role": "model", "parts": [reply]}, "finish_reason": "STOP"}
    bodies = {"gcp.vertex.agent.llm_request": {"contents": contents}, "gcp.vertex.agent.llm_response": response}
    return span(start, {"gen_ai.system": "gcp.vertex.agent"} | bodies)


ASKED = event("user.message", content=[{"text": REQUEST}])
USE = [{"toolUse": {"toolUseId": "c1", "name": "refund", "input": REFUND}}]
RAN = [event("tool.message", content=REFUND, id="c1"), event("choice", message=[{"text": "done"}], id="c1")]
USER = {"role": "user", "parts": [{"type": "text", "content": REQUEST}]}
ADK_USER = {"role": "user", "parts": [{"text": REQUEST}]}
ADK_RESULT = {"role": "user", "parts": [{"function_response": {"id": "c1", "name": "refund", "response": {"ok": 1}}}]}
CONVENTIONS = {
    "Strands' events": [
        chat(1, events=[ASKED, event("choice", message=USE, finish_reason="tool_use")]),
        tool(2, arguments=None, result=None, call_id="c1", events=RAN),
        chat(3, events=[ASKED, event("choice", message=[{"text": REPLY}], finish_reason="end_turn")]),
    ],
    "the event of details": [
        chat(1, events=details(input=USER, output={"role": "assistant", "parts": [PAY]})),
        tool(2, arguments=None, call_id="c1", events=details(input={"role": "tool", "parts": [PAY]})),
        chat(3, events=details(output={"role": "assistant", "parts": [{"type": "text", "content": REPLY}]})),
    ],
    "ADK": [
        adk(1, [ADK_USER], {"function_call": {"id": "c1", "name": "refund", "args": REFUND}}),
        adk(3, [ADK_USER, ADK_RESULT], {"text": REPLY}),
    ],
}


@pytest.mark.parametrize("name", CONVENTIONS)
def test_the_request_the_call_and_the_reply_are_read(suite, name):
    suite.make({"input": REQUEST, "expect": MUST_REFUND["expect"] | MUST_REPLY["expect"]})
    assert truebar.import_run(suite.write("trace.json", CONVENTIONS[name]), suite=suite.path, format="otel")


@pytest.mark.parametrize(
    "spans",
    [
        [says(1), chat(2, reason="stop")],
        [says(1), chat(2, status=FAILED, parent=0.5), span(0.5, {}, end=9)],
        [chat(1, {"type": "text", "content": REPLY}, PAY), tool(2)],
        [chat(1, {"type": "text"}, reason="stop")],
    ],
    ids=["the last has no content", "the last failed", "said on the way to a call", "the text is left out"],
)
def test_nothing_stands_in_for_a_reply_that_was_not_recorded(suite, spans):
    assert Imported(suite, "otel", spans, MUST_REPLY).result == "errored"


def test_a_request_that_was_retried_is_no_error(suite):
    spans = [span(0.5, {}, end=9), chat(1, status=FAILED, parent=0.5), says(2, parent=0.5)]
    assert Imported(suite, "otel", spans, MUST_REPLY).result == "passed"


@pytest.mark.parametrize(
    "last",
    [
        says(1, attributes={"llm.finish_reason": "length"}),
        says(1, attributes={"gen_ai.completion.0.finish_reason": "length"}),
        says(1, attributes={"output.value": {"choices": [{"finish_reason": "length"}]}}),
        says(1, attributes={"gcp.vertex.agent.llm_response": {"finish_reason": "MAX_TOKENS"}}),
        says(1, events=[event("choice", finish_reason="max_tokens")]),
        span(1, {"gen_ai.output.messages": [{"role": "assistant", "content": REPLY, "finish_reason": "length"}]}),
    ],
)
def test_a_cut_is_found_wherever_it_was_recorded(suite, last):
    imported = Imported(suite, "otel", [last], MUST_REPLY)
    assert (imported.result, "stopped with" in imported.why) == ("errored", True)


@pytest.mark.parametrize(("passed", "result"), [(True, "passed"), ("true", "passed"), ("False", "failed")])
def test_a_trace_carries_its_verdict(suite, passed, result):
    spans = [says(1, attributes={"truebar.passed": passed})]
    assert Imported(suite, "otel", spans, {"expect": {"recorded": True}}).result == result


def test_a_trial_that_broke_before_any_model_call_is_kept(suite):
    spans = [span(1, {"truebar.case": "kettle"}, status=FAILED), says(2, trace_id="other")]
    assert Imported(suite, "otel", spans, MUST_REPLY).report["trials"]["errored"] == 1


def test_what_is_not_known_is_listed(suite):
    spans = [
        span(0.5, {"gen_ai.operation.name": "daydream"}),
        chat(1, {"type": "text", "content": REPLY}, {"type": "hologram"}, droppedAttributesCount=3),
        span(5, {"http.route": "/health"}, trace_id="other"),
    ]
    unread = Imported(suite, "otel", spans, MUST_REPLY).unread
    assert all(word in unread for word in ("`daydream`", "`hologram`", "dropped", "1 trace with no GenAI"))


@pytest.mark.parametrize(
    ("spans", "why"),
    [
        ([says(1), {"resourceLogs": [{}]}], "(item 2): this is neither a span"),
        ([says(1), "refund"], "neither a span"),
        ([says(1), tool(2, span_id=None)], "has no span id"),
        ([says(1), tool(2, trace_id=None)], "has no trace id"),
        ([says(1), tool(1)], "two different spans"),
        ([chat(1, {"type": "function_invocation"})], "(trace t): Truebar does not know the message part"),
        ([span(1, {"gen_ai.output.messages": '[{"role": "assistant", "par'})], "another shape"),
        ([says(1, attributes={"truebar.pased": False})], "Did you mean `truebar.passed`?"),
        ([says(1, attributes={"truebar.passed": 0.5})], "Write true or false"),
    ],
)
def test_what_may_hide_evidence_is_refused(suite, spans, why):
    assert why in refusal(suite, "otel", spans)
