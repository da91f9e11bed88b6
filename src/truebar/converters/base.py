"""What every converter builds."""

import ast
import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, suppress
from typing import Any

from msgspec import UNSET, Struct, field

from truebar.errors import Problems
from truebar.files.documents import Document
from truebar.files.shapes import of_shape
from truebar.suite.schema import DRAFT
from truebar.suite.slices import LABEL
from truebar.values import NOT_JSON, as_text, json_in, plain

_LIKE_A_DEMAND = re.compile(
    r"ex[pc]+e[cp]?t|assert|(?<!p)reference|rubric|criteri|evaluator|final|ground_?truth|target|ideal|must|should|never"
    r"|forbid|required"
)
_LONGEST_LABEL_IN_WORDS = 6
_LONGEST_LABEL_WITHOUT_SPACES = 16
_WRITTEN_WITHOUT_SPACES = re.compile("[\u0e00-\u0eff\u3040-\u30ff\u4e00-\u9fff]")


class Draft(Struct):
    """A case in the making. It cannot run while it has anything `untranslated`."""

    input: Any
    id: Any = None
    why: Any = None
    tags: dict[str, Any] = {}
    context: Any = None
    turns: list["Draft"] = []
    goal: str = ""
    patterns: list[Any] = []
    references: list[str] = []
    meets: list[str] = []
    expect: dict[str, Any] = {}
    untranslated: list[str] = []

    def answer(self, wanted: Any) -> None:
        """A label is compared, and prose goes to the judge. A list is any one of several."""
        options = wanted if isinstance(wanted, list) else [wanted]
        if any(map(_is_prose, options)):
            self.references.append("\nOr: ".join(map(as_text, options)))
        elif is_filled(wanted):
            self.patterns.append({"$any_of": literal(wanted)} if isinstance(wanted, list) else literal(wanted))

    def require(self, calls: Iterable[tuple[str, Any]], *, in_order: bool) -> None:
        listed = [{name: literal(arguments)} if arguments else name for name, arguments in calls]
        self.expect["required"] = listed
        if in_order and len(listed) > 1:
            self.expect["order"] = listed

    @property
    def needs_judge(self) -> bool:
        return bool(self.references or self.meets) or any(turn.needs_judge for turn in self.turns)

    @property
    def demands(self) -> dict[str, Any]:
        """Its `expect`."""
        found = {"output": all_of(self.patterns)} if self.patterns else {}
        judged = {"reference": "\n".join(self.references), "meets": "\n".join(self.meets)}
        return found | self.expect | {key: text for key, text in judged.items() if text}

    def as_case(self) -> dict[str, Any]:
        checks_something = self.demands or self.untranslated or any(turn.demands for turn in self.turns)
        case = {
            "id": self.id if self.id is None or type(self.id) is int else as_text(self.id),
            "input": self.input,
            "context": self.context,
            "turns": [{"input": one.input} | ({"expect": one.demands} if one.demands else {}) for one in self.turns],
            "user": {"goal": self.goal} if self.goal else None,
            "why": self.why and as_text(self.why),
            "tags": dict(_tag(key, value) for key, value in self.tags.items() if is_filled(value)),
            "expect": self.demands if checks_something else DRAFT,
            "untranslated": self.untranslated,
        }
        is_kept = {"input": self.input is not UNSET}
        return {key: value for key, value in case.items() if is_kept.get(key, is_filled(value))}


class Conversion(Struct):
    """`left_out` counts what is in the source and does not bear on a verdict."""

    format: str
    problems: Problems = field(default_factory=Problems)
    left_out: Counter[str] = field(default_factory=Counter)

    def reading(self, where: str) -> AbstractContextManager[None]:
        """A part that has another shape than its format's is refused, with its place."""
        return of_shape(where, f"a{'n' * (self.format[0] in 'aeiou')} {self.format} data set")

    @contextmanager
    def reading_at(self, document: Document, *place: str | int) -> Iterator[None]:
        """Finding a line takes a second parse of the file, so only a refusal asks for it."""
        try:
            yield
        except Exception:
            with self.reading(document.where(*place)):
                raise

    def the_rest(
        self, record: Mapping[str, Any], read: Collection[str], idle: Collection[str] = (), inside: str = ""
    ) -> list[str]:
        """Of the keys that were not `read`, those that may be demands, as untranslated. The others are left out.

        `idle` ones are known not to be demands.
        """
        demands = []
        for key, value in record.items():
            if key in read or not is_filled(value) or value in ("[]", "{}"):
                continue
            name = f"{inside}.{key}" if inside else key
            if key not in idle and _LIKE_A_DEMAND.search(key.lower()):
                demands.append(f"{name}: {as_text(value)}")
            else:
                self.left_out[name] += 1
        return demands


def is_filled(value: Any) -> bool:
    """0 and false are values like any other."""
    return value not in (None, "", [], {})


def all_of(patterns: list[Any]) -> Any:
    return patterns[0] if len(patterns) == 1 else {"$all_of": patterns}


def literal(value: Any) -> Any:
    """Data as a pattern that means only itself."""
    if isinstance(value, dict):
        return {f"${key}" if key.startswith("$") else key: literal(inner) for key, inner in value.items()}
    return [literal(item) for item in value] if isinstance(value, list) else value


def _is_prose(answer: Any) -> bool:
    if not isinstance(answer, str):
        return False
    unspaced = len(_WRITTEN_WITHOUT_SPACES.findall(answer))
    return len(answer.split()) > _LONGEST_LABEL_IN_WORDS or unspaced > _LONGEST_LABEL_WITHOUT_SPACES


def _tag(key: str, value: Any) -> tuple[str, Any]:
    is_flat = all(isinstance(item, str | int | float) for item in as_list(value))
    return f"metadata_{key}" if key == LABEL else key, value if is_flat else as_text(value)


def as_list(value: Any) -> list[Any]:
    """Where a format has a list, people also write its one item alone."""
    if isinstance(value, list):
        return value
    return [value] if is_filled(value) else []


def data_in_cell(cell: Any) -> Any:
    """A table holds a list or a mapping as JSON, or as Python prints it."""
    if not isinstance(cell, str) or cell.lstrip()[:1] not in ("[", "{"):
        return cell
    if (data := json_in(cell)) is not UNSET:
        return data
    # numpy prints no commas, and Python would run the items together.
    if not re.search(r"""[^\s,\[:](['"])\s+\1""", cell):
        with suppress(SyntaxError, MemoryError, *NOT_JSON):
            return plain(ast.literal_eval(cell.strip()))
    return cell


def list_in_cell(cell: Any) -> list[Any]:
    data = data_in_cell(cell)
    if isinstance(data, str) and data.lstrip()[:1] in ("[", "{"):
        raise ValueError("it starts like a list, and does not read as one")
    return as_list(data)


def snake_case(record: Mapping[str, Any]) -> dict[str, Any]:
    renamed: dict[str, Any] = {}
    for key, value in record.items():
        name = re.sub(r"(?<=[a-z])(?=[A-Z])|[ -]", "_", key).lower()
        if not is_filled(renamed.get(name)):
            renamed[name] = value
        elif is_filled(value) and value != renamed[name]:
            raise ValueError("two spellings of one key differ")
    return renamed
