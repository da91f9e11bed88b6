"""Fingerprints of the parts of a case, for telling which evidence an edit leaves standing."""

from collections.abc import Iterable, Mapping
from typing import Any

from truebar.types import Case
from truebar.values import digest


def is_from_production(source: str) -> bool:
    """Whether a case with this `source` has somebody's own words, as `incident` and `draft` took them."""
    return source.startswith(("incident: production ", "production, 20"))


def question_of(case: Case) -> str:
    """What the agent is asked, whatever the case is called and whatever its fixture now holds."""
    return digest([case.input, case.context, case.faults, case.turns, case.user, case.approvals])


def grading_parts(case: Case) -> tuple[Any, ...]:
    criteria = case.criteria + case.advisory
    return case.stimulus, case.expect, case.never, case.never_fail, criteria, case.steps, case.expected_labels


def grading_key(case: Case, graders: Mapping[str, str]) -> str:
    """Where it is the same, the same attempt gets the same grade."""
    checks = graders.get("checks") if any(expect.checks for expect in case.expect) else ""
    return digest([grading_parts(case), graders.get("rules"), checks, graders.get("judge") if case.is_judged else ()])


def successors(old: Iterable[Case], today: Iterable[Case]) -> dict[str, Case]:
    """By its old id, today's version of each case: the one with that id, or else the one that it was renamed to."""
    old, by_id = list(old), {case.id: case for case in today}
    found = {case.id: by_id[case.id] for case in old if case.id in by_id}
    new: dict[tuple[str, str], list[Case]] = {}
    if len(found) < len(old):
        for case in by_id.values():
            if case.id not in found:
                new.setdefault((question_of(case), case.fixture), []).append(case)
    for case in old if new else ():
        if case.id not in found and (same := new.get((question_of(case), case.fixture))):
            found[case.id] = same.pop(0)
    return found
