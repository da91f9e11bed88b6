"""CSV, TSV and spreadsheets as rows of text under a header."""

import csv
import io
import re
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from datetime import datetime, time
from itertools import islice
from pathlib import Path
from typing import Any, Literal, NamedTuple

from truebar import limits
from truebar.errors import MissingColumnError, Problems, TruebarError, suggest
from truebar.files.sheets import Uncalculated, without_text_mark
from truebar.files.text import display_path, extension, read_bytes, read_text
from truebar.values import fold
from truebar.wording import some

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
    unnamed: int = 0  # the first line with text under no heading
    title: str = ""  # of its sheet, or else its separator


def column_name(heading: str) -> str:
    first, dot, key = heading.strip().partition(".")
    # A heading in capitals throughout says nothing about the key's own letter case.
    return fold(first) + dot + (key.lower() if heading.isupper() else key)


def plain_name(column: str) -> str:
    """`Never Ship`, `never-ship` and `never_ship?` are one name."""
    first, dot, key = column.partition(".")
    return re.sub(r"[\s_-]+", "_", first.strip(" ?:*")) + dot + key


def read_table(path: Path, needed: Sequence[str], problems: Problems, sheet: str = "") -> Table:
    """The table whose header has the `needed` columns, whatever its separator and whatever stands above it.

    A needed column that ends in `*` is any that starts so, and `a|b` is either.
    """
    name, is_workbook = display_path(path), extension(path) in WORKBOOKS
    wanted = [column_name(column) for column in needed]
    readings = []
    for title, rows in _sheets(path, sheet) if is_workbook else _readings(path):
        with suppress(TruebarError):  # not this separator
            readings.append((_header(rows, wanted), title, rows))
    # The widest goes first, so that a one-column match under the wrong separator cannot hide it.
    readings.sort(key=lambda reading: reading[0].fit, reverse=True)
    fitting = [reading for reading in readings if reading[0].found == len(wanted) and any(reading[0].cells)]
    if not fitting:
        raise _no_header(name, readings[0][0] if readings else _Header(-1, 1, []), wanted)
    tables = {
        title: _table(f"{name}[{title}]" if sheet else name, header, rows, problems)
        for header, title, rows in (fitting if is_workbook else fitting[:1])
    }
    filled = [title for title, table in tables.items() if table.rows]
    if len(filled) > 1:
        raise SeveralSheetsError(f"{name}: the sheets {some(filled, 8)} each hold such a table.", filled)
    title = filled[0] if filled else fitting[0][1]
    return tables[title]._replace(title=title)


class SeveralSheetsError(TruebarError):
    def __init__(self, cause: str, titles: list[str]) -> None:
        super().__init__(f"{cause} Put the rows on one sheet, or hide the others.")
        self.cause, self.titles = cause, titles


class _Header(NamedTuple):
    """`found` counts the needed columns that it has."""

    found: int
    line: int
    cells: list[str]

    @property
    def fit(self) -> tuple[int, int]:
        return self.found, sum(map(bool, self.cells))

    @property
    def columns(self) -> list[str]:
        return [column_name(cell) for cell in self.cells]


def _header(rows: Iterator[Row], wanted: list[str]) -> _Header:
    """The first row with all that is wanted, or else the one that comes nearest."""
    nearest = _Header(-1, 1, [])
    for line, cells in islice(rows, _ROWS_ABOVE_HEADER):
        header = _Header(0, line, [cell.strip() for cell in cells])
        header = header._replace(found=sum(has_column(header.columns, column) for column in wanted))
        if header.found == len(wanted) and any(header.cells) and not header.cells[0].lower().startswith("sep="):
            return header
        nearest = max(nearest, header, key=lambda one: one.fit)
    return nearest


def _no_header(name: str, nearest: _Header, wanted: list[str]) -> TruebarError:
    shown = [column.partition("|")[0].rstrip("*") for column in wanted]
    if not any(nearest.cells):
        return TruebarError(f"{name}:1: the table is empty. It needs a header row, such as {','.join(shown)}.")
    missing = next(
        short for column, short in zip(wanted, shown, strict=True) if not has_column(nearest.columns, column)
    )
    hint = suggest(missing, filter(None, nearest.columns))
    return MissingColumnError(f"{name}:{nearest.line}: there is no column `{missing}`. {hint}", missing)


def has_column(columns: list[str], wanted: str) -> bool:
    starts = tuple(one.removesuffix("*") if one.endswith("*") else f"{one}." for one in wanted.split("|"))
    return any(column in (wanted, *wanted.split("|")) or column.startswith(starts) for column in columns)


