"""What every result has: its JSON, its text and an exit code."""

from functools import cache
from typing import Annotated, Any, TypeVar

import msgspec
from msgspec import Struct

from truebar import __version__, redaction
from truebar.gate.decision import EXIT_CODES
from truebar.reporting.screen import Screen
from truebar.stats.intervals import Estimate
from truebar.values import encode

NOT_YET = EXIT_CODES["hold"]  # also the exit code of whatever else is pending, unproven or weak


T = TypeVar("T")

_NOT_IN_JSON = "not in JSON"
# Marks a field that only a result's text needs.
NotInJson = Annotated[T, _NOT_IN_JSON]


class Result:
    """What a command found: text for people, data for programs, and an exit code."""

    __slots__ = ()

    @property
    def exit_code(self) -> int:
        return 0

    def screen(self) -> Screen:
        """What the command prints."""
        raise NotImplementedError

    def as_dict(self) -> dict[str, Any]:
        """What the command prints with --json, less the version of Truebar."""
        raise NotImplementedError

    def as_json(self) -> str:
        return msgspec.json.format(encode({"truebar": __version__} | self.as_dict()), indent=1).decode()

    def __getitem__(self, key: str) -> Any:
        return self.as_dict()[key]

    def __bool__(self) -> bool:
        """True only for exit code 0, so that `assert truebar.run()` and `assert truebar.status()` are gates."""
        return self.exit_code == 0

    def __repr__(self) -> str:
        return str(self.screen())


class StructResult(Result, Struct):
    """A result whose fields are the keys of its JSON."""

    def as_dict(self) -> dict[str, Any]:
        return {key: self[key] for key in _json_fields(type(self))}

    def __getitem__(self, key: str) -> Any:
        is_verbatim = redaction.is_verbatim(_json_fields(type(self))[key])
        value = getattr(self, key)
        return msgspec.json.decode(encode(value) if is_verbatim else redaction.encode(value))


@cache
def _json_fields(result: type) -> dict[str, Any]:
    fields = msgspec.structs.fields(result)
    return {one.name: one.type for one in fields if _NOT_IN_JSON not in getattr(one.type, "__metadata__", ())}


class Interval(Struct):
    """A rate with its 95% interval. Each is None where nothing ran."""

    value: float | None
    low: float | None
    high: float | None

    @classmethod
    def of(cls, estimate: Estimate | None) -> "Interval":
        return cls(*estimate) if estimate else cls(None, None, None)
