"""A report's findings in words, shared by every format."""

from truebar.gate.causes import Cause
from truebar.gate.evaluation import Evaluation
from truebar.gate.scores import Score
from truebar.gate.standing import is_clean
from truebar.gate.summary import Slice, Steps, is_flaky, money_saved, observed
from truebar.gate.tally import MISSING, CaseTally
from truebar.identity.worktree import ORIGINALS
from truebar.reporting import drift
from truebar.stats.intervals import Estimate, mean_rate, unseen_rate_bound
from truebar.types import CLEAN_TRIALS, NoticeKind, Run
from truebar.wording import count, percent, some


def interval(estimate: Estimate, digits: int = 1) -> str:
    return f"{percent(estimate.value, digits)} ({percent(estimate.low, digits)} to {percent(estimate.high, digits)})"


def duration(seconds: float) -> str:
    if seconds >= 1:
        return f"{seconds:.1f} s"
    return f"{seconds * 1000:.0f} ms" if seconds >= 0.001 else "<1 ms"


def size(evaluation: Evaluation) -> str:
    lengths = {len(one.marks) for one in evaluation.tally.graded}
    trials = count(min(lengths), "trial") if len(lengths) == 1 else f"{min(lengths)} to {max(lengths)} trials"
    return f"{count(len(evaluation.tally.graded), 'case')} × {trials}"


def pass_rate(evaluation: Evaluation) -> str:
    trials, rate, floor = evaluation.summary.trials, evaluation.summary.pass_rate, evaluation.plan.gate.min_pass_rate
    if rate is None:
        return f"none: 0 of {count(trials.planned, 'planned trial')} ran"
    parts = [f"{trials.passed:,} of {trials.ran:,} passed"]
    if trials.errored:
        parts.append(f"{trials.errored:,} errored")
    if trials.ran < trials.planned:
        parts.append(f"{trials.planned:,} planned")
    close = ", too close to call" if rate.low < floor < rate.high else ""
    counted = "; errors count as failures" if trials.errored else ""
    if apart := sum(one.errored for one in evaluation.tally.regressions):
        counted += f"; leaves out regression cases, with their {count(apart, 'error')}"
    return f"{interval(rate)}, {', '.join(parts)}; floor {percent(floor)}{close}{counted}"


def counting_errors(evaluation: Evaluation) -> str:
    """To follow a rate that errors have lowered."""
    errored = evaluation.summary.trials.errored
    return f", with {count(errored, 'errored trial')} counted as failed" if errored else ""


def passes(evaluation: Evaluation) -> str:
    summary = evaluation.summary
    if summary.p50 is None or len(summary.passes) < 2:
        return ""
    whole = len(summary.passes)
    bad = f"worst of {whole} passes {percent(min(summary.passes))} (up to 1 in {whole + 1} will be worse)"
    return f"P50 {percent(summary.p50)}, {bad if summary.p10 is None else f'P10 {percent(summary.p10)}'}"


def reliability(evaluation: Evaluation) -> str:
    every = [rate for rate in evaluation.summary.pass_all if rate is not None]
    if (tries := len(every)) < 2:
        return ""
    any_one = evaluation.summary.pass_any[tries - 1] or 0.0
    if tries <= 4:
        return f"pass^1..{tries} {', '.join(map(percent, every))}; pass@{tries} {percent(any_one)}"
    return f"pass^{tries} {percent(every[-1])}, pass@{tries} {percent(any_one)}"


def every_time(evaluation: Evaluation) -> str:
    """pass^k, in words."""
    every = [rate for rate in evaluation.summary.pass_all if rate is not None]
    if (tries := len(every)) < 2:
        return ""
    return f"{percent(every[-1])} of cases succeed {tries} times out of {tries} (pass^{tries})"


def troubled(evaluation: Evaluation) -> list[CaseTally]:
    """The graded cases that did not always pass: never-ship first, then the worst."""
    cases = [one for one in evaluation.tally.graded if one.passed < one.ran and not one.case.holdout]
    return sorted(cases, key=lambda one: (-one.never_ship, one.passed / one.ran))


def case_line(one: CaseTally) -> str:
    return f"{one.case.id} {one.passed}/{one.ran}{' (flaky)' if is_flaky(one) else ''}"


