"""A pattern, for a reader who does not write suites."""

from typing import Any

from truebar.values import as_text

_OPERATORS = {
    "$gte": "at least",
    "$lte": "at most",
    "$gt": "more than",
    "$lt": "less than",
    "$not": "anything but",
    "$contains": "containing",
    "$word": "with the word",
    "$regex": "matching",
    "$exact": "exactly",
    "$text": "written as",
    "$unordered": "in any order",
    "$cell": "",
}


def in_words(pattern: Any) -> str:
    if isinstance(pattern, dict):
        return " and ".join(_entry(key, value) for key, value in pattern.items()) or "anything"
    if isinstance(pattern, list):
        return f"[{', '.join(map(in_words, pattern))}]"
    return f"“{pattern}”" if isinstance(pattern, str) else as_text(pattern)


def _entry(key: str, value: Any) -> str:
    match key:
        case "$any_of" | "$all_of":
            return (" or " if key == "$any_of" else " and ").join(map(in_words, value))
        case "$approx":
            return f"within {value[1]} of {value[0]}"
        case "$absent":
            return "absent" if value else "present"
        case "$is_json":
            return "JSON" if value else "not JSON"
    inner = in_words(value)
    is_nested = isinstance(value, dict) and len(value) > 1
    return f"{_OPERATORS.get(key, key.replace('$$', '$', 1))} {f'({inner})' if is_nested else inner}".strip()
