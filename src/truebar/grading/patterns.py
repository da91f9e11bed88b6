"""Matching a value against a pattern, with three answers: yes, no, and cannot tell.

An expectation is strict in what it accepts, and a guard is liberal in what it catches. `$not` turns each into the
other.
"""

import json
import re
import unicodedata
from decimal import Decimal
from operator import ge, gt, le, lt
from typing import Any, NamedTuple

from msgspec import UNSET

from truebar.grading.expressions import find_all
from truebar.grading.matching import unmatched
from truebar.grading.mismatch import Mismatch, best, worst
from truebar.grading.near_hits import Known, inside_longer_text, misspelt_key, values_in
from truebar.grading.text import (
    bare,
    folded,
    has_number,
    has_word,
    may_have_number,
    may_have_word,
    number_in,
    plain_type,
    readings,
    squeezed,
    texts_in,
    without_emphasis,
)
from truebar.suite.vocabulary import OPERATORS, is_number, is_operator, plain_key
from truebar.values import KeyPath, as_text, json_in
from truebar.wording import count


class JsonText(str):
    """Output that is JSON text. A pattern for text sees the text, and any other sees the data."""

    data: Any


def as_matchable(output: Any) -> Any:
    if not isinstance(output, str) or output.lstrip()[:1] not in '{["`-0123456789tfn':
        return output
    if (data := json_in(output)) is UNSET:
        return output
    text = JsonText(output)
    text.data = data
    return text


def data_of(value: Any) -> Any:
    return value.data if type(value) is JsonText else value


def _kind(value: Any) -> type:
    if type(value) is int:
        return float
    return str if isinstance(value, str) else type(value)


