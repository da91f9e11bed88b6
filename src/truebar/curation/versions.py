"""The lock, and each version of the set, whole, so that a fresh clone can run an earlier one."""

import dataclasses

from msgspec.structs import replace

from truebar import redaction
from truebar.curation.edits import Edit, pending_edits
from truebar.errors import Problems, TruebarError
from truebar.files.documents import read_document
from truebar.files.text import read_text
from truebar.files.writing import write_whole
from truebar.identity.sources import source_of
from truebar.store.record import RecordFolder
from truebar.suite.fixtures import Fixture
from truebar.suite.model import Suite
from truebar.suite.schema import CaseSet
from truebar.suite.validation import check_functions
from truebar.types import Reason, ReasonCode, Stored, Verbatim
from truebar.usercode.loading import LoadedSuite
from truebar.wording import some

LOCK = "lock.json"


class Lock(Stored):
    version: int
    fingerprint: Verbatim[str]
    requires: tuple[str, ...]


class SetVersion(Stored):
    """One version of the set, with the review that made it. `failing` cases had just failed when they were edited."""

    version: int
    at: Verbatim[str]
    case_set: CaseSet
    by: str = ""
    reviewer: str = ""
    reason: str = ""
    edits: list[Edit] = []
    failing: tuple[str, ...] = ()


def version_file(number: int) -> str:
    return f"versions/{number}.json"


def read_version(record: RecordFolder, number: int) -> SetVersion:
    if (version := record.read(version_file(number), SetVersion)) is None:
        raise TruebarError(f"record/{version_file(number)} is missing. Restore it from git.")
    return redaction.restore(version)[0]


def edits_since(suite: Suite, record: RecordFolder, lock: Lock) -> list[Edit]:
    edits = [Edit("requires", name, "removed") for name in lock.requires if name not in suite.config.requires]
    if lock.fingerprint == suite.fingerprint:
        return edits
    return pending_edits(read_version(record, lock.version).case_set, suite.case_set) + edits


def lock_status(suite: Suite, record: RecordFolder) -> tuple[int, list[Reason]]:
    """The version that the suite on disk is (0: none), and why it may not ship."""
    lock = record.read(LOCK, Lock)
    if lock is None or not record.has(version_file(lock.version)):
        if lock is None and "lock" not in suite.config.requires:
            return 0, []
        seen = f"The set is frozen, and record/{version_file(lock.version) if lock else LOCK} is missing."
        return 0, [Reason(ReasonCode.MISSING_RECORD, seen, "Restore it from git.")]
    if not (edits := edits_since(suite, record, lock)):
        return lock.version, []
    seen = f"The set differs from version {lock.version}: {some(map(str, edits))}."
    step = "`truebar amend` shows the edits; have them reviewed, or undo them."
    return 0, [
        Reason(ReasonCode.UNREVIEWED_CHANGE, seen, step, tuple(e.name for e in edits if e.part.endswith("case")))
    ]


def save_version(record: RecordFolder, suite: Suite, version: SetVersion) -> None:
    """The lock is written last, so that a kill leaves the earlier version in force."""
    for name, fingerprint in suite.case_set.fixtures.items():
        if not record.has(file := f"versions/files/{fingerprint}.json"):
            write_whole(record.folder / file, suite.fixtures[name].as_file())
    for place, fingerprint in suite.case_set.checks.items():
        if (source := source_of(suite.folder, place)) and not record.has(file := f"versions/files/{fingerprint}.py"):
            write_whole(record.folder / file, redaction.hide(read_text(source)))
    record.write(version_file(version.version), version)
    record.write(LOCK, Lock(version.version, suite.fingerprint, tuple(sorted({*suite.config.requires, "lock"}))))


def adopt_additions(record: RecordFolder, suite: Suite) -> None:
    """Bring what needs no review under the lock, so that taking it away again does."""
    if (lock := record.read(LOCK, Lock)) is None or edits_since(suite, record, lock):
        return
    if lock.fingerprint != suite.fingerprint or set(suite.config.requires) - set(lock.requires):
        save_version(record, suite, replace(read_version(record, lock.version), case_set=suite.case_set))


def suite_at(suite: LoadedSuite, record: RecordFolder, version: SetVersion) -> LoadedSuite:
    """Today's agent, tools and judge, with an earlier set."""
    case_set, files = version.case_set, record.folder / "versions" / "files"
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
