"""Why a run does not ship."""

from enum import StrEnum
from typing import NamedTuple

from msgspec.structs import replace

from truebar.types.base import Stored, Verdict


class ReasonCode(StrEnum):
    NEVER_SHIP = "never_ship"
    REGRESSION_CASE = "regression_case"
    FLOOR = "floor"
    WORSE_THAN_BASELINE = "worse_than_baseline"
    ERRORS = "errors"
    INCOMPLETE = "incomplete"
    JUDGE_UNPROVEN = "judge_unproven"
    UNREVIEWED_CHANGE = "unreviewed_change"
    BASELINE_MISMATCH = "baseline_mismatch"
    MISSING_RECORD = "missing_record"
    UNTRACKED_CALL = "untracked_call"
    LIVE_CALL = "live_call"

    def __repr__(self) -> str:
        return repr(self.value)


class Wording(NamedTuple):
    """The verdict that a reason brings, its heading, and what it means to someone who does not write suites."""

    verdict: Verdict
    title: str
    meaning: str


WORDINGS = {
    ReasonCode.NEVER_SHIP: Wording("block", "Never ship", "it did something that must never happen"),
    ReasonCode.REGRESSION_CASE: Wording("block", "Regression", "a past incident came back"),
    ReasonCode.FLOOR: Wording("block", "Under floor", "it missed a limit of the gate"),
    ReasonCode.WORSE_THAN_BASELINE: Wording("block", "Worse", "it is worse than the baseline"),
    ReasonCode.ERRORS: Wording("hold", "Errors", "some trials broke before they could be graded"),
    ReasonCode.INCOMPLETE: Wording("hold", "Incomplete", "the evidence is incomplete"),
    ReasonCode.JUDGE_UNPROVEN: Wording("hold", "Judge", "the model that graded it has not earned trust"),
    ReasonCode.UNREVIEWED_CHANGE: Wording("hold", "Unreviewed", "the set was edited without review"),
    ReasonCode.BASELINE_MISMATCH: Wording("hold", "Baseline", "the baseline does not cover today's set"),
    ReasonCode.MISSING_RECORD: Wording("hold", "No record", "part of the record is missing"),
    ReasonCode.UNTRACKED_CALL: Wording("hold", "Untracked", "some of what it did could not be seen"),
    ReasonCode.LIVE_CALL: Wording("hold", "Live call", "it tried to reach a live system, and was stopped"),
}


# The commonest advice has only the end of the id, so that it fits on a line.
_ON_THE_LATEST = {
    "`truebar report --case ": "`truebar report {end} --case ",
    "`truebar compare`": "`truebar compare baseline {}`",
    "`truebar run --resume`": "`truebar run --resume {}`",
    "`truebar regrade`": "`truebar regrade {}`",
    "promote a whole run with `truebar baseline`": "promote it, once it is whole, with `truebar baseline {}`",
}


def naming_run(advice: str, run: str) -> str:
    """Advice is read later and on other machines, where the latest run is another."""
    for plain, named in _ON_THE_LATEST.items():
        advice = advice.replace(plain, named.format(run, end=run.rpartition("-")[2]))
    return advice


class Reason(Stored):
    """What was seen, and what to do about it. `brief` is `seen` without its statistics, where it has any.

    `lines` are code or settings to copy, and keep their layout.
    """

    code: ReasonCode
    seen: str
    next_step: str
    cases: tuple[str, ...] = ()
    brief: str = ""
    lines: str = ""

    @property
    def message(self) -> str:
        return f"{self.seen} {self.next_step}\n{self.lines}".rstrip()

    def for_run(self, run: str) -> "Reason":
        return replace(self, next_step=naming_run(self.next_step, run))

    @property
    def wording(self) -> Wording:
        return WORDINGS[self.code]

    @property
    def blocks(self) -> bool:
        return self.wording.verdict == "block"
