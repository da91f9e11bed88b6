"""What the test against the baseline rests on, where trials were replayed.

A trial that began with the baseline's replies shares its luck so far, so the two are a stratum of their own. If they
have the same result, that stratum says nothing. The other trials of a case are fresh, and are pooled.

A case whose baseline trials all had one result has shown no luck to share, so all its trials that differ are pooled.
As pairs, five passes that became five failures would be p = 1/32, where a fresh run gives 1/252.
"""

from collections.abc import Iterator
from typing import NamedTuple

from truebar.gate.tally import MISSING, CaseTally
from truebar.stats.paired import Pair
from truebar.types import Baseline

_PASSED = {"p": True, "f": False}


class PairedTrial(NamedTuple):
    """It is `whole` if the model's replies were the baseline's to the end."""

    number: int
    passed_before: bool
    mark: int
    whole: bool


def result_before(baseline: Baseline, case: str, number: int) -> tuple[str, bool | None]:
    """The run that the baseline has the case from, and whether this trial passed there, if it was graded."""
    run, letters = baseline.results.get(case, ("", ""))
    return run, _PASSED.get(letters[number - 1 : number])


def paired_trials(one: CaseTally, baseline: Baseline) -> Iterator[PairedTrial]:
    for number, pairing in (one.pairings or {}).items():
        run, passed_before = result_before(baseline, one.case.id, number)
        if pairing.baseline == run and passed_before is not None:
            yield PairedTrial(number, passed_before, one.marks[number - 1], pairing.whole)


def strata_of(
    cases: list[CaseTally], baseline: Baseline, against: tuple[int, ...], *, in_hand: bool = False
) -> dict[str, list[Pair]]:
    """For each case with a paired trial. Only the marks `against` are failures; `in_hand` leaves missing trials out."""
    found = {}
    for one in cases:
        if not (one.pairings and one.case.id in baseline.counts and (trials := list(paired_trials(one, baseline)))):
            continue
        (x, kx), size = baseline.counts[one.case.id], len(one.marks) - (one.marks.count(MISSING) if in_hand else 0)
        if x in (0, kx):
            trials = [trial for trial in trials if trial.whole]
        pairs = [Pair(trial.passed_before, 1, trial.mark not in against, 1) for trial in trials]
        passes = size - sum(map(one.marks.count, against))
        fresh = Pair(x - sum(p.x for p in pairs), kx - len(pairs), passes - sum(p.y for p in pairs), size - len(pairs))
        telling = [pair for pair, trial in zip(pairs, trials, strict=True) if pair.x != pair.y or not trial.whole]
        found[one.case.id] = telling + ([fresh] if fresh.kx and fresh.ky else [])
    return found


def is_all_replayed(cases: list[CaseTally], baseline: Baseline) -> bool:
    """Whether every trial that is compared had the baseline's replies to its end."""
    compared = (one for one in cases if one.case.id in baseline.counts)
    return all(sum(trial.whole for trial in paired_trials(one, baseline)) == one.ran for one in compared)


def changed_by_code(cases: list[CaseTally], baseline: Baseline, against: tuple[int, ...]) -> dict[str, int]:
    """By case, the passes gained or lost among the trials whose replies were all the baseline's."""
    changes = {
        one.case.id: sum((t.mark not in against) - t.passed_before for t in paired_trials(one, baseline) if t.whole)
        for one in cases
        if one.pairings
    }
    return {case: change for case, change in changes.items() if change}


def gains_to_come(cases: list[CaseTally], baseline: Baseline) -> int:
    """The most passes that the missing trials could gain on the baseline."""
    counted = ((one, *baseline.counts[one.case.id]) for one in cases if one.case.id in baseline.counts)
    return sum(min(one.missing, max(len(one.marks), trials) - passes) for one, passes, trials in counted)
