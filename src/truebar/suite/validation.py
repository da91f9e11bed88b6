"""Refusing what could never be checked: a misspelt tool, operator or criterion."""

import re
from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple

from msgspec import UNSET

from truebar import redaction
from truebar.errors import Problems, TruebarError, nearest, needing_extra, suggest
from truebar.files.documents import Document
from truebar.files.shapes import to_model
from truebar.suite.resolve import checks_something
from truebar.suite.schema import Config, Requirements, WrittenCase
from truebar.suite.slices import LABEL
from truebar.suite.vocabulary import (
    CHECK_SETTINGS,
    JUDGED_KEYS,
    OPERATORS,
    TRIAL_PARTS,
    CitesRetrieved,
    NoInventedField,
    Threshold,
    function_of,
    is_number,
    is_operator,
    named_keys,
    split_call,
    split_step,
)
from truebar.types import CallPattern, Case, Expect, Fault, Never
from truebar.values import KeyPath
from truebar.wording import clip, count, some

Mistakes = Iterator[tuple[KeyPath, str]]


class Written(NamedTuple):
    """A rule or a case, with the place in its file where it stands."""

    requirements: Requirements
    faults: tuple[Fault, ...]
    document: Document
    path: KeyPath

    def where(self, path: KeyPath) -> str:
        return self.document.where(*self.path, *path)


_OPERANDS: dict[str, tuple[Callable[[Any], bool], str]] = {
    "$any_of": (lambda operand: isinstance(operand, list) and bool(operand), "a list of patterns"),
    "$all_of": (lambda operand: isinstance(operand, list) and bool(operand), "a list of patterns"),
    "$unordered": (lambda operand: isinstance(operand, list), "a list of patterns"),
    "$regex": (lambda operand: isinstance(operand, str), "text"),
    "$cell": (lambda operand: isinstance(operand, str), "text"),
    "$gte": (is_number, "a number"),
    "$lte": (is_number, "a number"),
    "$gt": (is_number, "a number"),
    "$lt": (is_number, "a number"),
    "$absent": (lambda operand: isinstance(operand, bool), "true or false"),
    "$is_json": (lambda operand: isinstance(operand, bool), "true or false"),
    "$contains": (lambda operand: operand != "", "something to look for"),
    "$word": (
        lambda operand: is_number(operand) or (isinstance(operand, str) and bool(operand.strip())),
        "a word or a number",
    ),
    "$approx": (
        lambda operand: isinstance(operand, list) and len(operand) == 2 and all(map(is_number, operand)),
        "[value, tolerance]",
    ),
}


def pattern_mistakes(pattern: Any, path: KeyPath) -> Mistakes:
    if isinstance(pattern, list):
        for index, item in enumerate(pattern):
            yield from pattern_mistakes(item, (*path, index))
    elif isinstance(pattern, dict):
        for key, operand in pattern.items():
            if is_operator(key) and key not in OPERATORS:
                yield (*path, key), f"unknown operator `{key}`. {suggest(key, OPERATORS)}"
            elif key in _OPERANDS and not _OPERANDS[key][0](operand):
                yield (*path, key), f"`{key}` takes {_OPERANDS[key][1]}."
            elif key == "$regex":
                import regex

                try:
                    regex.compile(operand)
                except (regex.error, RecursionError, OverflowError) as error:
                    yield (*path, key), f"`$regex` is not a regular expression: {error}. Escape it with a backslash."
            else:
                yield from pattern_mistakes(operand, (*path, key))


def validate_requirements(written: Written, criteria: list[str] | None, problems: Problems) -> None:
    """`criteria` are the ids in the rubric, or None where the suite has no judge."""
    for path, message in _requirement_mistakes(written, criteria):
        problems.add(written.where(path), message)
    expect = written.requirements.expect
    for index, check in enumerate(expect.checks if expect else ()):
        name, settings = split_call(check)
        path, kind = ("expect", "checks", index), Threshold if function_of(check) else CHECK_SETTINGS.get(name)
        if kind is Threshold and isinstance(check, str):
            continue
        try:
            if kind is None:
                raise TruebarError(f"there is no ready-made check `{name}`. {suggest(name, CHECK_SETTINGS)}")
            ready = to_model(settings, kind, written.document, problems, (*written.path, *path, name))
            if ready is not None:
                _validate_ready_made(ready)
        except TruebarError as error:
            problems.add(written.where(path), str(error))