def _table(name: str, header: _Header, rows: Iterable[Row], problems: Problems) -> Table:
    columns = header.columns
    named = [column for column in columns if column]
    plain = [plain_name(column) for column in named]
    for column in {column for column in plain if plain.count(column) > 1}:
        problems.add(f"{name}:{header.line}", f"two columns are named `{column}`. Rename or remove one.")
    # An unnamed first column numbers the rows.
    unnamed, stray = [index for index, column in enumerate(columns) if index and not column], 0
    kept = []
    for line, cells in rows:
        if Uncalculated in map(type, cells):
            problems.add(
                f"{name}:{line}", "this row has a formula with no value. Open the workbook, and save it again."
            )
            continue
        if _is_no_row(cells, header):
            continue
        if "".join(cells[len(columns) :]).strip():
            problems.add(
                f"{name}:{line}", "this row has more cells than the header. Put quotes around text with a separator."
            )
        if unnamed and not stray and any(cell.strip() for index, cell in enumerate(cells) if index in unnamed):
            stray = line
        row = dict.fromkeys(named, "") | dict(zip(columns, cells, strict=False))
        row.pop("", None)
        kept.append((line, row))
    return Table(name, header.line, named, kept, dict(zip(columns, header.cells, strict=True)), stray)


def _is_no_row(cells: list[str], header: _Header) -> bool:
    """It is empty, ends a fence, rules off a Markdown header, or repeats the header where two tables were joined."""
    text = "".join(cells).strip()
    if len(cells) > 1 and ((len(text) > 5 and not text.strip("-: ")) or [c.strip() for c in cells] == header.cells):
        return True
    return text in ("", "```")


def _readings(path: Path) -> Iterator[tuple[str, Iterator[Row]]]:
    text = read_text(path)
    csv.field_size_limit(limits.FILE_BYTES)
    lines = text[:20_000].splitlines()[:_ROWS_ABOVE_HEADER]
    for separator in ",;\t|":
        first = next((line for line in lines if separator in line and not line.lower().startswith("sep=")), "")
        padded = 0 < first.count(separator) == first.count(separator + " ")
        yield separator, _delimited(text, separator, padded, display_path(path))


def _delimited(text: str, separator: str, padded: bool, name: str) -> Iterator[Row]:
    def rows(quoting: Literal[0, 3]) -> Any:
        lines = io.StringIO(text, newline=None)
        return csv.reader(lines, delimiter=separator, skipinitialspace=padded, strict=True, quoting=quoting)

    reader, line, has_marks = rows(csv.QUOTE_MINIMAL), 1, "\"'" in text
    if separator == "\t" and "\t" in text and '"' in text:
        # Spreadsheets quote TSV as they do CSV, but most programs write it with no quoting at all.
        try:
            deque(rows(csv.QUOTE_MINIMAL), maxlen=0)
        except csv.Error:
            reader = rows(csv.QUOTE_NONE)
    try:
        for cells in reader:
            yield line, [without_text_mark(cell) for cell in cells] if has_marks else cells
            line = reader.line_num + 1
    except csv.Error:
        raise TruebarError(
            f'{name}:{line}: a quote in this row is not closed where its cell ends. Inside quotes, write " as "".'
        ) from None


def _sheets(path: Path, sheet: str) -> Iterator[tuple[str, Iterator[Row]]]:
    import zipfile

    from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

    from truebar.files.shown import shown_cells  # brings an XML parser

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
        shown = (one for one in workbook.sheets_metadata if one.visible == SheetVisibleEnum.Visible)
        for title in [sheet] if sheet else [one.name for one in shown if one.typ == SheetTypeEnum.WorkSheet]:
            page = workbook.get_sheet_by_name(title, load_merged_cells=extension(path) != ".ods")
            rows: list[Any] = page.to_python(skip_empty_area=False, preserve_errors=True)
            if extension(path) in (".xlsx", ".xlsm"):
                _overlay(rows, shown_cells(zipfile.ZipFile(content), title))
            # A cell merged down over several rows reads as belonging to each of them.
            for (top, column), (bottom, _) in page.merged_cell_ranges or ():
                for row in rows[top + 1 : bottom + 1]:
                    row[column : column + 1] = rows[top][column : column + 1]
            yield title, ((line, [_cell_text(cell) for cell in row]) for line, row in enumerate(rows, 1))
    except (CalamineError, zipfile.BadZipFile, SyntaxError, ValueError) as error:
        raise TruebarError(
            f"{display_path(path)}: this is not a workbook that opens ({error}). Save it again."
        ) from None


def _overlay(rows: list[list[Any]], cells: dict[tuple[int, int], str]) -> None:
    for (row, column), text in cells.items():
        rows += [[] for _ in range(row + 1 - len(rows))]
        rows[row] += [""] * (column + 1 - len(rows[row]))
        rows[row][column] = text


def _cell_text(cell: object) -> str:
    if isinstance(cell, str):
        return cell
    if isinstance(cell, bool):
        return str(cell).lower()
    if isinstance(cell, float):
        return f"{cell:.15g}"  # the digits that a spreadsheet shows
    if isinstance(cell, datetime) and cell.time() == time():
        return cell.date().isoformat()
    return str(getattr(cell, "value", cell))  # an error cell keeps its text, such as #N/A


def refuse_unnamed(table: Table, problems: Problems) -> None:
    """For a table in which every column means something."""
    if table.unnamed:
        message = "this row has text in a column with no heading. Give the column a name, or remove it."
        problems.add(f"{table.name}:{table.unnamed}", message)
