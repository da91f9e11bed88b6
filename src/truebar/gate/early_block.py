"""What lets a run that is not finished end in a BLOCK."""

from truebar.gate.decision import floors
from truebar.gate.strata import changed_by_code, gains_to_come, strata_of
from truebar.gate.tally import ERRORED, FAILED, Tally
from truebar.gate.targets import Target
from truebar.gate.worse import case_drops, certain_loss, drops, in_hand, supposing
from truebar.types import Baseline, Reason, ReasonCode
from truebar.wording import percent, some

_STEP = "`truebar run --resume` finishes the run and makes sure."


def is_blocked_for_certain(tally: Tally, baseline: Baseline | None) -> bool:
    """Whether the gate blocks these trials, and would even if every trial that is left passed."""
    if any(floor.missed((FAILED,)) for floor in floors(tally)):
        return True
    return bool(baseline and (_has_a_broken_case(tally, baseline) or _has_lost_for_good(tally, baseline)))


def _has_a_broken_case(tally: Tally, baseline: Baseline) -> bool:
    at_best = supposing([one for one in tally.graded if one.problems], baseline.counts, (FAILED,))
    fallen = {case: pair for case, pair in at_best.items() if pair.change < 0}
    strata = strata_of([tally.cases[case] for case in fallen], baseline, (FAILED,))
    if not case_drops(fallen, strata=strata):  # the cheap question first
        return False
    pairs, strata = supposing(tally.graded, baseline.counts, (FAILED,)), strata_of(tally.graded, baseline, (FAILED,))
    return any(one.before - one.after >= tally.plan.gate.ignore_drop_under for one in case_drops(pairs, strata=strata))


def _has_lost_for_good(tally: Tally, baseline: Baseline) -> bool:
    if not tally.replay.is_steady:
        return False
    return bool(certain_loss(tally, baseline, (FAILED,), spare=gains_to_come(tally.graded, baseline)))


def code_may_have_lost(tally: Tally, baseline: Baseline | None) -> bool:
    """Whether the code has lost passes on unchanged replies. Any net loss then blocks, which no range can forecast."""
    if not (baseline and tally.replay.is_steady):
        return False
    return sum(changed_by_code(tally.graded, baseline, (FAILED, ERRORED)).values()) < 0


def forecast_reasons(tally: Tally, baseline: Baseline | None, short: list[tuple[Target, float]]) -> tuple[Reason, ...]:
    """`short` has the targets that the full run is forecast to miss, each with the most that its rate would be."""
    reasons = [_floor(tally, target, at_most) for target, at_most in short if target.floor is not None][:1]
    if baseline and (tested := {target.slice for target, _ in short if target.floor is None}):
        reasons += _worse(tally, baseline, tested)
    return tuple(reasons)


def _floor(tally: Tally, target: Target, at_most: float) -> Reason:
    name = f"the slice {target.slice}" if target.slice else "the pass rate"
    limit = f"its floor of {percent(target.floor or 0)}"
    seen = f"The full run is forecast to put {name} at {percent(at_most)} or less, under {limit}."
    cases = tuple(tally.graded[member].case.id for member in target.members if tally.graded[member].failed)
    return Reason(ReasonCode.FLOOR, seen, _STEP, cases)


def _worse(tally: Tally, baseline: Baseline, slices: set[str]) -> list[Reason]:
    """A forecast is not enough: the trials in hand must fail the same exact test."""
    pairs, strata = in_hand(tally, baseline, (FAILED,))
    found = drops(tally.graded, pairs, tally.plan.gate.ignore_drop_under, strata=strata)
    if not (found := [drop for drop in found if drop.level != "case" and drop.name in slices]):
        return []
    errors = ", with every error counted as a pass" if tally.marks[ERRORED] else ""
    lead, end = f"Against the baseline, on the trials so far{errors}", "The full run is forecast to agree."
    seen = f"{lead}, {some(map(str, found), 4, '; ')}. {end}"
    brief = f"{lead}, {some((drop.brief for drop in found), 4, '; ')}. {end}"
    cases = tuple(dict.fromkeys(case for drop in reversed(found) for case in drop.cases))
    return [Reason(ReasonCode.WORSE_THAN_BASELINE, seen, _STEP, cases, brief)]
