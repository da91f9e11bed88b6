"""A run's verdict and numbers."""

from pathlib import Path
from typing import Any, Self

from msgspec import Struct
from msgspec.structs import asdict

from truebar.gate.causes import Cause
from truebar.gate.decision import EXIT_CODES
from truebar.gate.evaluation import Evaluation
from truebar.gate.flips import Flips
from truebar.gate.judged import CriterionRate, corrected_rate, criterion_rates, judge_doubts, models_of, shared_models
from truebar.gate.scores import Score
from truebar.gate.summary import Counts, Latency, Slice, Steps, is_flaky, money_saved, money_spent, split_of
from truebar.gate.tally import MISSING, CaseTally
from truebar.reporting import sentences
from truebar.reporting.replay import ReplaySummary, replay_summary
from truebar.reporting.results.base import Interval, NotInJson, StructResult
from truebar.reporting.screen import Screen
from truebar.reporting.terminal import report_screen
from truebar.types import Agreement, CriterionProof, Drift, ErrorRate, NoticeKind, ReasonCode, Run, Verbatim, Verdict


class ReasonSummary(Struct):
    code: ReasonCode
    message: str
    cases: list[str]


class CaseCounts(Struct):
    passed: int
    failed: int
    errored: int
    never_ship: int


class SliceCounts(Struct):
    passed: int
    failed: int
    errored: int


class SliceRate(Interval):
    cases: int
    planned: int


class Direction(Struct):
    """How many failed trials gave one label where another was expected."""

    key: str
    expected: str
    given: str
    trials: int


class ModelUsage(Struct):
    model: str
    role: str
    calls: int
    input_tokens: int | None
    output_tokens: int | None
    cost: float | None
    cached_tokens: int
    cache_write_tokens: int
    reasoning_tokens: int
    replayed: int


class Cost(Struct):
    """US dollars spent, or None where some of it is unknown."""

    agent: float | None
    judge: float | None


class JudgeSummary(Struct):
    model: str
    replied: list[str]
    rubric: Verbatim[str]
    proven: bool
    same_model_as_agent: bool
    false_pass: ErrorRate
    false_fail: ErrorRate
    kappa: float | None
    agreement: Agreement | None
    corrected_pass_rate: Interval | None
    criteria: dict[str, CriterionProof]


class BaselineSummary(Struct):
    """The figures are None where no case could be compared."""

    run: Verbatim[str]
    regraded: bool
    not_compared: Verbatim[list[str]]
    pass_rate: float | None = None
    change: float | None = None
    low: float | None = None
    high: float | None = None
    p_value: float | None = None
    smallest_drop_caught: float | None = None


class ForecastRange(Struct):
    low: float | None
    high: float | None


class QuickSummary(Struct):
    calls: int
    calls_saved: int
    money_saved: float | None
    forecast: ForecastRange
    why_none_saved: str | None


class LiveSummary(Struct):
    """What really happened outside the agent, what was refused, and what could not be seen."""

    used: list[str]
    reads: list[str]
    refused: list[str]
    unseen: list[str]
    changed_files: list[str]


class Versions(Struct):
    agent: str
    agent_fingerprint: Verbatim[str]
    models: list[str]
    set_version: int | None
    set_fingerprint: Verbatim[str]


