"""Telling a secret from an ordinary value: by its name, its shape, or the text around it."""

import re
from collections.abc import Iterator
from functools import lru_cache
from string import ascii_lowercase, ascii_uppercase
from urllib.parse import unquote

from truebar.lazy_regex import lazy_regex

_SECRET_NAME = lazy_regex(
    r"(KEY|TOKEN|SECRET|PASSWORD|PASSWD|PASSPHRASE|CREDENTIAL|AUTHORIZATION|COOKIE)S?(_|\d|$)|(^|_)(PASS|PAT|AUTH)$|_PWD$"
    r"|WEBHOOK",
    re.IGNORECASE,
)
_NAMES_A_PLACE = lazy_regex(r"(?<!WEBHOOK)_(FILE|PATH|DIR|URL|URI|NAME|TYPE|SOCK)$|^GIT_CONFIG_", re.IGNORECASE)
_SURELY_SECRET = lazy_regex(
    r"secret|passw|passphrase|pwd|api|access|refresh|auth(?!ors?(?![a-z]))|private", re.IGNORECASE
)
_SECRET_FIELD = lazy_regex(r"(^|[_.-])(key|apikey|token|secret|password|signature|sig|credential|authorization)$", re.I)
_NAMES_AN_ID = lazy_regex(
    r"page|next|cursor|continu|idempoten|^(sync|delta|\$?skip|resumption|resume|scroll|start|end|after|before|last|prev"
    r"|partition|row|sort|range|object|file|cache|issue|order|item|record|primary|foreign|dedupe?)[\w.-]{0,12}(key|token)$",
    re.IGNORECASE,
)
# Names that only a request gives to a credential. In an answer, `auth` or `code` is ordinary data.
_SECRET_PARAMETER = lazy_regex(
    r"\w{0,20}((api|access|auth|app|secret|subscription|license|consumer)key|(api|access|auth|ws|session)token|secret)"
    r"|(aws|oss)?access_?(key_?)?id|googleaccessid|auth|jwt|bearer|pwd|passwd|jsessionid|phpsessid|ak",
    re.IGNORECASE,
)
# Each of these is an id in other APIs, so the value must have the credential's own shape too.
_SHAPED_PARAMETER = lazy_regex(
    r"(?i:app_?id)=([a-f\d]{32}|(?=.*[A-Z])(?=.*\d)[A-Z\d]{6}-?[A-Z\d]{4}([A-Z\d]{6})?|(?=.*\d)[A-Za-z\d]{20,})"
    r"|(?i:sig|sign|hmac|api_sig)=(?=.*\d)[\w+/ =-]{12,}|(?i:code|tk|sk)=(?=.*[a-z])(?=.*[A-Z])[\w+/ -]{30,}=*"
)
_IN_QUERY = lazy_regex(r"""(?:[?&;]|\\u0026)([\w.$-]{1,40})=([^\s&#;"'\\<>()\[\]{},]{0,1999}[\w=%/+-])""")
_IN_PATH = lazy_regex(
    r"/bot(\d+(?::|%3[Aa])[\w-]{30,})"  # Telegram
    r"|/(?:services/T[A-Z\d]+/B[A-Z\d]+|api/(?:v\d+/)?webhooks/\d+|IncomingWebhook|bot/v2/hook|with/key"
    r"|(?i:api[_-]?key|(?:access|auth|api)[_-]?token))/((?=[a-z_-]*[A-Z\d])[\w-]{16,})"
    r"|/(?:key|token)/(?!0x)((?=[\w-]*[a-z])(?=[\w-]*[A-Z])(?=[\w-]*\d)[\w-]{20,})"
    r"|\.(?:(?:infura\.io|alchemy\.com|alchemyapi\.io|exchangerate-api\.com)/v\d|quiknode\.pro|pirateweather\.net/forecast"
    r"|zapier\.com/hooks/catch/\d+(?=/)|make\.com|bitrix24\.\w+/rest/\d+)/((?=[a-z_-]*[A-Z\d])[\w-]{6,})"
)
_STANDS_IN = lazy_regex(r"(^|[\W_])(test|dummy|fake|placeholder|changeme|unused|none|null|ci|x+)([\W_\d]|$)", re.I)
_WORD = lazy_regex(
    r"([a-z]{1,14}|[A-Z][a-z]{2,14})([A-Z][a-z]{2,14})*\d{0,2}|To|Of|In|An|\d+|[a-z\d]{1,4}|[A-Z\d]{1,4}|[A-Z]{1,12}"
)
_FILE_OR_WALLET = lazy_regex(r"[^?]+/[^/?]+\.[a-z][a-z\d]{1,6}|0x[a-fA-F\d]{40}")
# Hiding a placeholder such as "none" or "postgres" would mangle ordinary text and protect nothing.
_PLACEHOLDER = lazy_regex(r".{0,7}|[a-z]{8,11}|YOUR_[A-Z_]+|\[secret.*|[$<{*].*", re.DOTALL)
_WORDS = lazy_regex(
    r"[A-Z]?[a-z]{1,14}([ _.:/-][A-Z]?[a-z]{1,14}|[A-Z][a-z]{2,14}){0,3}([_./-]v\d{1,3})?|[A-Z]{1,12}(_[A-Z]{1,12})*"
)
_NAMES_NO_SETTING = lazy_regex(
    r"(PASSWORD|PASSWD|PASSPHRASE|SECRET|(API|ACCESS|PRIVATE|SECRET)_?KEY|(API|ACCESS|AUTH|REFRESH)_TOKEN)$", re.I
)
# The last word says what a variable holds: TOKEN_LIMIT is a limit, and RATE_LIMIT_TOKEN is a token.
_NAMES_A_SETTING = lazy_regex(
    r"_(LIMITS?|MAX|MIN|BUDGET|CAP|QUOTA|COUNT|SIZE|LEN|LENGTH|TTL|TIMEOUT|EXPIRY|LIFETIME|MS|SECONDS|MINUTES|HOURS|DAYS|RATE"
    r"|PRICE|COST|THRESHOLD|WINDOW|MODE|MODEL|STRATEGY|POLICY|FORMAT|ENCODING|ALGORITHM|PREFIX|FIELD|COLUMN|VERSION|SCOPES?"
    r"|REGION|ENABLED|PER_[A-Z]+)$|(^|_)(MAX|MIN|NUM|TOTAL|INPUT|OUTPUT|CONTEXT|THINKING|BUDGET)_(\w+_)?TOKENS$"
    r"|(^|_)(MODEL|DEPLOYMENT|PROJECT|INDEX|COLLECTION|FLAG|FEATURE)_KEYS?$|(^|_)(STOP|EOS|BOS|PAD|SEP)_TOKENS?$",
    re.IGNORECASE,
)
_NAMES_WHAT_TO_LOOK_UP = lazy_regex(
    r"(^|_)(PROMPT|TEMPLATE|CACHE|PARTITION|SORT|OBJECT|FILE|DOC|DOCUMENT|DATASET|EXPERIMENT|VARIANT)_KEYS?$", re.I
)
_MODEL = lazy_regex(r"(?i)(^|[/.:])(gpt|o\d|claude|gemini|gemma|llama|mistral|mixtral|qwen|deepseek|grok)[\d.]*-")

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
_ADDRESS = lazy_regex(rb"""/[^\s"'<>\\]{16,}""")
_IN_URL = lazy_regex(rb"""://[^/\s:@"\\]{0,100}:([^/\s@"\\]{1,500})@""")
_NAMED = lazy_regex(
    rb"""(passw(?:or)?d|pwd|secret|(?:access|refresh|auth|api|session)_?token|(?:api|access|account|private|secret)[_-]?key"""
    rb"""|signature(?==))(?:\\*["']: ?\\*["']|=\\*["']?)([^\s"'\\;&<>]{1,2000})""",
    re.IGNORECASE,
)


