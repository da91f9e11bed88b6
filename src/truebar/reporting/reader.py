"""The data that the reader of a run draws: a row for each case, and the trials of one."""

from collections.abc import Iterable, Iterator
from typing import Any

import msgspec
from msgspec import Struct

from truebar.gate.causes import causes_by_trial
from truebar.gate.evaluation import Evaluation
from truebar.gate.summary import is_flaky
from truebar.gate.tally import CaseTally
from truebar.reporting import plain_words
from truebar.reporting.screen import visible
from truebar.reporting.steps import Step, readable, trial_steps
from truebar.types import Case, Trial
from truebar.values import as_data

BASELINE = "baseline"
_LETTERS = bytes.maketrans(bytes(range(4)), b"-pfe")


class CaseRow(Struct, omit_defaults=True):
    """`marks` has a letter for each trial: passed, failed, never-ship, errored, or - for not run.

    `causes` are by trial, as places in the run's list. `before` are the baseline's passes and trials.
    """

    id: str
    marks: str
    name: str = ""  # how the id is shown, if it holds what cannot be
    traits: list[str] = []
    slices: list[str] = []
    causes: dict[int, int] = {}
    before: tuple[int, int] | None = None


class AttemptView(Struct):
    status: str
    steps: list[Step]


class CaseView(Struct):
    """`trials` has the attempts of each, by its number. One of the baseline's is under `baseline`."""

    about: list[tuple[str, str]]
    expected: list[tuple[str, str]]
    trials: dict[str, list[AttemptView]]

    @classmethod
    def of(cls, case: Case, trials: Iterable[Trial] = ()) -> "CaseView":
        about = {"Why it is here": case.why, "Source": case.source, "Endorsed by": case.endorsed_by}
        view = cls(_as_shown(about.items()), _as_shown(plain_words.expectations(case)), {})
        for trial in trials:
            view.add(case, trial)
        return view

    def add(self, case: Case, trial: Trial, name: str = "") -> list[AttemptView]:
        attempts = self.trials.setdefault(name or str(trial.number), [])
        if trial.grade.never or not trial.grade.is_repeat:
            attempts.append(AttemptView("never" if trial.grade.never else trial.grade.status, trial_steps(case, trial)))
        return attempts

    def has_text(self, wanted: str) -> bool:
        """`wanted` is in lower case."""
        steps = (step for name, attempts in self.trials.items() for one in attempts for step in one.steps)
        texts = (text for step in steps for text in (step.title, step.text, step.result, *(m for _, m in step.marks)))
        return any(wanted in text.lower() for text in (*(text for _, text in self.about), *texts))


def _as_shown(parts: Iterable[tuple[str, str]]) -> list[tuple[str, str]]:
    return [(label, readable(text)) for label, text in parts if text]


def worst_first(evaluation: Evaluation) -> list[CaseTally]:
    """The cases that are not held out."""
    cases = (one for one in evaluation.tally.cases.values() if not one.case.holdout)
    return sorted(cases, key=lambda one: (-one.never_ship, one.passed == one.ran, one.passed / len(one.marks)))


def has_fallen(one: CaseTally, before: tuple[int, int] | None) -> bool:
    return bool(before and one.ran and one.passed * before[1] < before[0] * one.ran)


def case_rows(evaluation: Evaluation, cases: list[CaseTally]) -> Iterator[CaseRow]:
    places = {(cause.kind, cause.title): index for index, cause in enumerate(evaluation.causes)}
    counts = baseline.counts if (baseline := evaluation.run_context.baseline) else {}
    shown: dict[str, str] = {}
    for one in cases:
        case, marks = one.case, one.marks.translate(_LETTERS)
        slices = [shown.get(name) or shown.setdefault(name, visible(name)) for name in case.slices]
        row = CaseRow(
            case.id, "", "" if case.id.isprintable() else visible(case.id), [], slices, {}, counts.get(case.id)
        )
        traits = {"critical": case.critical, "regression": case.regression, "errored": b"-" in marks or b"e" in marks}
        if one.problems:
            for number in one.problems.never:
                marks[number - 1] = ord("n")
            row.causes = {number: places[key] for number, key in causes_by_trial(evaluation.tally, case.id).items()}
            traits |= {"failing": bool(row.causes), "never": bool(one.never_ship), "flaky": is_flaky(one)}
            traits["fell"] = has_fallen(one, row.before)
        row.marks, row.traits = marks.decode(), [trait for trait, has in traits.items() if has]
        yield row


class SharedTexts:
    """Keeps each distinct text once, so that a page with many trials stays small. `size` is its bytes so far."""

    def __init__(self) -> None:
        self.numbers: dict[str, int] = {}
        self.size = 0

    def numbered(self, record: Any) -> Any:
        """The record as data, with each text replaced by its number."""
        data = self._numbered(as_data(record))
        self.size += len(msgspec.json.encode(data))
        return data

    def _numbered(self, value: Any) -> Any:
        if isinstance(value, dict):
            return {key: self._numbered(item) for key, item in value.items()}
        if isinstance(value, list):
            return [self._numbered(item) for item in value]
        if isinstance(value, str) and value not in self.numbers:
            self.numbers[value] = len(self.numbers)
            self.size += len(msgspec.json.encode(value)) + 5 * value.count("<")
        return self.numbers[value] if isinstance(value, str) else value
