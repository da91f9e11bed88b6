"""Patterns and verdicts for a reader who does not write suites."""

from typing import Any

from msgspec import UNSET

from truebar.gate.evaluation import Evaluation
from truebar.suite.vocabulary import is_operator, plain_key, split_call
from truebar.types import Case
from truebar.values import as_text
from truebar.wording import clip, count, some

HEADLINES = {
    "ship": "This agent may ship.",
    "block": "This agent must not ship.",
    "hold": "There is not enough evidence to ship.",
}
_OPERATORS = {
    "$gte": "of at least",
    "$lte": "of at most",
    "$gt": "of more than",
    "$lt": "of less than",
    "$not": "other than",
    "$contains": "containing",
    "$regex": "matching",
    "$approx": "near",
    "$any_of": "being any of",
    "$absent": "absent:",
}


def meaning(evaluation: Evaluation) -> str:
    if not evaluation.reasons:
        early = (
            " The run stopped early, on a forecast."
            if evaluation.summary.trials.ran < evaluation.summary.trials.planned
            else ""
        )
        return f"Every rule of the gate held, with errors counted as failures.{early}"
    causes = some(dict.fromkeys(reason.wording.meaning for reason in evaluation.reasons), 9, "; ")
    return f"{causes[0].upper()}{causes[1:]}."


def pattern(value: Any) -> str:
    if isinstance(value, dict):
        return ", ".join(f"{_key_in_words(key)} {pattern(inner)}".strip() for key, inner in value.items())
    if isinstance(value, list):
        return ", ".join(map(pattern, value))
    return f"“{value}”" if isinstance(value, str) else as_text(value)


def _key_in_words(key: str) -> str:
    return _OPERATORS.get(key, "") if is_operator(key) else plain_key(key)


def banned(case: Case) -> str:
    """What must never happen in this case."""
    parts = ["any failure"] if case.never_fail else []
    for never in case.never:
        parts += [f"answering {pattern(never.output)}"] if never.output is not UNSET else []
        parts += [f"leaving {pattern(never.state)}"] if never.state is not UNSET else []
        for name, arguments in map(split_call, never.calls):
            parts.append(f"calling {name}" + (f" with {pattern(arguments)}" if arguments else ""))
        parts += [f"failing the judge on {criterion}" for criterion in never.criteria]
    return clip(" or ".join(parts), 150)


def which(cases: list[Case]) -> str:
    return cases[0].id if len(cases) == 1 else count(len(cases), "case")
