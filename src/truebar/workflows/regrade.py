"""`regrade`: stored trials under today's suite."""

from truebar.gate.flips import flips_between
from truebar.reporting.results.report import Report
from truebar.types import StrPath
from truebar.workflows.ledger import open_ledger
from truebar.workflows.regrading import grade_again
from truebar.workflows.run_context import context_for_regrade
from truebar.workflows.session import open_session
from truebar.workflows.stored_runs import stored_tally


def regrade(
    run: str | None = None, *, suite: StrPath = ".", rubric: StrPath | None = None, progress: bool = True
) -> Report:
    """Grade a stored run by today's suite, as a new run. The agent is not called.

    `rubric` is a file to try in place of the suite's own.
    """
    with open_session(suite, progress, rubric) as session, open_ledger(session.suite, create=True) as ledger:
        source = ledger.find(run)
        evaluation = grade_again(session, ledger, source, context_for_regrade(session, ledger, source), everything=True)
        evaluation.flips = flips_between(
            stored_tally(ledger.store, ledger.find(evaluation.run.parent)), evaluation.tally
        )
        return Report.of(evaluation, session.suite.folder)
