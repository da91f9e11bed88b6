"""The ways in which a reply comes in pieces: server-sent events, JSON lines and AWS's event stream."""

import base64
import re
import struct
from collections.abc import Iterator
from contextlib import suppress

import msgspec

from truebar.llm.wire.base import Body

_PRELUDE = struct.Struct(">III")  # the frame's length, its headers' length, and a checksum


def is_event_stream(body: bytes, content_type: str) -> bool:
    return "event-stream" in content_type or body.lstrip().startswith((b"data:", b"event:"))


def is_marked_done(body: bytes) -> bool:
    return body.rstrip().endswith((b"\ndata: [DONE]", b"\ndata:[DONE]"))


def server_sent_events(text: str) -> Iterator[tuple[str, str]]:
    """The name and the data of each event."""
    for block in re.split(r"\r?\n\r?\n", text):
        name, data = "", []
        for line in re.split(r"\r?\n", block):
            field, _, value = line.partition(":")
            if field == "data":
                data.append(value.removeprefix(" "))
            elif field == "event":
                name = value.strip()
        if data and data != ["[DONE]"]:
            yield name, "\n".join(data)


def events_in(body: bytes, content_type: str) -> list[Body] | Body:
    """The events of a stream, or the one mapping of a plain reply. A stream may have been left at any byte."""
    if "amazon.eventstream" in content_type:
        return list(_aws_events(body))
    if is_event_stream(body, content_type):
        texts = [data for _, data in server_sent_events(body.decode(errors="replace"))]
    else:
        try:
            whole: list[Body] | Body = msgspec.json.decode(body)
        except msgspec.DecodeError:
            texts = [line for line in body.decode(errors="replace").split("\n") if line.strip()]
            if len(texts) < 2 and "ndjson" not in content_type:
                raise
        else:
            return whole
    events = [msgspec.json.decode(text) for text in texts[:-1]]
    with suppress(msgspec.DecodeError, IndexError):
        events.append(msgspec.json.decode(texts[-1]))
    return events


def _aws_events(body: bytes) -> Iterator[Body]:
    start = 0
    while start + _PRELUDE.size <= len(body):
        length, headers, _ = _PRELUDE.unpack_from(body, start)
        if length < _PRELUDE.size or start + length > len(body):
            return
        payload = start + _PRELUDE.size + headers
        event = msgspec.json.decode(body[payload : start + length - 4] or b"{}")
        if re.search(rb":(exception-type|error-code)", body[start:payload]):
            event = {"type": "error", "error": event}
        yield msgspec.json.decode(base64.b64decode(event["bytes"])) if "bytes" in event else event
        start += length
