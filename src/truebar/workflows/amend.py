"""`freeze`, `amend` and `history`: a set changes only under review."""

from collections.abc import Iterable
from contextlib import suppress

from msgspec.structs import replace

from truebar.curation.edits import Edit, cases_asked_otherwise, replacements_owed
from truebar.curation.lock import Lock, SetVersion
from truebar.curation.versions import edits_since, save_version, set_in_force
from truebar.errors import TruebarError, suggest
from truebar.gate.standing import is_asked_alike, on_todays_cases
from truebar.gate.tally import MISSING
from truebar.reporting.results.runs import RunSummary
from truebar.reporting.results.versions import AmendResult, FreezeResult, HistoryResult, RegradedRun, VersionSummary
from truebar.store.record import LOCK, WARNINGS, RecordFolder
from truebar.store.runs import now
from truebar.suite.editing import require
from truebar.suite.model import Suite
from truebar.suite.reading import read_suite, suite_file
from truebar.types import Run, Stored, StrPath, Verbatim
from truebar.values import digest
from truebar.wording import count, some
from truebar.workflows.ledger import Ledger, open_ledger, runs_named
from truebar.workflows.locking import adopt, opened_so_far
from truebar.workflows.past import opened_by_set, past_of
from truebar.workflows.regrading import grade_again
from truebar.workflows.reviews import review_of
from truebar.workflows.run_context import context_for_regrade
from truebar.workflows.session import Session, open_session
from truebar.workflows.stored_runs import without_regraded

_RECENT_RUNS = 3
# These are in no case's own text, and can change how any trial goes.
_AROUND_EVERY_CASE = ("stand-ins", "setup", "recordings", "file")


class AmendWarning(Stored):
    """Cases that had just failed when they were edited, kept so that the reviewer's clone is warned too."""

    after: Verbatim[tuple[str, ...]]
    just_failed: dict[str, str]


def freeze(suite: StrPath = ".") -> FreezeResult:
    """Lock the set as version 1. From then on an edit holds the gate until `amend` accepts it."""
    with open_session(suite) as session, open_ledger(session.suite) as ledger, (record := session.record).changing():
        loaded, lock, opened = session.suite, Lock(record), opened_so_far(session, ledger)
        was_frozen = "lock" in loaded.config.requires or any((record.folder / "versions").glob("2[.-]*json"))
        if lock.missing or (was_frozen and not lock.heads):
            raise TruebarError(
                f"The set has been frozen before, and record/{lock.missing or f'{LOCK}/'} is missing. Restore it from "
                f"git. To begin a new history, take `lock` out of `requires`, and move record/{LOCK} and "
                "record/versions aside."
            )
        if not lock.heads:
            save_version(loaded, lock, SetVersion(1, now(), loaded.case_set), opened)
        # A kill can come between the lock and `requires`, and putting it back needs no review.
        require(loaded.path, "lock")
        loaded.config.requires += ("lock",)
        if lock.heads and (edits := edits_since(loaded, lock, opened)):
            raise TruebarError(f"The set is frozen, with edits pending: {some(map(str, edits))}. Use `truebar amend`.")
        adopt(session, ledger)
    return FreezeResult(
        version=len(lock.versions) if lock.heads else 1,
        set_fingerprint=loaded.fingerprint,
        cases=len(loaded.case_set.cases),
        suite_file=loaded.path.name,
    )


def amend(
    suite: StrPath = ".",
    *,
    by: str = "",
    reviewer: str = "",
    reason: str = "",
    clear: Iterable[str] = (),
    shown: str = "",
    progress: bool = True,
) -> AmendResult:
    """Show the pending edits. With an author, another person's review and a reason, accept them as a new version.

    `clear` names cases whose past failures the review sets aside, though the case stays as it is. `shown` is the
    `fingerprint` of what the reviewer saw, and nothing else is then accepted.
    """
    clear = [clear] if isinstance(clear, str) else list(clear)
    if (review := review_of(by, reviewer, reason)) is None:
        with open_ledger(written := read_suite(suite)) as ledger:
            lock = _frozen(ledger.record)
            return _with_warning_kept(_pending(written, ledger, lock, opened_by_set(written, ledger), clear), lock)
    with open_session(suite, progress) as session, open_ledger(session.suite, create=True) as ledger:
        loaded, opened = session.suite, opened_so_far(session, ledger)
        with session.record.changing():
            lock = _frozen(session.record)
            pending = _pending(loaded, ledger, lock, opened, clear)
            if shown and shown != pending.fingerprint:
                raise TruebarError("The edits or their warning have changed since they were shown. Review them again.")
            if not pending.edits:
                raise TruebarError(f"There is nothing to accept: the set is as version {pending.version} left it.")
            said = review.by, review.reviewer, review.reason
            new = SetVersion(
                pending.version + 1, now(), loaded.case_set, *said, pending.edits, tuple(pending.just_failed)
            )
            if not any(edit.part in ("check", "stand-ins") for edit in pending.edits):
                opened |= dict.fromkeys(lock.opened, "")
            save_version(loaded, lock, new, opened, _forgiven(session, ledger, pending, clear))
            ledger.accept_loss()
            ledger.keep_receipt()
        accepted = replace(pending, accepted=True, version=new.version)
        try:
            return replace(accepted, regraded=_regrade_since(session, ledger, lock))
        except TruebarError as error:  # the amendment stands
            return replace(accepted, why_not_regraded=str(error))


def _frozen(record: RecordFolder) -> Lock:
    if not (lock := Lock(record)).heads:
        raise TruebarError("The set is not frozen, so it can be edited freely. `truebar freeze` locks it.")
    if lock.missing:
        raise TruebarError(f"record/{lock.missing} is missing. Restore it from git.")
    return lock


