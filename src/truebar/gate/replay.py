"""What replay showed in a run: where the requests first differed, and whether the same replies give the same result."""

from collections import Counter

from msgspec import Struct
from msgspec.structs import replace

from truebar.types import Case, Difference, Pairing

_MOST_OF_A_PART, _MOST_PARTS = 3, 40
# One way in which a part differs, and its trials by case.
_Way = tuple[Difference, Counter[str]]


class DifferenceCount(Struct):
    """`lines` are one trial's. `varies` says that they look like a time or an id, which differs on every run."""

    part: str
    line: int | None
    lines: list[str]
    varies: bool
    cases: list[str]
    trials: int


class ReplayTally:
    def __init__(self) -> None:
        self.repeats, self.is_random = 0, False
        self._pairings: dict[tuple[str, bool], Pairing] = {}
        self._parts: dict[tuple[str, bool], list[_Way]] = {}

    @property
    def is_steady(self) -> bool:
        """Whether the agent was seen to give the same result whenever it was given the same replies."""
        return bool(self.repeats) and not self.is_random

    def add_repeat(self, is_the_same: bool) -> None:
        self.repeats += 1
        self.is_random = self.is_random or not is_the_same

    def shared(self, pairing: Pairing) -> Pairing:
        """One object for all that are equal."""
        return self._pairings.setdefault((pairing.baseline, pairing.whole), pairing)

    def add_difference(self, case: Case, difference: Difference) -> None:
        """A part that differs in many ways, as a tool's result does, is kept with its first few."""
        if len(self._parts) >= _MOST_PARTS and (difference.part, difference.varies) not in self._parts:
            difference = Difference("other parts")
        ways = self._parts.setdefault((difference.part, difference.varies), [])
        cases = next((cases for known, cases in ways if known.lines == difference.lines), None)
        if cases is None and ways and (case.holdout or len(ways) >= _MOST_OF_A_PART):
            cases = ways[0][1]
        if cases is None:
            ways.append((replace(difference, lines=()) if case.holdout else difference, cases := Counter()))
        cases[case.id] += 1

    def differences(self) -> list[DifferenceCount]:
        """The widest first."""
        found = [
            DifferenceCount(one.part, one.line or None, list(one.lines), one.varies, list(cases), cases.total())
            for ways in self._parts.values()
            for one, cases in _together(ways)
        ]
        return sorted(found, key=lambda one: -len(one.cases))


def _together(ways: list[_Way]) -> list[_Way]:
    """Where each trial has a difference of its own, or a held-out case shows none, one example stands for them all."""
    if len(ways) < _MOST_OF_A_PART and all(one.lines and not one.varies for one, _ in ways):
        return ways
    example = next((one for one, _ in ways if one.lines), ways[0][0])
    return [(example, sum((cases for _, cases in ways), Counter[str]()))]
