"""Where a run would land if it were finished, and which trials would tell the most.

The forecast gives every target a range. docs/quick.md has the method and its measured error.
"""

from typing import NamedTuple

import numpy as np

from truebar.gate.progress import Array, Progress
from truebar.gate.tally import Tally
from truebar.gate.targets import Target, Targets
from truebar.stats import paired

# The least number of standard deviations that a range spans. All were chosen by simulation.
Z_WITH_BASELINE = 1.5
Z_ALONE = 2.5
Z_SUSPECT = 1.25
Z_CASE = 2.5
# A range is wider while the share of the information in hand is small beside these: see `_z`.
# More trials mean more looks, so the first two are for 10 trials, and grow with the number.
WIDE_TO_BLOCK = 2.0
WIDE_TO_SHIP, WIDEST_TO_SHIP = 0.3, 2.0
WIDE_TO_SUSPECT = 0.2
# A case that went one way this often in the baseline is steady.
STEADY = 0.95


class Projection(NamedTuple):
    """`passes`, `flips` and `wanted` are by case; the last says how much one more trial would narrow a range.

    The rest is by target. `spread` leaves out the surprises that steady cases may yet bring.
    """

    passes: Array
    flips: Array
    wanted: Array
    low: Array
    high: Array
    centre: Array
    spread: Array


class Outlook(NamedTuple):
    """`short` has the targets that the full run is forecast to miss, each with the most that its rate would be.

    `must` cases need every trial before a SHIP. `worth` ranks the cases to run while the run is not clear.
    """

    short: list[tuple[Target, float]]
    clear: bool
    leaning_to_block: bool
    must: Array
    worth: Array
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


def _z(least: float, wide: float | Array, in_hand: Array) -> Array:
    """A range that is looked at again and again gets more chances to be wrong, the earlier the looks begin."""
    z: Array = np.sqrt(np.maximum(least**2, 2 * np.log(wide / in_hand)))
    return z


