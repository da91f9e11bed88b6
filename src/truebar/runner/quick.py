"""`--quick`: the trials that tell the most go first, and the run ends once its verdict is forecast."""

from collections import deque

import numpy as np

from truebar.gate.forecast import Array, Forecaster, why_all_are_needed
from truebar.gate.tally import Tally
from truebar.runner.schedule import Job
from truebar.types import Baseline, Forecast, Plan, Trial

# The forecast is looked at again after this share of the cases has had another trial.
BATCH_SHARE = 0.1


class QuickSchedule:
    """`forecast` is set once nothing more needs to run."""

    def __init__(self, plan: Plan, promoted: Baseline | None) -> None:
        baseline = promoted.counts if promoted else {}
        self._tally = tally = Tally(plan)
        self._forecaster = Forecaster(tally, baseline)
        self._cases = tally.graded + tally.regressions
        self._position = {one.case.id: index for index, one in enumerate(self._cases)}
        self._graded = len(tally.graded)
        self._planned = np.array([len(one.marks) for one in self._cases])
        self._started, self._ran, self._passed, self._errored = np.zeros((4, len(self._cases)), int)
        self._always = self._with_regressions(self._forecaster.always)
        # In the first pass, critical cases lead and then those that were shaky in the baseline.
        rates = [x / k for x, k in (baseline.get(one.case.id, (1, 1)) for one in self._cases)]
        order = sorted(range(len(rates)), key=lambda index: (not self._always[index], rates[index] in (0, 1)))
        self._queue = deque(order)
        self._in_flight = 0
        self._blocked = self._new_failure = False
        self._looked_at = -1
        self.forecast: Forecast | None = None

    def _with_regressions(self, by_graded_case: Array) -> Array:
        return np.concatenate([by_graded_case, np.ones(len(self._tally.regressions), bool)])

    def next(self) -> Job | None:
        if not self._queue and self._looked_at != self._ran.sum() + self._started.sum():
            self._looked_at = self._ran.sum() + self._started.sum()
            self._queue.extend(self._plan())
        if not self._queue:
            return None
        index = self._queue.popleft()
        self._started[index] += 1
        self._in_flight += 1
        return Job(self._cases[index].case, int(self._started[index]))

    def record(self, trial: Trial) -> None:
        if trial.grade.is_repeat:
            self._tally.add(trial.case, trial.number, trial.grade)
            self._blocked = self._blocked or bool(trial.grade.never)
            return
        index, status = self._position[trial.case], trial.grade.status
        self._tally.add(trial.case, trial.number, trial.grade)
        self._in_flight -= 1
        self._ran[index] += 1
        if status == "passed":
            self._passed[index] += 1
        elif status == "errored":
            self._errored[index] += 1
        else:
            self._new_failure = True
        if trial.grade.never or (status == "failed" and index >= self._graded):
            self._blocked = True
            self._queue.clear()

    def _plan(self) -> list[int]:
        """The cases to give one more trial each."""
        if self._new_failure and not self._blocked:
            self._new_failure, self._blocked = False, self._forecaster.is_blocked_for_certain()
        graded, startable = slice(self._graded), self._started < self._planned
        if self._blocked:
            return self._end(Forecast())
        if (self._ran == self._planned).all():
            why = why_all_are_needed(self._tally) or "the verdict was too close to forecast"
            return self._end(Forecast(unsaved=why))
        if not self._ran[graded].all():  # the first pass is still out, so fill idle workers with what a SHIP needs
            return self._least_run(self._always & startable)
        outlook = self._forecaster.outlook(self._passed[graded], self._errored[graded], self._ran[graded])
        must = self._with_regressions(outlook.must)
        if outlook.blocked or (outlook.clear and (self._ran == self._planned)[must].all()):
            return self._end(Forecast(outlook.reasons, outlook.low, outlook.high))
        # What a SHIP needs anyway comes first, unless a BLOCK looks likelier and would make it a waste.
        if not outlook.leaning_to_block and (needed := self._least_run(must & startable)):
            return needed
        if outlook.clear:
            return self._least_run(must & startable)
        # A trial under way counts as done, so that one case is not picked again and again.
        worth = outlook.worth * (self._ran[graded] / self._started[graded]) ** 2 * startable[graded]
        best = np.argsort(-worth, kind="stable")[: max(round(BATCH_SHARE * self._graded), 4)]
        return best[worth[best] > 0].tolist() or self._least_run(startable if not self._in_flight else must & startable)

    def _least_run(self, among: Array) -> list[int]:
        if not among.any():
            return []
        return np.flatnonzero(among & (self._started == self._started[among].min())).tolist()

    def _end(self, forecast: Forecast) -> list[int]:
        # Trials still out may change the picture, and will be planned on when they are in.
        self.forecast = None if self._in_flight else forecast
        return []
