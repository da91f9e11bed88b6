"""The variables that a file spells. They stand for the environment where code takes the whole of it.

Counting every variable instead would make another agent of each shell and each CI job.
"""

import ast
import re
from collections.abc import Iterator
from pathlib import Path

from truebar.identity.imports import nodes_of
from truebar.identity.variables import is_of_the_machine
from truebar.lazy_regex import lazy_regex

SCRIPTS = (".py", ".js", ".mjs", ".cjs", ".ts", ".sh")
_LARGEST_FILE = 1_000_000
_NAME = r"[A-Z][A-Z0-9_]*[A-Z0-9]"
_PLACEHOLDER = lazy_regex(rf"(?:\$|\{{\{{? ?|%\(|\benv[.:])({_NAME})\b")
_PREFIX = lazy_regex(rf"\^?({_NAME}_+)(?!\w)")
_WORD = lazy_regex(rf"\b{_NAME}_*\b")


def variables_spelt_in(file: Path, any_case: bool = False) -> set[str]:
    """Each as `$NAME`, `$PREFIX_*` or `$*_SUFFIX`. `any_case` is for code that folds the case of the names."""
    try:
        if file.suffix == ".py":
            names = {name for node in nodes_of(file) for name in _spelt_by(node, any_case)}
        elif file.is_file() and file.stat().st_size <= _LARGEST_FILE:
            words = (_WORD if file.suffix in SCRIPTS else _PLACEHOLDER).findall(file.read_text("utf-8", "replace"))
            names = {f"{word}*" if word.endswith("_") else word for word in words}
        else:
            names = set()
    except OSError:
        names = set()
    return {f"${name}" for name in names if not is_of_the_machine(name)}


def _spelt_by(node: ast.AST, any_case: bool) -> Iterator[str]:
    word = ""
    match node:
        case ast.Constant(value=str(word)):
            yield from _PLACEHOLDER.findall(word)
            if prefix := _PREFIX.match(word):
                yield f"{prefix[1]}*"
        case ast.AnnAssign(target=ast.Name(id=word)):  # a field of a class of settings
            pass
        case ast.Attribute(attr=attribute) if "_" in attribute:  # which `logging.DEBUG` is not
            word = attribute
    word = word.upper() if any_case else word
    if re.fullmatch(_NAME, word):
        yield word
    for label, value in _labelled_values(node):
        for text in (one.value for one in getattr(value, "elts", [value]) if isinstance(one, ast.Constant)):
            affix = text.strip("_").upper() if isinstance(text, str) else ""
            if re.fullmatch(_NAME, affix) and re.search("prefix|startswith", label, re.IGNORECASE):
                yield f"{affix}_*"
            elif re.fullmatch(_NAME, affix) and re.search("suffix|endswith", label, re.IGNORECASE):
                yield f"*_{affix}"


def _labelled_values(node: ast.AST) -> list[tuple[str, ast.expr]]:
    """As in `name.startswith("SHOP")`, `envvar_prefix="SHOP"` and `PREFIX = "SHOP"`."""
    match node:
        case ast.Call(func=ast.Attribute(attr=label), args=[value, *_]):
            return [(label, value)]
        case ast.keyword(arg=str(label), value=value) | ast.Assign(targets=[ast.Name(id=label)], value=value):
            return [(label, value)]
        case ast.AnnAssign(target=ast.Name(id=label), value=ast.expr() as value):
            return [(label, value)]
    return []
