"""An edit of the set, for a reviewer who does not write suites."""

from collections.abc import Iterator
from difflib import unified_diff
from typing import Any, NamedTuple

import msgspec

from truebar.curation.edits import Edit
from truebar.files.writing import as_yaml
from truebar.reporting.plain_words import banned, expectations
from truebar.reporting.steps import readable
from truebar.types import Case, Expect, Never
from truebar.values import digest

_KEYS = {
    "input": "What the agent is given",
    "why": "Why it is here",
    "never": "Must never happen",
    "holdout": "Held out",
    "fixture": "Starts from",
    "min_pass_rate": "Lowest pass rate",
}
_PARTS = {"regression case": "Past incident", "criterion": "Question for the judge", "fixture": "Starting data"}


class EditRow(NamedTuple):
    label: str
    before: str
    after: str


def part_in_words(edit: Edit) -> str:
    return _PARTS.get(edit.part, edit.part.capitalize())


def edit_rows(edit: Edit) -> list[EditRow]:
    """A row for each thing that differs. Where words would hide the difference, it has the values themselves."""
    before, after = (dict(_parts(side or {})) for side in (edit.before, edit.after))
    rows = []
    for path in sorted({**before, **after}, key=lambda path: (path != ("input",), path[0] not in ("expect", "never"))):
        if path == ("id",) or (path in before and path in after and digest(before[path]) == digest(after[path])):
            continue
        said = [_in_words(path, side[path]) if path in side else ("", "") for side in (before, after)]
        texts = [text for _, text in said]
        if texts[0] == texts[1] or path == ("expect", "checks"):
            texts = [as_yaml({path[-1]: side[path]}).strip() if path in side else "" for side in (before, after)]
        rows.append(EditRow(said[0][0] or said[1][0], *texts))
    return rows


def _parts(side: dict[str, Any]) -> Iterator[tuple[tuple[str, ...], Any]]:
    for key, value in side.items():
        if key in ("expect", "gate") and isinstance(value, dict):
            yield from (((key, inner), item) for inner, item in value.items())
        else:
            yield (key,), value


def _in_words(path: tuple[str, ...], value: Any) -> tuple[str, str]:
    label = _KEYS.get(path[-1], path[-1].replace("_", " ").capitalize())
    case = Case("", None, 1, "")
    try:
        if path == ("never",):
            case.never_fail = value == "fail"
            case.never = () if case.never_fail else (msgspec.convert(value, Never),)
            return label, banned(case)
        if path[0] == "expect" and path[1:]:
            case.expect = (msgspec.convert({path[1]: value}, Expect),)
    except msgspec.ValidationError:  # it is held out
        pass
    return next(iter(expectations(case)), (label, readable(value)))


def diff_lines(edit: Edit) -> list[str]:
    before, after = (as_yaml(side).splitlines() if side else [] for side in (edit.before, edit.after))
    return [line for line in list(unified_diff(before, after, n=8, lineterm=""))[2:] if not line.startswith("@@")]
