"""Several full runs of one agent on one set, taken together."""

from collections.abc import Iterable, Iterator, Mapping

from msgspec.structs import replace

from truebar.gate.decision import floors, rate_reasons
from truebar.gate.tally import ERRORED, FAILED, MISSING, PASSED, CaseTally, Tally
from truebar.stats.intervals import frozen_set
from truebar.suite.keys import grading_key
from truebar.types import Case, Plan, Reason, ReasonCode, Run, RunContext, Scores
from truebar.wording import percent

_LETTERS = {MISSING: "-", PASSED: "p", FAILED: "f", ERRORED: "e"}
_CRASH = "c"
_MARKS = {"p": PASSED, "f": FAILED, _CRASH: FAILED}


def scores_of(run: Run, tally: Tally) -> Scores:
    def letters(one: CaseTally) -> str:
        crashes = one.problems.crashes if one.problems else {}
        return "".join(_CRASH if n in crashes else _LETTERS[mark] for n, mark in enumerate(one.marks, 1))

    cases = {one.case.id: (grading_key(one.case, tally.plan.graders), letters(one)) for one in tally.graded}
    return Scores(run, cases, tuple(one.case.id for one in tally.graded if one.case.holdout))


def is_full_and_fresh(run: Run) -> bool:
    """A quick run chooses its trials by their results, and a replayed one repeats another run's."""
    if not (run.outcome and run.was_whole) or run.replayed or run.forecast or run.variant:
        return False
    return all(reason.code is not ReasonCode.INCOMPLETE for reason in run.outcome.decision.reasons)


def graded_counts(letters: str) -> tuple[int, int]:
    """The passes, and the trials that have a result."""
    return letters.count(_LETTERS[PASSED]), sum(map(letters.count, _MARKS))


def results_by_run(
    every: Iterable[Scores], cases: Iterable[Case], graders: Mapping[str, str]
) -> dict[str, dict[str, bytearray]]:
    """For each full run, its results on the cases that it graded as they are graded today.

    A run and its regrades count once. The agent's own crash is a failure, and any other error is left out.
    """
    keys = _by_key(cases, graders)
    found: dict[str, dict[str, bytearray]] = {}
    for scores in every:
        if not scores.run.was_whole:
            continue
        for name, (key, letters) in scores.cases.items():
            alike = keys.get(key, [])
            case = name if name in alike else alike[0] if len(alike) == 1 else None
            if case and (marks := bytearray(_MARKS[letter] for letter in letters if letter in _MARKS)):
                found.setdefault(scores.run.origin, {})[case] = marks
    return found


def _by_key(cases: Iterable[Case], graders: Mapping[str, str]) -> dict[str, list[str]]:
    keys: dict[str, list[str]] = {}
    for case in cases:
        keys.setdefault(grading_key(case, graders), []).append(case.id)
    return keys


def pooled(tally: Tally, others: Iterable[dict[str, bytearray]]) -> Tally:
    """The tally with the other runs' trials after its own."""
    marks = {one.case.id: bytearray(one.marks) for one in tally.graded}
    for results in others:
        for case in results.keys() & marks.keys():
            marks[case] += results[case]
    return tally.with_marks(marks)


def pooled_reasons(tally: Tally, others: Mapping[str, dict[str, bytearray]], run_context: RunContext) -> list[Reason]:
    """Why this run and the others, taken together, would not ship."""
    if not others:
        return []
    together = f"Over this agent's {len(others) + 1} full runs:"
    reasons = rate_reasons(pooled(tally, others.values()), run_context)[0]
    return [replace(reason, seen=f"{together} {reason.seen}", brief="") for reason in reasons]


def clearly_missed_floors(plan: Plan, runs: Iterable[dict[str, bytearray]]) -> Iterator[str]:
    """Each floor that these runs are under by more than the noise of running again."""
    empty = Tally(plan).with_marks({case.id: bytearray() for case in plan.cases})
    for floor in floors(pooled(empty, runs)):
        counts = [(one.passed, one.ran) for one in floor.cases if one.ran]
        if floor.is_a_mean and counts and len(counts) == len(floor.cases):
            rate = frozen_set(counts)
            if rate.high < floor.limit or rate.value < floor.limit == 1:
                yield f"{floor.name} is {percent(rate.value)}, under its floor of {percent(floor.limit)}"
