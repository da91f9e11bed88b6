"""The means of checks that give a number. Each case counts once, however many trials it has."""

from collections.abc import Mapping
from statistics import fmean, stdev
from typing import NamedTuple

from truebar.stats.intervals import Z


class ScoreSum(NamedTuple):
    total: float = 0.0
    trials: int = 0

    def plus(self, score: float) -> "ScoreSum":
        return ScoreSum(self.total + score, self.trials + 1)


class ScoreChange(NamedTuple):
    """On the cases that both runs scored. `margin` is half of the 95% interval of the change, given two cases."""

    before: float
    after: float
    margin: float | None
    cases: int


def means(sums: Mapping[str, ScoreSum]) -> dict[str, float]:
    return {case: one.total / one.trials for case, one in sums.items()}


def score_change(before: Mapping[str, float], after: Mapping[str, float]) -> ScoreChange | None:
    """A paired t interval over the cases."""
    if not (cases := [case for case in after if case in before]):
        return None
    margin = None
    if len(cases) > 1:
        margin = _t_quantile(len(cases) - 1) * stdev(after[case] - before[case] for case in cases) / len(cases) ** 0.5
    return ScoreChange(fmean(before[case] for case in cases), fmean(after[case] for case in cases), margin, len(cases))


def _t_quantile(freedom: int) -> float:
    """At 97.5%. From four degrees of freedom on, the Cornish-Fisher series is within 1% of it."""
    if freedom < 4:
        return (12.706, 4.303, 3.182)[freedom - 1]
    return Z + (Z**3 + Z) / (4 * freedom) + (5 * Z**5 + 16 * Z**3 + 3 * Z) / (96 * freedom**2)
