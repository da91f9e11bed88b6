"""Reading runs back from the store."""

import threading
from contextvars import ContextVar

from truebar.gate.decision import with_standing_failures
from truebar.gate.evaluation import Evaluation
from truebar.gate.flips import flips_between
from truebar.gate.standing import open_failures
from truebar.gate.tally import Tally
from truebar.store.attempts import DamagedError
from truebar.store.runs import RunStore
from truebar.suite.model import Suite
from truebar.types import OpenFailure, Plan, Run, StrPath
from truebar.workflows.excuses import Excuses
from truebar.workflows.ledger import Ledger
from truebar.workflows.past import past_of
from truebar.workflows.session import Session

# The workbench opens the same few runs again and again, so it keeps their tallies, by the store's stamp.
kept_tallies: ContextVar[dict[object, Tally] | None] = ContextVar("truebar_kept_tallies", default=None)
_counting, _MOST_KEPT = threading.Lock(), 4


def without_regraded(runs: list[Run]) -> list[Run]:
    """Leaves out each run whose trials another of these has graded again."""
    parents = {run.parent for run in runs}
    return [run for run in runs if run.id not in parents]


def stored_tally(store: RunStore, run: Run, plan: Plan | None = None) -> Tally:
    if plan or (kept := kept_tallies.get()) is None:
        return _count(store, run, plan or store.plan(run))
    with _counting:
        stamp = store.stamp(run)
        tally = kept.pop(stamp) if stamp in kept else _count(store, run, store.plan(run))
        kept[stamp] = tally  # last, as the most recently used
        if len(kept) > _MOST_KEPT:
            del kept[next(iter(kept))]
    return tally


def _count(store: RunStore, run: Run, plan: Plan) -> Tally:
    tally = Tally(plan)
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
    if parent := store.get(run.parent):
        evaluation.flips = flips_between(stored_tally(store, parent), tally)
    return evaluation


def evaluation_today(ledger: Ledger, run: Run, suite: Session | Suite | StrPath) -> Evaluation:
    """The stored verdict, unless the same agent has since been seen to fail in a way that stays."""
    evaluation = stored_evaluation(ledger.store, run)
    plan, run_context = evaluation.plan, evaluation.run_context
    known = {failure.key for failure in run_context.standing} | {f.key.partition("@")[0] for f in run_context.to_clear}
    past, excuses = past_of(ledger), Excuses(ledger, suite)
    standing = open_failures(past, plan.cases, plan.graders, run_context.agent.is_same_as, 0, excuses)[0]
    if new := [failure for failure in standing if failure.key not in known and not _is_its_own(failure, evaluation)]:
        run_context.standing += tuple(new)
        evaluation.decision = with_standing_failures(evaluation.decision, evaluation.tally, run_context)
    return evaluation


def _is_its_own(failure: OpenFailure, evaluation: Evaluation) -> bool:
    one = evaluation.tally.cases[failure.case]
    return bool(one.never_ship) or (one.relapsed and not failure.never_ship)
