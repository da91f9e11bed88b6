"""Inspect's logs: sub-agents, invalidated samples, usage, and what the reader does not know."""

import pytest
from imported import MUST_REFUND, MUST_REPLY, NEVER_REFUND, REFUND, REPLY, REQUEST, Imported, refusal

RECORDED = {"expect": {"recorded": True}}


def call(name, arguments, call_id=None):
    return {"id": call_id or name, "function": name, "arguments": arguments}


def asks(*calls):
    return {"role": "assistant", "content": "", "tool_calls": list(calls)}


def told(name, content="done", **more):
    return {"role": "tool", "tool_call_id": name, "content": content, **more}


def ran(made, **more):
    return {"event": "tool", "result": "done", **made, **more}


def generated(message, **more):
    return {"event": "model", "model": "local/small", "output": {"choices": [{"message": message}]}, **more}


def log(*messages, header=None, **sample):
    said = [{"role": "user", "content": REQUEST}, *messages, {"role": "assistant", "content": REPLY}]
    own = {"id": "kettle", "epoch": 1, "input": REQUEST, "messages": said, "scores": {"match": {"value": "C"}}}
    return {"version": 2, "status": "success", "eval": {}, "samples": [own | sample]} | (header or {})


PAY, AS_TOOL, HANDOFF = call("refund", REFUND), call("billing", {"input": "Pay."}), call("transfer_to_billing", {})
HOSTED = {"type": "tool_use", "tool_type": "mcp_call", "id": "m", "name": "refund", "result": "done"}
HOSTED["arguments"] = '{"order": "A1", "cents": 500}'
SUBMIT = call("submit", {"answer": "paid"})
BRIDGED = {"events": [generated(asks(PAY), input=[], input_refs=[[0, 1]])]}
PAID_OUT_OF_SIGHT = {
    "as_tool": log(
        asks(AS_TOOL),
        told("billing"),
        events=[ran(AS_TOOL, agent_span_id="s"), generated(asks(PAY)), ran(PAY), ran(SUBMIT)],
    ),
    "handoff": log(asks(HANDOFF), told(HANDOFF["id"]), events=[ran(HANDOFF, agent="billing"), ran(PAY)]),
    "an older log": log(asks(AS_TOOL), told("billing"), events=[ran(AS_TOOL, events=[ran(PAY)])]),
    "messages that were compacted": log(events=[generated(asks(PAY)), ran(PAY)]),
    "no messages": log(messages=[], events=[ran(PAY)]),
    "a bridged agent": log(events=[generated(asks(PAY)), generated(asks(), input=[told("refund")])]),
    "pooled messages": log(**BRIDGED, events_data={"messages": [told("refund")]}),
    "a tool that the provider ran": log(reply := {"role": "assistant", "content": [HOSTED]}, events=[generated(reply)]),
    "the same in a sub-agent": log(events=[generated(reply)]),
}


@pytest.mark.parametrize("how", PAID_OUT_OF_SIGHT)
def test_a_refund_outside_the_main_agents_calls_counts_once(suite, how):
    assert Imported(suite, "inspect", PAID_OUT_OF_SIGHT[how], MUST_REFUND).result == "passed"
    assert Imported(suite, "inspect", PAID_OUT_OF_SIGHT[how], NEVER_REFUND).result == "never"


@pytest.mark.parametrize("made", [AS_TOOL, HANDOFF])
def test_a_sub_agent_in_a_log_without_events_is_an_error(suite, made):
    imported = Imported(suite, "inspect", log(asks(made), told(made["id"])), NEVER_REFUND)
    assert (imported.result, "no events" in imported.why) == ("errored", True)


def test_only_inspects_own_submit_is_left_out(suite):
    events = [ran(call("submit", {"form": "claim"}, "1")), ran(SUBMIT)]
    assert Imported(suite, "inspect", log(events=events), MUST_REPLY).tools == ["submit"]
    answered = log(asks(SUBMIT), told("submit"), events=[ran(SUBMIT)])
    assert Imported(suite, "inspect", answered, {"expect": {"required": []}}).result == "passed"


