"""A judge's error rates, agreement between raters, and a pass rate corrected for the judge."""

from bisect import bisect_left
from collections import Counter
from collections.abc import Sequence
from math import exp, lgamma, log, sqrt

from truebar.stats.intervals import Estimate, Z, bounded, wilson

_RISK = 0.05
_LEAST_SKILL = 0.2
_MOST_LABELS = 100_000


def beta_cdf(x: float, a: float, b: float) -> float:
    """By its continued fraction, which spares every user the weight of scipy."""
    if not 0 < x < 1:
        return float(x >= 1)
    if x > (a + 1) / (a + b + 2):
        return 1 - beta_cdf(1 - x, b, a)
    tail = 1.0
    for m in range(20 + int(sqrt(a + b)), 0, -1):
        tail = 1 + m * (b - m) * x / ((a + 2 * m - 1) * (a + 2 * m)) / tail
        tail = 1 - (a + m - 1) * (a + b + m - 1) * x / ((a + 2 * m - 2) * (a + 2 * m - 1)) / tail
    return exp(a * log(x) + b * log(1 - x) + lgamma(a + b) - lgamma(a) - lgamma(b)) / (a * tail)


def upper_bound(misses: float, size: float, tries: int = 1) -> float:
    """The one-sided 95% Clopper-Pearson bound, with its 5% shared among the `tries`. The counts may be fractions."""
    if misses >= size:
        return 1.0
    low, high = 0.0, 1.0
    for _ in range(45):
        middle = (low + high) / 2
        is_too_low = beta_cdf(middle, misses + 1, size - misses) < 1 - _RISK / tries
        low, high = (middle, high) if is_too_low else (low, middle)
    return high


def more_labels_needed(misses: float, size: float, limit: float, tries: int = 1) -> int | None:
    """How many more failures, each on a new case and each caught, would bring the bound within the limit."""

    def is_enough(more: int) -> bool:
        return size + more > misses and beta_cdf(limit, misses + 1, size + more - misses) >= 1 - _RISK / tries

    needed = bisect_left(range(_MOST_LABELS), True, key=is_enough)
    return needed if needed < _MOST_LABELS else None


def cohens_kappa(pairs: Sequence[tuple[bool, bool]]) -> float | None:
    if not pairs:
        return None
    first, second = (sum(verdicts) / len(pairs) for verdicts in zip(*pairs, strict=True))
    by_chance = first * second + (1 - first) * (1 - second)
    agreed = sum(one == other for one, other in pairs) / len(pairs)
    return None if by_chance == 1 else (agreed - by_chance) / (1 - by_chance)


def krippendorffs_alpha(units: Sequence[Sequence[bool]]) -> float | None:
    """Each unit holds the verdicts of two or more raters on one output."""
    totals = Counter(verdict for unit in units for verdict in unit)
    if len(totals) < 2:
        return None
    split = sum(sum(unit) * (len(unit) - sum(unit)) / (len(unit) - 1) for unit in units)
    return 1 - (totals.total() - 1) * split / (totals[True] * totals[False])


def rogan_gladen(judged: int, size: int, kept: int, passes: int, caught: int, failures: int) -> Estimate | None:
    """From a stored set of labels, with the Lang-Reiczigel interval. None for a judge near chance."""
    if not (passes and failures) or (skill := kept / passes + caught / failures - 1) < _LEAST_SKILL:
        return None
    value = min(max((judged / size + caught / failures - 1) / skill, 0.0), 1.0)
    padded = size + Z * Z
    seen = (judged + Z * Z / 2) / padded
    sensitivity, specificity = (kept + 1) / (passes + 2), (caught + 1) / (failures + 2)
    if (skill := sensitivity + specificity - 1) <= 0:
        return None
    noise_kept = sensitivity * (1 - sensitivity) / (passes + 2)
    noise_caught = specificity * (1 - specificity) / (failures + 2)
    rate = (seen + specificity - 1) / skill
    centre = rate + 2 * Z * Z * (rate * noise_kept - (1 - rate) * noise_caught)
    half = Z * sqrt(seen * (1 - seen) / padded + rate**2 * noise_kept + (1 - rate) ** 2 * noise_caught) / skill
    return bounded(value, min(centre - half, value), max(centre + half, value))


def stratified(judged: int, size: int, upheld: int, of_passed: int, overturned: int, of_failed: int) -> Estimate | None:
    """From labels drawn at random within each of the judge's verdicts on this run. None if a verdict has none."""
    share = judged / size
    if (share and not of_passed) or (share < 1 and not of_failed):
        return None
    a, b = (wilson(x / n, n) if n else Estimate(0, 0, 1) for x, n in ((upheld, of_passed), (overturned, of_failed)))
    rate = share * a.value + (1 - share) * b.value
    run_noise = (Z * (a.value - b.value)) ** 2 * share * (1 - share) / size
    below = sqrt((share * (a.value - a.low)) ** 2 + ((1 - share) * (b.value - b.low)) ** 2 + run_noise)
    above = sqrt((share * (a.high - a.value)) ** 2 + ((1 - share) * (b.high - b.value)) ** 2 + run_noise)
    return bounded(rate, rate - below, rate + above)
