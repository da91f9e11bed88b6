"""The numbers of a run. Errors stay in every denominator, and regression cases stay out."""

from collections import Counter
from collections.abc import Callable
from math import prod

from msgspec import Struct
from msgspec.structs import replace

from truebar.gate.tally import ERRORED, MISSING, PASSED, CaseTally, Tally
from truebar.stats import repeats
from truebar.stats.intervals import Count, Estimate, frozen_set, mean_rate, similar_cases


class Counts(Struct):
    planned: int
    passed: int
    failed: int
    errored: int

    @property
    def ran(self) -> int:
        return self.passed + self.failed + self.errored


class Slice(Struct):
    cases: list[CaseTally]
    trials: Counts
    rate: Estimate | None


class Steps(Struct, omit_defaults=True):
    """Each step's rate, their product, and the measured rate of the whole task, all on the same cases.

    Where cases differ in their steps, it is of the `cases` with the most, and `others` has each other list of steps.
    """

    rates: dict[str, float]
    product: float
    end_to_end: float
    cases: int = 0
    others: "tuple[Steps, ...]" = ()


class Latency(Struct):
    p50: float
    p95: float
    longest: float


class Summary(Struct):
    trials: Counts
    pass_rate: Estimate | None
    passes: list[float]
    p50: float | None
    p10: float | None
    pass_all: list[float | None]
    pass_any: list[float | None]
    slices: dict[str, Slice]
    confusion: dict[str, Counter[tuple[str, str]]]
    steps: Steps | None
    latency: Latency | None

    @property
    def directions(self) -> list[tuple[str, str, str, int]]:
        """(key, expected, given, trials) for each wrong label, the most frequent first."""
        wrong = [
            (key, expected, given, trials)
            for key, matrix in self.confusion.items()
            for (expected, given), trials in matrix.items()
            if expected != given
        ]
        return sorted(wrong, key=lambda row: (-row[3], row))


def counts_of(cases: list[CaseTally]) -> Counts:
    marks = b"".join(one.marks for one in cases)
    return Counts(len(marks), *(marks.count(mark) for mark in range(PASSED, ERRORED + 1)))


def observed(cases: list[CaseTally]) -> list[Count]:
    return [(one.passed, ran) for one in cases if (ran := one.ran)]


def pass_rates(cases: list[CaseTally], counts_as_pass: Callable[[int], bool]) -> list[float | None]:
    """The rate of each pass over the set, where trial t of every case is pass t. None: it is not whole."""
    length = min(len(one.marks) for one in cases)
    marks = b"".join(one.marks[:length] for one in cases)
    passing = [mark for mark in range(ERRORED + 1) if counts_as_pass(mark)]
    columns = (marks[trial::length] for trial in range(length))
    return [
        None if MISSING in column and MISSING not in passing else sum(map(column.count, passing)) / len(cases)
        for column in columns
    ]


def summarise(tally: Tally) -> Summary:
    cases = tally.graded
    counts = observed(cases)
    every_pass = pass_rates(cases, PASSED.__eq__)
    passes = [rate for rate in every_pass if rate is not None]

    def padded(method: Callable[[list[Count]], list[float]]) -> list[float | None]:
        found: list[float | None] = [*method(counts)] if counts else []
        return (found + [None] * len(every_pass))[: len(every_pass)]

    return Summary(
        trials=counts_of(cases),
        pass_rate=frozen_set(counts) if counts else None,
        passes=passes,
        p50=repeats.median(passes) if passes else None,
        p10=repeats.p10(passes) if len(passes) == len(every_pass) else None,
        pass_all=padded(repeats.pass_all),
        pass_any=padded(repeats.pass_any),
        slices={name: _slice(members) for name, members in slices_of(cases).items()},
        confusion=confusion_of(cases),
        steps=_steps(tally),
        latency=_latency(tally),
    )


def slices_of(cases: list[CaseTally]) -> dict[str, list[CaseTally]]:
    members: dict[str, list[CaseTally]] = {}
    for one in cases:
        for name in one.case.slices:
            members.setdefault(name, []).append(one)
    return dict(sorted(members.items()))


def _slice(members: list[CaseTally]) -> Slice:
    counts = observed(members)
    return Slice(members, counts_of(members), similar_cases(counts) if counts else None)


def confusion_of(cases: list[CaseTally]) -> dict[str, Counter[tuple[str, str]]]:
    matrices: dict[str, Counter[tuple[str, str]]] = {}
    for one in cases:
        for key, expected in (one.case.expected_labels or {}).items():
            if key not in matrices:
                matrices[key] = Counter()
            matrices[key][expected, expected] += one.passed
            for (given_key, given), trials in one.problems.given.items() if one.problems else ():
                if given_key == key:
                    matrices[key][expected, given] += trials
    return matrices


def _steps(tally: Tally) -> Steps | None:
    alike: dict[frozenset[str], list[CaseTally]] = {}
    for one in tally.graded:
        if one.case.steps and one.ran:
            alike.setdefault(frozenset(one.case.steps), []).append(one)
    found = []
    for cases in alike.values():
        # An errored trial has shown none of its steps to be right.
        names = cases[0].case.steps or ()
        rates = {name: mean_rate((tally.steps[one.case.id, name], one.ran) for one in cases) for name in names}
        found.append(
            Steps(rates, prod(rates.values()), mean_rate(observed(cases)), len(cases) if len(alike) > 1 else 0)
        )
    found.sort(key=lambda steps: (-len(steps.rates), -steps.cases))
    return replace(found[0], others=tuple(found[1:])) if found else None


def _latency(tally: Tally) -> Latency | None:
    seconds = sorted([value for value in tally.seconds if value >= 0])  # what was not timed is NaN
    if not seconds:
        return None
    return Latency(*(round(repeats.quantile(seconds, percent), 6) for percent in (50, 95, 100)))


def total_cost(tally: Tally, role: str) -> float | None:
    """None unless the role used a model and every call's cost is known."""
    return _total([usage.cost for usage in tally.usage.values() if usage.role == role])


def money_spent(tally: Tally, role: str) -> float | None:
    """A replayed call costs nothing."""
    paid = [usage.cost for usage in tally.paid.values() if usage.role == role]
    return _total(paid) if paid or all(usage.role != role for usage in tally.usage.values()) else 0.0


def _total(costs: list[float | None]) -> float | None:
    return None if not costs or None in costs else sum(cost or 0 for cost in costs)


def split_of(one: CaseTally) -> dict[str, int]:
    """How a case's trials split: by the label given where that was wrong, else by what went wrong."""
    problems = one.problems
    labels = {} if one.case.holdout else one.case.expected_labels or {}
    split = {"passed": one.passed}
    if problems:
        split |= problems.failures
        for key, expected in labels.items():
            given = {label: trials for (given_key, label), trials in problems.given.items() if given_key == key}
            if given and expected not in given:
                split = {expected: one.passed} | given
                break
    return {name: trials for name, trials in (split | {"errored": one.errored}).items() if trials}


def is_flaky(one: CaseTally) -> bool:
    return 0 < one.passed < one.ran


def money_saved(tally: Tally) -> float | None:
    """What the replayed calls cost when they were made, and the trials that were not run would have, on average."""
    if (whole := _total([usage.cost for usage in tally.usage.values()])) is None:
        return None
    paid = sum(usage.cost or 0 for usage in tally.paid.values())
    return max(whole - paid, 0) + whole / (tally.attempts - tally.replay.repeats) * tally.marks[MISSING]
