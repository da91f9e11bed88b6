"""`report`: stored runs, read back."""

from truebar.errors import TruebarError, suggest
from truebar.reporting.results.report import Report
from truebar.reporting.results.runs import RunList, RunSummary, Transcripts
from truebar.types import StrPath
from truebar.workflows.ledger import open_ledger
from truebar.workflows.stored_runs import evaluation_today


def report(run: str | None = None, *, suite: StrPath = ".") -> Report:
    """The stored verdict of a run, by default the latest. Only a failure of the same agent that stays can change it."""
    with open_ledger(suite) as ledger:
        evaluation = evaluation_today(ledger, ledger.find(run), suite)
        evaluation.run_context.notes = (*ledger.notes_on_latest(), *evaluation.run_context.notes)
        return Report.of(evaluation, ledger.store.suite_folder)


def runs(*, suite: StrPath = ".") -> RunList:
    """Every run in the store and in the history, the latest first, and their drift."""
    from truebar.workflows.drift import latest_drift

    with open_ledger(suite) as ledger:
        every = ledger.runs() or [ledger.find()]  # which says that there is none
        summaries, notes = [RunSummary.of(run) for run in reversed(every)], [hold.seen for hold in ledger.holds]
        drift, ended_slide = latest_drift(ledger, every)
        return RunList(runs=summaries, notes=notes, drift=drift, ended_slide=ended_slide)


def transcripts(case: str, run: str | None = None, *, suite: StrPath = ".", holdout: bool = False) -> Transcripts:
    """Each attempt at one case: what was said, called and changed. The exit code is the run's."""
    with open_ledger(suite) as ledger:
        store, whole = ledger.store, evaluation_today(ledger, ledger.find(run), suite)
        if case not in whole.tally.cases:
            raise TruebarError(f"Run {whole.run.id} has no case `{case}`. {suggest(case, whole.tally.cases)}")
        planned, trials = whole.tally.cases[case].case, list(store.trials(whole.run, [case]))
    if planned.holdout and not holdout:
        raise TruebarError(
            f"`{case}` is held out, so that nobody tunes the agent to it. To look anyway, add --holdout."
        )
    for trial in trials:
        trial.attempt.replies = ()  # the exchanges hold the same, in a form that can be read
    return Transcripts.of(whole, store.suite_folder, case=planned, transcripts=trials)
