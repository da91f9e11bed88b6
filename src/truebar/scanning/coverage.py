"""What an attempt does, in terms that a set can cover or not: its tools, their order, and its outcome."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import pairwise
from typing import Any, Literal

from msgspec import UNSET

from truebar.grading.expressions import RegexTooSlowError
from truebar.grading.grader import NO_LABEL, label_at
from truebar.grading.patterns import OUTPUT, as_matchable
from truebar.suite.slices import LABEL
from truebar.suite.vocabulary import is_operator, split_call
from truebar.types import Attempt, Case
from truebar.values import digest, fold, json_in

Behaviour = tuple[Literal["tool", "sequence", "outcome"], str]
_MOST_WORDS_IN_AN_OUTCOME = 4
_MOST_REMEMBERED = 10_000


def _of_tools(tools: Sequence[str]) -> Iterator[Behaviour]:
    yield from (("tool", tool) for tool in tools)
    yield from (("sequence", f"{one} → {other}") for one, other in pairwise(tools) if one != other)


def _outcome(key: str, label: str) -> Behaviour:
    return "outcome", f"{key.rpartition('.')[2] if '.' in key else 'answer'}: {fold(label)}"


def _patterns_in(pattern: Any, key: str) -> Iterator[tuple[str, Any]]:
    """What an expected output asks of the value under each key."""
    if not isinstance(pattern, dict):
        yield key, pattern
    elif any(map(is_operator, pattern)):
        yield key, pattern
        for inner in (*pattern.get("$any_of", ()), *pattern.get("$all_of", ())):
            yield from (found for found in _patterns_in(inner, key) if found[0] != key)
    else:
        for name, inner in pattern.items():
            yield from _patterns_in(inner, f"{key}.{name}")


def _fits(pattern: Any, label: str) -> bool:
    with suppress(RegexTooSlowError):
        values = (label, json_in(label))  # a label is text, even that of a number
        return any(OUTPUT.match(pattern, as_matchable(value)) is None for value in values if value is not UNSET)
    return False


class SetCoverage:
    """What the cases expect, and what the agent did in the attempts that are added. A `banned` tool is no gap."""

    def __init__(self, cases: Collection[Case], general: Case, banned: Iterable[str]) -> None:
        self._keys = {key for case in cases for key in case.expected_labels or ()}
        self._covered = {_outcome(*label) for case in cases for label in (case.expected_labels or {}).items()}
        for expect in (expect for case in cases for expect in case.expect):
            for calls in (expect.required or (), expect.order, *(expect.acceptable or ())):
                self._covered.update(_of_tools([split_call(call)[0] for call in calls]))
        self._banned: set[Behaviour] = {("tool", tool) for tool in banned}
        # A rule for every case gives the form of an answer, and a pattern that any text fits names no outcome.
        outputs = (one.output for case in cases if self._keys for one in case.expect if one not in general.expect)
        found = (one for output in outputs if output is not UNSET for one in _patterns_in(output, LABEL))
        distinct = {digest(one): one for one in found if one[0] in self._keys and isinstance(one[1], dict)}
        self._patterns = [(key, pattern) for key, pattern in distinct.values() if not _fits(pattern, NO_LABEL)]
        self._expected: dict[tuple[str, str], bool] = {}

    def add(self, attempt: Attempt, of_the_model: Sequence[str]) -> None:
        """A log may show the model's calls, those below them, or both."""
        below = [call.tool for call in attempt.calls or () if not (call.from_traffic or call.inner)]
        self._covered.update(self._of_calls(attempt), _of_tools(of_the_model), _of_tools(below))

    def _is_expected(self, key: str, label: str) -> bool:
        if (known := self._expected.get((key, label))) is None:
            known = any(_fits(pattern, label) for under, pattern in self._patterns if under == key)
            if len(self._expected) < _MOST_REMEMBERED:
                self._expected[key, label] = known
        return known

    @staticmethod
    def _of_calls(attempt: Attempt) -> set[Behaviour]:
        calls = [call for call in attempt.calls or () if not call.inner]
        failures: Iterator[Behaviour] = (("outcome", f"{call.tool} fails") for call in calls if call.error)
        return {*_of_tools([call.tool for call in calls]), *failures}

    def gaps_in(self, attempt: Attempt) -> set[Behaviour]:
        """A sequence counts only between tools that are covered, so that one new tool is one gap."""
        found = self._of_calls(attempt)
        for key in self._keys if attempt.output is not UNSET else ():
            label = label_at(as_matchable(attempt.output), key)
            if (
                label != NO_LABEL
                and len(label.split()) <= _MOST_WORDS_IN_AN_OUTCOME
                and not self._is_expected(key, label)
            ):
                found.add(_outcome(key, label))
        return {
            (kind, name)
            for kind, name in found - self._covered - self._banned
            if kind != "sequence" or all(("tool", tool) in self._covered for tool in name.split(" → "))
        }
