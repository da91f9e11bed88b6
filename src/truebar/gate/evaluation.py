"""A run with its numbers and its verdict."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

from truebar.gate.causes import Cause, causes_of
from truebar.gate.decision import decide
from truebar.gate.flips import Flips
from truebar.gate.scores import Score, check_scores
from truebar.gate.summary import Summary, observed, summarise
from truebar.gate.tally import ERRORED, MISSING, Tally
from truebar.stats.intervals import mean_rate
from truebar.types import Baseline, Decision, Plan, Reason, Run, RunContext, Verdict

if TYPE_CHECKING:
    from truebar.gate.worse import BaselineChange


@dataclass
class Evaluation:
    """`flips` is set for a regrade."""

    run: Run
    plan: Plan
    run_context: RunContext
    tally: Tally
    decision: Decision
    flips: Flips | None = None

    @classmethod
    def of(cls, run: Run, run_context: RunContext, tally: Tally, decision: Decision | None = None) -> "Evaluation":
        """`decision` is the stored one, for a run that has ended."""
        return cls(run, tally.plan, run_context, tally, decision or decide(tally, run, run_context))

    @property
    def verdict(self) -> Verdict:
        return self.decision.verdict

    @property
    def reasons(self) -> tuple[Reason, ...]:
        return tuple(reason.for_run(self.run.id) for reason in self.decision.reasons)

    @cached_property
    def summary(self) -> Summary:
        return summarise(self.tally)

    @cached_property
    def causes(self) -> list[Cause]:
        return causes_of(self.tally)

    @property
    def pass_rate(self) -> float | None:
        return mean_rate(counts) if (counts := observed(self.tally.graded)) else None

    @property
    def is_whole(self) -> bool:
        """Whether every planned trial has been graded."""
        return not (self.tally.marks[MISSING] or self.tally.marks[ERRORED])

    def baseline_if_it_is(self, run: Run) -> Baseline | None:
        baseline = self.run_context.baseline
        return baseline if baseline and run.id in (baseline.run, baseline.graded_as) else None

    @property
    def not_compared(self) -> list[str]:
        """The cases that the baseline has no result for."""
        baseline = self.run_context.baseline
        return [one.case.id for one in self.tally.graded if one.case.id not in baseline.counts] if baseline else []

    @property
    def scores(self) -> dict[str, Score]:
        return check_scores(self.tally, self.run_context.baseline.scores if self.run_context.baseline else {})

    @cached_property
    def against_baseline(self) -> "BaselineChange | None":
        if not self.run_context.baseline:
            return None
        from truebar.gate.worse import change_from  # brings numpy

        return change_from(self.tally, self.run_context.baseline)
