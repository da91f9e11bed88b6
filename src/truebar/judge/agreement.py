"""How far raters agree with each other, and where they split."""

from collections.abc import Collection, Iterable, Iterator
from itertools import combinations
from typing import NamedTuple

from truebar.judge.outputs import OVERALL, LabelledOutput, output_key, standing
from truebar.stats import judges
from truebar.types import Agreement, Label
from truebar.values import digest, fold

# By rater and then by criterion, whether one output passed.
Ratings = dict[str, dict[str, bool]]


def ratings_of(items: Iterable[LabelledOutput], rubric: str | None = None) -> list[Ratings]:
    """As the raters gave them, before any settling. Their agreement describes the rubric that they read."""
    found = []
    for item in items:
        ratings: Ratings = {}
        for label in standing(one for one in item.history if not one.settles and rubric in (None, one.rubric)):
            ratings.setdefault(fold(label.rater), {})[label.criterion] = label.passed
        found.append(ratings)
    return found


def _verdicts(ratings: Ratings) -> dict[str, bool]:
    """Raters are compared on the criteria that all of them labelled, or else on the whole output."""
    common = set.intersection(*map(set, ratings.values())) if ratings else set()
    if not (common or any(OVERALL in marks for marks in ratings.values())):
        return {}
    return {rater: all(marks[name] for name in common or marks) for rater, marks in ratings.items()}


def agreement_of(outputs: list[Ratings], raters: Collection[str] = ()) -> Agreement | None:
    """Over the outputs that at least two of the raters labelled."""
    if raters:
        outputs = [{rater: ratings[rater] for rater in raters if rater in ratings} for ratings in outputs]
    if not (units := [unit for unit in map(_verdicts, outputs) if len(unit) > 1]):
        return None
    names = tuple(sorted({rater for unit in units for rater in unit}))
    agree = sum(len(set(unit.values())) == 1 for unit in units)
    if len(names) == 2:
        kappa = judges.cohens_kappa([(unit[names[0]], unit[names[1]]) for unit in units])
        return Agreement(names, agree, len(units), kappa, None)
    return Agreement(names, agree, len(units), None, judges.krippendorffs_alpha([list(u.values()) for u in units]))


def pair_agreements(outputs: list[Ratings]) -> list[Agreement]:
    together = {pair for ratings in outputs for pair in combinations(sorted(ratings), 2)}
    return [found for pair in sorted(together) if (found := agreement_of(outputs, pair))]


def agreements_by_rubric(items: list[LabelledOutput]) -> dict[str, Agreement]:
    """By the fingerprint of each wording of the rubric that two raters read, the oldest first."""
    labels = sorted((label for item in items for label in item.history), key=lambda label: label.at)
    rubrics = dict.fromkeys(label.rubric for label in labels)
    return {rubric: found for rubric in rubrics if (found := agreement_of(ratings_of(items, rubric)))}


class Split(NamedTuple):
    """Labels of one output that differ, and that nobody has settled. Never-ship against fail is one too."""

    item: LabelledOutput
    criterion: str
    labels: list[Label]

    @property
    def id(self) -> str:
        return digest([output_key(self.labels[0]), self.criterion])[:8]

    def ended_by(self, verdict: str) -> list[Label]:
        """The labels that a settlement replaces. Where the whole output fails, it still matters on what."""
        if self.criterion != OVERALL:
            return self.labels
        failed = [label for label in self.item.labels if label.criterion and not label.passed]
        overruled = [one for one in failed if verdict == "pass" or (verdict == "fail" and one.never_ship)]
        return [label for label in self.labels if label.criterion == OVERALL] + overruled


def splits_in(items: Iterable[LabelledOutput]) -> Iterator[Split]:
    for item in items:
        for criterion in item.criteria:
            labels = [label for label in item.labels if label.criterion == criterion]
            if criterion == OVERALL and any(label.passed for label in labels):
                labels += [label for label in item.labels if label.criterion and not label.passed]
            if len({label.verdict for label in labels}) > 1:
                yield Split(item, criterion, labels)
