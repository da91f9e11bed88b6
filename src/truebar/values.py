"""JSON values: making, copying and fingerprinting them."""

import marshal
import os.path
import re
import unicodedata
from collections.abc import Iterator, Mapping
from hashlib import sha256
from typing import Any

import msgspec

from truebar import limits
from truebar.lazy_regex import lazy_regex

KeyPath = tuple[str | int, ...]

_CONTAINERS = (list, dict)  # `list | dict` would be built anew at each use
_THOUGHTS = lazy_regex(r"\s*<(think|thinking|thought)>(.*?)(?:</\1>\s*|\Z)", re.DOTALL)
_FENCE = lazy_regex(r"```[a-zA-Z]*\s*(.*)```", re.DOTALL)


def _convert(value: Any) -> Any:
    if hasattr(value, "model_dump"):
        try:  # as Python values first, which keeps a Decimal a number
            return msgspec.Raw(encode(value.model_dump()))
        except TypeError:
            return value.model_dump(mode="json")
    if hasattr(value, "tolist"):
        return value.tolist()
    if isinstance(value, Mapping):
        return dict(value)
    for base in (str, int, float):
        if isinstance(value, base):
            return base(value)
    raise TypeError(f"a {type(value).__name__} is not JSON")


def _convert_or_repr(value: Any) -> Any:
    try:
        return _convert(value)
    except TypeError:
        return repr(value)


encode = msgspec.json.Encoder(enc_hook=_convert, decimal_format="number").encode
_encode_anything = msgspec.json.Encoder(enc_hook=_convert_or_repr, decimal_format="number").encode
_encode_sorted = msgspec.json.Encoder(order="deterministic").encode
# Before msgspec 0.21, its own errors are not ValueErrors.
NOT_JSON = (msgspec.MsgspecError, TypeError, ValueError, RecursionError, OverflowError)


def plain(value: Any) -> Any:
    """The value as it will read once stored, so that grading now and later agree. Raises NOT_JSON."""
    if _is_plain_scalar(value):
        return value
    return _decode_within_limits(encode(value))


def as_data(record: Any) -> Any:
    """One of Truebar's own records as dicts and lists."""
    return msgspec.json.decode(encode(record))


def snapshot(value: Any) -> Any:
    """Like `plain`, but what is not JSON is kept as text."""
    if _is_plain_scalar(value):
        return value
    try:
        return _decode_within_limits(_encode_anything(value))
    except NOT_JSON as error:
        return f"(not recorded: {storable(str(error))})"


def _is_plain_scalar(value: Any) -> bool:
    """The commonest values, which JSON would give back as they are."""
    if type(value) is str:
        return len(value) < 10_000 and value.isascii()
    return type(value) is int and -(2**63) < value < 2**63


def _decode_within_limits(data: bytes) -> Any:
    if len(data) > limits.OUTPUT_BYTES:
        raise ValueError(f"it is larger than the limit of {limits.OUTPUT_BYTES // limits.MEGABYTE} MB")
    value = msgspec.json.decode(data)
    if len(data) > 2 * limits.NESTING and data.count(b"[") + data.count(b"{") > limits.NESTING and too_deep(value):
        raise ValueError(f"it nests deeper than the limit of {limits.NESTING} levels")
    return value


def too_deep(value: Any) -> bool:
    level = [value]
    for _ in range(limits.NESTING + 1):
        level = [
            child
            for parent in level
            if isinstance(parent, _CONTAINERS)
            for child in (parent.values() if isinstance(parent, dict) else parent)
            if isinstance(child, _CONTAINERS)
        ]
        if not level:
            return False
    return True


def json_in(text: str) -> Any:
    """The data in text that is wholly JSON, fenced or not; else UNSET."""
    try:
        value = msgspec.json.decode(unfenced(text))
    except NOT_JSON:
        return msgspec.UNSET
    return msgspec.UNSET if too_deep(value) else value


def unfenced(text: str) -> str:
    text = text.strip()
    return fenced[1] if (fenced := _FENCE.fullmatch(text)) else text


def fresh(value: Any) -> Any:
    """A copy that shares nothing with the original."""
    return marshal.loads(marshal.dumps(value)) if isinstance(value, _CONTAINERS) else value


def digest(value: Any) -> str:
    """A fingerprint of content: the order of a mapping's keys changes nothing."""
    return sha256(_encode_sorted(value)).hexdigest()[:16]


def to_microsecond(seconds: float) -> float:
    """`round(seconds, 6)` goes through decimal text, and takes three times as long."""
    return round(seconds * 1e6) / 1e6


def fold(text: str) -> str:
    """Text without its letter case, outer white space or choice of accent encoding."""
    return unicodedata.normalize("NFC", text.strip().casefold())


def storable(text: str) -> str:
    return text.encode(errors="backslashreplace").decode()


def as_text(value: Any) -> str:
    return value if isinstance(value, str) else encode(value).decode()


def leaves(value: Any) -> Iterator[Any]:
    if isinstance(value, _CONTAINERS):
        for child in value.values() if isinstance(value, dict) else value:
            yield from leaves(child)
    elif value is not None:
        yield value


def plain_values(value: Any) -> set[str]:
    """Its leaves as they compare once they have been through a URL or a form: 5, 5.0 and "5" are one."""
    return {fold(str(leaf)).removesuffix(".0") for leaf in leaves(value)}


def split_reasoning(text: str) -> tuple[str, str]:
    """A model's thoughts, and its answer. Some servers leave the opening tag in the prompt."""
    if "<" not in text:
        return "", text
    found, at = [], 0
    while opened := _THOUGHTS.match(text, at):
        found.append(opened[2].strip())
        at = opened.end()
    if found:
        return "\n".join(found), text[at:]
    thoughts, tag, answer = text.partition("</think>")
    is_thinking = tag and "<think>" not in thoughts and thoughts[-1:] not in "`\"'"
    return (thoughts.strip(), answer.lstrip()) if is_thinking else ("", text)


def shared_start(one: str, other: str) -> str:
    return os.path.commonprefix([one, other])  # noqa: RUF071