class Report(StructResult):
    """A run, its numbers and its verdict. docs/commands.md explains each field."""

    run: Run
    verdict: Verdict
    reasons: list[ReasonSummary]
    causes: list[Cause]
    notes: list[str]
    name: str
    variant: str
    suite: str
    kind: Verbatim[str]
    started: Verbatim[str]
    commit: Verbatim[str]
    branch: str
    by: str
    trials: Counts
    retries: int
    pass_rate: Interval
    p50: float | None
    p10: float | None
    passes: list[float]
    pass_all: dict[int, float | None]
    pass_any: dict[int, float | None]
    cases: dict[str, CaseCounts]
    regressions: dict[str, CaseCounts]
    slices: dict[str, SliceCounts]
    slice_rates: dict[str, SliceRate]
    flaky: dict[str, dict[str, int]]
    directions: list[Direction]
    steps: Steps | None
    scores: dict[str, Score]
    latency: Latency | None
    judge: JudgeSummary | None
    criteria: dict[str, CriterionRate]
    usage: list[ModelUsage]
    cost: Cost
    flips: Flips | None
    baseline: BaselineSummary | None
    drift: Drift | None
    ended_slide: Drift | None
    quick: QuickSummary | None
    replay: ReplaySummary
    live: LiveSummary
    versions: Versions
    evaluation: NotInJson[Evaluation]
    folder: NotInJson[Path]

    @classmethod
    def of(cls, evaluation: Evaluation, folder: Path, **more: Any) -> Self:
        """`more` are the fields that a subclass adds."""
        run, summary, tally = evaluation.run, evaluation.summary, evaluation.tally
        return cls(
            run=run,
            verdict=evaluation.verdict,
            reasons=[ReasonSummary(reason.code, reason.message, list(reason.cases)) for reason in evaluation.reasons],
            causes=evaluation.causes,
            notes=sentences.notes(evaluation),
            name=run.name,
            variant=run.variant,
            suite=run.suite,
            kind=run.kind,
            started=run.started,
            commit=run.commit,
            branch=run.branch,
            by=run.by,
            trials=summary.trials,
            retries=tally.retries,
            pass_rate=Interval.of(summary.pass_rate),
            p50=summary.p50,
            p10=summary.p10,
            passes=summary.passes,
            pass_all=dict(enumerate(summary.pass_all, 1)),
            pass_any=dict(enumerate(summary.pass_any, 1)),
            cases=_case_counts(tally.graded),
            regressions=_case_counts(tally.regressions),
            slices={name: _slice_counts(part) for name, part in summary.slices.items()},
            slice_rates={name: _slice_rate(part) for name, part in summary.slices.items()},
            flaky={o.case.id: split_of(o) for o in tally.graded if o.problems and is_flaky(o) and not o.case.holdout},
            directions=[Direction(*row) for row in summary.directions],
            steps=summary.steps,
            scores=evaluation.scores,
            latency=summary.latency,
            judge=_judge(evaluation),
            criteria=criterion_rates(tally),
            usage=[ModelUsage(**asdict(usage)) for _, usage in sorted(tally.usage.items())],
            cost=Cost(money_spent(tally, "agent"), money_spent(tally, "judge")),
            flips=evaluation.flips,
            baseline=_baseline(evaluation),
            drift=evaluation.run_context.drift,
            ended_slide=evaluation.run_context.ended_slide,
            quick=_quick(evaluation),
            replay=replay_summary(evaluation),
            live=_live(run),
            versions=_versions(evaluation),
            evaluation=evaluation,
            folder=folder,
            **more,
        )

    def __getitem__(self, key: str) -> Any:
        return self.run.id if key == "run" else super().__getitem__(key)  # in JSON, the run is its id

    @property
    def exit_code(self) -> int:
        return EXIT_CODES[self.verdict]

    def screen(self) -> Screen:
        return report_screen(self.evaluation, self.folder)


class Interrupted(KeyboardInterrupt):
    """Ctrl-C ended a run. What had finished is stored, and `report` holds its verdict."""

    def __init__(self, report: Report) -> None:
        super().__init__("the run was interrupted")
        self.report = report


def _case_counts(cases: list[CaseTally]) -> dict[str, CaseCounts]:
    return {one.case.id: CaseCounts(one.passed, one.failed, one.errored, one.never_ship) for one in cases}


def _slice_counts(part: Slice) -> SliceCounts:
    return SliceCounts(part.trials.passed, part.trials.failed, part.trials.errored)


def _slice_rate(part: Slice) -> SliceRate:
    rate = Interval.of(part.rate)
    return SliceRate(rate.value, rate.low, rate.high, len(part.cases), part.trials.planned)


def _judge(evaluation: Evaluation) -> JudgeSummary | None:
    if not (proof := evaluation.run_context.judge):
        return None
    tally = evaluation.tally
    corrected = corrected_rate(tally, evaluation.summary, evaluation.run, proof)
    return JudgeSummary(
        model=proof.model,
        replied=models_of(tally, "judge"),
        rubric=proof.rubric,
        proven=not judge_doubts(tally, proof),
        same_model_as_agent=bool(shared_models(tally, evaluation.run_context)),
        false_pass=proof.false_pass,
        false_fail=proof.false_fail,
        kappa=proof.kappa,
        agreement=proof.agreement,
        corrected_pass_rate=Interval.of(corrected[0]) if corrected else None,
        criteria=proof.criteria,
    )


def _baseline(evaluation: Evaluation) -> BaselineSummary | None:
    if not (baseline := evaluation.run_context.baseline):
        return None
    about = baseline.run, bool(baseline.graded_as), evaluation.not_compared
    if not (found := evaluation.against_baseline):
        return BaselineSummary(*about)
    change, low, high = found.change
    return BaselineSummary(*about, found.before, change, low, high, found.p_value, found.smallest_drop)


def _quick(evaluation: Evaluation) -> QuickSummary | None:
    if not (forecast := evaluation.run.forecast):
        return None
    return QuickSummary(
        calls=evaluation.tally.attempts,
        calls_saved=evaluation.tally.marks[MISSING],
        money_saved=money_saved(evaluation.tally),
        forecast=ForecastRange(forecast.low, forecast.high),
        why_none_saved=forecast.unsaved or None,
    )


def _live(run: Run) -> LiveSummary:
    kinds = NoticeKind.LIVE, NoticeKind.LIVE_READ, NoticeKind.REFUSED, NoticeKind.UNSEEN, NoticeKind.CHANGED_FILE
    return LiveSummary(*(sorted(notice.text for notice in run.noticed(kind)) for kind in kinds))


def _versions(evaluation: Evaluation) -> Versions:
    return Versions(
        agent=evaluation.run.agent,
        agent_fingerprint=evaluation.run_context.agent.fingerprint,
        models=models_of(evaluation.tally, "agent"),
        set_version=evaluation.run.set_version or None,
        set_fingerprint=evaluation.run.set_fingerprint,
    )
