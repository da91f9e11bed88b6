"""Holding a judge's verdicts against people's."""

from collections import Counter
from typing import NamedTuple

from truebar.judge.outputs import OVERALL, LabelledOutput
from truebar.stats import judges
from truebar.types import ErrorRate


class Misses(NamedTuple):
    """The judge's errors among some outputs of these cases, by count and by weight."""

    wrong: int
    of: int
    wrong_weight: float
    weight: float
    cases: frozenset[str]

    @classmethod
    def among(cls, is_wrong: dict[LabelledOutput, bool], weights: dict[LabelledOutput, float]) -> "Misses":
        wrong = [weights.get(item, 1.0) for item in is_wrong if is_wrong[item]]
        every = [weights.get(item, 1.0) for item in is_wrong]
        return cls(len(wrong), len(every), sum(wrong), sum(every), frozenset(item.case for item in is_wrong))

    def scaled(self, more: int = 0) -> float:
        """To the number of cases, after `more` right answers on new ones.

        A judge's blind spots belong to cases, so ten labels on one are worth about one.
        """
        if not self.wrong:
            return 0
        return max(self.wrong / (self.of + more), self.wrong_weight / (self.weight + more)) * (len(self.cases) + more)

    def error_rate(self, tries: int = 1) -> ErrorRate:
        if not self.of:
            return ErrorRate(0, 0, None, None)
        upper = judges.upper_bound(self.scaled(), len(self.cases), tries)
        return ErrorRate(self.wrong, self.of, self.wrong / self.of, upper)

    def more_for_a_bound(self, limit: float, tries: int) -> int | None:
        """Where cases have several labels, each new case gives the misses more weight, so it is asked again."""
        more = 0
        while (needed := judges.more_labels_needed(self.scaled(more), len(self.cases), limit, tries)) is not None:
            if needed <= more:
                return more
            more = needed
        return None


class ErrorRates(NamedTuple):
    """`false_pass` and `misses` leave out spent labels, and `every_false_pass` does not."""

    false_pass: ErrorRate
    false_fail: ErrorRate
    kappa: float | None
    every_false_pass: ErrorRate
    misses: Misses

    @property
    def spent(self) -> int:
        return self.every_false_pass.of - self.false_pass.of


def measure(
    items: list[LabelledOutput], criterion: str = OVERALL, tries: int = 1, *, at_best: bool = False
) -> ErrorRates:
    """The bound on false passes allows for this many `tries` at the same labels.

    `at_best`, the judge is right about the outputs that it has not answered.
    """
    people = {item: item.people_pass(criterion) for item in items if item.answers or at_best}
    judge = {
        item: item.judge_passes(criterion) if item.answers else verdict
        for item, verdict in people.items()
        if verdict is not None
    }
    weights = _weights(list(people))
    failures = {item: passed for item, passed in judge.items() if not people[item]}
    fresh = Misses.among({item: missed for item, missed in failures.items() if not item.is_spent(criterion)}, weights)
    return ErrorRates(
        fresh.error_rate(tries),
        Misses.among({item: not passed for item, passed in judge.items() if people[item]}, weights).error_rate(),
        judges.cohens_kappa([(bool(people[item]), passed) for item, passed in judge.items()]),
        Misses.among(failures, weights).error_rate(),
        fresh,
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
