"""Where a run would land if it were finished, and which trials would tell the most.

Each rule on a rate is a *target*: a weighted sum of passes over some cases, and a mark that it must clear.
The forecast gives every target a range. docs/quick.md has the method and its measured error.
"""

from collections.abc import Mapping
from math import ceil
from statistics import NormalDist
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from truebar.gate.decision import floors
from truebar.gate.summary import slices_of
from truebar.gate.tally import FAILED, Tally
from truebar.gate.worse import case_drops, supposing
from truebar.stats import paired
from truebar.stats.intervals import Count
from truebar.suite.slices import slice_key
from truebar.types import Reason, ReasonCode
from truebar.wording import percent

Array = NDArray[Any]

# How many standard deviations a range spans, each way. Chosen by simulation.
Z_WITH_BASELINE = 1.5
Z_ALONE = 2.5
Z_SUSPECT = 1.25
NOISE_OF_A_FAILURE = 0.75


class Target(NamedTuple):
    """`floor` is None for a test against the baseline. A `decisive` target must be clear before a SHIP."""

    name: str
    members: list[int]
    floor: float | None
    alpha: float
    decisive: bool


class Ranges(NamedTuple):
    """By target, but for `wanted`, which says by case how much one more trial would narrow the range."""

    low: Array
    high: Array
    centre: Array
    spread: Array
    wanted: Array


class Outlook(NamedTuple):
    """`must` cases need every trial before a SHIP. `worth` ranks the cases to run while the run is not clear."""

    blocked: bool
    clear: bool
    leaning_to_block: bool
    must: Array
    worth: Array
    reasons: tuple[Reason, ...]
    low: float
    high: float


def why_all_are_needed(tally: Tally) -> str:
    """What makes every trial necessary before a SHIP, if anything does."""
    gate = tally.plan.gate
    if gate.min_pass_rate == 1:
        return "a floor of 100% needs every trial"
    if gate.min_p10 is not None:
        return "`min_p10` needs every trial"
    if gate.max_cost_per_trial is not None or gate.max_p95_seconds is not None:
        return "a limit on cost or latency needs every trial"
    if all(one.case.critical or one.case.min_pass_rate is not None for one in tally.graded):
        return "every case is critical or has its own floor, and so needs every trial"
    return ""