def check_functions(requirements: Requirements) -> Iterator[tuple[KeyPath, str]]:
    """Each `file.py:function` that is named as a check."""
    for index, check in enumerate(requirements.expect.checks if requirements.expect else ()):
        if function := function_of(check):
            yield ("expect", "checks", index), function


def call_patterns(written: Written) -> Iterator[tuple[KeyPath, CallPattern]]:
    """Each place where a tool is named."""
    expect, never = written.requirements.expect, written.requirements.never
    if expect and (expect.about_calls or expect.other_writes):
        lists: dict[KeyPath, Iterable[CallPattern]] = {
            ("required",): expect.required or (),
            ("forbidden",): expect.forbidden,
            ("order",): expect.order,
            ("asked_approval",): expect.asked_approval,
            ("max_calls",): expect.max_calls or (),
            ("other_writes",): () if expect.other_writes == "allow" else expect.other_writes,
            **{("acceptable", index): option for index, option in enumerate(expect.acceptable or ())},
        }
        for path, calls in lists.items():
            for index, call in enumerate(calls):
                yield ("expect", *path, index), call
        for index, claim in enumerate(expect.claims):
            yield ("expect", "claims", index, "needs"), claim.needs
    for index, call in enumerate(never.calls if isinstance(never, Never) else ()):
        yield ("never", "calls", index), call
    for name, step in (written.requirements.steps or {}).items():
        if _is_one_step(step):
            yield ("steps", name), split_step(step)[0]
    for index, fault in enumerate(written.faults):
        yield ("faults", index), fault.tool


def _is_one_step(step: str | dict[str, Any]) -> bool:
    call, nth = split_step(step)
    return (isinstance(call, str) or len(call) == 1) and type(nth) is int and nth >= 1


def _requirement_mistakes(written: Written, criteria: list[str] | None) -> Mistakes:
    requirements = written.requirements
    if requirements.expect:
        yield from _expect_mistakes(requirements.expect, has_judge=criteria is not None)
    if isinstance(requirements.never, Never):
        yield from _never_mistakes(requirements.never, criteria)
    for name, step in (requirements.steps or {}).items():
        if not _is_one_step(step):
            yield ("steps", name), "a step is one call, with `nth: N` beside it if it is not the first."
    for index, fault in enumerate(written.faults):
        if bool(fault.error) == (fault.returns is not UNSET):
            yield ("faults", index), "a fault takes either `error` or `returns`."
    for path, call in call_patterns(written):
        name, arguments = split_call(call)
        if arguments is not None and not isinstance(arguments, dict):
            yield path, f"the arguments of `{name}` must be a mapping, such as `{{{name}: {{NAME: VALUE}}}}`."
        yield from pattern_mistakes(arguments, (*path, name))


def _expect_mistakes(expect: Expect, has_judge: bool) -> Mistakes:
    yield from _not_of_a_turn(expect, "expect", ("state", "recorded"))
    yield from pattern_mistakes(expect.output, ("expect", "output"))
    yield from pattern_mistakes(expect.state, ("expect", "state"))
    for index, claim in enumerate(expect.claims):
        yield from pattern_mistakes(claim.when, ("expect", "claims", index, "when"))
    for key in JUDGED_KEYS:
        if getattr(expect, key) and not has_judge:
            yield ("expect", key), f"`{key}` is checked by a judge. Add `judge: {{model: ...}}` to truebar.yaml."


def _not_of_a_turn(part: Expect | Never, name: str, keys: Iterable[str]) -> Mistakes:
    for key in keys if part.turn else ():
        if getattr(part, key) not in (UNSET, False, ()):
            yield (name, key), f"`{key}` is known only for the whole trial. Move it to the case's own `{name}`."


def _never_mistakes(never: Never, criteria: list[str] | None) -> Mistakes:
    yield from _not_of_a_turn(never, "never", ("state", "criteria"))
    if never == Never(turn=never.turn):
        yield ("never",), "`never` is empty. Give it `output`, `state`, `calls` or `criteria`, or write `fail`."
    yield from pattern_mistakes(never.output, ("never", "output"))
    yield from pattern_mistakes(never.state, ("never", "state"))
    for index, criterion in enumerate(never.criteria):
        if criteria is None:
            yield ("never", "criteria"), "`criteria` are checked by a judge. Add `judge:` to truebar.yaml."
        elif criterion not in (known := [*criteria, *JUDGED_KEYS]):
            yield ("never", "criteria", index), f"the rubric has no `{criterion}`. {suggest(criterion, known)}"


