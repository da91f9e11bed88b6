"""Guards that can never fire."""

from collections.abc import Iterable, Iterator
from difflib import get_close_matches
from typing import Any

from msgspec import UNSET

from truebar.curation.synthetic import example_of, scalars_in
from truebar.suite.vocabulary import is_number, is_operator, split_call
from truebar.types import Attempt, CallPattern, Case
from truebar.usercode.loading import LoadedSuite
from truebar.values import KeyPath, fold
from truebar.wording import dotted, show

_NEAR = 0.75
_MOST_VALUES = 200


class GuardChecker:
    """Holds guards against what outputs, calls and states are known to look like."""

    def __init__(self, suite: LoadedSuite, attempts: Iterable[Attempt], outputs: Iterable[Any]) -> None:
        self.suite = suite
        self.tool_names: set[str] = set()
        self.changed_keys: set[Any] = set()
        self.values: dict[KeyPath, set[str]] = {}
        for attempt in attempts:
            self.tool_names.update(call.tool for call in attempt.calls or ())
            for change in attempt.changes or ():
                self.changed_keys.update(change.path, (step for path, _ in scalars_in(change.after) for step in path))
        for path, value in (scalar for output in outputs if output is not UNSET for scalar in scalars_in(output)):
            for length in range(len(path) + 1):
                self.values.setdefault(path[:length], set())
            if isinstance(value, str) and len(self.values[path]) < _MOST_VALUES:
                self.values[path].add(fold(value))

    def dead_guards(self, case: Case) -> Iterator[str]:
        outputs = [("never.output", never.output) for never in case.never if never.output is not UNSET]
        outputs += [("claims", claim.when) for expect in case.expect for claim in expect.claims]
        states = [("never.state", never.state) for never in case.never if never.state is not UNSET]
        calls = [("never.calls", call) for never in case.never for call in never.calls]
        calls += [("forbidden", call) for expect in case.expect for call in expect.forbidden]
        found = [(rule, why) for rule, pattern in outputs + states + calls for why in _contradictions(pattern)]
        found += [(rule, why) for rule, pattern in outputs for why in self._output(pattern)]
        found += [
            (rule, why) for rule, pattern in states for why in self._state(pattern, self.suite.fixture(case).as_json)
        ]
        found += [(rule, why) for rule, pattern in calls for why in self._call(pattern)]
        return (f"`{rule}` can never fire: {why}" for rule, why in found)

    def _output(self, pattern: Any) -> Iterator[str]:
        for path, value in scalars_in(example_of(pattern)) if self.values else ():
            known = self.values.get(path)
            if known is None and not any(isinstance(step, int) for step in path):
                yield f"no output, expected or seen, has {dotted('output', path)}"
            elif known and isinstance(value, str) and not any(fold(value) in text for text in known):
                near = get_close_matches(fold(value), known, 1, _NEAR)
                yield from (f"{show(value)} looks like a misspelling of {show(text)}" for text in near)

    def _state(self, pattern: Any, fixture: Any) -> Iterator[str]:
        for key, inner in pattern.items() if isinstance(pattern, dict) and isinstance(fixture, dict) else ():
            if key in fixture:
                yield from self._state(inner, fixture[key])
            elif not is_operator(key) and key not in self.changed_keys and key not in self.suite.tools_text:
                yield f"`{key}` is not in the fixture, and no tool names it"

    def _call(self, pattern: CallPattern) -> Iterator[str]:
        name, arguments = split_call(pattern)
        if (tool := self.suite.tools.get(name)) is None:
            near = [] if name in self.tool_names else get_close_matches(name, self.tool_names, 1, _NEAR)
            yield from (f"`{name}` looks like a misspelling of `{known}`" for known in near)
            return
        for key, value in (example_of(arguments or {}) or {}).items():
            kind = tool.signature.parameters[key].annotation if key in tool.signature.parameters else None
            if (kind in (int, float, "int", "float") and isinstance(value, str)) or (
                kind in (str, "str") and is_number(value)
            ):
                yield f"`{key}` of {name} is a {getattr(kind, '__name__', kind)}, and the guard has {show(value)}"


def _contradictions(pattern: Any) -> Iterator[str]:
    if isinstance(pattern, dict):
        if "$gte" in pattern and "$lte" in pattern and pattern["$gte"] > pattern["$lte"]:
            yield f"no number is at least {pattern['$gte']} and at most {pattern['$lte']}"
        for key, inner in pattern.items():
            yield from () if key in ("$not", "$any_of") else _contradictions(inner)
    elif isinstance(pattern, list):
        yield from (why for item in pattern for why in _contradictions(item))