class Forecaster:
    def __init__(self, tally: Tally, baseline: Mapping[str, Count]) -> None:
        self.tally, self.cases = tally, tally.graded
        self.baseline = baseline if all(one.case.id in baseline for one in self.cases) else {}
        self.k = np.array([len(one.marks) for one in self.cases], float)
        self.x, self.kx = np.array([self.baseline.get(one.case.id, (0, 1)) for one in self.cases], float).T
        everything = bool(why_all_are_needed(tally) or (baseline and not self.baseline))
        self.always = np.array([everything or o.case.critical or o.case.min_pass_rate is not None for o in self.cases])
        self.always |= np.array([one.case.id in tally.plan.clearing for one in self.cases])
        self.targets = self._targets()
        self.target = np.repeat(np.arange(len(self.targets)), [len(target.members) for target in self.targets])
        self.case = np.concatenate([target.members for target in self.targets])
        self.is_test = np.array([target.floor is None for target in self.targets])
        self.decisive = np.array([target.decisive for target in self.targets])
        self.z = np.array([NormalDist().inv_cdf(1 - target.alpha) for target in self.targets])
        # Scaled so that with equal trial counts every weight is 1, and a sum is a count of passes.
        k, kx = self.k[self.case], self.kx[self.case]
        fewest = np.minimum.reduceat(k, np.flatnonzero(np.diff(self.target, prepend=-1)))
        self.weight = np.where(self.is_test[self.target], 2 * kx / (k + kx), fewest[self.target] / k)
        self.size = self._sum(self.k)
        self.floor_mark = np.array(
            [ceil((t.floor or 0) * size - 1e-9) - 0.5 for t, size in zip(self.targets, self.size, strict=True)]
        )
        self.before = self._sum(self.k * self.x / self.kx)

    def _targets(self) -> list[Target]:
        gate = self.tally.plan.gate
        position = {one.case.id: index for index, one in enumerate(self.cases)}
        limits = {slice_key(name): limit for name, limit in gate.slices.items()}
        everyone, slices = list(position.values()), slices_of(self.cases)
        targets = [Target("the pass rate", everyone, gate.min_pass_rate, 0.5, True)]
        if self.baseline:
            targets.append(Target("the pass rate", everyone, None, paired.SET_ALPHA, True))
        for name, members in slices.items():
            indexes, floor = [position[one.case.id] for one in members], limits.get(slice_key(name))
            if floor is not None:
                targets.append(Target(f"the slice {name}", indexes, floor, 0.5, True))
            if self.baseline:
                alpha = paired.SLICES_ALPHA / len(slices)
                targets.append(Target(f"the slice {name}", indexes, None, alpha, floor is not None))
        return targets

    def _sum(self, by_case: Array, power: int = 1) -> Array:
        return np.bincount(self.target, self.weight**power * by_case[self.case])

    def outlook(self, passed: Array, errored: Array, ran: Array) -> Outlook:
        """Every case must have run at least once. An error is a failure for the low end, and a pass for the high."""
        ranges = self._against_baseline if self.baseline else self._alone
        worst = ranges(passed, ran)
        best = ranges(passed + errored, ran) if errored.any() else worst
        mark = self._marks(worst.centre if not self.baseline else self._projected(passed, ran))
        short = best.high < (mark if best is worst else self._marks(self._projected(passed + errored, ran))) - 1
        # A floor that the trials so far already meet, or that nothing is left to move, needs no slack.
        safe = (worst.low > mark + 1) | (~self.is_test & (self._sum(passed) > mark))
        must = self.always.copy()
        if self.baseline:
            suspect = ~self.decisive & (worst.centre - Z_SUSPECT * worst.spread <= mark + 1)
            must[self.case[suspect[self.target]]] = True
            must |= self._may_have_broken(passed, ran)
        unclear = np.zeros(len(self.k), bool)
        unclear[self.case[(self.decisive & ~safe)[self.target]]] = True
        reasons = tuple(self._reasons(short, best)) if short.any() else ()
        return Outlook(
            blocked=bool(reasons),
            clear=not unclear.any(),
            leaning_to_block=bool((self.decisive & (best.centre < mark)).any()),
            must=must,
            worth=np.where(unclear, worst.wanted, 0),
            reasons=reasons,
            low=float(worst.low[0] / self.size[0]),
            high=float(best.high[0] / self.size[0]),
        )

    def is_blocked_for_certain(self) -> bool:
        """Whether a floor or a single case fails even if every trial that is left passes."""
        if any(floor.missed((FAILED,)) for floor in floors(self.tally)):
            return True
        if not self.baseline:
            return False
        ignored = self.tally.plan.gate.ignore_drop_under
        fallen = [one for one in self.cases if one.problems]
        if not case_drops(supposing(fallen, self.baseline, (FAILED,))):  # the cheap question first
            return False
        return any(d.before - d.after >= ignored for d in case_drops(supposing(self.cases, self.baseline, (FAILED,))))

    def _rate(self, y: Array, m: Array) -> Array:
        rate: Array = (y + self.x / self.kx) / (m + 1)  # the baseline counts as one trial
        return rate

    def _projected(self, y: Array, m: Array) -> Array:
        projected: Array = y + (self.k - m) * self._rate(y, m)
        return projected

    def _marks(self, projected: Array) -> Array:
        if not self.baseline:
            return self.floor_mark
        k, kx, total = self.k, self.kx, self.x + projected
        variance = total * (k + kx - total) * k * kx / ((k + kx) ** 2 * (k + kx - 1))
        noise, fallen = 4 * np.bincount(self.target, variance[self.case]), self.before - self._sum(projected)
        drop = fallen
        for _ in range(4):  # the failures that it would take to reach the mark bring noise of their own
            drop = 1 + self.z * np.sqrt(noise + NOISE_OF_A_FAILURE * np.maximum(drop - np.maximum(fallen, 0), 0))
        mark = self.before - drop
        if ignored := self.tally.plan.gate.ignore_drop_under:
            mark = np.minimum(mark, self.before - ignored * self.size + 0.5)
        return np.where(self.is_test, mark, self.floor_mark)

    def _against_baseline(self, y: Array, m: Array) -> Ranges:
        left, rate = self.k - m, self._rate(y, m)
        noise = rate * (1 - rate) * left * self.k / m
        wanted = rate * (1 - rate) * self.k**2 / (m * (m + 1))
        watched = self._sum(noise, 2)
        shifts, variances = [], []
        # Cases that were unanimous in the baseline, and still are, share one rate of surprise.
        for was, quiet in ((self.x == self.kx, y == m), (self.x == 0, y == 0)):
            pool = was & quiet
            seen, unseen, surprises = self._sum(m * pool), self._sum(left * pool), self._sum(was & ~quiet)
            shifts.append(unseen * (surprises + 1) / (seen + surprises + 2))
            variances.append(shifts[-1] * (1 + unseen / np.maximum(seen, 1)))
            chance = (surprises[0] + 1) / (seen[0] + surprises[0] + 2)
            wanted = np.where(pool, chance * self.k**2 / (m * (m + 1)), wanted)
        centre = self._sum(y + left * rate)
        low = centre - shifts[0] - Z_WITH_BASELINE * np.sqrt(watched + variances[0])
        high = centre + shifts[1] + Z_WITH_BASELINE * np.sqrt(watched + variances[1])
        return self._within_reach(y, m, Ranges(low, high, centre, np.sqrt(watched), wanted))

    def _alone(self, y: Array, m: Array) -> Ranges:
        """With no baseline, all cases share one variance, and are run evenly so that the mean stays unbiased."""
        count = np.bincount(self.target)
        mean = (np.bincount(self.target, (y / m)[self.case]) + 1) / (count + 2)
        repeated = np.bincount(self.target, (m > 1)[self.case])
        within = np.bincount(self.target, (y * (m - y) / (m * np.maximum(m - 1, 1)))[self.case])
        variance = (within + 0.5 + (count - repeated) * mean * (1 - mean)) / count
        centre = self._sum(self.k * y / m)
        spread = np.sqrt(variance * self._sum((self.k - m) * self.k / m, 2))
        return self._within_reach(
            y, m, Ranges(centre - Z_ALONE * spread, centre + Z_ALONE * spread, centre, spread, 1 / m)
        )

    def _within_reach(self, y: Array, m: Array, ranges: Ranges) -> Ranges:
        least, most = self._sum(y), self._sum(y + self.k - m)
        return ranges._replace(low=np.clip(ranges.low, least, most), high=np.clip(ranges.high, least, most))

    def _may_have_broken(self, y: Array, m: Array) -> Array:
        suspects: Array = (self.x / self.kx - y / m >= 0.5) & (m < self.k)
        for index in np.flatnonzero(suspects):
            if_all_fail = paired.Pair(int(self.x[index]), int(self.kx[index]), int(y[index]), int(self.k[index]))
            suspects[index] = paired.fisher(if_all_fail) <= paired.CASES_ALPHA
        return suspects

    def _reasons(self, short: Array, best: Ranges) -> list[Reason]:
        reasons: dict[ReasonCode, Reason] = {}
        for index in np.flatnonzero(short):
            target, size = self.targets[index], self.size[index]
            code, limit = ReasonCode.FLOOR, f"its floor of {percent(target.floor or 0)}"
            if target.floor is None:
                code, limit = ReasonCode.WORSE_THAN_BASELINE, f"the baseline's {percent(self.before[index] / size)}"
            at_most = percent(best.high[index] / size)
            seen = f"The full run is forecast to put {target.name} at {at_most} or less, under {limit}."
            cases = tuple(self.cases[member].case.id for member in target.members if self.cases[member].failed)
            reasons.setdefault(
                code, Reason(code, seen, "`truebar run --resume` finishes the run and makes sure.", cases)
            )
        return list(reasons.values())
