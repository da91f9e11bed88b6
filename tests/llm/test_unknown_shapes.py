"""A part of a reply that is not known is refused or listed, and a stream that stops early is never whole."""

import json
import struct

import pytest
from hypothesis import given
from hypothesis import strategies as st
from scripted_models import body_of, chat, converse
from scripted_streams import as_stream

from truebar.llm.wire.anthropic import MESSAGES
from truebar.llm.wire.apis import read_reply
from truebar.llm.wire.base import UNREADABLE
from truebar.llm.wire.bedrock import CONVERSE
from truebar.llm.wire.gemini import GENERATE_CONTENT
from truebar.llm.wire.ollama import OLLAMA
from truebar.llm.wire.openai import CHAT, RESPONSES

APIS = {"chat": CHAT, "responses": RESPONSES, "messages": MESSAGES}


def whole(api, body):
    return read_reply(api, json.dumps(body).encode(), "application/json")


def streamed(api, events):
    return read_reply(api, b"".join(f"data: {json.dumps(e)}\n\n".encode() for e in events), "text/event-stream")


def gemini(*parts, **more):
    return {"candidates": [{"content": {"role": "model", "parts": list(parts)}} | more]}


def events_of(wire):
    lines = b"".join(as_stream(body_of(wire, "All is well."))).split(b"\n")
    return [json.loads(line[6:]) for line in lines if line.startswith(b"data: {")]


TEXT = {"type": "text", "text": "ok"}
WITH_A_PART = {
    "chat": lambda part: whole(CHAT, chat(content=[TEXT, part])),
    "responses": lambda part: whole(RESPONSES, {"output": [{"type": "message", "content": [TEXT, part]}]}),
    "messages": lambda part: whole(MESSAGES, {"content": [TEXT, part]}),
    "converse": lambda part: whole(CONVERSE, converse({"text": "ok"}, part)),
    "gemini": lambda part: whole(GENERATE_CONTENT, gemini({"text": "ok"}, part)),
}
# The events of a stream, and the one by which it reports an error.
STREAMS = {
    CHAT: (events_of("chat")[:-1], {"error": {"message": "no"}}),
    RESPONSES: (events_of("responses"), {"type": "error", "message": "no"}),
    MESSAGES: (events_of("messages")[:-1], {"type": "error", "error": {"type": "overloaded_error"}}),
    CONVERSE: (
        [{"role": "assistant"}, {"contentBlockIndex": 0, "delta": {"text": "ok"}}, {"stopReason": "end_turn"}],
        {"error": {"message": "no"}},
    ),
    GENERATE_CONTENT: ([gemini({"text": "o"}), gemini({"text": "k"}, finishReason="STOP")], {"error": {"code": 500}}),
    OLLAMA: ([{"message": {"content": "ok"}, "done": False}, {"message": {}, "done": True}], {"error": "no"}),
}


@pytest.mark.parametrize("wire", WITH_A_PART)
def test_an_unknown_part_is_listed_or_if_it_may_be_a_call_refused(wire):
    read = WITH_A_PART[wire]
    parts = [{"type": "hologram"}, {"executableCode": {"code": "1"}}, {"type": "text", "text": {"value": "x"}}, ["x"]]
    assert [read(part).unread for part in parts] == [["hologram"], ["executableCode"], ["text"], ["list"]]
    for part in (
        {"type": "action", "name": "pay", "input": {}},
        {"text": "ok", "toolCall": {"id": 1}},
        {"a": [{"type": "tool_use"}]},
    ):
        with pytest.raises(UNREADABLE):
            read(part)


@pytest.mark.parametrize(
    "part",
    [
        {"type": "redacted_thinking", "data": "x"},
        {"thoughtSignature": "x"},
        {"text": "", "thoughtSignature": "x"},
        {"reasoningContent": {"redactedContent": "eA=="}},
        {"type": "text", "text": "", "citations": [{"type": "char_location"}]},
        {"type": "text", "text": None},
    ],
)
def test_a_providers_bookkeeping_is_no_omission(part):
    assert [(read(part).text, read(part).unread) for read in WITH_A_PART.values()] == [("ok", [])] * 5


