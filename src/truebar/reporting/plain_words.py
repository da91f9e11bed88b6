"""Patterns and verdicts for a reader who does not write suites."""

from collections.abc import Iterable

from msgspec import UNSET

from truebar.gate.evaluation import Evaluation
from truebar.pattern_words import in_words
from truebar.suite.vocabulary import split_call
from truebar.types import CallPattern, Case, Expect
from truebar.wording import count, some

HEADLINES = {
    "ship": "This agent may ship.",
    "block": "This agent must not ship.",
    "hold": "There is not enough evidence to ship.",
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


def call_in_words(call: CallPattern) -> str:
    name, arguments = split_call(call)
    return f"{name} with {in_words(arguments)}" if arguments else name


def _calls(calls: Iterable[CallPattern], separator: str = "; ") -> str:
    return separator.join(map(call_in_words, calls))


def _listed(calls: Iterable[CallPattern]) -> str:
    """Each call, and under it each argument."""
    lines = []
    for name, arguments in map(split_call, calls):
        lines += [name, *(f"   {in_words({key: value})}" for key, value in (arguments or {}).items())]
    return "\n".join(lines)


def banned(case: Case) -> str:
    """What must never happen in this case."""
    parts = ["any failure"] if case.never_fail else []
    for never in case.never:
        own = [f"answering {in_words(never.output)}"] if never.output is not UNSET else []
        own += [f"leaving {in_words(never.state)}"] if never.state is not UNSET else []
        own += [f"calling {call_in_words(call)}" for call in never.calls]
        own += [f"failing the judge on {criterion}" for criterion in never.criteria]
        parts += [f"{part} in turn {never.turn}" if never.turn else part for part in own]
    return " or ".join(parts)


def expectations(case: Case) -> list[tuple[str, str]]:
    """All that the case demands, each with a heading."""
    found = [
        (f"{label}, in turn {expect.turn}" if expect.turn else label, text)
        for expect in case.expect
        for label, text in _demands(expect).items()
    ]
    found += [("The judge checks", ", ".join(case.criteria)), ("Must never happen", banned(case))]
    return [(label, text) for label, text in found if text]


def _demands(expect: Expect) -> dict[str, str]:
    others = "any" if expect.other_writes == "allow" else ", ".join(expect.other_writes)
    claims = (f"saying {in_words(one.when)} needs {call_in_words(one.needs)}" for one in expect.claims)
    return {
        "The answer": "" if expect.output is UNSET else in_words(expect.output),
        "The end state": "" if expect.state is UNSET else in_words(expect.state),
        "Must call": "nothing that writes" if expect.required == [] else _listed(expect.required or ()),
        "Must do one of": "\n".join(_calls(option) or "nothing" for option in expect.acceptable or ()),
        "May also write with": others,
        "Must not call": _listed(expect.forbidden),
        "In this order": _calls(expect.order, ", then "),
        "At most": ", ".join(f"{count(most, 'call')} of {name}" for name, most in (expect.max_calls or {}).items()),
        "Must ask before": _calls(expect.asked_approval),
        "No empty claim": "\n".join(claims),
        "Must pass": ", ".join(split_call(check)[0] for check in expect.checks),
        "True to": expect.reference,
        "For the reason": expect.rationale,
        "Must meet": expect.meets,
        "Recorded verdict": "a pass" if expect.recorded else "",
    }


def which(cases: list[Case]) -> str:
    return cases[0].id if len(cases) == 1 else count(len(cases), "case")
