"""Saved messages, requests and cassettes: what the reader does not know is refused, an error, or listed."""

import json

import pytest
from imported import MUST_REFUND, MUST_REPLY, NEVER_REFUND, REFUND, REPLY, REQUEST, Imported, refusal

USER, ANSWER = {"role": "user", "content": REQUEST}, {"role": "assistant", "content": REPLY}
USE = {"type": "tool_use", "id": "c1", "name": "refund", "input": REFUND}
ASKS, TOLD = {"role": "assistant", "content": [USE]}, {"role": "tool", "tool_call_id": "c1", "content": "done"}
CHAT = {
    "choices": [{"message": ANSWER, "finish_reason": "stop"}],
    "usage": {"prompt_tokens": 9, "completion_tokens": 2},
}
SAID = {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": REPLY}]}


def exchange(response, **request):
    return {"request": {"messages": [USER]} | request, "response": response}


def stream(*events):
    return {"body": {"string": "".join(f"data: {json.dumps(event)}\n\n" for event in events)}}


DELTA = {"choices": [{"delta": {"content": REPLY}}]}
BEGUN = [
    {"type": "message_start", "message": {}},
    {"type": "content_block_start", "index": 0, "content_block": {"type": "text", "text": REPLY}},
]


@pytest.mark.parametrize(
    "content",
    [
        exchange(stream(DELTA, {"choices": [{"delta": {}, "finish_reason": "stop"}]})),
        exchange(stream(*BEGUN, {"type": "message_delta", "delta": {"stop_reason": "end_turn"}})),
        {"request": {"input": REQUEST}, "response": {"output": [SAID | {"phase": "commentary"}, SAID]}},
        [USER, {"role": "assistant", "content": {"type": "text", "text": REPLY}}],
        [USER, ANSWER, {"role": "user", "content": "Thanks."}],
        [
            USER,
            {
                "role": "assistant",
                "content": [
                    USE | {"type": "mcp_tool_use"},
                    {"type": "mcp_tool_result", "tool_use_id": "c1"},
                    {"text": REPLY},
                ],
            },
        ],
    ],
)
def test_a_whole_reply_is_read(suite, content):
    assert Imported(suite, "openai", content, MUST_REPLY).result == "passed"


@pytest.mark.parametrize(
    ("content", "why"),
    [
        (exchange(stream(DELTA)), "`unfinished`"),
        (exchange(stream(*BEGUN)), "`unfinished`"),
        (exchange({"output": [SAID], "status": "in_progress"}), "`in_progress`"),
        (exchange({"content": [{"text": REPLY}], "stop_reason": "pause_turn"}), "`pause_turn`"),
        ([USER, SAID | {"status": "incomplete"}], "`incomplete`"),
        ([USER, ANSWER | {"stop_reason": "max_tokens"}], "`max_tokens`"),
        ([USER, ANSWER | {"error": "Overloaded"}], "`error`"),
        (exchange({"error": {"message": "Overloaded"}}), "Overloaded"),
        (exchange({"status": {"code": 502}, "body": {"string": "Bad gateway"}}), "HTTP 502"),
        (exchange(None, messages=[USER, ANSWER, USER]), "reply was not recorded"),
        ({"messages": [USER]}, "reply was not recorded"),
        ({"messages": [USER, ANSWER], "error": "It crashed."}, "It crashed."),
        ([USER, ASKS | {"content": [{"text": REPLY}, USE]}, TOLD], "output was not recorded"),
    ],
)
def test_a_reply_that_is_not_all_there_is_an_error(suite, content, why):
    imported = Imported(suite, "openai", content, MUST_REPLY)
    assert (imported.result, why in imported.why) == ("errored", True)


@pytest.mark.parametrize(
    "told",
    [
        TOLD | {"isError": True},
        TOLD | {"error": "The card has expired."},
        TOLD | {"content": {"success": False}},
        TOLD | {"content": {"type": "text", "text": "No.", "isError": True}},
        {"role": "user", "content": [{"type": "tool_result", "tool_use_id": "c1", "content": "No.", "isError": True}]},
    ],
)
def test_a_result_that_is_marked_as_failed_is_no_refund(suite, told):
    assert Imported(suite, "anthropic", [USER, ASKS, told, ANSWER], MUST_REFUND).result == "failed"


def test_a_result_that_is_a_list_of_data_is_kept(suite):
    imported = Imported(suite, "openai", [USER, ASKS, TOLD | {"content": [{"refund": 7}]}, ANSWER], MUST_REFUND)
    assert imported.attempt["calls"][0]["result"] == [{"refund": 7}]


@pytest.mark.parametrize(
    "content",
    [
        exchange(CHAT, previous_response_id="r1"),
        [USER, {"type": "item_reference", "id": "r1"}, ANSWER],
        {"interactions": [exchange(ASKS), exchange(CHAT)]},
    ],
)
def test_calls_in_another_part_of_the_conversation_are_an_error(suite, content):
    imported = Imported(suite, "openai", content, NEVER_REFUND)
    assert (imported.result, "calls were not recorded" in imported.why) == ("errored", True)


def test_a_cassette_gives_its_system_prompt_and_all_its_usage(suite):
    upload = {"request": {"body": '{"spans": []}'}, "response": {"body": "ok"}}
    cassette = {"interactions": [exchange(CHAT), exchange(CHAT, system="Be brief."), upload]}
    imported = Imported(suite, "openai", cassette, MUST_REPLY)
    assert imported.attempt["messages"][0] == {"role": "system", "content": "Be brief."}
    assert (imported.report.usage[0].calls, imported.report.usage[0].input_tokens) == (2, 18)
    assert "requests that hold no conversation" in imported.unread


@pytest.mark.parametrize(
    ("content", "listed"),
    [
        ([USER, ANSWER | {"mood": "calm", "audio": None}], "the message key `mood`"),
        ([USER, ANSWER | {"content": [{"text": REPLY}, {"type": "hologram"}]}], "the content block `hologram`"),
        ({"messages": [USER, ANSWER], "call_sid": "CA1"}, "the key `call_sid`"),
        ({"messages": [USER, ANSWER], "pased": False}, "the key `pased`"),
        (exchange({"choices": CHAT["choices"] * 2}), "the choices after the first"),
    ],
)
def test_what_is_not_known_is_listed(suite, content, listed):
    imported = Imported(suite, "openai", content, MUST_REPLY)
    assert (imported.result, imported.unread) == ("passed", f"what was not read of log.json: {listed}")


def test_the_terminal_shows_the_list(suite):
    file = suite.make(MUST_REPLY).write("log.json", [USER, ANSWER | {"mood": "calm"}])
    assert "the message key `mood`" in suite.cli("import", file, "--format", "openai", "--case", "a").text


@pytest.mark.parametrize(
    ("content", "why"),
    [
        ([USER, ANSWER | {"toolCalls": [USE]}], "the message key `toolCalls`, which may hide a call"),
        ([USER, ANSWER | {"additional_kwargs": {"tool_calls": [USE]}}], "which may hide a call"),
        ([USER, {"role": "assistant", "content": [{"type": "mcp_call", "text": "Paying."}]}], "`mcp_call`"),
        ([USER, {"role": "assistant", "text": REPLY}], "nothing but the message key `text`"),
        ([USER, {"role": "assistant", "content": [{"type": "text", "value": REPLY}]}], "nothing but the content"),
        ([USER, {"role": "assistant", "content": [{"type": "text", "text": {"value": REPLY}}]}], "nothing but"),
        ([USER, {"role": "agent", "parts": [{"text": REPLY}]}], "`agent`"),
        ([USER, {"type": "ai", "content": REPLY}], "`ai`"),
        ({"messages": [USER, ANSWER], "tool_calls": [USE]}, "the key `tool_calls`"),
        ({"messages": [USER, ANSWER], "passed": "no"}, "Write true or false"),
        ({"messages": [USER, ANSWER], "trial": 1.5}, "trials are numbered"),
        (exchange({"candidates": [{}]}), "neither OpenAI's form nor Anthropic's"),
        (exchange(REPLY), "neither OpenAI's form nor Anthropic's"),
        ({"interactions": [exchange(CHAT, messages=[{"role": "robot"}]), exchange(CHAT)]}, "`robot`"),
    ],
)
def test_what_may_hide_evidence_is_refused(suite, content, why):
    assert why in refusal(suite, "openai", content)


def test_a_key_that_is_twice_in_a_yaml_file_is_refused(suite):
    assert "messages" in refusal(suite, "openai", f"messages: {[USER, ASKS]}\nmessages: {[USER, ANSWER]}", "log.yaml")
