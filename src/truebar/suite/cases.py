"""A file of cases, in any format, as validated cases that remember their lines."""

import re
from pathlib import Path
from typing import Any, NamedTuple

from truebar.errors import MissingColumnError, Problems, TruebarError, suggest
from truebar.files.dates import iso_dates
from truebar.files.documents import JSON_LINES, Document, read_document
from truebar.files.shapes import to_model
from truebar.files.tables import TABLES, Table, column_name, read_table
from truebar.files.text import display_path, extension
from truebar.suite.rows import cases_of, renamed_columns
from truebar.suite.schema import CaseFile, WrittenCase
from truebar.values import as_text, digest

DRAFT = "TODO"
_DOCUMENTS = (".yaml", ".yml", ".json", *JSON_LINES)


class LocatedCase(NamedTuple):
    case: WrittenCase
    document: Document
    position: int

    def where(self, *path: str | int) -> str:
        return self.document.where(self.position, *path)


def case_file(spec: str | CaseFile) -> CaseFile:
    return CaseFile(spec) if isinstance(spec, str) else spec


def read_cases(folder: Path, spec: CaseFile, problems: Problems) -> list[LocatedCase]:
    document = _read(folder / spec.file, spec, problems)
    source = document._replace(data=None)  # the raw data is not needed again, and may be large
    found = []
    for position, data in enumerate(document.data):
        if isinstance(data, dict) and data.get("expect") == DRAFT:
            problems.add(
                source.where(position, "expect"), "this case is a draft. Write what it should do under `expect`."
            )
        elif case := to_model(data, WrittenCase, source, problems, (position,)):
            found.append(LocatedCase(case, source, position))
    _name_cases([located.case for located in found])
    _spell_dates(found, problems)
    return found


def _read(path: Path, spec: CaseFile, problems: Problems) -> Document:
    renamed = renamed_columns(spec)
    if extension(path) in TABLES:
        try:
            table = read_table(path, [renamed.get("input", "input")], problems, spec.sheet)
        except MissingColumnError as error:
            hint = f"Other names are mapped in truebar.yaml: `cases: {{file: {spec.file}, input: A, expected: B}}`."
            raise TruebarError(f"{error} {hint}") from None
        return cases_of(table, spec, problems)
    if extension(path) not in _DOCUMENTS:
        raise TruebarError(
            f"{display_path(path)}: cases come as YAML, JSON, JSONL, CSV, TSV or xlsx. Give it that ending."
        )
    document = read_document(path, problems)
    if document.data is None:
        return document._replace(data=[])
    if not isinstance(document.data, list):
        raise TruebarError(f"{document.where()}: the file must be a list of cases. Start each one with `- id:`.")
    return cases_of(records_as_table(document), spec, problems) if renamed else document


def read_rows(path: Path, needed: list[str], problems: Problems) -> Table:
    """A table, or a file that lists records with the same keys."""
    if extension(path) in TABLES:
        return read_table(path, needed, problems)
    document = read_document(path, problems)
    if not isinstance(document.data, list):
        raise TruebarError(f"{document.where()}: this must be a table, or a list of records with the same keys.")
    table = records_as_table(document)
    if lacking := [column for column in needed if column not in table.columns]:
        hint = suggest(lacking[0], table.columns)
        raise MissingColumnError(f"{table.name}: no record has `{lacking[0]}`. {hint}", lacking[0])
    return table


def records_as_table(document: Document) -> Table:
    rows = []
    for position, record in enumerate(document.data):
        if not isinstance(record, dict):
            raise TruebarError(f"{document.where(position)}: each record must be a mapping of columns to values.")
        rows.append((document.line((position,)), {column_name(key): value for key, value in record.items()}))
    return Table(document.name, 1, list(dict.fromkeys(column for _, row in rows for column in row)), rows)


def id_from_content(case_input: Any, context: Any = None) -> str:
    """An id that stays the same when rows are added or sorted."""
    words = re.findall(r"[^\W_]+", as_text(case_input)[:200].lower())[:4]
    return "-".join([*(word[:12] for word in words), digest([case_input, context])[:4]])


def _name_cases(cases: list[WrittenCase]) -> None:
    uses: dict[str, int] = {}
    for case in cases:
        case.id = str(case.id).strip()
        if not case.id:
            name = id_from_content(case.input, case.context)
            uses[name] = uses.get(name, 0) + 1
            case.id = name if uses[name] == 1 else f"{name}-{uses[name]}"


def _spell_dates(found: list[LocatedCase], problems: Problems) -> None:
    dated = [located for located in found if located.case.added]
    if not dated:
        return
    dates, troubles = iso_dates({str(located.case.added) for located in dated})
    for located in dated:
        text = str(located.case.added)
        if text in troubles:
            problems.add(located.where("added"), f"`added`: {troubles[text]}")
        else:
            located.case.added = dates[text]
