"""`regrade`: stored trials under today's suite."""

from truebar.reporting.results.report import Report
from truebar.store.runs import open_store
from truebar.types import StrPath
from truebar.workflows.regrading import grade_again
from truebar.workflows.run_context import run_context_of
from truebar.workflows.session import open_session


def regrade(
    run: str | None = None, *, suite: StrPath = ".", rubric: StrPath | None = None, progress: bool = True
) -> Report:
    """Grade a stored run by today's suite, as a new run. The agent is not called.

    `rubric` is a file to try in place of the suite's own.
    """
    with open_session(suite, progress, rubric) as session, open_store(session.suite.folder) as store:
        source = store.find(run)
        run_context = run_context_of(session, store, store.run_context(source).agent)
        return Report.of(grade_again(session, store, source, run_context), session.suite.folder)
