"""Writing rows for a spreadsheet, in which text stays text."""

import csv
import io
import re
from collections.abc import Iterable, Sequence

from truebar.errors import needing_extra

WRITABLE = (".csv", ".tsv", ".xlsx")
LONGEST_CELL = 32_000
_LIKE_A_FORMULA = r"'*\s*[=+\-@＝＋－＠]"


class Uncalculated(str):
    """An empty cell that has a formula. A program wrote it, and no spreadsheet has opened it since."""


def sheet_bytes(rows: Iterable[Sequence[str]], ending: str) -> bytes:
    if ending == ".xlsx":
        return _workbook(rows)
    text = io.StringIO()
    writer = csv.writer(text, quoting=csv.QUOTE_ALL, delimiter="\t" if ending == ".tsv" else ",")
    writer.writerows(map(with_text_mark, row) for row in rows)
    return text.getvalue().encode("utf-8-sig")  # Excel needs the mark to read it as UTF-8


def with_text_mark(cell: str) -> str:
    """A spreadsheet would run a cell that starts like a formula."""
    return f"'{cell}" if re.match(_LIKE_A_FORMULA, cell) else cell


def without_text_mark(cell: str) -> str:
    """The apostrophe that keeps a cell from being a formula is no part of its text."""
    return cell[1:] if cell[:1] == "'" and re.match(_LIKE_A_FORMULA, cell) else cell


def _workbook(rows: Iterable[Sequence[str]]) -> bytes:
    with needing_extra("xlsx", "Writing a workbook"):
        import openpyxl

    workbook = openpyxl.Workbook()
    page = workbook.active
    for line, row in enumerate(rows, 1):
        for column, text in enumerate(row, 1):
            cell = page.cell(
                line, column, re.sub(r"[\x00-\x08\x0b\x0c\x0e-\x1f]", lambda c: f"_x{ord(c[0]):04X}_", text)
            )
            cell.data_type, cell.number_format = "s", "@"  # so that 007 and 1-2 stay as they are typed
            page.column_dimensions[cell.column_letter].width = 24
    page.freeze_panes = "A2"
    workbook.save(content := io.BytesIO())
    return content.getvalue()
