"""Drift: whether the pass rate slides over full runs that compare. It is reported, and changes no verdict."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from heapq import nlargest
from itertools import pairwise
from math import fsum
from typing import Literal

from msgspec import Struct

from truebar.gate.pooling import graded_counts, is_full_and_fresh
from truebar.gate.tally import Tally
from truebar.stats.trend import downward_trend
from truebar.suite.keys import grading_key
from truebar.types import CaseDrift, Drift, DriftChange, Run, Scores
from truebar.wording import some

FEWEST_RUNS, MOST_RUNS = 5, 30
# Of one look. A look after each of 30 runs then stays within 5%: see benchmarks/drift_simulation.py.
LEVEL = 0.001
_MOST_CASES = 5


class RunCounts(Struct):
    """A run's results by case, in the order of the ids. A crash is a failure, and any other error is left out.

    `keys` fingerprint what each case asks and how it is graded. Once they are put `on` another run's cases, `lacked`
    has the places of the cases that this run did not have, and `retired` the keys of those that only it had.
    """

    cases: list[str]
    passes: list[int]
    trials: list[int]
    held_out: list[str] = []
    keys: list[str] = []
    lacked: list[int] = []
    retired: list[str] = []

    @classmethod
    def of_tally(cls, tally: Tally) -> "RunCounts":
        graded = sorted(tally.graded, key=lambda one: one.case.id)
        trials = [one.passed + one.failed + (len(one.problems.crashes) if one.problems else 0) for one in graded]
        held_out = [one.case.id for one in graded if one.case.holdout]
        keys = [grading_key(one.case, tally.plan.graders) for one in graded]
        return cls([one.case.id for one in graded], [one.passed for one in graded], trials, held_out, keys)

    @classmethod
    def of_scores(cls, scores: Scores) -> "RunCounts":
        cases = sorted(scores.cases)
        counts = [graded_counts(scores.cases[case][1]) for case in cases]
        passes, trials = [passes for passes, _ in counts], [trials for _, trials in counts]
        return cls(cases, passes, trials, list(scores.held_out), [scores.cases[case][0] for case in cases])

    def on(self, later: "RunCounts") -> "RunCounts | None":
        """These results, by the cases of a later run. None if a case was edited between the two, or none is shared."""
        if (self.cases, self.keys) == (later.cases, later.keys):
            return self
        here, there = (dict(zip(one.cases, one.keys, strict=True)) for one in (self, later))
        same = {case: place for place, case in enumerate(self.cases) if there.get(case) == here[case]}
        others: dict[str, list[int]] = {}
        for place, case in enumerate(self.cases):
            if case not in same:
                others.setdefault(here[case], []).append(place)
        for case, key in there.items():
            if case not in same and others.get(key):  # it was renamed
                same[case] = others[key].pop(0)
        gone = [place for places in others.values() for place in places]
        if not same or any(self.cases[place] in there and self.cases[place] not in same for place in gone):
            return None
        places, held_out = [same.get(case) for case in later.cases], set(self.held_out)
        return RunCounts(
            cases=later.cases,
            passes=[0 if place is None else self.passes[place] for place in places],
            trials=[0 if place is None else self.trials[place] for place in places],
            held_out=[case for case, place in same.items() if self.cases[place] in held_out],
            keys=later.keys,
            lacked=[index for index, place in enumerate(places) if place is None],
            retired=[self.keys[place] for place in gone],
        )


Window = list[tuple[Run, RunCounts]]
CountsOf = Callable[[Run], RunCounts | None]


def _line(run: Run) -> tuple[str, ...]:
    """Runs compare only where this is the same. Another branch's runs are of other work."""
    return run.suite, run.branch, run.chosen_agent


def _set_of(run: Run) -> tuple[str, ...]:
    return run.set_fingerprint, run.grading


def _reads_alike(run: Run, last: Run) -> bool:
    return all(last.set_files.get(name, content) == content for name, content in run.set_files.items())


def _before(last: Run, runs: Iterable[Run]) -> list[Run]:
    """The full runs that led up to this one, the latest first."""
    earlier = (run for run in runs if run.clock <= last.clock and run.origin != last.origin)
    found = {run.id: run for run in earlier if _line(run) == _line(last) and is_full_and_fresh(run)}
    return sorted(found.values(), key=lambda run: (run.clock, run.started))[::-1]


