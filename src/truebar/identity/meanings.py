"""What a file of settings says, whatever its layout, and whether saving it again has changed that."""

import ast
import json
import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any

import yaml

from truebar.identity.imports import nodes_of
from truebar.identity.manifests import read_ini, read_toml
from truebar.identity.sources import words_in
from truebar.identity.worktree import content_hash
from truebar.values import digest

# Each value by the keys that lead to it. A file that is no table has one value, with no keys.
Meaning = dict[tuple[str, ...], str]

_MOST_BYTES_PARSED = 1 << 20
_READERS: dict[str, Callable[[str], Any]] = {
    ".json": json.loads,
    ".yaml": yaml.safe_load,
    ".yml": yaml.safe_load,
    ".toml": read_toml,
    ".ini": read_ini,
    ".cfg": read_ini,
}


def meaning_of(file: str) -> Meaning:
    """Empty for a file that is empty or not there."""
    if not os.path.isfile(file):
        return {}
    with suppress(OSError, ValueError, RecursionError, yaml.YAMLError):
        if os.path.getsize(file) <= _MOST_BYTES_PARSED:
            text = Path(file).read_text(encoding="utf-8-sig").strip()
            return dict(_values(_READERS.get(Path(file).suffix, str)(text), ())) if text else {}
    return {(): content_hash(file)}


def meaning_hash(file: str) -> str:
    meaning = meaning_of(file)
    return digest(ascii(sorted(meaning.items())))[:12] if meaning else ""


def _values(data: Any, keys: tuple[str, ...]) -> Iterator[tuple[tuple[str, ...], str]]:
    if isinstance(data, dict):
        for key, value in data.items():
            yield from _values(value, (*keys, str(key)))
    else:
        yield keys, _text(data)


def _text(value: Any) -> str:
    try:
        return json.dumps(value, sort_keys=True, default=str)
    except TypeError:  # keys of several types have no order
        return ascii(value)


class Defaults:
    """What the agent's `code` may add to a file of settings. A cache's keys come from data, and are not spelt there."""

    def __init__(self, code: Iterable[Path]) -> None:
        self._code = list(code)

    def explain(self, before: Meaning, after: Meaning) -> bool:
        """Whether the file says what it did, but for defaults."""
        if not before.items() <= after.items():
            return False
        added = {keys: value for keys, value in after.items() if keys not in before}
        return all(keys and self._is_default(keys[-1], value, bool(before)) for keys, value in added.items())

    def _is_default(self, key: str, value: str, is_among_others: bool) -> bool:
        """A counter or a time stamp has a key that is spelt too. So a number must be spelt with it."""
        if is_among_others and not value.lstrip('"')[:1].isdigit():
            return all(word in self._words for word in key.replace("-", " ").replace(".", " ").split())
        return (key, value) in self._literals

    @cached_property
    def _words(self) -> set[str]:
        return words_in(self._code)

    @cached_property
    def _literals(self) -> set[tuple[str, str]]:
        found = set()
        for key, value in (pair for file in self._code for node in nodes_of(file) for pair in _pairs(node)):
            name = key.value if isinstance(key, ast.Constant) else key.id if isinstance(key, ast.Name) else key
            with suppress(ValueError, TypeError):
                found.add((str(name), _text(ast.literal_eval(value))))
        return found


def _pairs(node: ast.AST) -> Iterator[tuple[Any, ast.expr]]:
    """As in `{"top_k": 3}`, `top_k: int = 3`, `dict(top_k=3)` and `setdefault("top_k", 3)`."""
    if isinstance(node, ast.Dict):
        yield from zip(node.keys, node.values, strict=True)
    elif isinstance(node, ast.AnnAssign) and node.value:
        yield node.target, node.value
    elif isinstance(node, ast.keyword):
        yield node.arg, node.value
    elif isinstance(node, ast.Call) and len(node.args) == 2:
        yield node.args[0], node.args[1]
