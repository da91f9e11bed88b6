"""The results of `scan` and `draft`."""

from pathlib import Path
from typing import Self

from truebar.files.text import display_path
from truebar.gate.decision import EXIT_CODES
from truebar.reporting.judge_sentences import money
from truebar.reporting.results.base import Interval, NotInJson, StructResult
from truebar.reporting.results.curation import personal_warning
from truebar.reporting.screen import Screen
from truebar.reporting.terminal import VERDICT_STYLES
from truebar.stats.intervals import wilson
from truebar.types import Gap, Scan, ScanCause, Verbatim
from truebar.wording import clip, count, percent, some

_MOST_LISTED = 8


def gap_title(gap: Gap) -> str:
    return {"tool": "the tool {}", "sequence": "{}", "outcome": "the outcome “{}”"}[gap.kind].format(gap.name)


def production_rate(scan: Scan) -> str:
    rate, unchecked = scan.pass_rate or 0, f", with {scan.unchecked:,} not fully checked" if scan.unchecked else ""
    return f"{percent(rate)} of {count(scan.transcripts, 'transcript')} broke no rule{unchecked}"


def scan_standing(scan: Scan) -> tuple[str, str]:
    """The verdict whose exit code and colour it has, and its own word for that."""
    if scan.never_ship:
        return "block", "NEVER-SHIP"
    return ("hold", "NOT ALL CHECKED") if scan.doubts else ("ship", "NO NEVER-SHIP HIT")


class ScanResult(StructResult):
    """`pass_rate` is a production figure. `doubts` say what could not be checked, and `gaps` what no case covers."""

    scan: Verbatim[str]
    transcripts: int
    never_ship: int
    unchecked: int
    unread: int
    pass_rate: Interval
    causes: list[ScanCause]
    gaps: list[Gap]
    judged: int
    criteria: dict[str, float]
    cost: float | None
    doubts: list[str]
    notes: list[str]
    stored: NotInJson[Scan]

    @classmethod
    def of(cls, scan: Scan) -> Self:
        counts = scan.transcripts, scan.never_ship, scan.unchecked, scan.unread
        rate = Interval.of(wilson(scan.pass_rate or 0, scan.transcripts))
        criteria = {name: passes / verdicts for name, (passes, verdicts) in scan.criteria.items()}
        judge = scan.judged, criteria, scan.cost
        return cls(scan.id, *counts, rate, scan.causes, scan.gaps, *judge, scan.doubts, scan.notes, scan)

    @property
    def exit_code(self) -> int:
        return EXIT_CODES[scan_standing(self.stored)[0]]

    def screen(self) -> Screen:
        screen, scan, short = Screen(), self.stored, self.scan.rpartition("-")[2]
        verdict, word = scan_standing(scan)
        size = f"  {count(self.transcripts, 'transcript')} in {count(scan.files, 'file')} · "
        screen.line((word, VERDICT_STYLES[verdict]), size, (f"scan {self.scan}", "dim"))
        screen.gap()

        def line(cause: ScanCause) -> str:
            hits = (
                f"{short}/{number} ({clip(where, 60)})" for number, where in zip(cause.hits, cause.cases, strict=True)
            )
            return f"{count(cause.trials, 'transcript')}: {cause.title}. {some(hits, 2)}"

        for kind, label, style in (
            ("never_ship", "Never ship", "red"),
            ("failure", "Causes", ""),
            ("error", "Errors", ""),
        ):
            screen.rows(label, [line(one) for one in self.causes if one.kind == kind], _MOST_LISTED, style)
        screen.rows("Not checked", self.doubts, style="yellow")
        screen.row("Production", f"{production_rate(scan)}. That is no eval figure.")
        rates = some((f"{name} {percent(rate)}" for name, rate in self.criteria.items()), 8)
        screen.rows("Judge", [f"{rates}, on {count(self.judged, 'transcript')}; {money(self.cost)}"] if rates else [])
        gaps = [
            f"{count(g.transcripts, 'transcript')}: {gap_title(g)}, as in {short}/{g.hits[0]}"
            for g in self.gaps
            if g.hits
        ]
        screen.rows("No case has", gaps, _MOST_LISTED)
        screen.rows("Note", self.notes, style="yellow")
        if self.causes or self.gaps:
            screen.gap()
            screen.say(
                "`truebar view` shows them. `truebar incident HIT --why TEXT` or `truebar draft HIT` makes a case."
            )
        return screen


class DraftResult(StructResult):
    case: str
    file: str
    personal_details: list[str]

    def screen(self) -> Screen:
        screen = Screen()
        screen.say(f"Added the draft {self.case} to {display_path(Path(self.file))}. Write what it should do.")
        screen.rows("Personal", personal_warning(self.personal_details, self.file), style="yellow")
        return screen
