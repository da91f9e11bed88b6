"""The rules for a baseline: which run may become one, and which cases it speaks for."""

from collections.abc import Collection, Iterable, Mapping

from truebar.gate.evaluation import Evaluation
from truebar.gate.tally import ERRORED, FAILED, MISSING, PASSED, Tally
from truebar.stats.intervals import Count
from truebar.types import Baseline, Case, NoticeKind, Reason, ReasonCode
from truebar.wording import count, some


def promotion_obstacle(evaluation: Evaluation, graded_today: Tally, cases: list[Case]) -> str | None:
    """Why the run cannot be the baseline of these cases of today's."""
    tally = evaluation.tally
    if evaluation.run.replayed:
        return "some of its model calls were replayed, and a baseline needs fresh ones. Use `truebar run`."
    asked = [tally.cases[case.id] for case in cases if case.id in tally.cases]
    if lacking := sum(one.missing + one.errored for one in asked):
        return f"{count(lacking, 'trial')} errored or never ran. Try `truebar run --resume`."
    if evaluation.run.noticed(NoticeKind.UNTRACKED) or evaluation.run.noticed(NoticeKind.REFUSED):
        return "some of its calls were not tracked. Fix that and run again."
    if stale := not_covered(cases, counts_on(cases, graded_today)):
        return f"{some(stale)} changed or came after it. Start a new run."
    return None


def counts_on(cases: list[Case], tally: Tally) -> dict[str, Count]:
    """The tally's passes and trials on each of today's graded cases for which it has a result without errors."""
    counts = {}
    for case in cases:
        one = tally.cases.get(case.id)
        if one and not case.regression and one.case.stimulus == case.stimulus and one.ran and not one.errored:
            counts[case.id] = one.passed, one.ran
    return counts


def results_of(run: str, tally: Tally, cases: Iterable[str]) -> dict[str, tuple[str, str]]:
    """As `Baseline.results` has them. They are for replay, so a run that called no model has none."""
    letters = bytes.maketrans(bytes([MISSING, PASSED, FAILED, ERRORED]), b"-pf-")
    return {case: (run, tally.cases[case].marks.translate(letters).decode()) for case in cases} if tally.usage else {}


def not_covered(cases: list[Case], counts: Mapping[str, Count]) -> list[str]:
    return [case.id for case in cases if not case.regression and case.id not in counts]


def baseline_holds(cases: list[Case], baseline: Baseline, voided: Collection[str]) -> list[Reason]:
    """A new case is held to the floors alone. The `voided` ones had a result, and an edit has taken it away."""
    lacking = not_covered(cases, baseline.counts)
    stale = [case for case in lacking if case in voided] if baseline.counts else lacking
    if not stale:
        return []
    seen = (
        f"The baseline no longer speaks for {count(len(stale), 'case')} ({some(stale)}): each has another input, "
        "a fixture or stand-in that would have changed its trials, or could not be regraded."
    )
    step = f"Run the released agent on them with `truebar baseline --from-ref {baseline.commit[:12] or 'REF'}`."
    return [Reason(ReasonCode.BASELINE_MISMATCH, seen, step, tuple(stale))]


def best_first(counted: list[tuple[Baseline, dict[str, Count]]]) -> list[tuple[Baseline, dict[str, Count]]]:
    """After a merge there are several. The better one leads, so that merging cannot lower the bar."""
    whole = [counts for baseline, counts in counted if not baseline.fills_in]
    shared = set.intersection(*map(set, whole)) if whole else set()

    def rank(entry: tuple[Baseline, dict[str, Count]]) -> tuple[bool, float, str]:
        baseline, counts = entry
        passes = sum(counts[case][0] / counts[case][1] for case in shared & counts.keys())
        return not baseline.fills_in, passes, baseline.promoted

    return sorted(counted, key=rank, reverse=True)