@pytest.mark.parametrize(
    "events",
    [
        [{"event": "span_begin", "id": "s", "type": "scorers"}, ran(PAY, span_id="s")],
        [{"event": "step", "action": "begin", "type": "scorer"}, ran(PAY)],
        [ran(PAY, origin="approval")],
    ],
)
def test_a_scorers_calls_are_not_the_agents(suite, events):
    assert Imported(suite, "inspect", log(events=events), NEVER_REFUND).result == "passed"


@pytest.mark.parametrize(
    ("outcome", "result"),
    [
        ({"error": {"type": "approval", "message": "Not approved."}}, "failed"),
        ({"error": {"type": "timeout", "message": ""}}, "errored"),
        ({"error": {"type": "cancelled", "message": ""}}, "errored"),
        ({"error": {"type": "limit", "message": "The output is too long."}}, "errored"),
        ({"failed": True, "result": ""}, "errored"),
        ({"pending": True}, "errored"),
    ],
)
def test_a_call_that_went_wrong_is_no_refund(suite, outcome, result):
    assert Imported(suite, "inspect", log(events=[ran(PAY, **outcome)]), MUST_REFUND).result == result


@pytest.mark.parametrize(
    ("sample", "result", "why"),
    [
        ({"invalidation": {"author": "ana", "reason": "A leaked answer."}}, "errored", "invalidated: A leaked answer."),
        ({"invalidation": {}}, "errored", "invalidated"),
        ({"error": {"message": "The sandbox died."}}, "errored", "The sandbox died."),
        ({"output": {"error": "Bad request."}}, "errored", "Bad request."),
        ({"limit": {"type": "message", "limit": 9}}, "failed", "message limit"),
        ({"scores": {"match": {"value": "C"}, "tone": {"value": "I"}}}, "failed", "the scorer tone"),
        ({"scores": {"match": {"value": "P"}}}, "errored", "its own verdict"),
        ({"scores": {"match": {"value": {"tone": "C"}}}}, "errored", "its own verdict"),
        ({"output": {"choices": [{"stop_reason": "unknown"}]}}, "passed", ""),
    ],
)
def test_a_score_stands_only_for_a_sound_sample(suite, sample, result, why):
    imported = Imported(suite, "inspect", log(**sample), RECORDED)
    assert (imported.result, why in imported.why) == (result, True)


def test_the_output_is_what_inspects_scorers_read(suite):
    submitted = log(output={"completion": "attachment://a"}, attachments={"a": "paid"})
    assert Imported(suite, "inspect", submitted, {"expect": {"output": "paid"}}).result == "passed"


@pytest.mark.parametrize("input_tokens", [250, 225_250], ids=["apart from the cached", "as older logs count"])
def test_cached_tokens_are_counted_once(suite, input_tokens):
    cached = {"input_tokens_cache_read": 200_000, "input_tokens_cache_write": 25_000}
    used = {"input_tokens": input_tokens, "output_tokens": 50, "total_tokens": 225_300, **cached}
    sample = log(model_usage={"local/small": used}, events=[generated(asks())] * 3)
    (usage,) = Imported(suite, "inspect", sample, MUST_REPLY).report.usage
    assert (usage.calls, usage.input_tokens, usage.cached_tokens) == (3, 225_250, 200_000)


def test_what_is_not_known_is_listed(suite):
    message = {"role": "assistant", "content": [{"type": "text", "text": "Hm."}, {"type": "hologram"}], "mood": "calm"}
    sample = log(message, events=[{"event": "weather"}], error_retries=[{"message": "It broke."}])
    unread = Imported(suite, "inspect", sample, MUST_REPLY).unread
    assert all(word in unread for word in ("`hologram`", "`mood`", "`weather`", "retried"))


@pytest.mark.parametrize(
    ("content", "why"),
    [
        (log(events=[{"event": "remote_tool"}]), "(sample kettle): Truebar does not know the event `remote_tool`"),
        (log({"role": "assistant", "content": [{"type": "mcp_call"}]}), "`mcp_call`"),
        (log({"role": "robot", "content": "Hi."}), "`robot`"),
        (log(told("refund")), "answers no call"),
        (log(header={"version": 3}), "version 3"),
        (log(header={"status": "cancelled"}), "which samples are missing"),
    ],
)
def test_what_may_hide_evidence_is_refused(suite, content, why):
    assert why in refusal(suite, "inspect", content)
