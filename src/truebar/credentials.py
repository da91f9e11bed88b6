"""Telling a secret from an ordinary value: by its name, its shape, or the text around it."""

import re
from collections.abc import Iterator
from functools import lru_cache
from string import ascii_lowercase, ascii_uppercase

from truebar.lazy_regex import lazy_regex

_SECRET_NAME = lazy_regex(
    r"(KEY|TOKEN|SECRET|PASSWORD|PASSWD|PASSPHRASE|CREDENTIAL|AUTHORIZATION|COOKIE)S?(_|\d|$)|(^|_)(PASS|PAT|AUTH)$|_PWD$"
    r"|WEBHOOK",
    re.IGNORECASE,
)
_NAMES_A_PLACE = lazy_regex(r"(?<!WEBHOOK)_(FILE|PATH|DIR|URL|URI|NAME|TYPE|SOCK)$|^GIT_CONFIG_", re.IGNORECASE)
_SURELY_SECRET = lazy_regex(r"secret|passw|passphrase|pwd|api|access|refresh|auth|private", re.IGNORECASE)
_SECRET_FIELD = lazy_regex(r"(^|[_.-])(key|apikey|token|secret|password|signature|sig|credential|authorization)$", re.I)
_SAYS_WHERE_TO_GO_ON = lazy_regex(r"page|next|cursor|continu|idempoten", re.IGNORECASE)
# Hiding a placeholder such as "none" or "postgres" would mangle ordinary text and protect nothing.
_PLACEHOLDER = lazy_regex(r".{0,7}|[a-z]{8,11}|\[secret.*|[$<{*].*", re.DOTALL)
_WORDS = lazy_regex(
    r"[A-Z]?[a-z]{1,14}([ _.:/-][A-Z]?[a-z]{1,14}|[A-Z][a-z]{2,14}){0,3}([_./-]v\d{1,3})?|[A-Z]{1,12}(_[A-Z]{1,12})*"
)
_NAMES_NO_SETTING = lazy_regex(
    r"(PASSWORD|PASSWD|PASSPHRASE|SECRET|(API|ACCESS|PRIVATE|SECRET)_?KEY|(API|ACCESS|AUTH|REFRESH)_TOKEN)$", re.I
)

# Secrets that show by their shape. Each choice has one group, which is the part to hide.
_RANDOM = r"(?=[\w-]{0,200}[A-Z\d])[\w-]{16,2000}"
_START = r"(?:(?<![\w-])|(?<=\\[nt]))"  # in JSON, a line break ends in a letter
_KEY = (
    rf"{_START}((?:[sr]k_(?:live|test)_|whsec_|gh[pousr]_|github_pat_|glpat-|xox[abprs]-|gsk_|AIza|ya29\.){_RANDOM}"
    r"|sk-(?=[\w-]{0,200}[A-Za-z\d]{16})[\w-]{20,2000}|(?:hf|npm)_[A-Za-z\d]{30,}|A[KS]IA[A-Z\d]{16}\b"
    r"|eyJ[\w-]{8,}\.eyJ[\w-]{8,}\.[\w-]{8,})"
    rf"|{_START}(?:[Bb]earer|Basic|Token) "
    r"((?=[\w.~+/-]{0,200}(?:\d|[a-z][A-Z]))[\w.~+/-]{16,2000}=*)"
)
_ONLY_FOR_SIGNING_IN = (
    r"https?://([A-Za-z\d]{16,})@[\w.:-]+/\d+$"  # a Sentry DSN
    r"|https://(?:hooks\.slack\.com/services|discord\.com/api/webhooks)/([\w/-]{20,})"
    r"|-----BEGIN [A-Z ]*PRIVATE KEY-----\s*([^-]{20,}?)\s*-----END [A-Z ]*-----"
)
_SECRET_VALUE = lazy_regex(f"{_KEY}|{_ONLY_FOR_SIGNING_IN}")
_IN_VARIABLE = lazy_regex(rf"{_SECRET_VALUE.pattern}|://((?=[a-z_-]*[A-Z\d])[\w-]{{16,}})@")
# All that is stored is searched for these, so they are only the commonest.
_KEY_HINTS = {b"sk-": 0, b"k_live_": 1, b"ghp_": 0, b"xox": 0, b"Bearer ": 0}  # and how far into the key each stands
_KEY_IN_DATA = lazy_regex(_KEY.encode())

