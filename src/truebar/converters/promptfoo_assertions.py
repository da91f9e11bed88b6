"""promptfoo's assertions, each with the meaning that it has there."""

import re
from typing import Any

from truebar.converters.base import Draft, all_of, literal
from truebar.converters.javascript import NoTwinError, for_the_standard_library, js_text, python_regex
from truebar.values import as_text, json_in

_JUDGED = ("llm-rubric", "model-graded-closedqa")
_FACTUAL = ("factuality", "model-graded-factuality")
_FIELD = re.compile(r'[\s,]*(?:"((?:\\.|""|[^"\\])*)"\s*(?=,|$)|([^\s,"][^,]*)|$)', re.DOTALL)
# promptfoo's validator checks these in its own way, and it reads a schema as draft 7.
_ONLY_CHECKED_THERE = re.compile(r'"format":"|"nullable":true|"patternProperties"')
_DRAFT_7 = {"$schema": "http://json-schema.org/draft-07/schema#"}


def translate(kind: str, value: Any, draft: Draft) -> Any:
    """The pattern for the output's text. Anything else that the assertion needs goes into the draft."""
    if kind in _JUDGED + _FACTUAL and isinstance(value, str) and value.strip():
        (draft.meets if kind in _JUDGED else draft.references).append(value.strip())
        return None
    if kind == "is-json" and value:
        schema = json_in(value) if isinstance(value, str) else value
        if (
            not isinstance(schema, dict)
            or schema.get("type") == "string"
            or _ONLY_CHECKED_THERE.search(as_text(schema))
        ):
            raise NoTwinError
        draft.expect.setdefault("checks", []).append({"json_schema": _DRAFT_7 | _ported(schema)})
        return {"$is_json": True}
    if kind == "equals" and isinstance(value, dict | list):
        draft.patterns.append({"$exact": literal(value)})
        return {"$is_json": True}
    return {"$not": _pattern(kind[4:], value)} if kind.startswith("not-") else _pattern(kind, value)


def _ported(schema: Any) -> Any:
    """With each `pattern` as Python must read it."""
    if isinstance(schema, list):
        return [_ported(item) for item in schema]
    if not isinstance(schema, dict):
        return schema
    ported = {key: inner if key in ("const", "enum") else _ported(inner) for key, inner in schema.items()}
    if isinstance(pattern := schema.get("pattern"), str):
        ported["pattern"] = for_the_standard_library(python_regex(pattern))
    return ported


def _pattern(kind: str, value: Any) -> Any:
    if kind == "is-json" and not value:
        return {"$is_json": True}
    if kind == "equals":
        return js_text(value)
    if not value and type(value) is not int:  # promptfoo takes these for a mistake
        raise NoTwinError
    if kind in ("contains", "icontains") and value is not True:
        return _contains(value, ignore_case=kind == "icontains")
    if re.fullmatch(r"i?contains-(any|all)", kind) and isinstance(value, list | str):
        values = value if isinstance(value, list) else _fields(value)
        if parts := [_contains(one, ignore_case=kind[0] == "i") for one in values]:
            return {"$any_of": parts} if kind.endswith("any") else all_of(parts)
    if kind == "starts-with" and isinstance(value, str):
        return {"$regex": f"^{_escaped(value)}"}
    if kind == "regex" and isinstance(value, str):
        return {"$regex": python_regex(value)}
    raise NoTwinError


def _contains(value: Any, *, ignore_case: bool) -> Any:
    text = js_text(value)
    if not text or (ignore_case and re.search("[\u0130\u0131]", text)):  # the two fold the Turkish i differently
        raise NoTwinError
    return {"$regex": f"(?{'a' * text.isascii()}i){_escaped(text)}"} if ignore_case else {"$contains": text}


def _fields(text: str) -> list[str]:
    """Values with commas between them. One in double quotes may hold commas."""
    fields, at = [], 0
    while at < len(text):
        if not (found := _FIELD.match(text, at)):
            raise NoTwinError
        if found[1] is not None:
            fields.append(re.sub(r'\\(["\\])|"(")', r"\1\2", found[1]))
        elif found[2]:
            fields.append(found[2].strip())
        at = found.end()
    return fields


def _escaped(text: str) -> str:
    return re.sub(r"[\\^$.|?*+()\[\]{}]", r"\\\g<0>", text)
