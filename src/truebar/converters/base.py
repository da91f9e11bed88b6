"""What every converter builds."""

import ast
import re
from collections import Counter
from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress
from typing import Any

from msgspec import UNSET, Struct, field

from truebar.errors import Problems
from truebar.suite.schema import DRAFT
from truebar.values import NOT_JSON, as_text, json_in, plain

_LIKE_A_DEMAND = re.compile(r"expect|assert|reference|rubric|final|ground|target|ideal|must")
_LONGEST_LABEL_IN_WORDS = 6


class Draft(Struct):
    """A case in the making. It cannot run while it has anything `untranslated`."""

    input: Any
    id: Any = None
    why: str = ""
    tags: dict[str, Any] = {}
    patterns: list[Any] = []
    references: list[str] = []
    meets: list[str] = []
    expect: dict[str, Any] = {}
    more: dict[str, Any] = {}
    untranslated: list[str] = []

    def answer(self, wanted: Any) -> None:
        """A label is compared, and prose goes to the judge. A list is any one of several."""
        options = wanted if isinstance(wanted, list) else [wanted]
        if any(isinstance(one, str) and len(one.split()) > _LONGEST_LABEL_IN_WORDS for one in options):
            self.references.append("\nOr: ".join(map(as_text, options)))
        elif wanted not in (None, "", []):
            self.patterns.append({"$any_of": literal(wanted)} if isinstance(wanted, list) else literal(wanted))

    def require(self, calls: Iterable[tuple[str, Any]]) -> None:
        if listed := [{name: literal(arguments)} if arguments else name for name, arguments in calls]:
            self.expect["required"] = listed

    @property
    def demands(self) -> dict[str, Any]:
        """Its `expect`."""
        found = {"output": all_of(self.patterns)} if self.patterns else {}
        judged = {"reference": "\n".join(self.references), "meets": "\n".join(self.meets)}
        return found | self.expect | {key: text for key, text in judged.items() if text}

    def as_case(self) -> dict[str, Any]:
        tags = {key: _tag(value) for key, value in self.tags.items() if value is not None}
        case = {"id": self.id, "input": self.input, "why": self.why, "tags": tags, **self.more, "expect": self.demands}
        turns = [turn for turn in self.more.get("turns", ()) if isinstance(turn, dict) and turn.get("expect")]
        if not (case["expect"] or self.untranslated or turns):
            case["expect"] = DRAFT
        case["untranslated"] = self.untranslated
        is_kept = {"input": self.input is not UNSET}
        return {key: value for key, value in case.items() if is_kept.get(key, value not in (None, "", {}, []))}


class Conversion(Struct):
    """`left_out` counts what is in the source and does not bear on a verdict."""

    problems: Problems = field(default_factory=Problems)
    left_out: Counter[str] = field(default_factory=Counter)

    def the_rest(
        self, record: Mapping[str, Any], read: Collection[str], draft: Draft, idle: Collection[str] = ()
    ) -> None:
        """Of the keys that were not `read`, one that may be a demand is untranslated.

        `idle` ones are known not to be.
        """
        for key, value in record.items():
            if key in read or value in (None, "", [], {}):
                continue
            if key not in idle and _LIKE_A_DEMAND.search(key):
                draft.untranslated.append(f"{key}: {as_text(value)}")
            else:
                self.left_out[key] += 1


def all_of(patterns: list[Any]) -> Any:
    return patterns[0] if len(patterns) == 1 else {"$all_of": patterns}


def literal(value: Any) -> Any:
    """Data as a pattern that means only itself."""
    if isinstance(value, dict):
        return {f"${key}" if key.startswith("$") else key: literal(inner) for key, inner in value.items()}
    return [literal(item) for item in value] if isinstance(value, list) else value


def _tag(value: Any) -> Any:
    is_flat = all(isinstance(item, str | int | float) for item in (value if isinstance(value, list) else [value]))
    return value if is_flat else as_text(value)


def data_in_cell(cell: Any) -> Any:
    """A table holds a list or a mapping as JSON, or as Python prints it."""
    if not isinstance(cell, str) or cell.lstrip()[:1] not in ("[", "{"):
        return cell
    if (data := json_in(cell)) is not UNSET:
        return data
    with suppress(SyntaxError, MemoryError, *NOT_JSON):
        return plain(ast.literal_eval(cell.strip()))
    return cell


def snake_case(record: Mapping[str, Any]) -> dict[str, Any]:
    return {re.sub(r"(?<=[a-z])(?=[A-Z])|[ -]", "_", key).lower(): value for key, value in record.items()}
