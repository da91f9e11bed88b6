"""Stored runs: the list, one case's transcripts, and the files written from a report."""

from msgspec import Struct

from truebar.gate.evaluation import Evaluation
from truebar.reporting import drift, sentences
from truebar.reporting.results.base import Interval, NotInJson, StructResult
from truebar.reporting.results.report import Report
from truebar.reporting.screen import Screen
from truebar.reporting.transcripts import case_screen
from truebar.types import Case, Drift, Run, Trial, Verbatim, Verdict
from truebar.wording import count, percent, some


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
    commit: Verbatim[str]
    branch: str
    by: str
    name: str
    variant: str

    @classmethod
    def of(cls, run: Run) -> "RunSummary":
        verdict, rate = (run.outcome.decision.verdict, run.outcome.pass_rate) if run.outcome else (None, None)
        about = run.kind, run.started, run.agent, run.set_fingerprint, run.set_version, run.commit, run.branch, run.by
        return cls(run.id, verdict, rate, *about, run.name, run.variant)

    @property
    def verdict_text(self) -> str:
        return self.verdict.upper() if self.verdict else "unfinished"

    @property
    def rate_text(self) -> str:
        return "" if self.pass_rate is None else percent(self.pass_rate)


class RunList(StructResult):
    """The latest run comes first."""

    runs: list[RunSummary]
    notes: list[str]
    drift: Drift | None
    ended_slide: Drift | None

    def screen(self) -> Screen:
        rows = [["run", "verdict", "pass rate", "kind", "agent", "set", "from"]]
        for run in self.runs:
            set_name = sentences.version_name(run.set_version, run.set_fingerprint)
            origin = " ".join(filter(None, (run.branch, run.commit[:7], run.by)))
            rows.append([run.run, run.verdict_text, run.rate_text, run.kind, run.agent, set_name, origin])
        if any(run.name for run in self.runs):
            for row, name in zip(rows, ["name", *(run.name for run in self.runs)], strict=True):
                row.insert(1, name)
        screen = Screen()
        screen.table(rows)
        if found := self.drift:
            first, *rest = drift.lines(found)
            set_name = sentences.version_name(found.set_version, found.set_fingerprint)
            tested = f"Tested on {set_name} of the set, from run {found.runs[0]} to {found.runs[-1]}."
            screen.gap()
            screen.rows("Drift", [first, tested, *rest], style="yellow" if found.sliding else "")
        ended = [drift.ended(self.ended_slide)] if self.ended_slide else []
        screen.rows("Note", [*ended, *self.notes], style="yellow")
        return screen


class Transcripts(Report):
    """A run's report, with each attempt at one case."""

    case: Case
    transcripts: list[Trial]

    def screen(self) -> Screen:
        return case_screen(self.case, self.transcripts)


class ViewResult(StructResult):
    def screen(self) -> Screen:
        screen = Screen()
        screen.say("The workbench has stopped. Commit what it changed.")
        return screen


class PublishResult(StructResult):
    files: list[str]

    def screen(self) -> Screen:
        screen = Screen()
        for file in self.files:
            screen.line(f"Wrote {file}")
        return screen


class BaselineResult(StructResult):
    """`fell` are the cases on which it is worse than the one before. `filled_in` are those that `from_ref` ran."""

    run: Verbatim[str]
    pass_rate: Interval
    fell: Verbatim[list[str]]
    filled_in: Verbatim[list[str] | None]
    evaluation: NotInJson[Evaluation | None]
    suite_file: NotInJson[str]

    def screen(self) -> Screen:
        screen, promoted = Screen(), self.evaluation
        if promoted is None:
            screen.say("The baseline has a result for every case, so nothing was run.")
            return screen
        if self.filled_in is not None:
            screen.say(f"The baseline now has {count(len(self.filled_in), 'more case')}: {some(self.filled_in, 5)}.")
        else:
            screen.say(f"Run {self.run} is now the baseline: {sentences.pass_rate(promoted)}.")
        if self.fell:
            screen.say(f"It is worse than the one before on {some(self.fell, 12)}. The page will say so.", "yellow")
        elif promoted.reasons and self.filled_in is None:
            codes = some(reason.code for reason in promoted.reasons)
            screen.say(f"Its own verdict was {promoted.verdict.upper()}: {codes}.", "yellow")
        screen.say(f"Commit record/ and {self.suite_file}, so that CI compares with it too.")
        return screen


class PruneResult(StructResult):
    """`kept` counts the older runs that were kept, by the reason that they still count."""

    removed: Verbatim[list[str]]
    kept: Verbatim[dict[str, int]]
    freed_bytes: int

    def screen(self) -> Screen:
        screen = Screen()
        screen.say(f"Removed {count(len(self.removed), 'run')}, and freed {self.freed_bytes / 1e6:,.1f} MB.")
        screen.rows("Kept", [f"{count(runs, 'older run')} {why}" for why, runs in self.kept.items()])
        return screen
