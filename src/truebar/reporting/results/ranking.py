"""Several runs in one table: the result of `run --variants`, and of `compare` with more than two."""

from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Self

from msgspec import Struct

from truebar.gate.decision import EXIT_CODES
from truebar.gate.evaluation import Evaluation
from truebar.gate.judged import models_of
from truebar.gate.ranking import Entrant, Ranking, rank_runs
from truebar.gate.summary import Counts, Latency
from truebar.reporting import ci
from truebar.reporting.judge_sentences import money
from truebar.reporting.results.base import Interval, NotInJson, StructResult
from truebar.reporting.screen import Screen
from truebar.reporting.sentences import duration
from truebar.stats.paired import SET_ALPHA
from truebar.types import WORDINGS, ReasonCode, Verbatim, Verdict
from truebar.wording import count, percent, some


class RankedRun(Struct):
    """`pass_rate` lies between `low` and `high`. What is not known is None, as `worse_than_best` is with no best."""

    name: str
    run: Verbatim[str]
    verdict: Verdict
    reasons: list[ReasonCode]
    pass_rate: float | None
    low: float | None
    high: float | None
    pass_all: float | None
    never_ship: int
    cost_per_success: float | None
    cost_per_trial: float | None
    latency: Latency | None
    trials: Counts
    best: bool
    worse_than_best: bool | None
    p_value: float | None
    ruled_out: str | None

    @classmethod
    def of(cls, one: Entrant, name: str, ranking: Ranking) -> Self:
        evaluation, rate, is_best = one.evaluation, Interval.of(one.pass_rate), one is ranking.best
        p_value = ranking.p_values.get(evaluation.run.id)
        return cls(
            name=name,
            run=evaluation.run.id,
            verdict=evaluation.verdict,
            reasons=[reason.code for reason in evaluation.reasons],
            pass_rate=rate.value,
            low=rate.low,
            high=rate.high,
            pass_all=one.pass_all,
            never_ship=evaluation.tally.never_ship,
            cost_per_success=one.cost_per_success,
            cost_per_trial=one.cost_per_trial,
            latency=evaluation.summary.latency,
            trials=evaluation.summary.trials,
            best=is_best,
            worse_than_best=p_value <= SET_ALPHA if p_value is not None else False if is_best else None,
            p_value=p_value,
            ruled_out=one.ruled_out or None,
        )

    @property
    def place(self) -> str:
        if self.ruled_out:
            return "ruled out"
        if self.worse_than_best is None:
            return "not ranked"
        return "best" if self.best else "worse" if self.worse_than_best else "cannot be told"

    @property
    def cost_text(self) -> str:
        if self.cost_per_success is not None:
            return money(self.cost_per_success)
        return "unknown" if self.cost_per_trial is None else "no success"


