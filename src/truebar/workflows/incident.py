"""`incident`: what went wrong once becomes a permanent case."""

import dataclasses
from pathlib import Path
from typing import Any

import msgspec
from msgspec.structs import replace

from truebar import redaction
from truebar.curation.personal import personal_details
from truebar.curation.withholding import texts_of
from truebar.errors import Problems, TruebarError, suggest
from truebar.files import yaml12
from truebar.files.documents import read_document
from truebar.files.text import display_path
from truebar.files.writing import as_yaml, write_whole
from truebar.gate.tally import HELD_OUT
from truebar.grading.grader import grade
from truebar.importers.base import attempt_of
from truebar.importers.transcripts import read_messages
from truebar.reporting.results.curation import IncidentResult
from truebar.store.runs import now
from truebar.store.scans import ScanStore, names_a_hit
from truebar.suite import fixtures
from truebar.suite.cases import REGRESSION_CASES
from truebar.suite.keys import is_from_production
from truebar.suite.model import Suite
from truebar.suite.schema import WrittenCase
from truebar.types import Attempt, StrPath
from truebar.usercode.loading import LoadedSuite
from truebar.values import as_data, as_text, digest
from truebar.wording import count
from truebar.workflows.hits import case_from
from truebar.workflows.ledger import Ledger, open_ledger
from truebar.workflows.locking import adopt
from truebar.workflows.session import Session, open_session


def incident(
    source: StrPath,
    *,
    why: str,
    name: str = "",
    run: str | None = None,
    trial: int | None = None,
    expect: str | dict[str, Any] = "",
    context: str | dict[str, Any] = "",
    fixture: StrPath = "",
    suite: StrPath = ".",
) -> IncidentResult:
    """Add a regression case from a case that failed in a stored run, from a file of messages, or from a scan's hit.

    A file needs `expect`, which says what should have happened, and may have a `context` and a `fixture`.
    """
    if not why.strip():
        raise TruebarError("Say what went wrong with --why. It is what keeps the case from being deleted later.")
    with open_session(suite) as session, open_ledger(session.suite) as ledger, session.record.changing():
        if str(source) in session.suite.by_id:
            case, attempt, state = _from_trial(session, ledger, str(source), run, trial)
        elif Path(source).is_file():
            case, attempt, state = _from_transcript(session.suite, Path(source))
        elif names_a_hit(str(source)):
            case, attempt, state = _from_hit(session.suite, str(source))
        else:
            raise TruebarError(f"`{source}` is neither a case nor a file. {suggest(str(source), session.suite.by_id)}")
        if expect:
            case["expect"] = yaml12.parse(expect, "--expect", Problems()) if isinstance(expect, str) else expect
        elif Path(source).is_file() and str(source) not in session.suite.by_id:
            raise TruebarError("Say what should have happened, such as --expect '{max_calls: {issue_refund: 1}}'.")
        if context:
            case["context"] = yaml12.parse(context, "--context", Problems()) if isinstance(context, str) else context
        if fixture:
            state = _fixture(session.suite, fixture)
        case |= {"why": why.strip(), "added": now()[:10]}
        # With a hash, since two branches may each add one for the same case on the same day.
        case["id"] = name.strip() or f"{case['id']}-{case['added']}-{digest(case)[:4]}"
        if case["id"] in session.suite.by_id:
            raise TruebarError(f"The suite already has a case `{case['id']}`. Give another with --id.")
        file, after = _add(session.suite, case, state)
        adopt(dataclasses.replace(session, suite=after), ledger)
        added = after.by_id[after.held_out_ids.get(case["id"], case["id"])]
        result = grade(after, replace(added, criteria=()), after.with_writes_marked(attempt))
    messages = [HELD_OUT if added.holdout else finding.message for finding in result.never + result.failures]
    written = after.written[added.id]
    said = f"{texts_of(written)}\n{as_text(state)}" if is_from_production(written.source) else ""
    return IncidentResult(
        case=WrittenCase(id=added.id, input=HELD_OUT, holdout=True, why=written.why) if added.holdout else written,
        file=str(file),
        catches_the_incident=bool(messages),
        catches=messages[0] if messages else None,
        personal_details=personal_details(said),
        is_judged=bool(added.criteria),
        fixture_file=str(after.folder / fixtures.FIXTURES / f"{written.fixture}.yaml") if state is not None else "",
    )


