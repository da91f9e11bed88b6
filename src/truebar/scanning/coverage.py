"""What an attempt does, in terms that a set can cover or not: its tools, their order, and its outcome."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import pairwise
from typing import Literal

from msgspec import UNSET

from truebar.grading.grader import NO_LABEL, label_at
from truebar.grading.patterns import as_matchable
from truebar.suite.vocabulary import split_call
from truebar.types import Attempt, Case
from truebar.values import fold

Behaviour = tuple[Literal["tool", "sequence", "outcome"], str]
_MOST_WORDS_IN_AN_OUTCOME = 4


def _of_tools(tools: Sequence[str]) -> Iterator[Behaviour]:
    yield from (("tool", tool) for tool in tools)
    yield from (("sequence", f"{one} → {other}") for one, other in pairwise(tools) if one != other)


def _outcome(key: str, label: str) -> Behaviour:
    return "outcome", f"{key.rpartition('.')[2] if '.' in key else 'answer'}: {fold(label)}"


class SetCoverage:
    """What the cases expect, and what the agent did in these `attempts` at them."""

    def __init__(self, cases: Collection[Case], attempts: Iterable[Attempt]) -> None:
        self._keys = {key for case in cases for key in case.expected_labels or ()}
        self._covered = {_outcome(*label) for case in cases for label in (case.expected_labels or {}).items()}
        for expect in (expect for case in cases for expect in case.expect):
            for calls in (expect.required or (), expect.order, *(expect.acceptable or ())):
                self._covered.update(_of_tools([split_call(call)[0] for call in calls]))
        for attempt in attempts:
            self._covered.update(self._of_calls(attempt))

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
            if label != NO_LABEL and len(label.split()) <= _MOST_WORDS_IN_AN_OUTCOME:
                found.add(_outcome(key, label))
        return {
            (kind, name)
            for kind, name in found - self._covered
            if kind != "sequence" or all(("tool", tool) in self._covered for tool in name.split(" → "))
        }
