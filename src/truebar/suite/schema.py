"""The shapes of `truebar.yaml`, the case files and the rubric."""

from typing import Annotated, Any, Literal

from msgspec import UNSET, Meta, field

from truebar import limits
from truebar.types import (
    AgentSettings,
    Approval,
    Coverage,
    Criterion,
    Expect,
    Fault,
    Gate,
    JudgeSettings,
    ModelSettings,
    Never,
    Positive,
    Price,
    Production,
    Rate,
    SimulatedUser,
    Stored,
    UserWritten,
    Variant,
    Verbatim,
)

DRAFT = "TODO"

TrialCount = Annotated[int, Meta(ge=1, le=limits.TRIALS_PER_CASE)]
TagValue = str | int | float | bool
Tags = dict[str, TagValue | list[TagValue]]


class Requirements(UserWritten, kw_only=True):
    """The keys that a case and a rule share."""

    expect: Expect | None = None
    never: Never | Literal["fail"] | None = None
    steps: dict[str, str | dict[str, Any]] | None = None
    min_pass_rate: Rate | None = None
    trials: TrialCount | None = None
    holdout: bool = False
    approvals: dict[str, Approval] | None = None


class Rule(Requirements, kw_only=True):
    """Added to every case whose tags match `where`."""

    where: Tags | None = None


class Turn(UserWritten):
    """What the user says in one turn, and what must and must never come of it."""

    input: Any
    expect: Expect | None = None
    never: Never | None = None


class WrittenCase(Requirements, kw_only=True):
    """One input for the agent, and what must and must never come of it.

    With no `input`, the first turn is the input.
    """

    id: str | int = ""
    input: Any = UNSET
    context: Any = None
    fixture: str = ""
    faults: tuple[Fault, ...] = ()
    turns: tuple[Any, ...] = ()
    user: SimulatedUser | None = None
    untranslated: tuple[str, ...] = ()
    tags: Tags | None = None
    why: str = ""
    source: str = ""
    added: str | int = ""
    endorsed_by: str = ""


class CaseFile(UserWritten):
    """A file of cases whose columns have other names."""

    file: str
    id: str = ""
    input: str = ""
    expected: str | dict[str, str] = ""
    context: str = ""
    why: str = ""
    source: str = ""
    added: str = ""
    fixture: str = ""
    endorsed_by: str = ""
    tags: list[str] | None = None
    sheet: str | list[str] = ""
    never_ship: str | dict[str, str] = ""
    required: str = ""
    forbidden: str = ""
    reference: str = ""
    rationale: str = ""
    meets: str = ""
    holdout: str = ""
    trials: str = ""
    min_pass_rate: str = ""


class Rubric(UserWritten):
    """What the judge checks."""

    criteria: Annotated[tuple[Criterion, ...], Meta(min_length=1)]


class Config(UserWritten):
    """A Truebar suite."""

    cases: str | CaseFile
    name: str = ""
    agent: str | AgentSettings | None = None
    judge: JudgeSettings | None = None
    simulator: ModelSettings | None = None
    tools: str = ""
    read_only: tuple[str, ...] = ()
    regressions: str | CaseFile = ""
    trials: TrialCount = 10
    concurrency: Annotated[int, Meta(ge=1, le=limits.CONCURRENCY)] = 8
    timeout: Positive = 300.0
    max_cost: Positive | None = None
    rules: tuple[Rule, ...] = ()
    gate: Gate = field(default_factory=Gate)
    requires: tuple[Literal["lock", "baseline"], ...] = ()
    coverage: Coverage | None = None
    production: Production | None = None
    watch: tuple[str, ...] = ()
    live: tuple[str, ...] = ()
    recorded: tuple[str, ...] = ()
    silenced: tuple[str, ...] = ()
    setup: str = ""
    now: str = ""
    prices: dict[str, Price] = {}
    unwatch: tuple[str, ...] = ()
    history: str = ""
    retries: Annotated[int, Meta(ge=0, le=10)] = 2
    model_updates: str = ""
    replay_days: Annotated[int, Meta(ge=0)] = 30
    variants: dict[str, Variant] = {}

    @property
    def entries(self) -> tuple[str, ...]:
        """All that it says of calls that leave the agent."""
        return *self.live, *self.recorded, *self.silenced


class CaseSet(Stored):
    """All that decides what a score means. Fixtures, code and recordings stand here as fingerprints."""

    cases: dict[str, WrittenCase]
    regressions: dict[str, WrittenCase]
    rules: tuple[Rule, ...]
    gate: Gate
    trials: int
    fixtures: Verbatim[dict[str, str]]
    checks: Verbatim[dict[str, str]]
    read_only: tuple[str, ...]
    rubric: tuple[Criterion, ...] = ()
    live: tuple[str, ...] = ()
    recorded: tuple[str, ...] = ()
    silenced: tuple[str, ...] = ()
    now: str = ""
    setup: Verbatim[str] = ""
    recordings: Verbatim[str] = ""
    stand_ins: Verbatim[str] = ""
    unwatch: tuple[str, ...] = ()
