"""Several full runs of one agent on one set, taken together."""

from collections.abc import Iterable, Iterator, Mapping

from msgspec.structs import replace

from truebar.gate.decision import Floor, floors, rate_reasons
from truebar.gate.tally import ERRORED, FAILED, MISSING, PASSED, CaseTally, Tally
from truebar.stats.intervals import Count, frozen_set, mean_rate
from truebar.suite.keys import grading_key
from truebar.types import Case, Plan, Reason, ReasonCode, Run, RunContext, Scores
from truebar.wording import percent

_LETTERS = {MISSING: "-", PASSED: "p", FAILED: "f", ERRORED: "e"}
_CRASH = "c"
_SHORTEST_SLUMP = 3  # runs; over a year of nights, one or two are bound to be bad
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


def clearly_missed_floors(plan: Plan, runs: list[dict[str, bytearray]]) -> Iterator[str]:
    """Each floor that these runs, the oldest first, have at some time been under by more than noise."""
    for floor in floors(Tally(plan)):
        if floor.is_a_mean and (miss := _first_clear_miss(floor, runs)):
            yield f"{floor.name} is {miss}, under its floor of {percent(floor.limit)}"


def _first_clear_miss(floor: Floor, runs: list[dict[str, bytearray]]) -> str:
    """A long good record would outweigh a collapse, so the runs since the floor was last met count on their own too."""
    nothing = dict.fromkeys((one.case.id for one in floor.cases), (0, 0))
    so_far, slump, length = nothing, nothing, 0
    for results in runs:
        so_far, slump, length = _added(so_far, results), _added(slump, results), length + 1
        if _is_clearly_under(so_far, floor.limit):
            return percent(mean_rate(so_far.values()))
        if length >= _SHORTEST_SLUMP and _is_clearly_under(slump, floor.limit):
            return f"{percent(mean_rate(slump.values()))} over {length} runs in a row"
        if _is_whole(slump) and mean_rate(slump.values()) >= floor.limit:
            slump, length = nothing, 0
    return ""


def _added(counts: dict[str, Count], results: dict[str, bytearray]) -> dict[str, Count]:
    marks = (results.get(case, b"") for case in counts)
    pairs = zip(counts.items(), marks, strict=True)
    return {case: (passes + new.count(PASSED), trials + len(new)) for (case, (passes, trials)), new in pairs}


def _is_whole(counts: dict[str, Count]) -> bool:
    return bool(counts) and all(trials for _, trials in counts.values())


def _is_clearly_under(counts: dict[str, Count], limit: float) -> bool:
    if not _is_whole(counts) or mean_rate(counts.values()) >= limit:
        return False
    return limit == 1 or frozen_set(list(counts.values())).high < limit
