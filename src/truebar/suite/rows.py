"""The rows of a table as cases."""

import re
import unicodedata
from typing import Any

from msgspec import UNSET

from truebar.errors import Problems, suggest
from truebar.files.documents import Document, listed
from truebar.files.tables import Table, column_name
from truebar.suite.schema import CaseFile
from truebar.values import as_text, json_in

_PLAIN_COLUMNS = ("id", "why", "source", "added", "fixture", "endorsed_by")
_KEYED_COLUMNS = ("input", "context", "expected")
_SPREADSHEET_ERROR = re.compile(r"#(N/A|REF!|VALUE!|NAME\?|DIV/0!|NUM!|NULL!)")
_LOCAL_NUMBER = re.compile(r"-?\d{1,3}([,. \u00a0\u202f]\d{3})+([.,]\d+)?|-?\d+,\d+")


def renamed_columns(spec: CaseFile) -> dict[str, str]:
    """For each role that the suite maps, the file's column."""
    roles = {role: getattr(spec, role) for role in (*_PLAIN_COLUMNS, "input", "context")}
    if isinstance(spec.expected, dict):
        roles |= {f"expected.{key}": column for key, column in spec.expected.items()}
    else:
        roles["expected"] = spec.expected
    return {role: column_name(column) for role, column in roles.items() if column}


def cases_of(table: Table, spec: CaseFile, problems: Problems) -> Document:
    roles, tags = _roles(table, spec, problems)
    for role, column in roles.items():
        if role.startswith("expected.") and table.rows and all(_is_blank(row.get(column)) for _, row in table.rows):
            problems.add(
                f"{table.name}:{table.header_line}", f"the column `{column}` is empty. Fill it in, or remove it."
            )
    cases = []
    for line, row in table.rows:
        where = f"{table.name}:{line}"
        case: dict[str, Any] = {}
        for role, column in roles.items():
            if not _is_blank(cell := row.get(column)):
                _fill(case, role, cell, where, problems)
        if "expected" in case:
            case["expect"] = {"output": case.pop("expected")}
        if "input" not in case:
            problems.add(where, "this row has no input. Fill it in, or remove the row.")
            case["input"] = ""
        if tagged := {tag: _tag(row[tag]) for tag in tags if not _is_blank(row.get(tag))}:
            case["tags"] = tagged
        cases.append(case)
    return listed(table.name, cases, [line for line, _ in table.rows])


def _is_blank(cell: Any) -> bool:
    return cell is None or (isinstance(cell, str) and not cell.strip())


def _tag(cell: Any) -> Any:
    return cell if isinstance(cell, list) else as_text(cell).strip()


def _roles(table: Table, spec: CaseFile, problems: Problems) -> tuple[dict[str, str], list[str]]:
    where = f"{table.name}:{table.header_line}"
    roles = renamed_columns(spec)
    mapped = {role.partition(".")[0] for role in roles}
    listed_tags = None if spec.tags is None else [column_name(tag) for tag in spec.tags]
    for column in [*roles.values(), *(listed_tags or [])]:
        if column not in table.columns:
            problems.add(where, f"there is no column `{column}`. {suggest(column, table.columns)}")
    rest = []
    for column in table.columns:
        first = column.partition(".")[0]
        if column in roles.values():
            continue
        if (plain := re.sub(r"[ -]", "_", column)) in _PLAIN_COLUMNS and plain not in mapped:
            roles[plain] = column
        elif first not in mapped and first in _KEYED_COLUMNS:
            roles[column] = column
        else:
            rest.append(column)
    for role in _KEYED_COLUMNS:
        if role in roles and any(other.startswith(role + ".") for other in roles):
            problems.add(where, f"`{role}` and `{role}.KEY` columns cannot be mixed. Keep one kind.")
            del roles[role]
    if listed_tags is not None:
        return roles, listed_tags
    for column in rest:
        # As a tag, a misspelt expectation would check nothing.
        if re.match(r"ex[pc]+e[cp]?t|never\b", column):
            problems.add(
                where,
                f"the column `{column}` would be a tag and check nothing. Did you mean `expected` or `expected.KEY`? "
                f"To map it, write `cases: {{file: {spec.file}, expected: COLUMN, tags: [COLUMNS]}}` in truebar.yaml.",
            )
    return roles, rest


def _fill(case: dict[str, Any], role: str, cell: Any, where: str, problems: Problems) -> None:
    *parents, last = role.split(".")
    if role in _PLAIN_COLUMNS:
        cell = as_text(cell).strip()
    elif isinstance(cell, str) and _SPREADSHEET_ERROR.fullmatch(cell.strip()):
        problems.add(where, f"`{role}` holds the spreadsheet error {cell.strip()}. Fix the cell.")
    elif isinstance(cell, str) and role.startswith("expected"):
        cell = _pattern(cell.strip(), where, problems)
    elif isinstance(cell, str) and role == "context" and isinstance(data := json_in(cell), dict):
        cell = data
    for parent in parents:
        case = case.setdefault(parent, {})
        if not isinstance(case, dict):
            problems.add(where, f"the columns `{parent}` and `{role}` overlap. Keep one.")
            return
    case[last] = cell


def _pattern(text: str, where: str, problems: Problems) -> Any:
    value = json_in(text if text[0] in '{["' else unicodedata.normalize("NFKC", text).lower())
    if isinstance(value, dict | list | str):
        return value
    if value is not UNSET and value is not None:
        return {"$cell": text}  # a table does not say whether 42 is a number or text
    if _LOCAL_NUMBER.fullmatch(text):
        problems.add(
            where,
            f"`{text}` reads differently from one country to the next. Write a number as 1234.5, "
            f'or put text in double quotes: "{text}".',
        )
    return text
