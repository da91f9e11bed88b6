"""How the pass rate has moved over the full runs that compare."""

from typing import Literal

from msgspec import Struct

from truebar.types.base import Verbatim


class CaseDrift(Struct):
    """A case's pass rate in the first third of the runs, and in the last."""

    case: Verbatim[str]
    before: float
    after: float


class DriftChange(Struct):
    """`run` is the first with another agent or model. The rates are of all runs before it, and of the rest."""

    run: Verbatim[str]
    kind: Literal["agent", "model"]
    what: str
    before: float
    after: float


class Drift(Struct):
    """`before` and `after` are the pass rates in the first third of the `runs`, and in the last.

    `added` and `retired` count the cases that came and went within those runs.
    """

    sliding: bool
    p_value: float
    before: float
    after: float
    runs: Verbatim[list[str]]
    branch: str
    set_version: int
    set_fingerprint: Verbatim[str]
    changes: list[DriftChange]
    cases: list[CaseDrift]
    added: int = 0
    retired: int = 0
