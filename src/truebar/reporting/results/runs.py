"""Stored runs: the list, one case's transcripts, and the files written from a report."""

from msgspec import Struct

from truebar.gate.evaluation import Evaluation
from truebar.reporting import sentences
from truebar.reporting.results.base import Interval, NotInJson, StructResult
from truebar.reporting.results.report import Report
from truebar.reporting.screen import Screen
from truebar.reporting.transcripts import case_screen
from truebar.types import Case, Run, Trial, Verbatim, Verdict
from truebar.wording import percent, some


class RunSummary(Struct):
    """`verdict` and `pass_rate` are None for a run that has not ended."""

    run: Verbatim[str]
    verdict: Verbatim[Verdict | None]
    pass_rate: float | None
    kind: Verbatim[str]
    started: Verbatim[str]
    agent: str
    set_fingerprint: Verbatim[str]
    set_version: int

    @classmethod
    def of(cls, run: Run) -> "RunSummary":
        verdict, rate = (run.outcome.decision.verdict, run.outcome.pass_rate) if run.outcome else (None, None)
        return cls(run.id, verdict, rate, run.kind, run.started, run.agent, run.set_fingerprint, run.set_version)

    @property
    def verdict_text(self) -> str:
        return self.verdict.upper() if self.verdict else "unfinished"

    @property
    def rate_text(self) -> str:
        return "" if self.pass_rate is None else percent(self.pass_rate)


class RunList(StructResult):
    """The latest run comes first."""

    runs: list[RunSummary]

    def screen(self) -> Screen:
        rows = [["run", "verdict", "pass rate", "kind", "agent", "set"]]
        for run in self.runs:
            set_name = sentences.version_name(run.set_version, run.set_fingerprint)
            rows.append([run.run, run.verdict_text, run.rate_text, run.kind, run.agent, set_name])
        screen = Screen()
        screen.table(rows)
        return screen


class Transcripts(Report):
    """A run's report, with each attempt at one case."""

    case: Case
    transcripts: list[Trial]

    def screen(self) -> Screen:
        return case_screen(self.case, self.transcripts)


class PublishResult(StructResult):
    files: list[str]

    def screen(self) -> Screen:
        screen = Screen()
        for file in self.files:
            screen.line(f"Wrote {file}")
        return screen


class BaselineResult(StructResult):
    run: Verbatim[str]
    pass_rate: Interval
    evaluation: NotInJson[Evaluation]
    suite_file: NotInJson[str]

    def screen(self) -> Screen:
        screen, promoted = Screen(), self.evaluation
        screen.say(f"Run {self.run} is now the baseline: {sentences.pass_rate(promoted)}.")
        if promoted.reasons:
            codes = some(reason.code for reason in promoted.reasons)
            screen.say(f"Its own verdict was {promoted.verdict.upper()}: {codes}.", "yellow")
        screen.say(f"Commit record/ and {self.suite_file}, so that CI compares with it too.")
        return screen
