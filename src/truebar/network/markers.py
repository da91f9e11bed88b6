"""Markers in place of the secrets in a call's fields, and which calls a marker stands for."""

import os
import re
from collections.abc import Callable
from typing import Any

from truebar import redaction
from truebar.credentials import (
    is_credential,
    is_credential_in_request,
    is_placeholder,
    may_name_an_id,
    stands_in_for_a_secret,
)

SECRET = "[secret]"


def _each_text(value: Any, change: Callable[[str, str], str], key: str = "") -> Any:
    """`change` is given each text with the key that it stands under."""
    if isinstance(value, list):
        return [_each_text(item, change) for item in value]
    if isinstance(value, dict):
        return {name: _each_text(item, change, str(name)) for name, item in value.items()}
    return change(key, value) if key and isinstance(value, str) else value


def _is_an_id(key: str, text: str) -> bool:
    return may_name_an_id(key) and redaction.is_public(key, text)


def without_secrets(value: Any) -> Any:
    """Data with a marker for each text that stands under a key such as `access_token`."""
    return _each_text(
        value, lambda key, text: SECRET if is_credential(key, text) and not _is_an_id(key, text) else text
    )


def _is_secret_field(key: str, text: str) -> bool:
    return is_credential_in_request(key, text) and not _is_an_id(key, text)


def fields_without_secrets(fields: Any) -> Any:
    """Like `without_secrets`, for what a request asks."""
    return _each_text(fields, lambda key, text: SECRET if _is_secret_field(key, text) else text)


def secrets_in_fields(fields: Any) -> list[tuple[str, str]]:
    found = []

    def note(key: str, text: str) -> str:
        if _is_secret_field(key, text):
            found.append((key, text))
        return text

    _each_text(fields, note)
    return found


def fit_to_grade(fields: Any) -> Any:
    """Rules read the real values, which are hidden on storing. One that is too plain to be found again goes now."""

    def change(key: str, text: str) -> str:
        is_plain_secret = is_placeholder(text) and is_credential_in_request(key, text)
        return SECRET if is_plain_secret and not redaction.is_public(key, f'"{text}"') else text

    return _each_text(fields, change)


def stands_for(kept: Any, asked: Any, key: str = "") -> bool:
    """A marker stands only for what can be a key, or a call that was never recorded would get another's answer."""
    if isinstance(kept, dict) and isinstance(asked, dict):
        return kept.keys() == asked.keys() and all(stands_for(kept[name], asked[name], str(name)) for name in kept)
    if isinstance(kept, list) and isinstance(asked, list):
        return len(kept) == len(asked) and all(map(stands_for, kept, asked))
    if not (isinstance(kept, str) and isinstance(asked, str) and SECRET in kept):
        return bool(kept == asked)
    if kept == SECRET:
        return _can_be_a_key(asked, key)
    found = re.fullmatch("([^/]*)".join(map(re.escape, kept.split(SECRET))), asked)
    return found is not None and all(_can_be_a_key(value, "") for value in found.groups())


def _can_be_a_key(value: str, field: str) -> bool:
    if value == SECRET or stands_in_for_a_secret(value) or re.fullmatch(r"\d+(:|%3[Aa])[\w-]+", value):  # or a bot's
        return True
    if field and not may_name_an_id(field):
        return True
    return bool(field) and value in os.environ.values() and not redaction.is_public(field, f'"{value}"')
