"""A quick run's trials so far, counted by case beside the same trials of the baseline."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from truebar.gate.strata import result_before
from truebar.gate.tally import Tally
from truebar.types import Baseline, Grade

Array = NDArray[Any]

# Until this many results should have flipped by chance, a lack of flips says little.
_FLIPS_ASSUMED = 3


class Progress:
    """Each array is by graded case. `x` and `kx` are the baseline's passes and trials, for the cases that it `covers`.

    `before` is the baseline's passes on the trials that have run, and `before_in_all` on all that are planned.
    A trial that the baseline has no result for counts there at the case's rate.
    """

    def __init__(self, tally: Tally, baseline: Baseline | None) -> None:
        self._baseline, counts = baseline, baseline.counts if baseline else {}
        self._ids = [one.case.id for one in tally.graded]
        self.k = np.array([len(one.marks) for one in tally.graded], float)
        self.covers = np.array([case in counts for case in self._ids])
        self.x, self.kx = np.array([counts.get(case, (1, 2)) for case in self._ids], float).T
        self.ran, self.passed, self.errored, self.before, self.flips = np.zeros((5, len(self._ids)))
        self.paired, self.whole, self.whole_passed = np.zeros((3, len(self._ids)))
        self._rates: list[float] = (self.x / self.kx).tolist()
        self.before_in_all = self.k * self.x / self.kx
        for index, one in enumerate(tally.graded if baseline else ()):
            letters = baseline.results.get(one.case.id, ("", ""))[1][: len(one.marks)] if baseline else ""
            unknown = len(one.marks) - letters.count("p") - letters.count("f")
            self.before_in_all[index] = letters.count("p") + unknown * self._rates[index]

    def add(self, index: int, number: int, grade: Grade) -> None:
        passed = grade.status == "passed"
        self.ran[index] += 1
        if passed:
            self.passed[index] += 1
        elif grade.status == "errored":
            self.errored[index] += 1
        if not (self._baseline and self._baseline.results):
            return
        run, passed_before = result_before(self._baseline, self._ids[index], number)
        before = self._rates[index] if passed_before is None else passed_before
        self.before[index] += before
        self.flips[index] += (passed - before) ** 2
        if grade.pairing and grade.pairing.baseline == run and passed_before is not None:
            self.paired[index] += 1
            self.whole[index] += grade.pairing.whole
            self.whole_passed[index] += grade.pairing.whole and passed

    @property
    def left(self) -> Array:
        left: Array = self.k - self.ran
        return left

    @property
    def is_reached(self) -> Array:
        """Whether a request of the case has differed from the baseline's."""
        reached: Array = self.whole < self.ran
        return reached

    def shared_luck(self) -> Array:
        """How often a replayed trial keeps the baseline's result beyond chance. It is 0 for a case with none."""
        is_paired = self.paired > 0
        flaky = is_paired & self.is_reached & (self.x > 0) & (self.x < self.kx)
        by_chance = (self.before * (self.kx - self.x) + (self.ran - self.before) * self.x) / np.maximum(self.kx - 1, 1)
        share = 1 - (self.flips[flaky].sum() + _FLIPS_ASSUMED) / (by_chance[flaky].sum() + _FLIPS_ASSUMED)
        return np.where(is_paired, max(share, 0), 0)