class RankResult(StructResult):
    """`runs` are in the order given. Their rates are over the `cases` that all share, and `pass_all` is pass^`k`."""

    summary: str
    best: str | None
    runs: list[RankedRun]
    k: int
    cases: int
    left_out: list[str]
    notes: list[str]
    suite: str
    folder: NotInJson[Path]

    @classmethod
    def of(cls, evaluations: list[Evaluation], folder: Path) -> Self:
        ranking = rank_runs(evaluations)
        uses = Counter(one.run.name for one in evaluations)
        names = [one.run.name if one.run.name and uses[one.run.name] == 1 else one.run.title for one in evaluations]
        runs = [RankedRun.of(one, name, ranking) for one, name in zip(ranking.entrants, names, strict=True)]
        return cls(
            summary=_summary(runs, ranking),
            best=next((run.name for run in runs if run.best), None),
            runs=runs,
            k=ranking.tries,
            cases=len(ranking.cases),
            left_out=ranking.left_out,
            notes=list(_notes(names, ranking)),
            suite=evaluations[0].run.suite,
            folder=folder,
        )

    @property
    def in_order(self) -> list[RankedRun]:
        return sorted(self.runs, key=lambda run: (not run.best, bool(run.ruled_out), -(run.pass_rate or 0)))

    @property
    def basis(self) -> str:
        return f"Rates are over {count(self.cases, 'case')}, with errors counted as failures."

    def table(self) -> list[list[str]]:
        """The heading, and then the runs `in_order`."""
        rows = [
            ["run", "verdict", "pass rate", f"pass^{self.k}", "never-ship", "cost/success", "P50, P95", "against best"]
        ]
        for run in self.in_order:
            rates = ["none" if rate is None else percent(rate) for rate in (run.pass_rate, run.pass_all)]
            latency = f"{duration(run.latency.p50)}, {duration(run.latency.p95)}" if run.latency else "unknown"
            rows.append(
                [run.name, run.verdict.upper(), *rates, f"{run.never_ship:,}", run.cost_text, latency, run.place]
            )
        return rows

    def remarks(self) -> dict[str, list[str]]:
        why_not = [(run.name, some((WORDINGS[code].meaning for code in run.reasons), 3, "; ")) for run in self.in_order]
        return {
            "Ruled out": [f"{run.name}: {run.ruled_out}" for run in self.in_order if run.ruled_out],
            "Cannot ship": [f"{name}: {why}" for name, why in why_not if why],
            "Note": self.notes,
        }

    def screen(self) -> Screen:
        screen = Screen()
        screen.say(self.summary, "bold")
        screen.gap()
        screen.table(self.table())
        screen.gap()
        for label, texts in self.remarks().items():
            screen.rows(label, texts, style="yellow" if label == "Note" else "")
        screen.gap()
        screen.say(f"{self.basis} `truebar report NAME` shows one run, and `truebar compare A B` two.", "dim")
        return screen

    def markdown(self) -> str:
        text = ci.markdown_text
        remarks = [f"- **{label}.** {text(line)}" for label, lines in self.remarks().items() for line in lines]
        top = [ci.MARKER, f"## {text(self.suite)}: {count(len(self.runs), 'run')}", "", text(self.summary), ""]
        return "\n".join([*top, *ci.markdown_table(self.table()), "", self.basis, "", *remarks, ""])


class VariantsResult(RankResult):
    """Its exit code is that of the worst verdict, so it is 0 only if every variant ships."""

    @property
    def exit_code(self) -> int:
        verdicts = {run.verdict for run in self.runs}
        return EXIT_CODES["block" if "block" in verdicts else "hold" if "hold" in verdicts else "ship"]


def _summary(runs: list[RankedRun], ranking: Ranking) -> str:
    if ranking.graded_apart:
        return (
            f"No run is called best: the stand-ins, checks or judge read another {some(ranking.graded_apart)} in each."
        )
    if early := [run.name for run, one in zip(runs, ranking.entrants, strict=True) if one.may_yet_be_best]:
        return f"No run is called best: {some(early)} stopped early, and may be."
    best = next((run for run in runs if run.best), None)
    if best is None:
        return "No run is called best: each is ruled out."
    among = " of those not ruled out" if any(run.ruled_out for run in runs) else ""
    but = "" if best.verdict == "ship" else f", but it is a {best.verdict.upper()}"
    parts = [f"{best.name} has the best pass rate{among}{but}."]
    if close := [run.name for run in runs if run.place == "cannot be told"]:
        parts.append(f"Cannot be told from it: {some(close, 6)}.")
    if worse := [run.name for run in runs if run.place == "worse"]:
        parts.append(f"Worse: {some(worse, 6)}.")
    return " ".join(parts)


def _notes(names: list[str], ranking: Ranking) -> Iterator[str]:
    runs = {name: one.evaluation for name, one in zip(names, ranking.entrants, strict=True)}
    if left_out := ranking.left_out:
        yield f"The rates leave out {count(len(left_out), 'case')} not asked and graded alike in all: {some(left_out)}."
    if len(judges := {some(models) for run in runs.values() if (models := models_of(run.tally, "judge"))}) > 1:
        yield f"Different models judged them ({some(sorted(judges), 3, '; ')}), so part of a gap may be the judge's."
    if early := [name for name, run in runs.items() if run.run.forecast and not run.is_whole]:
        yield f"--quick stopped {some(early)} early, which gives a verdict but no rank. Rank full runs."
    if replayed := [name for name, run in runs.items() if run.run.replayed]:
        yield f"Model calls were replayed in {some(replayed)}. They count with their recorded cost and time."
    for name, run in runs.items():
        agent = run.run_context.agent
        if agent.sight == "inside" and (unread := [one for one in agent.env if one not in agent.files]):
            yield f"{name} sets {some(unread)}, which its own code did not read. If no library does, check the name."
