"""What to run next."""

from collections import Counter, deque
from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple, Protocol

from msgspec import Struct

from truebar.gate.tally import CaseTally
from truebar.types import Attempt, Case, Exchange, Forecast, Grade, Judgement, Offer, Reply, Trial

_OUTAGES_TO_GIVE_UP = 50


class Earlier(NamedTuple):
    """What earlier runs have for one trial. `exchanges` and `replies` are the baseline's, usable or not.

    `withheld` says, by a request's key, why the baseline's reply to it is not on offer.
    """

    offers: tuple[Offer, ...]
    judgements: tuple[Judgement, ...]
    exchanges: tuple[Exchange, ...]
    replies: tuple[Reply, ...]
    withheld: dict[str, str]


class Job(Struct, frozen=True):
    """One trial to make. With an `attempt`, only its grading is left; if that is `superseded`, only for `never`.

    `row` is where the store has that attempt, and `grade` is its grade there, which holds if `is_graded_alike`.
    """

    case: Case
    number: int
    attempt: Attempt | None = None
    judgement: Judgement | None = None
    superseded: bool = False
    grade: Grade | None = None
    is_graded_alike: bool = False
    row: int = 0
    wait: float = 0  # seconds before it starts
    stalls: int = 0  # how often the loop was given up while it was being graded
    earlier: Earlier | None = None
    is_repeat: bool = False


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
    """What is missing or may be tried again, a pass over the set at a time, so that a run cut short has seen every
    case.
    """
    cases = sorted(cases, key=lambda one: not (one.case.critical or one.case.regression))
    number = 0
    while (cases := [one for one in cases if len(one.marks) > number]) and number != most_trials:
        number += 1
        for one in cases:
            if one.is_open(number):
                yield Job(one.case, number)


class RetryingSchedule:
    """A trial that an outage broke is tried again, and only its last attempt is told to the schedule inside."""

    forecast: Forecast | None = None

    def __init__(self, schedule: Schedule, cases: Mapping[str, CaseTally], retries: int) -> None:
        self._schedule, self._cases, self._retries = schedule, cases, retries
        self._tries: Counter[tuple[str, int]] = Counter()
        self._due: deque[Job] = deque()
        self._outages_in_a_row = 0

    def next(self) -> Job | None:
        return self._due.popleft() if self._due else self._schedule.next()

    def record(self, trial: Trial) -> None:
        if trial.grade.blame != "outage" or trial.grade.is_final or trial.grade.is_repeat:
            self._outages_in_a_row = 0
            self._schedule.record(trial)
            return
        self._outages_in_a_row += 1
        slot = trial.case, trial.number
        if self._tries[slot] >= self._retries or self._outages_in_a_row > _OUTAGES_TO_GIVE_UP:
            self._schedule.record(trial)
            return
        self._tries[slot] += 1
        self._due.append(Job(self._cases[trial.case].case, trial.number, wait=(self._tries[slot] - 1) ** 2))
