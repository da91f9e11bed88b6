"""Holding a judge's verdicts against people's, and people's against each other's."""

from collections import Counter
from collections.abc import Iterable, Mapping
from itertools import combinations
from typing import NamedTuple

from truebar.stats import judges
from truebar.types import Agreement, CriterionVerdict, ErrorRate, Label
from truebar.values import digest, fold

OVERALL = ""


class LabelledOutput:
    """One labelled output, with each rater's latest word on it and the judge's answers if it gave any."""

    def __init__(self, first: Label) -> None:
        self.case, self.judge_input, self.draw = first.case, first.judge_input, first.draw
        self.labels: dict[tuple[str, str], Label] = {}
        self.answers: Mapping[str, CriterionVerdict] | None = None

    @property
    def criteria(self) -> list[str]:
        """Those that somebody has labelled."""
        return sorted({criterion for _, criterion in self.labels})

    def by_rater(self, criterion: str = OVERALL) -> dict[str, bool]:
        """Overall, a rater who failed any criterion has failed the output."""
        verdicts: dict[str, bool] = {}
        for (rater, labelled), label in self.labels.items():
            if criterion in (OVERALL, labelled):
                verdicts[rater] = verdicts.get(rater, True) and label.passed
        return verdicts

    def people_pass(self, criterion: str = OVERALL) -> bool:
        """The majority's verdict. A tie is a failure, which asks more of the judge."""
        verdicts = self.by_rater(criterion).values()
        return 2 * sum(verdicts) > len(verdicts)

    def judge_passes(self, criterion: str = OVERALL) -> bool:
        answers = self.answers or {}
        relevant = {criterion} if criterion else self._criteria_at_stake()
        return all(answer.verdict == "pass" for key, answer in answers.items() if key in relevant)

    def _criteria_at_stake(self) -> set[str]:
        """Where people named criteria, the judge is held to those: failing another one is no catch."""
        answered = set(self.answers or ())
        if self.people_pass():
            named = {criterion for _, criterion in self.labels}
        else:
            named = {criterion for (_, criterion), label in self.labels.items() if not label.passed}
        if OVERALL in named or not named & answered:
            return answered
        return named & answered

    def never_ship_missed(self) -> bool:
        return any(label.never_ship and self.judge_passes(label.criterion) for label in self.labels.values())

    def reasons(self) -> str:
        answers = self.answers or {}
        failing = {key: answer for key, answer in answers.items() if answer.verdict == "fail"}
        return "; ".join(f"{key}: {answer.reason}" for key, answer in (failing or answers).items() if answer.reason)


def output_key(label: Label) -> str:
    """Which output a label is about."""
    judge_input = label.judge_input
    return digest([label.case, judge_input.input, judge_input.output, label.trial, label.draw and label.draw.run])


def labelled_outputs(labels: Iterable[Label]) -> list[LabelledOutput]:
    items: dict[str, LabelledOutput] = {}
    for label in labels:
        item = items.setdefault(output_key(label), LabelledOutput(label))
        item.judge_input = label.judge_input
        item.labels[fold(label.rater), label.criterion] = label
    return list(items.values())


class ErrorRates(NamedTuple):
    false_pass: ErrorRate
    false_fail: ErrorRate
    kappa: float | None
    failing_cases: int


def measure(items: list[LabelledOutput], criterion: str = OVERALL) -> ErrorRates:
    judged = [item for item in items if item.answers is not None and item.by_rater(criterion)]
    failures = [item for item in judged if not item.people_pass(criterion)]
    passes = [item for item in judged if item.people_pass(criterion)]
    weights = _weights(judged)
    return ErrorRates(
        _error_rate(failures, [item.judge_passes(criterion) for item in failures], weights),
        _error_rate(passes, [not item.judge_passes(criterion) for item in passes], weights),
        judges.cohens_kappa([(item.people_pass(criterion), item.judge_passes(criterion)) for item in judged]),
        len({item.case for item in failures}),
    )


def _weights(items: list[LabelledOutput]) -> dict[LabelledOutput, float]:
    """A spot-check takes as many of the judge's few failures as of its many passes; weights undo that."""
    strata = Counter((item.draw.run, item.draw.judge_passed) for item in items if item.draw)
    sizes = {(item.draw.run, item.draw.judge_passed): item.draw.among for item in items if item.draw}
    weights = {}
    for item in items:
        if draw := item.draw:
            both = [(draw.run, True), (draw.run, False)]
            share = draw.among / sum(sizes.get(stratum, 0) for stratum in both)
            weights[item] = share * sum(strata[stratum] for stratum in both) / strata[draw.run, draw.judge_passed]
    return weights


def _error_rate(items: list[LabelledOutput], wrong: list[bool], weights: dict[LabelledOutput, float]) -> ErrorRate:
    if not items:
        return ErrorRate(0, 0, None, None)
    weighted = [weights.get(item, 1.0) for item in items]
    reweighted = sum(weight for weight, is_wrong in zip(weighted, wrong, strict=True) if is_wrong) / sum(weighted)
    rate = sum(wrong) / len(items)
    # A judge's blind spots belong to cases, so ten labels on one case are worth little more than one.
    cases = len({item.case for item in items})
    return ErrorRate(sum(wrong), len(items), rate, judges.upper_bound(max(rate, reweighted) * cases, cases))


def agreement_of(items: list[LabelledOutput], raters: Iterable[str] | None = None) -> Agreement | None:
    """Over the outputs that at least two of the raters labelled."""
    units = [item.by_rater() for item in items]
    if raters is not None:
        units = [{rater: unit[rater] for rater in raters if rater in unit} for unit in units]
    if not (units := [unit for unit in units if len(unit) > 1]):
        return None
    names = tuple(sorted({rater for unit in units for rater in unit}))
    agree = sum(len(set(unit.values())) == 1 for unit in units)
    if len(names) == 2:
        return Agreement(
            names, agree, len(units), judges.cohens_kappa([(u[names[0]], u[names[1]]) for u in units]), None
        )
    return Agreement(names, agree, len(units), None, judges.krippendorffs_alpha([list(u.values()) for u in units]))


def pair_agreements(items: list[LabelledOutput]) -> list[Agreement]:
    together = {pair for item in items for pair in combinations(sorted(item.by_rater()), 2)}
    return [found for pair in sorted(together) if (found := agreement_of(items, pair))]


def stored_counts(items: list[LabelledOutput]) -> tuple[int, int, int, int]:
    pairs = Counter(
        (item.people_pass(), item.judge_passes()) for item in items if item.answers is not None and not item.draw
    )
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


def under_rubric(rubric: str, items: list[LabelledOutput]) -> list[LabelledOutput]:
    """Raters' agreement describes the rubric that they read, and no other."""
    labels = (label for item in items for label in item.labels.values())
    return labelled_outputs(label for label in labels if label.rubric == rubric)
