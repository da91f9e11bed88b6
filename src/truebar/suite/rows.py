"""The rows of a table as cases."""

import re
from collections.abc import Callable, Collection, Mapping
from typing import Any

from truebar.errors import MISSPELLING, Problems, nearest
from truebar.files.documents import Document, listed
from truebar.files.tables import Table, refuse_unnamed
from truebar.lazy_regex import lazy_regex
from truebar.suite import cells
from truebar.suite.cells import CellError
from truebar.suite.columns import TEXT_ROLES, roles_of
from truebar.suite.schema import DRAFT, CaseFile
from truebar.suite.vocabulary import split_call
from truebar.values import as_text, fold, json_in
from truebar.wording import clip

ANY_OUTPUT = "(any)"
_OPENS_A_CALL = lazy_regex(r"(?<!\w)[^\W\d][\w.-]*\s*\(")
_CALLS_OR_WORDS = "It could be calls or outcomes. Write calls as `name()`, and outcomes or words in double quotes."
_SPREADSHEET_ERROR = lazy_regex(r"#(N/A|REF!|VALUE!|NAME\?|DIV/0!|NUM!|NULL!|SPILL!|CALC!|ERROR!)")


def _text(cell: Any) -> str:
    return as_text(cell).strip()


def _context(cell: Any) -> Any:
    return data if isinstance(cell, str) and isinstance(data := json_in(cell), dict) else cell


# Where each role goes in a case, and how its cell is read.
_PLACES: dict[str, tuple[str, Callable[[Any], Any]]] = {
    **{role: (role, _text) for role in TEXT_ROLES},
    "context": ("context", _context),
    "expected": ("expect.output", cells.pattern),
    "required": ("expect.required", cells.calls),
    "forbidden": ("expect.forbidden", cells.calls),
    "reference": ("expect.reference", _text),
    "rationale": ("expect.rationale", _text),
    "meets": ("expect.meets", _text),
    "holdout": ("holdout", cells.flag),
    "trials": ("trials", cells.number),
    "min_pass_rate": ("min_pass_rate", cells.number),
}


def cases_of(table: Table, spec: CaseFile, problems: Problems, tools_text: str = "") -> Document:
    """`tools_text` is the source of the stand-ins, which tells a tool's name from an outcome."""
    reader = _RowReader(table, spec, problems, tools_text)
    return listed(table.name, [reader.case(line, row) for line, row in table.rows], [line for line, _ in table.rows])


def _is_blank(cell: Any) -> bool:
    return cell is None or (isinstance(cell, str) and not cell.strip())


