"""The results of `freeze`, `amend`, `history` and `bridge`."""

from msgspec import Struct

from truebar.curation.edits import Edit
from truebar.curation.lock import SetVersion
from truebar.gate.evaluation import Evaluation
from truebar.gate.summary import Counts
from truebar.reporting import sentences
from truebar.reporting.edit_words import diff_lines
from truebar.reporting.results.base import NOT_YET, Interval, NotInJson, StructResult
from truebar.reporting.results.runs import RunSummary
from truebar.reporting.screen import Screen
from truebar.types import Stored, Verbatim
from truebar.wording import clip, count, some


class FreezeResult(StructResult):
    version: int
    set_fingerprint: Verbatim[str]
    cases: int
    suite_file: NotInJson[str]

    def screen(self) -> Screen:
        screen = Screen()
        screen.say(f"The set is frozen as version {self.version}, with {count(self.cases, 'graded case')}.")
        screen.say(f"Commit record/ and {self.suite_file}.")
        return screen


class RegradedRun(Struct):
    """`missing` counts the trials that the new version asks for and the run lacks."""

    before: RunSummary
    after: RunSummary
    missing: int


class AmendResult(StructResult):
    """`version` is the one now in force. `just_failed` has the edited cases that failed lately.

    `still_failed` are those of them with a failure that stays, which the edits do not forgive. `fingerprint` stands
    for the edits and the warning together.
    """

    edits: list[Edit]
    just_failed: dict[str, str]
    still_failed: list[str]
    replacements_owed: dict[str, int]
    accepted: bool
    version: int
    regraded: list[RegradedRun]
    why_not_regraded: str | None
    fingerprint: Verbatim[str]

    @property
    def exit_code(self) -> int:
        return NOT_YET if self.edits and not self.accepted else 0

    def screen(self) -> Screen:
        screen = Screen()
        old_version = self.version - 1 if self.accepted else self.version
        screen.say(f"{count(len(self.edits), 'edit')} since version {old_version}.", "bold")
        for edit in self.edits:
            _add_diff(screen, edit)
        screen.gap()
        for case, failure in self.just_failed.items():
            warning = f"{case} has just FAILED ({failure}), and this changes what is asked of it."
            screen.row("WARNING", warning, "bold red", "bold reverse red")
        if self.just_failed:
            screen.row("", "Make sure that the case was wrong, and not the agent.", "red")
        if self.still_failed:
            stays = f"The failure of {some(self.still_failed)} stays on record."
            screen.row("", f"{stays} If the set caused it, have that reviewed with --clear CASE.", "red")
        if self.just_failed and not self.accepted:
            screen.row("", "Commit record/ with the edits, so that the reviewer is warned too.", "red")
        _add_owed(screen, self.replacements_owed)
        screen.gap()
        if self.accepted:
            self._add_acceptance(screen, old_version)
        elif self.edits:
            screen.say("To accept them: truebar amend --by AUTHOR --reviewer OTHER --reason TEXT")
        return screen

    def _add_acceptance(self, screen: Screen, old_version: int) -> None:
        next_step = "Commit record/; `truebar bridge` joins the two series."
        screen.say(f"Accepted as version {self.version}. {next_step}", "bold green")
        if self.why_not_regraded:
            screen.say(f"Earlier runs were not regraded: {self.why_not_regraded}", "yellow")
        if not self.regraded:
            return
        rows = [["run", f"before (version {old_version})", f"after (version {self.version})", "trials missing"]]
        for one in self.regraded:
            before, after = (f"{run.verdict_text} {run.rate_text}" for run in (one.before, one.after))
            rows.append([one.before.run, before, after, f"{one.missing:,}"])
        screen.gap()
        screen.table(rows)


def _add_diff(screen: Screen, edit: Edit) -> None:
    screen.gap()
    screen.line((str(edit), "bold"))
    for line in diff_lines(edit):
        screen.line((f"  {clip(line, 400)}", {"-": "red", "+": "green"}.get(line[0], "dim")))


def _add_owed(screen: Screen, owed: dict[str, int]) -> None:
    lines = [f"add {count(cases, 'case')} from {name}, so that the count holds" for name, cases in owed.items()]
    screen.rows("Replace", lines, style="yellow")


class VersionSummary(Stored):
    """One version of the set, with its review. The first has none."""

    version: int
    at: Verbatim[str]
    cases: int
    by: str = ""
    reviewer: str = ""
    reason: str = ""
    edits: list[Edit] = []
    failing: tuple[str, ...] = ()

    @classmethod
    def of(cls, one: SetVersion) -> "VersionSummary":
        cases = len(one.case_set.cases)
        return cls(one.version, one.at, cases, one.by, one.reviewer, one.reason, one.edits, one.failing)


class HistoryResult(StructResult):
    versions: list[VersionSummary]
    replacements_owed: dict[str, int]

    def screen(self) -> Screen:
        screen = Screen()
        for version in reversed(self.versions):
            review = f"by {version.by}, reviewed by {version.reviewer}" if version.by else "frozen"
            about = f"  {version.at[:10]}, {count(version.cases, 'case')}, {review}"
            screen.gap()
            screen.line((f"Version {version.version}", "bold"), about)
            if version.reason:
                screen.row("Reason", version.reason)
            screen.rows("Edits", [str(edit) for edit in version.edits], 12)
            if version.failing:
                screen.row("Had failed", some(version.failing, 12), "red")
        screen.gap()
        _add_owed(screen, self.replacements_owed)
        return screen


class BridgeSide(Struct):
    version: int
    run: Verbatim[str]
    pass_rate: Interval
    trials: Counts

    @classmethod
    def of(cls, evaluation: Evaluation) -> "BridgeSide":
        run, summary = evaluation.run, evaluation.summary
        return cls(run.set_version, run.id, Interval.of(summary.pass_rate), summary.trials)


class BridgeResult(StructResult):
    """`reused` counts the previous version's trials that were taken from stored runs."""

    previous: BridgeSide
    current: BridgeSide
    reused: int
    recorded: bool
    evaluations: NotInJson[tuple[Evaluation, Evaluation]]

    @property
    def exit_code(self) -> int:
        return 0 if self.recorded else NOT_YET

    def screen(self) -> Screen:
        screen, (old, new) = Screen(), self.evaluations
        screen.say(f"{new.run.agent} on two versions of the set. The gap is the set's, not the agent's.", "bold")
        for side in (old, new):
            screen.row(f"Version {side.run.set_version}", f"{sentences.pass_rate(side)}; {sentences.size(side)}")
        more = f"version {old.run.set_version} took {old.tally.attempts - self.reused:,} more"
        screen.row("Reused", f"{count(self.reused, 'trial')} of unchanged cases; {more}")
        if self.recorded:
            screen.say("Kept in record/; commit it.")
        else:
            screen.say("Some trials errored or did not run, so this was not recorded.")
        return screen
