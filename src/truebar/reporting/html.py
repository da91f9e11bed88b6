"""The gate owner's page: one file, with no use of the network."""

import re
import textwrap
from base64 import b64encode
from collections.abc import Callable, Iterable
from hashlib import sha256
from pathlib import Path
from typing import Any

import jinja2
import msgspec
from markupsafe import Markup

from truebar.gate.evaluation import Evaluation
from truebar.gate.summary import is_flaky
from truebar.gate.tally import CaseTally
from truebar.reporting import charts, comparison, judge_sentences, plain_words, sentences, transcripts
from truebar.reporting.evidence import ReleaseEvidence
from truebar.reporting.questions import five_questions
from truebar.reporting.screen import visible
from truebar.types import Reason, Trial
from truebar.values import as_text
from truebar.wording import clip, count, percent, show

TEMPLATES = Path(__file__).with_name("templates")
_MOST_CASES, _MOST_CELLS, _MOST_SLICES, _MOST_LABELS = 1000, 12_000, 60, 12
_TRANSCRIPT_BYTES = 6_500_000
_WIDTH = 600
_MARKS = ("missing", "passed", "failed", "errored")

TrialsOf = Callable[[set[str]], Iterable[Trial]]


def render(template: str, script: str, **values: Any) -> str:
    """A page with its style and script inside, and a policy that lets nothing else load or run."""
    style, code = ((TEMPLATES / name).read_text(encoding="utf-8") for name in ("page.css", script))
    style_hash, code_hash = (b64encode(sha256(text.encode()).digest()).decode() for text in (style, code))
    policy = f"default-src 'none'; img-src data:; style-src 'sha256-{style_hash}'; script-src 'sha256-{code_hash}'"
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(TEMPLATES),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
        undefined=jinja2.StrictUndefined,
        finalize=lambda value: visible(value, keep="\n\t") if type(value) is str else value,
    )
    environment.filters |= {"percent": percent, "count_of": count, "interval": sentences.interval, "clip": clip}
    environment.filters |= {"briefly": _briefly, "coded": _coded}
    return environment.get_template(template).render(style=Markup(style), code=Markup(code), policy=policy, **values)


def _briefly(reason: Reason) -> str:
    """A reason for the first sheet, where p-values do not help."""
    return textwrap.shorten(reason.brief or reason.seen, 240, placeholder=" …")


def _coded(text: str) -> Markup:
    return Markup(re.sub(r"`([^`]+)`", r"<code>\1</code>", str(Markup.escape(visible(text)))))


def html_page(evidence: ReleaseEvidence, trials_of: TrialsOf) -> str:
    evaluation = evidence.evaluation
    open_cases = [one for one in evaluation.tally.cases.values() if not one.case.holdout]
    rows = _worst_first(open_cases)
    data, without_transcript = _transcripts(rows, trials_of)
    slices = sentences.weakest_slices(evaluation)
    left_out = [
        f"{count(n, noun)} {why}"
        for n, noun, why in (
            (len(open_cases) - len(rows), "case", "that did at least as well as those shown"),
            (len(evaluation.plan.cases) - len(open_cases), "held-out case", "whose details stay out of reports"),
            (without_transcript, "transcript", "that did not fit"),
            (len(slices[_MOST_SLICES:]), "slice", "with higher rates"),
        )
        if n
    ]
    return render(
        "report.html",
        "report.js",
        report=evaluation,
        headline=plain_words.HEADLINES[evaluation.verdict],
        meaning=plain_words.meaning(evaluation),
        size=sentences.size(evaluation),
        notes=sentences.notes(evaluation),
        questions=evidence.own_sign_off.answers if evidence.own_sign_off else five_questions(evidence),
        signed=evidence.own_sign_off,
        passes=charts.passes_chart(evaluation),
        trend=charts.trend_chart(evidence),
        rows=[_row(one) for one in rows],
        slices=sorted(slices[:_MOST_SLICES], key=lambda row: row[2].value),
        matrices=_matrices(evaluation),
        compared=evidence.comparison and comparison.plain_sentence(evidence.comparison, "the baseline", "This run"),
        comparison=comparison.comparison_rows(evidence.comparison) if evidence.comparison else {},
        more={
            "Reliability": [sentences.reliability(evaluation)],
            "Latency": [sentences.latency(evaluation)],
            "Models": [judge_sentences.usage_line(usage) for usage in evaluation.tally.usage.values()],
            "Quick": [sentences.quick(evaluation)],
            "Regraded": judge_sentences.flips(evaluation)[:20],
        },
        left_out=left_out,
        # Inside a script element only `<` can end the data early.
        data=Markup(msgspec.json.encode(data).decode().replace("<", "\\u003c")),
    )


