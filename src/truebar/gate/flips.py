"""Which results changed when the same trials were graded again."""

from collections.abc import Iterator

from msgspec import Struct

from truebar.gate.tally import FAILED, PASSED, CaseTally, Tally


class Flip(Struct):
    case: str
    trials: list[int]
    never_ship: bool
    message: str


class Flips(Struct):
    vanished: list[Flip]
    appeared: list[Flip]


def flips_between(before: Tally, after: Tally) -> Flips:
    def worst_first(failing: Tally, passing: Tally) -> list[Flip]:
        found = (flip for case, one in failing.cases.items() for flip in _only_in(one, passing.cases.get(case)))
        return sorted(found, key=lambda flip: (not flip.never_ship, -len(flip.trials), flip.case))

    return Flips(worst_first(before, after), worst_first(after, before))


def _only_in(one: CaseTally, other: CaseTally | None) -> Iterator[Flip]:
    """The failures of `one` that `other` passes, has no case for, or no longer calls never-ship."""
    if not one.problems:
        return
    never = [n for n in one.problems.never if not (other and other.problems and n in other.problems.never)]
    passed = range(1, len(one.marks) + 1) if other is None else [n for n, m in enumerate(other.marks, 1) if m == PASSED]
    failed = [n for n in passed if one.marks[n - 1 : n] == bytes([FAILED]) and n not in never]
    if never:
        yield Flip(one.case.id, sorted(never), True, one.problems.never[min(never)])
    if failed:
        kinds = [
            kind for kind in one.problems.failures if not (other and other.problems and kind in other.problems.failures)
        ]
        yield Flip(one.case.id, failed, False, next(iter(kinds or one.problems.failures)))
