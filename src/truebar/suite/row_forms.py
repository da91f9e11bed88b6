"""A row of a table of cases as the fields of a form, and back. Each field is a cell, just as it is written."""

from collections.abc import Iterator, Mapping
from typing import Any

from truebar.errors import TruebarError
from truebar.files.tables import column_name
from truebar.files.yaml_text import as_json
from truebar.suite import cells
from truebar.suite.catalogue import CaseSource
from truebar.suite.columns import is_read_as_a_tag
from truebar.suite.forms import FieldError, FormField
from truebar.suite.schema import DRAFT
from truebar.suite.spelling import read_tags, spell_calls, spell_pattern, spell_phrases, spell_tags
from truebar.values import as_text

OTHER_COLUMN = "column:"
_ALWAYS_OFFERED = ("expected", "required", "forbidden", "reference", "never_ship", "why", "endorsed_by")


class RowForm:
    def __init__(self, source: CaseSource, row: Mapping[str, Any]) -> None:
        assert source.table
        self._source, self._row = source, row
        has = {role.partition(".")[0] for role in source.roles}
        self._columns = source.roles | {role: role for role in _ALWAYS_OFFERED if role not in has}
        self._tags = {
            tag: row[tag] for tag in (*source.tags, *row) if row.get(tag) not in (None, "") and self._is_tag(tag)
        }
        unused = (one for one in (*source.table.columns, *row) if one not in self._columns.values())
        self._columns |= {OTHER_COLUMN + column: column for column in unused if not self._is_tag(column)}
        self.fields = {name: FormField(name, _text(row.get(column))) for name, column in self._columns.items()}
        self.fields["tags"] = FormField("tags", spell_tags(self._tags))
        if row.get(self._columns.get("expected", "")) == DRAFT:
            self.fields["expected"] = FormField("expected", "")

    def _is_tag(self, column: str) -> bool:
        source = self._source
        is_free = source.spec.tags is None and column not in source.roles.values()
        return column in source.tags or (is_free and is_read_as_a_tag(column))

    def changed(self, changes: Mapping[str, str]) -> dict[str, Any]:
        """The new cells, by column."""
        found: dict[str, Any] = {self._columns[name]: text for name, text in changes.items() if name in self._columns}
        expected = self._columns.get("expected", "")
        if self._row.get(expected) == DRAFT and any(changes.get(role) for role in _ALWAYS_OFFERED[1:5]):
            found.setdefault(expected, "")
        if "tags" not in changes:
            return found
        try:
            tags = {column_name(key): value for key, value in read_tags(changes["tags"], self._tags).items()}
        except cells.CellError as error:
            raise FieldError("tags", str(error)) from None
        for tag, value in (dict.fromkeys(self._tags, "") | tags).items():
            if value != self._tags.get(tag):
                if not self._is_tag(tag) or isinstance(value, list):
                    raise FieldError("tags", f"This table cannot have the tag `{tag}`, or two values for it.")
                found[tag] = value
        return found


def _text(cell: Any) -> str:
    return "" if cell is None else as_text(cell)


def as_row(case: Mapping[str, Any], source: CaseSource) -> dict[str, str]:
    """The case as cells under this table's columns, as far as cells can say it."""
    row = {source.roles.get(role, role): text for role, text in _cells(case, source)}
    return row | {column_name(tag): as_text(value) for tag, value in (case.get("tags") or {}).items()}


def _cells(case: Mapping[str, Any], source: CaseSource) -> Iterator[tuple[str, str]]:
    parts = {key: value for key, value in case.items() if key not in ("expect", "tags") and value != ""}
    parts |= {"expected" if key == "output" else key: value for key, value in (case.get("expect") or {}).items()}
    for role, value in parts.items():
        spell = spell_pattern if role == "expected" else as_text
        if isinstance(value, dict) and any(known.startswith(f"{role}.") for known in source.roles):
            yield from ((f"{role}.{key}", spell(item)) for key, item in value.items())
        elif role in ("required", "forbidden"):
            text = spell_calls(value)
            yield role, as_json(value) if "{" in text else text.replace("\n", "; ")
        elif role == "never":
            yield "never_ship", _ban(value)
        elif is_read_as_a_tag(role):
            raise TruebarError(f"{source.name} is a table, and a table cannot hold `{role}`.")
        else:
            yield role, spell(value)


def _ban(never: Any) -> str:
    if not isinstance(never, dict):
        return "yes"
    return spell_calls(never["calls"]) if "calls" in never else spell_phrases(never.get("output"))
