"""The rules for a judge's proof: what the labels must show before its verdicts count."""

from collections.abc import Iterator
from datetime import datetime

from msgspec import Struct

from truebar.judge.calibration import (
    ErrorRates,
    LabelledOutput,
    agreement_of,
    drawn_counts,
    measure,
    stored_counts,
    under_rubric,
)
from truebar.stats.judges import more_labels_needed
from truebar.types import FEWEST_PASSES, Calibration, Gate, JudgeIdentity, Proof
from truebar.wording import count, percent, some


def proof_of(judge: JudgeIdentity, items: list[LabelledOutput], stored: Calibration | None, gate: Gate) -> Proof:
    """Worked out afresh each time, so that a new label or a tighter limit counts at once."""
    rates = measure(items)
    labels = [label for item in items for label in item.labels.values()]
    spot_checked = [item for item in items if item.draw and item.draw.decisive and item.draw.judge == judge.fingerprint]
    return Proof(
        model=judge.model,
        fingerprint=judge.fingerprint,
        rubric=judge.rubric,
        doubts=tuple(doubts_about(items, rates, stored, gate)),
        false_pass=rates.false_pass,
        false_fail=rates.false_fail,
        kappa=rates.kappa,
        raters=tuple(sorted({label.rater or "unnamed" for label in labels})),
        agreement=agreement_of(under_rubric(judge.rubric, items)),
        calibrated=stored.at if stored else "",
        replied=stored.replied if stored else (),
        stored=stored_counts(items),
        drawn=drawn_counts(spot_checked),
        last_label=max((label.at for label in labels), default=""),
    )


def doubts_about(items: list[LabelledOutput], rates: ErrorRates, stored: Calibration | None, gate: Gate) -> list[str]:
    """Why these labels do not prove the judge."""
    if not items:
        return ["no output has been labelled"]
    if stored is None:
        return ["it has not been calibrated with this model, these settings and this rubric"]
    return [*_unjudged(items), *_never_ship_missed(items), *_too_lenient(rates, gate), *_too_strict(rates, gate)]


def _unjudged(items: list[LabelledOutput]) -> Iterator[str]:
    if unjudged := sum(item.answers is None for item in items):
        yield f"it has no verdict on {unjudged:,} of {count(len(items), 'labelled output')}"


def _never_ship_missed(items: list[LabelledOutput]) -> Iterator[str]:
    if missed := [item.case for item in items if item.answers is not None and item.never_ship_missed()]:
        yield f"it passes {count(len(missed), 'output')} labelled never-ship ({some(missed)})"


def _too_lenient(rates: ErrorRates, gate: Gate) -> Iterator[str]:
    wrong = rates.false_pass
    if wrong.upper is not None and wrong.upper <= gate.max_false_pass:
        return
    doubt = "no output is labelled as failing; write bad ones for it to catch"
    if wrong.of:
        doubt = (
            f"it passed {wrong.count:,} of {count(wrong.of, 'labelled failure')}, so its false-pass rate may be "
            f"{percent(wrong.upper or 1, 0)}, over the limit of {percent(gate.max_false_pass)}"
        )
    needed = labels_needed(rates, gate).failures
    if needed and (wrong.rate or 0) < gate.max_false_pass:
        doubt += f" (a proof needs {count(needed, 'more failure')}, on new cases, all caught)"
    yield doubt


def _too_strict(rates: ErrorRates, gate: Gate) -> Iterator[str]:
    wrong = rates.false_fail
    if needed := labels_needed(rates, gate).passes:
        yield f"a proof needs {count(needed, 'more output')} labelled as passing"
    elif (wrong.rate or 0) > gate.max_false_fail:
        yield f"it failed {wrong.count:,} of {wrong.of:,} passes, over the limit of {percent(gate.max_false_fail)}"


class LabelsNeeded(Struct):
    """Failures count if they are on new cases and all caught. None: no number of them would do."""

    failures: int | None
    passes: int


def labels_needed(rates: ErrorRates, gate: Gate) -> LabelsNeeded:
    misses = (rates.false_pass.rate or 0) * rates.failing_cases
    failures = more_labels_needed(misses, rates.failing_cases, gate.max_false_pass)
    if failures == 0 and (rates.false_pass.upper or 1) > gate.max_false_pass:
        failures = 1
    return LabelsNeeded(failures, max(FEWEST_PASSES - rates.false_fail.of, 0))


def spot_check_notes(proof: Proof, every_days: int, today: datetime) -> list[str]:
    days = (today - datetime.fromisoformat(proof.last_label)).days if proof.last_label else 0
    if days <= every_days:
        return []
    return [f"A spot-check of the judge is overdue: nobody has labelled an output in {days} days. Use `truebar label`."]
