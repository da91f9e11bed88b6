"""Spot-checks: trials drawn at random within each of the judge's verdicts."""

import random
from collections.abc import Iterable

from msgspec import field

from truebar.types import Draw, FindingKind, Grade, JudgeInput, Judgement, Plan, Run, Stored, Verbatim

Slot = tuple[str, int]


class SpotCheckItem(Stored):
    case: str
    trial: int
    judge_input: JudgeInput = field(name="exhibit")
    questions: dict[str, str]
    judgement: Judgement | None
    draw: Draw
    question: Verbatim[str] = ""
    stimulus: Verbatim[str] = ""


class SpotCheck(Stored):
    """Kept in `record/`, so that a second rater can be given it in any clone."""

    id: Verbatim[str]
    at: Verbatim[str]
    run: Verbatim[str]
    judge: Verbatim[str]
    items: list[SpotCheckItem]
    made_by: Run | None = None  # the run, less its notices and its outcome
    number: int = 0  # it counts up, whatever the clock says


def strata(plan: Plan, grades: Iterable[tuple[str, int, Grade]]) -> dict[bool, list[Slot]]:
    """The judged trials, by the judge's own verdict."""
    judged = {case.id for case in plan.cases if case.is_judged and not (case.regression or case.holdout)}
    decided = {case.id for case in plan.cases if case.criteria}
    found: dict[bool, list[Slot]] = {True: [], False: []}
    for case, number, grade in grades:
        if case in judged and grade.status != "errored" and not (grade.superseded or grade.errors):
            is_failed = any(finding.is_criterion for finding in grade.never + grade.failures)
            # Where every criterion is advisory, the judge's verdict is in no finding.
            judge_passed = not is_failed if case in decided else all((grade.verdicts or {}).values())
            found[judge_passed].append((case, number))
    return found


def unjudged(plan: Plan, grades: Iterable[tuple[str, int, Grade]], wanted: set[str]) -> dict[bool, list[Slot]]:
    """The trials of these cases in which the agent gave an output, as one stratum."""
    cases = {case.id for case in plan.cases if case.id in wanted and not (case.regression or case.holdout)}
    slots = {
        (case, number)
        for case, number, grade in grades
        if case in cases and not (grade.superseded or any(error.kind == FindingKind.AGENT for error in grade.errors))
    }
    return {True: sorted(slots), False: []}


def draw_slots(among: dict[bool, list[Slot]], seen: set[Slot], size: int, seed: str) -> dict[Slot, bool]:
    """Half from each verdict as far as they go, none seen before, in an order that gives no verdict away."""
    rng = random.Random(seed)
    passed, failed = (sorted(set(among[verdict]) - seen) for verdict in (True, False))
    failures = min(len(failed), max(size // 2, size - len(passed)))
    chosen = [(slot, False) for slot in rng.sample(failed, failures)]
    chosen += [(slot, True) for slot in rng.sample(passed, min(len(passed), size - failures))]
    rng.shuffle(chosen)
    return dict(chosen)
