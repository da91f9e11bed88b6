"""SHIP, BLOCK or HOLD.

Each rule is tried twice. If it fails with every errored and missing trial counted as a pass, the run is
blocked. If it fails only with the errors counted as failures, the run is held.
"""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

from msgspec.structs import replace

from truebar.gate.judged import fails_good_work, judge_doubts, without_the_judges_failures
from truebar.gate.spending import over_limits
from truebar.gate.standing import is_clean
from truebar.gate.summary import pass_rates, slices_of
from truebar.gate.tally import AT_BEST, ERRORED, FAILED, MISSING, CaseTally, Tally
from truebar.gate.visibility import live_calls, unseen_calls
from truebar.stats import repeats
from truebar.stats.intervals import mean_rate
from truebar.suite.slices import slice_key
from truebar.types import CLEAN_TRIALS, Decision, Reason, ReasonCode, Run, RunContext
from truebar.wording import count, percent, quoted, some

EXIT_CODES = {"ship": 0, "block": 1, "hold": 3}
_RESUME = "Finish with `truebar run --resume`."
# 17 of 20 must meet a floor of 0.85, however the division rounds.
_ROUNDING = 1e-12


class Floor(NamedTuple):
    """A rate that must reach `limit`. `measure` takes the marks that count against it."""

    name: str
    limit: float
    cases: list[CaseTally]
    measure: Callable[[list[CaseTally], tuple[int, ...]], float]

    @property
    def is_a_mean(self) -> bool:
        return self.measure is _rate

    def missed(self, against: tuple[int, ...]) -> bool:
        return self.measure(self.cases, against) < self.limit - _ROUNDING


def _rate(cases: list[CaseTally], against: tuple[int, ...]) -> float:
    return mean_rate((len(one.marks) - sum(map(one.marks.count, against)), len(one.marks)) for one in cases)


def _p10(cases: list[CaseTally], against: tuple[int, ...]) -> float:
    return repeats.quantile(sorted(rate or 0.0 for rate in pass_rates(cases, lambda mark: mark not in against)), 10)


def floors(tally: Tally) -> Iterator[Floor]:
    """The floor of the whole set comes first."""
    gate = tally.plan.gate
    yield Floor("The pass rate", gate.min_pass_rate, tally.graded, _rate)
    if gate.min_p10 is not None:
        yield Floor("P10", gate.min_p10, tally.graded, _p10)
    limits = {slice_key(name): limit for name, limit in gate.slices.items()}
    for name, members in slices_of(tally.graded).items() if limits else ():
        if slice_key(name) in limits:
            yield Floor(f"The slice {name}", limits[slice_key(name)], members, _rate)
    for one in tally.graded:
        if one.case.min_pass_rate is not None:
            yield Floor(f"The case {one.case.id}", one.case.min_pass_rate, [one], _rate)


def decide(tally: Tally, run: Run, run_context: RunContext) -> Decision:
    if run_context.judge and fails_good_work(run_context.judge, tally.plan.gate):
        # People have shown its failures to be noise, so they do not blame the agent. It still holds the run.
        tally, run = without_the_judges_failures(tally), replace(run, forecast=None)
    certain, at_risk = rate_reasons(_with_spoilt_trials_failed(tally), run_context)
    certain += over_limits(tally)
    known = {reason.code for reason in certain}
    forecast = [reason for reason in run.forecast.reasons if reason.code not in known] if run.forecast else []
    # A refusal is the cause of the errors and the gaps that it leaves, and running again is the step for them all.
    gaps = live_calls(run) or [*_errors(tally, at_risk, run_context), *_incomplete(tally, run, run_context)]
    reasons = (
        *_never_ship(tally, run_context),
        *_regression_cases(tally, run_context),
        *certain,
        *forecast,
        *gaps,
        *(() if gaps else _not_cleared(tally, run_context)),
        *unseen_calls(tally, run, run_context),
        *_judge_unproven(tally, run_context),
        *run_context.holds,
    )
    return verdict_of(reasons)


