"""What a verdict rests on besides its trials, read from the suite, its record and the other runs."""

from datetime import UTC, datetime
from math import inf

from truebar.gate.standing import open_failures
from truebar.types import AgentVersion, Run, RunContext
from truebar.workflows.excuses import Excuses
from truebar.workflows.ledger import Ledger
from truebar.workflows.past import IsThisAgent, earlier_models, past_of
from truebar.workflows.session import Session


def run_context_of(
    session: Session, ledger: Ledger, agent: AgentVersion, is_this_agent: IsThisAgent | None = None, before: float = inf
) -> RunContext:
    """`is_this_agent` is for an agent on disk, of which more is known than its version.

    Its trials began at `before`.
    """
    suite, record = session.suite, session.record
    run_context = RunContext(agent, suite.fingerprint)
    notes = []
    if session.judge:
        from truebar.gate.proof import spot_check_notes
        from truebar.workflows.proof import stored_proof

        run_context.judge = stored_proof(suite, record)
        notes += spot_check_notes(run_context.judge, session.judge.settings.spot_check_days, datetime.now(UTC))
    if suite.config.requires or record.folder.exists():
        from truebar.workflows.baseline import baseline_for
        from truebar.workflows.locking import check_lock

        run_context.baseline, holds = baseline_for(session, ledger)
        run_context.holds = tuple(holds)
        notes += check_lock(session, ledger, run_context)
    run_context.earlier_models = earlier_models(ledger, agent.name, run_context.baseline, before)
    excuses = Excuses(ledger, session)
    standing, to_clear = open_failures(
        past_of(ledger), suite.cases, suite.plan.graders, is_this_agent or agent.is_same_as, before, excuses
    )
    run_context.standing, run_context.to_clear = tuple(standing), () if agent.imported else tuple(to_clear)
    run_context.holds += tuple(ledger.holds)
    if not suite.config.regressions and (suite.folder / "regressions.yaml").exists():
        notes.append("regressions.yaml was not run. Name it in the suite: `regressions: regressions.yaml`.")
    run_context.notes = tuple(notes)
    return run_context


def context_for_regrade(session: Session, ledger: Ledger, source: Run) -> RunContext:
    return run_context_of(session, ledger, source.tested or ledger.store.run_context(source).agent, before=source.clock)
