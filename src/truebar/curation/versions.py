"""The suite on disk against its lock, and each version of the set, kept so that a fresh clone can run it."""

import dataclasses
import os
from collections.abc import Iterable, Mapping
from itertools import islice

from msgspec.structs import replace

from truebar import redaction
from truebar.curation.edits import Edit, pending_edits
from truebar.curation.lock import Lock, LockEntry, SetVersion
from truebar.curation.withholding import WITHHELD, is_sealed, restored, texts_of, withheld, withheld_edits
from truebar.errors import Problems, TruebarError
from truebar.files.documents import read_document
from truebar.files.text import read_text
from truebar.files.writing import write_whole
from truebar.identity.code import whole_files_fingerprint
from truebar.identity.sources import helpers_of, source_of
from truebar.identity.variables import is_dotenv
from truebar.identity.worktree import walk
from truebar.store.record import LOCK, RecordFolder
from truebar.store.runs import now
from truebar.suite.fixtures import Fixture
from truebar.suite.model import Suite
from truebar.suite.schema import CaseSet
from truebar.suite.validation import check_functions
from truebar.types import Reason, ReasonCode
from truebar.usercode.loading import LoadedSuite
from truebar.wording import some

_MOST_NEARBY, _LARGEST_NEARBY = 200, 5_000_000


def set_in_force(suite: Suite, lock: Lock) -> CaseSet:
    case_set = lock.case_set(suite.case_set)
    if not all(head.id.isdecimal() for head in lock.heads):
        return case_set
    # The first format had no fingerprint of the stand-ins, and took a check's helpers whole.
    checks = dict(case_set.checks)
    for place in checks.keys() & suite.case_set.checks.keys():
        path = source_of(suite.folder, place)
        if path and checks[place] == whole_files_fingerprint(path, helpers_of(suite.folder, path, suite.config.agent)):
            checks[place] = suite.case_set.checks[place]
    return replace(case_set, checks=checks, stand_ins=suite.case_set.stand_ins)


def requirements_of(suite: Suite) -> set[str]:
    """What may not go missing without a review."""
    return {*suite.config.requires, *(["history"] if suite.config.history else [])}


def edits_since(suite: Suite, lock: Lock, opened: Mapping[str, str]) -> list[Edit]:
    """`opened` are the files and variables that the set's code was seen to read, each as it was first seen."""
    edits = [Edit("requires", name, "removed") for name in sorted(lock.requires - requirements_of(suite))]
    if today := suite.workspace.hashes({*opened, *lock.opened}):
        reviewed = {**opened, **lock.files(today)}
        edits += [Edit("file", name, "changed") for name in today if reviewed.get(name, today[name]) != today[name]]
    if [head.fingerprint for head in lock.heads] == [suite.fingerprint]:
        return edits
    return pending_edits(set_in_force(suite, lock), suite.case_set, suite.held_out_ids) + edits


def lock_status(suite: Suite, lock: Lock, opened: Mapping[str, str]) -> tuple[int, list[Reason]]:
    """The version that the suite on disk is (0: none), and why it may not ship."""
    if not lock.heads and "lock" not in suite.config.requires:
        return 0, []
    if lock.missing or not lock.heads:
        seen = f"The set is frozen, and record/{lock.missing or f'{LOCK}/'} is missing."
        return 0, [Reason(ReasonCode.MISSING_RECORD, seen, "Restore it from git.")]
    if not (edits := edits_since(suite, lock, opened)):
        return len(lock.versions), []
    seen = f"The set differs from version {len(lock.versions)}: {some(map(str, edits))}."
    step = "`truebar amend` shows the edits; have them reviewed, or undo them."
    cases = tuple(edit.name for edit in edits if edit.part.endswith("case"))
    return 0, [Reason(ReasonCode.UNREVIEWED_CHANGE, seen, step, cases)]


