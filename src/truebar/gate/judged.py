"""What the judge's proof means for one run."""

from collections import Counter

from msgspec import Struct

from truebar.gate.summary import Summary
from truebar.gate.tally import PASSED, Tally
from truebar.stats import judges
from truebar.stats.intervals import Estimate, bounded
from truebar.types import FEWEST_PASSES, Gate, Proof, Run, RunContext
from truebar.wording import some


def models_of(tally: Tally, role: str) -> list[str]:
    """The ids that really replied."""
    return sorted(model for used_as, model in tally.usage if used_as == role)


def judge_doubts(tally: Tally, proof: Proof) -> tuple[str, ...]:
    # A name such as "latest" can point to another model from one day to the next.
    if not proof.doubts and (new := [model for model in models_of(tally, "judge") if model not in proof.replied]):
        return (f"{some(new)} replied, but the calibration was of {some(proof.replied)}",)
    return proof.doubts


def fails_good_work(proof: Proof, gate: Gate) -> bool:
    rates = [proof.false_fail, *(one.false_fail for one in proof.criteria.values() if not one.advisory)]
    return any(wrong.of >= FEWEST_PASSES and (wrong.rate or 0) > gate.max_false_fail for wrong in rates)


def without_the_judges_failures(tally: Tally) -> Tally:
    """The tally as if each trial that only the judge failed had passed."""
    spared = {}
    for name, one in tally.cases.items():
        if one.problems and (theirs := set(one.problems.judge_alone)):
            spared[name] = bytearray(PASSED if n in theirs else mark for n, mark in enumerate(one.marks, 1))
    return tally.with_marks(spared)


def shared_models(tally: Tally, run_context: RunContext) -> list[str]:
    same = sorted(set(models_of(tally, "agent")) & set(models_of(tally, "judge")))
    return same or (
        [run_context.agent.name] if run_context.judge and run_context.judge.model == run_context.agent.name else []
    )


def corrected_rate(tally: Tally, summary: Summary, run: Run, proof: Proof) -> tuple[Estimate, str] | None:
    """The pass rate that people would have given, and the labels that it rests on.

    Only the trials that the judge decided are corrected: those that passed every other check.
    """
    size, passed = tally.judged.total(), tally.judged[True]
    if not size or summary.pass_rate is None:
        return None
    found, source = None, "a spot-check of these trials"
    if drawn := proof.drawn.get(run.id) or proof.drawn.get(run.parent):
        found = judges.stratified(passed, size, *drawn)
    if found is None:
        found, source = judges.rogan_gladen(passed, size, *proof.stored), "the stored labels"
    if found is None:
        return None
    raw, share = summary.pass_rate, size / summary.trials.ran
    value = min(max(raw.value + share * (found.value - passed / size), 0.0), 1.0)
    # The labels' noise, on top of the run's own.
    below = (share * (found.value - found.low)) ** 2 + (raw.value - raw.low) ** 2
    above = (share * (found.high - found.value)) ** 2 + (raw.high - raw.value) ** 2
    return bounded(value, value - below**0.5, value + above**0.5), source


class CriterionRate(Struct):
    """The judge's verdicts on one criterion in a run. `unjudged` counts the trials that have none."""

    passed: int
    failed: int
    unjudged: int
    pass_rate: float | None
    advisory: bool


def criterion_rates(tally: Tally) -> dict[str, CriterionRate]:
    asked: Counter[str] = Counter()
    for one in tally.graded:
        if one.case.is_judged:
            asked.update(dict.fromkeys(one.case.criteria + one.case.advisory, one.ran))
    advisory = {criterion.id for criterion in tally.plan.rubric if criterion.advisory}
    rates = {}
    for name, trials in asked.items():
        passed, failed = tally.verdicts[name, True], tally.verdicts[name, False]
        rate = passed / (passed + failed) if passed + failed else None
        rates[name] = CriterionRate(passed, failed, trials - passed - failed, rate, name in advisory)
    return rates
