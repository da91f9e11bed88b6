"""What a verdict rests on besides its trials, read from the suite and its record."""

from datetime import UTC, datetime

from truebar.store.runs import RunStore
from truebar.types import AgentVersion, RunContext
from truebar.workflows.session import Session


def run_context_of(session: Session, store: RunStore, agent: AgentVersion) -> RunContext:
    suite, record = session.suite, session.record
    run_context = RunContext(agent, suite.fingerprint)
    notes = []
    if session.judge:
        from truebar.gate.proof import spot_check_notes
        from truebar.workflows.proof import stored_proof

        run_context.judge = stored_proof(suite, record)
        notes += spot_check_notes(run_context.judge, session.judge.settings.spot_check_days, datetime.now(UTC))
    if suite.config.requires or record.folder.exists():
        from truebar.curation.versions import LOCK, Lock, lock_status
        from truebar.workflows.baseline import baseline_for

        run_context.set_version, lock_holds = lock_status(suite, record)
        run_context.baseline, holds = baseline_for(session, store)
        run_context.holds = (*lock_holds, *holds)
        if run_context.set_version and (lock := record.read(LOCK, Lock)) and lock.fingerprint != suite.fingerprint:
            notes.append("A new regression case is not under the lock yet. `truebar freeze` puts it there.")
    if not suite.config.regressions and (suite.folder / "regressions.yaml").exists():
        notes.append("regressions.yaml was not run. Name it in the suite: `regressions: regressions.yaml`.")
    run_context.notes = tuple(notes)
    return run_context
