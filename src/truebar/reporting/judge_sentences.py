"""The judge's proof, and what models cost, in words."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from decimal import Decimal
from typing import TYPE_CHECKING

from truebar.gate.evaluation import Evaluation
from truebar.gate.judged import corrected_rate, criterion_rates, judge_doubts, shared_models
from truebar.judge.outputs import OVERALL
from truebar.reporting.sentences import interval
from truebar.types import Agreement, Case, CriterionProof, ErrorRate, Usage
from truebar.wording import count, percent, some

if TYPE_CHECKING:
    from truebar.gate.proof import Exam, LabelsNeeded


def coefficient(value: float | None) -> str:
    return "undefined, as every verdict is the same" if value is None else f"{value:.4f}"


def error_rate(found: ErrorRate, noun: str, limit: float, *, on_bound: bool) -> str:
    of = count(found.of, f"labelled {noun}", "labelled passes" if noun == "pass" else "")
    if found.rate is None or found.upper is None:
        return f"unknown: {of}"
    rates = f"{percent(found.rate)}, at most {percent(found.upper)}"
    return f"{found.count:,} of {of}: {rates}; the limit is {percent(limit)} on the {'bound' if on_bound else 'rate'}"


def both_rates(false_pass: ErrorRate, false_fail: ErrorRate) -> str:
    def one(name: str, found: ErrorRate) -> str:
        bound = "" if found.upper is None else f" (at most {percent(found.upper, 0)})"
        return f"{name} {found.count:,} of {found.of:,}{bound}"

    return f"{one('false pass', false_pass)}, {one('false fail', false_fail)}"


def criterion_proof(name: str, proof: CriterionProof) -> str:
    role = "advisory" if proof.advisory else "never-ship" if proof.never_ship else ""
    marks = ", ".join(filter(None, (role, "proven" if proof.proven else "")))
    return f"{name}{marks and f' ({marks})'}: {both_rates(proof.false_pass, proof.false_fail)}"


def labels_needed(needed: "LabelsNeeded") -> str:
    if needed.failures is None:
        return "a better judge or rubric: no number of labels would prove this one"
    wanted = []
    if needed.failures:
        own = [f"{number:,} labelled on {name}" for name, number in needed.criteria.items() if number]
        among = f" ({', '.join(own)})" if own else ""
        wanted.append(f"{count(needed.failures, 'more failing output')}{among}, each on another case and each caught")
    if needed.passes:
        wanted.append(count(needed.passes, "more passing output"))
    return "; ".join(wanted) or "no more labels"


def shortage_notes(exam: "Exam", cases: Sequence[Case]) -> Iterator[str]:
    """Failures count by case, so a small suite may have too few for the labels that are needed."""
    most = 0
    for name in (*sorted(exam.roles.never_ship), OVERALL):
        asked = {case.id for case in cases if name in case.criteria or (name == OVERALL and case.criteria)}
        needed, left = exam.new_cases_needed(name) or 0, len(asked - exam.at_best[name].misses.cases)
        if asked and needed - left > (0 if name else most):
            most, which = max(most, needed - left), f" that are asked `{name}`" if name else ""
            yield (
                f"A proof needs failures on {count(needed, 'more case')}{which}, and the suite has {left:,} left. "
                f"Add {count(needed - left, 'case')}{which}."
            )


def unasked_notes(exam: "Exam") -> Iterator[str]:
    """Outputs whose only labels are on a criterion that has been renamed or removed."""
    asked = {OVERALL, *exam.roles.deciding, *exam.roles.advisory}
    gone = Counter(name for item in exam.items if asked.isdisjoint(item.criteria) for name in item.criteria)
    for name, outputs in sorted(gone.items()):
        yield (
            f"The labels of {count(outputs, 'output')} on `{name}` are not counted, as the judge is not asked it. "
            "If it was renamed, restore its id or give them again under the new one."
        )


def agreement(found: Agreement | None) -> str:
    if found is None:
        return "no two raters have labelled the same output under this rubric"
    measure = f"kappa {coefficient(found.kappa)}" if len(found.raters) == 2 else f"alpha {coefficient(found.alpha)}"
    names = some(found.raters, 4, " and " if len(found.raters) == 2 else ", ")
    return f"{names} agree on {found.agree:,} of {found.of:,}, {measure}"


def judge(evaluation: Evaluation) -> list[str]:
    if not (proof := evaluation.run_context.judge):
        return []
    line = f"{proof.model or 'it'} is {'not proven' if judge_doubts(evaluation.tally, proof) else 'proven'}"
    if proof.false_pass.of or proof.false_fail.of:
        line += f" on labels by {some(proof.raters)}: {both_rates(proof.false_pass, proof.false_fail)}"
    lines = [line if proof.decides else f"{line}; every criterion is advisory, so it decides nothing"]
    if not proof.doubts and (untested := untested_criteria(proof.criteria)):
        lines.append(untested)
    if same := shared_models(evaluation.tally, evaluation.run_context):
        lines.append(f"the judge and the agent are the same model ({some(same)}), which tends to favour its own work")
    return lines


def untested_criteria(proofs: Mapping[str, CriterionProof]) -> str:
    names = [name for name, one in proofs.items() if not (one.advisory or one.false_pass.of)]
    return (
        f"no labelled failure tests {some(names)}, so it may be blind to that" if 0 < len(names) < len(proofs) else ""
    )


def criteria(evaluation: Evaluation) -> list[str]:
    """The lowest pass rate first."""
    lines = []
    for name, one in sorted(criterion_rates(evaluation.tally).items(), key=lambda pair: pair[1].pass_rate or 0):
        rate = "no verdict" if one.pass_rate is None else f"{percent(one.pass_rate)} of {one.passed + one.failed:,}"
        unjudged = f", {one.unjudged:,} not judged" if one.unjudged and one.pass_rate is not None else ""
        lines.append(f"{name}: {rate}{unjudged}{' (advisory)' if one.advisory else ''}")
    return lines


def corrected(evaluation: Evaluation) -> str:
    if not evaluation.run_context.judge or not evaluation.tally.judged.total():
        return ""
    found = corrected_rate(evaluation.tally, evaluation.summary, evaluation.run, evaluation.run_context.judge)
    if found is None:
        return "cannot be corrected for the judge's errors: it is unmeasured, or near chance"
    return f"{interval(found[0])} after allowing for the judge's errors, from {found[1]}"


def money(dollars: float | None) -> str:
    if dollars is None:
        return "cost unknown"
    return f"${Decimal(f'{dollars:.2g}'):f}" if 0 < dollars < 1 else f"${dollars:,.2f}"


def usage_line(usage: Usage) -> str:
    known = usage.input_tokens is not None and usage.output_tokens is not None
    cached = f" ({usage.cached_tokens:,} cached)" if usage.cached_tokens else ""
    reasoning = f" ({usage.reasoning_tokens:,} reasoning)" if usage.reasoning_tokens else ""
    tokens = f"{usage.input_tokens:,} tokens in{cached}, {usage.output_tokens:,} out{reasoning}, " if known else ""
    replayed = f" if all were live; {usage.replayed:,} were replayed" if usage.replayed else ""
    return f"{usage.role} {usage.model}: {count(usage.calls, 'call')}, {tokens}{money(usage.cost)}{replayed}"


def flips(evaluation: Evaluation) -> list[str]:
    """What a regrade changed. Failures that vanished come first: no output changed, only the ruler."""
    if (found := evaluation.flips) is None:
        return []
    if not (found.vanished or found.appeared):
        return [f"no trial went from pass to fail or back since run {evaluation.run.parent}"]
    vanished, appeared = (sum(len(flip.trials) for flip in side) for side in (found.vanished, found.appeared))
    lines = [f"{count(vanished, 'failure')} vanished and {appeared:,} appeared since run {evaluation.run.parent}"]
    for word, side in (("vanished", found.vanished), ("appeared", found.appeared)):
        for flip in side:
            never_ship = " NEVER-SHIP" if flip.never_ship else ""
            lines.append(f"{word}: {flip.case} ×{len(flip.trials)}{never_ship}, {flip.message}")
    return lines
