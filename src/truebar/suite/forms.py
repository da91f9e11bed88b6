"""A case as the fields of a form, and back. What no field can say exactly goes to a box of YAML."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import partial
from typing import Any, NamedTuple

from msgspec import UNSET

from truebar.errors import Problems, TruebarError
from truebar.files import yaml12
from truebar.files.yaml_text import as_json, in_block
from truebar.suite import cells
from truebar.suite.cells import CellError
from truebar.suite.rows import ANY_OUTPUT, banned_output
from truebar.suite.schema import WrittenCase
from truebar.suite.spelling import read_tags, spell_calls, spell_pattern, spell_phrases, spell_tags
from truebar.suite.vocabulary import is_operator
from truebar.values import as_text, digest, fold, fresh, json_in

REST = "rest"
_ORDER = ("id", "input", "context", "fixture", "tags", "why", "source", "added", "endorsed_by")
_MOST_CHOICES = 12


class FormField(NamedTuple):
    """`name` is the role of a table's column, such as `expected.outcome`. `choices` are what other cases have."""

    name: str
    text: str
    choices: Sequence[str] = ()


class FieldError(TruebarError):
    def __init__(self, name: str, advice: str) -> None:
        super().__init__(advice)
        self.name = name


class _Slot(NamedTuple):
    path: tuple[str, ...]
    read: Callable[[str], Any] = str
    spell: Callable[[Any], str] = as_text


class CaseForm:
    """`others` are the set's cases, from which an empty part takes its shape. None of them may be held out."""

    def __init__(self, case: dict[str, Any], others: Sequence[dict[str, Any]]) -> None:
        self.case, self._others = case, others
        # As `sample` leaves them in a draft.
        self._blanks = {key: blank for key, blank in {"why": "", "tags": {}}.items() if case.get(key) == blank}
        self._rest = fresh({key: value for key, value in case.items() if key not in self._blanks})
        self._slots: dict[str, _Slot] = {}
        self.fields: dict[str, FormField] = {}
        for name, slot in self._each_slot():
            if (text := self._text(slot)) is not None:
                self._slots[name], self.fields[name] = slot, FormField(name, text, self._choices(slot))
                if text:
                    _remove(self._rest, slot.path)
        self.fields[REST] = FormField(REST, "\n".join(in_block(self._rest)))

    def _each_slot(self) -> Iterator[tuple[str, _Slot]]:
        path: tuple[str, ...]
        yield "id", _Slot(("id",), self._like_before(("id",)))
        for role in ("input", "context"):
            for key in self._keys((role,)) or ([""] if role == "input" else []):
                path = (role, key) if key else (role,)
                yield ".".join(path), _Slot(path, self._like_before(path))
        if any("fixture" in case for case in (self.case, *self._others)):
            yield "fixture", _Slot(("fixture",))
        outcomes = {}
        for key in self._keys(("expect", "output")) or [""]:
            path, dotted = ("expect", "output", *filter(None, [key])), f".{key}" if key else ""
            outcomes[dotted] = {fold(spell_pattern(value)) for value in self._values(path)}
            yield f"expected{dotted}", _Slot(path, self._with_numbers(cells.pattern, path), spell_pattern)
        for name, path in (("required", ("expect", "required")), ("forbidden", ("expect", "forbidden"))):
            yield name, _Slot(path, self._with_numbers(cells.calls, path), spell_calls)
        yield "reference", _Slot(("expect", "reference"))
        if self.case.get("never", "fail") == "fail" or isinstance(self.case["never"], dict):
            yield "never_calls", _Slot(path := ("never", "calls"), self._with_numbers(cells.calls, path), spell_calls)
            yield "never_says", _Slot(("never", "output"), partial(_read_banned, outcomes), spell_phrases)
            yield "critical", _Slot(("never",), lambda text: "fail" if cells.flag(text) else UNSET, lambda _: "yes")
        yield "why", _Slot(("why",))
        yield "tags", _Slot(("tags",), lambda text: read_tags(text, self.case.get("tags")), spell_tags)
        yield "endorsed_by", _Slot(("endorsed_by",))

    def _values(self, path: tuple[str, ...]) -> list[Any]:
        return [value for case in (self.case, *self._others) if (value := _at(case, path)) is not UNSET]

    def _keys(self, path: tuple[str, ...]) -> list[str]:
        """Those that get a field each: its own, or if it has no value there, those that most cases have."""

        def keys_of(value: Any) -> tuple[str, ...]:
            is_plain = isinstance(value, dict) and all(
                key and key.isprintable() and not is_operator(key) for key in value
            )
            return tuple(value) if is_plain else ()

        if (own := _at(self.case, path)) is not UNSET:
            return list(keys_of(own))
        return next((list(keys) for keys, _ in Counter(map(keys_of, self._values(path))).most_common(1)), [])

    def _choices(self, slot: _Slot) -> list[str]:
        if slot.path[0] != "fixture" and slot.path[:2] != ("expect", "output"):
            return []
        found = {value for value in self._values(slot.path) if isinstance(value, str)}
        return sorted(map(slot.spell, found)) if len(found) <= _MOST_CHOICES else []

    def _like_before(self, path: tuple[str, ...]) -> Callable[[str], Any]:
        """Text stays text, but where there was a number or a flag, one is read."""
        if not isinstance(next(iter(self._values(path)), ""), int | float):
            return str
        return lambda text: value if isinstance(value := json_in(text), int | float) else text

    def _with_numbers(self, read: Callable[[str], Any], path: tuple[str, ...]) -> Callable[[str], Any]:
        """A cell does not say whether 42 is a number. It is one under a key where the set has numbers."""

        def read_with_numbers(text: str) -> Any:
            own = _at(self.case, path)
            examples = self._values(path) if own in (UNSET, []) else [own]
            return _as_numbers(read(text), "", {key for value in examples for key in _number_keys(value, "")})

        return read_with_numbers

    def _text(self, slot: _Slot) -> str | None:
        """None if no text reads back as exactly its value."""
        value = _at(self.case, slot.path)
        if value is UNSET or (slot.path == ("never",) and value != "fail"):
            is_blocked = not isinstance(self.case.get("expect", {}), dict) and slot.path[0] == "expect"
            return None if is_blocked else ""
        if slot.path[0] in self._blanks:
            return ""
        for text in (slot.spell(value), as_json(value)):
            # A browser would change these two characters.
            if text.strip() and "\r" not in text and "\0" not in text:
                with suppress(CellError):
                    if digest(slot.read(text)) == digest(value):
                        return text
        return None

    def changed(self, changes: Mapping[str, str]) -> dict[str, Any]:
        """The case, given the new text of the fields that were changed. All else stays as it is."""
        case = self._read_rest(changes[REST]) if REST in changes else fresh(self._rest)
        for name, slot in self._slots.items():
            value = _at(self.case, slot.path) if self.fields[name].text else UNSET
            try:
                if name in changes:
                    is_cleared = not changes[name] or (name.startswith("expected") and says_any(changes[name]))
                    value = UNSET if is_cleared else slot.read(changes[name])
                if value is not UNSET:
                    _put(case, slot.path, value)
            except CellError as error:
                raise FieldError(name, str(error)) from None
        return in_usual_order(self._blanks | case)

    @staticmethod
    def _read_rest(text: str) -> dict[str, Any]:
        problems, rest = Problems(), None
        with problems.gathering():
            rest = yaml12.parse(f"{text}\n", "Line", problems)  # a form drops the last line break
        if problems or not isinstance(rest, dict | None):
            advice = "\n".join(problems).replace("Line:", "Line ") or "Write keys and values, as in `trials: 20`."
            raise FieldError(REST, advice)
        return rest or {}