def _pending(suite: Suite, ledger: Ledger, lock: Lock, opened: dict[str, str], clear: list[str]) -> AmendResult:
    """How the suite differs from the version in force."""
    edits = edits_since(suite, lock, opened)
    old_cases = suite.resolve(set_in_force(suite, lock)) if edits else suite.cases
    past = past_of(ledger)
    failed = {case.id: one for one, case in on_todays_cases(past, old_cases, {})}
    for case in clear:
        if case not in failed:
            raise TruebarError(f"--clear: no failure of `{case}` is on record. {suggest(case, failed)}")
        edits.append(Edit("past failures of", case, "removed"))
    moved = cases_asked_otherwise(old_cases, suite.by_id, edits) | set(clear) if edits else set()
    is_all_moved = any(edit.part in _AROUND_EVERY_CASE for edit in edits)
    warned = {case.id for case in old_cases} if is_all_moved else moved
    cleared, graders = _cleared_under_review(ledger, lock), suite.graders(())
    staying = {
        case.id: one
        for one, case in on_todays_cases(past, suite.cases, graders)
        if case.id in warned and one.key not in cleared and is_asked_alike(one.failure, case, graders)
    }
    uncleared = {case: one for case, one in failed.items() if case in moved and one.key not in cleared}
    just_failed = {case: f"in run {one.run}" for case, one in (uncleared | staying).items()}
    for warning in ledger.record.entries(WARNINGS, AmendWarning):
        if not set(warning.after).isdisjoint(head.id for head in lock.heads):
            just_failed |= {case: failure for case, failure in warning.just_failed.items() if case in warned}
    if ledger.lost and suite.config.history:
        edits.append(Edit("the history's", runs_named(ledger.lost), "removed"))
    just_failed |= _failed_lately(suite, ledger, moved) if moved else {}
    files = suite.workspace.hashes(edit.name for edit in edits if edit.part == "file")
    heads = [head.id for head in lock.heads]
    return AmendResult(
        edits=edits,
        just_failed=just_failed,
        still_failed=[case for case in staying if case not in clear],
        replacements_owed=replacements_owed(edits),
        accepted=False,
        version=len(lock.versions),
        regraded=[],
        why_not_regraded=None,
        fingerprint=digest([suite.fingerprint, heads, files, list(map(str, edits)), sorted(just_failed)]),
    )


def _cleared_under_review(ledger: Ledger, lock: Lock) -> set[str]:
    """A failure that was cleared only with the pending edits is still the reviewer's business."""
    runs = [run for run in (*ledger.store.runs(), *ledger.alerts) if run.cleared]
    since = lock.read(lock.versions[-1]).at if runs else ""
    return {key for run in runs if run.set_version or run.started < since for key in run.cleared}


def _failed_lately(suite: Suite, ledger: Ledger, moved: set[str]) -> dict[str, str]:
    failing = {}
    before_edit = [run for run in ledger.runs() if run.set_fingerprint != suite.fingerprint or run.set_version]
    for run in before_edit[-_RECENT_RUNS:]:
        for case, (failed, ran) in ledger.store.failures_by_case(ledger.find(run.id), moved).items():
            failing[case] = f"{failed} of {count(ran, 'trial')} in run {run.id}"
    return failing


def _with_warning_kept(pending: AmendResult, lock: Lock) -> AmendResult:
    heads, record = tuple(head.id for head in lock.heads), lock.record
    kept = {case for one in record.entries(WARNINGS, AmendWarning) if one.after == heads for case in one.just_failed}
    if pending.just_failed.keys() - kept:
        with suppress(TruebarError, OSError), record.changing():  # a reviewer's copy may be read-only
            record.add(WARNINGS, [AmendWarning(heads, pending.just_failed)])
    return pending


def _forgiven(session: Session, ledger: Ledger, pending: AmendResult, clear: list[str]) -> list[str]:
    """The failures that the reviewer was warned of, and whose rule or input this amendment takes away."""
    graders = session.suite.plan.graders
    return [
        one.key
        for one, case in on_todays_cases(past_of(ledger), session.suite.cases, graders)
        if case.id in clear or (case.id in pending.just_failed and not is_asked_alike(one.failure, case, graders))
    ]


def _regrade_since(session: Session, ledger: Ledger, old: Lock) -> list[RegradedRun]:
    number, fingerprints = len(old.versions), {head.fingerprint for head in old.heads}
    since = old.read(old.versions[-1]).at

    def was_on_old_set(run: Run) -> bool:
        is_a_draft = not run.set_version and run.started >= since
        return run.set_version == number or run.set_fingerprint in fingerprints or is_a_draft

    regraded = []
    for run in without_regraded([run for run in ledger.store.runs() if was_on_old_set(run)]):
        again = grade_again(session, ledger, run, context_for_regrade(session, ledger, run))
        regraded.append(RegradedRun(RunSummary.of(run), RunSummary.of(again.run), again.tally.marks[MISSING]))
    return regraded


def history(suite: StrPath = ".") -> HistoryResult:
    """Each version of the set: who changed what, why, and who reviewed it. Retired cases are kept whole."""
    if not (lock := Lock(RecordFolder(suite_file(suite).parent))).heads:
        raise TruebarError("The set has no history yet. `truebar freeze` makes version 1.")
    every = [replace(lock.read(entry), version=number) for number, entry in enumerate(lock.versions, 1)]
    owed = replacements_owed([edit for version in every for edit in version.edits])
    return HistoryResult(versions=[VersionSummary.of(version) for version in every], replacements_owed=owed)
