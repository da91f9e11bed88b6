"""An answer that came in chunks, as one text. A banned phrase may be split between any two of them."""

import re
from collections.abc import Sequence
from itertools import zip_longest
from typing import Any

from truebar.agents.cut_off import check_whole
from truebar.llm.chat import ModelError
from truebar.llm.wire.apis import api_of_stream
from truebar.llm.wire.base import UNFINISHED, UNREADABLE
from truebar.llm.wire.streams import is_event_stream, server_sent_events
from truebar.values import json_in, snapshot
from truebar.wording import show, some

_TEXT_KEYS = ("delta", "textDelta", "token", "chunk", "text", "content", "answer", "response", "message")
# The Vercel AI SDK and AG-UI say which events are the answer.
_ANSWER_TYPES = ("text-delta", "TEXT_MESSAGE_CONTENT", "TEXT_MESSAGE_CHUNK")


def join_chunks(chunks: list[Any], stream: str = "", names: Sequence[str] = ()) -> str:
    """`stream` is KEY or TYPE:KEY, where the text is. `names` are those of server-sent events."""
    if all(isinstance(chunk, bytes) for chunk in chunks):
        return b"".join(chunks).decode(errors="replace")
    events = [chunk if isinstance(chunk, str) else snapshot(chunk) for chunk in chunks if chunk is not None]
    types = [_type_of(event, name) for event, name in zip_longest(events, names, fillvalue="")]
    if "error" in types:
        raise ModelError(f"the agent's stream reported an error: {show(events[types.index('error')], 200)}")
    if not stream and (from_model := _from_a_model(events)) is not None:
        return from_model
    pieces: dict[str, list[str]] = {}
    for event, kind in zip(events, types, strict=True):
        for key in [stream.rpartition(":")[2]] if stream else ("", *_TEXT_KEYS):
            if isinstance(text := _at(event, key), str):
                pieces.setdefault(f"{kind}:{key}", []).append(text)
                break
    wanted = stream.rpartition(":")[0]
    if wanted or any(kind in _ANSWER_TYPES for kind in types):
        kept = [wanted] if wanted else _ANSWER_TYPES
        pieces = {place: texts for place, texts in pieces.items() if place.rpartition(":")[0] in kept}
    if len(pieces) == 1:
        return "".join(*pieces.values())
    choices = f"there is text at {some(f'`{place}`' for place in pieces)}" if pieces else f"one is {show(events[0])}"
    raise ModelError(
        f"the agent streamed its answer, and it is not clear which part of each chunk is the text: {choices}. "
        'For a command or an endpoint, say which beside it, as `stream: KEY` or `stream: "TYPE:KEY"`. '
        "A function should yield only text"
    )


def read_answer(text: str, content_type: str, stream: str) -> Any:
    """What a command printed, or an endpoint sent."""
    if is_event_stream(text[:100].encode(), content_type):
        if not (events := list(server_sent_events(text))):
            raise ModelError("the agent's stream had no event")
        return join_chunks([_decoded(data) for _, data in events], stream, [name for name, _ in events])
    data = json_in(text)
    if isinstance(data, dict | list | str) and not stream:
        return data
    lines = [json_in(line) for line in text.split("\n") if line.strip()]
    if all(isinstance(line, dict) for line in lines) or (len(lines) > 1 and all(isinstance(one, str) for one in lines)):
        return join_chunks(lines, stream)
    if all(re.match(r"\w:[\"\[{]", line) for line in text.split("\n") if line.strip()):  # the AI SDK's data stream
        return join_chunks([json_in(line[2:]) for line in text.split("\n") if line.startswith("0:")])
    return text.strip()


def _decoded(data: str) -> Any:
    """A chunk that is a number is a piece of the text."""
    value = json_in(data)
    return value if isinstance(value, dict | str) else data


def _type_of(event: Any, name: str) -> str:
    own = (event.get("type") or event.get("event")) if isinstance(event, dict) else None
    return str(own or ("" if name == "message" else name))


def _at(event: Any, path: str) -> Any:
    for step in filter(None, path.split(".")):
        if isinstance(event, list) and step.isdecimal():
            event = event[int(step)] if int(step) < len(event) else None
        else:
            event = event.get(step) if isinstance(event, dict) else None
    return event


def _from_a_model(events: list[Any]) -> str | None:
    """An agent may pass its model's stream on as it is."""
    if not events or not all(isinstance(event, dict) for event in events):
        return None
    api = api_of_stream(events)
    try:
        reply = api.completion_of_stream(events) if api else None
    except UNREADABLE:
        return None
    if reply is None:
        return None
    if reply.flaw != UNFINISHED or _has_its_opening(events[0]):
        check_whole(reply)
    return reply.text


def _has_its_opening(first: dict[str, Any]) -> bool:
    """An agent that passes on only the chunks with text has dropped the first one, and also the last."""
    is_chat_opening = "choices" in first and not (_at(first, "choices.0.delta.content") or _at(first, "choices.0.text"))
    return is_chat_opening or first.get("type") in ("message_start", "response.created")
