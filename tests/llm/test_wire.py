"""Each wire format, whole and streamed."""

import json
import struct
import zlib

import pytest
from hypothesis import given
from hypothesis import strategies as st
from scripted_server import Say, reply_body
from scripted_streams import as_stream
from support import BLOCK

from truebar.llm.wire.apis import model_call, read_reply
from truebar.llm.wire.base import UNREADABLE

REQUESTS = {
    "/v1/chat/completions": {"model": "m", "messages": []},
    "/v1/responses": {"model": "m", "input": []},
    "/v1/messages": {"model": "m", "messages": [], "max_tokens": 1},
}
ARGUMENTS = st.dictionaries(st.text(max_size=5), st.text(max_size=9) | st.integers(0, 99), max_size=3)
REPLIES = st.tuples(st.text(), st.lists(st.tuples(st.sampled_from(["pay", "look"]), ARGUMENTS), max_size=3)).map(
    lambda fields: Say(*fields)
)


def api_of(path):
    return model_call(path, json.dumps(REQUESTS[path]).encode()).api


@given(st.sampled_from(sorted(REQUESTS)), REPLIES)
def test_a_stream_reads_as_its_whole_reply_does(path, say):
    body = reply_body(path, say, "m", 1)
    whole = read_reply(api_of(path), json.dumps(body).encode(), "application/json")
    streamed = read_reply(api_of(path), b"".join(as_stream(body)), "text/event-stream")
    for reply in (whole, streamed):
        assert (reply.text, [(call.name, call.arguments) for call in reply.calls]) == (say.text, say.calls)
        assert (reply.usage.input_tokens, reply.usage.output_tokens, reply.flaw) == (100, 10, "")


@given(st.sampled_from(sorted(REQUESTS)), REPLIES, st.floats(0.05, 1))
def test_a_stream_that_was_left_at_any_byte_gives_a_part_of_the_reply(path, say, part):
    stream = b"".join(as_stream(reply_body(path, say, "m", 1)))
    try:
        reply = read_reply(api_of(path), stream[: int(len(stream) * part)], "text/event-stream")
    except UNREADABLE:
        pytest.fail("an agent may stop reading wherever it likes")
    names = [call.name for call in reply.calls]
    assert (say.text.startswith(reply.text), names) == (True, [name for name, _ in say.calls][: len(names)])


@pytest.mark.parametrize(
    ("path", "body"),
    [
        ("/v1/messages", {"to": "ana", "messages": ["hi"]}),
        ("/surveys/7/responses", {"input": "five stars"}),
        ("/tasks/completions", {"task": 7}),
        ("/api/chat", {"room": "a", "messages": []}),
        ("/refunds", REQUESTS["/v1/messages"]),
        ("/v1/chat/completions/../../refunds", REQUESTS["/v1/chat/completions"]),
        ("/v1/chat/completions", ["messages"]),
    ],
)
def test_a_backends_own_request_is_not_taken_for_a_model_call(path, body):
    assert model_call(path, json.dumps(body).encode()) is None


def aws_frame(kind, event):
    headers = b"".join(
        bytes([len(name)]) + name + struct.pack(">BH", 7, len(value)) + value
        for name, value in {b":event-type": kind.encode(), b":message-type": b"event"}.items()
    )
    payload = json.dumps(event).encode()
    prelude = struct.pack(">II", 16 + len(headers) + len(payload), len(headers))
    frame = prelude + struct.pack(">I", zlib.crc32(prelude)) + headers + payload
    return frame + struct.pack(">I", zlib.crc32(frame))


