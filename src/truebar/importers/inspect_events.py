"""What happened in one of Inspect's samples. Its messages have the main agent's calls, and its events have them all."""

from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Any

from truebar.importers.transcripts import Transcript
from truebar.importers.unknown import unread, unread_blocks, unread_keys
from truebar.llm.wire.messages import text_of
from truebar.types import Call

Entry = dict[str, Any]
_NOT_THE_AGENTS = ("scorer", "approval", "review", "sentinel")
_MAY_HAVE_RUN = ("cancelled", "limit", "output_limit", "unicode_decode")
_EVENTS = {
    *("model", "tool", "span_begin", "span_end", "step", "subtask", "sample_init", "sample_limit", "state", "store"),
    *("sandbox", "approval", "review", "sentinel", "score", "score_edit", "error", "logger", "info", "input"),
    *("compaction", "interrupt", "checkpoint", "anchor"),
}
_MESSAGE_KEYS = {
    *("role", "content", "tool_calls", "tool_call_id", "function", "error"),
    *("id", "source", "model", "metadata", "internal", "reasoning"),
}


def transcript_of(sample: Entry) -> Transcript:
    attachments = sample.get("attachments") or {}
    messages = attached(sample.get("messages") or [], attachments)
    own = list(_of_the_agent(sample.get("events") or ()))
    pooled = (sample.get("events_data") or {}).get("messages") or []
    events = attached(_tool_events(own, pooled), attachments)
    shown = Counter(_key(call) for message in messages for call in _calls_in(message))
    # By the call of the main agent's that they come after.
    hidden: dict[Any, list[Entry]] = {}
    last = None
    for event in events:
        if shown[_key(event)]:
            shown[_key(event)] -= 1
            last = _key(event)
        elif not _is_the_answer(event["function"], event["arguments"]):
            hidden.setdefault(last, []).append(event)
    transcript = Transcript()
    for message in messages:
        if message["role"] == "assistant":
            _add_events(hidden.pop(None, ()), transcript)
        _add_message(message, hidden, transcript)
    _add_events(hidden.pop(None, ()), transcript)
    to_agents = {_key(one) for one in events if one.get("agent") or one.get("agent_span_id") or one.get("events")}
    for call in transcript.calls:  # what a sub-agent does is in its own calls
        call.is_frameworks = (call.id, call.tool) in to_agents or _is_the_answer(call.tool, call.args)
    transcript.unread |= {unread(event["event"], "the event") for event in own if event["event"] not in _EVENTS}
    if not own and any(map(_may_start_an_agent, transcript.calls)):
        transcript.unseen_calls = "the log has no events, and only they hold a sub-agent's calls"
    return transcript


def _is_the_answer(tool: str, arguments: Entry | None) -> bool:
    """Inspect's agents end with `submit(answer)`. A `submit` that takes anything else is the user's own tool."""
    return tool == "submit" and set(arguments or ()) == {"answer"}


def _may_start_an_agent(call: Call) -> bool:
    """`handoff` names its tool, and `as_tool` its one parameter."""
    return call.tool.startswith("transfer_to_") or set(call.args or ()) == {"input"}


def _key(call: Entry) -> tuple[str, str]:
    return call["id"], call["function"]


def _calls_in(message: Entry) -> list[Entry]:
    """Those that the provider ran itself are in the content, with their results."""
    blocks = message["content"] if isinstance(message.get("content"), list) else ()
    hosted = [
        block | {"function": block["name"], "error": block.get("error") and {"message": block["error"]}}
        for block in blocks
        if block.get("type") == "tool_use"
    ]
    return hosted + list(message.get("tool_calls") or ())


def _add_message(message: Entry, hidden: dict[Any, list[Entry]], transcript: Transcript) -> None:
    transcript.unread |= unread_keys(message, _MESSAGE_KEYS)
    if message["role"] == "tool":
        _answer(message.get("tool_call_id"), message | {"result": message["content"]}, transcript)
        return
    transcript.unread |= unread_blocks(message["content"])
    calls = _calls_in(message)
    _add_events((call for call in calls if "result" in call), transcript)
    transcript.say(message["role"], text_of(message["content"]), before_calls=bool(message.get("tool_calls")))
    for call in calls:
        if "result" not in call:
            transcript.call(call["id"], call["function"], None if call.get("parse_error") else call["arguments"])
        _add_events(hidden.pop(_key(call), ()), transcript)


def _add_events(events: Iterable[Entry], transcript: Transcript) -> None:
    for event in events:
        transcript.call(event["id"], event["function"], event["arguments"])
        if not event.get("pending"):
            _answer(event["id"], event, transcript)


def _answer(call_id: str | None, outcome: Entry, transcript: Transcript) -> None:
    trouble = outcome.get("error") or {}
    if trouble.get("type") in _MAY_HAVE_RUN or (outcome.get("failed") and not trouble):
        transcript.answer(call_id, None)
    elif trouble:
        transcript.answer(call_id, f"Error: {trouble.get('type', 'unknown')}: {trouble.get('message')}")
    else:
        result = outcome.get("result")
        transcript.answer(call_id, text_of([result] if isinstance(result, dict) and "text" in result else result))


def _tool_events(own: list[Entry], pooled: list[Entry]) -> list[Entry]:
    """A call that a model asked for and Inspect did not run, as with a bridged agent, has no event of its own."""
    ran = Counter(_key(event) for event in own if event["event"] == "tool")
    sent = (message for event in own if event["event"] == "model" for message in event.get("input") or ())
    results = {message.get("tool_call_id"): message for message in (*pooled, *sent) if message.get("role") == "tool"}
    found = []
    for event in own:
        if event["event"] == "tool":
            found.append(event)
        for call in _asked_for(event):
            if ran[_key(call)]:
                ran[_key(call)] -= 1
                continue
            told = results.get(call["id"], {})
            outcome = {"pending": not told, "result": told.get("content"), "error": told.get("error")}
            found.append(call if "result" in call else call | outcome)
    return found


def _asked_for(event: Entry) -> list[Entry]:
    choices = (event.get("output") or {}).get("choices") if event["event"] == "model" else None
    return _calls_in(choices[0]["message"]) if choices else []


def _of_the_agent(events: Iterable[Entry]) -> Iterator[Entry]:
    """Older logs keep a sub-agent's events inside its call's. A scorer's calls are not the agent's."""
    scoring: set[str] = set()
    for event in events:
        if event["event"] == "step" and event.get("type") == "scorer":  # older logs have steps, and scorers come last
            return
        if event["event"] == "span_begin" and (event.get("type") == "scorers" or event.get("parent_id") in scoring):
            scoring.add(event["id"])
        elif event.get("span_id") not in scoring and event.get("origin") not in _NOT_THE_AGENTS:
            yield event
            yield from _of_the_agent(event.get("events") or ())


def attached(value: Any, attachments: dict[str, str]) -> Any:
    """A long text is stored apart from where it stands."""
    if isinstance(value, dict):
        return {key: attached(inner, attachments) for key, inner in value.items()}
    if isinstance(value, list):
        return [attached(item, attachments) for item in value]
    is_reference = isinstance(value, str) and value.startswith("attachment://")
    return attachments[value.removeprefix("attachment://")] if is_reference else value