def is_placeholder(value: str) -> bool:
    return bool(_PLACEHOLDER.fullmatch(value))


def stands_in_for_a_secret(value: str) -> bool:
    """Such as `dummy` or `test-key-1`, where there is no real one."""
    return not value or bool(_STANDS_IN.search(value))


def _reads_as_words(value: str) -> bool:
    """As `gpt-4o-2024-08-06` and `ORD-2027-000123` do, and no generated key."""
    parts = re.findall(r"[A-Za-z\d]+", value)
    has_a_word = len(value) < 12 or all(map(str.isdigit, parts)) or re.search(r"[a-z]{3}|[A-Z]{3}", value)
    return all(map(_WORD.fullmatch, parts)) and bool(has_a_word) and not re.search(r"(?i)secret|passw", value)


def is_secret_variable(name: str, value: str) -> bool:
    """`PARTITION_KEY=customer_id`, `TOKEN_LIMIT=10000000` and `MODEL_KEY=gpt-4o` are settings."""
    if _SECRET_VALUE.fullmatch(value.strip()):
        return True
    if name.upper().endswith("APPID"):
        return bool(_SHAPED_PARAMETER.fullmatch(f"appid={value}"))
    if not _SECRET_NAME.search(name) or _NAMES_A_PLACE.search(name):
        return False
    if re.fullmatch(r"[\d.]{1,7}|true|false", value, re.IGNORECASE):
        return False
    is_named_so = bool(_SURELY_SECRET.search(name))
    if name.upper().endswith("KEY") and not is_named_so and _MODEL.search(value):
        return False
    if _NAMES_A_SETTING.search(name) or _NAMES_WHAT_TO_LOOK_UP.search(name):
        is_short_hash = re.fullmatch(r"[a-f\d]{7,12}", value)
        return not (is_short_hash or _reads_as_words(value)) or bool(re.search(r"(?i)(secret|private)\w*_key", name))
    return is_named_so or not _WORDS.fullmatch(value)