def in_usual_order(case: dict[str, Any]) -> dict[str, Any]:
    return {key: case[key] for key in (*_ORDER, *WrittenCase.__struct_fields__, *case) if key in case}


def says_any(text: str) -> bool:
    return fold(text) == ANY_OUTPUT


def _at(value: Any, path: tuple[str, ...]) -> Any:
    for key in path:
        value = value.get(key, UNSET) if isinstance(value, dict) else UNSET
    return value


def _remove(mapping: dict[str, Any], path: tuple[str, ...]) -> None:
    """With the mappings that this leaves empty."""
    if path[1:]:
        _remove(mapping[path[0]], path[1:])
    if not path[1:] or not mapping[path[0]]:
        del mapping[path[0]]


def _put(mapping: Any, path: tuple[str, ...], value: Any) -> None:
    for key in path[:-1]:
        mapping = mapping.setdefault(key, {}) if isinstance(mapping, dict) else None
    if not isinstance(mapping, dict) or path[-1] in mapping:
        if path == ("never",):
            raise CellError("Tick this, or name what must never happen, but not both.")
        raise CellError(f"The YAML box sets `{'.'.join(path)}` too. Keep one of them.")
    mapping[path[-1]] = value


def _number_keys(value: Any, key: str) -> Iterator[str]:
    if isinstance(value, int | float):
        yield key
    for inner, item in value.items() if isinstance(value, dict) else ():
        yield from _number_keys(item, inner)
    for item in value if isinstance(value, list) else ():
        yield from _number_keys(item, key)


def _as_numbers(value: Any, key: str, number_keys: set[str]) -> Any:
    if isinstance(value, list):
        return [_as_numbers(item, key, number_keys) for item in value]
    if not isinstance(value, dict):
        return value
    if list(value) == ["$cell"] and key in number_keys:
        return number if isinstance(number := json_in(as_text(value["$cell"])), int | float) else value
    return {inner: _as_numbers(item, inner, number_keys) for inner, item in value.items()}


def _read_banned(outcomes: dict[str, set[str]], text: str) -> Any:
    def is_outcome(words: str) -> bool:
        return any(fold(words) in values for values in outcomes.values())

    phrases = [phrase for entry in cells.entries(text) for phrase in cells.phrases(entry, is_outcome)]
    return banned_output(outcomes, "", phrases)
