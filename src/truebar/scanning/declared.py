"""The tools that an agent's code offers its model, for when no run shows them.

A name counts only where it is written as a tool's. A helper or a route may have a stand-in's name, and is no tool.
"""

import ast
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

_SCHEMA_KEYS = {"parameters", "input_schema", "inputSchema"}


def declared_tools(files: Iterable[Path]) -> set[str]:
    names: set[str] = set()
    for file in (file for file in files if file.suffix == ".py"):
        with suppress(SyntaxError, ValueError, OSError):
            names.update(name for node in ast.walk(ast.parse(file.read_bytes())) for name in _declared_by(node))
    return names


def _declared_by(node: ast.AST) -> Iterator[str]:
    match node:
        case ast.FunctionDef() | ast.AsyncFunctionDef():
            for decorator in node.decorator_list:
                made_by = ast.unparse(decorator.func if isinstance(decorator, ast.Call) else decorator)
                if "tool" in made_by.rpartition(".")[2].lower() and not made_by.startswith("truebar."):
                    yield from list(_name_in(decorator) if isinstance(decorator, ast.Call) else ()) or [node.name]
        case ast.Dict(keys=keys) if any(isinstance(key, ast.Constant) and key.value in _SCHEMA_KEYS for key in keys):
            yield from _name_in(node)
        case ast.Assign(targets=[ast.Name(id=name)]) | ast.AnnAssign(target=ast.Name(id=name)) | ast.keyword(arg=name):
            if name and name.lower().endswith("tools"):
                yield from _listed_in(node.value)


def _listed_in(tools: ast.expr | None) -> Iterator[str]:
    match tools:
        case ast.List(elts=items) | ast.Tuple(elts=items):
            yield from (name for item in items for name in _name_in(item))
        case ast.Dict(keys=keys):
            yield from (name for key in keys if isinstance(key, ast.Constant) for name in _name_in(key))
        case ast.ListComp(generators=[first, *_]):
            yield from _listed_in(first.iter)


def _name_in(tool: ast.expr) -> Iterator[str]:
    """The name of one tool: a text, a function, or what is made from one of those."""
    match tool:
        case ast.Constant(value=str(name)) | ast.Name(id=name):
            yield name
        case ast.Tuple(elts=[first, *_]):
            yield from _name_in(first)
        case ast.Call(args=args, keywords=keywords):
            named = [one.value for one in keywords if one.arg in ("name", "name_override")]
            for given in (named or args)[:1]:
                yield from _name_in(given)
        case ast.Dict(keys=keys, values=values):
            for key, value in zip(keys, values, strict=True):
                if isinstance(key, ast.Constant) and key.value in ("name", "function"):
                    yield from _name_in(value)