def cause_title(cause: Cause) -> str:
    wrong = some((f"{name} ×{trials}" for name, trials in cause.arguments.items()), 4)
    return f"{cause.title} ({wrong})" if wrong else cause.title


def cause_line(cause: Cause) -> str:
    kind = {"never_ship": ", never-ship", "failure": "", "error": ", errored"}[cause.kind]
    return f"{count(cause.trials, 'trial')}{kind}: {cause_title(cause)}, in {some(cause.cases)}"


def leading_causes(evaluation: Evaluation) -> list[Cause]:
    return sorted(evaluation.causes, key=lambda cause: cause.kind != "never_ship")


def directions(evaluation: Evaluation) -> list[str]:
    several = len({key for key, *_ in evaluation.summary.directions}) > 1
    return [
        f"{key.rpartition('.')[2] + ' ' if several else ''}{expected} → {given} ×{trials}"
        for key, expected, given, trials in evaluation.summary.directions
    ]


def weakest_slices(evaluation: Evaluation) -> list[tuple[str, Slice, Estimate]]:
    rated = [(name, part, part.rate) for name, part in evaluation.summary.slices.items() if part.rate]
    return sorted(rated, key=lambda row: (len(row[1].cases) == 1, row[2].value, row[0]))


def steps(evaluation: Evaluation) -> str:
    if not (found := evaluation.summary.steps):
        return ""
    return some(map(_chain, (found, *found.others)), 3, ". ")


def _chain(found: Steps) -> str:
    each = " × ".join(f"{name} {percent(rate)}" for name, rate in found.rates.items())
    product = f" = {percent(found.product)}" if len(found.rates) > 1 else ""
    cases = f"the same {count(found.cases, 'case')}" if found.cases else "the same cases"
    return f"{each}{product}; whole task {percent(found.end_to_end)} on {cases}"


def scores(found: dict[str, Score], other: str = "the baseline") -> list[str]:
    lines = []
    for name, score in found.items():
        line = f"{name} {score.mean:.3g}, the mean of {count(score.trials, 'trial')}"
        if score.change is not None:
            spread = "" if score.low is None else f" ({score.low:+.3g} to {score.high:+.3g})"
            line += f"; {round(score.change, 9):+.3g}{spread} from {other}'s {score.before:.3g}"
        lines.append(line)
    return lines


def latency(evaluation: Evaluation) -> str:
    found = evaluation.summary.latency
    return f"P50 {duration(found.p50)}, P95 {duration(found.p95)}, longest {duration(found.longest)}" if found else ""


def what_zero_means(evaluation: Evaluation) -> str:
    critical = [one for one in evaluation.tally.cases.values() if one.case.critical]
    if not critical or evaluation.tally.never_ship:
        return ""
    if not (fewest := min(one.passed + one.failed for one in critical)):
        return "none seen, but some critical cases have no graded trial"
    return (
        f"none in {count(len(critical), 'critical case')}; with {count(fewest, 'trial')} each, "
        f"a case's rate could still be up to {percent(unseen_rate_bound(fewest), 0)}"
    )


def regressions(evaluation: Evaluation) -> str:
    cases = evaluation.tally.regressions
    held = sum(one.passed == len(one.marks) for one in cases)
    return f"{held} of {count(len(cases), 'past incident')} passed every trial" if cases else ""


def points(change: float) -> str:
    return f"{change * 100:+.1f}" if change else "0"


def set_name(run: Run) -> str:
    return version_name(run.set_version, run.set_fingerprint)


def version_name(version: int, fingerprint: str) -> str:
    return f"version {version}" if version else f"draft {fingerprint[:8]}"


def against_baseline(evaluation: Evaluation) -> str:
    if not (found := evaluation.against_baseline):
        return ""
    from truebar.gate.strata import is_all_replayed  # brings numpy

    change, baseline = found.change, evaluation.run_context.baseline
    regraded = " (regraded)" if baseline and baseline.graded_as else ""
    if baseline and not evaluation.tally.replay.is_random and is_all_replayed(evaluation.tally.graded, baseline):
        # No chance is left, so there is no interval to give.
        before = f"{percent(found.before)}{regraded}{counting_errors(evaluation)}"
        return f"{points(change.value)} points from its {before}, on the very same replies"
    return (
        f"{points(change.value)} points ({points(change.low)} to {points(change.high)}) from its "
        f"{percent(found.before)}{regraded}{counting_errors(evaluation)}; "
        f"a drop under {found.smallest_drop * 100:.1f} could be missed"
    )


