"""Writing a new file of cases, in the form that its name says."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import msgspec

from truebar.errors import TruebarError
from truebar.files.documents import JSON_LINES
from truebar.files.sheets import LONGEST_CELL, WRITABLE, sheet_bytes
from truebar.files.text import display_path
from truebar.files.writing import as_yaml, write_whole
from truebar.suite.columns import TEXT_ROLES, is_read_as_a_tag
from truebar.suite.schema import DRAFT
from truebar.values import as_text, encode

YAML = (".yaml", ".yml")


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
        rows = [dict(_cells(case, path)) for case in cases]
        columns = list(dict.fromkeys([*(column for row in rows for column in row), *blank_columns]))
        write_whole(
            path, sheet_bytes([columns, *([row.get(column, "") for column in columns] for row in rows)], ending)
        )


def _cells(case: dict[str, Any], path: Path) -> Iterator[tuple[str, str]]:
    fields = {key: value for key, value in case.items() if key not in ("expect", "tags", "input")}
    given, expect = case.get("input"), case.get("expect", {})
    fields |= {f"input.{key}": value for key, value in given.items()} if isinstance(given, dict) else {"input": given}
    fields |= {"expected": ""} if expect == DRAFT else {_COLUMNS.get(key, key): value for key, value in expect.items()}
    tags = case.get("tags", {})
    for column, value in (fields | tags).items():
        text = encode(value).decode() if column in _AS_JSON and value != "" else as_text(value)
        is_text = column.partition(".")[0] in (*TEXT_ROLES, "input", "reference", "meets") and isinstance(value, str)
        if column in tags:
            fits = is_read_as_a_tag(column) and not isinstance(value, list)
        else:
            fits = is_text or column in (*_AS_JSON, "id")
        if not fits or len(text) > LONGEST_CELL:
            raise TruebarError(
                f"{display_path(path)}: a table cannot hold this `{column}`. Name a .yaml file with --out."
            )
        yield column, text


_COLUMNS = {"output": "expected"}
_AS_JSON = ("expected", "required")
