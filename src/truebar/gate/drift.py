"""Drift: whether the pass rate slides over full runs that compare. It is reported, and changes no verdict."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from heapq import nlargest
from itertools import pairwise
from math import fsum
from typing import Literal

from msgspec import Struct

from truebar.gate.pooling import graded_counts
from truebar.gate.tally import Tally
from truebar.stats.trend import downward_trend
from truebar.types import CaseDrift, Drift, DriftChange, ReasonCode, Run, Scores
from truebar.wording import some

FEWEST_RUNS, MOST_RUNS = 5, 30
# Of one look. A look after each of 30 runs then stays within 5%: see benchmarks/drift_simulation.py.
LEVEL = 0.001
_MOST_CASES = 5


class RunCounts(Struct):
    """A run's results by case, in the order of the ids. A crash is a failure, and any other error is left out."""

    cases: list[str]
    passes: list[int]
    trials: list[int]
    held_out: list[str] = []

    @classmethod
    def of_tally(cls, tally: Tally) -> "RunCounts":
        graded = sorted(tally.graded, key=lambda one: one.case.id)
        trials = [one.passed + one.failed + (len(one.problems.crashes) if one.problems else 0) for one in graded]
        held_out = [one.case.id for one in graded if one.case.holdout]
        return cls([one.case.id for one in graded], [one.passed for one in graded], trials, held_out)

    @classmethod
    def of_scores(cls, scores: Scores) -> "RunCounts":
        cases = sorted(scores.cases)
        counts = [graded_counts(scores.cases[case][1]) for case in cases]
        return cls(cases, [passes for passes, _ in counts], [trials for _, trials in counts], list(scores.held_out))


def is_full_and_fresh(run: Run) -> bool:
    """A quick run chooses its trials by their results, and a replayed one repeats another run's."""
    if not (run.outcome and run.was_whole) or run.replayed or run.forecast or run.variant:
        return False
    return all(reason.code is not ReasonCode.INCOMPLETE for reason in run.outcome.decision.reasons)


def _series(run: Run) -> tuple[str, ...]:
    """Runs compare only where this is the same. Another branch's runs are of other work."""
    return run.suite, run.branch, run.chosen_agent, run.set_fingerprint, run.grading


def window_of(last: Run, runs: Iterable[Run]) -> list[Run]:
    """The runs that compare with this one, ending with it. A run and its regrades count once, as last graded."""

    def compares(run: Run) -> bool:
        if run.clock > last.clock or _series(run) != _series(last) or not is_full_and_fresh(run):
            return False
        return all(last.set_files.get(name, content) == content for name, content in run.set_files.items())

    by_origin = {run.origin: run for run in sorted(filter(compares, runs), key=lambda run: run.started)}
    by_origin.pop(last.origin, None)
    return [*sorted(by_origin.values(), key=lambda run: run.clock), last][-MOST_RUNS:]


def latest_window(runs: list[Run], branch_here: Callable[[], str]) -> list[Run]:
    """The latest runs that are enough to test: of the branch that is checked out, or else of the one with the most."""
    full = sorted(filter(is_full_and_fresh, runs), key=lambda run: (run.clock, run.started))
    series: dict[tuple[str, ...], list[Run]] = {}
    for run in full:
        series.setdefault(_series(run), []).append(run)
    windows = [found for alike in series.values() if len(found := window_of(alike[-1], alike)) >= FEWEST_RUNS]
    here = branch_here() if len({window[-1].branch for window in windows}) > 1 else None
    sizes = Counter(run.branch for run in full)

    def preference(window: list[Run]) -> tuple[float, ...]:
        last = window[-1]
        return not last.chosen_agent, last.branch == here, sizes[last.branch], last.clock

    return max(windows, key=preference, default=[])


def drift_over(window: list[tuple[Run, RunCounts]]) -> Drift | None:
    """None where too few of the runs have a result."""
    window = [(run, counts) for run, counts in window if counts.cases == window[-1][1].cases and any(counts.trials)]
    if len(window) < FEWEST_RUNS:
        return None
    runs, counts = [run for run, _ in window], [one for _, one in window]
    p_value = downward_trend([one.passes for one in counts], [one.trials for one in counts])
    third = round(len(runs) / 3)
    totals = [(sum(one.passes), sum(one.trials)) for one in counts]
    before, after = _rate(totals[:third]), _rate(totals[-third:])
    sliding = p_value <= LEVEL and after < before
    changes = [
        DriftChange(runs[index].id, kind, what, _rate(totals[:index]), _rate(totals[index:]))
        for index, kind, what in sorted(_changes(runs))
    ]
    return Drift(
        sliding=sliding,
        p_value=p_value,
        before=before,
        after=after,
        runs=[run.id for run in runs],
        branch=runs[-1].branch,
        set_version=runs[-1].set_version,
        set_fingerprint=runs[-1].set_fingerprint,
        changes=changes,
        cases=_slid_most(counts[:third], counts[-third:]) if sliding else [],
    )


def _rate(totals: list[tuple[int, int]]) -> float:
    return fsum(passes for passes, _ in totals) / sum(trials for _, trials in totals)


def _changes(runs: list[Run]) -> Iterator[tuple[int, Literal["agent", "model"], str]]:
    for index, (old, new) in enumerate(pairwise(runs), 1):
        if old.tested and new.tested and (changed := new.tested.changes_since(old.tested)):
            yield index, "agent", some(changed, 2)
    replied = [(index, sorted(run.models)) for index, run in enumerate(runs) if run.models]
    for (_, old_models), (index, models) in pairwise(replied):
        if models != old_models:
            yield index, "model", f"{some(old_models, 2)} → {some(models, 2)}"


def _slid_most(early: list[RunCounts], late: list[RunCounts]) -> list[CaseDrift]:
    """A held-out case is not named, so that nobody tunes the agent to it."""
    held_out = {case for counts in (*early, *late) for case in counts.held_out}
    slid = (
        CaseDrift(case, before, after)
        for case, before, after in zip(late[-1].cases, _case_rates(early), _case_rates(late), strict=True)
        if before is not None and after is not None and after < before and case not in held_out
    )
    return nlargest(_MOST_CASES, slid, key=lambda one: one.before - one.after)


def _case_rates(runs: list[RunCounts]) -> list[float | None]:
    passes = map(sum, zip(*(counts.passes for counts in runs), strict=True))
    trials = map(sum, zip(*(counts.trials for counts in runs), strict=True))
    return [passed / made if made else None for passed, made in zip(passes, trials, strict=True)]
