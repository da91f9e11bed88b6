"""Writing a new file of cases, in the form that its name says."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import msgspec

from truebar.errors import Problems, TruebarError
from truebar.files.documents import JSON_LINES
from truebar.files.sheets import LONGEST_CELL, WRITABLE, sheet_bytes
from truebar.files.tables import read_table
from truebar.files.text import display_path
from truebar.files.writing import as_yaml, write_whole
from truebar.suite.columns import TEXT_ROLES, is_read_as_a_tag
from truebar.suite.rows import cases_of
from truebar.suite.schema import DRAFT, CaseFile
from truebar.suite.vocabulary import JUDGED_KEYS
from truebar.values import as_text, encode
from truebar.wording import show

YAML = (".yaml", ".yml")
_COLUMNS = {"output": "expected"}
_WRITTEN_ROLES = (*TEXT_ROLES, "input", "expected", "required", "reference", "meets")
_PLAIN_LABEL = re.compile(rf"(?!(true|false|null|{DRAFT})$)[a-z]([\w .-]*\w)?", re.IGNORECASE | re.ASCII)


def check_new_file(path: Path) -> None:
    if path.exists():
        raise TruebarError(f"{display_path(path)} already exists. Name a new file with --out.")
    if path.suffix.lower() not in (*YAML, ".json", *JSON_LINES, *WRITABLE):
        raise TruebarError(f"{display_path(path)}: end its name in .yaml, .json, .jsonl, .csv, .tsv or .xlsx.")


def write_cases(path: Path, cases: list[dict[str, Any]], blank_columns: Sequence[str] = ()) -> None:
    """A table also gets the `blank_columns`, for someone to fill in."""
    ending = path.suffix.lower()
    if ending in YAML:
        write_whole(path, as_yaml(cases))
    elif ending in JSON_LINES:
        write_whole(path, b"".join(encode(case) + b"\n" for case in cases))
    elif ending == ".json":
        write_whole(path, msgspec.json.format(encode(cases), indent=1) + b"\n")
    else:
        write_whole(path, _as_table(path, cases, blank_columns))


def _as_table(path: Path, cases: list[dict[str, Any]], blank_columns: Sequence[str]) -> bytes:
    rows = [dict(_cells(case, path)) for case in cases]
    columns = list(dict.fromkeys([*(column for row in rows for column in row), *blank_columns]))
    content = sheet_bytes(
        [columns, *([row.get(column, "") for column in columns] for row in rows)], path.suffix.lower()
    )
    if any(case.get("expect") != DRAFT or isinstance(case["input"], dict) for case in cases):
        _check_reads_back(path, content, cases)
    return content


def _cells(case: dict[str, Any], path: Path) -> Iterator[tuple[str, str]]:
    given, expect = case.get("input", ""), case.get("expect", {})
    fields = {"id": case["id"]} if "id" in case else {}
    fields |= {f"input.{key}": value for key, value in given.items()} if isinstance(given, dict) else {"input": given}
    fields |= {key: value for key, value in case.items() if key not in ("expect", "tags", "input")}
    if expect == DRAFT:
        fields["expected"] = ""
    else:
        fields |= {_COLUMNS.get(key, key): _cell(key, value) for key, value in expect.items()}
    tags = case.get("tags", {})
    for column, value in (fields | tags).items():
        if column in tags:
            fits = is_read_as_a_tag(column) and not isinstance(value, list)
        else:
            fits = column == "id" or (column.partition(".")[0] in _WRITTEN_ROLES and isinstance(value, str))
        if not fits or len(as_text(value)) > LONGEST_CELL:
            raise _does_not_fit(path, f"this `{column}`")
        yield column, as_text(value)


def _cell(key: str, value: Any) -> Any:
    """A plain label stands as it is, and any other pattern as JSON."""
    is_plain = key == "output" and isinstance(value, str) and _PLAIN_LABEL.fullmatch(value)
    return encode(value).decode() if key in ("output", "required") and not is_plain else value


def _check_reads_back(path: Path, content: bytes, cases: list[dict[str, Any]]) -> None:
    """A table has no blank input, no key with a dot in it, and one kind of input for all of its rows."""
    problems = Problems()
    with TemporaryDirectory() as folder:
        (copy := Path(folder, path.name)).write_bytes(content)
        with problems.gathering():
            table = read_table(copy, ["input"], problems)
    if problems or len(table.rows) != len(cases):
        raise _does_not_fit(path, "these cases")
    for case, read in zip(cases, cases_of(table, CaseFile(path.name), problems).data, strict=True):
        if read["input"] != case["input"]:
            raise _does_not_fit(path, f"the input {show(case['input'])}")
        if case["expect"] != DRAFT and _demands(read) != _demands(case):
            raise _does_not_fit(path, f"the expectation {show(case['expect'])}")


def _demands(case: dict[str, Any]) -> dict[str, Any]:
    """Without what a cell does not say: whether 42 is a number, and the spaces around its text."""
    demands = {key: value.strip() if key in JUDGED_KEYS else value for key, value in case.get("expect", {}).items()}
    output = demands.get("output")
    return demands | {"output": {"$cell": as_text(output)}} if isinstance(output, int | float) else demands


def _does_not_fit(path: Path, what: str) -> TruebarError:
    return TruebarError(f"{display_path(path)}: a table cannot hold {what}. Name a .yaml file with --out.")
