"""A test for a downward trend over runs, stratified by case."""

from collections.abc import Sequence
from functools import cache
from math import erfc, fsum, sqrt
from operator import mul

from truebar.stats.judges import beta_cdf

Table = Sequence[Sequence[int]]  # a row for each run, the oldest first, and a column for each case


def downward_trend(passes: Table, trials: Table) -> float:
    """The one-sided p-value. It needs three runs or more, each with a trial.

    Mantel's test takes every trial for independent, so it would call one bad night a trend, and on a large set any
    wobble. So the slope must also stand out from the runs' own scatter, and the larger p-value of the two counts.
    """
    spread_of = cache(_spread)  # most cases have the same trials in every run
    rates, variance = [], 0.0
    for passed, made in zip(map(sum, zip(*passes, strict=True)), zip(*trials, strict=True), strict=True):
        total = sum(made)
        rates.append(passed / total if total else 0.0)
        if 0 < passed < total:
            variance += passed * (total - passed) / (total * (total - 1)) * spread_of(made)
    # Each run's passes, less what its cases would give if nothing changed.
    excess = [sum(passed) - fsum(map(mul, made, rates)) for passed, made in zip(passes, trials, strict=True)]
    score = fsum(index * value for index, value in enumerate(excess))
    if not variance:
        return 1.0
    mantel = erfc(-score / sqrt(2 * variance)) / 2
    return max(mantel, _slope_test(score, excess, [sum(made) for made in trials]))


def _spread(trials: Sequence[int]) -> float:
    """The sum of squares of the trials' run numbers about their mean."""
    mean = sum(index * made for index, made in enumerate(trials)) / sum(trials)
    return fsum(made * (index - mean) ** 2 for index, made in enumerate(trials))


def _slope_test(score: float, excess: list[float], trials: list[int]) -> float:
    """Student's t for the slope of the runs' rates, each weighted by its trials."""
    scatter = fsum(value**2 / made for value, made in zip(excess, trials, strict=True))
    explained = score**2 / (_spread(trials) * scatter) if scatter else 0.0
    tail = beta_cdf(1 - explained, (len(trials) - 2) / 2, 0.5) / 2
    return tail if score < 0 else 1 - tail
