"""The results of `sample`, `incident` and `audit`."""

from pathlib import Path

from truebar.curation.audit import Weakness
from truebar.files.text import display_path
from truebar.reporting.results.base import NOT_YET, NotInJson, StructResult
from truebar.reporting.screen import Screen
from truebar.suite.schema import WrittenCase
from truebar.wording import count, percent, some

_MOST_CLASSES, _MOST_WEAKNESSES = 15, 25


class SampleResult(StructResult):
    """`classes` and `production_mix` count the drafts and the queue's tickets in each class."""

    file: str
    cases: int
    seed: int
    classes: dict[str, int]
    production_mix: dict[str, int]
    near_duplicates: int
    personal_details: dict[str, list[str]]

    def screen(self) -> Screen:
        screen, tickets = Screen(), sum(self.production_mix.values())
        drawn = f"{count(self.cases, 'draft')} from {count(tickets, 'ticket')}"
        screen.say(f"Drew {drawn} into {display_path(Path(self.file))} (seed {self.seed}).")
        screen.say(f"{count(self.near_duplicates, 'near-duplicate')} dropped.")
        if any(self.production_mix):  # without --class there is one class, with no name
            self._add_classes(screen, tickets)
        screen.gap()
        personal = [f"{name} may hold {', '.join(found)}" for name, found in self.personal_details.items()]
        screen.rows("Personal", personal, 10, "yellow")
        screen.say(
            "The text is kept exactly: look for personal details before you commit it. Then write what each should do."
        )
        return screen

    def _add_classes(self, screen: Screen, tickets: int) -> None:
        names = sorted(self.production_mix, key=lambda name: (-self.classes.get(name, 0), name))
        rows = [["class", "cases", "of the set", "of production"]]
        for name in names[:_MOST_CLASSES]:
            drawn = self.classes.get(name, 0)
            rows.append([name, str(drawn), percent(drawn / self.cases), percent(self.production_mix[name] / tickets)])
        screen.gap()
        screen.table(rows)
        if rest := names[_MOST_CLASSES:]:
            screen.say(f"and {count(len(rest), 'more class', 'more classes')}")


def personal_warning(details: list[str], *files: str) -> list[str]:
    where = " and ".join(display_path(Path(file)) for file in files if file)
    step = f"Take that out of {where} before you commit it; record/ gets no copy."
    return [f"It may hold {', '.join(details)}. {step}"] if details else []


class IncidentResult(StructResult):
    """`case` is as it was written. `catches` is how the incident itself fails it."""

    case: WrittenCase
    file: str
    catches_the_incident: bool
    catches: str | None
    personal_details: list[str]
    is_judged: NotInJson[bool]
    fixture_file: NotInJson[str]

    def screen(self) -> Screen:
        screen, file = Screen(), display_path(Path(self.file))
        screen.say(f"Added the regression case {self.case.id} to {file}. One failed trial of it blocks a release.")
        if self.catches:
            screen.row("Catches", self.catches)
        elif not self.is_judged:
            screen.row("Warning", "The incident itself does not fail this case. Tighten its `expect`.", "yellow")
        screen.rows("Personal", personal_warning(self.personal_details, self.file, self.fixture_file), style="yellow")
        return screen


_TITLES = {
    "doing_nothing": "Doing nothing passes",
    "any_answer": "Any answer passes",
    "one_answer": "One answer would meet the floor",
    "saying_without_doing": "Saying without doing passes",
    "dropped_call": "A dropped call passes",
    "repeated_call": "A repeated call passes",
    "changed_amount": "A changed amount passes",
    "added_call": "An added call passes",
    "swapped_label": "A swapped label passes",
    "dead_guard": "A guard can never fire",
    "never_passes": "Never passes",
    "near_duplicate": "Near-duplicates",
    "no_provenance": "No reason, source or date",
}


class AuditResult(StructResult):
    sound: bool
    cases: int
    foils: int
    mutants: int
    weaknesses: list[Weakness]
    always_pass: list[str]
    unmutated: list[str]
    left_to_judge: list[str]

    @property
    def exit_code(self) -> int:
        return 0 if self.sound else NOT_YET

    def screen(self) -> Screen:
        screen = Screen()
        title = ("SOUND", "bold reverse green") if self.sound else ("WEAK", "bold reverse yellow")
        tried = f"{count(self.foils, 'foil')} and {count(self.mutants, 'mutant')} on {count(self.cases, 'case')}"
        screen.line(title, f"  {count(len(self.weaknesses), 'weakness', 'weaknesses')}, from {tried}")
        for kind, heading in _TITLES.items():
            if members := [weakness for weakness in self.weaknesses if weakness.kind == kind]:
                _add_kind(screen, heading, members)
        screen.gap()
        notes = [
            (self.always_pass, "passed every stored trial, and may be too easy to tell much"),
            (self.unmutated, "had no passing trial to mutate; a run will give one"),
            (self.left_to_judge, "rest on the judge, whom `truebar calibrate` tests"),
        ]
        screen.rows("Note", [f"{count(len(cases), 'case')} {why}: {some(cases)}" for cases, why in notes if cases])
        return screen


def _add_kind(screen: Screen, title: str, members: list[Weakness]) -> None:
    alike: dict[tuple[str, str], list[str]] = {}
    for weakness in members:
        alike.setdefault((weakness.what, weakness.fix), []).append(weakness.case or "the set")
    screen.gap()
    screen.say(f"{title} ({len(members):,})", "bold yellow")
    for (what, fix), cases in list(alike.items())[:_MOST_WEAKNESSES]:
        screen.row("", f"{some(cases, 40)}: {what}. {fix}", indent=2)
    if len(alike) > _MOST_WEAKNESSES:
        screen.row("", f"and {len(alike) - _MOST_WEAKNESSES:,} more; --json lists them all", indent=2)