class Forecaster:
    """`always` says which cases need every trial before a SHIP, whatever their results."""

    def __init__(self, tally: Tally, progress: Progress) -> None:
        self._progress, self._targets = progress, Targets(tally, progress)
        self._has_baseline = bool(progress.covers.any())
        tens = float(np.median(progress.k)) / 10
        self._wide_to_block, self._wide_to_ship = WIDE_TO_BLOCK * max(tens, 1), min(WIDE_TO_SHIP * tens, WIDEST_TO_SHIP)
        cases = [one.case for one in tally.graded]
        self.always = np.array(
            [c.critical or c.min_pass_rate is not None or c.id in tally.plan.clearing for c in cases]
        )
        self.always |= bool(why_all_are_needed(tally)) | (self._has_baseline & ~progress.covers)

    def outlook(self) -> Outlook:
        """Every case must have run at least once. An error is a failure for the low end, and a pass for the high."""
        progress, targets = self._progress, self._targets
        targets.weigh_pairs()
        project = self._against_baseline if self._has_baseline else self._alone
        worst = project(progress.passed)
        best = project(progress.passed + progress.errored) if progress.errored.any() else worst
        mark = targets.marks(worst.passes, worst.flips)
        short = best.high < (mark if best is worst else targets.marks(best.passes, best.flips)) - 1
        # No slack is needed by a floor that is already met, or by a test that no trial left can move.
        is_open = (progress.left > 0) & (progress.paired < progress.kx)
        settled = np.where(targets.is_test, targets.count(is_open) == 0, targets.sum(progress.passed) > mark)
        unclear = targets.cases_in(targets.decisive & ~settled & (worst.low <= mark + 1))
        must = self.always
        if self._has_baseline:
            suspect = ~targets.decisive & ~settled & (worst.centre - worst.spread <= mark + 1)
            must = must | targets.cases_in(suspect) | self._may_have_broken()
        return Outlook(
            short=[(targets.all[n], float(best.high[n] / targets.size[n])) for n in np.flatnonzero(short)],
            clear=not unclear.any(),
            leaning_to_block=bool((targets.decisive & (best.centre < mark)).any()),
            must=must,
            worth=np.where(unclear, worst.wanted, 0),
            low=float(worst.low[0] / targets.size[0]),
            high=float(best.high[0] / targets.size[0]),
        )

    def _against_baseline(self, y: Array) -> Projection:
        progress, total = self._progress, self._targets.sum
        k, m, left, prior = progress.k, progress.ran, progress.left, progress.x / progress.kx
        if (new := ~progress.covers).any():
            prior = np.where(new, ((y / m)[new].sum() + 0.5) / (new.sum() + 1), prior)
        rate = (y + prior) / (m + 1)  # the baseline counts as one trial
        to_come, flips, variance = left * rate, progress.flips, rate * (1 - rate)
        if progress.paired.any():
            # As far as replayed trials keep the baseline's results, those of the trials to come are known.
            shared, known = progress.shared_luck(), progress.before_in_all - progress.before
            rate_before = (progress.before + prior) / (m + 1)
            to_come = np.clip(to_come + shared * (known - left * rate_before), 0, left)
            by_chance = known * (1 - rate) + (left - known) * rate
            flips = flips + (1 - shared) * by_chance + shared * np.abs(to_come - known)
            variance = variance - shared**2 * np.minimum(variance, rate_before * (1 - rate_before))
        watched = self._targets.sum(variance * left * k / m, 2)
        shifts, variances = [], []
        # Cases that were steady in the baseline, and still are, share one rate of surprise.
        for was, quiet in ((prior >= STEADY, y == m), (1 - prior >= STEADY, y == 0)):
            pool = was & quiet
            seen, unseen, surprises = total((m - progress.whole) * pool), total(left * pool), total(was & ~quiet)
            shifts.append(unseen * (surprises + 1) / (seen + surprises + 2))
            variances.append(shifts[-1] * (1 + unseen / np.maximum(seen, 1)))
            variance = np.where(pool, (surprises[0] + 1) / (seen[0] + surprises[0] + 2), variance)
        centre, in_hand = total(y + to_come), self._in_hand(variance * progress.is_reached)
        down = shifts[0] + _z(Z_WITH_BASELINE, self._wide_to_ship, in_hand) * np.sqrt(watched + variances[0])
        up = shifts[1] + self._z_to_block(Z_WITH_BASELINE, in_hand) * np.sqrt(watched + variances[1])
        spread = _z(Z_SUSPECT, WIDE_TO_SUSPECT, in_hand) * np.sqrt(watched)
        low, high = self._within_reach(y, centre - down, centre + up)
        return Projection(y + to_come, flips, variance * k**2 / (m * (m + 1)), low, high, centre, spread)

    def _alone(self, y: Array) -> Projection:
        """With no baseline, all cases share one variance, and are run evenly so that the mean stays unbiased."""
        targets, k, m = self._targets, self._progress.k, self._progress.ran
        cases = targets.count(np.ones(len(k)))
        mean = (targets.count(y / m) + 1) / (cases + 2)
        within = targets.count(y * (m - y) / (m * np.maximum(m - 1, 1)))
        variance = (within + 0.5 + targets.count(m == 1) * mean * (1 - mean)) / cases
        centre, in_hand = targets.sum(k * y / m), self._in_hand(np.ones(len(k)))
        spread = np.sqrt(variance * targets.sum((k - m) * k / m, 2))
        down, up = _z(Z_ALONE, self._wide_to_ship, in_hand) * spread, self._z_to_block(Z_ALONE, in_hand) * spread
        low, high = self._within_reach(y, centre - down, centre + up)
        return Projection(k * y / m, self._progress.flips, 1 / m, low, high, centre, spread)

    def _in_hand(self, variance: Array) -> Array:
        """The share of the full run's information. With 3 of 10 trials of every case, it is 0.3."""
        k, m, weight = self._progress.k, self._progress.ran, variance + 1e-9
        share: Array = self._targets.sum(weight * k, 2) / self._targets.sum(weight * k * k / m, 2)
        return share

    def _z_to_block(self, least: float, in_hand: Array) -> Array:
        return _z(least, self._wide_to_block * self._targets.rivals(), in_hand)

    def _within_reach(self, y: Array, low: Array, high: Array) -> tuple[Array, Array]:
        least, most = self._targets.sum(y), self._targets.sum(y + self._progress.left)
        return np.clip(low, least, most), np.clip(high, least, most)

    def _may_have_broken(self) -> Array:
        """The cases that have fallen by half or beyond chance, and could yet fail the test of a single case."""
        progress = self._progress
        x, kx = progress.x - progress.whole_passed, progress.kx - progress.whole
        y, m = progress.passed - progress.whole_passed, progress.ran - progress.whole
        suspects: Array = progress.covers & (progress.left > 0) & (m > 0) & (kx > 0)
        x, kx, m = np.clip(x, 0, kx), np.maximum(kx, 1), np.maximum(m, 1)
        fall, both = x / kx - y / m, (x + y) / (kx + m)
        suspects &= (fall >= 0.5) | ((fall - 0.5 / m) > Z_CASE * np.sqrt(both * (1 - both) * (1 / kx + 1 / m)))
        for n in np.flatnonzero(suspects):
            if_all_fail = paired.Pair(int(x[n]), int(kx[n]), int(y[n]), int(m[n] + progress.left[n]))
            suspects[n] = paired.fisher(if_all_fail) <= paired.CASES_ALPHA
        return suspects
