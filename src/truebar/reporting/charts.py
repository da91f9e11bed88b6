"""The geometry of the page's two charts. The template draws it as SVG."""

from collections import Counter
from itertools import groupby
from math import floor
from typing import Any

from truebar.gate.evaluation import Evaluation
from truebar.reporting import sentences
from truebar.types import Drift, ReasonCode, Run
from truebar.wording import percent

_LEFT, _RIGHT = 18, 382
_MOST_RUNS = 30


def _lowest(rates: list[float]) -> float:
    """Where an axis starts: a round number a little under the least value."""
    return max(floor((min(rates) - 0.02) * 10) / 10, 0)


def passes_chart(evaluation: Evaluation) -> dict[str, Any] | None:
    """A dot for each whole pass over the set, stacked where they fall together."""
    summary, limit = evaluation.summary, evaluation.plan.gate.min_pass_rate
    if not summary.passes:
        return None
    low = _lowest([*summary.passes, limit])

    def x(rate: float) -> float:
        return round(_LEFT + (rate - low) / (1 - low) * (_RIGHT - _LEFT), 1)

    heights: Counter[int] = Counter()
    step = min(9, 36 / max(Counter(round(x(rate) / 8) for rate in summary.passes).values()))
    dots = []
    for number, rate in enumerate(summary.passes, 1):
        heights[column := round(x(rate) / 8)] += 1
        y = round(55 - (heights[column] - 1) * step, 1)
        dots.append({"x": x(rate), "y": y, "under": rate < limit, "title": f"pass {number}: {percent(rate)}"})
    marks: dict[float, list[str]] = {}
    for name, mark in (("P10", summary.p10), ("P50", summary.p50)):
        if mark is not None:
            marks.setdefault(next((at for at in marks if at == x(mark)), x(mark)), []).append(name)
    return {
        "dots": dots,
        "floor": x(limit),
        # Two labels that are close lean away from each other.
        "marks": [(at, " · ".join(names), _lean(at, list(marks))) for at, names in marks.items()],
        "ticks": [(x(rate := low + (1 - low) * n / 4), percent(round(rate, 6))) for n in range(5)],
        "label": f"The pass rate of each pass over the set: {', '.join(map(percent, summary.passes[:30]))}",
    }


def _lean(at: float, every: list[float]) -> str:
    if max(every) - min(every) < 26 and len(every) > 1:
        return "end" if at == min(every) else "start"
    return "end" if at > _RIGHT - 10 and len(every) == 1 else "middle"


def trend_chart(history: list[Run], drift: Drift | None) -> dict[str, Any] | None:
    """The line breaks where the set changes, because scores on two sets do not compare."""
    if drift:
        history = [run for run in history if _belongs_beside(run, drift)]
    shown = [
        (run, run.outcome, run.outcome.pass_rate)
        for run in history
        if run.outcome and run.outcome.pass_rate is not None and not run.replayed
        if run.forecast or all(reason.code is not ReasonCode.INCOMPLETE for reason in run.outcome.decision.reasons)
    ][-_MOST_RUNS:]
    if len(shown) < 2:
        return None
    low, left = _lowest([rate for *_, rate in shown]), _LEFT + 22
    gap = (_RIGHT - left) / len(shown)
    segments = []
    for name, group in groupby(enumerate(shown), lambda entry: sentences.set_name(entry[1][0])):
        members = list(group)
        points = [
            {
                "x": round(left + (index + 0.5) * gap, 1),
                "y": round(62 - (rate - low) / (1 - low) * 44, 1),
                "verdict": outcome.decision.verdict,
                "title": f"{run.id}: {percent(rate)}, {outcome.decision.verdict.upper()}",
            }
            for index, (run, outcome, rate) in members
        ]
        start = round(float(str(points[0]["x"])) - gap / 2, 1)
        room = gap * len(points) - 6
        segments.append(
            {
                "name": next(
                    text
                    for text in (name, name.replace("version ", "v").split()[0], "")
                    if 5.5 * len(text) <= max(room, 0)
                ),
                "start": start,
                "points": points,
                "is_sliding": bool(drift and drift.sliding and members[-1][1][0].id in drift.runs),
            }
        )
    places = {run.id: round(left + index * gap, 1) for index, (run, *_) in enumerate(shown)}
    changes = [
        {"x": places[one.run], "kind": one.kind, "title": f"The {one.kind} changed at run {one.run}: {one.what}"}
        for one in (drift.changes if drift else ())
        if one.run in places
    ]
    return {
        "segments": segments,
        "changes": changes,
        "low": percent(low),
        "label": f"The pass rate over the last {len(shown)} runs",
    }


def _belongs_beside(run: Run, drift: Drift) -> bool:
    """On the set that was tested, only the runs that were tested, so that no others can crowd them out."""
    return run.id in drift.runs if run.set_fingerprint == drift.set_fingerprint else run.branch == drift.branch
