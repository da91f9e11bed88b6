"""`import`: a run from trials recorded elsewhere."""

import tempfile
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

import msgspec
from msgspec.structs import replace

from truebar import limits, redaction
from truebar.errors import Problems, TruebarError, suggest
from truebar.files.documents import json_lines
from truebar.files.text import display_path
from truebar.files.writing import as_yaml, write_whole
from truebar.gate.tally import Tally
from truebar.importers.base import ImportedTrial
from truebar.importers.formats import Spool, assign_cases, draft_suite
from truebar.reporting.results.report import Report
from truebar.runner.schedule import FixedSchedule, Job
from truebar.store.archives import is_archive_header
from truebar.suite.keys import question_of
from truebar.suite.model import Suite
from truebar.suite.reading import suite_file
from truebar.suite.schema import DRAFT
from truebar.types import AgentVersion, Case, Notice, NoticeKind, StrPath
from truebar.values import digest, storable
from truebar.wording import clip, count
from truebar.workflows.execution import Execution, begin_run, planned
from truebar.workflows.export import import_export
from truebar.workflows.ledger import open_ledger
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
    if format == "truebar" and _is_an_export(Path(file)):
        return import_export(Path(file), suite)
    with tempfile.TemporaryFile() as scratch:
        spool = Spool(Path(file), format, scratch)
        if not (path := suite_file(suite)).exists():
            assign_cases(spool.trials, None, case)
            _write_suite(path, spool, keep_verdicts)
        with open_session(suite, progress) as session, open_ledger(session.suite, create=True) as ledger:
            assign_cases(spool.trials, session.suite.cases, case)
            made = [trial for trial in spool.trials if trial.attempt]
            _validate(session.suite, made, keep_verdicts)
            _validate_tasks(session.suite, spool)
            last = {trial.case: trial.number for trial in sorted(spool.trials, key=lambda trial: trial.number)}
            followers = _followers(session.suite.cases, last.keys())
            plan = planned(session.suite, 0, last | {one: last[case] for case in followers for one in followers[case]})
            cases, name = {one.id: one for one in plan.cases}, storable(Path(file).name)
            jobs = (
                Job(cases[case], trial.number, replace(attempt, stimulus=cases[case].stimulus))
                for trial, attempt in spool.attempts()
                for case in (trial.case, *followers.get(trial.case, ()))
            )
            agent = AgentVersion(name, spool.fingerprint, {"imported": name}, imported=True)
            run_context = run_context_of(session, ledger, agent)
            if spool.unread:
                omissions = storable(clip(", ".join(sorted(spool.unread)), 1000))
                session.suite.notices.add(Notice(NoticeKind.UNSEEN, f"what was not read of {name}: {omissions}"))
            run = begin_run(session, ledger.store, "import", plan, run_context)
            execution = Execution(session, ledger, run, run_context, Tally(plan))
            evaluation = execution.carry_out(FixedSchedule(jobs), total=len(made))
            return Report.of(evaluation, session.suite.folder)


def _is_an_export(file: Path) -> bool:
    """Its first line is a run, where a file of trials has a trial."""
    with suppress(TruebarError):
        return is_archive_header(next(json_lines(file, limits.IMPORT_BYTES), (0, None))[1])
    return False


def _followers(cases: list[Case], in_the_file: Collection[str]) -> dict[str, list[str]]:
    """An incident that was made from a case asks the same, so that case's trials are its trials too."""
    incidents = [case for case in cases if case.regression and case.id not in in_the_file]
    sources = {question_of(case): case.id for case in reversed(cases) if incidents and case.id in in_the_file}
    followers: dict[str, list[str]] = {}
    for incident in incidents:
        if source := sources.get(question_of(incident)):
            followers.setdefault(source, []).append(incident.id)
    return followers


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


def _validate_tasks(suite: Suite, spool: Spool) -> None:
    """Someone who wrote a case by hand may have put its input in their own words."""
    problems = Problems()
    for trial in {one.case: one for one in spool.trials if one.task_fingerprint and one.case in suite.by_id}.values():
        case = redaction.restore(suite.by_id[trial.case])[0]
        is_from_a_file = case.source == spool.source or isinstance(case.input, dict)
        # Only what the file says of a task is held against its case.
        context = case.context if "context" in trial.draft else None
        if is_from_a_file and trial.task_fingerprint != digest([case.input, context]):
            advice = "Import the file into a suite of its own, with --suite."
            problems.add(trial.where, f"its task `{case.id}` is not the suite's case of that id. {advice}")
    problems.raise_any()
