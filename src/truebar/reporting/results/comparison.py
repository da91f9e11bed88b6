"""The result of `compare`."""

from collections import Counter
from typing import Generic, Self, TypeVar

from msgspec import Struct

from truebar.gate.comparison import Comparison, SliceChange
from truebar.gate.evaluation import Evaluation
from truebar.gate.scores import Score
from truebar.gate.summary import Latency, total_cost
from truebar.gate.tally import add_usage
from truebar.gate.worse import Drop
from truebar.judge.pairwise import PairwiseVerdict, win_share
from truebar.reporting import sentences
from truebar.reporting.comparison import comparison_rows, differences, plain_sentence
from truebar.reporting.judge_sentences import money, usage_line
from truebar.reporting.results.base import Interval, NotInJson, StructResult
from truebar.reporting.screen import Screen
from truebar.reporting.sentences import duration
from truebar.stats.paired import SET_ALPHA
from truebar.types import Usage, Verbatim
from truebar.wording import count, percent

T = TypeVar("T")

_MOST_LISTED = 6


class Sides(Struct, Generic[T]):
    """One figure of each of the two runs."""

    a: T
    b: T


class LabelSides(Struct):
    """Precision is None where the label was never given."""

    recall: Sides[float]
    precision: Sides[float | None]


class PairSummary(Struct):
    case: str
    result: Verbatim[str]
    reason: str


class Pairwise(Struct):
    """How B's replies fared against A's."""

    wins: int
    losses: int
    ties: int
    errors: int
    same_verdict: int
    followed_order: int
    followed_order_rate: float | None
    win_share: Interval
    pairs: list[PairSummary]

    @classmethod
    def of(cls, verdicts: list[PairwiseVerdict]) -> "Pairwise":
        results = Counter(verdict.result for verdict in verdicts)
        judged = len(verdicts) - results["error"]
        followed_order = sum(verdict.followed_order for verdict in verdicts)
        return cls(
            wins=results["win"],
            losses=results["loss"],
            ties=results["tie"],
            errors=results["error"],
            same_verdict=sum(verdict.same_verdict for verdict in verdicts),
            followed_order=followed_order,
            followed_order_rate=followed_order / judged if judged else None,
            win_share=Interval.of(win_share(verdicts)),
            pairs=[PairSummary(verdict.case, verdict.result, verdict.reason) for verdict in verdicts],
        )


class CompareResult(StructResult):
    """`change` is B's pass rate less A's, between `low` and `high`. `p_value` is for B being worse."""

    a: Verbatim[str]
    b: Verbatim[str]
    change: float
    p_value: float
    low: float
    high: float
    summary: str
    pass_rate: Sides[float]
    smallest_drop_caught: float
    worse: list[Drop]
    fixed: list[str]
    broken: list[str]
    slices: dict[str, SliceChange]
    labels: dict[str, LabelSides]
    scores: dict[str, Score]
    cost_per_trial: Sides[float | None]
    latency: Sides[Latency | None]
    errored: Sides[int]
    differences: dict[str, str]
    left_out: dict[str, list[str]]
    notes: list[str]
    pairwise: Pairwise | None
    evaluations: NotInJson[tuple[Evaluation, Evaluation]]
    comparison: NotInJson[Comparison]
    verdicts: NotInJson[list[PairwiseVerdict]]

    @classmethod
    def of(cls, a: Evaluation, b: Evaluation, found: Comparison, verdicts: list[PairwiseVerdict] | None) -> Self:
        return cls(
            a=a.run.id,
            b=b.run.id,
            change=found.change.value,
            p_value=found.p_worse,
            low=found.change.low,
            high=found.change.high,
            summary=plain_sentence(found),
            pass_rate=Sides(found.before, found.after),
            smallest_drop_caught=found.smallest_drop,
            worse=found.drops,
            fixed=found.fixed,
            broken=found.broken,
            slices=found.slices,
            labels={name: LabelSides(Sides(*one.recall), Sides(*one.precision)) for name, one in found.labels.items()},
            scores=found.scores,
            cost_per_trial=Sides(_cost_per_trial(a), _cost_per_trial(b)),
            latency=Sides(a.summary.latency, b.summary.latency),
            errored=Sides(a.summary.trials.errored, b.summary.trials.errored),
            differences=differences(a, b),
            left_out=found.left_out,
            notes=found.notes,
            pairwise=None if verdicts is None else Pairwise.of(verdicts),
            evaluations=(a, b),
            comparison=found,
            verdicts=verdicts or [],
        )

    def screen(self) -> Screen:
        screen, (a, b) = Screen(), self.evaluations
        style = "bold green" if self.comparison.p_better <= SET_ALPHA else "bold"
        screen.say(self.summary, "bold red" if self.worse or self.comparison.lost_by_code else style)
        if self.a == self.b:
            screen.say("A and B are the same run. Name the earlier one first: truebar compare A B", "yellow")
        screen.say(f"A is {a.run.title}, of {a.run.agent}; B is {b.run.title}, of {b.run.agent}.", "dim")
        screen.gap()
        for label, texts in comparison_rows(self.comparison).items():
            screen.rows(label, texts, _MOST_LISTED)
        cost = self.cost_per_trial
        if cost.a is not None or cost.b is not None:
            screen.row("Cost", f"{money(cost.a)} → {money(cost.b)} a trial")
        if (old := self.latency.a) and (new := self.latency.b):
            p50, p95 = f"{duration(old.p50)} → {duration(new.p50)}", f"{duration(old.p95)} → {duration(new.p95)}"
            screen.row("Latency", f"P50 {p50}, P95 {p95}")
        differing = [f"{what}: {how}" for what, how in self.differences.items()]
        screen.rows("Differs", differing or ["nothing that Truebar fingerprints"])
        for name, trials in (("A", a.summary.trials), ("B", b.summary.trials)):
            if trials.errored or trials.ran < trials.planned:
                gaps = f"{trials.ran:,} of {trials.planned:,} planned trials ran, and {trials.errored:,} errored"
                screen.row("Note", f"in {name}, {gaps}; errors count as failures", "yellow")
        if self.pairwise:
            _add_pairwise(screen, self.pairwise, self.verdicts)
        return screen


def _cost_per_trial(evaluation: Evaluation) -> float | None:
    spent = total_cost(evaluation.tally, "agent")
    return None if spent is None else spent / evaluation.tally.attempts


def _add_pairwise(screen: Screen, pairwise: Pairwise, verdicts: list[PairwiseVerdict]) -> None:
    screen.gap()
    screen.row("Pairwise", f"B won {pairwise.wins:,}, lost {pairwise.losses:,} and tied {pairwise.ties:,}")
    if share := win_share(verdicts):
        screen.row("", f"B won {sentences.interval(share)} of the decided pairs")
    if pairwise.followed_order_rate is not None:
        pairs = f"{pairwise.followed_order:,} of {len(verdicts) - pairwise.errors:,}"
        screen.row("", f"in {pairs} ({percent(pairwise.followed_order_rate)}) the judge followed the order: a tie")
    errors = Counter(verdict.reason for verdict in verdicts if verdict.result == "error")
    screen.rows("Left out", [f"{count(times, 'pair')}: {error}" for error, times in errors.most_common()], 3, "yellow")
    screen.rows("B lost", [f"{one.case}: {one.reason}" for one in verdicts if one.result == "loss"], _MOST_LISTED)
    totals: dict[tuple[str, str], Usage] = {}
    for verdict in verdicts:
        for usage in verdict.usage:
            add_usage(totals, usage)
    screen.rows("Models", [usage_line(total) for total in totals.values()])
