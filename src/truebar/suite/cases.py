"""A file of cases, in any format, as validated cases that remember their lines."""

import re
from pathlib import Path
from typing import Any, NamedTuple

from truebar.errors import MissingColumnError, Problems, TruebarError, suggest
from truebar.files.dates import iso_dates
from truebar.files.documents import JSON_LINES, Document, read_document
from truebar.files.shapes import to_model
from truebar.files.tables import TABLES, SeveralSheetsError, Table, column_name, has_column, read_table
from truebar.files.text import display_path, extension
from truebar.suite.columns import renamed_columns
from truebar.suite.rows import cases_of
from truebar.suite.schema import DRAFT, CaseFile, Turn, WrittenCase
from truebar.suite.turns import has_turns_with_demands, said_in
from truebar.values import as_text, digest

_DOCUMENTS = (".yaml", ".yml", ".json", *JSON_LINES)
REGRESSION_CASES = "regression-cases"


class LocatedCase(NamedTuple):
    case: WrittenCase
    document: Document
    position: int

    def where(self, *path: str | int) -> str:
        return self.document.where(self.position, *path)


def case_file(spec: str | CaseFile) -> CaseFile:
    return CaseFile(spec) if isinstance(spec, str) else spec


def regression_files(folder: Path) -> list[CaseFile]:
    """Each incident has a file of its own, so that branches merge."""
    names = sorted(file.name for file in (folder / REGRESSION_CASES).glob("[!.]*"))
    return [CaseFile(f"{REGRESSION_CASES}/{name}") for name in names if extension(Path(name)) in (*_DOCUMENTS, *TABLES)]


def read_cases(folder: Path, spec: CaseFile, problems: Problems, tools_text: str = "") -> list[LocatedCase]:
    found = []
    for sheet in [spec.sheet] if isinstance(spec.sheet, str) else spec.sheet:
        document = read_case_data(folder / spec.file, spec, sheet, problems, tools_text)
        source = document._replace(data=None)  # the raw data is not needed again, and may be large
        for position, data in enumerate(document.data):
            if isinstance(data, dict) and data.get("expect") == DRAFT:
                advice = "Write what it should do under `expect` (in a table, `expected`)."
                problems.add(source.where(position, "expect"), f"this case is a draft. {advice}")
            elif case := as_case(data, source, position, problems):
                found.append(LocatedCase(case, source, position))
    name_cases([located.case for located in found])
    _spell_dates(found, problems)
    return found


def as_case(data: Any, source: Document, position: int, problems: Problems) -> WrittenCase | None:
    before = len(problems)
    case = to_model(data, WrittenCase, source, problems, (position,))
    if isinstance(data, dict) and "input" not in data and not data.get("turns"):
        problems.add(source.where(position), "the key `input` is missing. Add it.")
    for index, turn in enumerate(case.turns if case and case.turns and has_turns_with_demands(case) else ()):
        if isinstance(turn, dict):
            to_model(turn, Turn, source, problems, (position, "turns", index))
    return case if len(problems) == before else None


def read_case_data(path: Path, spec: CaseFile, sheet: str, problems: Problems, tools_text: str) -> Document:
    renamed = renamed_columns(spec)
    if extension(path) in TABLES:
        try:
            table = read_table(path, [renamed.get("input", "input")], problems, sheet)
        except SeveralSheetsError as error:
            mapping = f"cases: {{file: {spec.file}, sheet: [{', '.join(error.titles)}]}}"
            raise TruebarError(f"{error.cause} Say which count, in truebar.yaml: `{mapping}`.") from None
        except MissingColumnError as error:
            hint = f"Other names are mapped in truebar.yaml: `cases: {{file: {spec.file}, input: A, expected: B}}`."
            raise TruebarError(f"{error} {hint}") from None
        return cases_of(table, spec, problems, tools_text)
    if extension(path) not in _DOCUMENTS:
        raise TruebarError(
            f"{display_path(path)}: cases come as YAML, JSON, JSONL, CSV, TSV or xlsx. Give it that ending."
        )
    document = read_document(path, problems)
    if document.data is None:
        return document._replace(data=[])
    if not isinstance(document.data, list):
        raise TruebarError(f"{document.where()}: the file must be a list of cases. Start each one with `- id:`.")
    return cases_of(records_as_table(document), spec, problems, tools_text) if renamed else document


def read_rows(path: Path, needed: list[str], problems: Problems) -> Table:
    """A table, or a file that lists records with the same keys."""
    if extension(path) in TABLES:
        return read_table(path, needed, problems)
    document = read_document(path, problems)
    if not isinstance(document.data, list):
        raise TruebarError(f"{document.where()}: this must be a table, or a list of records with the same keys.")
    table = records_as_table(document)
    if lacking := [column for column in needed if not has_column(table.columns, column)]:
        name = lacking[0].partition("|")[0]
        raise MissingColumnError(f"{table.name}: no record has `{name}`. {suggest(name, table.columns)}", name)
    return table


def records_as_table(document: Document) -> Table:
    rows = []
    for position, record in enumerate(document.data):
        if not isinstance(record, dict):
            raise TruebarError(f"{document.where(position)}: each record must be a mapping of columns to values.")
        rows.append((document.line((position,)), {column_name(key): value for key, value in record.items()}))
    headings = {column_name(key): key for record in document.data for key in record}
    return Table(document.name, 1, list(headings), rows, headings)


def id_from_content(case_input: Any, context: Any = None) -> str:
    """An id that stays the same when rows are added or sorted."""
    words = re.findall(r"[^\W_]+", as_text(case_input)[:200].lower())[:4]
    return "-".join([*(word[:12] for word in words), digest([case_input, context])[:4]])


def name_cases(cases: list[WrittenCase]) -> None:
    uses: dict[str, int] = {}
    for case in cases:
        case.id = str(case.id).strip()
        if not case.id:
            name = id_from_content(said_in(case)[0], case.context)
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