def window_of(last: Run, runs: Iterable[Run], counts_of: CountsOf) -> Window:
    """The runs that compare with this one, on its cases and ending with it. It is empty if they are too few.

    A run and its regrades count once, as last graded.
    """
    earlier = [run for run in _before(last, runs) if _reads_alike(run, last)]
    if len(earlier) + 1 < FEWEST_RUNS or not (today := counts_of(last)):
        return []
    found, other_sets = {last.origin: (last, today)}, set()
    for run in earlier:
        if len(found) == MOST_RUNS:
            break
        if run.origin in found or _set_of(run) in other_sets or not (counts := counts_of(run)):
            continue
        if shared := counts if _set_of(run) == _set_of(last) else counts.on(today):
            found[run.origin] = run, shared
        else:
            other_sets.add(_set_of(run))
    return list(found.values())[::-1] if len(found) >= FEWEST_RUNS else []


def latest_window(runs: list[Run], branch_here: Callable[[], str], counts_of: CountsOf) -> Window:
    """The latest runs that are enough to test: of the branch that is checked out, or else of the one with the most."""
    full = sorted(filter(is_full_and_fresh, runs), key=lambda run: (run.clock, run.started))
    sizes = Counter(run.branch for run in full)
    ends = {(*_line(run), *_set_of(run)): run for run in full if sizes[run.branch] >= FEWEST_RUNS}.values()
    here = branch_here() if len({run.branch for run in ends}) > 1 else None

    def preference(last: Run) -> tuple[bool, bool, int, float, str]:
        return not last.chosen_agent, last.branch == here, sizes[last.branch], last.clock, last.started

    windows = (window_of(last, full, counts_of) for last in sorted(ends, key=preference, reverse=True))
    return next(filter(None, windows), [])


def ended_slide(last: Run, runs: list[Run], window: Window, counts_of: CountsOf) -> Drift | None:
    """A slide in results that an edit of the set has lately taken out of the `window`, which ends with `last`."""
    whole = {run.origin for run, counts in window if not counts.retired}
    by_origin: dict[str, Run] = {}
    for run in _before(last, runs):
        by_origin.setdefault(run.origin, run)
    tried = set()
    for run in list(by_origin.values())[: FEWEST_RUNS - 1]:
        is_on_this_set = _set_of(run) == _set_of(last) and _reads_alike(run, last)
        if is_on_this_set or run.origin in whole or _set_of(run) in tried:
            continue
        tried.add(_set_of(run))
        if (found := drift_over(window_of(run, runs, counts_of))) and found.sliding:
            return found
    return None


def drift_over(window: Window) -> Drift | None:
    """None where too few of the runs have a result."""
    found = _tested(window)
    # A slide in new cases alone would be drowned by the runs from before they came.
    since = [(run, counts) for run, counts in window if not counts.lacked]
    if found and not found.sliding and len(since) < len(window) and (lately := _tested(since)) and lately.sliding:
        return lately
    return found


def _tested(window: Window) -> Drift | None:
    window = [(run, counts) for run, counts in window if counts.cases == window[-1][1].cases and any(counts.trials)]
    if len(window) < FEWEST_RUNS:
        return None
    runs, counts = [run for run, _ in window], [one for _, one in window]
    p_value = downward_trend([one.passes for one in counts], [one.trials for one in counts])
    third = round(len(runs) / 3)
    totals = _totals(counts)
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
        added=len({place for one in counts for place in one.lacked}),
        retired=len({key for one in counts for key in one.retired}),
    )


def _totals(counts: list[RunCounts]) -> list[tuple[float, int]]:
    """Each run's passes and trials. A case that it lacked counts at its usual rate, so adding one moves no rate."""
    rates = _case_rates(counts) if any(one.lacked for one in counts) else []
    totals = []
    for one in counts:
        usual = [(rate, counts[-1].trials[place]) for place in one.lacked if (rate := rates[place]) is not None]
        passes = sum(one.passes) + fsum(rate * trials for rate, trials in usual)
        totals.append((passes, sum(one.trials) + sum(trials for _, trials in usual)))
    return totals


def _rate(totals: list[tuple[float, int]]) -> float:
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
