"""What stays: a never-ship failure, or a failed regression case, outlives its run.

It blocks every run of the agent that made it. Any other agent clears it with enough clean trials. A reviewed amendment
can forgive it.
"""

from collections.abc import Callable, Iterable, Mapping
from typing import Any, NamedTuple

from msgspec import UNSET

from truebar.gate.tally import HELD_OUT, CaseTally, Tally
from truebar.suite.keys import is_from_production, question_of
from truebar.types import (
    CLEAN_TRIALS,
    AgentVersion,
    Case,
    Failure,
    FindingKind,
    Grade,
    Label,
    OpenFailure,
    PastFailure,
    Run,
)
from truebar.values import digest, fold
from truebar.wording import clip


def failure_in(case: Case, graders: Mapping[str, str], number: int, grade: Grade) -> Failure | None:
    relapsed = case.regression and grade.failures and (grade.status == "failed" or grade.is_spoilt)
    if not (grade.never or relapsed):
        return None
    first = (grade.never or grade.failures)[0]
    guards = _guards(case, graders)
    kind = FindingKind.JUDGE if first.is_criterion else first.kind
    message = HELD_OUT if case.holdout else clip(first.message, 300)
    caught_by = tuple(sorted(guards.get(kind) or guards.get("expect") or ()))
    return Failure(case.id, number, message, question_of(case), case.stimulus, caught_by, bool(grade.never))


def _guards(case: Case, graders: Mapping[str, str]) -> dict[str, set[str]]:
    """By the kind of finding, a fingerprint of each rule whose failure would stay."""
    rules: dict[str, list[Any]] = {
        FindingKind.NEVER_OUTPUT: [never.output for never in case.never if never.output is not UNSET],
        FindingKind.NEVER_STATE: [never.state for never in case.never if never.state is not UNSET],
        FindingKind.NEVER_CALLS: [call for never in case.never for call in never.calls],
        FindingKind.JUDGE: [(name, graders.get("judge")) for never in case.never for name in never.criteria],
    }
    if case.never_fail or case.regression:
        rules["expect"] = list(case.expect)
        rules[FindingKind.CHECKS] = [(one.checks, graders.get("checks")) for one in case.expect if one.checks]
        rules[FindingKind.JUDGE] += [(name, graders.get("judge")) for name in case.criteria]
    return {kind: {digest([kind, rule]) for rule in found} for kind, found in rules.items()}


def is_asked_alike(failure: Failure, case: Case, graders: Mapping[str, str]) -> bool:
    """Whether the case still asks the same, and still has the rules that could have caught the failure."""
    return failure.question == question_of(case) and _is_guarded_alike(failure, case, graders)


def _is_guarded_alike(failure: Failure, case: Case, graders: Mapping[str, str]) -> bool:
    return set(failure.guards) <= set().union(*_guards(case, graders).values())


def past_failure(run: Run, failure: Failure, rater: str = "") -> PastFailure:
    assert run.tested
    key = f"{run.origin}:{digest([failure.question, failure.guards, rater and failure.trial])}"
    return PastFailure(key, run.id, run.clock, run.tested, failure, rater)


class Past(NamedTuple):
    """`cleared` has the keys that some agent has cleared, and `forgiven` those that an amendment has."""

    failures: list[PastFailure]
    cleared: set[str]
    forgiven: set[str]

    @classmethod
    def of(cls, runs: Iterable[Run], labels: Iterable[Label], forgiven: Iterable[str]) -> "Past":
        runs = list(runs)
        found = [past_failure(run, failure) for run in runs if run.tested for failure in run.failures]
        by_key = {one.key: one for one in reversed([*found, *_labelled(labels)])}
        return cls(list(by_key.values())[::-1], {key for run in runs for key in run.cleared}, set(forgiven))


def _labelled(labels: Iterable[Label]) -> list[PastFailure]:
    """Only the rater who gave a never-ship label can take it back."""
    given: dict[Any, PastFailure] = {}
    for label in labels:
        slot = fold(label.rater), label.criterion, label.case, label.trial, label.run, digest(label.judge_input.output)
        if label.failure:
            given[slot] = label.failure
        elif label.rater and given and not label.never_ship:
            given.pop(slot, None)
    return list(given.values())


def open_failures(
    past: Past,
    cases: Iterable[Case],
    graders: Mapping[str, str],
    is_this_agent: Callable[[AgentVersion], bool],
    before: float,
    is_excused: Callable[[PastFailure, Case, bool], bool],
) -> tuple[list[OpenFailure], list[OpenFailure]]:
    """The failures that stand against an agent, and those from `before` its run that it has to clear.

    Where the case has been edited with no review, or the failure `is_excused` by the fixture or the stand-ins that it
    met, the same agent may clear it too.
    """
    standing, to_clear = [], []
    for one, case in on_todays_cases(past, cases, graders):
        key = one.key
        stands = is_asked_alike(one.failure, case, graders) and is_this_agent(one.agent)
        if is_from_production(case.source) and one.failure.question != question_of(case):
            # Personal details come out with no review, and they may have been what set the agent off.
            stands = _is_guarded_alike(one.failure, case, graders) and is_this_agent(one.agent)
        elif stands:
            key = f"{key}@{case.stimulus}"
            stands = not is_excused(one, case, key in past.cleared)
        if stands:
            standing.append(_open(one, case, one.key))
        elif key not in past.cleared and one.clock < before:
            to_clear.append(_open(one, case, key))
    return standing, to_clear


def on_todays_cases(past: Past, cases: Iterable[Case], graders: Mapping[str, str]) -> list[tuple[PastFailure, Case]]:
    """Each failure that has not been forgiven, with its case. One that was renamed is known by its question."""
    failures = [one for one in past.failures if one.key not in past.forgiven]
    by_id = {case.id: case for case in cases} if failures else {}
    by_question: dict[str, list[Case]] = {}
    found = []
    for one in failures:
        case = by_id.get(one.failure.case)
        if case is None or question_of(case) != one.failure.question:
            for other in () if by_question else by_id.values():
                by_question.setdefault(question_of(other), []).append(other)
            alike = by_question.get(one.failure.question, [])
            case = next((c for c in alike if is_asked_alike(one.failure, c, graders)), case or next(iter(alike), None))
        if case:
            found.append((one, case))
    return found


def seen_of(one: PastFailure, case: Case) -> str:
    message = HELD_OUT if case.holdout else one.failure.message
    return f"{case.id}, in trial {one.failure.trial} of run {one.run}: {message}"


def _open(one: PastFailure, case: Case, key: str) -> OpenFailure:
    return OpenFailure(case.id, key, one.run, seen_of(one, case), one.failure.never_ship)


def is_clean(one: CaseTally) -> bool:
    """Whether the case has had enough graded trials, and none that would stay."""
    return one.passed + one.failed >= CLEAN_TRIALS and not (one.never_ship or one.relapsed)


def cleared_by(tally: Tally, to_clear: Iterable[OpenFailure]) -> tuple[str, ...]:
    return tuple(failure.key for failure in to_clear if is_clean(tally.cases[failure.case]))
