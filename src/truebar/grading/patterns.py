"""Matching a value against a pattern, with three answers: yes, no, and cannot tell."""

import unicodedata
from decimal import Decimal
from typing import Any, NamedTuple

from msgspec import UNSET

from truebar import limits
from truebar.grading.matching import unmatched
from truebar.suite.vocabulary import OPERATORS, is_number, is_operator, plain_key
from truebar.values import KeyPath, as_text, fold, json_in
from truebar.wording import count, dotted, show

# An expression that has run out of time once gets far less from then on, or each trial would pay in full.
_slow: set[str] = set()


class RegexTooSlowError(Exception):
    pass


class Mismatch(NamedTuple):
    """Where a value and its pattern part. `unclear` means that the pattern does not apply to such a value."""

    path: KeyPath
    wanted: Any
    got: Any
    unclear: bool = False
    note: str = ""

    def describe(self, root: str) -> str:
        got = "missing" if self.got is UNSET else show(self.got)
        note = f" ({self.note})" if self.note else ""
        return f"{dotted(root, self.path)} is {got}, expected {show(self.wanted)}{note}"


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


def _worst(found: list[Mismatch | None]) -> Mismatch | None:
    """An unclear part goes first, so that no clear one can hide it from a guard."""
    mismatches = [mismatch for mismatch in found if mismatch]
    return max(mismatches, key=lambda mismatch: mismatch.unclear, default=None)


class Matcher(NamedTuple):
    folds_text: bool
    absence_is_unclear: bool
    exact: bool = False

    def match(self, pattern: Any, value: Any, path: KeyPath = ()) -> Mismatch | None:
        """None if the value matches."""
        if isinstance(pattern, dict):
            return self._mapping(pattern, value, path)
        if isinstance(pattern, list):
            items = data_of(value)
            if not isinstance(items, list):
                return self._wrong_kind(pattern, items, path)
            if len(items) != len(pattern):
                return Mismatch(path, pattern, items, note=f"{count(len(items), 'item')}, not {len(pattern)}")
            return _worst([self.match(wanted, items[i], (*path, i)) for i, wanted in enumerate(pattern)])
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
            if pattern == value or (self.folds_text and fold(pattern) == fold(value)):
                return None
        elif _kind(pattern) is _kind(value):
            if pattern == value:
                return None
        elif pattern is not None or value is UNSET:
            return self._wrong_kind(pattern, value, path)
        return Mismatch(path, pattern, value)

    def _wrong_kind(self, pattern: Any, value: Any, path: KeyPath) -> Mismatch:
        return Mismatch(path, pattern, value, self.absence_is_unclear or not (value is UNSET or value is None))

    def _mapping(self, pattern: dict[str, Any], value: Any, path: KeyPath) -> Mismatch | None:
        found = [self._operator(key, operand, value, path) for key, operand in pattern.items() if is_operator(key)]
        if found and len(found) == len(pattern):
            return _worst(found)
        keys = {plain_key(key): wanted for key, wanted in pattern.items() if not is_operator(key)}
        data = data_of(value)
        if not isinstance(data, dict):
            meant = next((f"is `${key}` meant?" for key in keys if f"${key}" in OPERATORS), "")
            return self._wrong_kind(pattern, data, path)._replace(note=meant)
        found += [self.match(wanted, data.get(key, UNSET), (*path, key)) for key, wanted in keys.items()]
        if self.exact:
            found += [Mismatch((*path, key), {"$absent": True}, data[key]) for key in data if key not in keys]
        return _worst(found)

    def _operator(self, name: str, operand: Any, value: Any, path: KeyPath) -> Mismatch | None:
        if name == "$exact":
            return self._replace(folds_text=False, exact=True).match(operand, value, path)
        if name == "$all_of":
            return _worst([self.match(part, value, path) for part in operand])
        holds = self._holds(name, operand, value)
        if holds is None:
            return self._wrong_kind({name: operand}, data_of(value), path)
        return None if holds else Mismatch(path, operand if name == "$cell" else {name: operand}, data_of(value))

    def _holds(self, name: str, operand: Any, value: Any) -> bool | None:
        """None where the operator does not apply to this kind of value."""
        data = data_of(value)
        match name:
            case "$absent":
                return (value is UNSET) is operand
            case "$not":
                inner = self.match(operand, value)
                return None if inner and inner.unclear else inner is not None
            case "$any_of":
                return self._any([self.match(option, value) for option in operand])
            case "$cell":
                typed = json_in(unicodedata.normalize("NFKC", operand).lower())
                return self._any([self.match(operand, value), self.match(typed, value)])
            case "$contains" if isinstance(data, list):
                tried = [self.match(operand, item) for item in data]
                if None in tried:
                    return True
                return None if any(miss and miss.unclear for miss in tried) else False
            case "$contains" if isinstance(value, str) and (isinstance(operand, str) or is_number(operand)):
                part = (
                    unicodedata.normalize("NFC", as_text(operand).casefold()) if self.folds_text else as_text(operand)
                )
                return any(part in (fold(text) if self.folds_text else text) for text in _texts(value))
            case "$regex" if isinstance(value, str):
                return any(self._search(operand, text) for text in _texts(value))
            case "$unordered" if isinstance(data, list):
                return self._unordered(operand, data)
            case "$gte" | "$lte" if is_number(data):
                return bool(data >= operand if name == "$gte" else data <= operand)
            case "$approx" if is_number(data):
                # In decimals, so that 0.3 is within 0.1 of 0.2 and of 0.4 alike.
                return abs(Decimal(str(data)) - Decimal(str(operand[0]))) <= Decimal(str(operand[1]))
        return None

    @staticmethod
    def _any(tried: list[Mismatch | None]) -> bool | None:
        if not all(tried):
            return True
        # Options of several kinds need not each fit, but one that fits in part and is unclear deeper down counts.
        unclear = [miss for miss in tried if miss and miss.unclear]
        return None if len(unclear) == len(tried) or any(miss.path for miss in unclear) else False

    def _unordered(self, patterns: list[Any], items: list[Any]) -> bool | None:
        if len(patterns) != len(items):
            return False
        tried = [[self.match(pattern, item) for item in items] for pattern in patterns]
        if not unmatched([[i for i, miss in enumerate(row) if not miss] for row in tried]):
            return True
        could = not unmatched([[i for i, miss in enumerate(row) if not miss or miss.unclear] for row in tried])
        return None if could else False

    def _search(self, expression: str, text: str) -> bool:
        import regex

        flags = regex.IGNORECASE if self.folds_text else 0
        try:
            searched = text.strip() if self.folds_text else text
            return bool(
                regex.search(
                    expression, searched, flags, timeout=limits.REGEX_SECONDS / (50 if expression in _slow else 1)
                )
            )
        except TimeoutError:
            _slow.add(expression)
            raise RegexTooSlowError(
                f"`$regex` {show(expression)} ran past the limit of {limits.REGEX_SECONDS:g} s. Simplify it."
            ) from None


def _texts(value: str) -> list[str]:
    """JSON text is also searched with its escapes undone."""
    return [value, as_text(value.data)] if type(value) is JsonText else [value]


OUTPUT = Matcher(folds_text=True, absence_is_unclear=True)
# In state and arguments, a key that is missing or null is an ordinary way to say "none".
DATA = Matcher(folds_text=False, absence_is_unclear=False)
