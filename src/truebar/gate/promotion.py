"""The rules for a baseline: which run may become one, and which cases it speaks for."""

from collections.abc import Mapping

from truebar.gate.evaluation import Evaluation
from truebar.gate.tally import ERRORED, MISSING, Tally
from truebar.stats.intervals import Count
from truebar.types import Baseline, Case, NoticeKind, Reason, ReasonCode
from truebar.wording import count, some


def promotion_obstacle(evaluation: Evaluation, cases: list[Case]) -> str | None:
    """Why the run cannot be the baseline of today's `cases`."""
    tally = evaluation.tally
    if lacking := tally.marks[MISSING] + tally.marks[ERRORED]:
        return f"{count(lacking, 'trial')} errored or never ran. Try `truebar run --resume`."
    if evaluation.run.noticed(NoticeKind.UNTRACKED) or evaluation.run.noticed(NoticeKind.REFUSED):
        return "some of its calls were not tracked. Fix that and run again."
    if stale := not_covered(cases, counts_on(cases, tally)):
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


def not_covered(cases: list[Case], counts: Mapping[str, Count]) -> list[str]:
    return [case.id for case in cases if not case.regression and case.id not in counts]


def baseline_holds(cases: list[Case], baseline: Baseline) -> list[Reason]:
    """Why the baseline may not be enough to compare today's cases with."""
    stale = not_covered(cases, baseline.counts)
    if not stale:
        return []
    seen = (
        f"The baseline says nothing of {count(len(stale), 'case')} ({some(stale)}): each is new, has another input, "
        "context, fixture, fault or tools, or could not be regraded."
    )
    step = "Mend any broken check or judge; otherwise run the released agent and promote it with `truebar baseline`."
    return [Reason(ReasonCode.BASELINE_MISMATCH, seen, step, tuple(stale))]
