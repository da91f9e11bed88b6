"""Grading production transcripts, with the judge on all of them or on a seeded sample."""

import heapq
import random
from collections.abc import Iterator

from msgspec import UNSET
from msgspec.structs import replace

from truebar.grading.grader import grade
from truebar.judge.judging import Judge
from truebar.runner.budget import Budget
from truebar.runner.gathering import gather
from truebar.scanning.lower_calls import LowerCalls
from truebar.types import Attempt, Case, Hit, JudgeInput, Judgement, Trial
from truebar.usercode.loading import LoadedSuite
from truebar.usercode.tracebacks import describe

_JUDGED_AT_ONCE = 400


class ScanGrader:
    """Transcripts that wait for the judge come back later than the others."""

    def __init__(
        self,
        suite: LoadedSuite,
        case: Case,
        lower: LowerCalls,
        judge: Judge | None,
        budget: Budget,
        sample: int | None,
        seed: int,
    ) -> None:
        self._suite, self._case, self._judge, self._budget = suite, case, judge, budget
        self._unjudged = replace(case, criteria=(), advisory=())
        self._lower = lower
        self._sample, self._random = sample, random.Random(seed)
        # A heap, so that the sample is those with the highest draws so far.
        self._waiting: list[tuple[float, int, str, Case, Attempt]] = []

    def add(self, number: int, where: str, given: object, attempt: Attempt) -> Iterator[Hit]:
        attempt = self._suite.with_writes_marked(attempt)
        if self._judge is None or attempt.error:
            yield self._graded(number, where, replace(self._unjudged, input=given), attempt, None)
            return
        heapq.heappush(self._waiting, (self._random.random(), number, where, replace(self._case, input=given), attempt))
        if self._sample is None and len(self._waiting) >= _JUDGED_AT_ONCE:
            yield from self.finish()
        elif self._sample is not None and len(self._waiting) > self._sample:
            _, number, where, case, attempt = heapq.heappop(self._waiting)
            yield self._graded(number, where, replace(self._unjudged, input=case.input), attempt, None)

    def finish(self) -> Iterator[Hit]:
        # In the order of the draws, so that what a cap on cost leaves is still a fair sample.
        waiting, self._waiting = sorted(self._waiting, reverse=True), []
        if self._judge and waiting:
            asked = [(case, attempt) for *_, case, attempt in waiting]
            concurrency = self._suite.config.concurrency
            judgements = gather(self._judged, asked, concurrency, self._judge.close, lambda *progress: None)
            for (_, number, where, case, attempt), judgement in zip(waiting, judgements, strict=True):
                yield self._graded(number, where, case, attempt, judgement)

    async def _judged(self, asked: tuple[Case, Attempt]) -> Judgement:
        case, attempt = asked
        assert self._judge
        if attempt.output is UNSET and not attempt.messages:
            return Judgement("", error="the output was not recorded")
        if stop := self._budget.spent_up():
            return Judgement("", error=stop)
        judgement = await self._judge.grade(JudgeInput.of(case, attempt))
        self._budget.spend(judgement.usage)
        return judgement

    def _graded(self, number: int, where: str, case: Case, attempt: Attempt, judgement: Judgement | None) -> Hit:
        reading = self._lower.reading_of(attempt)
        graded, unseen = (reading.attempt, frozenset(reading.unseen)) if reading else (attempt, frozenset())
        try:
            result = grade(self._suite, case, graded, judgement, unseen=unseen)
        except Exception as error:  # its calls still count for `never`
            result = grade(self._suite, case, replace(graded, error=f"it could not be graded: {describe(error)}"))
        if reading:
            self._lower.settle(result, reading)
        return Hit(number, where, case, Trial(case.id, number, result, attempt, judgement))