class Matcher(NamedTuple):
    """A guard `looks_deeper` where values are small enough to search for a key that it names at the wrong level."""

    folds_text: bool
    absence_is_unclear: bool
    exact: bool = False
    is_guard: bool = False
    looks_deeper: bool = False
    known: Known = Known()

    def knowing(self, known: Known, *, is_guard: bool) -> "Matcher":
        return Matcher(self.folds_text, self.absence_is_unclear, self.exact, is_guard, self.looks_deeper, known)

    @property
    def _is_liberal(self) -> bool:
        return self.is_guard and not self.exact

    def match(self, pattern: Any, value: Any, path: KeyPath = ()) -> Mismatch | None:
        """None if the value matches."""
        if isinstance(pattern, dict):
            return self._mapping(pattern, value, path)
        if isinstance(pattern, list):
            return self._list(pattern, data_of(value), path)
        if type(value) is JsonText:
            as_data = self._scalar(pattern, value.data, path)
            is_quoted = isinstance(value.data, str)
            if as_data and isinstance(pattern, str):
                as_written = self._scalar(pattern, str(value), path)
                return as_written and (as_data if is_quoted or isinstance(value.data, dict | list) else as_written)
            return as_data
        return self._scalar(pattern, value, path)

    def _scalar(self, pattern: Any, value: Any, path: KeyPath) -> Mismatch | None:
        if isinstance(pattern, str) and isinstance(value, str):
            return None if pattern == value else self._other_text(pattern, value, path)
        if _kind(pattern) is _kind(value):
            return None if pattern == value else Mismatch(path, pattern, value)
        if pattern is not None or value is UNSET:
            return self._wrong_kind(pattern, value, path)
        return Mismatch(path, pattern, value)

    def _other_text(self, pattern: str, value: str, path: KeyPath) -> Mismatch | None:
        miss = Mismatch(path, pattern, value)
        if self._is_liberal:
            if not bare(pattern).isdisjoint(bare(value)):
                return None
            return inside_longer_text(pattern, value, path, self.known) or miss
        return None if self.folds_text and folded(pattern).strip() == folded(value).strip() else miss

    def _wrong_kind(self, pattern: Any, value: Any, path: KeyPath) -> Mismatch | None:
        if self._is_liberal and isinstance(value, list):
            tried = (self.match(pattern, item, (*path, index)) for index, item in enumerate(value))
            return best(tried, Mismatch(path, pattern, value))
        return Mismatch(path, pattern, value, self.absence_is_unclear or not (value is UNSET or value is None))

    def _list(self, patterns: list[Any], items: Any, path: KeyPath) -> Mismatch | None:
        if not isinstance(items, list):
            return self._wrong_kind(patterns, items, path)
        miss: Mismatch | None = Mismatch(
            path, patterns, items, note=f"{count(len(items), 'item')}, not {len(patterns)}"
        )
        if len(items) == len(patterns):
            miss = worst([self.match(wanted, items[i], (*path, i)) for i, wanted in enumerate(patterns)])
        return miss if not miss or miss.unclear else self._among_others(patterns, items, path) or miss

    def _among_others(self, patterns: list[Any], items: list[Any], path: KeyPath) -> Mismatch | None:
        if not (self._is_liberal and patterns) or self._each_has_an_item(patterns, items) is False:
            return None
        advice = "Write `$contains` to ban an item anywhere, or `$exact` to ban only the whole list"
        return None if self.known.is_expected(items) else Mismatch.near_hit(path, patterns, items, advice)

    def _each_has_an_item(self, patterns: list[Any], items: list[Any]) -> bool | None:
        tried = [[self.match(pattern, item) for item in items] for pattern in patterns]
        if not unmatched([[i for i, miss in enumerate(row) if not miss] for row in tried]):
            return True
        could = not unmatched([[i for i, miss in enumerate(row) if not miss or miss.unclear] for row in tried])
        return None if could else False

    def _mapping(self, pattern: dict[str, Any], value: Any, path: KeyPath) -> Mismatch | None:
        operators = {key: operand for key, operand in pattern.items() if is_operator(key)}
        data = data_of(value)
        if self._is_liberal and isinstance(data, list) and len(operators) > 1 and operators.keys() <= _ON_NUMBERS:
            return self._wrong_kind(pattern, data, path)  # one item must be inside both bounds
        found = [self._operator(key, operand, value, path) for key, operand in operators.items()]
        if found and len(found) == len(pattern):
            return worst(found)
        keys = {plain_key(key): wanted for key, wanted in pattern.items() if key not in operators}
        if not isinstance(data, dict):
            meant = next((f"is `${key}` meant?" for key in keys if f"${key}" in OPERATORS), "")
            miss = self._wrong_kind(pattern, data, path)
            return miss._replace(note=meant) if miss and meant else miss
        found += [self._key(key, keys, data, path) for key in keys]
        if self.exact:
            found += [Mismatch((*path, key), {"$absent": True}, data[key]) for key in data if key not in keys]
        return worst(found)

    def _key(self, key: str, named: dict[str, Any], data: dict[str, Any], path: KeyPath) -> Mismatch | None:
        miss = self.match(named[key], data.get(key, UNSET), (*path, key))
        if key in data or not (self.is_guard and miss) or miss.unclear:
            return miss
        for place, part in values_in(data, path) if self.looks_deeper else ():
            if isinstance(part, dict) and key in part and not self.match(named[key], part[key]):
                return Mismatch.near_hit((*place, key), {key: named[key]}, part[key], "Name the keys above it too")
        return misspelt_key(key, data, named, path, self.known) or miss

    def _operator(self, name: str, operand: Any, value: Any, path: KeyPath) -> Mismatch | None:
        data = data_of(value)
        miss = Mismatch(path, operand if name == "$cell" else {name: operand}, data)
        match name:
            case "$exact":
                return self._replace(folds_text=False, exact=True).match(operand, value, path)
            case "$text" if value is not UNSET:
                written = str(value) if isinstance(value, str) else as_text(value)
                return self._replace(folds_text=False, exact=True).match(operand, written, path)
            case "$is_json" if value is not UNSET:
                is_json = not isinstance(value, str) or _is_json(value)
                return None if is_json is operand else miss
            case "$all_of":
                return worst([self.match(part, value, path) for part in operand])
            case "$any_of":
                return self._any([self.match(option, value, path) for option in operand], miss)
            case "$cell":
                typed = json_in(unicodedata.normalize("NFKC", operand).lower())
                return self._any([self.match(operand, value, path), self.match(typed, value, path)], miss)
            case "$absent":
                return None if (value is UNSET) is operand else miss
            case "$not":
                return self._not(operand, value, miss)
            case "$contains" | "$word" | "$regex" if isinstance(operand, str) or is_number(operand):
                if (found := self._finds(name, operand, value)) is not None:
                    return None if found else miss
        return self._on_items_or_numbers(name, operand, miss)

    def _not(self, operand: Any, value: Any, miss: Mismatch) -> Mismatch | None:
        inner = self._replace(is_guard=not self.is_guard).match(operand, value, miss.path)
        if not (inner and inner.unclear):
            return None if inner else miss
        if inner.near:
            return inner
        has_items = isinstance(miss.got, list) and (miss.got or not self.absence_is_unclear)
        if self._is_liberal and has_items and inner.path == miss.path:  # one stranger among the recipients is enough
            return self._wrong_kind(miss.wanted, miss.got, miss.path)
        return miss._replace(unclear=True)

    def _on_items_or_numbers(self, name: str, operand: Any, miss: Mismatch) -> Mismatch | None:
        data, path = miss.got, miss.path
        match name:
            case "$contains" if isinstance(data, list):
                return best((self.match(operand, item, (*path, index)) for index, item in enumerate(data)), miss)
            case "$unordered" if isinstance(data, list):
                holds = len(operand) == len(data) and self._each_has_an_item(operand, data)
                if holds is False:
                    return self._among_others(operand, data, path) or miss
                return None if holds else miss._replace(unclear=True)
            case "$gte" | "$lte" | "$gt" | "$lt" if is_number(data):
                holds = _BOUNDS[name](data, operand)
            case "$approx" if is_number(data):
                # In decimals, so that 0.3 is within 0.1 of 0.2 and of 0.4 alike.
                holds = abs(Decimal(str(data)) - Decimal(str(operand[0]))) <= Decimal(str(operand[1]))
            case _:
                return self._wrong_kind({name: operand}, data, path)
        return None if holds else miss

    @staticmethod
    def _any(tried: list[Mismatch | None], otherwise: Mismatch) -> Mismatch | None:
        if not all(tried):
            return None
        # Options of several kinds need not each fit, but one that fits in part and is unclear deeper down counts.
        unclear = [miss for miss in tried if miss and miss.unclear]
        if len(unclear) < len(tried):
            unclear = [miss for miss in unclear if miss.near or miss.path != otherwise.path]
        return best(unclear, otherwise)

    def _finds(self, name: str, operand: Any, value: Any) -> bool | None:
        """Whether a search of the value's text finds it. None where the value has no text to search."""
        if value is UNSET or value is None:
            return None
        if self._is_liberal:
            return any(_catches(name, operand, text) for text in texts_in(value))
        if name == "$word" and is_number(value):
            value = as_text(value)
        if not isinstance(value, str) or (name == "$contains" and isinstance(data_of(value), list)):
            return None
        # JSON text is also searched with its escapes undone.
        texts = [value, as_text(value.data)] if type(value) is JsonText else [value]
        if self.folds_text and name != "$regex" and (unmarked := without_emphasis(value)) != value:
            texts.append(unmarked)
        return any(_holds(name, operand, text, self.folds_text) for text in texts)


