"""Prompts that the agent fetches: text from a live read that says it is a prompt, and that a model is then sent.

It is taken as the server gave it, so what the agent fills in changes nothing.
"""

import re
import threading
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from truebar import redaction
from truebar.lazy_regex import lazy_regex
from truebar.llm.wire.base import Prompt
from truebar.network.messages import HttpRequest, HttpResponse, Tap
from truebar.types import Notice, NoticeKind
from truebar.types.identity import VARIES
from truebar.usercode.guard import post_notice
from truebar.values import digest, storable

_MOST_BYTES = 1 << 19
_MOST_WAITING = 500
# Two texts may be an edit during the run. With more, the server fills something in for each request.
_MOST_VERSIONS = 2
# In the address, or in the keys that lead to the text. LangSmith's prompts are manifests.
_SAYS_PROMPT = lazy_regex(r"(?i)prompts?(?![a-z])|system[-_]?(message|instruction)|manifest\..*template$")
_HOLDS_TEXT = lazy_regex(r"(?i)(^|prompt|template|text|content|system|instruction|message|body|value)s?$")
_PLACEHOLDER = lazy_regex(r"\{\{.*?\}\}|\{%.*?%\}|\$?\{[^{}]*\}|\$\w+|%\(\w+\)s")
_SHORTEST_PIECE = 8
_MONTH = r"(Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec)[a-z]*\.?"
_MOMENT = lazy_regex(
    r"((Mon|Tues|Wednes|Thurs|Fri|Satur|Sun)day,? )?(\d{4}-\d\d-\d\d|\d\d?[/.]\d\d?[/.]\d{4}"
    rf"|{_MONTH} \d\d?(st|nd|rd|th)?,? \d{{4}}|\d\d?(st|nd|rd|th)? {_MONTH},? \d{{4}})"
    r"((T|,? | at )\d\d?:\d\d(:\d\d(\.\d+)?)?( ?[AP]M)?)?"
)


class _Text(NamedTuple):
    """`place` is the address, then a hash of the query and the field. `pieces` are its lines, less placeholders."""

    place: str
    text: str
    pieces: tuple[str, ...]

    def is_in(self, sent: str) -> bool:
        """A template has branches that are not taken, and a file has other keys."""
        found = [piece for piece in self.pieces if piece in sent]
        longest = max(self.pieces, key=len, default="")
        return bool(found) and (longest in found or 3 * len("".join(found)) >= len("".join(self.pieces)))


class FetchedPrompts:
    def __init__(self) -> None:
        self._waiting: dict[_Text, None] = {}  # fetched, and not yet sent to a model
        self._versions: dict[str, set[str]] = {}
        self._lock = threading.Lock()

    def tap(self, request: HttpRequest, on_status: Callable[[int], None] = lambda status: None) -> Tap:
        return _SmallTap(lambda response: self.note_response(request, response), on_status)

    def note_response(self, request: HttpRequest, response: HttpResponse) -> None:
        if response.status != 200 or len(response.body) > _MOST_BYTES:
            return
        address = request.host + request.path
        by_field: dict[str, list[str]] = {}
        for field, text in _texts(response.data):
            if " " in text and _HOLDS_TEXT.search(field):
                by_field.setdefault(field, []).append(text.strip())
        for field, texts in by_field.items():
            place = f"{redaction.nameless(address)} {digest([request.query_fields, storable(field)])[:6]}"
            is_named = bool(_SAYS_PROMPT.search(address) or _SAYS_PROMPT.search(field))
            with self._lock:
                for text in texts[:_MOST_WAITING]:
                    self._waiting[_Text(place, text, _pieces(text) if is_named else ())] = None
                self._make_room()
                if len(versions := self._versions.setdefault(place, set())) <= _MOST_VERSIONS:
                    versions.add(_fingerprint("\n".join(texts)))

    def _make_room(self) -> None:
        """The oldest go, and data before prompts."""
        if len(self._waiting) > 2 * _MOST_WAITING:
            self._waiting = dict.fromkeys(sorted(self._waiting, key=lambda one: bool(one.pieces))[-_MOST_WAITING:])

    def note_request(self, prompt: Prompt) -> None:
        """Text that nothing calls a prompt may be a customer's data. It counts only as the whole system prompt."""
        if not self._waiting:
            return
        system = prompt.system.strip()
        sent = "\n".join([system, *(message.text or "" for message in prompt.messages if message.role != "tool")])
        with self._lock:
            for one in [one for one in self._waiting if one.text == system or one.is_in(sent)]:
                del self._waiting[one]
                fingerprint = VARIES if len(self._versions[one.place]) > _MOST_VERSIONS else _fingerprint(one.text)
                post_notice(Notice(NoticeKind.PROMPT, f"{one.place} {fingerprint}"))


class _SmallTap(Tap):
    """Lets go of a download, which is no prompt and may not fit in memory."""

    def __init__(self, on_end: Callable[[HttpResponse], None], on_status: Callable[[int], None]) -> None:
        super().__init__(on_end, on_status)
        self._size = 0

    def feed(self, chunk: bytes) -> None:
        self._size += len(chunk)
        if self._size > _MOST_BYTES:
            self._status = 0
            self._chunks.clear()
        super().feed(chunk)


def _pieces(text: str) -> tuple[str, ...]:
    lines = map(str.strip, _PLACEHOLDER.sub("\n", text).splitlines())
    return tuple(line for line in lines if len(line) >= _SHORTEST_PIECE)


def _texts(data: Any) -> Iterator[tuple[str, str]]:
    """Each with the keys that lead to it. Its place in a list is left out, since lists are reordered."""
    found = [("", data)]
    for field, value in found:
        if isinstance(value, str):
            yield field, value
        elif isinstance(value, list):
            found += ((field, item) for item in value)
        elif isinstance(value, dict):
            found += ((f"{field}.{key}", item) for key, item in value.items())


def _fingerprint(text: str) -> str:
    """A server may fill in today's date."""
    return digest(storable(re.sub(r"\s+", " ", _MOMENT.sub("", text))))[:12]
