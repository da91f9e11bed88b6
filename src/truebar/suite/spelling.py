"""Patterns and calls in the plain language of a table's cells: the way back from `cells`."""

import re
from typing import Any

from truebar.files.yaml_text import as_json
from truebar.suite import cells
from truebar.suite.vocabulary import split_call
from truebar.values import as_text, leaves

_SPECIAL = r"""[,"'=()\n]"""
_SIGNS = {"$gte": ">=", "$lte": "<="}


def spell_pattern(pattern: Any) -> str:
    if isinstance(pattern, dict) and list(pattern) == ["$cell"]:
        return as_text(pattern["$cell"])
    try:
        is_plain = isinstance(pattern, str) and pattern.strip() and cells.pattern(pattern) == pattern
    except cells.CellError:
        is_plain = False
    return pattern if is_plain else as_json(pattern)


def spell_calls(calls: Any) -> str:
    if not isinstance(calls, list) or not all(call and isinstance(call, str | dict) for call in calls):
        return as_json(calls)
    return "\n".join(map(_call, calls)) or "none"


def _call(call: Any) -> str:
    name, arguments = split_call(call)
    if not isinstance(arguments, dict):
        return name
    return f"{name}({', '.join(_argument(key, value) for key, value in arguments.items())})"


def _argument(key: str, value: Any) -> str:
    if isinstance(value, dict) and len(value) == 1 and (sign := _SIGNS.get(next(iter(value)))):
        return f"{key}{sign}{as_text(*value.values())}"
    text = spell_pattern(value)
    return f"{key}={as_json(value) if isinstance(value, str) and re.search(_SPECIAL, value) else text}"


def spell_phrases(banned: Any) -> str:
    texts = map(as_text, leaves(banned))
    return "; ".join(text if re.fullmatch(r"[\w-]+", text) else as_json(text) for text in texts)


def spell_tags(tags: Any) -> str:
    entries = tags.items() if isinstance(tags, dict) else ()
    return "\n".join(f"{key}={as_text(one)}" for key, value in entries for one in _listed(value))


def read_tags(text: str, known: Any = None) -> dict[str, Any]:
    """A tag given twice has both values. One of the `known` tags that reads the same keeps its type."""
    found: dict[str, list[str]] = {}
    for line in filter(str.strip, text.split("\n")):
        if not (tag := re.fullmatch(r"\s*([^=:]*[^=:\s])\s*[=:]\s*(\S.*?)\s*", line)):
            raise cells.CellError("Write each on its own line, as in `kind=edge`.")
        found.setdefault(tag[1], []).append(tag[2])
    tags: dict[str, Any] = {key: values if len(values) > 1 else values[0] for key, values in found.items()}
    for key, value in known.items() if isinstance(known, dict) else ():
        if list(map(as_text, _listed(value))) == found.get(key):
            tags[key] = value
    return tags


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]
