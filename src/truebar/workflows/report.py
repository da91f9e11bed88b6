"""`report`: stored runs, read back."""

from truebar.errors import TruebarError, suggest
from truebar.reporting.results.report import Report
from truebar.reporting.results.runs import RunList, RunSummary, Transcripts
from truebar.store.runs import open_store
from truebar.suite.reading import suite_file
from truebar.types import StrPath
from truebar.workflows.stored_runs import stored_evaluation


def report(run: str | None = None, *, suite: StrPath = ".") -> Report:
    """The stored verdict of a run, by default the latest. Today's suite plays no part."""
    with open_store(suite_file(suite).parent) as store:
        return Report.of(stored_evaluation(store, store.find(run)), store.suite_folder)


def runs(*, suite: StrPath = ".") -> RunList:
    """Every stored run, the latest first."""
    with open_store(suite_file(suite).parent) as store:
        return RunList(runs=[RunSummary.of(run) for run in reversed(store.runs())])


def transcripts(case: str, run: str | None = None, *, suite: StrPath = ".", holdout: bool = False) -> Transcripts:
    """Each attempt at one case: what was said, called and changed. The exit code is the run's."""
    with open_store(suite_file(suite).parent) as store:
        whole = stored_evaluation(store, store.find(run))
        if case not in whole.tally.cases:
            raise TruebarError(f"Run {whole.run.id} has no case `{case}`. {suggest(case, whole.tally.cases)}")
        planned, trials = whole.tally.cases[case].case, list(store.trials(whole.run, [case]))
    if planned.holdout and not holdout:
        raise TruebarError(
            f"`{case}` is held out, so that nobody tunes the agent to it. To look anyway, add --holdout."
        )
    return Transcripts.of(whole, store.suite_folder, case=planned, transcripts=trials)
