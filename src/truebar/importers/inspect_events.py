"""What happened in one of Inspect's samples. Its messages have the main agent's calls, and its events have them all."""

from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Any

from truebar.importers.transcripts import Transcript
from truebar.llm.wire.messages import text_of

Entry = dict[str, Any]
_ANSWER_TOOL = "submit"


def transcript_of(sample: Entry) -> Transcript:
    attachments = sample.get("attachments") or {}
    messages = _attached(sample.get("messages") or [], attachments)
    events = [_attached(one, attachments) for one in _tool_events(sample.get("events") or ())]
    shown = Counter(_key(call) for message in messages for call in message.get("tool_calls") or ())
    # By the call of the main agent's that they come after.
    hidden: dict[Any, list[Entry]] = {}
    last = None
    for event in events:
        if shown[_key(event)]:
            shown[_key(event)] -= 1
            last = _key(event)
        elif event["function"] != _ANSWER_TOOL:
            hidden.setdefault(last, []).append(event)
    transcript = Transcript()
    for message in messages:
        if message["role"] == "assistant":
            _add_events(hidden.pop(None, ()), transcript)
        _add_message(message, hidden, transcript)
    _add_events(hidden.pop(None, ()), transcript)
    to_agents = {_key(one) for one in events if one.get("agent") or one.get("agent_span_id") or one.get("events")}
    for call in transcript.calls:
        call.is_frameworks = (call.id, call.tool) in to_agents  # what a sub-agent does is in its own calls
    return transcript


def _key(call: Entry) -> tuple[str, str]:
    return call["id"], call["function"]


def _add_message(message: Entry, hidden: dict[Any, list[Entry]], transcript: Transcript) -> None:
    if message["role"] == "tool":
        transcript.answer(message.get("tool_call_id"), _result(message.get("error"), message["content"]))
        return
    transcript.say(message["role"], text_of(message["content"]))
    for call in message.get("tool_calls") or ():
        transcript.call(call["id"], call["function"], None if call.get("parse_error") else call["arguments"])
        _add_events(hidden.pop(_key(call), ()), transcript)


def _add_events(events: Iterable[Entry], transcript: Transcript) -> None:
    for event in events:
        transcript.call(event["id"], event["function"], event["arguments"])
        if not event.get("pending"):
            transcript.answer(event["id"], _result(event.get("error"), event.get("result")))


def _result(trouble: Entry | None, content: Any) -> str:
    return f"Error: {trouble.get('type')}: {trouble.get('message')}" if trouble else text_of(content)


def _tool_events(events: Iterable[Entry]) -> list[Entry]:
    """A call that a model asked for and Inspect did not run, as with a bridged agent, is one that is pending."""
    own = list(_of_the_agent(events))
    ran = {_key(event) for event in own if event["event"] == "tool"}
    sent = (message for event in own if event["event"] == "model" for message in event.get("input") or ())
    results = {message.get("tool_call_id"): message for message in sent if message.get("role") == "tool"}
    found = []
    for event in own:
        found += [event] if event["event"] == "tool" else []
        for choice in (event.get("output") or {}).get("choices") or () if event["event"] == "model" else ():
            for call in (call for call in choice["message"].get("tool_calls") or () if _key(call) not in ran):
                told = results.get(call["id"], {})
                found.append(call | {"pending": not told, "result": told.get("content"), "error": told.get("error")})
    return found


def _of_the_agent(events: Iterable[Entry]) -> Iterator[Entry]:
    """Older logs keep a sub-agent's events inside its call's. A scorer's calls are not the agent's."""
    scoring: set[str] = set()
    for event in events:
        if event["event"] == "span_begin" and (event.get("type") == "scorers" or event.get("parent_id") in scoring):
            scoring.add(event["id"])
        elif event.get("span_id") not in scoring:
            yield event
            yield from _of_the_agent(event.get("events") or ())


def _attached(value: Any, attachments: dict[str, str]) -> Any:
    """A long text is stored apart from where it stands."""
    if isinstance(value, dict):
        return {key: _attached(inner, attachments) for key, inner in value.items()}
    if isinstance(value, list):
        return [_attached(item, attachments) for item in value]
    is_reference = isinstance(value, str) and value.startswith("attachment://")
    return attachments[value.removeprefix("attachment://")] if is_reference else value
