"""Drift, from the runs in the store and in the history."""

import zlib
from collections.abc import Mapping

import msgspec

from truebar.errors import TruebarError
from truebar.gate.drift import FEWEST_RUNS, RunCounts, drift_over, is_full_and_fresh, latest_window, window_of
from truebar.gate.tally import Tally
from truebar.identity.git import checkout_of
from truebar.store.attempts import DamagedError
from truebar.store.runs import RunStore
from truebar.types import Drift, Run, RunContext
from truebar.workflows.ledger import Ledger, PackedScores
from truebar.workflows.stored_runs import stored_tally

_MOST_FETCHED = 500  # a machine that starts empty downloads this many of the history's runs, and no more


def latest_drift(ledger: Ledger, runs: list[Run]) -> Drift | None:
    """For a list of the ledger's `runs`."""
    store, listed = ledger.store, {run.id for run in runs}
    pruned = ledger.latest_pruned(_MOST_FETCHED)
    every = [*(one.run for one in pruned if one.run.id not in listed), *runs]
    window = latest_window(every, lambda: checkout_of(store.suite_folder)[1])
    return _drift(store, window, [*pruned, *ledger.listed])


def note_drift(ledger: Ledger, run: Run, run_context: RunContext, tally: Tally) -> None:
    """Keep with a run that has just ended the drift up to it. Nothing that goes wrong here reaches its verdict."""
    if not is_full_and_fresh(run):
        return
    store, holds = ledger.store, list(ledger.holds)
    local = store.runs()
    if all(one.id != run.id for one in local):  # Truebar's own working
        return
    _keep(store, run, RunCounts.of_tally(tally))
    try:
        elsewhere = [*ledger.latest_pruned(_MOST_FETCHED), *ledger.latest_shared(_MOST_FETCHED)]
        run_context.drift = _drift(store, window_of(run, [*(one.run for one in elsewhere), *local]), elsewhere)
        problems = [] if holds else [hold.seen for hold in ledger.holds]
    except TruebarError as error:
        problems = [str(error)]
    ledger.holds[:] = holds
    run_context.notes += tuple(f"Drift could not be tested over every run. {problem}" for problem in problems)
    if run_context.drift or problems:
        store.save(run, run_context)


def _drift(store: RunStore, window: list[Run], elsewhere: list[PackedScores]) -> Drift | None:
    if len(window) < FEWEST_RUNS:
        return None
    packed = {one.run.id: one for one in elsewhere}
    return drift_over([(run, counts) for run in window if (counts := _counts(store, run, packed))])


def _counts(store: RunStore, run: Run, packed: Mapping[str, PackedScores]) -> RunCounts | None:
    """A run's grades are read once at most."""
    if kept := store.from_history(_name(run)):
        return msgspec.json.decode(zlib.decompress(kept[_name(run)]), type=RunCounts)
    if (scores := packed.get(run.id)) and scores.run.outcome == run.outcome:
        return _keep(store, run, RunCounts.of_scores(scores.unpacked()))
    try:
        return _keep(store, run, RunCounts.of_tally(stored_tally(store, run))) if store.get(run.id) else None
    except DamagedError:  # its own report says so
        return None


def _keep(store: RunStore, run: Run, counts: RunCounts) -> RunCounts:
    store.keep_from_history({_name(run): zlib.compress(msgspec.json.encode(counts), 1)})
    return counts


def _name(run: Run) -> str:
    """Resuming a run adds attempts, and so gives it another name."""
    return f"counts/{run.id}.{run.outcome.attempts if run.outcome else 0:012d}"
