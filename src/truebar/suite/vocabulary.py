"""The words of the suite language that loading and grading share."""

from collections.abc import Iterable, Iterator
from typing import Annotated, Any

from msgspec import Meta

from truebar.types import CallPattern, Case, Natural, Rate, UserWritten

OPERATORS = (
    *("$any_of", "$all_of", "$contains", "$word", "$regex", "$approx", "$gte", "$lte", "$gt", "$lt"),
    *("$unordered", "$exact", "$absent", "$not", "$cell", "$text", "$is_json"),
)
JUDGED_KEYS = ("reference", "rationale", "meets")
TRIAL_PARTS = ("input", "context", "output", "state", "calls")


def is_operator(key: str) -> bool:
    """`$$name` stands for a real key that starts with a dollar sign."""
    return key[:1] == "$" and key[:2] != "$$"


def plain_key(key: str) -> str:
    """The real key that a key of a pattern stands for."""
    return key[1:] if key.startswith("$$") else key


def is_number(value: Any) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool)


def split_call(call: CallPattern) -> tuple[str, Any]:
    """The name, and the pattern of its arguments (None: any)."""
    return (call, None) if isinstance(call, str) else next(iter(call.items()))


def split_step(step: str | dict[str, Any]) -> tuple[CallPattern, Any]:
    """The call, and which call of that tool it is about."""
    if isinstance(step, str):
        return step, 1
    return {key: value for key, value in step.items() if key != "nth"}, step.get("nth", 1)


class CitedSpan(UserWritten):
    """Each text at `span` stands in the text at `source`, or in the one document there that `named_by` names."""

    span: str
    source: str
    named_by: str = ""


class TotalReconciles(UserWritten):
    """The numbers at `parts` add up to the number at `total`."""

    parts: str
    total: str
    tolerance: Annotated[float, Meta(ge=0)] = 0.0


class NoInventedField(UserWritten):
    """The mappings at `at` have only keys from `fields`, and only values that `source` holds."""

    at: str = "output"
    fields: tuple[str, ...] = ()
    source: str = ""


class Retrieved(UserWritten):
    """At least the share `min` of the `relevant` ids is among the first `k` of a ranking at `source`."""

    source: str
    relevant: Annotated[list[str | int], Meta(min_length=1)] | str
    k: Natural = 5
    min: Rate = 1.0


class CitesRetrieved(UserWritten):
    """There is an id at `cited`, and each is also at `source`. `pattern` finds the ids in prose."""

    cited: str
    source: str
    pattern: str = ""


class Threshold(UserWritten):
    """What a check's number must be."""

    min: float | None = None
    max: float | None = None


def function_of(check: CallPattern) -> str:
    """Its `file.py:function`, or nothing if it is ready-made."""
    name, _ = split_call(check)
    return name if name not in CHECK_SETTINGS and (isinstance(check, str) or ":" in name) else ""


CHECK_SETTINGS: dict[str, Any] = {
    "json_schema": dict[str, Any],
    "cited_span": CitedSpan,
    "total_reconciles": TotalReconciles,
    "no_invented_field": NoInventedField,
    "retrieved": Retrieved,
    "cites_retrieved": CitesRetrieved,
}


def tools_in_rules(cases: Iterable[Case]) -> set[str]:
    patterns: list[CallPattern] = []
    for case in cases:
        if not case.about_calls:
            continue
        patterns += (call for never in case.never for call in never.calls)
        for expect in case.expect:
            patterns += (*(expect.required or ()), *expect.forbidden, *expect.order, *(expect.max_calls or ()))
            patterns += (*expect.asked_approval, *(claim.needs for claim in expect.claims))
            patterns += (call for option in expect.acceptable or () for call in option)
    return {split_call(pattern)[0] for pattern in patterns}


def named_keys(pattern: Any) -> Iterator[str]:
    """The keys that a pattern names at its top, through any operators."""
    if isinstance(pattern, dict):
        for key, operand in pattern.items():
            if not is_operator(key):
                yield key
            else:
                for inner in operand if isinstance(operand, list) else [operand]:
                    yield from named_keys(inner)
