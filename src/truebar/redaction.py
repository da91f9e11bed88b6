"""Keeping secrets out of what is stored, printed or sent to a judge."""

import os
import re
import threading
from collections.abc import Callable, Iterable, Iterator
from enum import Enum
from functools import cache
from itertools import chain, count
from typing import Any, Literal, TypeVar, get_origin
from urllib.parse import quote, quote_plus, unquote, unquote_plus

import msgspec

from truebar.credentials import (
    credentials_in,
    credentials_in_addresses,
    credentials_in_variable,
    is_placeholder,
    is_secret_variable,
    may_be_a_setting,
    may_name_an_id,
)
from truebar.lazy_regex import lazy_regex
from truebar.types import VERBATIM

T = TypeVar("T")

MARKER = lazy_regex(r"\[secret:(\w+)\]")
_MOST_SENT, _MOST_SPOTTED = 250, 100  # a new token for each trial would otherwise slow every write


def _spellings(secret: str) -> set[str]:
    """As it is, and as an error may quote it: in a repr, in JSON or in a URL."""
    quoted = {quote(secret), quote(secret, safe=""), quote_plus(secret), unquote(secret), unquote_plus(secret)}
    return {secret, repr(secret)[1:-1], msgspec.json.encode(secret).decode()[1:-1], *quoted}


def _secrets_among(variables: Iterable[tuple[str, str]], declared: set[str]) -> Iterator[tuple[str, str]]:
    for name, value in variables:
        text = value.strip().encode(errors="replace").decode()
        whole = [text.removeprefix("Bearer ")] if name in declared or is_secret_variable(name, value) else []
        for number, secret in enumerate(dict.fromkeys([*whole, *credentials_in_variable(text)]), 1):
            if not is_placeholder(secret):
                yield (name if number == 1 else f"{name}_part{number}"), secret


class _Secrets:
    """Beside those of variables, some were `sent` in requests, and some were `spotted` in text."""

    def __init__(self) -> None:
        self.declared: set[str] = set()
        self.from_files: dict[str, str] = {}
        self.sent: dict[str, str] = {}
        self.spotted: dict[str, str] = {}
        self.answers: set[bytes] = set()
        self.public: Callable[[], bytes] = bytes
        self.by_name: dict[str, str] = {}
        self.by_spelling: dict[str, str] = {}
        self.encoded: dict[bytes, str] = {}
        self.environment_size = -1
        self.lock = threading.RLock()
        self.numbers = count(2)

    def scan(self) -> None:
        with self.lock:
            environment = dict(os.environ)
            self.by_name, self.by_spelling, self.encoded = {}, {}, {}
            for name, secret in _secrets_among([*environment.items(), *self.from_files.items()], self.declared):
                self.add(name, secret)
            for secret, name in (self.spotted | self.sent).items():
                self.add(name, secret)
            self.environment_size = len(environment)

    def add(self, name: str, secret: str) -> str:
        if secret in self.by_spelling:
            self.by_name.setdefault(name, secret)
            return name
        names = chain([name], (f"{name}_{number}" for number in self.numbers))
        name = next(free for free in names if free not in self.by_name)
        self.by_name[name] = secret
        for spelling in _spellings(secret):
            self.by_spelling[spelling] = self.encoded[msgspec.json.encode(spelling)[1:-1]] = name
        return name

    def learn(self, found: Iterable[tuple[str, str]], known: dict[str, str], most: int) -> None:
        """The oldest are forgotten first, and never one of those just `found`, however many they are."""
        for number, (name, secret) in enumerate(found):
            if number == 0 and len(known) >= 2 * most:
                for old in list(known)[:-most]:
                    del known[old]
                self.scan()
            if earlier := self.current().by_spelling.get(secret):
                if secret in self.sent or secret in self.spotted:
                    known[secret] = known.pop(secret, earlier)
            elif not (is_placeholder(secret) or is_public(name, secret)):
                known[secret] = self.add(re.sub(r"\W", "_", name), secret)

    def current(self) -> "_Secrets":
        # An agent may load a .env file at any time.
        if len(os.environ) != self.environment_size:
            self.scan()
        return self


_secrets = _Secrets()


def watch(*variables: str) -> None:
    """Read the environment afresh, and treat these variables as secret whatever their names."""
    _secrets.declared.update(variables)
    _secrets.scan()


