"""Refusing an amendment or a baseline. It goes on record, and no file of the set changes until someone asks."""

from functools import partial
from pathlib import Path
from typing import Any

from truebar.curation.edits import NOT_SHOWN, Edit
from truebar.curation.lock import Lock
from truebar.curation.versions import set_in_force
from truebar.errors import TruebarError
from truebar.store.record import REFUSALS, RecordFolder
from truebar.store.runs import now
from truebar.suite.cases import REGRESSION_CASES
from truebar.suite.catalogue import CaseEntry, CaseSource, Catalogue
from truebar.suite.forms import in_usual_order
from truebar.suite.reading import read_suite, suite_file
from truebar.suite.rewriting import mistakes_in_files, refuse_new_mistakes, rewritten
from truebar.suite.row_forms import as_row
from truebar.suite.schema import CaseFile
from truebar.types import Stored, StrPath, Verbatim
from truebar.values import as_data, digest
from truebar.workflows.amend import amend
from truebar.workflows.edit_set import write_case, write_sources

_CHANGED = "The set has changed since this page was shown. Look at it again."


class ReviewRefusal(Stored):
    """Of the `edits`, which it keeps so that putting a case back loses nothing, or else of `run` as the baseline."""

    at: Verbatim[str]
    reviewer: str
    reason: str
    edits: list[Edit] = []
    run: Verbatim[str] = ""
    version: int = 0  # of the set, when edits were refused


def refusals(suite: StrPath) -> list[ReviewRefusal]:
    """The latest comes first."""
    return _record(suite).entries(REFUSALS, ReviewRefusal)[::-1]


def refusal_of(edit: Edit, version: int, every: list[ReviewRefusal]) -> ReviewRefusal | None:
    return next((one for one in every if one.version == version and digest(edit) in map(digest, one.edits)), None)


def refuse_edits(suite: StrPath, shown: str, reviewer: str, reason: str) -> None:
    pending = amend(suite)
    if pending.fingerprint != shown or not pending.edits:
        raise TruebarError(_CHANGED)
    _add(suite, ReviewRefusal(now(), reviewer, reason, pending.edits, version=pending.version))


def refuse_baseline(suite: StrPath, run: str, reviewer: str, reason: str) -> None:
    _add(suite, ReviewRefusal(now(), reviewer, reason, run=run))


def _record(suite: StrPath) -> RecordFolder:
    return RecordFolder(suite_file(suite).parent)


def _add(suite: StrPath, refusal: ReviewRefusal) -> None:
    if not (refusal.reviewer.strip() and refusal.reason.strip()):
        raise TruebarError("To refuse, give the reviewer's name and say why.")
    with (record := _record(suite)).changing():
        record.add(REFUSALS, [refusal])


def can_put_back(edit: Edit) -> bool:
    """The record has no copy of an edited fixture or held-out case, so putting one back would lose the edit."""
    sides = [*(edit.before or {}).values(), *(edit.after or {}).values()] if edit.part.endswith("case") else []
    is_held_out = NOT_SHOWN in sides or any("holdout" in (side or {}) for side in (edit.before, edit.after))
    return bool(sides) and not is_held_out


def put_back(suite: StrPath, name: str, shown: str) -> None:
    """Make a case whose edit was refused as the version in force has it."""
    catalogue, pending = Catalogue(suite), amend(suite)
    edit = next((one for one in pending.edits if one.name == name and can_put_back(one)), None)
    if pending.fingerprint != shown or edit is None:
        raise TruebarError(_CHANGED)
    if not refusal_of(edit, pending.version, refusals(suite)):
        raise TruebarError("Refuse the change first, so that it stays on record.")
    entry = next((one for one in catalogue.entries if one.id == name and one.source.kind != "drafts"), None)
    if edit.kind != "removed" and entry is None:
        raise TruebarError(f"`{name}` is held out, so it is changed only in its file.")
    if entry and edit.kind == "added":
        write_case(catalogue, entry.source, entry.position, None)
        return
    entry = None if edit.kind == "removed" else entry
    in_force = set_in_force(read_suite(suite), Lock(_record(suite)))
    frozen = (in_force.cases if edit.part == "case" else in_force.regressions)[name]
    source = entry.source if entry else _home_of(catalogue, edit)
    after = rewritten(
        source, entry.position if entry else None, _as_before(in_usual_order(as_data(frozen)), source, entry)
    )
    if digest(after.entries[entry.position if entry else -1].written) != digest(frozen):
        raise TruebarError(f"`{name}` cannot be written back exactly into {source.name}. Edit it in the set.")
    refuse_new_mistakes(partial(mistakes_in_files, suite), source, after)
    write_sources([(source, after)])


def _home_of(catalogue: Catalogue, edit: Edit) -> CaseSource:
    if edit.part == "case":
        return catalogue.home
    file = f"{REGRESSION_CASES}/{''.join(c if c.isalnum() else '-' for c in edit.name).lower()}.yaml"
    own = [source for source in catalogue.sources if source.kind == "regressions"]
    named = [source for source in own if source.name == file or Path(source.name).parts[0] != REGRESSION_CASES]
    return named[-1] if named else catalogue.source(CaseFile(file), "regressions", b"")


def _as_before(frozen: dict[str, Any], source: CaseSource, entry: CaseEntry | None) -> dict[str, Any]:
    """Only what differs is written, so that the rest keeps its spelling."""
    today: dict[str, Any] = as_data(entry.written) if entry else {}
    own = entry.data if entry else {"id": ""}
    if source.table:
        frozen, today, own = as_row(frozen, source), as_row(today, source), {}
        frozen = dict.fromkeys(today, "") | frozen
        if "id" not in source.roles:  # it is made from the input
            del frozen["id"]
    differing = {key: value for key, value in frozen.items() if key not in today or digest(today[key]) != digest(value)}
    return {key: value for key, value in own.items() if key in frozen or key not in today} | differing
