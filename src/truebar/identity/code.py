"""The fingerprint of a suite's own code. Comments and layout change nothing."""

import ast
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

from truebar.identity.imports import files_imported_by, import_roots, with_imports
from truebar.identity.sources import source_of, source_of_function
from truebar.types import ModelSettings
from truebar.values import digest

# Fields that differ between Python versions, or that say only how the text was laid out.
_UNSTABLE_FIELDS = ("kind", "type_comment", "type_ignores", "ctx")
_WHOLE = "*"


def code_fingerprint(folder: Path, place: str, counts: Callable[[Path], bool], only: Iterable[str] = (_WHOLE,)) -> str:
    """A file of stand-ins or checks, with as much of each module that `counts` as it uses.

    So a module that it shares with the agent may change in its other parts. `only` names what is used of the file.
    """
    if (path := source_of(folder, place)) is None:
        return place
    reach = _Reach(import_roots(path, folder), counts)
    reach.add(path, set(only))
    own = reach.fingerprints()
    return digest([own.pop(path), sorted(own.values())])


def model_fingerprint(folder: Path, settings: ModelSettings) -> str:
    """All that shapes a model's replies: not its key, its price or how often it is retried."""
    path = source_of_function(folder, settings.model)
    source = whole_files_fingerprint(path, with_imports(path, folder) - {path}) if path else ""
    shaping = ("model", "base_url", "api", "temperature", "max_tokens", "options")
    return digest([source, [getattr(settings, key) for key in shaping]])


def whole_files_fingerprint(path: Path, helpers: Iterable[Path]) -> str:
    def of(file: Path) -> str:
        return _fingerprint(_statements(file))

    return digest([of(path), sorted(map(of, helpers))])


class _Reach:
    """The top-level statements that some names need, in their own file and in those that it imports."""

    def __init__(self, roots: tuple[Path, ...], counts: Callable[[Path], bool]) -> None:
        self._roots, self._counts = roots, counts
        self._statements: dict[Path, list[ast.stmt]] = {}
        self._reached: set[ast.stmt] = set()

    def add(self, file: Path, names: set[str]) -> None:
        if file not in self._statements:
            self._statements[file] = _statements(file)
        for statement in self._statements[file]:
            if statement not in self._reached and (_WHOLE in names or _shapes(statement, names)):
                self._reached.add(statement)
                self.add(file, {node.id for node in ast.walk(statement) if isinstance(node, ast.Name)})
                for imported, wanted in self._imports(file, statement):
                    self.add(imported, wanted)

    def _imports(self, file: Path, statement: ast.stmt) -> Iterator[tuple[Path, set[str]]]:
        for node in ast.walk(statement):
            if isinstance(node, ast.Import | ast.ImportFrom):
                for alias in node.names:
                    for imported in filter(self._counts, files_imported_by(node, alias, file, self._roots)):
                        module = imported.parent.name if imported.stem == "__init__" else imported.stem
                        is_the_module = module == alias.name.rpartition(".")[2]
                        yield imported, {_WHOLE if is_the_module else alias.name}

    def fingerprints(self) -> dict[Path, str]:
        return {
            file: _fingerprint([statement for statement in statements if statement in self._reached])
            for file, statements in self._statements.items()
        }


def _shapes(statement: ast.stmt, names: set[str]) -> bool:
    """Whether it defines one of the names, or may change what one holds."""
    if isinstance(statement, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef):
        return statement.name in names or any(_shapes(ast.Expr(one), names) for one in statement.decorator_list)
    for node in ast.walk(statement):
        if isinstance(node, ast.alias) and (node.asname or node.name.partition(".")[0]) in (*names, _WHOLE):
            return True
        if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef) and node.name in names:
            return True
    targets = statement.targets if isinstance(statement, ast.Assign) else [statement]
    return any(isinstance(node, ast.Name) and node.id in names for target in targets for node in ast.walk(target))


def _statements(file: Path) -> list[ast.stmt]:
    source = file.read_bytes()
    try:
        return ast.parse(source, file).body
    except (SyntaxError, ValueError):  # importing it will name the mistake
        return [ast.Expr(ast.Constant(source))]


def _fingerprint(statements: list[ast.stmt]) -> str:
    return digest(_outline(ast.Module(statements, [])))


def _outline(node: Any) -> Any:
    if isinstance(node, ast.Constant):
        return ascii(node.value)
    if isinstance(node, ast.AST):
        fields = ((name, value) for name, value in ast.iter_fields(node) if name not in _UNSTABLE_FIELDS)
        return [type(node).__name__, {name: _outline(value) for name, value in fields if value not in (None, [])}]
    return [_outline(item) for item in node] if isinstance(node, list) else node
