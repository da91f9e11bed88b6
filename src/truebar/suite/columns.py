"""What each column of a table of cases is for."""

import re

from truebar.errors import MISSPELLING, Problems, nearest, suggest
from truebar.files.tables import Table, column_name, plain_name
from truebar.lazy_regex import lazy_regex
from truebar.suite.schema import CaseFile

TEXT_ROLES = ("id", "why", "source", "added", "fixture", "endorsed_by")
CHECKING_ROLES = ("expected", "never_ship", "required", "forbidden", "reference", "rationale", "meets")
_WHOLE_ROLES = (*TEXT_ROLES, *CHECKING_ROLES, "holdout", "trials", "min_pass_rate")
_KEYED_ROLES = ("input", "context", "expected", "never_ship")
_OTHER_NAMES = {
    **dict.fromkeys(("never", "nevership"), "never_ship"),
    **dict.fromkeys(("hold_out", "held_out", "heldout"), "holdout"),
    **dict.fromkeys(("required_call", "required_calls", "required_tool", "required_tools"), "required"),
    **dict.fromkeys(("forbidden_call", "forbidden_calls", "forbidden_tool", "forbidden_tools"), "forbidden"),
    "reference_answer": "reference",
}
# As tags, these would check nothing.
_LIKE_A_DEMAND = lazy_regex(
    r"ex[pc]+e[cp]?t|never|must|should|ban(ned)?(_|$)|forbid|prohibit|disallow|assert|accepta(ble|nce)"
    r"|do_not_(say|mention|call|use|include)|don.?t_|not_allowed|red_flags|(pass|success)_criteria|max_calls"
    r"|required_(words|phrases|keywords|text)"
)
_LIKE_AN_ANSWER = lazy_regex(
    r"(\w+_)?(answers?|output|outcome|label|response|reply|result|target|truth)|ideal|gold(en)?|correct|solution"
)


def renamed_columns(spec: CaseFile) -> dict[str, str]:
    """For each role that the suite maps, the file's column."""
    roles: dict[str, str] = {}
    for role in (*_WHOLE_ROLES, "input", "context"):
        given = getattr(spec, role)
        roles |= {f"{role}.{key}": name for key, name in given.items()} if isinstance(given, dict) else {role: given}
    return {role: column_name(column) for role, column in roles.items() if column}


def roles_of(table: Table, spec: CaseFile, problems: Problems) -> tuple[dict[str, str], list[str]]:
    """The column of each role, and the columns that are tags."""
    where = f"{table.name}:{table.header_line}"
    roles = renamed_columns(spec)
    mapped = {role.partition(".")[0] for role in roles}
    listed_tags = None if spec.tags is None else [column_name(tag) for tag in spec.tags]
    named = [*roles.values(), *(listed_tags or [])]
    for column in named:
        if column not in table.columns:
            problems.add(where, f"there is no column `{column}`. {suggest(column, table.columns)}")
    rest = []
    for column in (column for column in table.columns if column not in named):
        first, dot, key = plain_name(column).partition(".")
        role = _OTHER_NAMES.get(first, first)
        if role in mapped or role not in (_KEYED_ROLES if dot else (*_WHOLE_ROLES, *_KEYED_ROLES)):
            rest.append(column)
        elif (other := roles.setdefault(role + dot + key, column)) != column:
            problems.add(where, f"the columns `{other}` and `{column}` mean the same. Keep one.")
    for role in _KEYED_ROLES[:3]:
        if role in roles and any(other.startswith(role + ".") for other in roles):
            problems.add(where, f"`{role}` and `{role}.KEY` columns cannot be mixed. Keep one kind.")
            del roles[role]
    has_answers = any(role.startswith(("expected", "reference", "meets")) for role in roles)
    for column in rest if listed_tags is None else ():
        if meant := _meant_by(plain_name(column), has_answers):
            mapping = f"cases: {{file: {spec.file}, {meant}: COLUMN, tags: [COLUMNS]}}"
            problems.add(
                where,
                f"the column `{column}` would be a tag and check nothing. Did you mean `{meant}`? "
                f"To map it, or to keep it as a tag, write `{mapping}` in truebar.yaml.",
            )
    return roles, rest if listed_tags is None else listed_tags


def _meant_by(name: str, has_answers: bool) -> str | None:
    first = name.partition(".")[0]
    if first not in ("preference", "requested", "meet", "meets", "sheets") and (
        near := nearest(first, (*CHECKING_ROLES, "holdout"), MISSPELLING)
    ):
        return near
    if _LIKE_A_DEMAND.match(first):
        return (
            "never_ship" if re.search(r"never|not|don.?t|red_flags|ban|forbid|prohibit|disallow", first) else "expected"
        )
    return "expected" if not has_answers and _LIKE_AN_ANSWER.fullmatch(first) else None


def is_read_as_a_tag(column: str) -> bool:
    name = plain_name(column_name(column))
    return _OTHER_NAMES.get(name, name) not in (*_WHOLE_ROLES, *_KEYED_ROLES) and not _meant_by(name, has_answers=True)
