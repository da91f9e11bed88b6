"""YAML, JSON and JSONL files as data that can name the line of any part."""

import json
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple, NoReturn

from truebar import limits
from truebar.errors import Problems, TruebarError
from truebar.files import yaml12
from truebar.files.text import display_path, extension, read_lines, read_text
from truebar.lazy_regex import lazy_regex
from truebar.values import KeyPath, encode, too_deep

JSON_LINES = (".jsonl", ".ndjson")
_SURROGATE = lazy_regex(r"\\u[dD]")


class Document(NamedTuple):
    name: str
    data: Any
    line: Callable[[KeyPath], int]

    def where(self, *path: str | int) -> str:
        return f"{self.name}:{self.line(path)}"


def read_document(path: Path, problems: Problems, *, typed_keys: bool = False) -> Document:
    if extension(path) == ".json":
        return read_json(path)
    if extension(path) in JSON_LINES:
        rows = list(json_lines(path))
        return listed(display_path(path), [value for _, value in rows], [line for line, _ in rows])
    name, text = display_path(path), read_text(path)
    return Document(name, yaml12.parse(text, name, problems, typed_keys=typed_keys), _line_finder(text, typed_keys))


def read_json(path: Path, limit: int = limits.FILE_BYTES) -> Document:
    name, text = display_path(path), read_text(path, limit)
    return Document(name, parse_json(text, name), _line_finder(text, typed_keys=False))


def listed(name: str, items: list[Any], lines: list[int]) -> Document:
    """A document whose items each stand on one line."""
    return Document(name, items, lambda path: lines[path[0]] if path and isinstance(path[0], int) else 1)


def _line_finder(text: str, typed_keys: bool) -> Callable[[KeyPath], int]:
    @cache
    def lines() -> dict[KeyPath, int]:  # a second parse, paid only by files with mistakes
        found: dict[KeyPath, int] = {}
        with suppress(TruebarError):
            yaml12.parse(_as_yaml(text), "", Problems(), typed_keys=typed_keys, lines=found)
        return found

    def line(path: KeyPath) -> int:
        while path and path not in lines():
            path = path[:-1]
        return lines().get(path, 1)

    return line


def _as_yaml(json_text: str) -> str:
    """JSON is YAML, but for surrogate pairs."""
    return json_text.replace("\\ud", "\\u0").replace("\\uD", "\\u0")


def json_lines(path: Path, limit: int = limits.FILE_BYTES) -> Iterator[tuple[int, Any]]:
    name = display_path(path)
    for number, line in read_lines(path, limit):
        if line.lstrip()[:1] == "[":
            raise TruebarError(f"{name}:{number}: this is a JSON list, where each line should be one case's object.")
        if line.strip():
            yield number, parse_json(line, name, number)


class _RefusedError(ValueError):
    pass


def _without_duplicates(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    mapping = dict(pairs)
    if len(mapping) < len(pairs):
        key = Counter(key for key, _ in pairs).most_common(1)[0][0]
        raise _RefusedError(f"the key `{key}` is given twice. Keep one of them.")
    return mapping


def _refuse_constant(word: str) -> NoReturn:
    raise _RefusedError(f"`{word}` is not a JSON number. Write a number, null or text.")


decode_strictly = json.JSONDecoder(object_pairs_hook=_without_duplicates, parse_constant=_refuse_constant).decode


def parse_json(text: str, name: str, first_line: int = 1, *, nan_as_null: bool = False) -> Any:
    try:
        value = json.loads(text, parse_constant=lambda word: None) if nan_as_null else decode_strictly(text)
        if text.count("[") + text.count("{") > limits.NESTING and too_deep(value):
            raise RecursionError
        if _SURROGATE.search(text):
            encode(value)
    except json.JSONDecodeError as error:
        cause = error.msg.lower().removesuffix(" at")
        raise TruebarError(
            f"{name}:{first_line + error.lineno - 1}: this is not valid JSON: {cause} at column "
            f"{error.colno}. JSON has double quotes, no comments and no comma after the last item."
        ) from None
    except RecursionError:
        raise TruebarError(
            f"{name}:{first_line}: this nests deeper than the limit of {limits.NESTING} levels. Flatten it."
        ) from None
    except UnicodeEncodeError:
        raise TruebarError(f"{name}:{first_line}: a \\u escape here is half of a character. Remove it.") from None
    except ValueError as error:
        if "\n" in text:  # the YAML parser knows the lines of duplicate keys
            duplicates = Problems()
            with suppress(TruebarError):
                yaml12.parse(_as_yaml(text), name, duplicates)
            duplicates.raise_any()
        raise TruebarError(f"{name}:{first_line}: {error}") from None
    return value
