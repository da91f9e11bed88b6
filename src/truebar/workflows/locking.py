"""The lock, as a session sees it."""

from truebar.curation.lock import Lock
from truebar.curation.versions import adopt_additions, lock_status
from truebar.types import ReasonCode, RunContext
from truebar.workflows.ledger import Ledger
from truebar.workflows.past import opened_by_set
from truebar.workflows.session import Session


def opened_so_far(session: Session, ledger: Ledger) -> dict[str, str]:
    return opened_by_set(session.suite, ledger, session.suite.sightings.names("set"))


def check_lock(session: Session, ledger: Ledger, run_context: RunContext) -> list[str]:
    """Gives the context its version and the lock's holds, and returns any note.

    It may be asked again as more is seen.
    """
    suite, lock = session.suite, Lock(session.record)
    run_context.set_version, holds = lock_status(suite, lock, opened_so_far(session, ledger))
    others = (hold for hold in run_context.holds if hold not in holds and hold.code is not ReasonCode.UNREVIEWED_CHANGE)
    run_context.holds = (*holds, *others)
    if run_context.set_version and len(lock.heads) == 1 and lock.heads[0].fingerprint != suite.fingerprint:
        what = "The stand-ins are" if lock.heads[0].id.isdecimal() else "A new regression case is"
        return [f"{what} not under the lock yet. `truebar freeze` sees to that."]
    return []


def adopt(session: Session, ledger: Ledger) -> None:
    """Bring the record up to date with what needs no review."""
    adopt_additions(session.suite, session.record, opened_so_far(session, ledger))
    ledger.keep_receipt()
