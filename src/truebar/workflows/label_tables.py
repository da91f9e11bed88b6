"""From the rows of a table to labels on record."""

from msgspec.structs import replace

from truebar.errors import Problems, suggest
from truebar.files.text import read_text
from truebar.judge.judging import JudgeSpec
from truebar.judge.labels import LabelRow
from truebar.judge.outputs import output_key, voice_of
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


def _slot(label: Label) -> tuple[str, str, str]:
    return output_key(label), voice_of(label), label.criterion


def _content(label: Label) -> tuple[object, ...]:
    return label.verdict, label.withdrawn, label.note, label.judge_input


def add_table(suite: Suite, judge: JudgeSpec, rows: list[LabelRow], *, relabelled: bool) -> None:
    """A table that is all on record already adds nothing, unless the raters have `relabelled` it."""
    labels, record = _labels(suite, judge, rows), RecordFolder(suite.folder)
    with record.changing():
        on_record = labels_on_record(record)
        known = {_slot(label): label for label in on_record if not label.settles}
        changed, repeated = [], []
        for label in labels:
            old = known.get(_slot(label))
            if old and not label.never_ship:
                label.run = old.run  # so that it takes back a never-ship label on that run's trial
            if old and (old.judge_input.instructions or old.judge_input.retrieved):
                label.judge_input = old.judge_input  # or a later run's prompt would erase a miss on it
            if old is None or _content(old) != _content(label):
                changed.append((old, label))
            elif old.rubric != label.rubric:
                repeated.append(label)
        # Raters who changed their minds have read today's rubric, also where they agree with themselves.
        relabelled = relabelled or any(old and old.verdict != label.verdict for old, label in changed)
        new = [label for _, label in changed] + (repeated if relabelled else [])
        add_labels(record, with_seals(new, on_record, suite.case_set.gate.max_false_pass))


def _labels(suite: Suite, judge: JudgeSpec, rows: list[LabelRow]) -> list[Label]:
    problems, labels, cases, reported = Problems(), [], suite.by_id, suite.held_out_ids
    rows = [row._replace(case=reported.get(row.case, row.case)) for row in rows]
    latest = _LatestRun(suite, {row.case for row in rows})
    said: dict[tuple[str, str, str], LabelRow] = {}
    for row in rows:
        if len(problems) > _MOST_PROBLEMS:
            break
        if (case := cases.get(row.case)) is None:
            problems.add(row.where, f"the suite has no case `{row.case}`. {suggest(row.case, cases)}")
            continue
        trial = latest.trials.get((row.case, row.trial, as_text(row.output)))
        judge_input = JudgeInput.of(case, trial.attempt) if trial and row.trial else latest.evidence_for(case, row)
        asked = {fold(key): key for key in judge.questions(judge_input)}
        if not asked or (row.criterion and fold(row.criterion) not in asked):
            what = f"`{row.criterion}`" if row.criterion else "anything"
            hint = suggest(row.criterion, asked.values()) if asked else "Remove the row."
            problems.add(row.where, f"the judge is not asked {what} about `{row.case}`. {hint}")
            continue
        label = label_of(row, judge_input, asked.get(fold(row.criterion), ""), judge.rubric_fingerprint)
        if latest.run and trial:
            label.run = latest.run.id if row.trial or row.never_ship else ""
            label.failure = labelled_failure(latest.run, question_of(case), case.stimulus, trial.number, label)
        first = said.setdefault((output_key(label), fold(label.rater), label.criterion), row)
        if (first.passed, first.never_ship) != (row.passed, row.never_ship):
            problems.add(row.where, f"{first.where} labels this output otherwise. Keep one, or name each `rater`.")
        labels.append(label)
    problems.raise_any()
    return labels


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
