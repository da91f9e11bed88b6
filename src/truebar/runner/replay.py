"""Giving each trial the replies that the same trial had in the baseline, or in a later run."""

import time
from collections import Counter, deque
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from truebar.runner.schedule import Earlier, Job, Schedule
from truebar.types import Forecast, Offer, Reply, Trial

# A trial whose result changed on the same replies is made this many times more, for the first few such trials.
_REPEATS, _MOST_REPEATED = 5, 12


JUDGE = "(the judge)"


def live_models(trial: Trial) -> Iterator[tuple[str, str]]:
    """For each live call, the model that it named and the id that replied."""
    yield from ((one.asked, one.model) for one in trial.attempt.replies if one.model and not one.replayed)
    if trial.judgement and not trial.judgement.replayed:
        yield from ((JUDGE, usage.model) for usage in trial.judgement.usage)


class Source(NamedTuple):
    """A run to replay. `baseline` is the id that it was promoted under, if it was."""

    trial: Callable[[str, int], Trial | None]
    clock: float
    baseline: str = ""
    has_todays_judge: bool = True


class Replies:
    """`replied` has, by the model that a request names, the ids that have replied to it most lately."""

    def __init__(self, sources: Sequence[Source], days: int, replied: Mapping[str, Collection[str]]) -> None:
        self._sources, self._days, self._oldest = sources, days, time.time() - days * 86400
        self._replied = {asked: set(models) for asked, models in replied.items()}
        self._seen_now: set[str] = set()

    def note(self, trial: Trial) -> None:
        for asked, model in live_models(trial):
            if asked not in self._seen_now:
                self._seen_now.add(asked)
                self._replied[asked] = set()
            self._replied[asked].add(model)

    def _why_withheld(self, asked: str, model: str, clock: float) -> str:
        if clock < self._oldest:
            return f"the baseline's replies are older than `replay_days` ({self._days})"
        if model and (now := self._replied.get(asked)) and model not in now:
            return f"{min(now)} replies now, and the baseline's replies are from {model}"
        return ""

    def for_trial(self, case: str, number: int) -> Earlier | None:
        offers, judgements, first = [], [], None
        for source in self._sources:
            if (trial := source.trial(case, number)) is None or trial.grade.status == "errored":
                continue
            if source.baseline and first:  # after a merge there are several, and the first speaks for the case
                continue
            first = first or (trial.attempt if source.baseline else None)
            usable = (one for one in trial.attempt.replies if not self._why_withheld(one.asked, one.model, one.clock))
            offers.append(Offer(tuple(usable), source.baseline))
            given = trial.judgement
            is_own = given and source.has_todays_judge and not (given.error or given.replayed)
            if given and is_own and not any(self._why_withheld(JUDGE, u.model, source.clock) for u in given.usage):
                judgements.append(given)
        if not offers:
            return None
        replies: tuple[Reply, ...] = first.replies if first else ()
        withheld = {one.key: why for one in replies if (why := self._why_withheld(one.asked, one.model, one.clock))}
        return Earlier(tuple(offers), tuple(judgements), first.exchanges if first else (), replies, withheld)


class ReplayingSchedule:
    """`results` are the baseline's letters, by case. The `fresh` cases are never replayed."""

    forecast: Forecast | None = None

    def __init__(
        self, schedule: Schedule, replies: Replies, results: Mapping[str, str], fresh: Collection[str]
    ) -> None:
        self._schedule, self._replies, self._results, self._fresh = schedule, replies, results, fresh
        self._out: dict[tuple[str, int], Job] = {}
        self._due: deque[Job] = deque()
        self._changed: dict[tuple[str, int], str] = {}
        self._repeats: Counter[tuple[str, int]] = Counter()
        self._is_random = False

    def next(self) -> Job | None:
        if self._due:
            return self._due.popleft()
        job = self._schedule.next()
        self.forecast = self._schedule.forecast
        if job is None or job.case.id in self._fresh:
            return job
        job = self._out[job.case.id, job.number] = replace(
            job, earlier=self._replies.for_trial(job.case.id, job.number)
        )
        return job

    def record(self, trial: Trial) -> None:
        slot, grade = (trial.case, trial.number), trial.grade
        self._replies.note(trial)
        if grade.is_repeat:
            self._repeats[slot] += 1
            self._is_random = self._is_random or not (grade.is_wholly_replayed and grade.status == self._changed[slot])
        elif self._has_changed(trial) and len(self._changed) < _MOST_REPEATED:
            self._changed[slot] = grade.status
        if slot in self._changed and self._repeats[slot] < _REPEATS and not self._is_random:
            self._due.append(replace(self._out[slot], superseded=True, is_repeat=True))
        else:
            self._out.pop(slot, None)
        self._schedule.record(trial)
        self.forecast = self._schedule.forecast

    def _has_changed(self, trial: Trial) -> bool:
        before = self._results.get(trial.case, "")[trial.number - 1 : trial.number]
        return trial.grade.is_wholly_replayed and {before, trial.grade.status} in ({"p", "failed"}, {"f", "passed"})
