"""One case's trials: what was said, called and changed."""

from collections import Counter
from collections.abc import Iterator

from msgspec import UNSET

from truebar.reporting.screen import Screen
from truebar.types import Attempt, Call, Case, StateChange, Trial
from truebar.values import as_text
from truebar.wording import clip, dotted, show

_STYLES = {"passed": "green", "failed": "red", "errored": "yellow"}
_LONGEST = 4000


def call_notes(call: Call) -> list[str]:
    notes = ["injected fault"] if call.fault else []
    if call.inner:
        notes.append("made by another tool")
    if call.from_traffic:
        notes.append("asked for by the model")
    if call.approval:
        notes.append("approved" if call.approval == "approve" else "denied")
    if call.writes:
        notes.append({True: "took effect", False: "no effect", None: "effect unknown"}[call.took_effect])
    return notes


def _call_line(call: Call, width: int) -> str:
    listed = "?" if call.args is None else ", ".join(f"{key}={show(value, width)}" for key, value in call.args.items())
    result, notes = clip(call.error, width) if call.error else show(call.result, width), call_notes(call)
    return f"{call.tool}({listed}) → {result}" + (f" [{', '.join(notes)}]" if notes else "")


def change_text(change: StateChange, width: int) -> str:
    place = dotted("state", change.path)
    if change.before is UNSET:
        return f"{place} added: {show(change.after, width)}"
    if change.after is UNSET:
        return f"{place} removed: {show(change.before, width)}"
    return f"{place}: {show(change.before, width)} → {show(change.after, width)}"


def story(attempt: Attempt, width: int) -> Iterator[tuple[str, str]]:
    """(who or what, text) for each event of an attempt, in order."""
    calls = dict(enumerate(attempt.calls or ()))
    said = ""
    for turn in attempt.messages:
        if turn.role != "call":
            said = as_text(turn.content)
            yield turn.role, clip(said, width if turn.role == "system" else 10 * width)
        elif turn.index in calls:
            yield "call", _call_line(calls.pop(turn.index), width)
    yield from (("call", _call_line(call, width)) for call in calls.values())
    if attempt.output is not UNSET and as_text(attempt.output) != said:
        yield (
            "output",
            clip(attempt.output, 10 * width) if isinstance(attempt.output, str) else show(attempt.output, 10 * width),
        )
    if models := Counter(exchange.model for exchange in attempt.exchanges):
        yield "models", ", ".join(f"{model} ×{calls}" for model, calls in models.items())
    yield from (("change", change_text(change, width)) for change in attempt.changes or ())


def findings(trial: Trial) -> Iterator[tuple[str, str]]:
    grade = trial.grade
    for label, found in (("never ship", grade.never), ("failure", grade.failures), ("error", grade.errors)):
        yield from ((label, finding.message) for finding in found)
    if trial.attempt.traceback:
        yield "traceback", trial.attempt.traceback
    yield from (("step", f"{name} was wrong") for name, held in (grade.steps or {}).items() if not held)
    if judgement := trial.judgement:
        for criterion, answer in judgement.answers.items():
            if answer.verdict == "pass":
                yield "judge", f"{criterion} passes: {clip(answer.reason, 400)}"
        if judgement.raw:
            yield "judge said", clip(judgement.raw, _LONGEST)


def alike(trials: list[Trial], width: int) -> list[tuple[list[Trial], list[tuple[str, str]]]]:
    """Trials that went the same way, together, with their events; the worst first."""
    groups: dict[tuple[tuple[str, str], ...], list[Trial]] = {}
    for trial in sorted(trials, key=lambda one: (not one.grade.never, one.grade.status == "passed", one.number)):
        groups.setdefault((*findings(trial), *story(trial.attempt, width)), []).append(trial)
    return [(members, list(events)) for events, members in groups.items()]


def case_screen(case: Case, trials: list[Trial]) -> Screen:
    screen = Screen()
    screen.line((case.id, "bold"), (f"  {', '.join(case.slices)}", "dim"))
    about = {
        "why": case.why,
        "input": clip(as_text(case.input), _LONGEST),
        "context": case.context and show(case.context, 400),
    }
    for label, text in about.items():
        if text:
            screen.row(label, text)
    for label, layers in (("expect", case.expect), ("never", case.never)):
        screen.rows(label, [show(layer, 1000) for layer in layers])
    for members, events in alike(trials, _LONGEST // 10):
        screen.gap()
        status, numbers = members[0].grade.status, ", ".join(str(trial.number) for trial in members)
        screen.say(f"{'Trial' if len(members) == 1 else 'Trials'} {numbers}: {status}", f"bold {_STYLES[status]}")
        for label, text in events:
            style = "red" if label in ("never ship", "failure") else "yellow" if label == "error" else ""
            screen.rows(label, text.split("\n"), style=style, label_style="dim")
    if not trials:
        screen.gap()
        screen.say("This run has no trial of the case.")
    return screen