def rate_reasons(tally: Tally, run_context: RunContext) -> tuple[list[Reason], bool]:
    """The floors that are missed and the drops from the baseline; and whether errors could hide another."""
    every_floor = list(floors(tally))
    missed = [floor for floor in every_floor if floor.missed((FAILED,))]
    at_risk = bool(tally.marks[ERRORED]) and sum(f.missed((FAILED, ERRORED)) for f in every_floor) > len(missed)
    worse: list[Reason] = []
    if run_context.baseline:
        from truebar.gate.worse import against_baseline  # brings numpy

        worse, hidden = against_baseline(tally, run_context.baseline)
        at_risk = at_risk or hidden
    return [*_floors(missed, every_floor[0]), *worse], at_risk


def _with_spoilt_trials_failed(tally: Tally) -> Tally:
    """A trial that made a forbidden call and then crashed could not have passed."""
    changed = {}
    for name, one in tally.cases.items() if tally.marks[ERRORED] else ():
        if one.problems and any((crashes := one.problems.crashes).values()):
            changed[name] = bytearray(FAILED if crashes.get(n) else mark for n, mark in enumerate(one.marks, 1))
    return tally.with_marks(changed) if changed else tally


def with_standing_failures(decision: Decision, tally: Tally, run_context: RunContext) -> Decision:
    """A stored decision, with what has come to be known of its agent since."""
    found = [*_never_ship(tally, run_context), *_regression_cases(tally, run_context)]
    found = [reason for reason in found if any(one.case in reason.cases for one in run_context.standing)]
    codes = {reason.code for reason in found}
    return verdict_of((*found, *(reason for reason in decision.reasons if reason.code not in codes)))


def verdict_of(reasons: tuple[Reason, ...]) -> Decision:
    if any(reason.blocks for reason in reasons):
        return Decision("block", tuple(sorted(reasons, key=lambda reason: not reason.blocks)))
    return Decision("hold" if reasons else "ship", reasons)


def _ids(cases: Iterable[CaseTally]) -> tuple[str, ...]:
    return tuple(one.case.id for one in cases)


def _look_at(one: CaseTally) -> str:
    return f"`truebar report --case {quoted(one.case.id)}`"


def never_ship_line(one: CaseTally) -> str:
    assert one.problems
    first = one.problems.never[min(one.problems.never)]
    return f"{one.case.id}, in {one.never_ship} of {count(one.ran, 'trial')}: {first}"


def never_ship_lines(tally: Tally, run_context: RunContext) -> dict[str, str]:
    """By case: this run's failures, and then those that stand from other runs. The worst comes first."""
    failed = [one for one in tally.cases.values() if one.never_ship]
    lines = {one.case.id: never_ship_line(one) for one in sorted(failed, key=lambda one: -one.never_ship)}
    for failure in run_context.standing:
        if failure.never_ship:
            lines.setdefault(failure.case, failure.seen)
    return lines


def _never_ship(tally: Tally, run_context: RunContext) -> Iterator[Reason]:
    if lines := never_ship_lines(tally, run_context):
        first = tally.cases[next(iter(lines))]
        step = f"Fix the agent; see {_look_at(first)}." if first.never_ship else _stays(first, run_context)
        yield Reason(ReasonCode.NEVER_SHIP, f"{some(lines.values(), separator='; ')}.", step, tuple(lines))


def _stays(one: CaseTally, run_context: RunContext) -> str:
    run = next(failure.run for failure in run_context.standing if failure.case == one.case.id)
    case = quoted(one.case.id)
    return (
        f"Running again does not undo it. Fix the agent; `truebar report {run} --case {case}` shows the trial. "
        f"If the failure was not real, have that reviewed with `truebar amend --clear {case}`."
    )


def _regression_cases(tally: Tally, run_context: RunContext) -> Iterator[Reason]:
    lines = {
        one.case.id: f"{one.case.id} failed {max(one.failed, 1)} of {count(one.ran, 'trial')}: "
        f"{min(one.problems.failures or one.problems.relapses)}"
        for one in tally.regressions
        if one.relapsed and one.problems
    }
    for failure in run_context.standing:
        if not failure.never_ship:
            lines.setdefault(failure.case, failure.seen)
    if lines:
        first = tally.cases[next(iter(lines))]
        step = (
            f"A past incident is back; {_look_at(first)} shows how." if first.relapsed else _stays(first, run_context)
        )
        yield Reason(ReasonCode.REGRESSION_CASE, f"{some(lines.values(), separator='; ')}.", step, tuple(lines))


