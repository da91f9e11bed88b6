"""`freeze`, `amend` and `history`: a set changes only under review."""

from msgspec.structs import replace

from truebar.curation import versions
from truebar.curation.edits import Edit, cases_asked_otherwise, replacements_owed
from truebar.curation.versions import LOCK, Lock, SetVersion
from truebar.errors import TruebarError
from truebar.gate.tally import MISSING
from truebar.reporting.results.runs import RunSummary
from truebar.reporting.results.versions import AmendResult, FreezeResult, HistoryResult, RegradedRun, VersionSummary
from truebar.store.record import RecordFolder
from truebar.store.runs import now, store_if_any
from truebar.suite.editing import require
from truebar.suite.model import Suite
from truebar.suite.reading import read_suite, suite_file
from truebar.types import Run, StrPath
from truebar.values import fold
from truebar.wording import count, some
from truebar.workflows.regrading import grade_again
from truebar.workflows.run_context import run_context_of
from truebar.workflows.session import Session, open_session
from truebar.workflows.stored_runs import stored_tally, without_regraded

_RECENT_RUNS = 3


def freeze(suite: StrPath = ".") -> FreezeResult:
    """Lock the set as version 1. From then on an edit holds the gate until `amend` accepts it."""
    with open_session(suite) as session, (record := session.record).changing():
        loaded, lock = session.suite, record.read(LOCK, Lock)
        if lock is None and ("lock" in loaded.config.requires or record.has(versions.version_file(2))):
            raise TruebarError(
                f"The set has been frozen before, and record/{LOCK} is missing. Restore it from git. "
                "To begin a new history, take `lock` out of `requires` and move record/versions/ aside."
            )
        if lock is None:
            versions.save_version(record, loaded, SetVersion(1, now(), loaded.case_set))
        # A kill can come between the lock and `requires`, and putting it back needs no review.
        require(loaded.path, "lock")
        loaded.config.requires += ("lock",)
        if lock and (edits := versions.edits_since(loaded, record, lock)):
            raise TruebarError(f"The set is frozen, with edits pending: {some(map(str, edits))}. Use `truebar amend`.")
        versions.adopt_additions(record, loaded)
    return FreezeResult(
        version=lock.version if lock else 1,
        set_fingerprint=loaded.fingerprint,
        cases=len(loaded.case_set.cases),
        suite_file=loaded.path.name,
    )


def amend(
    suite: StrPath = ".", *, by: str = "", reviewer: str = "", reason: str = "", progress: bool = True
) -> AmendResult:
    """Show the pending edits. With an author, another person's review and a reason, accept them as a new version."""
    by, reviewer, reason = (" ".join(text.split()) for text in (by, reviewer, reason))
    if not (by or reviewer or reason):
        return _pending(read_suite(suite))[1]
    if not (by and reviewer and reason):
        raise TruebarError("To accept the edits, give all of --by, --reviewer and --reason.")
    if fold(by) == fold(reviewer):
        raise TruebarError("The reviewer must be someone other than the author. Ask a second person.")
    with open_session(suite, progress) as session:
        loaded, record = session.suite, session.record
        with record.changing():
            old, pending = _pending(loaded)
            if not pending.edits:
                raise TruebarError(f"There is nothing to accept: the set is as version {old.version} left it.")
            failing = tuple(pending.just_failed)
            new = SetVersion(old.version + 1, now(), loaded.case_set, by, reviewer, reason, pending.edits, failing)
            versions.save_version(record, loaded, new)
        accepted = replace(pending, accepted=True, version=new.version)
        try:
            return replace(accepted, regraded=_regrade_since(session, old))
        except TruebarError as error:  # the amendment stands
            return replace(accepted, why_not_regraded=str(error))


def _pending(suite: Suite) -> tuple[SetVersion, AmendResult]:
    """The version in force, and how the suite differs from it."""
    record = RecordFolder(suite.folder)
    if (lock := record.read(LOCK, Lock)) is None:
        raise TruebarError("The set is not frozen, so it can be edited freely. `truebar freeze` locks it.")
    old, edits = versions.read_version(record, lock.version), versions.edits_since(suite, record, lock)
    return old, AmendResult(
        edits=edits,
        just_failed=_just_failed(suite, old, edits) if edits else {},
        replacements_owed=replacements_owed(edits),
        accepted=False,
        version=lock.version,
        regraded=[],
        why_not_regraded=None,
    )


def _just_failed(suite: Suite, old: SetVersion, edits: list[Edit]) -> dict[str, str]:
    """Cases that failed lately and are now asked something else, by their own edit or by a rule's, or not at all."""
    failing = {}
    with store_if_any(suite.folder) as store:
        if store is None:
            return {}
        moved = cases_asked_otherwise(suite.resolve(old.case_set), suite.by_id, edits)
        before_edit = [run for run in store.runs() if run.set_fingerprint != suite.fingerprint]
        for run in before_edit[-_RECENT_RUNS:]:
            for case, one in stored_tally(store, run).cases.items():
                if case in moved and (one.failed or one.never_ship):
                    failing[case] = f"{max(one.failed, one.never_ship)} of {count(one.ran, 'trial')} in run {run.id}"
    return failing


def _regrade_since(session: Session, old: SetVersion) -> list[RegradedRun]:
    def was_on_old_set(run: Run) -> bool:
        return run.set_version == old.version or (not run.set_version and run.started >= old.at)

    regraded = []
    with store_if_any(session.suite.folder) as store:
        if store is None:
            return []
        for run in without_regraded([run for run in store.runs() if was_on_old_set(run)]):
            again = grade_again(session, store, run, run_context_of(session, store, store.run_context(run).agent))
            regraded.append(RegradedRun(RunSummary.of(run), RunSummary.of(again.run), again.tally.marks[MISSING]))
    return regraded


def history(suite: StrPath = ".") -> HistoryResult:
    """Each version of the set: who changed what, why, and who reviewed it. Retired cases are kept whole."""
    record = RecordFolder(suite_file(suite).parent)
    if (lock := record.read(LOCK, Lock)) is None:
        raise TruebarError("The set has no history yet. `truebar freeze` makes version 1.")
    every = [versions.read_version(record, number) for number in range(1, lock.version + 1)]
    owed = replacements_owed([edit for version in every for edit in version.edits])
    return HistoryResult(versions=[VersionSummary.of(version) for version in every], replacements_owed=owed)
