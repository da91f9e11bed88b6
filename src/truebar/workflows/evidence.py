"""Gathering what the record and the other runs add to one run."""

from collections.abc import Iterable

from truebar.gate.comparison import compare_tallies
from truebar.gate.evaluation import Evaluation
from truebar.reporting.evidence import ReleaseEvidence
from truebar.store.baselines import restore_baseline
from truebar.store.record import AUDIT, BASELINES, BRIDGES, MIX, SCANS, SIGN_OFFS
from truebar.types import AuditRecord, Baseline, BridgeRecord, ProductionMix, Run, Scan, SignOff, Trial
from truebar.workflows.ledger import Ledger
from truebar.workflows.stored_runs import stored_tally


def evidence_of(ledger: Ledger, evaluation: Evaluation) -> ReleaseEvidence:
    store, record = ledger.store, ledger.record
    runs = [run for run in ledger.runs() if run.variant == evaluation.run.variant]
    ids = [run.id for run in runs]
    evidence = ReleaseEvidence(
        evaluation,
        history=runs[: ids.index(evaluation.run.id) + 1] if evaluation.run.id in ids else [],
        sign_offs=record.entries(SIGN_OFFS, SignOff),
        bridges=record.entries(BRIDGES, BridgeRecord),
        audit=record.latest(AUDIT, AuditRecord),
        baselines=record.entries(BASELINES, Baseline),
        scan=record.latest(SCANS, Scan),
        mix=record.latest(MIX, ProductionMix),
    )
    if not (baseline := evaluation.run_context.baseline):
        return evidence
    if record.has(baseline.trials_file):
        restore_baseline(record, store, baseline)
    if source := store.get(baseline.graded_as or baseline.run):
        evidence.baseline_run = source
        evidence.comparison = compare_tallies(stored_tally(store, source), evaluation.tally, baseline)
    return evidence


def baseline_trials(ledger: Ledger, source: Run | None, cases: set[str]) -> Iterable[Trial]:
    """One of each case, and one that passed where there is one."""
    chosen: dict[str, Trial] = {}
    for trial in ledger.store.trials(source, cases) if source else ():
        if trial.case not in chosen or (chosen[trial.case].grade.status != "passed" and trial.grade.status == "passed"):
            chosen[trial.case] = trial
    return chosen.values()
