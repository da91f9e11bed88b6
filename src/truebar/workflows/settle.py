"""`settle`: ending a split between raters."""

from msgspec.structs import replace

from truebar.errors import TruebarError, suggest
from truebar.judge.agreement import splits_in
from truebar.judge.judging import JudgeSpec
from truebar.judge.outputs import labelled_outputs, word_of
from truebar.reporting.results.calibration import RaterSplit, SettleResult
from truebar.store.labels import add_labels, labels_on_record
from truebar.store.record import RecordFolder
from truebar.store.runs import now
from truebar.suite.reading import read_suite
from truebar.types import StrPath
from truebar.workflows.proof import judge_on_record, keep_tuning

VERDICTS = ("pass", "fail", "never-ship")


def settle(split: str = "", verdict: str = "", *, by: str = "", note: str = "", suite: StrPath = ".") -> SettleResult:
    """Give the `verdict` that stands in place of the raters'. Theirs stay on record. With no `split`, list them."""
    written = read_suite(suite)
    judge, record = JudgeSpec(written), RecordFolder(written.folder)
    if split:
        if verdict not in VERDICTS or not by.strip():
            raise TruebarError("Give the verdict (pass, fail or never-ship), and name who settles it with --by.")
        with record.changing():
            splits = {one.id: one for one in splits_in(labelled_outputs(labels_on_record(record)))}
            if split not in splits:
                raise TruebarError(f"There is no open split `{split}`. {suggest(split, splits)}")
            label = replace(
                splits[split].labels[0],
                judge_input=splits[split].item.judge_input,
                passed=verdict == "pass",
                never_ship=verdict == "never-ship",
                rater=by.strip(),
                criterion=splits[split].criterion,
                note=note,
                rubric=judge.rubric_fingerprint,
                at=now(),
                failure=None,
                settles=True,
                replaces=tuple(map(word_of, splits[split].ended_by(verdict))),
                table="",
            )
            add_labels(record, [label])
    found = judge_on_record(judge, record, written.case_set.gate)
    keep_tuning(record, found)
    held_out = {case.id for case in written.cases if case.holdout}
    return SettleResult(split or None, [RaterSplit.of(one).hidden_if(held_out) for one in splits_in(found.exam.items)])
