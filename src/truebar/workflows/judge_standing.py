"""What the record says of the judge and the raters today. No model is asked, and none of the suite's code runs."""

from typing import NamedTuple

from truebar.gate.tally import HELD_OUT
from truebar.judge.agreement import splits_in
from truebar.judge.judging import JudgeSpec
from truebar.judge.outputs import labelled_outputs
from truebar.reporting.judge_sentences import shortage_notes, unasked_notes
from truebar.reporting.results.calibration import CalibrateResult, RaterSplit
from truebar.store.labels import labels_on_record
from truebar.store.record import RecordFolder
from truebar.suite.model import Suite
from truebar.types import JudgeInput
from truebar.workflows.proof import judge_on_record, keep_tuning


def judge_standing(suite: Suite) -> CalibrateResult:
    """It shows the judge's misses, so they go on record as seen."""
    record = RecordFolder(suite.folder)
    found = judge_on_record(JudgeSpec(suite), record, suite.case_set.gate)
    keep_tuning(record, found)
    notes = [*unasked_notes(found.exam), *shortage_notes(found.exam, suite.cases)]
    return CalibrateResult.of(found.exam, found.proof, (), notes).without_details_of(held_out_ids(suite))


class RaterWord(NamedTuple):
    rater: str
    verdict: str
    note: str
    settles: bool


class OpenSplit(NamedTuple):
    """Where `truebar settle` hides the output, there is no `evidence`, and no note."""

    id: str
    case: str
    criterion: str
    question: str
    words: list[RaterWord]
    evidence: JudgeInput | None


def open_splits(suite: Suite) -> list[OpenSplit]:
    judge, held_out, found = JudgeSpec(suite), held_out_ids(suite), []
    for split in splits_in(labelled_outputs(labels_on_record(RecordFolder(suite.folder)))):
        item = split.item
        is_open = RaterSplit.of(split).hidden_if(held_out).output is not HELD_OUT
        words = [
            RaterWord(one.rater or "unnamed", one.verdict, one.note if is_open else "", one.settles)
            for one in split.labels
        ]
        question = judge.questions(item.judge_input).get(split.criterion, "")
        found.append(
            OpenSplit(split.id, item.case, split.criterion, question, words, item.judge_input if is_open else None)
        )
    return found


def held_out_ids(suite: Suite) -> set[str]:
    return {case.id for case in suite.cases if case.holdout}