def save_version(
    suite: Suite,
    lock: Lock,
    version: SetVersion,
    opened: Iterable[str],
    forgiven: Iterable[str] = (),
    adopts: bool = False,
) -> None:
    """The lock's entry is written last, so that a kill leaves the earlier version in force."""
    record, workspace = lock.record, suite.workspace
    version = _as_kept(suite, lock, version)
    for name, fingerprint in _fixtures_kept(version.case_set).items():
        if not record.has(file := f"versions/files/{fingerprint}.json"):
            write_whole(record.folder / file, suite.fixtures[name].as_file())
    for place, fingerprint in suite.case_set.checks.items():
        if (source := source_of(suite.folder, place)) and not record.has(file := f"versions/files/{fingerprint}.py"):
            write_whole(record.folder / file, redaction.hide(read_text(source)))
    read = workspace.hashes(opened)
    files = workspace.hashes(_nearby(suite)) | read
    entry = LockEntry(
        version=version.version,
        fingerprint=suite.fingerprint,
        requires=tuple(sorted({*requirements_of(suite), "lock"})),
        id=f"{version.version}-{os.urandom(4).hex()}",
        parents=tuple(head.id for head in lock.heads),
        adopts=adopts,
        files=files | lock.files(files) if adopts else files,
        opened=tuple(read),
        forgiven=tuple(forgiven),
    )
    record.write(entry.file, version)
    record.add(LOCK, [entry])


def _as_kept(suite: Suite, lock: Lock, version: SetVersion) -> SetVersion:
    kept = withheld(version.case_set)
    edits = withheld_edits(version.edits, [withheld(lock.case_set(suite.case_set)), kept]) if version.edits else []
    return replace(version, case_set=kept, edits=edits)


def _fixtures_kept(case_set: CaseSet) -> dict[str, str]:
    """The state that only an incident from production has may be a customer's."""
    sealed = {case.fixture for case in case_set.regressions.values() if is_sealed(case)}
    others = [*case_set.cases.values(), *(case for case in case_set.regressions.values() if not is_sealed(case))]
    private = sealed - {case.fixture for case in others}
    return {name: fingerprint for name, fingerprint in case_set.fixtures.items() if name not in private}


def _nearby(suite: Suite) -> list[str]:
    """A check may turn out to read one of these only when it runs, and it must then be as it was when reviewed."""
    if not (suite.config.tools or suite.case_set.checks):
        return []
    files = (file for file in walk(suite.folder) if not file.endswith(".py") and not is_dotenv(file))
    small = (file for file in files if os.path.isfile(file) and os.path.getsize(file) <= _LARGEST_NEARBY)
    return list(islice(filter(suite.workspace.is_watched, map(suite.workspace.name_of, small)), _MOST_NEARBY))


def adopt_additions(suite: Suite, record: RecordFolder, opened: Mapping[str, str]) -> None:
    """Bring what needs no review under the lock, so that changing it or taking it away again does."""
    lock = Lock(record)
    if not lock.heads or lock.missing or edits_since(suite, lock, opened):
        return
    is_all_in = requirements_of(suite) <= lock.requires and set(suite.workspace.hashes(opened)) <= lock.opened
    if not is_all_in or [head.fingerprint for head in lock.heads] != [suite.fingerprint]:
        version = SetVersion(len(lock.versions), now(), suite.case_set)
        save_version(suite, lock, version, {*opened, *lock.opened}, adopts=True)


def suite_at(suite: LoadedSuite, record: RecordFolder, version: SetVersion) -> LoadedSuite:
    """Today's agent, tools and judge, with an earlier set. No rate needs its incidents from production."""
    regressions = {name: case for name, case in version.case_set.regressions.items() if not is_sealed(case)}
    case_set = replace(version.case_set, regressions=regressions, fixtures=_fixtures_kept(version.case_set))
    case_set, files = restored(case_set, suite.case_set), record.folder / "versions" / "files"
    if gone := [name for name, case in case_set.cases.items() if WITHHELD in texts_of(case)]:
        raise TruebarError(
            f"Version {version.version} cannot be run again: {some(gone)} had personal details, which record/ does "
            "not keep, and has changed since."
        )
    fixtures = {
        name: Fixture.from_file(read_document(files / f"{fingerprint}.json", Problems()).data)
        for name, fingerprint in case_set.fixtures.items()
    }
    checks = {}
    for requirements in (*case_set.cases.values(), *case_set.regressions.values(), *case_set.rules):
        for _path, spec in check_functions(requirements):
            place, _, function = spec.rpartition(":")
            checks[spec] = suite.modules.function(f"{files / case_set.checks[place]}.py:{function}")
    return dataclasses.replace(
        suite, case_set=case_set, cases=suite.resolve(case_set), fixtures=fixtures, checks=checks
    )
