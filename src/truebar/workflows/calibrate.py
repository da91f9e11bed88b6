"""`calibrate`: the judge against people's labels."""

from pathlib import Path

from truebar.errors import Problems, TruebarError
from truebar.gate.proof import Exam
from truebar.judge.judging import Judge
from truebar.judge.labels import Columns, LabelRow, read_labels
from truebar.judge.outputs import OVERALL, LabelledOutput, labelled_outputs, output_key
from truebar.reporting.judge_sentences import shortage_notes, unasked_notes
from truebar.reporting.progress import showing_progress
from truebar.reporting.results.calibration import CalibrateResult
from truebar.runner.gathering import gather
from truebar.suite.reading import read_config, suite_file
from truebar.types import CriterionRoles, CriterionVerdict, Gate, JudgeInput, Judgement, StrPath
from truebar.workflows.label_tables import add_table, label_of
from truebar.workflows.proof import JudgeOnRecord, judge_on_record, keep_judgements, keep_tuning
from truebar.workflows.session import Session, open_session


def calibrate(
    file: StrPath | None = None,
    *,
    suite: StrPath = ".",
    columns: Columns | None = None,
    relabelled: bool = False,
    progress: bool = True,
) -> CalibrateResult:
    """Add the labels in `file` to the record, then hold the suite's judge against all that are there.

    `relabelled` says that the raters gave them again under today's rubric, even if none differs.
    A file with a `judge` column is measured by itself: that needs no suite, stores nothing and proves nothing.
    """
    rows = read_labels(Path(file), columns) if file else []
    has_judge = suite_file(suite).exists() and read_config(suite, Problems())[0].judge
    if any(row.judge is not None for row in rows) or (not has_judge and len({row.rater for row in rows}) > 1):
        return _measure_recorded(rows)
    with open_session(suite, progress) as session:
        judge, record, gate = Judge(session.suite), session.record, session.suite.case_set.gate
        judge.get_ready()
        notes = add_table(session.suite, judge, Path(file), rows, relabelled=relabelled) if file else []
        found = judge_on_record(judge, record, gate)
        if not found.exam.items:
            none = "There are no labels yet. Give a table of them, or make some with `truebar label`."
            raise TruebarError("\n".join([*notes, none]))
        judgements = _ask(session, judge, found) if judge.settings.model else []
        found = judge_on_record(judge, record, gate)
        keep_tuning(record, found)
    errors = [judgement.error for judgement in judgements if judgement.error]
    proof = found.proof
    if errors and not proof.doubts:  # the earlier proof stands on record, but this calibration has not renewed it
        proof.doubts = (f"{len(errors):,} of its answers broke this time, so the figures are partly from before",)
    held_out = {case.id for case in session.suite.cases if case.holdout}
    notes += [*unasked_notes(found.exam), *shortage_notes(found.exam, session.suite.cases)]
    return CalibrateResult.of(found.exam, proof, errors, notes).without_details_of(held_out)


def _ask(session: Session, judge: Judge, found: JudgeOnRecord) -> list[Judgement]:
    """About the outputs that have no verdict yet. If there are none, or another model replies, about all of them."""
    items = [item for item in found.exam.items if judge.questions(item.judge_input)]
    answered = [item for item in items if item.answers]
    judgements = _judged(session, judge, [item for item in items if not item.answers])
    replied = {usage.model for judgement in judgements for usage in judgement.usage}
    is_whole = not (answered and judgements and replied <= set(found.proof.replied))
    if is_whole:
        judgements += _judged(session, judge, answered)
    files = judge.workspace.hashes(session.suite.sightings.names("judge"))
    keep_judgements(judge, session.record, judgements, files, afresh=is_whole)
    return judgements


def _judged(session: Session, judge: Judge, items: list[LabelledOutput]) -> list[Judgement]:
    if not (distinct := list({judge.key(item.judge_input): item.judge_input for item in items}.values())):
        return []
    with showing_progress("Judging", session.progress) as update:
        return gather(judge.grade, distinct, session.suite.config.concurrency, judge.close, update)


def _measure_recorded(rows: list[LabelRow]) -> CalibrateResult:
    # Without names, two rows about one output cannot be told apart, so each counts by itself.
    rows = [row if row.rater or row.criterion else row._replace(trial=-n) for n, row in enumerate(rows, 1)]
    labels = [label_of(row, JudgeInput(None, row.output), row.criterion) for row in rows]
    answers: dict[str, dict[str, CriterionVerdict]] = {}
    for row, label in zip(rows, labels, strict=True):
        if row.judge is not None:
            verdict = CriterionVerdict("", "pass" if row.judge else "fail")
            answers.setdefault(output_key(label), {})[row.criterion] = verdict
    items = labelled_outputs(labels)
    for item in items:
        item.answers = [answers[key]] if (key := output_key(item.history[0])) in answers else []
    roles = CriterionRoles(deciding=frozenset(row.criterion for row in rows) - {OVERALL})
    return CalibrateResult.of(Exam(items, Gate(), roles))
