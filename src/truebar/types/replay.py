"""What lets a later trial be given this one's model replies, and what came of that."""

from typing import Any

from truebar.types.base import Stored, Verbatim


class Reply(Stored):
    """A model's reply as it came, under the `key` of its request.

    `asked` is the model that the request named, and `model` the one that replied. `settings` are the request's fields
    besides its messages and tools. Each of the `pieces` is one event of a stream: the characters that it shares with
    the start of the last, its own text, and those that it shares with the end. `content` fingerprints the whole.
    `clock` is when it was made, in seconds since 1970, and `at` is when in its trial.
    """

    key: Verbatim[str]
    asked: str
    model: str
    content: Verbatim[str]
    pieces: tuple[tuple[int, str, int], ...]
    clock: int
    at: float = 0.0
    seconds: float = 0.0
    content_type: Verbatim[str] = "application/json"
    is_binary: bool = False
    settings: dict[str, Any] = {}
    replayed: bool = False


class Offer(Stored):
    """The replies of one earlier trial. `baseline` names its run, if that is the baseline."""

    replies: tuple[Reply, ...]
    baseline: Verbatim[str] = ""


class Difference(Stored):
    """One `part` of a request that is not as in the baseline. Each of the `lines` starts with - or +.

    It `varies` if all that differs looks like a time or an id. With no lines, it says why a reply could not be used.
    """

    part: str
    lines: tuple[str, ...] = ()
    line: int = 0
    varies: bool = False


class Departure(Stored):
    """The first request that the baseline's trial had no reply for. `exchange` is None for the simulated user's."""

    key: Verbatim[str]
    exchange: int | None
    settings: dict[str, Any] = {}


class Pairing(Stored):
    """The trial began with the replies of the same trial of this `baseline`. If it is `whole`, it had no others."""

    baseline: Verbatim[str]
    whole: bool
