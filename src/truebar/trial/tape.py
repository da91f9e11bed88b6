"""A trial's model replies: kept as they come, and served from an earlier trial for as long as the requests agree."""

import threading
import time
from collections.abc import Iterable, Iterator, Sequence
from hashlib import sha256
from math import inf
from typing import Any, NamedTuple

from msgspec.structs import replace

from truebar import redaction
from truebar.lazy_regex import lazy_regex
from truebar.types import Attempt, Departure, ModelMessage, Offer, Pairing, Reply
from truebar.values import digest, encode, shared_start

# These tell a provider who is asking, and do not reach the model.
_BOOKKEEPING = ("user", "metadata", "safety_identifier", "prompt_cache_key", "requestMetadata")
_CONVERSATION = ("messages", "input", "contents", "prompt", "system", "instructions", "systemInstruction")
_TOOLS = ("tools", "toolConfig", "functions")
_EVENT = lazy_regex(r"[^\n]*\n*")
_LONGEST_SETTING = 200


class RequestKey(NamedTuple):
    """A request that is not `random`, such as one for an embedding, has only one reply.

    `timeout` is how long its client waits for the whole reply.
    """

    key: str
    asked: str
    settings: dict[str, Any]
    is_random: bool = True
    timeout: float = inf

    @classmethod
    def of(cls, asked: str, body: dict[str, Any], address: dict[str, Any], *, is_random: bool = True) -> "RequestKey":
        """The order of keys changes nothing, except in a schema, where a model answers in that order."""
        fields = address | {name: value for name, value in body.items() if name not in _BOOKKEEPING}
        others = {name: value for name, value in fields.items() if name not in _CONVERSATION}
        settings = {name: _short(value) for name, value in others.items() if name not in _TOOLS}
        return cls(digest([fields, list(_property_orders(others))]), asked, settings, is_random)


def _short(value: Any) -> Any:
    is_short = not isinstance(value, str | list | dict) or len(str(value)) <= _LONGEST_SETTING
    return value if is_short else f"(a long value, {digest(value)[:8]})"


def _property_orders(fields: dict[str, Any]) -> Iterator[list[str]]:
    waiting: list[Any] = [fields]
    while waiting:
        value = waiting.pop()
        if type(value) is dict:
            if type(properties := value.get("properties")) is dict:
                yield list(properties)
            waiting += (value[key] for key in sorted(value) if type(value[key]) in (dict, list))
        else:
            waiting += (item for item in value if type(item) in (dict, list))


def _fingerprint(body: bytes) -> str:
    return sha256(body).hexdigest()[:12]


def _pieces(text: str) -> Iterator[tuple[int, str, int]]:
    """The events of a stream differ in a few characters each."""
    last = ""
    for event in _EVENT.findall(text) if text.startswith(("data:", "event:", ":")) else [text]:
        start = len(shared_start(last, event))
        end = len(shared_start(last[start:][::-1], event[start:][::-1]))
        yield start, event[start : len(event) - end], end
        last = event if event.startswith("data:") else last


def body_of(reply: Reply) -> bytes | None:
    """None if it is no longer as it came, as when a secret in it has been hidden."""
    last, events = "", []
    for start, own, end in reply.pieces:
        events.append(event := last[:start] + own + last[len(last) - end :])
        last = event if event.startswith("data:") else last
    body = "".join(events).encode("latin-1" if reply.is_binary else "utf-8", errors="replace")
    return body if _fingerprint(body) == reply.content else None


class Tape:
    """`offers` are the earlier trials that agree with this one so far, the best first."""

    def __init__(self, offers: Sequence[Offer] = ()) -> None:
        self.offers, self.replies = tuple(offers), list[Reply]()
        self._said: dict[str, Sequence[ModelMessage]] = {}
        self.departure: Departure | None = None
        self._unused = [(offer.baseline, list(offer.replies)) for offer in offers]
        self._baseline = next((offer.baseline for offer in offers if offer.baseline), "")
        self._has_shared = self._has_shared_luck = False
        self._lock = threading.Lock()

    def serve(self, request: RequestKey, exchange: int | None) -> tuple[Reply, bytes] | None:
        """The earlier reply to this request, and its body. After the first request that has none, there are no more."""
        if not self.offers:
            return None
        with self._lock:
            found = [(run, unused, _take(unused, request)) for run, unused in self._unused]
            served = next(((one, body) for *_, one in found if one and (body := body_of(one)) is not None), None)
            content = served and served[0].content
            self._unused = [(run, unused) for run, unused, one in found if one and one.content == content]
            if any(run for run, _ in self._unused):
                self._has_shared, self._has_shared_luck = True, self._has_shared_luck or request.is_random
            elif self.departure is None and self._baseline:
                self.departure = Departure(request.key, exchange, request.settings)
            if served:
                self.replies.append(replace(served[0], replayed=True))
            return served

    def keep(
        self,
        request: RequestKey,
        model: str,
        body: bytes,
        content_type: str,
        at: float,
        seconds: float,
        said: Sequence[ModelMessage] = (),
    ) -> None:
        try:
            text, is_binary = body.decode(), False
        except UnicodeDecodeError:
            text, is_binary = body.decode("latin-1"), True
        made = request.key, request.asked, model, _fingerprint(body), tuple(_pieces(text)), int(time.time())
        reply = Reply(*made, round(at, 3), round(seconds, 3), content_type, is_binary, request.settings)
        with self._lock:
            self._said[reply.content] = said
            self.replies.append(reply)

    def fit_to_store(self, attempt: Attempt) -> tuple[Reply, ...]:
        """A stream can spell a secret out over several events, where hiding would not find it.

        This waits for the trial's end, since only a later call may show that a value is a secret.
        """
        with self._lock:
            if not (self._said and redaction.may_hold_a_secret(encode([attempt.calls, attempt.exchanges, self._said]))):
                return tuple(self.replies)
            leaking = {content for content, said in self._said.items() if redaction.may_hold_a_secret(encode(said))}
            return tuple(reply for reply in self.replies if reply.replayed or reply.content not in leaking)

    @property
    def pairing(self) -> Pairing | None:
        """Replies that could not have been otherwise do not tie a trial to the baseline's."""
        whole = self.departure is None
        return Pairing(self._baseline, whole) if self._has_shared_luck or (self._has_shared and whole) else None

    @property
    def seconds_saved(self) -> float:
        """How long the replayed calls took when they were made. Those that ran side by side count once."""
        return _covered((reply.at, reply.at + reply.seconds) for reply in self.replies if reply.replayed)


def _take(unused: list[Reply], request: RequestKey) -> Reply | None:
    fitting = (index for index, one in enumerate(unused) if one.key == request.key and one.seconds <= request.timeout)
    index = next(fitting, None)
    return None if index is None else unused.pop(index)


def _covered(spans: Iterable[tuple[float, float]]) -> float:
    total, reached = 0.0, 0.0
    for start, end in sorted(spans):
        total += max(end - max(start, reached), 0)
        reached = max(reached, end)
    return total
