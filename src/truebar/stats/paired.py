"""Two runs of the same cases: exact tests that the second is worse, and the size of the change."""

from bisect import bisect_right
from collections import Counter
from collections.abc import Iterable, Sequence
from functools import lru_cache
from itertools import zip_longest
from math import fsum, lgamma, sqrt
from statistics import NormalDist
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from truebar.stats.intervals import Estimate, Z, effective_trials, mean_rate

# One 5% budget for false alarms, shared out over three levels.
SET_ALPHA, SLICES_ALPHA, CASES_ALPHA = 0.03, 0.01, 0.01
_POWER = 0.8
_NEGLIGIBLE = 1e-150
_SLACK = 1 + 1e-9  # probabilities that are equal in theory can differ in their last bits


class Pair(NamedTuple):
    """One case's passes and trials, before and after."""

    x: int
    kx: int
    y: int
    ky: int

    @property
    def swapped(self) -> "Pair":
        return Pair(self.y, self.ky, self.x, self.kx)

    @property
    def change(self) -> float:
        return self.y / self.ky - self.x / self.kx


@lru_cache(maxsize=256)
def _log_choose(n: int) -> NDArray[np.float64]:
    """For each number chosen, from 0 to n."""
    return np.array([lgamma(n + 1) - lgamma(k + 1) - lgamma(n - k + 1) for k in range(n + 1)])


@lru_cache(maxsize=4096)
def _split(total: int, kx: int, ky: int) -> tuple[int, NDArray[np.float64], NDArray[np.float64]]:
    """If nothing changed, how many of a case's passes fall to the second run: the fewest, then pmf and cdf."""
    y = np.arange(max(total - kx, 0), min(total, ky) + 1)
    ways = lgamma(kx + ky + 1) - lgamma(total + 1) - lgamma(kx + ky - total + 1)
    pmf = np.exp(_log_choose(ky)[y] + _log_choose(kx)[total - y] - ways)
    return int(y[0]), pmf, np.cumsum(pmf)


def fisher(pair: Pair) -> float:
    fewest, _, cdf = _split(pair.x + pair.y, pair.kx, pair.ky)
    return min(float(cdf[pair.y - fewest]), 1.0)


Law = tuple[int, NDArray[np.float64]]
# How many strata have each (passes in both runs, trials before, trials after).
_Kinds = tuple[tuple[tuple[int, int, int], int], ...]
# For a case with replayed trials, the strata that stand in place of its one pair.
Strata = Sequence[Sequence[Pair] | None]


def _trimmed(fewest: int, pmf: NDArray[np.float64]) -> Law:
    if len(pmf) < 200:
        return fewest, pmf
    kept = np.flatnonzero(pmf > _NEGLIGIBLE)
    return fewest + int(kept[0]), pmf[kept[0] : kept[-1] + 1]


def _add(one: Law, other: Law) -> Law:
    return _trimmed(one[0] + other[0], np.convolve(one[1], other[1]))


def _kinds(pairs: Iterable[Pair]) -> tuple[_Kinds, int]:
    """The strata that could have gone either way, and their passes in the second run."""
    telling = [pair for pair in pairs if 0 < pair.x + pair.y < pair.kx + pair.ky]
    kinds = Counter((pair.x + pair.y, pair.kx, pair.ky) for pair in telling)
    return tuple(sorted(kinds.items())), sum(pair.y for pair in telling)


def _law(kinds: _Kinds) -> Law:
    if len(kinds) > 1:  # by halves, since a sum is far narrower than its parts laid end to end
        return _add(_law(kinds[: len(kinds) // 2]), _law(kinds[len(kinds) // 2 :]))
    whole: Law | None = None
    for kind, cases in kinds:
        law = _trimmed(*_split(*kind)[:2])
        while cases:  # by squaring, so that thousands of like cases take a dozen steps
            if cases & 1:
                whole = _add(whole, law) if whole else law
            if cases := cases >> 1:
                law = _add(law, law)
    return whole or (0, np.ones(1))


def p_worse(pairs: Iterable[Pair]) -> float:
    """The exact stratified test, one-sided. With one trial a case it is McNemar's."""
    kinds, passes = _kinds(pairs)
    fewest, pmf = _law(kinds)
    return min(float(pmf[: max(passes - fewest + 1, 0)].sum()), 1.0)


def p_of_case(strata: Sequence[Pair]) -> float:
    return fisher(strata[0]) if len(strata) == 1 else p_worse(strata)


def expected_by_chance(cases: Iterable[Sequence[Pair]], p: float) -> float:
    """How many of these cases, each given as its strata, would have a p this small if nothing had changed."""
    expected = 0.0
    for kinds, alike in Counter(_kinds(strata)[0] for strata in cases).items():
        is_plain = len(kinds) == 1 and kinds[0][1] == 1
        cdf = _split(*kinds[0][0])[2] if is_plain else np.cumsum(_law(kinds)[1])
        if reachable := bisect_right(cdf, p * _SLACK):
            expected += alike * float(cdf[reachable - 1])
    return expected


def holm(p_values: Sequence[float]) -> list[float]:
    """Each p, corrected by Holm's method for there being several."""
    adjusted, highest = [1.0] * len(p_values), 0.0
    for done, index in enumerate(sorted(range(len(p_values)), key=p_values.__getitem__)):
        highest = adjusted[index] = max(highest, min(p_values[index] * (len(p_values) - done), 1.0))
    return adjusted


def rates(pairs: Sequence[Pair]) -> tuple[float, float]:
    """The pass rate before and after."""
    return mean_rate(pair[:2] for pair in pairs), mean_rate(pair[2:] for pair in pairs)


def change(pairs: Sequence[Pair]) -> float:
    before, after = rates(pairs)
    return after - before


def _noise(pairs: Sequence[Pair], strata: Strata) -> tuple[float, float]:
    """The variance of the change, and the trials that a run is worth."""

    def variance(pair: Pair) -> float:
        if pair.kx == 1 or pair.ky == 1:  # one trial shows no spread, so the difference has to stand for it
            return pair.change**2
        return sum(x * (k - x) / (k * k * (k - 1)) for x, k in (pair[:2], pair[2:]))

    by_case = (
        variance(pair) if own is None else sum(variance(one) * (one.ky / pair.ky) ** 2 for one in own)
        for pair, own in zip_longest(pairs, strata)
    )
    sizes = effective_trials([pair[:2] for pair in pairs]), effective_trials([pair[2:] for pair in pairs])
    return fsum(by_case) / len(pairs) ** 2, 2 / (1 / sizes[0] + 1 / sizes[1])


def change_interval(pairs: Sequence[Pair], strata: Strata = ()) -> Estimate:
    variance, size = _noise(pairs, strata)
    value, half = change(pairs), Z * sqrt(variance + 3 / (size + 2) ** 2)
    return Estimate(value, max(value - half, -1.0), min(value + half, 1.0))


def smallest_drop_caught(pairs: Sequence[Pair], strata: Strata = ()) -> float:
    """The drop over the whole set that the test would catch four times in five."""
    variance, size = _noise(pairs, strata)
    c = (NormalDist().inv_cdf(1 - SET_ALPHA) + NormalDist().inv_cdf(_POWER)) ** 2
    return min((c / 2 + sqrt(c * c / 4 + c * variance * size**2)) / size, 1.0)
