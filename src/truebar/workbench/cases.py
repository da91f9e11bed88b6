"""The set: browsing it, and the form of a case."""

from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple
from urllib.parse import urlencode

from truebar.errors import TruebarError
from truebar.reporting.plain_words import expectations
from truebar.reporting.steps import readable
from truebar.suite.catalogue import CaseEntry, CaseSource, Catalogue
from truebar.suite.forms import FieldError
from truebar.workbench.base import ScreenHandler, SeeOther, Workbench
from truebar.workbench.case_fields import changes_in, label_of, shown_fields
from truebar.workflows.edit_set import CaseEditor

STYLE = ("set.css",)
_CASES_A_PAGE = 25
_KINDS = {"": "All", "cases": "Graded cases", "regressions": "Past incidents", "drafts": "Drafts"}


def read_ahead(workbench: Workbench) -> None:
    """A large file takes seconds to read, and is then kept for as long as it stays the same."""
    with suppress(TruebarError, OSError):
        Catalogue(workbench.suite).search("to read each case's text")


def address_of(entry: CaseEntry) -> str:
    return f"set/case?{urlencode({'id': entry.id, 'file': entry.source.name, 'at': entry.position})}"


def _kind_of(entry: CaseEntry) -> str:
    return "drafts" if entry.is_draft else entry.source.kind


class _Card(NamedTuple):
    entry: CaseEntry
    address: str
    given: str
    expected: list[tuple[str, str]]

    @classmethod
    def of(cls, catalogue: Catalogue, entry: CaseEntry) -> "_Card":
        case = catalogue.resolved(entry)
        given = readable(case.input if case else entry.data.get("input", ""))
        return cls(entry, address_of(entry), given, expectations(case) if case and not entry.is_draft else [])


class CaseList(ScreenHandler):
    section = "set"

    def show(self, *parts: str) -> str:
        catalogue, kind = Catalogue(self.workbench.suite), self.field("kind")
        found = catalogue.search(self.field("for"))
        counts = {name: sum(name in ("", _kind_of(entry)) for entry in found) for name in _KINDS}
        found = [entry for entry in found if kind in ("", _kind_of(entry))]
        last = max(len(found) - 1, 0) // _CASES_A_PAGE * _CASES_A_PAGE
        start = min(int(self.field("from")[:9]), last) if self.field("from").isdecimal() else 0
        return self.page(
            "set.html",
            STYLE,
            cards=[_Card.of(catalogue, entry) for entry in found[start : start + _CASES_A_PAGE]],
            catalogue=catalogue,
            blocking=sum(one.is_draft and one.source.kind != "drafts" for one in catalogue.entries),
            kinds={name: (title, counts[name]) for name, title in _KINDS.items() if counts[name] or name in ("", kind)},
            total=len(found),
            start=start,
            earlier=max(start - _CASES_A_PAGE, 0) if start else None,
            later=start + _CASES_A_PAGE if start + _CASES_A_PAGE < len(found) else None,
        )


class CasePage(ScreenHandler):
    """With no `id`, the form adds a case."""

    section = "set"

    def show(self, *parts: str) -> str:
        editor = self._editor()
        if self.field("id") and editor.entry is None:
            raise TruebarError("There is no such case here. It may have been retired or renamed, or be held out.")
        return self._form(editor, {})

    def save(self, *parts: str) -> SeeOther | str:
        changes, editor = changes_in(list(self.request.arguments), self.field), None
        try:
            editor = self._editor()
            if self.field("id") and editor.entry is None:
                raise TruebarError("This case has left its file since the page was shown. You can add it again.")
            return self._retire(editor) if self.field("retire") else self._store(editor, changes)
        except (TruebarError, OSError) as error:
            self.set_status(400)
            if self.field("id") and not (editor and editor.entry):  # all that is left of it is in the form
                changes = {name[3:]: self.field(name) for name in self.request.arguments if name.startswith("is:")}
            return self._form(editor, changes, error)

    def _editor(self) -> CaseEditor:
        catalogue, at = Catalogue(self.workbench.suite), self.field("at")[:9]
        entry = catalogue.find(self.field("id"), self.field("file"), int(at) if at.isdecimal() else None)
        return CaseEditor(catalogue, entry)

    def _store(self, editor: CaseEditor, changes: dict[str, str]) -> SeeOther:
        saved = editor.save(changes, self.field("version"), self._mistakes_with)
        done = f"Saved {saved.id} in {saved.source.name}.{_review_note(editor.catalogue)}"
        if editor.entry and editor.entry.is_draft and not saved.is_draft:
            drafts = (one for one in Catalogue(self.workbench.suite).entries if one.is_draft)
            following = next(drafts, None)
            return (
                SeeOther(address_of(following), f"{done} Here is the next draft.")
                if following
                else SeeOther("set", done)
            )
        return SeeOther(f"set?{urlencode({'for': saved.id})}", done)

    def _mistakes_with(self, source: CaseSource) -> list[str]:
        """Only the suite's code knows its tools, and a misspelt one would keep everything from running."""
        with TemporaryDirectory() as folder:
            (copy := Path(folder, "copy")).write_bytes(source.content)
            try:
                self.workbench.command("check", edited=source.spec.file, copy=str(copy))
            except TruebarError as error:
                return str(error).splitlines()
        return []

    def _retire(self, editor: CaseEditor) -> SeeOther:
        if editor.entry is None:
            raise TruebarError("There is no case to retire.")
        editor.retire(self.field("version"))
        note = "" if editor.entry.is_draft else _review_note(editor.catalogue)
        return SeeOther("set", f"Took {editor.entry.id} out of {editor.entry.source.name}.{note}")

    def _form(self, editor: CaseEditor | None, changes: dict[str, str], error: Exception | None = None) -> str:
        fields, entry = editor.form.fields if editor else {}, editor.entry if editor else None
        wrong = error.name if isinstance(error, FieldError) else ""
        return self.page(
            "case_form.html",
            STYLE,
            editor=editor,
            card=editor and entry and _Card.of(editor.catalogue, entry),
            groups=shown_fields(fields, changes, self.field),
            changes=changes,
            homeless={label_of(name): text for name, text in changes.items() if name not in fields and text},
            wrong=wrong,
            advice=str(error),
            problem=f"Nothing was saved. {f'{label_of(wrong)}: ' if wrong else ''}{error}" if error else "",
        )


def _review_note(catalogue: Catalogue) -> str:
    return " The set is frozen, so a change waits under Reviews." if "lock" in catalogue.config.requires else ""


ROUTES: dict[str, type[ScreenHandler]] = {"set": CaseList, "set/case": CasePage}
