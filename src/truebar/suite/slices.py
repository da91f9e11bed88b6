"""Which slices a case is in: its tags, and the labels that it expects."""

from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Any

from msgspec import UNSET

from truebar.suite.schema import Tags
from truebar.suite.vocabulary import is_operator
from truebar.types import Case
from truebar.values import as_text, fold

LABEL = "expected"
LONGEST_LABEL = 60


def slice_key(name: str) -> str:
    """A slice's name as it compares: letter case and spaces around the `=` change nothing."""
    key, _, value = name.partition("=")
    return f"{fold(key)}={fold(value)}"


def tag_slices(tags: Tags | None) -> Iterator[tuple[str, list[str]]]:
    """For each key, its `key=value` names."""
    for key, values in (tags or {}).items():
        yield key, [f"{key}={as_text(value).strip()}" for value in (values if isinstance(values, list) else [values])]


class Where:
    """Matches a case that has, for every key, one of the values."""

    def __init__(self, where: Tags | None) -> None:
        self.choices = [{slice_key(name) for name in names} for _, names in tag_slices(where)]

    def matches(self, slice_keys: Iterable[str]) -> bool:
        return not any(choice.isdisjoint(slice_keys) for choice in self.choices)


def label_text(value: Any) -> str:
    return as_text(int(value) if isinstance(value, float) and value.is_integer() else value).strip()


def _scalars(pattern: Any, key: str) -> Iterator[tuple[str, str]]:
    if isinstance(pattern, dict):
        for name, inner in pattern.items():
            if name in ("$cell", "$exact", "$text"):
                yield from _scalars(inner, key)
            elif not is_operator(name) and "." not in name:
                yield from _scalars(inner, f"{key}.{name}")
    elif pattern is not UNSET and not isinstance(pattern, list) and len(text := label_text(pattern)) <= LONGEST_LABEL:
        yield key, text


def add_labels(cases: list[Case]) -> None:
    """Give each case its labels: the scalars that it expects under a key where several cases share one."""
    spellings: dict[tuple[str, str], str] = {}
    expected = []
    for case in cases:
        scalars = (scalar for expect in reversed(case.expect_of_whole) for scalar in _scalars(expect.output, LABEL))
        expected.append({key: spellings.setdefault((key, fold(text)), text) for key, text in scalars})
    uses = Counter(label for labels in expected for label in labels.items())
    names = {label: "=".join(label) for label, number in uses.items() if number > 1}
    label_keys = {key for key, _ in names}
    for case, labels in zip(cases, expected, strict=True):
        case.expected_labels = {key: text for key, text in labels.items() if key in label_keys} or None
        case.slices += tuple(names[label] for label in labels.items() if label in names)