def watch_file(variables: dict[str, str]) -> None:
    """The variables of a .env file, which an agent may read without putting them into the environment."""
    _secrets.from_files |= variables
    _secrets.scan()


def begin_suite(own_data: Callable[[], bytes]) -> None:
    """What stands in a suite's own files is committed with them, and so is no secret."""
    _secrets.public, _secrets.sent, _secrets.spotted, _secrets.answers = cache(own_data), {}, {}, set()
    _secrets.scan()


def note_answer(recorded: bytes) -> None:
    """What a recorded answer shows is committed too, such as the id to ask for next."""
    with _secrets.lock:
        _secrets.answers.add(recorded)


def is_public(name: str, value: str) -> bool:
    spellings = {value.encode(errors="replace"), unquote(value).encode(errors="replace")}
    with _secrets.lock:
        texts = [_secrets.public(), *(_secrets.answers if may_name_an_id(name) else ())]
    return any(spelling in text for text in texts for spelling in spellings)


def is_secret(variable: str, value: str) -> bool:
    """Whether an identity leaves it out. In doubt it counts, or a sign-off would outlive a changed setting."""
    if variable in _secrets.declared:
        return True
    return is_secret_variable(variable, value) and not may_be_a_setting(variable, value)


def learn(sent: Iterable[tuple[str, str]]) -> None:
    """The names and values of the secrets that a request carried."""
    with _secrets.lock:
        _secrets.learn(sent, _secrets.sent, _MOST_SENT)


def learn_from_error(text: str) -> None:
    """An error quotes the address that failed, which Truebar may not have seen go out."""
    learn(credentials_in_addresses(text))


def may_hold_a_secret(data: bytes) -> bool:
    """For JSON. Secrets that are found by what surrounds them are learned."""
    found = list(credentials_in(data))
    with _secrets.lock:
        _secrets.learn(found, _secrets.spotted, _MOST_SPOTTED)
        return any(secret in data for secret in _secrets.current().encoded)


def hide(text: str) -> str:
    with _secrets.lock:
        found = [item for item in _secrets.current().by_spelling.items() if item[0] in text]
    for secret, name in sorted(found, key=lambda item: -len(item[0])):
        text = text.replace(secret, f"[secret:{name}]")
    return text


def hidden(record: T) -> T:
    """A copy of the record with a marker in place of each secret in users' values."""
    changed: T = each_text(record, hide)
    return changed


def nameless(record: T) -> T:
    """Like `hidden`, with the same marker on every machine."""
    changed: T = each_text(record, lambda text: MARKER.sub("[secret]", hide(text)))
    return changed


def encode(record: Any) -> bytes:
    """The record as JSON, with a marker in place of each secret in users' values."""
    data = msgspec.json.encode(record)
    with _secrets.lock:  # so that none is forgotten between finding and hiding
        return msgspec.json.encode(hidden(record)) if may_hold_a_secret(data) else data


def restore(record: T) -> tuple[T, list[str]]:
    """Put secrets back for grading. Also names those that this environment lacks."""
    data = msgspec.json.encode(record)
    if b"[secret:" not in data:
        return record, []
    known = dict(_secrets.current().by_name)
    lacking = sorted(set(MARKER.findall(data.decode())) - set(known))

    def put_back(text: str) -> str:
        return MARKER.sub(lambda marker: known.get(marker[1], marker[0]), text)

    return each_text(record, put_back), lacking


def each_text(value: Any, change: Callable[[str], str]) -> Any:
    """Follows the types, so that the names of fields, and the words that Truebar itself put there, never change."""
    if isinstance(value, Enum):
        return value
    if isinstance(value, str):
        return change(value)
    if isinstance(value, list):
        return [each_text(item, change) for item in value]
    if isinstance(value, tuple):
        return tuple(each_text(item, change) for item in value)
    if isinstance(value, dict):
        return {each_text(key, change): each_text(item, change) for key, item in value.items()}
    if isinstance(value, msgspec.Struct):
        changed = {name: each_text(getattr(value, name), change) for name in _users_fields(type(value))}
        return msgspec.structs.replace(value, **changed)
    return value


@cache
def _users_fields(struct: type) -> list[str]:
    return [field.name for field in msgspec.structs.fields(struct) if not is_verbatim(field.type)]


def is_verbatim(annotation: Any) -> bool:
    """Whether a field with this type can hold only Truebar's own words."""
    return get_origin(annotation) is Literal or VERBATIM in getattr(annotation, "__metadata__", ())