def _from_trial(
    session: Session, ledger: Ledger, name: str, run_id: str | None, number: int | None
) -> tuple[dict[str, Any], Attempt, Any]:
    suite = session.suite
    run = ledger.find(run_id)
    trials = [one for one in ledger.store.trials(run, [name]) if one.grade.never or one.grade.status == "failed"]
    if not (chosen := [trial for trial in trials if number in (None, trial.number)]):
        raise TruebarError(f"No such trial: `{name}` has {count(len(trials), 'failure')} in run {run.id}. See --run.")
    trial, case = min(chosen, key=lambda one: (not one.grade.never, one.number)), suite.by_id[name]
    if not any((one.id, one.stimulus) == (name, case.stimulus) for one in ledger.store.plan(run).cases):
        raise TruebarError(f"`{name}` has been given another input, fixture or tools since run {run.id}. Run it again.")
    drafted = as_data(replace(suite.written[name], id=name, steps=None, min_pass_rate=None, holdout=case.holdout))
    origin = "production words, in " if is_from_production(case.source) else ""
    drafted["source"] = f"incident: {origin}trial {trial.number} of {name} in run {run.id}, by {run.agent}"
    return drafted, trial.attempt, suite.fixture(case).data if case.fixture else None


def _from_transcript(suite: Suite, path: Path) -> tuple[dict[str, Any], Attempt, Any]:
    data = read_document(path, Problems()).data
    if isinstance(data, list) and len(data) == 1 and isinstance(data[0], dict) and "messages" in data[0]:
        data = data[0]
    try:
        transcript = read_messages(data.get("messages") if isinstance(data, dict) else data)
    except TruebarError as error:
        raise TruebarError(f"{display_path(path)}: {error}") from None
    source = "transcript" if "an email address" in personal_details(path.name) else f"transcript {path.name}"
    return _from_production(suite, attempt_of(transcript), None, display_path(path), source)


def _from_hit(suite: Suite, name: str) -> tuple[dict[str, Any], Attempt, Any]:
    scan, hit = ScanStore(suite.folder).hit(name)
    return _from_production(suite, hit.trial.attempt, hit.case.input, hit.where, f"on {scan.at[:10]}")


def _from_production(
    suite: Suite, attempt: Attempt, given: Any, where: str, source: str
) -> tuple[dict[str, Any], Attempt, Any]:
    case = case_from(attempt, given, where, f"incident: production {source}")
    if held_out := next((one for one in suite.cases if one.holdout and one.input == case["input"]), None):
        case |= {"id": held_out.id, "holdout": True}
    return case, attempt, None


def _fixture(suite: Suite, given: StrPath) -> Any:
    problems = Problems()
    is_file = Path(given).is_file()
    data = (
        read_document(Path(given), problems, typed_keys=True).data
        if is_file
        else fixtures.load_fixture(suite.folder, str(given), problems).data
    )
    problems.raise_any()
    return data


def _add(suite: LoadedSuite, case: dict[str, Any], state: Any) -> tuple[Path, LoadedSuite]:
    """Write the case, and take it all back if the suite then refuses it."""
    name = "".join(letter if letter.isalnum() else "-" for letter in case["id"])
    file = suite.folder / REGRESSION_CASES / f"{name.lower()}.yaml"
    if file.exists():
        raise TruebarError(f"{display_path(file)} already exists. Give the case another --id.")
    writes: dict[Path, str] = {}
    if state is not None:  # its own copy, so that later edits of a shared fixture cannot undo the incident
        case["fixture"] = name
        pinned = suite.folder / fixtures.FIXTURES / f"{name}.yaml"
        writes[pinned] = redaction.hide(as_yaml(state, as_is=True))
        if pinned.exists() and pinned.read_bytes() != writes[pinned].encode():
            raise TruebarError(f"The fixture `{name}` already exists. Give the case another --id.")
    writes[file] = as_yaml([_without_secrets(case)])
    new = [path for path in writes if not path.exists()]
    try:  # in this order, the suite loads at whatever point a kill comes
        for path, text in writes.items():
            write_whole(path, text)
        return file, suite.read_again()
    except TruebarError as error:
        for path in reversed(new):
            path.unlink(missing_ok=True)
        raise TruebarError(f"The case was not added, because the suite would refuse it:\n{error}") from None


def _without_secrets(case: dict[str, Any]) -> dict[str, Any]:
    """By its types, so that the suite's own keys stay as they are."""
    try:
        hidden = as_data(redaction.hidden(msgspec.convert(case, WrittenCase)))
    except msgspec.ValidationError:  # the suite will refuse it, and say where
        hidden = redaction.hidden(case)
    return {"id": hidden["id"]} | dict(hidden)
