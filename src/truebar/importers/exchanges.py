"""Saved OpenAI and Anthropic conversations: lists of messages, requests with their replies, or recorded HTTP."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from truebar.errors import Problems, TruebarError
from truebar.files.shapes import of_shape
from truebar.files.text import display_path
from truebar.importers.base import ImportedTrial, attempt_of, cut_short, records_in
from truebar.importers.transcripts import Transcript, read_messages
from truebar.values import json_in
from truebar.wording import show


def read(path: Path, problems: Problems) -> Iterator[ImportedTrial]:
    with of_shape(display_path(path), "a list of messages, or of mappings that have `messages`"):
        records = list(records_in(path))
        if all(isinstance(data, dict) and ("role" in data or "type" in data) for _, data in records):
            records = [(display_path(path), [data for _, data in records])] if records else []
        for where, data in records:
            try:
                transcript = read_messages(_messages(data))
            except TruebarError as error:
                problems.add(where, str(error))
                continue
            known = data if isinstance(data, dict) else {}
            attempt = attempt_of(transcript, passed=known["passed"] if isinstance(known.get("passed"), bool) else None)
            attempt.error, attempt.unseen_calls = _ending(known), _calls_left_out(known, transcript)
            draft = {"input": transcript.first_request}
            yield ImportedTrial(where, str(known.get("case", "")), int(known.get("trial", 0)), attempt, draft)


def _messages(data: Any) -> Any:
    if isinstance(data, list):
        return data
    if "interactions" in data:  # each request repeats the conversation, so the last one has it all
        data = data["interactions"][-1]
    request, reply = _body(data.get("request", data)), _body(data.get("response") or {})
    asked = request["messages"] if "messages" in request else request["input"]
    messages = [{"role": "user", "content": asked}] if isinstance(asked, str) else list(asked)
    if "choices" in reply:
        return [*messages, reply["choices"][0]["message"]]
    return [*messages, *(reply.get("output") or ([reply] if "content" in reply else []))]


def _ending(data: dict[str, Any]) -> str:
    reply = _body((data["interactions"][-1] if "interactions" in data else data).get("response") or {})
    if reply.get("error"):
        return f"the last request failed: {show(reply['error'], 200)}"
    stop = (reply.get("choices") or [{}])[0].get("finish_reason") or reply.get("stop_reason")
    return cut_short(stop or (reply.get("incomplete_details") or {}).get("reason"))


def _calls_left_out(data: dict[str, Any], transcript: Transcript) -> str:
    """A cassette may hold other conversations before the last, such as a sub-agent's."""
    known = {(call.id, call.tool) for call in transcript.calls}
    for earlier in data.get("interactions", ())[:-1]:
        with suppress(TruebarError, LookupError, TypeError, AttributeError):  # it was no call to a model
            for call in read_messages(_messages(earlier)).calls:
                if (call.id, call.tool) not in known:
                    return f"an earlier request calls {call.tool}, and the last one does not show it"
    return ""


def _body(side: dict[str, Any]) -> Any:
    body = side.get("parsed_body") or side.get("body") or side
    body = body.get("string", body) if isinstance(body, dict) else body
    return json_in(body) if isinstance(body, str) else body
