"""Values as the YAML that a person would write, to go between the lines of their file."""

import json
import re
from typing import Any

from truebar.files.yaml12 import is_plain_text

_WIDTH = 100
_UNPRINTABLE = re.compile("[\x00-\x09\x0b-\x1f\x7f-\x9f\u2028\u2029\ufeff\ufffe\uffff]")
_PLAIN_IN_FLOW = re.compile(r"[\w$][\w .$/@'!-]*(?<! )")
_PLAIN_IN_BLOCK = re.compile(r"[\w$](?:(?!: | #).)*(?<![\s:])")


def as_json(value: Any, indent: int | str | None = None) -> str:
    """JSON that YAML reads too."""
    text = json.dumps(value, ensure_ascii=False, indent=indent)
    return _UNPRINTABLE.sub(lambda found: "\t" if found[0] == "\t" else f"\\u{ord(found[0]):04x}", text)


def _scalar(value: Any, plain: re.Pattern[str]) -> str:
    is_plain = isinstance(value, str) and plain.fullmatch(value) and not _UNPRINTABLE.search(value)
    return value if is_plain and is_plain_text(value) else as_json(value)


def in_flow(value: Any) -> str:
    if isinstance(value, dict):
        return "{" + ", ".join(f"{in_flow(key)}: {in_flow(item)}" for key, item in value.items()) + "}"
    if isinstance(value, list):
        return f"[{', '.join(map(in_flow, value))}]"
    return _scalar(value, _PLAIN_IN_FLOW)


def after_key(key: str | None, value: Any) -> list[str]:
    """What follows `key:` on its line, or a dash if the key is None. Then further lines, indented from the key."""
    if isinstance(value, str) and re.match(r"\S.*\n", value) and not _UNPRINTABLE.search(value):
        if not value[-1].isspace():
            return [" |-", *_indented(value.split("\n"))]
        if value[-1] == "\n" and not value[-2].isspace():
            return [" |", *_indented(value[:-1].split("\n"))]
    if not isinstance(value, dict | list):
        return [f" {_scalar(value, _PLAIN_IN_BLOCK)}"]
    is_a_case = key is None and isinstance(value, dict) and "input" in value
    if not value or (len(in_flow(value)) <= _WIDTH and key != "expect" and not is_a_case):
        return [f" {in_flow(value)}"]
    lines = in_block(value)
    return [f" {lines[0]}", *_indented(lines[1:])] if key is None else ["", *_indented(lines)]


def in_block(collection: dict[str, Any] | list[Any]) -> list[str]:
    lines = []
    entries = collection.items() if isinstance(collection, dict) else [(None, item) for item in collection]
    for key, value in entries:
        first, *rest = after_key(key, value)
        lines += [f"{'-' if key is None else in_flow(key) + ':'}{first}", *rest]
    return lines


def _indented(lines: list[str]) -> list[str]:
    return [line and f"  {line}" for line in lines]