def test_text_that_is_cited_or_spoken_is_read():
    assert whole(CONVERSE, converse({"citationsContent": {"content": [{"text": "ok"}], "citations": []}})).text == "ok"
    assert whole(CHAT, chat(content=None, audio={"data": "eA==", "transcript": "ok"})).text == "ok"


@pytest.mark.parametrize(
    ("api", "body"),
    [
        (CHAT, chat(content="ok", toolCalls=[{"id": "1"}])),
        (CHAT, chat(content="ok", executed_tools=[{"name": "pay", "arguments": "{}"}])),
        (CHAT, {"choices": [{"finish_reason": "stop"}]}),
        (CHAT, {"choices": []}),
        (RESPONSES, {"output": [{"type": "program"}]}),
        (MESSAGES, {"content": {"text": "ok"}}),
        (GENERATE_CONTENT, {"promptFeedback": {}}),
        (OLLAMA, {"message": {"content": "", "tool_call": {"name": "pay"}}}),
    ],
)
def test_a_body_of_an_unknown_shape_is_refused(api, body):
    with pytest.raises(UNREADABLE):
        whole(api, body)


@pytest.mark.parametrize("api", STREAMS)
def test_a_stream_is_whole_only_once_it_says_so(api):
    events, error = STREAMS[api]
    assert (streamed(api, events).flaw, streamed(api, events).unread) == ("", [])
    assert {streamed(api, events[:end]).flaw for end in range(len(events))} == {"unfinished"}
    assert streamed(api, [*events[:-1], error]).flaw == "error"


@pytest.mark.parametrize("api", STREAMS)
def test_an_unknown_event_is_listed_or_if_it_may_be_a_call_refused(api):
    first, *rest = STREAMS[api][0]
    assert streamed(api, [first, {"type": "hologram"}, *rest]).unread == ["hologram"]
    with pytest.raises(UNREADABLE):
        streamed(api, [first, {"type": "step", "data": {"name": "pay", "args": {}}}, *rest])


@given(st.sampled_from(sorted(APIS)), st.text(min_size=1).filter(lambda text: "<" not in text), st.floats(0, 1))
def test_no_part_of_a_stream_is_taken_for_the_whole(wire, text, part):
    stream = b"".join(as_stream(body_of(wire, text, [("pay", {"cents": 5})])))
    reply = read_reply(APIS[wire], stream[: int(len(stream) * part)], "text/event-stream")
    assert reply.flaw or (reply.text, [call.arguments for call in reply.calls]) == (text, [{"cents": 5}])


def test_a_call_is_seen_in_a_responses_stream_that_is_left_before_its_item_is_done():
    item = {"type": "function_call", "call_id": "c1", "name": "pay", "arguments": ""}
    events = [
        {"type": "response.output_item.added", "output_index": 0, "item": item},
        {"type": "response.function_call_arguments.delta", "output_index": 0, "delta": '{"cents": 5}'},
    ]
    assert [(call.name, call.arguments) for call in streamed(RESPONSES, events).calls] == [("pay", {"cents": 5})]


def test_an_exception_in_bedrocks_stream_is_an_error():
    header, payload = b"\x0f:exception-type\x07\x00\x13throttlingException", b'{"message": "no"}'
    frame = struct.pack(">III", 16 + len(header) + len(payload), len(header), 0) + header + payload + bytes(4)
    for api in (CONVERSE, MESSAGES):
        assert read_reply(api, frame, "application/vnd.amazon.eventstream").flaw == "error"


def test_a_prompt_that_gemini_blocks_is_a_refusal_streamed_or_not():
    blocked = {"promptFeedback": {"blockReason": "SAFETY"}}
    assert whole(GENERATE_CONTENT, blocked).is_refusal and streamed(GENERATE_CONTENT, [blocked]).is_refusal


def test_a_flaw_of_any_choice_is_the_replys():
    choices = [{"message": {"content": "ok"}, "finish_reason": reason} for reason in ("stop", "length")]
    assert whole(CHAT, {"choices": choices}).flaw == "length"
