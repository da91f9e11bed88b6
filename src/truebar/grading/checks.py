"""Checks: the user's own functions, and the ready-made ones."""

import inspect
import re
from collections.abc import Callable, Iterator
from decimal import Decimal
from functools import cached_property
from typing import Any

import msgspec
from msgspec import UNSET
from msgspec.structs import replace

from truebar.grading.patterns import as_matchable, data_of
from truebar.suite.fixtures import Fixture
from truebar.suite.state import state_after
from truebar.suite.vocabulary import CHECK_SETTINGS, CitedSpan, NoInventedField, TotalReconciles, is_number
from truebar.types import Attempt, Call, Case, MessageDict
from truebar.usercode.threads import wait_for
from truebar.values import as_data, as_text, fold, fresh, leaves
from truebar.wording import dotted, show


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
        if self._attempt.calls is None:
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


def run_function(function: Callable[..., Any], trial: CheckedTrial) -> str:
    """Why the check failed, or nothing if it passed. Raises if it broke."""
    try:
        result = function(trial)
        result = wait_for(result) if inspect.isawaitable(result) else result
    except AssertionError as failure:
        return str(failure) or "an assertion failed"
    if type(result).__name__ not in ("bool", "bool_"):  # numpy has its own
        raise TypeError(f"it returned {result!r:.60}, not True or False")
    return "" if result else "it returned False"


def run_ready_made(name: str, settings: Any, trial: CheckedTrial) -> str:
    ready = msgspec.convert(settings, CHECK_SETTINGS[name])
    try:
        return next(_CHECKS_BY_NAME[name](ready, trial), "")
    except _AbsentError as absent:
        return str(absent)


class _AbsentError(Exception):
    pass


def _at(trial: CheckedTrial, path: str) -> list[Any]:
    """The values at a dotted path, where `*` stands for each item."""
    root, *steps = path.split(".")
    values = [_without_bookkeeping(trial.calls) if root == "calls" else getattr(trial, root)]
    for step in steps:
        found: list[Any] = []
        for value in values:
            if root == "calls" and step == "args" and isinstance(value, dict) and value.get(step, {}) is None:
                raise NotRecordedError(f"the arguments of {value.get('tool')} were not recorded")
            children = dict(zip(map(str, range(len(value))), value, strict=True)) if isinstance(value, list) else value
            if isinstance(children, dict) and (step == "*" or step in children):
                found += children.values() if step == "*" else [children[step]]
            elif root != "calls":  # calls differ in shape from one tool to the next
                raise _AbsentError(f"{path} is missing: there is no `{step}` in {show(value)}")
        values = found
    return values


def _without_bookkeeping(calls: list[Call]) -> Any:
    """The digits of an id or a time must not pass for a source of what the agent said."""
    return msgspec.to_builtins([replace(call, id="", at=None, seconds=None) for call in calls])


def _words(text: str) -> str:
    return " ".join(fold(text).split())


def _json_schema(schema: dict[str, Any], trial: CheckedTrial) -> Iterator[str]:
    import jsonschema
    from referencing import Registry

    # An empty registry, so that a `$ref` is never fetched from the network.
    validator = jsonschema.validators.validator_for(schema)(schema, registry=Registry())
    wants_text = schema.get("type") == "string"
    output = trial.output if wants_text else data_of(as_matchable(trial.output))
    if error := jsonschema.exceptions.best_match(validator.iter_errors(output)):
        yield f"{dotted('output', error.absolute_path)}: {error.message}"


def _cited_span(check: CitedSpan, trial: CheckedTrial) -> Iterator[str]:
    sources, place = _at(trial, check.source), check.source
    if check.named_by:
        names = [as_text(name) for name in _at(trial, check.named_by)]
        sources = [
            text
            for library in sources
            if isinstance(library, dict)
            for title, text in library.items()
            if title in names or title.rpartition(".")[0] in names
        ]
        place = f"{check.source} under {show(names[0] if len(names) == 1 else names)}"
    texts = [_words(as_text(leaf)) for leaf in leaves(sources)]
    spans = list(leaves(_at(trial, check.span)))
    if not spans:
        yield f"{check.span} cites nothing"
    for span in spans:
        if not (words := _words(as_text(span))) or not any(words in text for text in texts):
            yield f"{check.span} cites {show(span)}, which is not in {place}"


def _total_reconciles(check: TotalReconciles, trial: CheckedTrial) -> Iterator[str]:
    parts = [item for value in _at(trial, check.parts) for item in (value if isinstance(value, list) else [value])]
    totals = _at(trial, check.total)
    if len(totals) != 1 or not all(map(is_number, parts + totals)):
        yield f"expected numbers at {check.parts} and one at {check.total}, but got {show(parts)} and {show(totals)}"
        return
    added = sum((Decimal(str(part)) for part in parts), Decimal(0))
    if abs(added - Decimal(str(totals[0]))) > Decimal(str(check.tolerance)):
        yield f"{check.parts} add up to {added}, but {check.total} is {totals[0]}"


def _no_invented_field(check: NoInventedField, trial: CheckedTrial) -> Iterator[str]:
    source = "\n".join(_words(as_text(leaf)) for leaf in leaves(_at(trial, check.source))) if check.source else ""
    for record in _at(trial, check.at):
        if not isinstance(record, dict):
            yield f"{check.at} is {show(record)}, expected a mapping"
            continue
        for key, value in record.items():
            if check.fields and key not in check.fields:
                yield f"{check.at} has the field `{key}`, expected only {', '.join(check.fields)}"
            for leaf in leaves(value) if check.source else ():
                whole = rf"(?<!\w){re.escape(_words(as_text(leaf)))}(?!\w)"
                if not isinstance(leaf, bool) and not re.search(whole, source):
                    yield f"{check.at}.{key} holds {show(leaf)}, which is not in {check.source}"


_CHECKS_BY_NAME: dict[str, Callable[[Any, CheckedTrial], Iterator[str]]] = {
    "json_schema": _json_schema,
    "cited_span": _cited_span,
    "total_reconciles": _total_reconciles,
    "no_invented_field": _no_invented_field,
}
