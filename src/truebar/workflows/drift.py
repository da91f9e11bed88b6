"""Drift, from the runs in the store and in the history."""

import zlib
from collections.abc import Mapping
from functools import partial

import msgspec

from truebar.errors import TruebarError
from truebar.gate.drift import (
    CountsOf,
    RunCounts,
    Window,
    drift_over,
    ended_slide,
    latest_window,
    window_of,
)
from truebar.gate.pooling import is_full_and_fresh
from truebar.gate.tally import Tally
from truebar.identity.git import checkout_of
from truebar.store.attempts import DamagedError
from truebar.store.runs import RunStore
from truebar.types import Drift, Run, RunContext
from truebar.workflows.ledger import Ledger, PackedScores
from truebar.workflows.stored_runs import stored_tally

_MOST_FETCHED = 500  # a machine that starts empty downloads this many of the history's runs, and no more


def latest_drift(ledger: Ledger, runs: list[Run]) -> tuple[Drift | None, Drift | None]:
    """For a list of the ledger's `runs`: their drift, and any slide that an edit of the set has cut short."""
    store, listed = ledger.store, {run.id for run in runs}
    pruned = ledger.latest_pruned(_MOST_FETCHED)
    every = [*(one.run for one in pruned if one.run.id not in listed), *runs]
    counts_of = _counts_in(store, [*pruned, *ledger.listed])
    window = latest_window(every, lambda: checkout_of(store.suite_folder)[1], counts_of)
    return _drift(window[-1][0], every, window, counts_of) if window else (None, None)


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
        runs, counts_of = [*(one.run for one in elsewhere), *local], _counts_in(store, elsewhere)
        run_context.drift, run_context.ended_slide = _drift(run, runs, window_of(run, runs, counts_of), counts_of)
        problems = [] if holds else [hold.seen for hold in ledger.holds]
    except TruebarError as error:
        problems = [str(error)]
    ledger.holds[:] = holds
    run_context.notes += tuple(f"Drift could not be tested over every run. {problem}" for problem in problems)
    if run_context.drift or run_context.ended_slide or problems:
        store.save(run, run_context)


def _drift(last: Run, runs: list[Run], window: Window, counts_of: CountsOf) -> tuple[Drift | None, Drift | None]:
    found = drift_over(window)
    return found, None if found and found.sliding else ended_slide(last, runs, window, counts_of)


def _counts_in(store: RunStore, elsewhere: list[PackedScores]) -> CountsOf:
    return partial(_counts, store, packed={one.run.id: one for one in elsewhere})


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
    return f"case-counts/{run.id}.{run.outcome.attempts if run.outcome else 0:012d}"
