"""The user's own checks, and what a check is given."""

import inspect
import math
from collections.abc import Callable
from decimal import Decimal
from functools import cached_property
from numbers import Real
from typing import Any, NamedTuple

import msgspec
from msgspec import UNSET

from truebar.grading.patterns import as_matchable, data_of
from truebar.suite.fixtures import Fixture
from truebar.suite.state import state_after
from truebar.suite.vocabulary import Threshold
from truebar.types import Attempt, Call, Case, MessageDict
from truebar.usercode.threads import wait_for
from truebar.values import as_data, fresh

_ROUNDING = 1e-12


class NotRecordedError(Exception):
    """A check asked for a part of an imported trial that its source did not keep."""


class CheckedTrial:
    """What a check is given. Each part is the check's own copy."""

    def __init__(self, case: Case, attempt: Attempt, fixture: Fixture) -> None:
        self.case_id: str = case.id
        self.input: Any = fresh(case.input)
        self.context: Any = fresh(case.context)
        self._attempt, self._fixture = attempt, fixture

    @cached_property
    def output(self) -> Any:
        """The agent's return value. JSON text that holds a mapping or a list is given as that data."""
        if self._attempt.output is UNSET:
            raise NotRecordedError("the output was not recorded")
        data = data_of(as_matchable(self._attempt.output))
        return fresh(data if isinstance(data, dict | list) else self._attempt.output)

    @cached_property
    def calls(self) -> list[Call]:
        if self._attempt.calls is None or self._attempt.unseen_calls:
            raise NotRecordedError("the calls were not recorded")
        return msgspec.json.decode(msgspec.json.encode(self._attempt.calls), type=list[Call])

    @cached_property
    def state(self) -> Any:
        if self._attempt.changes is None:
            raise NotRecordedError("the state was not recorded")
        return fresh(state_after(self._fixture.as_json, self._attempt.changes))

    @cached_property
    def messages(self) -> list[MessageDict]:
        return [as_data(message) for message in self._attempt.messages]


class CheckOutcome(NamedTuple):
    """`failure` says why it failed, and is empty if it passed. `scores` has its number, if it gave one."""

    failure: str = ""
    scores: dict[str, float] = {}


def run_function(function: Callable[..., Any], spec: str, settings: Any, trial: CheckedTrial) -> CheckOutcome:
    """Raises if the check broke."""
    try:
        result = function(trial)
        result = wait_for(result) if inspect.isawaitable(result) else result
    except AssertionError as failure:
        return CheckOutcome(str(failure) or "an assertion failed")
    is_verdict = type(result).__name__ in ("bool", "bool_")  # numpy has its own
    is_score = not is_verdict and isinstance(result, Real | Decimal) and math.isfinite(result)
    if settings is not None:
        if not is_score:
            raise TypeError(f"it has a threshold, and returned {result!r:.60}, not a number")
        return scored(spec.rpartition(":")[2], float(result), msgspec.convert(settings, Threshold))
    if not is_verdict:
        advice = f". For a number, write `{{{spec}: {{min: N}}}}`" if is_score else ""
        raise TypeError(f"it returned {result!r:.60}, not True or False{advice}")
    return CheckOutcome("" if result else "it returned False")


def scored(name: str, score: float, threshold: Threshold) -> CheckOutcome:
    failure = ""
    if threshold.min is not None and score < threshold.min - _ROUNDING:
        failure = f"it is {score:.4g}, expected at least {threshold.min:g}"
    elif threshold.max is not None and score > threshold.max + _ROUNDING:
        failure = f"it is {score:.4g}, expected at most {threshold.max:g}"
    return CheckOutcome(failure, {name: score})
