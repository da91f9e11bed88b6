"""A run, with all that the record and the other runs add to it."""

from dataclasses import dataclass, field

from truebar.gate.comparison import Comparison
from truebar.gate.evaluation import Evaluation
from truebar.types import AuditRecord, Baseline, BridgeRecord, ProductionMix, Run, Scan, SignOff, Trial


@dataclass
class ReleaseEvidence:
    """`history` holds the runs up to this one, the oldest first."""

    evaluation: Evaluation
    history: list[Run] = field(default_factory=list)
    sign_offs: list[SignOff] = field(default_factory=list)
    bridges: list[BridgeRecord] = field(default_factory=list)
    baselines: list[Baseline] = field(default_factory=list)
    audit: AuditRecord | None = None
    mix: ProductionMix | None = None
    scan: Scan | None = None
    comparison: Comparison | None = None
    baseline_run: Run | None = None  # as it is graded for this run
    worst_trial: Trial | None = None  # the first never-ship failure of the case that has the most
    lapses: list[str] = field(default_factory=list)  # why this run's release no longer stands

    @property
    def own_sign_off(self) -> SignOff | None:
        return next((signed for signed in reversed(self.sign_offs) if signed.run == self.evaluation.run.id), None)

    @property
    def last_release(self) -> SignOff | None:
        others = (signed for signed in reversed(self.sign_offs) if signed.run != self.evaluation.run.id)
        return next((signed for signed in others if signed.decision == "release"), None)
