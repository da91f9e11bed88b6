"""The results of `init`, `check`, `schema`, `convert` and `record`."""

from pathlib import Path
from typing import Any

import msgspec

from truebar.files.text import display_path
from truebar.reporting.results.base import NOT_YET, Result, StructResult
from truebar.reporting.screen import Screen
from truebar.types import Notice, Verbatim
from truebar.values import encode
from truebar.wording import clip, count, some


class InitResult(StructResult):
    suite: str
    files: list[str]

    def screen(self) -> Screen:
        screen, folder = Screen(), display_path(Path(self.suite))
        screen.say(f"Wrote {some([name for name in self.files if '/' not in name], 12)} in {folder}/.")
        screen.say("Next: truebar run" if folder == "." else f"Next: truebar run --suite {folder}")
        return screen


class CheckResult(StructResult):
    """`cases` counts the graded set, and `slices` the cases in each slice."""

    suite: str
    cases: int
    critical: int
    regressions: int
    agent_calls: int
    slices: dict[str, int]
    tools: list[str]
    set_fingerprint: Verbatim[str]
    has_agent: bool

    def screen(self) -> Screen:
        screen = Screen()
        trials = count(self.agent_calls, "trial")
        screen.line(("OK", "bold green"), f"  {self.suite} is ready: a full run makes {trials}.")
        incidents = f"{self.regressions:,} from past incidents"
        screen.row("Cases", f"{self.cases:,} graded ({self.critical:,} critical), {incidents}")
        screen.row("Slices", some((f"{name} ({cases})" for name, cases in self.slices.items()), 12) or "none")
        screen.row("Tools", ", ".join(self.tools) or "none")
        screen.row("Agent", "loads" if self.has_agent else "none, so this suite can import and regrade but not run")
        return screen


class Schema(dict[str, Any], Result):
    """A JSON Schema. It is a dict too, so that a validator takes it as it is."""

    def as_dict(self) -> dict[str, Any]:
        return dict(self)

    def as_json(self) -> str:
        return msgspec.json.format(encode(self.as_dict()), indent=1).decode()

    def screen(self) -> Screen:
        screen = Screen()
        screen.lines = [[(line, "")] for line in self.as_json().splitlines()]
        return screen


class ConvertResult(StructResult):
    """`untranslated` counts the cases that have each assertion with no twin here, and `left_out` the other keys."""

    file: str
    cases: int
    unfinished: int
    untranslated: dict[str, int]
    left_out: dict[str, int]
    needs_judge: bool
    needs_simulator: bool

    @property
    def exit_code(self) -> int:
        return NOT_YET if self.unfinished else 0

    def screen(self) -> Screen:
        screen = Screen()
        screen.say(f"Wrote {count(self.cases, 'case')} to {display_path(Path(self.file))}.")
        left = [f"{clip(text, 200)} ({count(cases, 'case')})" for text, cases in self.untranslated.items()]
        screen.rows("Left as is", left, 20, "yellow")
        screen.rows("Left out", [some(self.left_out, 40)] if self.left_out else [])
        if self.needs_judge:
            screen.say("Some are graded by a judge. Add `judge: {model: ...}` to truebar.yaml.")
        if self.needs_simulator:
            screen.say("Some have a simulated user. Add `simulator: {model: ...}` to truebar.yaml.")
        if self.unfinished:
            advice = "Write each `untranslated` entry as a check or a criterion, or delete it."
            advice = advice if self.untranslated else "Write what each should do under `expect`."
            screen.say(f"{self.unfinished:,} cannot run yet. {advice}")
        return screen


class RecordResult(StructResult):
    """`recorded` are the files that were written, and `kept` counts those that were there. `errors` are by case."""

    recorded: list[str]
    kept: int
    removed: int
    errors: dict[str, str]
    refused: list[Notice]

    @property
    def exit_code(self) -> int:
        return NOT_YET if self.errors or self.refused else 0

    def screen(self) -> Screen:
        screen = Screen()
        removed = f", and removed {self.removed:,}" if self.removed else ""
        screen.say(f"Recorded {count(len(self.recorded), 'call')}, kept {self.kept:,}{removed}.", "bold")
        screen.rows("Wrote", self.recorded, 10)
        for notice in self.refused:
            screen.row("Live call", f"{notice.text} was refused. {notice.advice}", "yellow", "bold yellow")
            screen.code(notice.lines)
        if not self.refused:
            screen.rows("Errors", [f"{case}: {error}" for case, error in self.errors.items()], 10, "yellow")
        if self.recorded:
            screen.say("Read them for personal details, and commit them.")
        return screen