def quick(evaluation: Evaluation) -> str:
    if not (forecast := evaluation.run.forecast):
        return ""
    tally, parts = evaluation.tally, []
    if missing := tally.marks[MISSING]:
        ran = tally.planned - missing
        parts.append(f"stopped after {ran:,} of {tally.planned:,} trials ({tally.planned / ran:.1f}x fewer)")
    elif not evaluation.run.replayed:
        return f"nothing was saved: {forecast.unsaved or 'the verdict was not known sooner'}"
    if money := money_saved(tally):
        parts.append(f"about ${money:,.2f} saved")
    if missing and forecast.low is not None and forecast.high is not None:
        parts.append(f"the full run would land near {percent(forecast.low)} to {percent(forecast.high)}")
    step = (
        "make a full run" if evaluation.run.replayed else f"finish it with `truebar run --resume {evaluation.run.id}`"
    )
    return f"{'; '.join(parts) or 'every trial ran'}. To sign or promote it, {step}."


def holdout(evaluation: Evaluation) -> str:
    held, seen = (observed([o for o in evaluation.tally.graded if o.case.holdout is side]) for side in (True, False))
    if not held:
        return ""
    others = f", against {percent(mean_rate(seen))} on the rest" if seen else ""
    return f"{percent(mean_rate(held))} on {count(len(held), 'held-out case')}{others}"


def notes(evaluation: Evaluation, *, with_drift: bool = True) -> list[str]:
    """Warnings that do not change the verdict."""
    found = list(evaluation.run_context.notes)
    if evaluation.run_context.baseline and any(one.case.holdout for one in evaluation.tally.graded):
        from truebar.gate.worse import overfitting, pairs_with  # brings numpy

        found += overfitting(evaluation.tally, pairs_with(evaluation.tally, evaluation.run_context.baseline.counts))
    if with_drift and (trend := evaluation.run_context.drift) and trend.sliding:
        found.append(drift.note(trend))
    if slide := evaluation.run_context.ended_slide:
        found.append(drift.ended(slide))
    return found


def live(run: Run) -> str:
    """What really happened outside."""
    kinds = NoticeKind.LIVE, NoticeKind.LIVE_READ, NoticeKind.CHANGED_FILE
    used, read, changed = ([notice.text for notice in run.noticed(kind)] for kind in kinds)
    parts = [
        f"really used: {some(sorted(used), 6)}" if used else "",
        f"read from {some(sorted(read), 6)}" if read else "",
        f"changed {some(sorted(changed), 6)} (originals in {ORIGINALS})" if changed else "",
    ]
    return "; ".join(filter(None, parts))


def unseen(run: Run) -> str:
    return "; ".join(notice.text for notice in run.noticed(NoticeKind.UNSEEN))


def retries(evaluation: Evaluation) -> str:
    tally = evaluation.tally
    parts = [f"{count(tally.retries, 'attempt')} lost to an outage"] if tally.retries else []
    if others := tally.replaced - tally.retries:
        parts.append(f"{count(others, 'earlier attempt')} errored")
    return f"{' and '.join(parts)}, made again and kept on record" if parts else ""


def clearing(evaluation: Evaluation) -> str:
    """The cases that an earlier agent failed in a way that stays."""
    cases = [
        evaluation.tally.cases[case] for case in dict.fromkeys(one.case for one in evaluation.run_context.to_clear)
    ]
    lines = (f"{one.case.id} {'is cleared' if is_clean(one) else 'is not cleared yet'}" for one in cases)
    return f"an earlier agent's failure takes {CLEAN_TRIALS} clean trials: {some(lines)}" if cases else ""


def not_compared(evaluation: Evaluation) -> str:
    cases = evaluation.not_compared
    return f"{count(len(cases), 'case')} not compared, and held to the floors alone: {some(cases)}" if cases else ""
