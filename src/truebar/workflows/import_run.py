"""`import`: a run from trials recorded elsewhere."""

import tempfile
from pathlib import Path

import msgspec
from msgspec.structs import replace

from truebar import redaction
from truebar.errors import Problems, TruebarError, suggest
from truebar.files.text import display_path
from truebar.files.writing import as_yaml, write_whole
from truebar.gate.tally import Tally
from truebar.importers.base import ImportedTrial
from truebar.importers.formats import Spool, assign_cases, draft_suite
from truebar.reporting.results.report import Report
from truebar.runner.schedule import FixedSchedule, Job
from truebar.store.runs import open_store
from truebar.suite.cases import DRAFT
from truebar.suite.model import Suite
from truebar.suite.reading import suite_file
from truebar.types import AgentVersion, StrPath
from truebar.values import digest, storable
from truebar.wording import count
from truebar.workflows.execution import begin_run, execute, planned
from truebar.workflows.run_context import run_context_of
from truebar.workflows.session import open_session


def import_run(
    file: StrPath,
    *,
    suite: StrPath = ".",
    format: str = "truebar",
    keep_verdicts: bool = False,
    case: str = "",
    progress: bool = True,
) -> Report:
    """Make a run from recorded trials, then grade and decide. Where there is no suite, one is written.

    A trial that names no case goes to `case`, or else to the case that has its input.
    """
    with tempfile.TemporaryFile() as scratch:
        spool = Spool(Path(file), format, scratch)
        if not (path := suite_file(suite)).exists():
            assign_cases(spool.trials, None, case)
            _write_suite(path, spool, keep_verdicts)
        with open_session(suite, progress) as session, open_store(session.suite.folder, create=True) as store:
            assign_cases(spool.trials, session.suite.cases, case)
            made = [trial for trial in spool.trials if trial.attempt]
            _validate(session.suite, made, keep_verdicts)
            plan = planned(session.suite, 0, {t.case: t.number for t in sorted(spool.trials, key=lambda t: t.number)})
            cases, name = {one.id: one for one in plan.cases}, storable(Path(file).name)
            jobs = (
                Job(cases[trial.case], trial.number, replace(attempt, stimulus=cases[trial.case].stimulus))
                for trial, attempt in spool.attempts()
            )
            agent = AgentVersion(name, spool.fingerprint, {"imported": name}, imported=True)
            run_context = run_context_of(session, store, agent)
            run = begin_run(session, store, "import", plan, run_context)
            evaluation = execute(session, store, run, run_context, Tally(plan), FixedSchedule(jobs), total=len(made))
            return Report.of(evaluation, session.suite.folder)


def _write_suite(path: Path, spool: Spool, keep_verdicts: bool) -> None:
    settings, cases = draft_suite(spool, keep_verdicts)
    cases_file = path.with_name(settings["cases"])
    text = as_yaml(msgspec.json.decode(redaction.encode(cases)))
    if cases_file.exists() and cases_file.read_bytes() != text.encode():
        raise TruebarError(
            f"{display_path(cases_file)} is in the way of the new suite. Name another folder with --suite."
        )
    write_whole(cases_file, text)
    write_whole(path, as_yaml(settings))
    if drafts := sum(case["expect"] == DRAFT for case in cases):
        raise TruebarError(
            f"The file does not say what should have happened, so {display_path(cases_file)} was written with "
            f"{count(drafts, 'draft')}. Fill in each `expect`, and import again."
        )


def _validate(suite: Suite, trials: list[ImportedTrial], keep_verdicts: bool) -> None:
    if keep_verdicts and not any(expect.recorded for case in suite.cases for expect in case.expect):
        raise TruebarError(
            f"--keep-verdicts is for writing a new suite, and {display_path(suite.path)} has rules of its own. "
            "Leave it out, add the rule `expect: {recorded: true}`, or name another folder with --suite."
        )
    problems = Problems()
    unknown = {trial.case: trial for trial in reversed(trials) if trial.case not in suite.by_id}
    for case, trial in list(reversed(unknown.items()))[:60]:
        problems.add(trial.where, f"the suite has no case `{case}`. {suggest(case, suite.by_id)}")
    stated = {
        (t.case, t.input_fingerprint): t for t in reversed(trials) if t.input_fingerprint and t.case not in unknown
    }
    for (case, fingerprint), trial in stated.items():
        if fingerprint != digest(redaction.restore(suite.by_id[case])[0].input):
            problems.add(trial.where, f"its `input` is not that of `{case}`, so it is a trial of something else.")
    problems.raise_any()
