"""The results of `sign` and `status`."""

from collections.abc import Iterable

from truebar.identity.changes import NOT_SET
from truebar.reporting.results.base import NOT_YET, StructResult
from truebar.reporting.screen import Screen
from truebar.types import SignOff


class SignResult(StructResult):
    released: bool
    sign_off: SignOff

    @property
    def exit_code(self) -> int:
        return 0 if self.released else NOT_YET

    def screen(self) -> Screen:
        screen = _sign_off_screen(self.sign_off, [])
        screen.gap()
        for question in self.sign_off.answers:
            warning = "Unanswered. " if question.state == "unanswered" else ""
            screen.row(question.title, warning + question.answer)
        screen.gap()
        screen.say("Commit record/ to keep this sign-off.")
        return screen


class StatusResult(StructResult):
    """`changed` says why the last sign-off has lapsed. `notes` name failures of the same code elsewhere."""

    released: bool
    sign_off: SignOff | None
    changed: list[str]
    notes: list[str] = []

    @property
    def exit_code(self) -> int:
        return 0 if self.released else NOT_YET

    def screen(self) -> Screen:
        if self.sign_off:
            return _sign_off_screen(self.sign_off, self.changed, self.notes)
        screen = Screen()
        screen.line(("UNSIGNED", "bold reverse yellow"), "  Nothing has been signed. Use `truebar sign --by NAME`.")
        return screen


def _sign_off_screen(signed: SignOff, changed: list[str], notes: Iterable[str] = ()) -> Screen:
    if signed.decision == "reject":
        title = "REJECTED", "bold reverse red"
    elif changed:
        title = "LAPSED", "bold reverse yellow"
    else:
        title = "RELEASED", "bold reverse green"
    screen = Screen()
    screen.line(title, f"  run {signed.run} of {signed.agent.name}, signed by {signed.by} on {signed.at[:10]}")
    screen.rows("Changed", changed, style="yellow")
    if any(NOT_SET in change for change in changed):
        screen.row("", "Set what is missing as it was for that run. Without it, this is another agent.")
    elif changed:
        screen.row("", "The suite must run again, and that run be signed.")
    screen.rows("Waived", [reason.seen for reason in signed.waived])
    if signed.reason:
        screen.row("Reason", signed.reason)
    screen.rows("Note", list(dict.fromkeys([*signed.notes, *notes])), style="yellow")
    return screen
