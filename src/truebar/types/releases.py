"""A sign-off, and the other evidence that `record/` keeps for a release."""

from typing import Literal

from truebar.types.base import Stored, Verbatim, Verdict
from truebar.types.identity import AgentVersion, Dependencies, Prompts
from truebar.types.reasons import Reason


class Question(Stored):
    """One of the gate owner's five, with its answer."""

    title: str
    asks: str
    state: Literal["good", "warning", "bad", "unanswered"]
    answer: str
    details: list[tuple[str, str]] = []


class SignOff(Stored):
    """`agent` is the one that ran. For imported trials, it has the files that were there at the signing.

    `read_only` lists the tools that counted as reads. It is part of `grading`, and only the suite's code can tell it.
    """

    by: str
    at: Verbatim[str]
    decision: Literal["release", "reject"]
    run: Verbatim[str]
    verdict: Verdict
    pass_rate: float | None
    agent: AgentVersion
    set_version: int
    set_fingerprint: Verbatim[str]
    grading: Verbatim[str]
    answers: list[Question]
    chosen_agent: str = ""
    models: tuple[str, ...] = ()
    judge: Verbatim[str] = ""
    waived: tuple[Reason, ...] = ()
    reason: str = ""
    notes: tuple[str, ...] = ()
    read_only: tuple[str, ...] = ()
    clock: float = 0.0
    set_files: Dependencies = {}
    pooled: Verbatim[tuple[str, ...]] = ()  # the other full runs that the decision rests on
    run_clock: float = 0.0  # when the run's trials began
    prompts: Prompts = {}


class BridgeRecord(Stored):
    """One agent's pass rate on two versions of the set."""

    at: Verbatim[str]
    agent: str
    agent_fingerprint: Verbatim[str]
    versions: tuple[int, int]
    pass_rates: tuple[float, float]


class AuditRecord(Stored):
    at: Verbatim[str]
    set_fingerprint: Verbatim[str]
    weaknesses: Verbatim[dict[str, int]]
    foils: int
    mutants: int
    unmutated: int


class ProductionMix(Stored):
    """How many of the queue's tickets have each value of the tag `key`."""

    at: Verbatim[str]
    source: str
    key: str
    counts: dict[str, int]
    seed: int
