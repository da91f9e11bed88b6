"""A labelled output: what people say of it now, and what the judge has ever said."""

from collections.abc import Iterable, Mapping

from truebar.types import CriterionRoles, CriterionVerdict, Label
from truebar.values import digest, fold

OVERALL = ""

Answers = Mapping[str, CriterionVerdict]


def output_key(label: Label) -> str:
    """Which output a label is about."""
    judge_input = label.judge_input
    source = label.draw.run if label.draw else label.variant or None
    return digest([label.case, judge_input.input, judge_input.output, label.trial, source])


def voice_of(label: Label) -> str:
    """Whose word it is. A label with no rater is nobody's to correct, so each such verdict is a voice of its own."""
    return fold(label.rater) or f"unnamed ({label.verdict})"


def word_of(label: Label) -> str:
    """Who said what of an output. A settling label names by this the ones that it replaces."""
    return digest([voice_of(label), label.criterion, label.verdict, label.settles, label.withdrawn, label.rubric])


def standing(history: Iterable[Label]) -> list[Label]:
    """Of one output's labels, each rater's last word, less those that a later one has settled."""
    kept: dict[tuple[str, str, bool], Label] = {}
    settled: dict[tuple[str, str, bool], str] = {}
    for label in history:
        slot = voice_of(label), label.criterion, label.settles
        if slot in settled and settled[slot] == word_of(label) and not label.settles:
            continue  # to say the same again does not undo a settlement
        settled.pop(slot, None)
        kept.pop(slot, None)
        for other in [other for other, one in kept.items() if label.replaces and word_of(one) in label.replaces]:
            settled[other] = word_of(kept.pop(other))
        if not label.withdrawn:
            kept[slot] = label
    return list(kept.values())


class LabelledOutput:
    """`answers` has each set of verdicts that the judge gave on it. It is `spent` for the criteria tuned on it."""

    def __init__(self, history: list[Label]) -> None:
        self.history, self.labels = history, standing(history)
        self.case, self.draw, self.judge_input = history[0].case, history[0].draw, history[-1].judge_input
        self.answers: list[Answers] = []
        self.is_sealed = False
        self.spent: frozenset[str] = frozenset()
        # With no suite to say what is asked, it is what people labelled.
        self.asked = self._counted = frozenset(label.criterion for label in self.labels) - {OVERALL}
        self._advisory: frozenset[str] = frozenset()

    def under(self, roles: CriterionRoles, asked: Iterable[str]) -> None:
        """An advisory criterion is no part of the whole output's verdict, unless the judge has no other."""
        self._counted = roles.deciding or roles.advisory
        self._advisory = roles.advisory - self._counted
        self.asked = self._counted.intersection(asked)

    @property
    def content_key(self) -> str:
        """The same for the same words, whichever trial or file they came from."""
        return digest([self.judge_input.input, self.judge_input.output])

    @property
    def criteria(self) -> list[str]:
        """Those that somebody has labelled."""
        return sorted({label.criterion for label in self.labels})

    def _votes(self, criterion: str) -> list[bool]:
        """A pass of the whole output is one of each criterion. A failure says which only if there is no other."""
        speaks_for = [label for label in self.labels if label.criterion == criterion]
        if criterion in self.asked:
            own = {voice_of(label) for label in speaks_for}
            whole = [one for one in self.labels if one.criterion == OVERALL and voice_of(one) not in own]
            is_settled = any(label.settles for label in speaks_for)
            speaks_for += [label for label in whole if (label.passed or len(self.asked) == 1) and not is_settled]
        return [label.passed for label in speaks_for]

    def people_pass(self, criterion: str = OVERALL) -> bool | None:
        """The majority's verdict, or None if it is not known. A tie is a failure, which asks more of the judge."""
        votes = self._votes(criterion)
        verdict = 2 * sum(votes) > len(votes) if votes else None
        if criterion != OVERALL:
            return verdict
        if self._failed_criteria():
            return False
        if verdict is None and self.asked and all(self.people_pass(name) for name in self.asked):
            return True
        return verdict

    def _failed_criteria(self) -> set[str]:
        return {name for name in self.criteria if name in self._counted and self.people_pass(name) is False}

    def at_stake(self, criterion: str = OVERALL) -> frozenset[str]:
        """Where people named the criteria that fail, the judge is held to those: failing another one is no catch."""
        return frozenset([criterion] if criterion else self._failed_criteria() or self.asked or [OVERALL])

    def _passes(self, criteria: frozenset[str]) -> list[bool]:
        return [all(one[name].verdict == "pass" for name in criteria if name in one) for one in self.answers]

    def judge_passes(self, criterion: str = OVERALL) -> bool:
        """On a failure, one pass is a miss for good, so that asking again cannot erase it."""
        passes = self._passes(self.at_stake(criterion))
        return 2 * sum(passes) > len(passes) if self.people_pass(criterion) else any(passes)

    def is_spent(self, criterion: str = OVERALL) -> bool:
        return not self.spent.isdisjoint(self.at_stake(criterion))

    def never_ship_missed(self) -> bool:
        """Renaming or removing the criterion does not help: some other one must then catch it."""
        named = {label.criterion for label in self.labels if label.never_ship} - self._advisory
        return any(
            any(self._passes(frozenset([name]) if name in self.asked else self.asked or frozenset([OVERALL])))
            for name in named
        )

    def disagreements(self) -> list[str]:
        """The labelled criteria on which the judge is not with the people."""
        known = [name for name in self.criteria if name in {OVERALL} | self._counted | self._advisory]
        return [name for name in known if self.answers and self.people_pass(name) != self.judge_passes(name)]

    def reasons(self, criterion: str = OVERALL) -> str:
        """What the judge said when it disagreed."""
        verdict = "fail" if self.people_pass(criterion) else "pass"
        said = {name: one for answers in self.answers for name, one in answers.items() if one.verdict == verdict}
        return "; ".join(
            f"{n}: {one.reason}" for n, one in said.items() if one.reason and n in self.at_stake(criterion)
        )


def labelled_outputs(labels: Iterable[Label]) -> list[LabelledOutput]:
    """Those that still have a label. A never-ship one is never sealed, since each miss of those must be mended."""
    histories: dict[str, list[Label]] = {}
    sealed_cases = set()
    for label in labels:
        histories.setdefault(output_key(label), []).append(label)
        if label.sealed:
            sealed_cases.add(label.case)
    items = [item for item in map(LabelledOutput, histories.values()) if item.labels]
    for item in items:
        item.is_sealed = item.case in sealed_cases and not any(label.never_ship for label in item.history)
    return items
