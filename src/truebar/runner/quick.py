"""`--quick`: the trials that tell the most go first, and the run ends once its verdict is forecast."""

from collections import deque

import numpy as np

from truebar.gate.early_block import code_may_have_lost, forecast_reasons, is_blocked_for_certain
from truebar.gate.forecast import Forecaster, Outlook, why_all_are_needed
from truebar.gate.progress import Array, Progress
from truebar.gate.tally import MISSING, Tally
from truebar.runner.schedule import Job
from truebar.types import Baseline, Forecast, Plan, Trial

# Between two looks at the forecast, this share of the cases gets this share more trials, and at least one.
BATCH_SHARE = 0.1
# For this many trials, a suspect case runs ahead of the rest. Any longer, and each would stop on a lucky streak.
LEAD = 10


class QuickSchedule:
    """`forecast` is set once nothing more needs to run."""

    def __init__(self, plan: Plan, baseline: Baseline | None) -> None:
        self.tally = tally = Tally(plan)
        self._baseline, self._progress = baseline, Progress(tally, baseline)
        self._forecaster = Forecaster(tally, self._progress)
        self._cases = tally.graded + tally.regressions
        self._position = {one.case.id: index for index, one in enumerate(self._cases)}
        self._graded = len(tally.graded)
        self._planned = np.array([len(one.marks) for one in self._cases])
        self._started = np.zeros(len(self._cases), int)
        self._always = self._with_regressions(self._forecaster.always)
        # In the first pass, critical cases lead and then those that were shaky in the baseline.
        counts = baseline.counts if baseline else {}
        rates = [x / k for x, k in (counts.get(one.case.id, (1, 1)) for one in self._cases)]
        order = sorted(range(len(rates)), key=lambda index: (not self._always[index], rates[index] in (0, 1)))
        self._queue = deque(order)
        self._in_flight = 0
        self._never_ships = self._may_be_blocked = self._has_news = False
        self.forecast: Forecast | None = None

    def _with_regressions(self, by_graded_case: Array, value: bool = True) -> Array:
        return np.concatenate([by_graded_case, np.full(len(self.tally.regressions), value)])

    def next(self) -> Job | None:
        if not self._queue and self._has_news:
            self._has_news = False
            self._queue.extend(self._plan())
        if not self._queue:
            return None
        index = self._queue.popleft()
        self._started[index] = number = int(self._started[index]) + 1
        self._in_flight += 1
        self._has_news = True
        return Job(self._cases[index].case, number)

    def record(self, trial: Trial) -> None:
        index, grade = self._position[trial.case], trial.grade
        self.tally.add(trial.case, trial.number, grade)
        self._has_news, self.forecast = True, None
        self._may_be_blocked = self._may_be_blocked or grade.status == "failed"
        if not grade.is_repeat:
            self._in_flight -= 1
            if index < self._graded:
                self._progress.add(index, trial.number, grade)
        if grade.never or (index >= self._graded and self._cases[index].relapsed):
            self._never_ships = True
            self._queue.clear()

    def _plan(self) -> list[int]:
        """The cases to give one more trial each."""
        if self._never_ships:
            return self._end(Forecast())
        # This is asked again after every result, since a repeat can show that a loss was only chance.
        self._may_be_blocked = self._may_be_blocked and is_blocked_for_certain(self.tally, self._baseline)
        if self._may_be_blocked:
            return self._end(Forecast())
        if not self.tally.marks[MISSING]:
            return self._end(
                Forecast(unsaved=why_all_are_needed(self.tally) or "the verdict was too close to forecast")
            )
        progress, startable = self._progress, self._started < self._planned
        if (unreached := ~progress.is_reached & (progress.left > 0)).any():
            # These are free until a request differs. Few go at once, since the next may be the one that does.
            free = unreached & (self._started[: self._graded] < 2 * progress.ran)
            if progress.ran.all() and (needed := self._least_run(self._with_regressions(free, False) & startable)):
                return needed
            return self._least_run(self._always & startable)  # so that no worker is idle
        outlook = self._forecaster.outlook()
        if reasons := forecast_reasons(self.tally, self._baseline, outlook.short):
            return self._end(Forecast(reasons, outlook.low, outlook.high))
        if code_may_have_lost(self.tally, self._baseline):
            could_gain = self._with_regressions(progress.covers & (progress.x < np.maximum(progress.k, progress.kx)))
            return self._least_run(could_gain & startable) or self._least_run(startable)
        must = self._with_regressions(outlook.must)
        if outlook.clear and not (must & startable).any():
            return self._end(Forecast((), outlook.low, outlook.high))
        if outlook.clear:
            return self._least_run(must & startable)
        # What a SHIP needs anyway comes first, unless a BLOCK looks likelier and would make it a waste.
        first = self._always | (must & (self._started < LEAD))
        if not outlook.leaning_to_block and (needed := self._least_run(first & startable)):
            return needed
        return self._most_telling(outlook) or self._least_run(must & startable if self._in_flight else startable)

    def _most_telling(self, outlook: Outlook) -> list[int]:
        # A trial under way counts as done, so that one case is not picked again and again.
        started = self._started[: self._graded]
        worth = outlook.worth * (self._progress.ran / started) ** 2 * (started < self._progress.k)
        best = np.argsort(-worth, kind="stable")[: max(round(BATCH_SHARE * self._graded), 4)]
        return self._more_of(best[worth[best] > 0])

    def _least_run(self, among: Array) -> list[int]:
        if not among.any():
            return []
        return self._more_of(np.flatnonzero(among & (self._started <= self._started[among].min() * (1 + BATCH_SHARE))))

    def _more_of(self, cases: Array) -> list[int]:
        started = self._started[cases]
        more = np.clip((BATCH_SHARE * started).astype(int), 1, self._planned[cases] - started)
        trials: list[int] = np.repeat(cases, more).tolist()
        return trials

    def _end(self, forecast: Forecast) -> list[int]:
        # Trials still out may change the picture, and will be planned on when they are in.
        self.forecast = None if self._in_flight else forecast
        return []