def _is_json(text: str) -> bool:
    """By JSON's grammar alone, which has no fence and no NaN, and no limit on a number."""
    try:
        json.loads(text, parse_int=str, parse_constant=int)  # int refuses NaN and Infinity
    except (ValueError, RecursionError):
        return False
    return True


def _holds(name: str, operand: Any, text: str, folds: bool) -> bool:
    """As an expectation finds it."""
    if name == "$regex":
        spellings = {text.strip(), plain_type(text).strip()} if folds else {text}
        return any(find_all(operand, spelling, ignore_case=folds, most=1) for spelling in spellings)
    wanted, text = (folded(as_text(operand)), folded(text)) if folds else (as_text(operand), text)
    if name == "$contains" and isinstance(operand, str):
        return wanted in text
    number = number_in(wanted.strip())
    return has_word(text, wanted.strip(), in_compounds=False) if number is None else has_number(text, number)


def _catches(name: str, operand: Any, text: str) -> bool:
    """As a guard finds it."""
    if name == "$regex":
        spellings = {text, text.strip(), *(reading.strip() for reading in readings(text))}
        expressions = {operand, re.sub("[\u2018\u2019]", "'", operand)}
        return any(find_all(one, spelling, ignore_case=True, most=1) for one in expressions for spelling in spellings)
    wanted = squeezed(as_text(operand))
    if name == "$contains" and isinstance(operand, str):
        if operand.isspace():  # a reading has no line breaks or tabs left
            return operand in text
        return any(wanted in f" {reading} " for reading in readings(text))
    if (number := number_in(wanted.strip())) is not None:
        return any(may_have_number(reading, number) for reading in readings(text))
    return any(may_have_word(reading, wanted.strip()) for reading in readings(text))


_BOUNDS = {"$gte": ge, "$lte": le, "$gt": gt, "$lt": lt}
_ON_NUMBERS = {*_BOUNDS, "$approx"}

OUTPUT = Matcher(folds_text=True, absence_is_unclear=True)
# In state and arguments, a key that is missing or null is an ordinary way to say "none".
DATA = Matcher(folds_text=False, absence_is_unclear=False)
ARGUMENTS = DATA._replace(looks_deeper=True)
