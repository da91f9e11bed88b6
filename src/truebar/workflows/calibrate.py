"""`calibrate`: the judge against people's labels."""

from pathlib import Path

from msgspec.structs import replace

from truebar.errors import Problems, TruebarError, suggest
from truebar.gate.proof import proof_of
from truebar.judge.calibration import LabelledOutput, labelled_outputs, output_key
from truebar.judge.judging import Judge
from truebar.judge.labels import Columns, LabelRow, read_labels
from truebar.reporting.progress import showing_progress
from truebar.reporting.results.calibration import CalibrateResult
from truebar.runner.gathering import gather
from truebar.store.opening import open_store
from truebar.store.record import LABELS, RecordFolder
from truebar.store.runs import now
from truebar.suite.keys import question_of
from truebar.suite.reading import read_config, suite_file
from truebar.types import Attempt, CriterionVerdict, Gate, JudgeInput, Label, Run, StrPath, Trial
from truebar.values import as_text, fold
from truebar.workflows.past import labelled_failure
from truebar.workflows.proof import keep_judgements, stored_labels
from truebar.workflows.session import Session, open_session


def calibrate(
    file: StrPath | None = None, *, suite: StrPath = ".", columns: Columns | None = None, progress: bool = True
) -> CalibrateResult:
    """Add the labels in `file` to the record, then hold the suite's judge against all that are there.

    A file with a `judge` column is measured by itself: that needs no suite, stores nothing and proves nothing.
    """
    rows = read_labels(Path(file), columns) if file else []
    has_judge = suite_file(suite).exists() and read_config(suite, Problems())[0].judge
    if any(row.judge is not None for row in rows) or (not has_judge and len({row.rater for row in rows}) > 1):
        return _measure_recorded(rows)
    with open_session(suite, progress) as session:
        judge, record = Judge(session.suite), session.record
        judge.get_ready()
        add_labels(record, _labels(session, judge, rows))
        items, _ = stored_labels(judge, record)
        if not items:
            raise TruebarError("There are no labels yet. Give a table of them, or make some with `truebar label`.")
        judge_inputs = list(
            {judge.key(i.judge_input): i.judge_input for i in items if judge.questions(i.judge_input)}.values()
        )
        with showing_progress("Judging", progress) as update:
            judgements = gather(judge.grade, judge_inputs, session.suite.config.concurrency, judge.model.close, update)
        keep_judgements(
            judge, record, judgements, judge.workspace.hashes(session.suite.sightings.names("judge")), afresh=True
        )
        items, stored = stored_labels(judge, record)
        proof = proof_of(judge.identity, items, stored, session.suite.case_set.gate)
    errors = [judgement.error for judgement in judgements if judgement.error]
    if errors and not proof.doubts:  # the earlier proof stands on record, but this calibration has not renewed it
        proof.doubts = (f"{len(errors):,} of its answers broke this time, so the figures are partly from before",)
    held_out = {case.id for case in session.suite.cases if case.holdout}
    return CalibrateResult.of(items, session.suite.case_set.gate, proof, errors).without_details_of(held_out)


def add_labels(record: RecordFolder, labels: list[Label]) -> None:
    """Labels that are all on record already keep their dates and the rubric that they were given under."""

    def content(label: Label) -> tuple[str, str, str]:
        return output_key(label), fold(label.rater), label.criterion

    if not labels:
        return
    with record.changing():
        known = {content(label): label for label in record.entries(LABELS, Label)}
        pairs = [(label, known.get(content(label))) for label in labels]
        if any(not old or _undated(replace(label, rubric=old.rubric)) != _undated(old) for label, old in pairs):
            record.add(LABELS, [label for label, old in pairs if not old or _undated(label) != _undated(old)])


def _undated(label: Label) -> Label:
    return replace(label, at="", failure=None)


def _labels(session: Session, judge: Judge, rows: list[LabelRow]) -> list[Label]:
    problems, labels, cases = Problems(), [], session.suite.by_id
    reported = session.suite.held_out_ids
    run, trials = _stored_trials(session, rows)
    said: dict[tuple[str, str, str], LabelRow] = {}
    for row in rows:
        row = row._replace(case=reported.get(row.case, row.case))
        if row.case not in cases:
            problems.add(row.where, f"the suite has no case `{row.case}`. {suggest(row.case, cases)}")
            if len(problems) > 100:
                break
            continue
        trial = trials.get((row.case, row.trial, as_text(row.output)))
        attempt = trial.attempt if trial and row.trial else Attempt("", row.output, calls=row.calls)
        judge_input = JudgeInput.of(cases[row.case], attempt)
        asked = {fold(key): key for key in judge.questions(judge_input)}
        if not asked or (row.criterion and fold(row.criterion) not in asked):
            what = f"`{row.criterion}`" if row.criterion else "anything"
            hint = suggest(row.criterion, asked.values()) if asked else "Remove the row."
            problems.add(row.where, f"the judge is not asked {what} about `{row.case}`. {hint}")
            continue
        label = _label(row, judge_input, criterion=asked.get(fold(row.criterion), ""), rubric=judge.rubric_fingerprint)
        if run and trial:
            case = cases[row.case]
            label.run = run.id if row.trial or row.never_ship else ""
            label.failure = labelled_failure(run, question_of(case), case.stimulus, trial.number, label)
        first = said.setdefault((output_key(label), fold(label.rater), label.criterion), row)
        if (first.passed, first.never_ship) != (row.passed, row.never_ship):
            problems.add(row.where, f"{first.where} labels this output otherwise. Keep one, or name each `rater`.")
        labels.append(label)
    problems.raise_any()
    return labels


def _label(row: LabelRow, judge_input: JudgeInput, criterion: str, rubric: str = "") -> Label:
    return Label(
        row.case, judge_input, row.passed, row.rater, criterion, row.never_ship, row.trial, row.note, rubric, now()
    )


def _stored_trials(session: Session, rows: list[LabelRow]) -> tuple[Run | None, dict[tuple[str, int, str], Trial]]:
    """The latest run, and its trials by case, number and output; under the number 0, by case and output alone.

    A label that names one is judged with its calls, and a never-ship label on what the agent really said stays.
    """
    wanted = {row.case for row in rows if row.trial or row.never_ship}
    with open_store(session.suite.folder) as store:
        if not (wanted and (runs := store.runs())):
            return None, {}
        trials = [trial for trial in store.trials(runs[-1], wanted) if not trial.attempt.error]
    return runs[-1], {(t.case, n, as_text(t.attempt.output)): t for t in reversed(trials) for n in (t.number, 0)}


def _measure_recorded(rows: list[LabelRow]) -> CalibrateResult:
    # Without names, two rows about one output cannot be told apart, so each counts by itself.
    rows = [row if row.rater or row.criterion else row._replace(trial=-n) for n, row in enumerate(rows, 1)]
    labels = [_label(row, JudgeInput(None, row.output), row.criterion) for row in rows]
    items = labelled_outputs(labels)
    by_identity: dict[str, LabelledOutput] = dict(zip(dict.fromkeys(map(output_key, labels)), items, strict=True))
    for row, label in zip(rows, labels, strict=True):
        if row.judge is not None:
            item, verdict = by_identity[output_key(label)], CriterionVerdict("", "pass" if row.judge else "fail")
            item.answers = {**(item.answers or {}), row.criterion: verdict}
    return CalibrateResult.of(items, Gate())
