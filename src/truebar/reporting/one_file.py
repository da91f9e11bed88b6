"""The gate owner's page as one file, with as many whole trials as keep it small."""

from collections.abc import Callable, Iterable
from typing import Any

from truebar.gate.tally import CaseTally
from truebar.reporting.evidence import ReleaseEvidence
from truebar.reporting.html import render
from truebar.reporting.reader import BASELINE, CaseView, SharedTexts, worst_first
from truebar.reporting.run_page import READER, run_values
from truebar.types import Trial
from truebar.wording import count

_MOST_CASES, _MOST_CELLS = 1000, 12_000
_TRANSCRIPT_BYTES = 6_500_000

TrialsOf = Callable[[set[str]], Iterable[Trial]]


def html_page(evidence: ReleaseEvidence, trials_of: TrialsOf, baseline_trials_of: TrialsOf) -> str:
    """`baseline_trials_of` gives at most one trial of each case."""
    every = worst_first(evidence.evaluation)
    cases = _as_many_as_fit(every)
    texts, views = _views(cases, trials_of, baseline_trials_of)
    lacking = sum(one.ran - len(view["trials"].keys() - {BASELINE}) for one, view in zip(cases, views, strict=True))
    left_out = (
        [f"{count(len(every) - len(cases), 'case')} that did at least as well"] if len(every) > len(cases) else []
    )
    left_out += [f"{count(lacking, 'transcript')} that did not fit"] if lacking else []
    values = run_values(evidence, cases, left_out)
    values["data"] |= {"texts": list(texts.numbers), "views": views}
    return render("report.html", READER, **values)


def _as_many_as_fit(cases: list[CaseTally]) -> list[CaseTally]:
    cells = 0
    for index, one in enumerate(cases[:_MOST_CASES]):
        if index and (cells := cells + len(one.marks)) > _MOST_CELLS:
            return cases[:index]
    return cases[:_MOST_CASES]


def _views(
    cases: list[CaseTally], trials_of: TrialsOf, baseline_trials_of: TrialsOf
) -> tuple[SharedTexts, list[dict[str, Any]]]:
    """Trials that went wrong get the room first, then those to hold them against, then the rest."""
    texts, by_id = SharedTexts(), {one.case.id: one.case for one in cases}
    views = {name: texts.numbered(CaseView.of(case)) for name, case in by_id.items()}

    def add(trials: Iterable[Trial], name: str = "") -> None:
        for trial in trials:
            if texts.size > _TRANSCRIPT_BYTES:
                break
            attempts = CaseView([], [], {}).add(by_id[trial.case], trial)
            views[trial.case]["trials"].setdefault(name or str(trial.number), []).extend(texts.numbered(attempts))

    troubled = {one.case.id for one in cases if one.problems}
    if troubled:
        add(trial for trial in trials_of(troubled) if trial.grade.status != "passed")
        add(baseline_trials_of(troubled), BASELINE)
        add(trial for trial in trials_of(troubled) if trial.grade.status == "passed")
    if len(troubled) < len(by_id):
        add(trials_of(by_id.keys() - troubled))
    return texts, list(views.values())