def may_be_a_setting(name: str, value: str) -> bool:
    """For what is taken for a secret: `CACHE_KEY=<a hash>` and `ROUTE_KEY=west-2027` are hidden, and still count."""
    if re.search(r"(?i)TOKEN(S|_[A-Z])", name) and re.fullmatch(r"[\d_,.]+", value):
        return True
    if _SURELY_SECRET.search(name) or _SECRET_VALUE.fullmatch(value.strip()) or not re.search(r"(?i)KEYS?$", name):
        return False
    if _NAMES_WHAT_TO_LOOK_UP.search(name) or _FILE_OR_WALLET.fullmatch(value):
        return True
    words = re.findall(r"(?<![A-Za-z\d])[a-z]{2,}(?![A-Za-z\d])", value)
    if _NAMES_A_SETTING.search(name) and len(words) > 2:  # an id with a generated part, such as an ARN
        return True
    return bool(words) and _reads_as_words(value) and not stands_in_for_a_secret(value)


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
    return bool(_SECRET_FIELD.search(spelt)) and not _NAMES_AN_ID.search(name)


def is_credential(field: str, value: str) -> bool:
    """For a header, a query or a body. A bare `key` is as often a ticket's, and a `signature` a letter's."""
    if not _is_secret_field(field):
        return False
    if _SURELY_SECRET.search(field):
        return True
    is_ordinary = _FILE_OR_WALLET.fullmatch(value) or (not field.lower().endswith("token") and _reads_as_words(value))
    return len(value) >= 20 and not is_ordinary


def is_credential_in_request(field: str, value: str) -> bool:
    """For a field of a query or a form, where APIs have more names for one."""
    if _SECRET_PARAMETER.fullmatch(field):
        return len(value) >= 8 and (not _reads_as_words(value) or bool(re.search(r"(?i)key|token|secret|^p", field)))
    return is_credential(field, value) or bool(_SHAPED_PARAMETER.fullmatch(f"{field}={value}"))


def may_name_an_id(field: str) -> bool:
    """As `key`, `token` and `appid` may, where `api_key` does not."""
    return not (_SURELY_SECRET.search(field) or _SECRET_PARAMETER.fullmatch(field))


def credentials_in_addresses(text: str) -> Iterator[tuple[str, str]]:
    """The name and the value, as it is spelt there, of each credential in a path or a query."""
    for found in _IN_PATH.finditer(text):
        if not _reads_as_words(token := found[found.lastindex or 0]):  # as the title of a page about keys does
            yield "token", token
    for name, value in _IN_QUERY.findall(text) if "=" in text else ():
        if is_credential_in_request(name, unquote(value)):
            yield name, value


def _surely_in_addresses(data: bytes) -> Iterator[tuple[str, str]]:
    """A link that is only mentioned keeps its bare `key`, `token` or `code`, which is as often a page's."""
    for found in _ADDRESS.findall(data.replace(rb"\\u0026", b"&")) if b"/" in data else ():
        address = found[:8000].decode(errors="replace")  # what is longer is an image
        for name, value in credentials_in_addresses(address):
            if _WORDS.fullmatch(value):  # YOUR_API_KEY
                continue
            is_in_path = f"{name}={value}" not in address
            if is_in_path or not may_name_an_id(name) or re.search(r"(?i)sig|hmac|app_?id", name):
                yield name, value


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
    yield from _surely_in_addresses(data)
    lower = data.translate(_AS_HINTS)
    for hint in _HINTS:
        at = lower.find(hint)
        while at >= 0:
            if near := _NAMED.search(data, max(at - 8, 0), at + 40):
                whole = _NAMED.match(data, near.start()) or near
                yield whole[1].decode().lower(), whole[2].decode(errors="replace")
            at = lower.find(hint, at + len(hint))
