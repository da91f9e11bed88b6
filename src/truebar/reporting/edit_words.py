"""An edit of the set, for a reviewer who does not write suites."""

from collections.abc import Iterator
from difflib import unified_diff
from typing import Any, NamedTuple

import msgspec

from truebar.curation.edits import NOT_SHOWN, Edit
from truebar.files.writing import as_yaml
from truebar.reporting.plain_words import banned, call_in_words, expectations
from truebar.reporting.steps import readable
from truebar.suite.spelling import spell_tags
from truebar.suite.vocabulary import split_step
from truebar.types import Case, Expect, Never
from truebar.values import digest

_KEYS = {
    "input": "Input",
    "expect": "What should happen",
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
        values = [side[path] for side in (before, after) if path in side]
        is_same = path[1:] and len(values) == 2 and digest(values[0]) == digest(values[1])
        if is_same or (edit.kind != "changed" and (path == ("id",) or (path, values) == (("tags",), [{}]))):
            continue
        said = [_in_words(path, side[path]) if path in side else ("", "") for side in (before, after)]
        texts = [text for _, text in said]
        if (texts[0] == texts[1] != NOT_SHOWN) or path == ("expect", "checks"):
            texts = [as_yaml({path[-1]: side[path]}).strip() if path in side else "" for side in (before, after)]
        rows.append(EditRow(said[0][0] or said[1][0], *texts))
    return rows


def _parts(side: dict[str, Any]) -> Iterator[tuple[tuple[str, ...], Any]]:
    for key, value in side.items():
        if key in ("expect", "gate") and isinstance(value, dict) and value:
            yield from (((key, inner), item) for inner, item in value.items())
        else:
            yield (key,), value


def _in_words(path: tuple[str, ...], value: Any) -> tuple[str, str]:
    label = _KEYS.get(path[-1], path[-1].replace("_", " ").capitalize())
    case = Case("", None, 1, "")
    try:
        if path == ("tags",):
            return label, spell_tags(value).replace("\n", ", ")
        if path == ("steps",) and isinstance(value, dict):
            return label, "\n".join(f"{name}: {call_in_words(split_step(step)[0])}" for name, step in value.items())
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
