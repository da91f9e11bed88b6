"""Holding a judge's verdicts against people's."""

from collections import Counter
from typing import NamedTuple

from truebar.judge.outputs import OVERALL, LabelledOutput
from truebar.stats import judges
from truebar.types import ErrorRate


class ErrorRates(NamedTuple):
    """`false_pass` and `failing_cases` leave out spent labels, and `every_false_pass` does not."""

    false_pass: ErrorRate
    false_fail: ErrorRate
    kappa: float | None
    failing_cases: int
    every_false_pass: ErrorRate
    weighted_misses: float

    @property
    def spent(self) -> int:
        return self.every_false_pass.of - self.false_pass.of


def measure(items: list[LabelledOutput], criterion: str = OVERALL, tries: int = 1) -> ErrorRates:
    """The bound on false passes allows for this many `tries` at the same labels."""
    people = {item: item.people_pass(criterion) for item in items if item.answers}
    judge = {item: item.judge_passes(criterion) for item, verdict in people.items() if verdict is not None}
    failures = {item: passed for item, passed in judge.items() if not people[item]}
    fresh = {item: missed for item, missed in failures.items() if not item.is_spent(criterion)}
    weights = _weights([item for item in items if item.answers])
    return ErrorRates(
        _error_rate(fresh, weights, tries),
        _error_rate({item: not passed for item, passed in judge.items() if people[item]}, weights),
        judges.cohens_kappa([(bool(people[item]), passed) for item, passed in judge.items()]),
        len({item.case for item in fresh}),
        _error_rate(failures, weights),
        _misses(fresh, weights) if fresh else 0,
    )


def _weights(items: list[LabelledOutput]) -> dict[LabelledOutput, float]:
    """A spot-check takes as many of the judge's few failures as of its many passes; weights undo that."""
    draws = {item: item.draw for item in items if item.draw and item.draw.judge}
    strata = Counter((draw.run, draw.judge_passed) for draw in draws.values())
    sizes = {(draw.run, draw.judge_passed): draw.among for draw in draws.values()}
    weights = {}
    for item, draw in draws.items():
        both = [(draw.run, True), (draw.run, False)]
        share = draw.among / sum(sizes.get(stratum, 0) for stratum in both)
        weights[item] = share * sum(strata[stratum] for stratum in both) / strata[draw.run, draw.judge_passed]
    return weights


def _misses(wrong: dict[LabelledOutput, bool], weights: dict[LabelledOutput, float]) -> float:
    """Scaled to the number of cases.

    A judge's blind spots belong to cases, so ten labels on one are worth about one.
    """
    weighted = sum(weights.get(item, 1.0) for item, is_wrong in wrong.items() if is_wrong)
    rate = max(sum(wrong.values()) / len(wrong), weighted / sum(weights.get(item, 1.0) for item in wrong))
    return rate * len({item.case for item in wrong})


def _error_rate(wrong: dict[LabelledOutput, bool], weights: dict[LabelledOutput, float], tries: int = 1) -> ErrorRate:
    if not wrong:
        return ErrorRate(0, 0, None, None)
    upper = judges.upper_bound(_misses(wrong, weights), len({item.case for item in wrong}), tries)
    return ErrorRate(sum(wrong.values()), len(wrong), sum(wrong.values()) / len(wrong), upper)


def stored_counts(items: list[LabelledOutput]) -> tuple[int, int, int, int]:
    unchosen = [item for item in items if item.answers and not (item.draw and item.draw.judge)]
    counted = [item for item in unchosen if item.people_pass() or not item.is_spent()]
    pairs = Counter((item.people_pass(), item.judge_passes()) for item in counted)
    kept, caught = pairs[True, True], pairs[False, False]
    return kept, kept + pairs[True, False], caught, caught + pairs[False, True]


def drawn_counts(items: list[LabelledOutput]) -> dict[str, tuple[int, int, int, int]]:
    seen = Counter((item.draw.run, item.draw.judge_passed, item.people_pass()) for item in items if item.draw)
    return {
        run: (
            seen[run, True, True],
            seen[run, True, True] + seen[run, True, False],
            seen[run, False, True],
            seen[run, False, True] + seen[run, False, False],
        )
        for run, _, _ in seen
    }
