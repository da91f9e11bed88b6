"""A trial as steps to read in a browser, whole, with what went wrong marked on the step where it did."""

from collections.abc import Iterator
from typing import Any, Literal

from msgspec import UNSET, Struct

from truebar.media import Image, without_images
from truebar.reporting.screen import visible
from truebar.reporting.transcripts import call_notes, change_text
from truebar.types import Call, Case, Finding, FindingKind, JudgeInput, Trial
from truebar.values import as_text, json_in

_UNCUT = 10**9
_ABOUT_THE_OUTPUT = (FindingKind.OUTPUT, FindingKind.NEVER_OUTPUT, FindingKind.CLAIMS, FindingKind.CHECKS)
_ABOUT_THE_STATE = (FindingKind.STATE, FindingKind.NEVER_STATE)

StepKind = Literal["background", "user", "agent", "call", "change", "finding", "judge"]
Level = Literal["never", "failed", "errored"]


class Step(Struct, omit_defaults=True):
    """A call has its arguments as `text`. `marks` say what was wrong here."""

    kind: StepKind
    title: str
    text: str = ""
    result: str = ""
    is_error: bool = False
    notes: str = ""
    images: list[str] = []
    marks: list[tuple[Level, str]] = []


def readable(value: Any) -> str:
    """Text as it is, and data with a line for each field."""
    if isinstance(value, str) and value[:1] in ("{", "[") and (data := json_in(value)) is not UNSET:
        value = data
    return visible("\n".join(_lines(value)), keep="\n\t")


def _lines(value: Any) -> Iterator[str]:
    if not (value and isinstance(value, dict | list)):
        yield from as_text(value).split("\n")
        return
    for key, inner in value.items() if isinstance(value, dict) else ((None, item) for item in value):
        first, *rest = _lines(inner)
        if key is None:
            yield f"- {first}"
        elif inner and isinstance(inner, dict | list):
            yield from (f"{key}:", f"  {first}")
        else:
            yield f"{key}: {first}"
        yield from (f"  {line}" for line in rest)


def _step(kind: StepKind, title: str, text: Any, result: Any = "") -> Step:
    images: list[Image] = []
    text, result = (readable(without_images(value, images)) for value in (text, result))
    return Step(kind, visible(title), text, result, images=[image.url for image in images])


def _call_step(call: Call) -> Step:
    arguments = "(not recorded)" if call.args is None else call.args or ""
    step = _step("call", call.tool, arguments, call.error or ("" if call.result is None else call.result))
    step.is_error, step.notes = bool(call.error), ", ".join(call_notes(call))
    return step


class _Story:
    """The steps, with those of the calls by their index, and that of the output."""

    def __init__(self, shown: JudgeInput) -> None:
        self.calls = [_call_step(call) for call in shown.calls or ()]
        self.steps = [_step("background", "The agent's instructions", text) for text in shown.instructions]
        if shown.context is not None:
            self.steps.append(_step("background", "Context", shown.context))
        self.steps += (_step("background", "Also given to the model", text) for text in shown.retrieved)
        if all(turn.role != "user" for turn in shown.messages):
            self.steps.append(_step("user", "User", shown.input))
        placed = set()
        for turn in shown.messages:
            if turn.role == "call" and turn.index < len(self.calls):
                self.steps.append(self.calls[turn.index])
                placed.add(turn.index)
            elif turn.role != "call" and turn.content is not UNSET:
                who: StepKind = "user" if turn.role == "user" else "agent"
                self.steps.append(_step(who, who.title(), turn.content))
        self.steps += (step for index, step in enumerate(self.calls) if index not in placed)
        self.output = None if shown.output is None else self._with_output(_step("agent", "Agent", shown.output))

    def _with_output(self, output: Step) -> Step:
        said = next((step for step in reversed(self.steps) if (step.kind, step.text) == ("agent", output.text)), None)
        if said is None:
            self.steps.append(said := output)
        said.notes = "the final answer"
        return said


def evidence_steps(shown: JudgeInput) -> list[Step]:
    """All that the judge is shown, for a rater."""
    wanted = {"Reference answer": shown.reference, "Endorsed reason": shown.rationale, "Requirements": shown.meets}
    return [*_Story(shown).steps, *(_step("judge", title, text) for title, text in wanted.items() if text)]


def trial_steps(case: Case, trial: Trial) -> list[Step]:
    attempt, grade = trial.attempt, trial.grade
    story = _Story(JudgeInput.of(case, attempt))
    changes = [change_text(change, _UNCUT) for change in attempt.changes or ()]
    changed = _step("change", "What changed", "\n".join(changes)) if changes else None
    steps = story.steps + ([changed] if changed else [])

    def place_of(finding: Finding) -> Step | None:
        if finding.call is not None and finding.call < len(story.calls):
            return story.calls[finding.call]
        if finding.kind in _ABOUT_THE_STATE:
            return changed
        return story.output if finding.is_criterion or finding.kind in _ABOUT_THE_OUTPUT else None

    levels: dict[Level, tuple[Finding, ...]] = {"never": grade.never, "failed": grade.failures, "errored": grade.errors}
    for level, findings in levels.items():
        for finding in findings:
            if (step := place_of(finding)) is None:
                text = attempt.traceback if finding.kind == FindingKind.AGENT else ""
                steps.append(step := _step("finding", "It broke" if level == "errored" else "In the end", text))
            step.marks.append((level, visible(finding.message, keep="\n")))
    if judgement := trial.judgement:
        answers = {name: f"{one.verdict}. {one.reason}" for name, one in judgement.answers.items()}
        steps.append(_step("judge", "The judge", answers or judgement.raw or judgement.error))
    return steps