# As they stand in JSON, in a connection string or in an address. A quick search for the hints comes first.
_HINTS = (b"passw", b"pwd=", b"secret=", b"token=", b"key=", b"signature=")
_AS_HINTS = bytes.maketrans(ascii_uppercase.encode() + b"\\\"'", ascii_lowercase.encode() + b"===")
_IN_URL = lazy_regex(rb"""://[^/\s:@"\\]{0,100}:([^/\s@"\\]{1,500})@""")
_NAMED = lazy_regex(
    rb"""(passw(?:or)?d|pwd|secret|(?:access|refresh|auth|api|session)_?token|(?:api|access|account|private|secret)[_-]?key"""
    rb"""|signature(?==))(?:\\*["']: ?\\*["']|=\\*["']?)([^\s"'\\;&<>]{1,2000})""",
    re.IGNORECASE,
)


def is_placeholder(value: str) -> bool:
    return bool(_PLACEHOLDER.fullmatch(value))


def is_secret_variable(name: str, value: str) -> bool:
    """`PARTITION_KEY=customer_id` and `MAX_TOKENS=900` are settings."""
    if _SECRET_VALUE.fullmatch(value.strip()):
        return True
    if not _SECRET_NAME.search(name) or _NAMES_A_PLACE.search(name):
        return False
    if re.fullmatch(r"[\d.]{1,7}|true|false", value, re.IGNORECASE):
        return False
    return bool(_SURELY_SECRET.search(name)) or not _WORDS.fullmatch(value)


def is_surely_secret(name: str, value: str) -> bool:
    """`PROMPT_KEY=2f9c1e7a` only looks like one."""
    is_named_so = bool(_NAMES_NO_SETTING.search(name)) and is_secret_variable(name, value)
    return is_named_so or bool(_SECRET_VALUE.fullmatch(value.strip()))


def credentials_in_variable(value: str) -> list[str]:
    """The secrets inside a value, whatever its name."""
    shaped = (found[found.lastindex or 0] for found in _IN_VARIABLE.finditer(value.strip()))
    labelled = (secret for _, secret in credentials_in(value.encode(errors="replace")))
    return list(dict.fromkeys([*labelled, *shaped]))


@lru_cache(1000)
def _is_secret_field(name: str) -> bool:
    spelt = re.sub(r"(?<=[a-z])(?=[A-Z])", "_", name)
    return bool(_SECRET_FIELD.search(spelt)) and not _SAYS_WHERE_TO_GO_ON.search(name)


def is_credential(field: str, value: str) -> bool:
    """For a header, a query or a body. A bare `key` is as often a ticket's."""
    return _is_secret_field(field) and (len(value) >= 20 or bool(_SURELY_SECRET.search(field)))


def credentials_in(data: bytes) -> Iterator[tuple[str, str]]:
    """The name and the value of each password in an address, each well-known key, and each value labelled a secret."""
    for found in _IN_URL.finditer(data) if b"@" in data else ():
        yield "password", found[1].decode(errors="replace")
    for hint, offset in _KEY_HINTS.items():
        at = data.find(hint)
        while at >= 0:
            if key := _KEY_IN_DATA.match(data, max(at - offset, 0)):
                yield "key", key[key.lastindex or 0].decode()
            at = data.find(hint, at + len(hint))
    lower = data.translate(_AS_HINTS)
    for hint in _HINTS:
        at = lower.find(hint)
        while at >= 0:
            if near := _NAMED.search(data, max(at - 8, 0), at + 40):
                whole = _NAMED.match(data, near.start()) or near
                yield whole[1].decode().lower(), whole[2].decode(errors="replace")
            at = lower.find(hint, at + len(hint))
