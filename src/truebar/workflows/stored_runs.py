"""Reading runs back from the store."""

from truebar.gate.evaluation import Evaluation
from truebar.gate.flips import flips_between
from truebar.gate.tally import Tally
from truebar.store.runs import DamagedError, RunStore
from truebar.types import Plan, Run


def without_regraded(runs: list[Run]) -> list[Run]:
    """Leaves out each run whose trials another of these has graded again."""
    parents = {run.parent for run in runs}
    return [run for run in runs if run.id not in parents]


def stored_tally(store: RunStore, run: Run, plan: Plan | None = None) -> Tally:
    tally = Tally(plan or store.plan(run))
    try:
        for case, number, grade in store.grades(run):
            tally.add(case, number, grade)
    except LookupError:
        raise DamagedError(f"run {run.id} holds a trial that it did not plan") from None
    if run.outcome and tally.attempts < run.outcome.attempts:
        raise DamagedError(f"run {run.id} has {tally.attempts:,} of its {run.outcome.attempts:,} trials")
    return tally


def stored_evaluation(store: RunStore, run: Run) -> Evaluation:
    tally = stored_tally(store, run)
    # A run that was killed, or is still going, has no verdict of its own yet.
    decision = run.outcome.decision if run.outcome and run.outcome.attempts == tally.attempts else None
    evaluation = Evaluation.of(run, store.run_context(run), tally, decision)
    if run.parent:
        evaluation.flips = flips_between(stored_tally(store, store.find(run.parent)), tally)
    return evaluation