class _RowReader:
    def __init__(self, table: Table, spec: CaseFile, problems: Problems, tools_text: str) -> None:
        self.table, self.problems = table, problems
        self.roles, self.tags = roles_of(table, spec, problems)
        # The outcomes that rows expect, by the key of the output.
        self.outcomes = {role[8:]: self._values(role) for role in self.roles if role.startswith("expected")}
        self.tool_names = set(re.findall(r"""(?:def |name=["'])(\w+)""", tools_text))
        self.tool_names |= {word for role in ("required", "forbidden") for word in self._called(role)}
        if spec.tags is None:
            refuse_unnamed(table, problems)
        for key, values in self.outcomes.items():
            if key and table.rows and not values:
                message = f"the column `{self.roles['expected' + key]}` is empty. Fill it in, or remove it."
                problems.add(f"{table.name}:{table.header_line}", message)

    def _values(self, role: str) -> set[str]:
        column = self.roles[role]
        return {fold(as_text(row[column])) for _, row in self.table.rows if not _is_blank(row.get(column))}

    def _called(self, role: str) -> list[str]:
        listed_calls = (_text(row.get(self.roles[role]) or "") for _, row in self.table.rows if role in self.roles)
        named = "\n".join(cell for cell in listed_calls if not cells.says_nothing(cell))
        return re.findall(r"[^\W\d][\w.-]*", re.sub(r"\(.*?\)|\{.*\}", "", named))

    def case(self, line: int, row: dict[str, Any]) -> dict[str, Any]:
        where = f"{self.table.name}:{line}"
        filled = {role: row[column] for role, column in self.roles.items() if not _is_blank(row.get(column))}
        case: dict[str, Any] = {}
        before = len(self.problems)
        for role, cell in filled.items():
            if role not in TEXT_ROLES and isinstance(cell, str) and _SPREADSHEET_ERROR.fullmatch(cell.strip()):
                self.problems.add(where, f"`{self.roles[role]}` holds the spreadsheet error {cell}. Fix the cell.")
                continue
            try:
                self._fill(case, role, cell)
            except CellError as error:
                self.problems.add(where, f"`{self.roles[role]}` holds `{clip(_text(cell), 60)}`. {error}")
        if not any(role.startswith("input") for role in filled):
            self.problems.add(where, "this row has no input. Fill it in, or remove the row.")
        elif self.outcomes and len(self.problems) == before and not _has_a_demand(case, filled):
            advice = f"Fill it in, or write {ANY_OUTPUT} if the suite's rules are enough."
            self.problems.add(where, f"`expected` is empty, so this row has nothing to check of its own. {advice}")
        if len(self.problems) > before and "expect" not in case:
            case["expect"] = {"output": ""}  # or the row would be named again, for having nothing to check
        case.setdefault("input", "")
        if tagged := {tag: _tag(row[tag]) for tag in self.tags if not _is_blank(row.get(tag))}:
            case["tags"] = tagged
        return case | {"expect": DRAFT} if filled.get("expected") == DRAFT else case

    def _fill(self, case: dict[str, Any], role: str, cell: Any) -> None:
        first, dot, key = role.partition(".")
        if first == "never_ship":
            self._ban(case, dot + key, cell)
        elif first in ("input", "context") and (dot or first == "input"):
            _put(case, role, cell)
        elif not (first == "expected" and fold(as_text(cell)) == ANY_OUTPUT):
            place, read = _PLACES[first]
            if (value := read(cell)) or first != "forbidden":
                _put(case, place + dot + key, value)

    def _ban(self, case: dict[str, Any], key: str, cell: Any) -> None:
        """The cell marks the row as critical, or has the calls, outcomes or words that must never come of it."""
        is_critical = None if key else cells.flag_in(cell)
        if is_critical is not None and any(fold(as_text(cell)) in values for values in self.outcomes.values()):
            raise CellError("That is also an outcome. Put it in double quotes to ban it, or write `fail`.")
        if is_critical or (not key and cell == "fail" and "fail" not in self.outcomes.get("", ())):
            never: Any = "fail"
        elif is_critical is False or cells.says_nothing(cell):
            return
        else:
            never = self._guards(key, cell)
        earlier = case.setdefault("never", never)
        if earlier is not never:
            if "fail" in (earlier, never):
                raise CellError("Mark the row as critical, or name what it must never do, but not both.")
            both = [earlier.get("output"), never.get("output")]
            case["never"] = earlier | never | ({"output": {"$any_of": both}} if all(both) else {})

    def _guards(self, key: str, cell: Any) -> dict[str, Any]:
        if cells.is_data(cell):
            value = cells.pattern(cell)
            return {"output": banned_output(self.outcomes, key, value if isinstance(value, list) else [value])}
        entries = cells.entries(cell)
        called = [] if key else [entry for entry in entries if self._is_call(entry)]
        worded = [entry for entry in entries if entry not in called]
        if called and any(re.fullmatch(r"[^\W\d][\w.,-]*", entry) for entry in worded):
            raise CellError(_CALLS_OR_WORDS)
        never: dict[str, Any] = {"calls": [call for entry in called for call in cells.calls(entry)]} if called else {}
        if banned := [phrase for entry in worded for phrase in cells.phrases(entry, self._is_outcome)]:
            never["output"] = banned_output(self.outcomes, key, banned)
        if not never:
            raise CellError(_CALLS_OR_WORDS)
        return never

    def _is_outcome(self, text: str) -> bool:
        return any(fold(text) in values for values in self.outcomes.values())

    def _is_call(self, entry: str) -> bool:
        if entry.startswith('"') or (self._is_outcome(entry) and entry not in self.tool_names):
            return False
        if not (_OPENS_A_CALL.search(entry) or self.tool_names.intersection(re.split(r"\s*,\s*", entry))):
            self._refuse_near_tool(entry)
            return False
        names = [split_call(call)[0] for call in cells.calls(entry)]
        bare = [name for name in names if not re.search(rf"{re.escape(name)}\s*\(", entry)]
        if any(name not in self.tool_names or self._is_outcome(name) for name in bare):
            raise CellError(_CALLS_OR_WORDS)
        return True

    def _refuse_near_tool(self, entry: str) -> None:
        """As banned words, `Issue Refund` or `calls issue_refund` would let the call through."""
        tools = {_letters(name): name for name in self.tool_names if not name.startswith("_")}
        for part in (part.strip() for part in entry.split(",") if not self._is_outcome(part)):
            named = re.sub(r"(?i)^(calls?|calling|uses) | (tool|call)$", "", part)
            identifiers = re.findall(r"\w+_\w+", part)
            near = [_letters(named), *(nearest(_letters(word), tools, MISSPELLING) for word in identifiers)]
            if meant := next((tools[name] for name in near if name in tools), None):
                raise CellError(f"To ban the call, write `{meant}()`. To ban the words, put them in double quotes.")


def banned_output(outcomes: Mapping[str, Collection[str]], key: str, banned: list[Any]) -> Any:
    """An outcome that some row expects is banned in the same place. Other words are banned anywhere."""
    options = []
    for one in banned:
        text = one.get("$cell") if isinstance(one, dict) else one
        homes = [key] if key else [k for k, values in outcomes.items() if fold(as_text(text)) in values]
        if text is None:
            options.append(_nested(key, one))
        elif len(homes) > 1:
            raise CellError(f"It is an outcome of several keys. Name the column `never_ship{homes[0]}`.")
        else:
            options.append(_nested(homes[0], one) if homes else {"$word": text})
    return options[0] if len(options) == 1 else {"$any_of": options}


def _letters(name: str) -> str:
    return re.sub(r"[\W_]", "", name.casefold())


def _has_a_demand(case: dict[str, Any], filled: dict[str, Any]) -> bool:
    has_expected = any(role.startswith("expected") for role in filled)
    return has_expected or bool(case.get("expect")) or isinstance(case.get("never"), dict)


def _nested(key: str, value: Any) -> Any:
    for step in reversed(key.split(".")[1:]):
        value = {step: value}
    return value


def _put(case: dict[str, Any], place: str, value: Any) -> None:
    *parents, last = place.split(".")
    for parent in parents:
        case = case.setdefault(parent, {})
        if not isinstance(case, dict):
            raise CellError(f"Its column overlaps the one for `{parent}`. Keep one.")
    case[last] = value


def _tag(cell: Any) -> Any:
    return cell if isinstance(cell, list) else _text(cell)
