"""What promoting a run would mean, as far as the stored grades tell. `baseline` has the last word."""

from typing import NamedTuple

from truebar.gate.evaluation import Evaluation
from truebar.gate.promotion import promotion_obstacle
from truebar.stats.intervals import Count
from truebar.store.baselines import baselines_in_force
from truebar.types import Baseline, StrPath
from truebar.values import digest
from truebar.workflows.ledger import open_ledger
from truebar.workflows.promote import fall_from
from truebar.workflows.stored_runs import stored_evaluation


class PromotionPreview(NamedTuple):
    """`lower` has each case that passes less often, as it was and as it is. `worse` says if that is beyond chance."""

    evaluation: Evaluation
    in_force: list[Baseline]
    obstacle: str | None
    worse: str
    lower: dict[str, tuple[Count, Count]]

    @property
    def fingerprint(self) -> str:
        return digest([self.evaluation.run.id, [one.trials_file for one in self.in_force], self.lower])


def preview_promotion(suite: StrPath, run: str) -> PromotionPreview:
    with open_ledger(suite) as ledger:
        evaluation = stored_evaluation(ledger.store, ledger.find(run or None))
        in_force = baselines_in_force(ledger.record)
    before = {case: result for promoted in in_force for case, result in promoted.counts.items()}
    both = {
        one.case.id: (before[one.case.id], (one.passed, one.ran))
        for one in evaluation.tally.graded
        if one.ran and one.case.id in before
    }
    change = {case: new[0] / new[1] - old[0] / old[1] for case, (old, new) in both.items()}
    lower = {case: both[case] for case in sorted(change, key=change.__getitem__) if change[case] < 0}
    obstacle = promotion_obstacle(evaluation, evaluation.tally, list(evaluation.plan.cases))
    return PromotionPreview(evaluation, in_force, obstacle, fall_from(before, evaluation)[1], lower)
