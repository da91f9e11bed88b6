"""promptfoo's assertions, each with the meaning that it has there."""

import csv
import re
from typing import Any

from truebar.converters.base import Draft, all_of, literal
from truebar.values import as_text

_JUDGED = ("llm-rubric", "model-graded-closedqa")
_FACTUAL = ("factuality", "model-graded-factuality")
# What Python reads in another way than JavaScript, or JavaScript does not read at all.
_NOT_PORTABLE = re.compile(r"\\[A-CE-RT-VX-Zaceg-mo-qyz]|\(\?[^:=!<]|\[\^?\]|\[\[|[*+?}]\+|\{,|\\u\{")
_TOKEN = re.compile(r"\\.|\[(?:\\.|[^\]\\])*\]|.", re.DOTALL)
_IN_PYTHON = {"$": r"\Z", ".": r"[^\n\r\u2028\u2029]"}
_IN_PYTHON |= {token: f"(?a:{token})" for token in (r"\d", r"\D", r"\w", r"\W", r"\b")}


class NoTwinError(Exception):
    """Truebar has nothing that means the same."""


def translate(kind: str, value: Any, draft: Draft) -> Any:
    """The pattern for the output's text. Anything else that the assertion needs goes into the draft."""
    if kind in _JUDGED + _FACTUAL and isinstance(value, str) and value.strip():
        (draft.meets if kind in _JUDGED else draft.references).append(value.strip())
        return None
    if kind == "is-json" and isinstance(value, dict) and value.get("type") in ("object", "array"):
        if '"format"' in as_text(value):  # only promptfoo checks formats
            raise NoTwinError
        draft.expect.setdefault("checks", []).append({"json_schema": value})
        return {"$is_json": True}
    if kind == "equals" and isinstance(value, dict | list):
        draft.patterns.append({"$exact": literal(value)})
        return {"$is_json": True}
    return _pattern(kind, value)


def _pattern(kind: str, value: Any) -> Any:
    if kind.startswith("not-"):
        return {"$not": _pattern(kind[4:], value)}
    if kind == "is-json" and not value:
        return {"$is_json": True}
    if found := re.fullmatch(r"(i?)contains(?:-(any|all))?", kind):
        values = [value]
        if found[2]:
            values = value if isinstance(value, list) else _fields(_text(value))
        parts = [
            {"$regex": f"(?i){_escaped(text)}"} if found[1] else {"$contains": text} for text in map(_text, values)
        ]
        if parts:
            return {"$any_of": parts} if found[2] == "any" else all_of(parts)
    if kind == "equals":
        return _text(value)
    if kind == "starts-with" and isinstance(value, str):
        return {"$regex": f"^{_escaped(_text(value))}"}
    if kind == "regex" and isinstance(value, str):
        return {"$regex": _python_regex(_text(value))}
    raise NoTwinError


def _text(value: Any) -> str:
    """As JavaScript would write it."""
    if value is None or value == "" or isinstance(value, dict | list):
        raise NoTwinError
    return as_text(int(value) if isinstance(value, float) and value.is_integer() else value)


def _fields(text: str) -> list[str]:
    return [field.strip() for field in next(csv.reader([text], skipinitialspace=True)) if field.strip()]


def _escaped(text: str) -> str:
    return re.sub(r"[\\^$.|?*+()\[\]{}]", r"\\\g<0>", text)


def _python_regex(expression: str) -> str:
    import regex

    tokens = _TOKEN.findall(expression)
    if _NOT_PORTABLE.search(re.sub(r"\\[^a-zA-Z]", "x", expression)):
        raise NoTwinError
    # In JavaScript, digits and words are ASCII.
    ported = "".join(f"(?a:{one})" if re.match(r"\[.*\\[dDwW]", one) else _IN_PYTHON.get(one, one) for one in tokens)
    try:
        regex.compile(ported)
    except regex.error:
        raise NoTwinError from None
    return ported
