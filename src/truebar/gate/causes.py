"""Trials that did not pass, grouped by what went wrong first. No model is called."""

from collections import Counter

from msgspec import Struct

from truebar.gate.tally import ERRORED, Tally
from truebar.types import CauseKind


class Cause(Struct):
    """`cases` has those with the most such trials first, and `trial` is the first such trial of the first.

    `arguments` counts the ones that were wrong, for a call with a wrong argument.
    """

    title: str
    kind: CauseKind
    trials: int
    cases: list[str]
    trial: int
    arguments: dict[str, int]


def causes_by_trial(tally: Tally, case: str) -> dict[int, tuple[CauseKind, str]]:
    one = tally.cases[case]
    if not (problems := one.problems):
        return {}

    def kind(number: int) -> CauseKind:
        return "never_ship" if number in problems.never else "error" if one.marks[number - 1] == ERRORED else "failure"

    return {number: (kind(number), finding.cause) for number, finding in sorted(problems.causes.items())}


def causes_of(tally: Tally) -> list[Cause]:
    """The largest first. Each trial counts once."""
    trials: dict[tuple[CauseKind, str], dict[str, list[int]]] = {}
    arguments: dict[tuple[CauseKind, str], Counter[str]] = {}
    for case, one in tally.cases.items():
        for number, key in causes_by_trial(tally, case).items():
            trials.setdefault(key, {}).setdefault(case, []).append(number)
            if one.problems and (argument := one.problems.causes[number].argument):
                arguments.setdefault(key, Counter())[argument] += 1
    causes = []
    for (kind, title), by_case in trials.items():
        cases = sorted(by_case, key=lambda case: -len(by_case[case]))
        wrong = dict(arguments.get((kind, title), Counter()).most_common())
        causes.append(Cause(title, kind, sum(map(len, by_case.values())), cases, by_case[cases[0]][0], wrong))
    return sorted(causes, key=lambda cause: (-cause.trials, cause.title))
