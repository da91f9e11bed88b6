"""Adding, editing and retiring a case in the user's own file. None of the suite's code is run."""

from collections.abc import Mapping
from functools import partial
from typing import Any

from truebar.errors import TruebarError
from truebar.files.text import read_bytes
from truebar.files.writing import write_whole
from truebar.store.record import RecordFolder
from truebar.store.runs import now
from truebar.suite.cases import id_from_content
from truebar.suite.catalogue import CaseEntry, CaseSource, Catalogue
from truebar.suite.forms import CaseForm, FieldError, says_any
from truebar.suite.rewriting import MistakeFinder, NewCase, mistakes_in_files, refuse_new_mistakes, rewritten
from truebar.suite.row_forms import RowForm, as_row
from truebar.suite.schema import DRAFT, WrittenCase
from truebar.suite.vocabulary import JUDGED_KEYS
from truebar.values import as_data, digest

_NO_OUTCOME = "Say what should happen: an answer, a call, or something that must never happen."


class CaseEditor:
    """For one case, or with no `entry` for a new one. A draft from a file of drafts is saved into the set.

    `version` stands for the files as they are now. Saving takes the one that the form was shown with.
    """

    def __init__(self, catalogue: Catalogue, entry: CaseEntry | None = None) -> None:
        self.catalogue, self.entry = catalogue, entry
        self._own = entry if entry and entry.source.kind != "drafts" else None
        self.target = self._own.source if self._own else catalogue.home
        self.version = digest([self.target.version, entry and entry.source.version])
        self.form: CaseForm | RowForm
        if self.target.table:
            self._start = self._first_row()
            self.form = RowForm(self.target, self._start)
        else:
            others = [one.data for one in catalogue.entries[-2000:] if not one.is_draft]
            self.form = CaseForm(entry.data if entry else {}, others)

    def _first_row(self) -> dict[str, Any]:
        entry, roles = self.entry, self.target.roles
        if entry is None or self._own:
            return entry.row if entry else {}
        if not entry.source.table:
            return dict(as_row(entry.data, self.target))
        renamed = {column: roles.get(role, role) for role, column in entry.source.roles.items()}
        return {renamed.get(column, column): cell for column, cell in entry.row.items() if cell not in ("", DRAFT)}

    def save(self, changes: Mapping[str, str], version: str, check: MistakeFinder | None = None) -> CaseEntry:
        """`changes` has the new text of each field that was changed. Gives the case as it is now on disk.

        `check` loads the suite's code elsewhere. It is asked only if the case names other tools or checks than before.
        """
        self._refuse_if_not(version)
        new = self.form.changed(changes)
        if isinstance(self.form, RowForm):
            new = new if self._own else {column: cell for column, cell in (self._start | new).items() if cell}
        else:
            new = self._completed(new, changes)
        position = self._own.position if self._own else None
        if not new:
            if self._own:
                return self._own
            raise TruebarError("The form is empty.")
        after = rewritten(self.target, position, new)
        saved = after.entries[-1 if position is None else position]
        if saved.is_draft and not (self._own and self._own.is_draft):
            raise TruebarError(_NO_OUTCOME)
        if own := [one for one in saved.mistakes if not (self._own and one in self._own.mistakes)]:
            raise TruebarError("\n".join(own))
        refuse_new_mistakes(partial(mistakes_in_files, self.catalogue.path), self.target, after)
        if (
            check
            and saved.written
            and _names_code(saved.written) != _names_code(self._own.written if self._own else None)
        ):
            refuse_new_mistakes(check, self.target, after)
        edits = [(self.target, after)]
        if self.entry and not self._own:
            edits.append((self.entry.source, rewritten(self.entry.source, self.entry.position, None)))
        write_sources(edits)
        return saved

    def _completed(self, case: dict[str, Any], changes: Mapping[str, str]) -> dict[str, Any]:
        if "input" not in case and not case.get("turns"):
            name = next((name for name in self.form.fields if name.startswith("input")), "input")
            raise FieldError(name, "Write what the agent is given.")
        if self.entry is None:
            case = {"id": id_from_content(case.get("input", case.get("turns")), case.get("context"))} | case
            case.setdefault("added", now()[:10])
        is_left_to_rules = any(says_any(text) for name, text in changes.items() if name.startswith("expected"))
        if self.entry and self.entry.is_draft and not (case.keys() & {"expect", "never"} or is_left_to_rules):
            case["expect"] = DRAFT
        return case

    def retire(self, version: str) -> None:
        assert self.entry
        self._refuse_if_not(version)
        write_case(self.catalogue, self.entry.source, self.entry.position, None)

    def _refuse_if_not(self, version: str) -> None:
        if version != self.version:
            raise _changed_meanwhile(self.entry.source if self.entry else self.target)


def _names_code(case: WrittenCase | None) -> dict[str, Any]:
    """The parts of it that can name a tool, an argument or a check."""
    data = as_data(case) if case else {}
    parts = {key: data[key] for key in ("steps", "faults", "approvals", "turns") if key in data}
    for demands in (data.get("expect"), data.get("never")):
        parts |= demands if isinstance(demands, dict) else {}
    return {key: part for key, part in parts.items() if key not in ("output", "state", *JUDGED_KEYS)}


def write_case(catalogue: Catalogue, source: CaseSource, position: int | None, new: NewCase) -> None:
    after = rewritten(source, position, new)
    if source.kind != "drafts":
        refuse_new_mistakes(partial(mistakes_in_files, catalogue.path), source, after)
    write_sources([(source, after)])


def write_sources(edits: list[tuple[CaseSource, CaseSource]]) -> None:
    """Each is a file as it was read, and as it is to be. Checking takes a while, so each is read once more."""
    with RecordFolder(edits[0][0].folder).changing():
        for before, _ in edits:
            if (read_bytes(before.path) if before.path.exists() else b"") != before.content:
                raise _changed_meanwhile(before)
        for before, after in edits:
            if after.content != before.content:
                write_whole(before.path, after.content)


def _changed_meanwhile(source: CaseSource) -> TruebarError:
    return TruebarError(f"{source.name} has changed since this page was shown. Look it over, and then try again.")
