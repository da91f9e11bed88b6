"""The geometry of a plot of quality against cost. `templates/frontier.html` draws it as SVG."""

from collections.abc import Sequence
from math import ceil, floor, log10
from typing import NamedTuple

from truebar.reporting.judge_sentences import money
from truebar.wording import clip, percent

_LEFT, _RIGHT, _TOP, _BOTTOM = 56, 700, 20, 300
_LETTER_WIDTH, _LINE_HEIGHT = 7, 15
_LOG_SCALE_FROM = 20  # times between the cheapest and the dearest


class PlottedRun(NamedTuple):
    """`rate` lies between `low` and `high`. Only a run that `competes` can be on the frontier. `kind` is its class."""

    name: str
    cost: float
    rate: float
    low: float
    high: float
    competes: bool
    kind: str


class Dot(NamedTuple):
    run: PlottedRun
    x: float
    y: float
    low_y: float
    high_y: float
    label: str
    label_x: float
    label_y: float
    anchor: str


class Plot(NamedTuple):
    """`frontier` has the dots that no other beats on both cost and rate, the cheapest first."""

    dots: list[Dot]
    frontier: list[Dot]
    x_ticks: list[tuple[float, str]]
    y_ticks: list[tuple[float, str]]
    is_logarithmic: bool
    box: tuple[int, int, int, int] = (_LEFT, _RIGHT, _TOP, _BOTTOM)


def frontier_plot(runs: Sequence[PlottedRun]) -> Plot | None:
    if not runs:
        return None
    cheapest, dearest = min(run.cost for run in runs), max(run.cost for run in runs)
    is_logarithmic = cheapest > 0 and dearest / cheapest >= _LOG_SCALE_FROM
    if is_logarithmic:
        costs = [10.0**power for power in range(floor(log10(cheapest)), ceil(log10(dearest)) + 1)]
    else:
        costs = _round_steps(0, dearest or 1)
    rates = _round_steps(min(0.95, *(run.low for run in runs)), 1)
    scale = log10 if is_logarithmic else float

    def x(cost: float) -> float:
        share = (scale(cost) - scale(costs[0])) / (scale(costs[-1]) - scale(costs[0]))
        return round(_LEFT + share * (_RIGHT - _LEFT), 1)

    def y(rate: float) -> float:
        return round(_BOTTOM - (rate - rates[0]) / (1 - rates[0]) * (_BOTTOM - _TOP), 1)

    dots: list[Dot] = []
    for run in sorted(runs, key=lambda run: -run.rate):
        at, label = x(run.cost), clip(run.name, 28)
        side, anchor = (10, "start") if at + 10 + _LETTER_WIDTH * len(label) < _RIGHT else (-10, "end")
        dot = Dot(run, at, y(run.rate), y(run.low), y(run.high), label, at + side, y(run.rate) - 6, anchor)
        dots.append(_clear_of(dots, dot))
    x_ticks = [(x(cost), money(cost)) for cost in costs]
    return Plot(dots, _unbeaten(dots), x_ticks, [(y(rate), percent(rate)) for rate in rates], is_logarithmic)


def _round_steps(low: float, high: float) -> list[float]:
    """A few round numbers that span the range."""
    unit = 10.0 ** floor(log10((high - low) / 5))
    step = next(unit * times for times in (1, 2, 5, 10) if unit * times * 6 >= high - low)
    return [round(number * step, 12) for number in range(floor(low / step + 1e-9), ceil(high / step - 1e-9) + 1)]


def _clear_of(placed: list[Dot], dot: Dot) -> Dot:
    """The dot, with its label moved down past those that it would cover."""

    def span(one: Dot) -> tuple[float, float]:
        width = _LETTER_WIDTH * len(one.label)
        return (one.label_x, one.label_x + width) if one.anchor == "start" else (one.label_x - width, one.label_x)

    for other in sorted(placed, key=lambda one: one.label_y):
        is_in_column = span(dot)[0] < span(other)[1] and span(other)[0] < span(dot)[1]
        if is_in_column and abs(dot.label_y - other.label_y) < _LINE_HEIGHT:
            dot = dot._replace(label_y=other.label_y + _LINE_HEIGHT)
    return dot


def _unbeaten(dots: list[Dot]) -> list[Dot]:
    found: list[Dot] = []
    for dot in sorted(dots, key=lambda dot: (dot.run.cost, -dot.run.rate)):
        if dot.run.competes and (not found or dot.run.rate > found[-1].run.rate):
            found.append(dot)
    return found
