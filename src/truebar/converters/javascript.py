"""JavaScript's regular expressions and its way of writing values, which promptfoo's assertions rest on."""

import re
from decimal import Decimal
from typing import Any

from truebar.values import as_text

_TOKEN = re.compile(
    r"\\u[0-9a-fA-F]{4}|\\x[0-9a-fA-F]{2}|\\.|\[(?:\\.|[^\]\\])*\]|\(\?(?:[:=!]|<[=!]|<\w+>)"
    r"|(?P<repeat>(?:[*+?]|\{\d+(?:,\d*)?\})\??)|.",
    re.DOTALL,
)
_IN_A_SET = re.compile(r"\\u[0-9a-fA-F]{4}|\\x[0-9a-fA-F]{2}|\\.|.", re.DOTALL)
# Any other escaped letter or digit means something else in Python, or nothing in JavaScript.
_SAME_ESCAPE = re.compile(r"\\(?:[tnvfr]|u(?![dD][89a-fA-F])\w{4}|x\w{2}|[^a-zA-Z0-9])")
# In JavaScript, digits and words are ASCII, and the byte order mark is a space.
_SETS = {r"\d": "0-9", r"\w": "A-Za-z0-9_", r"\s": r"\t-\r\p{Z}\ufeff"}
_IN_PYTHON = {"$": r"\Z", ".": r"[^\n\r\u2028\u2029]", "{": r"\{", r"\b": r"(?a:\b)"}
_IN_PYTHON |= {escape: f"[{members}]" for escape, members in _SETS.items()}
_IN_PYTHON |= {escape.upper(): f"[^{members}]" for escape, members in _SETS.items()}
_NOTHING_TO_REPEAT = ("", "^", "$", "|", r"\b")


class NoTwinError(Exception):
    """Truebar has nothing that means the same."""


def js_text(value: Any) -> str:
    """As `String(value)` gives it."""
    if isinstance(value, str | bool):
        return as_text(value)
    if not isinstance(value, int | float) or (value and not 1e-6 <= abs(value) < 2**53):
        raise NoTwinError
    return str(int(value)) if value == int(value) else f"{Decimal(repr(value)):f}"


def python_regex(expression: str) -> str:
    """One that matches what `new RegExp(expression)` does."""
    import regex

    parts, before, is_repeated = [], "", False
    for found in _TOKEN.finditer(expression):
        # Python reads `a++`, `(?i)` and `(*SKIP)`. JavaScript repeats only the second half of an emoji.
        if found["repeat"] and (is_repeated or before in _NOTHING_TO_REPEAT or before[0] == "(" or _is_wide(before)):
            raise NoTwinError
        before, is_repeated = found[0], bool(found["repeat"])
        parts.append(_set(before) if before[0] == "[" else _IN_PYTHON.get(before) or _same(before))
    try:
        regex.compile("".join(parts))
    except regex.error:
        raise NoTwinError from None
    return "".join(parts)


def for_the_standard_library(ported: str) -> str:
    """`re` knows fewer forms than `regex`."""
    expression = ported.replace(r"\p{Z}", r" \xa0\u1680\u2000-\u200a\u2028\u2029\u202f\u205f\u3000")
    try:
        re.compile(expression)
    except re.error:
        raise NoTwinError from None
    return expression


def _is_wide(text: str) -> bool:
    return max(text) > "\uffff"


def _same(token: str) -> str:
    if token[0] == "\\" and not _SAME_ESCAPE.fullmatch(token):
        raise NoTwinError
    return token


def _set(token: str) -> str:
    opening = "[^" if token.startswith("[^") else "["
    members = _IN_A_SET.findall(token[len(opening) : -1])
    if opening == "[" and any({escape, escape.upper()} <= {*members} for escape in _SETS):
        return r"[\s\S]"
    if not members or _is_wide(token):
        raise NoTwinError
    ported = []
    while members:
        is_range = len(members) > 2 and members[1] == "-"
        ends, members = (members[0:3:2], members[3:]) if is_range else (members[:1], members[1:])
        # Beside a class such as \w, a hyphen is only a hyphen.
        joint = r"\-" if any(end in _SETS for end in ends) else "-"
        ported.append(joint.join(_SETS.get(end) or _same(f"\\{end}" if end in "[-" else end) for end in ends))
    return f"{opening}{''.join(ported)}]"
