"""A file of cases with one case added, changed or removed, and proof that nothing else in it has changed."""

import codecs
import re
from collections import Counter
from collections.abc import Callable
from typing import Any

from truebar.errors import Problems, TruebarError
from truebar.files.documents import JSON_LINES
from truebar.files.splicing import newline_of, spliced_json, spliced_yaml
from truebar.files.table_edits import edited_text, edited_workbook
from truebar.files.tables import DELIMITED, TABLES
from truebar.files.text import supposing
from truebar.files.yaml_text import as_json
from truebar.suite.catalogue import CaseSource
from truebar.suite.reading import SuiteReader
from truebar.types import StrPath
from truebar.values import as_text, digest, json_in

_EDITABLE = (".yaml", ".yml", ".json", *JSON_LINES, *DELIMITED, ".xlsx")
_LINE = re.compile(r"[^\r\n]*(?:\r\n|\r|\n)|[^\r\n]+")
_PLACE = re.compile(r"^.*?:\d+: ")

NewCase = dict[str, Any] | None
# The suite's mistakes, if a file were as given.
MistakeFinder = Callable[[CaseSource], list[str]]


def rewritten(source: CaseSource, position: int | None, new: NewCase) -> CaseSource:
    """With no `position` the case is added, and with no `new` it is removed. Of a row, `new` is the changed cells."""
    try:
        if source.path.suffix.lower() not in _EDITABLE:
            raise TruebarError("Only YAML, JSON, JSONL, CSV, TSV and xlsx files can be edited here.")
        after = source.holding(_content(source, position, new))
        _verify(source, after, position, new)
    except TruebarError as error:
        raise TruebarError(f"{source.name} was left as it is. {error}") from None
    return after


def _content(source: CaseSource, position: int | None, new: NewCase) -> bytes:
    ending, table = source.path.suffix.lower(), source.table
    line = table.rows[position][0] if table and position is not None else None
    if table and ending == ".xlsx":
        return edited_workbook(source.content, table, line, new)
    text, mark = source.content.decode("utf-8-sig"), codecs.BOM_UTF8 * source.content.startswith(codecs.BOM_UTF8)
    if table and ending in DELIMITED:
        return mark + edited_text(text, table, line, new).encode()
    records = _records(source, position, new)
    if ending in JSON_LINES:
        return (
            mark
            + _edited_lines(
                text, position, None if new is None else records[-1 if position is None else position]
            ).encode()
        )
    return mark + (spliced_json if ending == ".json" else spliced_yaml)(text, records).encode()


def _records(source: CaseSource, position: int | None, new: NewCase) -> list[Any]:
    records = list(source.records)
    if source.table and new is not None:
        record = {} if position is None else dict(records[position])
        for column, cell in new.items():
            key = source.table.headings.get(column, column)
            # A number or a list was shown as JSON, and stays one.
            data = json_in(cell) if isinstance(record.get(key), int | float | list | dict) else None
            record[key] = data if isinstance(data, int | float | list | dict) else cell
        new = record
    at = len(records) if position is None else position
    records[at : at + 1] = [] if new is None else [new]
    return records


def _edited_lines(text: str, position: int | None, record: Any) -> str:
    lines, newline = _LINE.findall(text), newline_of(text)
    if position is None:
        return text + newline * bool(text and text[-1] not in "\r\n") + as_json(record) + newline
    at = [index for index, line in enumerate(lines) if line.strip()][position]
    lines[at] = "" if record is None else spliced_json(lines[at], record)
    return "".join(lines)


def _verify(before: CaseSource, after: CaseSource, position: int | None, new: NewCase) -> None:
    at = len(before.entries) if position is None else position
    old = before.entries[:at] + before.entries[at + 1 :]
    kept = after.entries if new is None else after.entries[:at] + after.entries[at + 1 :]
    is_as_meant = len(after.entries) == len(old) + (new is not None)
    if is_as_meant and before.path.suffix.lower() not in TABLES:
        is_as_meant = digest(after.records) == digest(_records(before, position, new))
    elif is_as_meant and new is not None:
        meant = ({} if position is None else before.entries[at].row) | new
        is_as_meant = _filled(after.entries[at].row) == _filled(meant)
    if not is_as_meant:
        raise TruebarError("The change would not read back as it was typed. Edit the file itself.")
    for one, other in zip(old, kept, strict=True):
        if digest([one.data, _filled(one.row)]) != digest([other.data, _filled(other.row)]):
            raise TruebarError(f"This would also change how case number {one.position + 1} is read.")


def _filled(row: dict[str, Any]) -> dict[str, str]:
    return {column: as_text(cell) for column, cell in row.items() if cell != ""}


def refuse_new_mistakes(mistakes_with: MistakeFinder, before: CaseSource, after: CaseSource) -> None:
    """A suite that does not load may be mended one case at a time, so only what the edit brings is refused."""
    if not (found := mistakes_with(after)):
        return
    known = Counter(map(_without_lines, mistakes_with(before)))
    was_loading, new = not known, []
    for mistake in found:
        known[key := _without_lines(mistake)] -= 1
        # The suite file's own mistakes can come to light only when the last case is mended.
        is_own = was_loading or after.path.name in mistake.partition(": ")[0]
        if known[key] < 0 and is_own:
            new.append(_PLACE.sub("", mistake))
    if new:
        raise TruebarError("\n".join(one[0].upper() + one[1:] for one in list(dict.fromkeys(new))[:10]))


def mistakes_in_files(suite: StrPath, source: CaseSource) -> list[str]:
    """Those that show without running any of the suite's code."""
    unread = Problems()
    with supposing(source.path, source.content), unread.gathering():
        return list(SuiteReader(suite).problems)
    return list(unread)


def _without_lines(mistake: str) -> str:
    return re.sub(r":\d+", "", mistake)