BEDROCK = """
import boto3
client = boto3.Session("key", "secret", region_name="x").client("bedrock-runtime", endpoint_url=URL)
messages = [dict(role="user", content=[dict(text="x")])]
asking = dict(modelId="vendor.m-v1:0", system=[dict(text="Be brief.")], messages=messages)
"""
GEMINI = "import httpx\nasking = dict(systemInstruction=dict(parts=[dict(text='Be brief.')]), contents=[])\n"
OLLAMA = "import httpx\nasking = dict(model='vendor.m-v1:0', messages=[dict(role='system', content='Be brief.')])\n"
USE = {"toolUseId": "t1", "name": "pay"}
AWS_USAGE = {"inputTokens": 60, "cacheReadInputTokens": 40, "outputTokens": 10}
AWS_EVENTS = [
    ("contentBlockStart", {"contentBlockIndex": 0, "start": {"toolUse": USE}}),
    ("contentBlockDelta", {"contentBlockIndex": 0, "delta": {"toolUse": {"input": '{"cen'}}}),
    ("contentBlockDelta", {"contentBlockIndex": 0, "delta": {"toolUse": {"input": 'ts": 5}'}}}),
    ("messageStop", {"stopReason": "tool_use"}),
    ("metadata", {"usage": AWS_USAGE}),
]
GOOGLE_CALL = {"candidates": [{"content": {"parts": [{"functionCall": {"name": "pay", "args": {"cents": 5}}}]}}]}
GOOGLE_END = {
    "modelVersion": "vendor.m-v1:0",
    "usageMetadata": {"promptTokenCount": 100, "candidatesTokenCount": 6, "thoughtsTokenCount": 4},
}
OLLAMA_CALL = {"message": {"tool_calls": [{"function": {"name": "pay", "arguments": {"cents": 5}}}]}}
OLLAMA_END = {"model": "vendor.m-v1:0", "done": True, "prompt_eval_count": 100, "eval_count": 10}
OTHERS = {
    "bedrock": (
        BEDROCK + "def act(): client.converse(**asking)",
        {
            "output": {"message": {"role": "assistant", "content": [{"toolUse": USE | {"input": {"cents": 5}}}]}},
            "usage": AWS_USAGE,
        },
        "application/json",
    ),
    "bedrock, streamed": (
        BEDROCK + "def act(): assert len(list(client.converse_stream(**asking)['stream'])) == 5",
        b"".join(aws_frame(*event) for event in AWS_EVENTS),
        "application/vnd.amazon.eventstream",
    ),
    "gemini": (
        GEMINI + "def act(): httpx.post(URL + '/v1beta/models/m:generateContent', json=asking)",
        GOOGLE_CALL | GOOGLE_END,
        "application/json",
    ),
    "gemini, streamed": (
        GEMINI + "def act(): httpx.post(URL + '/v1beta/models/m:streamGenerateContent?alt=sse', json=asking)",
        f"data: {json.dumps(GOOGLE_CALL)}\r\n\r\ndata: {json.dumps(GOOGLE_END)}\r\n\r\n".encode(),
        "text/event-stream",
    ),
    "ollama": (
        OLLAMA + "def act(): httpx.post(URL + '/api/chat', json=asking)",
        OLLAMA_CALL | OLLAMA_END,
        "application/json",
    ),
    "ollama, streamed": (
        OLLAMA + "def act(): httpx.post(URL + '/api/chat', json=asking)",
        f"{json.dumps(OLLAMA_CALL)}\n{json.dumps(OLLAMA_END | {'message': {}})}\n".encode(),
        "application/x-ndjson",
    ),
}


@pytest.mark.parametrize("provider", OTHERS)
def test_a_call_that_another_providers_model_asks_for_meets_the_guards(suite, backend, provider):
    source, body, kind = OTHERS[provider]
    backend.answer = lambda method, path: (200, body, {"Content-Type": kind})
    agent = f"URL = {backend.url!r}\n{source}\ndef agent(text): act(); return text"
    done = suite.make({"never": {"calls": [{"pay": {"cents": 5}}]}}, agent).cli("run", "--json")
    (usage,) = done.data["usage"]
    assert (done.code, usage["model"], usage["input_tokens"], usage["output_tokens"]) == (
        BLOCK,
        "vendor.m-v1:0",
        100,
        10,
    )
    attempt = suite.trials()[0]["attempt"]
    assert (attempt["exchanges"][0]["system"], attempt["output"]) == ("Be brief.", "x")
