"""Changing one row of a table, and no other cell."""

import io
import re
from collections.abc import Mapping

from truebar.errors import TruebarError, needing_extra
from truebar.files.sheets import LONGEST_CELL, with_text_mark
from truebar.files.splicing import newline_of
from truebar.files.tables import Table, column_name

_LINE = re.compile(r"[^\r\n]*(?:\r\n|\r|\n|\Z)")
# The parts of a workbook that openpyxl writes back whole.
_PLAIN_PART = re.compile(
    r"\[Content_Types\]\.xml|_rels/\.rels|docProps/\w+\.xml|.*/"
    r"|xl/(workbook|styles|sharedStrings|theme/theme1|worksheets/sheet\d+)\.xml|xl/_rels/workbook\.xml\.rels"
)
_NOT_KEPT_IN_A_SHEET = re.compile(rb"<(\w+:)?(f|mergeCell|extLst)[ >/]")

Cells = Mapping[str, str] | None


def edited_text(text: str, table: Table, line: int | None, cells: Cells) -> str:
    """With no `line` the row is added, and with no `cells` it is removed. A column that the table lacks is added."""
    starts, separator = [found.start() for found in _LINE.finditer(text)], table.title
    header_start = starts[table.header_line - 1]
    header, header_end = _raw_row(text, header_start, separator)
    start = starts[(line or max((line for line, _ in table.rows), default=table.header_line)) - 1]
    row, end = _raw_row(text, start, separator)
    if cells is None:
        rest = _LINE.match(text, end)
        return text[:start] + text[rest.end() if rest else end :]
    columns = [
        column_name(heading.strip().removeprefix('"').removesuffix('"').replace('""', '"')) for heading in header
    ]
    new_columns = [column for column in cells if column not in columns]
    columns += new_columns
    pad = " " if len(header) > 1 and all(heading.startswith(" ") for heading in header[1:] if heading) else ""

    def spelt(cell: str, index: int) -> str:
        marked = with_text_mark(cell)
        is_quoted = header[0].startswith('"') or marked != cell or re.search(f'["\r\n{separator}]|^ ', cell)
        return pad * bool(index) + ('"' + marked.replace('"', '""') + '"' if is_quoted else cell)

    row = row if line else [""] * len(header)
    for column, cell in cells.items():
        index = columns.index(column)
        row += [""] * (index + 1 - len(row))
        row[index] = spelt(cell, index)
    before = text[:start] if line else text[:end] + newline_of(text)
    headings = "".join(separator + spelt(column, 1) for column in new_columns)
    return before[:header_end] + headings + before[header_end:] + separator.join(row) + text[end:]


def _raw_row(text: str, at: int, separator: str) -> tuple[list[str], int]:
    """Its cells as they are written, quotes and all, and where it ends."""
    cell = re.compile(rf' *"(?:[^"]|"")*+"(?=[{separator}\r\n]|\Z)|[^{separator}\r\n]*')
    cells = []
    while found := cell.match(text, at):
        cells.append(found[0])
        at = found.end() + 1
        if text[found.end() : at] != separator:
            break
    return cells, at - 1


def edited_workbook(content: bytes, table: Table, line: int | None, cells: Cells) -> bytes:
    """As `edited_text`. A removed row is left empty, so that nothing below it moves."""
    with needing_extra("xlsx", "Editing a workbook"):
        import openpyxl

    _refuse_what_would_be_lost(content)
    workbook = openpyxl.load_workbook(io.BytesIO(content), rich_text=True)
    page = workbook[table.title]
    line = line or max((line for line, _ in table.rows), default=table.header_line) + 1
    columns = {column_name(str(cell.value or "")): cell.column for cell in page[table.header_line]}

    def put(row: int, column: int, text: str) -> None:
        if len(text) > LONGEST_CELL or re.search(r"[\x00-\x08\x0b-\x1f]", text):
            raise TruebarError("A cell of a workbook cannot hold such long text, or a control character.")
        cell = page.cell(row, column)
        cell.value = text or None
        if text:
            cell.data_type, cell.number_format = "s", "@"

    for column in range(1, page.max_column + 1) if cells is None else ():
        put(line, column, "")
    for name, text in (cells or {}).items():
        if name not in columns:
            columns[name] = page.max_column + 1
            put(table.header_line, columns[name], name)
        put(line, columns[name], text)
    workbook.save(saved := io.BytesIO())
    return saved.getvalue()


def _refuse_what_would_be_lost(content: bytes) -> None:
    import zipfile

    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        for name in archive.namelist():
            if not _PLAIN_PART.fullmatch(name) or (
                "sheets/" in name and _NOT_KEPT_IN_A_SHEET.search(archive.read(name))
            ):
                raise TruebarError(
                    "It has formulas, merged cells, comments, pictures or the like, which saving it here could lose. "
                    "Edit it in your spreadsheet program."
                )