def _worst_first(cases: list[CaseTally]) -> list[CaseTally]:
    rows: list[CaseTally] = []
    cells = 0
    for one in sorted(cases, key=lambda one: (-one.never_ship, one.passed == one.ran, one.passed / len(one.marks))):
        if len(rows) == _MOST_CASES or (rows and cells + len(one.marks) > _MOST_CELLS):
            break
        rows.append(one)
        cells += len(one.marks)
    return rows


def _row(one: CaseTally) -> dict[str, Any]:
    never = one.problems.never if one.problems else {}
    traits = {"failing": one.failed or one.never_ship, "never": one.never_ship, "flaky": is_flaky(one)}
    traits |= {"errored": one.errored or one.missing, "critical": one.case.critical, "regression": one.case.regression}
    return {
        "one": one,
        "marks": ["never" if number in never else _MARKS[mark] for number, mark in enumerate(one.marks, 1)],
        "traits": [trait for trait, has in traits.items() if has],
        "trouble": clip(sentences.split(one), 160) if one.passed < one.ran else "",
    }


def _transcripts(rows: list[CaseTally], trials_of: TrialsOf) -> tuple[dict[str, Any], int]:
    """Each distinct text is kept once and named by its number. Trials that went wrong get the room first."""
    texts: dict[str, int] = {}
    room = _TRANSCRIPT_BYTES

    def numbered(events: Iterable[tuple[str, str]]) -> list[int]:
        nonlocal room
        numbers = []
        for text in (text for event in events for text in event):
            if text not in texts:
                texts[text] = len(texts)
                room -= len(safe := visible(text, keep="\n\t").encode()) + 5 * safe.count(b"<") + safe.count(b'"') + 8
            numbers.append(texts[text])
        room -= 6 * len(numbers)
        return numbers

    def about(one: CaseTally) -> list[int]:
        case = one.case
        parts = {"why": case.why, "input": as_text(case.input), "context": case.context and show(case.context, _WIDTH)}
        requirements = [(key, show(layer, _WIDTH)) for key in ("expect", "never") for layer in getattr(case, key)]
        return numbered([(label, clip(text, 4 * _WIDTH)) for label, text in parts.items() if text] + requirements)

    position = {one.case.id: index for index, one in enumerate(rows)}
    cases: list[dict[str, Any]] = [{"about": None, "trials": {}} for _ in rows]
    for passing in (False, True):
        wanted = {one.case.id for one in rows if passing or one.problems}
        for trial in trials_of(wanted) if wanted else ():
            if room <= 0:
                break
            if (trial.grade.status == "passed") is passing:
                case = cases[position[trial.case]]
                case["about"] = case["about"] or about(rows[position[trial.case]])
                events = numbered([*transcripts.findings(trial), *transcripts.story(trial.attempt, _WIDTH)])
                case["trials"].setdefault(trial.number, []).append([trial.grade.status, events])
    lacking = sum(one.ran - len(case["trials"]) for one, case in zip(rows, cases, strict=True))
    return {"texts": [visible(text, keep="\n\t") for text in texts], "cases": cases}, lacking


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
