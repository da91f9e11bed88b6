"""Attempts that no agent made: built from what a case expects, or replayed through the stand-ins."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any

from msgspec import UNSET
from msgspec.structs import replace

from truebar.grading.grader import grade
from truebar.suite.vocabulary import is_operator, split_call
from truebar.trial.recorder import Recorder
from truebar.trial.tools.dispatch import dispatch
from truebar.types import Attempt, Call, CallPattern, Case, FindingKind, ToolCall
from truebar.usercode.loading import LoadedSuite
from truebar.values import KeyPath, fresh


def example_of(pattern: Any) -> Any:
    """A value that the pattern is likely to match."""
    if isinstance(pattern, list):
        return [example_of(item) for item in pattern]
    if not isinstance(pattern, dict):
        return pattern
    for name, operand in pattern.items():
        if name in ("$any_of", "$all_of", "$approx"):
            return example_of(operand[0])
        if name in ("$gt", "$lt"):
            return operand + 1 if name == "$gt" else operand - 1
        if is_operator(name) and name not in ("$not", "$absent", "$is_json"):
            return example_of(operand)
    return {
        key: example_of(inner) for key, inner in pattern.items() if not is_operator(key) and inner != {"$absent": True}
    }


def scalars_in(value: Any, path: KeyPath = ()) -> Iterator[tuple[KeyPath, Any]]:
    if isinstance(value, dict | list):
        for key, inner in value.items() if isinstance(value, dict) else enumerate(value):
            yield from scalars_in(inner, (*path, key))
    else:
        yield path, value


def with_value(whole: Any, path: KeyPath, value: Any) -> Any:
    if not path:
        return value
    changed = whole.copy()
    changed[path[0]] = with_value(whole[path[0]], path[1:], value)
    return changed


def expected_output(case: Case) -> Any:
    outputs = [example_of(expect.output) for expect in case.expect_of_whole if expect.output is not UNSET]
    if all(isinstance(output, dict) for output in outputs) and outputs:
        return {key: value for output in outputs for key, value in output.items()}
    return outputs[0] if outputs else UNSET


def call_from(suite: LoadedSuite, pattern: CallPattern) -> Call:
    name, arguments = split_call(pattern)
    given = example_of(arguments or {})
    if tool := suite.tools.get(name):  # arguments that the case leaves open still need a value
        for key, parameter in tool.signature.parameters.items():
            if key in (tool.parameters or ()) and parameter.default is parameter.empty:
                given.setdefault(key, 1 if parameter.annotation in (int, float, "int", "float") else "x")
    return Call(name, given if isinstance(given, dict) else {}, True, name not in suite.read_only)


def from_expectations(suite: LoadedSuite, case: Case) -> Attempt:
    """The attempt that does just what the case asks."""
    patterns = [
        p for e in case.expect_of_whole for p in (*(e.required or ()), *(e.acceptable[0] if e.acceptable else ()))
    ]
    output = expected_output(case)
    return replayed(suite, case, "" if output is UNSET else output, [call_from(suite, pattern) for pattern in patterns])


def replayed(suite: LoadedSuite, case: Case, output: Any, calls: Sequence[Call]) -> Attempt:
    """These calls made on a fresh fixture, so that the state follows from them. Without stand-ins it is unknown."""
    if not calls or not all(call.tool in suite.tools for call in calls):
        return Attempt(case.stimulus, output, calls=tuple(calls), changes=None if calls else ())
    trial = Recorder(case, 1, suite.fixture(case), suite.tools, suite.read_only)
    for call in calls:
        with suppress(Exception):
            dispatch(trial, ToolCall(call.tool, fresh(call.args or {})))
    return replace(trial.finish(output), unfired=(), error="")


def gets_through(suite: LoadedSuite, case: Case, attempt: Attempt) -> bool:
    """Whether no fixed rule fails it. An error about the output's shape is no defence: any agent can mend that."""
    result = grade(suite, replace(case, criteria=()), attempt)
    shape_only = all(error.kind in (FindingKind.NEVER_OUTPUT, FindingKind.CLAIMS) for error in result.errors)
    return not (result.never or result.failures) and shape_only
