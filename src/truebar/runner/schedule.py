"""What to run next."""

from collections.abc import Iterable, Iterator
from typing import Protocol

from msgspec import Struct

from truebar.gate.tally import ERRORED, MISSING, CaseTally
from truebar.types import Attempt, Case, Finding, Forecast, Judgement, Trial


class Job(Struct, frozen=True):
    """One trial to make. With an `attempt`, only its grading is left; if that is `superseded`, only for `never`."""

    case: Case
    number: int
    attempt: Attempt | None = None
    judgement: Judgement | None = None
    superseded: bool = False
    never: tuple[Finding, ...] = ()  # as it was last graded
    stalls: int = 0  # how often the loop was given up while it was being graded


class Schedule(Protocol):
    forecast: Forecast | None
    """Set where the schedule ended because it could tell the verdict."""

    def next(self) -> Job | None:
        """None when there is nothing to start until more results are in, or nothing left at all."""

    def record(self, trial: Trial) -> None: ...


class FixedSchedule:
    forecast: Forecast | None = None

    def __init__(self, jobs: Iterable[Job]) -> None:
        self._jobs = iter(jobs)

    def next(self) -> Job | None:
        return next(self._jobs, None)

    def record(self, trial: Trial) -> None:
        pass


def whole_passes(cases: list[CaseTally], most_trials: int | None = None) -> Iterator[Job]:
    """What is missing or errored, a pass over the set at a time, so that a run cut short has seen every case."""
    cases = sorted(cases, key=lambda one: not (one.case.critical or one.case.regression))
    number = 0
    while (cases := [one for one in cases if len(one.marks) > number]) and number != most_trials:
        number += 1
        for one in cases:
            if one.marks[number - 1] in (MISSING, ERRORED):
                yield Job(one.case, number)
