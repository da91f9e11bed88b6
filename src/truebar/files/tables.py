"""CSV, TSV and spreadsheets as rows of text under a header."""

import csv
import io
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime, time
from itertools import islice
from pathlib import Path
from typing import Any, Literal, NamedTuple

from truebar import limits
from truebar.errors import MissingColumnError, Problems, TruebarError, suggest
from truebar.files.text import display_path, extension, read_bytes, read_text
from truebar.values import fold

DELIMITED = (".csv", ".tsv", ".tab", ".txt")
WORKBOOKS = (".xlsx", ".xlsm", ".xls", ".ods")
TABLES = DELIMITED + WORKBOOKS
_ROWS_ABOVE_HEADER = 30

Row = tuple[int, list[str]]


class Table(NamedTuple):
    """Rows with their line numbers. Column names are folded, but for what follows a dot, which is a key."""

    name: str
    header_line: int
    columns: list[str]
    rows: list[tuple[int, dict[str, Any]]]
    headings: dict[str, str] = {}


def column_name(heading: str) -> str:
    first, dot, key = heading.strip().partition(".")
    # A heading in capitals throughout says nothing about the key's own letter case.
    return fold(first) + dot + (key.lower() if heading.isupper() else key)


def read_table(path: Path, needed: Sequence[str], problems: Problems, sheet: str = "") -> Table:
    """The table whose header has the `needed` columns, whatever its separator and whatever stands above it."""
    name = display_path(path)
    nearest: tuple[int, int, list[str]] = (-1, 1, [])
    wanted = [column_name(column) for column in needed]
    for rows in _sheets(path, sheet) if extension(path) in WORKBOOKS else _readings(path):
        try:
            for line, cells in islice(rows, _ROWS_ABOVE_HEADER):
                columns = [column_name(cell) for cell in cells]
                found = sum(_has(columns, column) for column in wanted)
                if found == len(wanted) and any(columns):
                    break
                if (score := found * 1000 + sum(map(bool, columns))) > nearest[0]:
                    nearest = score, line, columns
            else:
                continue
        except TruebarError:  # not this separator
            continue
        return _table(name, line, columns, rows, problems)._replace(
            headings=dict(zip(columns, map(str.strip, cells), strict=True))
        )
    _, line, columns = nearest
    if not any(columns):
        raise TruebarError(
            f"{name}:1: the table is empty. It needs a header row, such as {','.join(needed) or 'input'}."
        )
    missing = next(column for column in wanted if not _has(columns, column))
    hint = suggest(missing, filter(None, columns))
    raise MissingColumnError(f"{name}:{line}: there is no column `{missing}`. {hint}", missing)


def _has(columns: list[str], wanted: str) -> bool:
    return any(column == wanted or column.startswith(wanted + ".") for column in columns)


def _table(name: str, header_line: int, columns: list[str], rows: Iterable[Row], problems: Problems) -> Table:
    named = [column for column in columns if column]
    for column in {column for column in named if named.count(column) > 1}:
        problems.add(f"{name}:{header_line}", f"two columns are named `{column}`. Rename or remove one.")
    kept = []
    for line, cells in rows:
        if "".join(cells).strip() in ("", "```"):  # the end of a fence, whose start stands above the header
            continue
        if "".join(cells[len(columns) :]).strip():
            problems.add(
                f"{name}:{line}", "this row has more cells than the header. Put quotes around text with a separator."
            )
        row = dict.fromkeys(named, "") | dict(zip(columns, cells, strict=False))
        row.pop("", None)
        kept.append((line, row))
    return Table(name, header_line, named, kept)


def _readings(path: Path) -> Iterator[Iterator[Row]]:
    text = read_text(path)
    csv.field_size_limit(limits.FILE_BYTES)
    first_line = text[:2000].partition("\n")[0]
    # The likeliest separator goes first, so that a one-column match cannot hide a wider header.
    for separator in sorted(",;\t|", key=lambda separator: -first_line.count(separator)):
        padded = 0 < first_line.count(separator) == first_line.count(separator + " ")
        yield _delimited(text, separator, padded, display_path(path))


def _delimited(text: str, separator: str, padded: bool, name: str) -> Iterator[Row]:
    def rows(quoting: Literal[0, 3]) -> Any:
        lines = io.StringIO(text, newline=None)
        return csv.reader(lines, delimiter=separator, skipinitialspace=padded, strict=True, quoting=quoting)

    reader, line = rows(csv.QUOTE_MINIMAL), 1
    if separator == "\t" and "\t" in text and '"' in text:
        # Spreadsheets quote TSV as they do CSV, but most programs write it with no quoting at all.
        try:
            deque(rows(csv.QUOTE_MINIMAL), maxlen=0)
        except csv.Error:
            reader = rows(csv.QUOTE_NONE)
    try:
        for cells in reader:
            yield line, cells
            line = reader.line_num + 1
    except csv.Error:
        raise TruebarError(
            f'{name}:{line}: a quote in this row is not closed where its cell ends. Inside quotes, write " as "".'
        ) from None


def _sheets(path: Path, sheet: str) -> Iterator[Iterator[Row]]:
    import zipfile

    from python_calamine import CalamineError, CalamineWorkbook

    content = io.BytesIO(read_bytes(path))
    try:
        if zipfile.is_zipfile(content):
            unpacked = sum(member.file_size for member in zipfile.ZipFile(content).infolist())
            if unpacked > limits.FILE_BYTES:
                raise TruebarError(f"{display_path(path)}: it unpacks past the limit of {limits.FILE_BYTES:,} bytes.")
        content.seek(0)
        workbook = CalamineWorkbook.from_filelike(content)
        if sheet and sheet not in workbook.sheet_names:
            raise TruebarError(
                f"{display_path(path)}: there is no sheet `{sheet}`. {suggest(sheet, workbook.sheet_names)}"
            )
        for title in [sheet] if sheet else workbook.sheet_names:
            page = workbook.get_sheet_by_name(title, load_merged_cells=extension(path) != ".ods")
            rows: list[Any] = page.to_python(skip_empty_area=False, preserve_errors=True)
            # A cell merged down over several rows reads as belonging to each of them.
            for (top, column), (bottom, _) in page.merged_cell_ranges or ():
                for row in rows[top + 1 : bottom + 1]:
                    row[column : column + 1] = rows[top][column : column + 1]
            yield ((line, [_cell_text(cell) for cell in row]) for line, row in enumerate(rows, 1))
    except (CalamineError, zipfile.BadZipFile) as error:
        raise TruebarError(
            f"{display_path(path)}: this is not a workbook that opens ({error}). Save it again."
        ) from None


def _cell_text(cell: object) -> str:
    if isinstance(cell, bool):
        return str(cell).lower()
    if isinstance(cell, float):
        return f"{cell:.15g}"  # the digits that a spreadsheet shows
    if isinstance(cell, datetime) and cell.time() == time():
        return cell.date().isoformat()
    return str(getattr(cell, "value", cell))  # an error cell keeps its text, such as #N/A