def case_mistakes(case: Case, written: WrittenCase, config: Config) -> Mistakes:
    """What shows only once a case has been joined with its rules."""
    if written.untranslated:
        listed = some(clip(text, 60) for text in written.untranslated)
        advice = "Write each as a check or a criterion, or delete it."
        yield ("untranslated",), f"`{case.id}` has untranslated assertions: {listed}. {advice}"
    elif case.advisory and not checks_something(case):
        yield (), f"`{case.id}` has only advisory criteria, which decide nothing. Give it an `expect` or a `never`."
    elif not checks_something(case):
        yield (), f"the case `{case.id}` has nothing to check. Give it an `expect` (in a table, fill in `expected`)."
    for never in case.never if config.judge else ():
        for criterion in never.criteria:
            if criterion in case.advisory:
                yield (), f"`never` names `{criterion}`, which is advisory and decides nothing. Remove one of the two."
            elif criterion not in case.criteria:
                advice = "Widen the criterion's `where`, or narrow the `never`."
                yield (), f"`never` names `{criterion}`, which the judge is not asked about `{case.id}`. {advice}"
    if case.user and (case.turns or not config.simulator):
        advice = "Keep `turns` or `user`." if case.turns else "Add `simulator: {model: ...}` to the suite."
        yield ("user",), f"`{case.id}` has a simulated user that cannot be played. {advice}"
    most_turns = case.user.max_turns if case.user else len(case.turns) + 1
    if (last := max(case.checked_turns, default=0)) > most_turns:
        advice = "Lower `turn`, or narrow the rule's `where`."
        yield (), f"`{case.id}` has at most {count(most_turns, 'turn')}, and turn {last} is checked. {advice}"
    if redaction.hide(case.id) != case.id:
        yield ("id",), f"the id `{case.id}` holds a secret, so it cannot be stored. Rename it."
    if LABEL in (written.tags or ()):
        yield ("tags",), f"`{LABEL}` names the slices of labels. Rename the tag."


def misspelt_guards(cases: list[Case], fixtures: dict[str, Any]) -> Iterator[tuple[str, str, str]]:
    """A `never.state` or a claim is silent on an absent key. Gives the case, the key and the message."""
    guards = [(case, never.state, "fixture") for case in cases for never in case.never if never.state is not UNSET]
    guards += [(case, claim.when, "expected output") for case in cases for e in case.expect for claim in e.claims]
    if not guards:
        return
    output_keys = {key for case in cases for expect in case.expect for key in named_keys(expect.output)}
    tried = set()
    for case, pattern, place in guards:
        known = fixtures.get(case.fixture, {}) if place == "fixture" else output_keys
        for key in named_keys(pattern):
            if isinstance(known, list) or key in known or (key, case.fixture) in tried:
                continue
            tried.add((key, case.fixture))
            names = [name for name in known if not re.search(r"\d", name)]  # ids are alike by nature
            if near := nearest(key, names, 0.85):
                yield case.id, key, f"no {place} has the key `{key}`. Did you mean `{near}`?"


def _validate_ready_made(ready: Any) -> None:
    if isinstance(ready, dict):
        with needing_extra("schema", "`json_schema`"):
            import jsonschema
        try:
            jsonschema.validators.validator_for(ready).check_schema(ready)
        except jsonschema.SchemaError as error:
            raise TruebarError(f"this is not a JSON Schema: {error.message}.") from None
        return
    if isinstance(ready, NoInventedField) and not (ready.fields or ready.source):
        raise TruebarError("`no_invented_field` needs `fields`, `source` or both.")
    if ready == Threshold():
        raise TruebarError("a check's threshold needs `min`, `max` or both.")
    if isinstance(ready, CitesRetrieved) and ready.pattern:
        for _, message in pattern_mistakes({"$regex": ready.pattern}, ()):
            raise TruebarError(message.replace("$regex", "pattern"))
    for field in set(ready.__struct_fields__) - {"pattern"}:
        place = getattr(ready, field)
        if isinstance(place, str) and place and (root := place.partition(".")[0]) not in TRIAL_PARTS:
            raise TruebarError(f"the path `{place}` must start at a part of the trial. {suggest(root, TRIAL_PARTS)}")
