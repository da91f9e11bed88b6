"""Telling a secret from an ordinary value: by a variable's name, a field's name, or the text around it."""

import re
from collections.abc import Iterator
from functools import lru_cache
from string import ascii_lowercase, ascii_uppercase

_SECRET_NAME = re.compile(
    r"(KEY|TOKEN|SECRET|PASSWORD|PASSWD|PASSPHRASE|CREDENTIAL|AUTHORIZATION|COOKIE)S?(_|\d|$)|(^|_)(PASS|PAT|AUTH)$|_PWD$"
    r"|WEBHOOK",
    re.IGNORECASE,
)
_NAMES_A_PLACE = re.compile(r"(?<!WEBHOOK)_(FILE|PATH|DIR|URL|URI|NAME|TYPE|SOCK)$|^GIT_CONFIG_", re.IGNORECASE)
_SURELY_SECRET = re.compile(r"secret|passw|passphrase|pwd|api|access|refresh|auth|private", re.IGNORECASE)
_SECRET_FIELD = re.compile(r"(^|[_.-])(key|apikey|token|secret|password|signature|sig|credential|authorization)$", re.I)
_SAYS_WHERE_TO_GO_ON = re.compile(r"page|next|cursor|continu|idempoten", re.IGNORECASE)
# Hiding a placeholder such as "none" or "postgres" would mangle ordinary text and protect nothing.
_PLACEHOLDER = re.compile(r".{0,7}|[a-z]{8,11}|\[secret.*|[$<{*].*", re.DOTALL)
_WORDS = re.compile(r"[A-Z]?[a-z]{1,14}([ _.:/-][A-Z]?[a-z]{1,14}|[A-Z][a-z]{2,14}){0,3}|[A-Z]{1,12}(_[A-Z]{1,12})*")

# As they stand in JSON, in a connection string or in an address. A quick search for the hints comes first.
_HINTS = (b"passw", b"pwd=", b"secret=", b"token=", b"key=", b"signature=")
_AS_HINTS = bytes.maketrans(ascii_uppercase.encode() + b"\\\"'", ascii_lowercase.encode() + b"===")
_IN_URL = re.compile(rb"""://[^/\s:@"\\]{0,100}:([^/\s@"\\]{1,500})@""")
_NAMED = re.compile(
    rb"""(passw(?:or)?d|pwd|secret|(?:access|refresh|auth|api|session)_?token|(?:api|access|account|private|secret)[_-]?key"""
    rb"""|signature(?==))(?:\\*["']: ?\\*["']|=\\*["']?)([^\s"'\\;&<>]{1,2000})""",
    re.IGNORECASE,
)


def is_placeholder(value: str) -> bool:
    return bool(_PLACEHOLDER.fullmatch(value))


def is_secret_variable(name: str, value: str) -> bool:
    """`PARTITION_KEY=customer_id` and `MAX_TOKENS=900` are settings."""
    if not _SECRET_NAME.search(name) or _NAMES_A_PLACE.search(name):
        return False
    if re.fullmatch(r"[\d.]{1,7}|true|false", value, re.IGNORECASE):
        return False
    return bool(_SURELY_SECRET.search(name)) or not _WORDS.fullmatch(value)


@lru_cache(1000)
def _is_secret_field(name: str) -> bool:
    spelt = re.sub(r"(?<=[a-z])(?=[A-Z])", "_", name)
    return bool(_SECRET_FIELD.search(spelt)) and not _SAYS_WHERE_TO_GO_ON.search(name)


def is_credential(field: str, value: str) -> bool:
    """For a header, a query or a body. A bare `key` is as often a ticket's."""
    return _is_secret_field(field) and (len(value) >= 20 or bool(_SURELY_SECRET.search(field)))


def credentials_in(data: bytes) -> Iterator[tuple[str, str]]:
    """The name and the value of each password in an address, and of each value that is labelled as a secret."""
    for found in _IN_URL.finditer(data) if b"@" in data else ():
        yield "password", found[1].decode(errors="replace")
    lower = data.translate(_AS_HINTS)
    for hint in _HINTS:
        at = lower.find(hint)
        while at >= 0:
            if near := _NAMED.search(data, max(at - 8, 0), at + 40):
                whole = _NAMED.match(data, near.start()) or near
                yield whole[1].decode().lower(), whole[2].decode(errors="replace")
            at = lower.find(hint, at + len(hint))
