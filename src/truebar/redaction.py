"""Keeping the environment's secrets out of what is stored, printed or sent to a judge."""

import os
import re
import threading
from collections.abc import Callable
from enum import Enum
from functools import cache
from itertools import chain, count
from typing import Any, Literal, TypeVar, get_origin
from urllib.parse import quote, quote_plus

import msgspec

from truebar.types import VERBATIM

T = TypeVar("T")

_SECRET_NAME = re.compile(
    r"(KEY|TOKEN|SECRET|PASSWORD|PASSWD|PASSPHRASE|CREDENTIAL|AUTHORIZATION|COOKIE)S?(_|\d|$)|(^|_)(PASS|PAT|AUTH)$|_PWD$",
    re.IGNORECASE,
)
_NAMES_A_PLACE = re.compile(r"_(FILE|PATH|DIR|URL|URI|NAME|TYPE|SOCK)$|^GIT_CONFIG_", re.IGNORECASE)
_URL_PASSWORD = re.compile(r"://[^/\s:@]*:([^/\s@]+)@")
_MARKER = re.compile(r"\[secret:(\w+)\]")
# Hiding a placeholder such as "none" or "postgres" would mangle ordinary text and protect nothing.
_PLACEHOLDER = re.compile(r".{0,7}|[a-z]{8,11}", re.DOTALL)
_MOST_SEEN = 500


def _spellings(secret: str) -> set[str]:
    """As it is, and as an error may quote it: in a repr, in JSON or in a URL."""
    quoted = {quote(secret), quote(secret, safe=""), quote_plus(secret)}
    return {secret, repr(secret)[1:-1], msgspec.json.encode(secret).decode()[1:-1], *quoted}


class _Secrets:
    def __init__(self) -> None:
        self.declared: set[str] = set()
        self.seen: dict[str, str] = {}  # the name of each that was found outside the environment
        self.by_name: dict[str, str] = {}
        self.by_spelling: dict[str, str] = {}
        self.encoded: list[bytes] = []
        self.environment_size = -1

    def scan(self) -> None:
        environment = dict(os.environ)
        found = {}
        for name, value in environment.items():
            if (
                name in self.declared
                or "WEBHOOK" in name
                or (_SECRET_NAME.search(name) and not _NAMES_A_PLACE.search(name))
            ):
                secret = value.strip().removeprefix("Bearer ")
            else:
                secret = password[1] if (password := _URL_PASSWORD.search(value)) else ""
            if not _PLACEHOLDER.fullmatch(secret):
                found[name] = secret.encode(errors="replace").decode()
        found = {name: secret for secret, name in list(self.seen.items())} | found
        self.by_name = found
        spellings = {spelling: name for name, secret in found.items() for spelling in _spellings(secret)}
        self.by_spelling = dict(sorted(spellings.items(), key=lambda item: -len(item[0])))
        self.encoded = [msgspec.json.encode(spelling)[1:-1] for spelling in spellings]
        self.environment_size = len(environment)

    def current(self) -> "_Secrets":
        # An agent may load a .env file at any time.
        if len(os.environ) != self.environment_size:
            self.scan()
        return self


_secrets, _lock, _numbers = _Secrets(), threading.Lock(), count(2)


def watch(*variables: str) -> None:
    """Read the environment afresh, and treat these variables as secret whatever their names."""
    _secrets.declared.update(variables)
    _secrets.scan()


def learn(name: str, secret: str) -> None:
    """A secret that is not in the environment, such as one that a request carried."""
    if secret in _secrets.seen or secret in _secrets.current().by_spelling or _PLACEHOLDER.fullmatch(secret):
        return
    with _lock:
        name = re.sub(r"\W", "_", name)
        names = chain([name], (f"{name}_{number}" for number in _numbers))
        _secrets.seen[secret] = next(name for name in names if name not in _secrets.by_name)
        if len(_secrets.seen) > _MOST_SEEN:  # a token for each request would otherwise slow every write
            del _secrets.seen[next(iter(_secrets.seen))]
        _secrets.scan()


def hide(text: str) -> str:
    for secret, name in _secrets.current().by_spelling.items():
        text = text.replace(secret, f"[secret:{name}]")
    return text


def hidden(record: T) -> T:
    """A copy of the record with a marker in place of each secret in users' values."""
    changed: T = _each_text(record, hide)
    return changed


def encode(record: Any) -> bytes:
    """The record as JSON, with a marker in place of each secret in users' values."""
    data = msgspec.json.encode(record)
    for secret in _secrets.current().encoded:
        if secret in data:
            return msgspec.json.encode(hidden(record))
    return data


def encode_all(records: list[Any]) -> list[bytes]:
    """Like `encode`, with one search for the whole list."""
    encoded = list(map(msgspec.json.encode, records))
    secrets = _secrets.current().encoded
    joined = b"".join(encoded) if secrets else b""
    return list(map(encode, records)) if any(secret in joined for secret in secrets) else encoded


def restore(record: T) -> tuple[T, list[str]]:
    """Put secrets back for grading. Also names those that this environment lacks."""
    data = msgspec.json.encode(record)
    if b"[secret:" not in data:
        return record, []
    known = _secrets.current().by_name
    lacking = sorted(set(_MARKER.findall(data.decode())) - set(known))

    def put_back(text: str) -> str:
        return _MARKER.sub(lambda marker: known.get(marker[1], marker[0]), text)

    return _each_text(record, put_back), lacking


def _each_text(value: Any, change: Callable[[str], str]) -> Any:
    """Follows the types, so that the names of fields, and the words that Truebar itself put there, never change."""
    if isinstance(value, Enum):
        return value
    if isinstance(value, str):
        return change(value)
    if isinstance(value, list):
        return [_each_text(item, change) for item in value]
    if isinstance(value, tuple):
        return tuple(_each_text(item, change) for item in value)
    if isinstance(value, dict):
        return {_each_text(key, change): _each_text(item, change) for key, item in value.items()}
    if isinstance(value, msgspec.Struct):
        changed = {name: _each_text(getattr(value, name), change) for name in _users_fields(type(value))}
        return msgspec.structs.replace(value, **changed)
    return value


@cache
def _users_fields(struct: type) -> list[str]:
    return [field.name for field in msgspec.structs.fields(struct) if not is_verbatim(field.type)]


def is_verbatim(annotation: Any) -> bool:
    """Whether a field with this type can hold only Truebar's own words."""
    return get_origin(annotation) is Literal or VERBATIM in getattr(annotation, "__metadata__", ())