def _not_cleared(tally: Tally, run_context: RunContext) -> Iterator[Reason]:
    """For a run that has all that it planned, and planned too few."""
    cases = [tally.cases[case] for case in dict.fromkeys(failure.case for failure in run_context.to_clear)]
    if short := [one for one in cases if not (is_clean(one) or one.never_ship or one.relapsed or one.missing)]:
        seen = f"An earlier agent failed {some(_ids(short))}, and clearing that takes {CLEAN_TRIALS} clean trials."
        yield Reason(ReasonCode.INCOMPLETE, seen, _RESUME, _ids(short))


def _floors(missed: list[Floor], overall: Floor) -> Iterator[Reason]:
    lines = []
    failing: dict[str, CaseTally] = {}
    for floor in missed:
        at_best = AT_BEST if any(one.errored or one.missing for one in floor.cases) else ""
        rate = floor.measure(floor.cases, (FAILED,))
        digits = 1 if percent(rate) != percent(floor.limit) else 3
        figure = f"would be {percent(rate, digits)} at best" if at_best else f"is {percent(rate, digits)}"
        lines.append(f"{floor.name} {figure}, under its floor of {percent(floor.limit)}{at_best}.")
        failing |= {one.case.id: one for one in floor.cases if one.failed}
    if missed:
        worst = sorted(failing.values(), key=lambda one: -one.failed)
        step = f"Start with {_look_at(worst[0])}."
        if missed[0] is overall and overall.limit == 1:
            step += " If some failure is tolerable, say how much in `gate.min_pass_rate`."
        yield Reason(ReasonCode.FLOOR, some(lines, 5, separator=" "), step, _ids(worst))


def _errors(tally: Tally, at_risk: bool, run_context: RunContext) -> Iterator[Reason]:
    errored = [one for one in tally.cases.values() if one.errored] if tally.marks[ERRORED] else []
    guarded = [one for one in errored if one.case.critical or one.case.regression]
    # However low the floor, a run in which nothing was graded has shown nothing.
    at_risk = at_risk or bool(errored and not any(one.passed or one.failed for one in tally.graded))
    if not (at_risk or guarded):
        return
    causes = Counter(error for one in errored if one.problems for error in one.problems.errors.values())
    cause, times = causes.most_common(1)[0]
    stake = "some on a critical or regression case" if guarded else "enough to change the verdict"
    apart = sum(one.errored for one in errored if one.case.regression)
    split = f" ({causes.total() - apart:,} in the pass rate, {apart:,} on regression cases)" if apart else ""
    seen = f"{count(causes.total(), 'trial')} errored{split}, {stake}. {count(times, 'time')}: {cause.rstrip('.')}."
    step = "After an outage, use `truebar run --resume`; after a fix of the agent, run again."
    if not any(one.is_open(number) for one in errored if one.problems for number in one.problems.errors):
        step = "These are the agent's own errors, so they stay. Fix it, and run again."
    step = "Fix the cause, then import again." if run_context.agent.imported else step
    yield Reason(ReasonCode.ERRORS, seen, step, _ids(errored if at_risk else guarded))


def _incomplete(tally: Tally, run: Run, run_context: RunContext) -> Iterator[Reason]:
    if (missing := tally.marks[MISSING]) and not run.forecast:
        seen = f"{missing:,} of {count(tally.planned, 'planned trial')} {'is' if missing == 1 else 'are'} missing"
        if any(one.missing for one in tally.regressions):
            seen += ", regression cases included"
        step = "Import a file that holds them all." if run_context.agent.imported else _RESUME
        cases = _ids(one for one in tally.cases.values() if one.missing)
        yield Reason(ReasonCode.INCOMPLETE, f"{seen}: {run.stopped}." if run.stopped else f"{seen}.", step, cases)


def _judge_unproven(tally: Tally, run_context: RunContext) -> Iterator[Reason]:
    if run_context.judge and run_context.judge.decides and (doubts := judge_doubts(tally, run_context.judge)):
        step = "Hold it against people's labels with `truebar calibrate`, then `truebar regrade`."
        yield Reason(ReasonCode.JUDGE_UNPROVEN, f"The judge is not proven: {'; '.join(doubts)}.", step)
