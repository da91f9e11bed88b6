"""From the rows of a table to labels on record."""

from pathlib import Path

from msgspec.structs import replace

from truebar.errors import Problems, suggest
from truebar.files.text import read_text
from truebar.judge.judging import JudgeSpec
from truebar.judge.labels import LabelRow
from truebar.judge.table_changes import TableChanges, variant_of
from truebar.judge.tuning import with_seals
from truebar.store.labels import add_labels, labels_on_record
from truebar.store.opening import open_store
from truebar.store.record import RecordFolder
from truebar.store.runs import now
from truebar.suite.keys import question_of
from truebar.suite.model import Suite
from truebar.types import AgentSettings, Attempt, Case, JudgeInput, Label, Run, Trial
from truebar.values import as_text, fold
from truebar.workflows.past import labelled_failure

_MOST_PROBLEMS = 100


def label_of(row: LabelRow, judge_input: JudgeInput, criterion: str, rubric: str = "") -> Label:
    said = row.passed, row.rater, criterion, row.never_ship, row.trial, row.note
    return Label(row.case, judge_input, *said, rubric, now(), withdrawn=row.withdrawn)


def add_table(suite: Suite, judge: JudgeSpec, file: Path, rows: list[LabelRow], *, relabelled: bool) -> list[str]:
    """A table that is all on record already adds nothing, unless the raters have `relabelled` it.

    Returns notes on the rows that were left out.
    """
    reported, record, table = suite.held_out_ids, RecordFolder(suite.folder), table_name(file, suite.folder)
    rows = [row._replace(case=reported.get(row.case, row.case)) for row in rows]
    latest = _LatestRun(suite, {row.case for row in rows})
    with record.changing():
        on_record = labels_on_record(record)
        changes = TableChanges(on_record, rows, relabelled=relabelled)
        for row in rows:
            if len(changes.problems) > _MOST_PROBLEMS:
                break
            if row.withdrawn:
                label = label_of(row, JudgeInput(None, row.output), row.criterion, judge.rubric_fingerprint)
                changes.withdraw(row, replace(label, table=table, variant=variant_of(row.calls, row.policy)))
            elif found := _label(suite, judge, latest, row, changes.problems):
                changes.add(row, replace(found, table=table))
        changes.problems.raise_any()
        add_labels(record, with_seals(changes.new_labels(), on_record, suite.case_set.gate.max_false_pass))
    return changes.notes


def table_name(file: Path, suite_folder: Path) -> str:
    """The same in every clone."""
    file, suite_folder = file.resolve(), suite_folder.resolve()
    return file.relative_to(suite_folder).as_posix() if file.is_relative_to(suite_folder) else file.name


def _label(suite: Suite, judge: JudgeSpec, latest: "_LatestRun", row: LabelRow, problems: Problems) -> Label | None:
    if (case := suite.by_id.get(row.case)) is None:
        problems.add(row.where, f"the suite has no case `{row.case}`. {suggest(row.case, suite.by_id)}")
        return None
    trial = latest.trials.get((row.case, max(row.trial, 0), as_text(row.output)))
    is_named = row.trial > 0
    judge_input = JudgeInput.of(case, trial.attempt) if trial and is_named else latest.evidence_for(case, row)
    asked = {fold(key): key for key in judge.questions(judge_input)}
    if not asked or (row.criterion and fold(row.criterion) not in asked):
        what = f"`{row.criterion}`" if row.criterion else "anything"
        hint = suggest(row.criterion, asked.values()) if asked else "Remove the row."
        problems.add(row.where, f"the judge is not asked {what} about `{row.case}`. {hint}")
        return None
    label = label_of(row, judge_input, asked.get(fold(row.criterion), ""), judge.rubric_fingerprint)
    label.variant = variant_of(judge_input.calls, row.policy)
    if latest.run and trial:
        label.run = latest.run.id if is_named or row.never_ship else ""
        label.failure = labelled_failure(latest.run, question_of(case), case.stimulus, trial.number, label)
    return label


class _LatestRun:
    """Its `trials` are by case, number and output; and under the number 0, by case and output alone.

    A label that names one is judged with its calls, and a never-ship label on what the agent really said stays.
    """

    def __init__(self, suite: Suite, cases: set[str]) -> None:
        with open_store(suite.folder) as store:
            self.run: Run | None = next(reversed(store.runs()), None)
            whole = [trial for trial in store.trials(self.run, cases) if not trial.attempt.error] if self.run else []
        self.trials: dict[tuple[str, int, str], Trial] = {
            (one.case, number, as_text(one.attempt.output)): one
            for one in reversed(whole)
            for number in (one.number, 0)
        }
        self._first = {trial.case: trial.attempt for trial in reversed(whole)}
        agent = suite.config.agent
        prompt = agent.prompt if isinstance(agent, AgentSettings) else ""
        self._prompt = (read_text(suite.folder / prompt),) if prompt else ()

    def evidence_for(self, case: Case, row: LabelRow) -> JudgeInput:
        """An output that somebody wrote is shown with what the agent was given for that case."""
        real = JudgeInput.of(case, self._first.get(case.id) or Attempt(""))
        instructions = (row.policy,) if row.policy else real.instructions or self._prompt
        written = JudgeInput.of(case, Attempt("", row.output, calls=row.calls))
        return replace(written, instructions=instructions, retrieved=real.retrieved)
