"""What a page says of a run. The one-file report and the workbench both draw it with `run.html`."""

import textwrap
from typing import Any, NamedTuple
from urllib.parse import urlencode

from truebar.gate.evaluation import Evaluation
from truebar.gate.tally import CaseTally
from truebar.reporting import charts, comparison, drift, judge_sentences, plain_words, sentences
from truebar.reporting.evidence import ReleaseEvidence
from truebar.reporting.questions import five_questions
from truebar.reporting.reader import case_rows, has_fallen
from truebar.reporting.replay import heading_of, replay_line
from truebar.reporting.screen import visible
from truebar.types import Reason, ReasonCode, Trial
from truebar.wording import count, some

READER = ("steps.css", "reader.css", "steps.js", "source.js", "grid.js", "trial.js", "reader.js")
_MOST_SLICES, _MOST_LABELS, _MOST_LISTED = 60, 12, 50


class Banner(NamedTuple):
    tone: str
    stamp: str
    headline: str
    meaning: str


def banner_of(evidence: ReleaseEvidence) -> Banner:
    """What a person has decided comes before what the gate said."""
    evaluation, signed = evidence.evaluation, evidence.own_sign_off
    verdict, meaning = evaluation.verdict, plain_words.meaning(evaluation)
    if signed is None:
        return Banner(verdict, verdict.upper(), plain_words.HEADLINES[verdict], meaning)
    who, gate = f"{signed.by} on {signed.at[:10]}", f"The gate said {verdict.upper()}."
    if signed.decision == "reject":
        return Banner("block", "REJECTED", f"Rejected by {who}.", f"{signed.reason.rstrip('.')}. {gate}")
    if evidence.lapses:
        since = f"It was signed by {who}. What has changed: {some(evidence.lapses, 2, '; ')}."
        return Banner("block" if verdict == "block" else "hold", "LAPSED", "This release no longer stands.", since)
    if signed.waived:
        excuse = f"{gate} {meaning} The reason given: {signed.reason}"
        return Banner("hold", "WAIVED", f"Released against the gate by {who}.", excuse)
    return Banner("ship", "RELEASED", f"Released by {who}.", f"{gate} {meaning}")


def address(**parts: Any) -> str:
    """A place in the reader."""
    return "#" + urlencode(parts)


def _briefly(reason: Reason) -> str:
    """For the first sheet, where p-values do not help."""
    return textwrap.shorten(reason.brief or reason.seen, 240, placeholder=" …")


def run_values(evidence: ReleaseEvidence, cases: list[CaseTally], left_out: list[str]) -> dict[str, Any]:
    """`cases` are those that the page can open, the worst first."""
    evaluation, signed = evidence.evaluation, evidence.own_sign_off
    slices = sentences.weakest_slices(evaluation)
    if held_out := sum(case.holdout for case in evaluation.plan.cases):
        left_out = [*left_out, f"{count(held_out, 'held-out case')}, whose details stay out of reports"]
    if slices[_MOST_SLICES:]:
        left_out = [*left_out, f"{count(len(slices) - _MOST_SLICES, 'slice')} with higher rates"]
    counts = baseline.counts if (baseline := evaluation.run_context.baseline) else {}
    fallen = [(one, counts[one.case.id]) for one in cases if one.problems and has_fallen(one, counts.get(one.case.id))]
    fallen.sort(key=lambda pair: pair[0].passed / pair[0].ran - pair[1][0] / pair[1][1])
    worst, trend = evidence.worst_trial, evaluation.run_context.drift
    told_in_words = ReasonCode.NEVER_SHIP if worst else None
    return {
        "report": evaluation,
        "banner": banner_of(evidence),
        "size": sentences.size(evaluation),
        "worst": worst and _worst(evaluation.tally.cases[worst.case], worst),
        "reasons": [(one.wording.title, _briefly(one)) for one in evaluation.reasons if one.code is not told_in_words],
        "notes": sentences.notes(evaluation, with_drift=False),
        "causes": _causes(evaluation, {one.case.id for one in cases}),
        "questions": signed.answers if signed else five_questions(evidence),
        "signed": signed,
        "lapses": evidence.lapses,
        "passes": charts.passes_chart(evaluation),
        "trend": charts.trend_chart(evidence.history, trend),
        "slide": drift.lines(trend, changed=10) if trend and trend.sliding else [],
        "fallen": fallen[:_MOST_LISTED],
        "fallen_count": len(fallen),
        "differences": [(heading_of(one), one.lines) for one in evaluation.tally.replay.differences()],
        "slices": sorted(slices[:_MOST_SLICES], key=lambda row: row[2].value),
        "matrices": _matrices(evaluation),
        "compared": evidence.comparison and comparison.plain_sentence(evidence.comparison, "the baseline", "This run"),
        "comparison": comparison.comparison_rows(evidence.comparison) if evidence.comparison else {},
        "more": _more_figures(evaluation),
        "left_out": left_out,
        "address": address,
        "data": {
            "rows": list(case_rows(evaluation, cases)),
            "causes": [visible(cause.title) for cause in evaluation.causes],
        },
    }


def _worst(one: CaseTally, trial: Trial) -> dict[str, Any]:
    writes = [call for call in trial.attempt.calls or () if call.writes and call.took_effect and not call.inner]
    did = some((plain_words.call_in_words({call.tool: call.args}) for call in writes), 2, "; ")
    rule = plain_words.banned(one.case)
    return {"one": one, "trial": trial.number, "seen": trial.grade.never[0].message, "did": did, "rule": rule}


def _causes(evaluation: Evaluation, shown: set[str]) -> list[dict[str, Any]]:
    """Each leads to its cases, and to one trial that shows it."""
    places = {id(cause): index for index, cause in enumerate(evaluation.causes)}
    return [
        {
            "cause": cause,
            "title": sentences.cause_title(cause),
            "cases": address(cause=places[id(cause)], at="cases"),
            "example": address(case=cause.cases[0], trial=cause.trial, cause=places[id(cause)]),
            "can_open": cause.cases[0] in shown,
        }
        for cause in sentences.leading_causes(evaluation)[:_MOST_LISTED]
    ]


def _more_figures(evaluation: Evaluation) -> dict[str, list[str]]:
    return {
        "Reliability": [sentences.reliability(evaluation)],
        "Criteria": judge_sentences.criteria(evaluation),
        "Latency": [sentences.latency(evaluation)],
        "Models": [judge_sentences.usage_line(usage) for usage in evaluation.tally.usage.values()],
        "Quick": [sentences.quick(evaluation)],
        "Replay": [replay_line(evaluation)],
        "Regraded": judge_sentences.flips(evaluation)[:20],
    }


def _matrices(evaluation: Evaluation) -> list[dict[str, Any]]:
    """For each kind of label, the rows and columns with the most trouble."""
    matrices = []
    for key, matrix in list(evaluation.summary.confusion.items())[:4]:
        every = sorted({expected for expected, _ in matrix})
        wrong = [(expected, given) for own, expected, given, _ in evaluation.summary.directions if own == key]
        expected = sorted(list(dict.fromkeys([*(label for label, _ in wrong), *every]))[:_MOST_LABELS])
        given = list(dict.fromkeys([*expected, *(label for row, label in wrong if row in expected)]))[
            : _MOST_LABELS + 4
        ]
        rows = [(label, [(matrix[label, other], label == other) for other in given]) for label in expected]
        matrices.append({"key": key, "given": given, "rows": rows, "hidden": len(every) - len(expected)})
    return matrices
