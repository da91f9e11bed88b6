"""The ready-made checks."""

import re
from collections.abc import Callable, Iterator
from decimal import Decimal
from typing import Any

import msgspec
from msgspec.structs import replace

from truebar.grading.checks import CheckedTrial, CheckOutcome, NotRecordedError, scored
from truebar.grading.expressions import find_all
from truebar.grading.patterns import as_matchable, data_of
from truebar.grading.text import folded
from truebar.suite.slices import label_text
from truebar.suite.vocabulary import (
    CHECK_SETTINGS,
    CitedSpan,
    CitesRetrieved,
    NoInventedField,
    Retrieved,
    Threshold,
    TotalReconciles,
    is_number,
)
from truebar.types import Call
from truebar.values import as_text, leaves
from truebar.wording import dotted, show, some


def run_ready_made(name: str, settings: Any, trial: CheckedTrial) -> CheckOutcome:
    ready = msgspec.convert(settings, CHECK_SETTINGS[name])
    try:
        if isinstance(ready, Retrieved):
            return _retrieved(ready, trial)
        return CheckOutcome(next(_CHECKS_BY_NAME[name](ready, trial), ""))
    except _AbsentError as absent:
        return CheckOutcome(str(absent))


class _AbsentError(Exception):
    pass


def _at(trial: CheckedTrial, path: str) -> list[Any]:
    """The values at a dotted path, where `*` stands for each item."""
    return [value for values in _in_each_call(trial, path) for value in values]


def _in_each_call(trial: CheckedTrial, path: str) -> list[list[Any]]:
    """The values at a path, kept apart for each call that it names. A tool's name stands for each of its calls."""
    root, *steps = path.split(".")
    if root != "calls":
        return [_follow(getattr(trial, root), steps, path)]
    calls = _without_bookkeeping(trial.calls)
    if not steps or steps[0] == "*":
        chosen = calls
    else:
        chosen = [call for index, call in enumerate(calls) if steps[0] in (str(index), call["tool"])]
    if steps[1:2] == ["args"] and (unknown := next((call for call in chosen if call["args"] is None), None)):
        raise NotRecordedError(f"the arguments of {unknown['tool']} were not recorded")
    return [_follow(call, steps[1:], None) for call in chosen]


def _follow(start: Any, steps: list[str], needed: str | None) -> list[Any]:
    """Calls differ in shape from one to the next, so in them no step is `needed`."""
    values = [start]
    for step in steps:
        found: list[Any] = []
        for value in map(data_of, map(as_matchable, values)):
            children = dict(zip(map(str, range(len(value))), value, strict=True)) if isinstance(value, list) else value
            if isinstance(children, dict) and (step == "*" or step in children):
                found += children.values() if step == "*" else [children[step]]
            elif needed:
                raise _AbsentError(f"{needed} is missing: there is no `{step}` in {show(value)}")
        values = found
    return values


def _without_bookkeeping(calls: list[Call]) -> Any:
    """The digits of an id or a time must not pass for a source of what the agent said."""
    return msgspec.to_builtins([replace(call, id="", at=None, seconds=None) for call in calls])


def _words(text: str) -> str:
    return " ".join(folded(text).split())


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


def _ids(values: list[Any], path: str) -> list[str]:
    ids = [item for value in values for item in (value if isinstance(value, list) else [value])]
    if wrong := next((item for item in ids if isinstance(item, dict | list)), None):
        raise TypeError(f"{path} holds {show(wrong)}, which is not an id. Lead the path to one, as in `{path}.*.id`")
    return [label_text(item) for item in ids if item is not None]


def _retrieved(check: Retrieved, trial: CheckedTrial) -> CheckOutcome:
    relevant = _ids([check.relevant], "relevant")
    if isinstance(check.relevant, str):
        listed = [data_of(as_matchable(value)) for value in _at(trial, check.relevant)]
        if len(listed) == 1 and isinstance(listed[0], str):  # a cell of a table
            listed = [part for part in re.split(r"[,;\n]", listed[0]) if part.strip()]
        if not (relevant := _ids(listed, check.relevant)):
            raise ValueError(f"{check.relevant} names no document")
    rankings = [_ids(values, check.source) for values in _in_each_call(trial, check.source)]
    first = [document for ranking in rankings for document in ranking[: check.k]]
    missed = [document for document in dict.fromkeys(relevant) if document not in first]
    result = scored(f"recall@{check.k}", 1 - len(missed) / len(set(relevant)), Threshold(check.min))
    seen = f"{some(missed)} not among the first {check.k} at {check.source}, which are {show(first)}"
    seen += "" if first else _dead_end(trial, check.source)
    return result._replace(failure=seen) if result.failure else result


def _dead_end(trial: CheckedTrial, path: str) -> str:
    """Where a path that led to nothing parts from the data."""
    steps = path.split(".")
    for end in range(len(steps) - 1, 1, -1):
        if reached := _at(trial, ".".join(steps[:end])):
            return f": {'.'.join(steps[:end])} is {show(reached[0], 80)}"
    return ""


def _cites_retrieved(check: CitesRetrieved, trial: CheckedTrial) -> Iterator[str]:
    cited = _ids(_at(trial, check.cited), check.cited)
    if check.pattern:
        cited = [found.strip() for text in cited for found in find_all(check.pattern, text, ignore_case=False)]
    if not cited:
        yield f"{check.cited} cites nothing"
    retrieved = set(_ids(_at(trial, check.source), check.source))
    for document in cited:
        several = re.split(r"\s*[,;]\s*", document) if check.pattern else [document]  # as in [1, 3]
        if document not in retrieved and not retrieved.issuperset(several):
            yield f"{check.cited} cites {show(document)}, which is not at {check.source}"


_CHECKS_BY_NAME: dict[str, Callable[[Any, CheckedTrial], Iterator[str]]] = {
    "json_schema": _json_schema,
    "cited_span": _cited_span,
    "total_reconciles": _total_reconciles,
    "no_invented_field": _no_invented_field,
    "cites_retrieved": _cites_retrieved,
}
