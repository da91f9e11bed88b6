"""The cells of an xlsx sheet that people see as something other than the stored value."""

import re
from decimal import Decimal
from xml.etree import ElementTree
from zipfile import ZipFile

from truebar.files.sheets import Uncalculated
from truebar.lazy_regex import lazy_regex

_BUILT_IN_FORMATS = {"9": "0%", "10": "0.00%"}
_TELLING_FORMAT = lazy_regex(r"00+|[^;]*%.*")


def shown_cells(book: ZipFile, title: str) -> dict[tuple[int, int], str]:
    """Percentages, codes with leading zeros and formulas with no value, by row and column from 0."""
    if not (part := _part_of(book, title)):
        return {}
    formats, content = _telling_formats(book), book.read(part)
    if not formats and not re.search(rb"<(\w+:)?f[ >]", content):
        return {}
    shown: dict[tuple[int, int], str] = {}
    for cell in ElementTree.fromstring(content).iterfind("{*}sheetData/{*}row/{*}c"):
        if cell.get("t", "n") != "n" or not (place := re.fullmatch(r"([A-Z]+)(\d+)", cell.get("r", ""))):
            continue
        column = sum((ord(letter) - 64) * 26**power for power, letter in enumerate(reversed(place[1])))
        at, value = (int(place[2]) - 1, column - 1), cell.findtext("{*}v")
        if not value and cell.find("{*}f") is not None:
            shown[at] = Uncalculated()
        elif value and (code := formats.get(cell.get("s", "0"))):
            shown[at] = _formatted(Decimal(f"{float(value):.15g}"), code)
    return shown


def _formatted(number: Decimal, code: str) -> str:
    """No digit is rounded away."""
    if "%" not in code:
        return f"{number:f}".zfill(len(code))
    is_scaled = "%" in re.sub(r'"[^"]*"|[\\_].', "", code)  # a sign in quotes is only printed
    return f"{(number * 100 if is_scaled else number).normalize():f}%"


def _telling_formats(book: ZipFile) -> dict[str, str]:
    """By the number of the style."""
    styles = _parsed(book, "xl/styles.xml")
    own = {one.get("numFmtId"): one.get("formatCode", "") for one in styles.iterfind("{*}numFmts/{*}numFmt")}
    used = (style.get("numFmtId", "") for style in styles.iterfind("{*}cellXfs/{*}xf"))
    codes = (own.get(number) or _BUILT_IN_FORMATS.get(number, "") for number in used)
    # `_%` only leaves room for the sign.
    return {str(index): code for index, code in enumerate(codes) if _TELLING_FORMAT.fullmatch(code.replace("_%", ""))}


def _part_of(book: ZipFile, title: str) -> str:
    sheets = _parsed(book, "xl/workbook.xml").iterfind("{*}sheets/{*}sheet")
    links = [link for one in sheets if one.get("name") == title for key, link in one.items() if key.endswith("}id")]
    for relation in _parsed(book, "xl/_rels/workbook.xml.rels"):
        if relation.get("Id") in links:
            part = "xl/" + relation.get("Target", "").removeprefix("/").removeprefix("xl/")
            return part if part in book.namelist() else ""
    return ""


def _parsed(book: ZipFile, part: str) -> ElementTree.Element:
    return ElementTree.fromstring(book.read(part) if part in book.namelist() else "<absent/>")
