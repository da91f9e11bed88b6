"""What every result has: its JSON, its text and an exit code."""

import dataclasses
from dataclasses import dataclass
from typing import Any

import msgspec
from msgspec import Struct

from truebar import __version__, redaction
from truebar.gate.decision import EXIT_CODES
from truebar.reporting.screen import Screen
from truebar.stats.intervals import Estimate
from truebar.values import encode

NOT_YET = EXIT_CODES["hold"]  # also the exit code of whatever else is pending, unproven or weak


@dataclass(frozen=True, repr=False, kw_only=True)
class Result:
    """What a command found. Its fields are the keys of its JSON, but for those marked `repr=False`."""

    @property
    def exit_code(self) -> int:
        return 0

    def screen(self) -> Screen:
        """What the command prints."""
        raise NotImplementedError

    def as_dict(self) -> dict[str, Any]:
        """What the command prints with --json."""
        return {key: self[key] for key in self._json_fields()}

    def as_json(self) -> str:
        return msgspec.json.format(encode({"truebar": __version__} | self.as_dict()), indent=1).decode()

    def _json_fields(self) -> dict[str, Any]:
        return {field.name: field.type for field in dataclasses.fields(self) if field.repr}

    def __getitem__(self, key: str) -> Any:
        is_verbatim = redaction.is_verbatim(self._json_fields()[key])
        value = getattr(self, key)
        return msgspec.json.decode(encode(value) if is_verbatim else redaction.encode(value))

    def __bool__(self) -> bool:
        """True only for exit code 0, so that `assert truebar.run()` and `assert truebar.status()` are gates."""
        return self.exit_code == 0

    def __repr__(self) -> str:
        return str(self.screen())


class Interval(Struct):
    """A rate with its 95% interval. Each is None where nothing ran."""

    value: float | None
    low: float | None
    high: float | None

    @classmethod
    def of(cls, estimate: Estimate | None) -> "Interval":
        return cls(*estimate) if estimate else cls(None, None, None)
