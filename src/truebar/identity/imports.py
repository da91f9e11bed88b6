"""Which of the user's own files a Python file imports, found without running it."""

import ast
import sysconfig
from collections.abc import Callable, Collection, Iterable, Iterator
from functools import cache, lru_cache
from pathlib import Path

_PACKAGE = str(Path(__file__).parents[1])
_LIBRARY_FOLDERS = (_PACKAGE, sysconfig.get_path("stdlib"), "<")
_BLOCKS = ("body", "orelse", "finalbody", "handlers", "cases")

_LookUp = Callable[[Path, str], tuple[list[Path], Path | None]]


def is_users(file: str) -> bool:
    return not file.startswith(_LIBRARY_FOLDERS) and "site-packages" not in file and "dist-packages" not in file


def import_root(path: Path) -> Path:
    """The folder that must be on the path for the file's package to be found."""
    return next(parent for parent in path.parents if not (parent / "__init__.py").exists())


def project_root(folder: Path) -> Path | None:
    """The nearest folder, from the suite's own upwards, that is the top of a Python project or a repository."""
    marks = ("pyproject.toml", "setup.cfg", ".git")
    return next((top for top in (folder, *folder.parents) if any((top / mark).exists() for mark in marks)), None)


def source_roots(folder: Path) -> list[Path]:
    """Where a suite's modules are looked for: its folder, and a `src/` there or at the top of its project."""
    tops = dict.fromkeys([folder, project_root(folder) or folder])
    return [folder, *(top / "src" for top in tops if (top / "src").is_dir())]


def import_roots(path: Path, folder: Path) -> tuple[Path, ...]:
    return import_root(path), path.parent, *source_roots(folder)


def with_imports(
    path: Path, folder: Path, not_through: Collection[Path] = (), more_roots: Iterable[Path] = ()
) -> set[Path]:
    """The file and all that it imports, directly or not, from its own package or folder, or from `folder`."""
    roots = tuple(dict.fromkeys([*import_roots(path, folder), *more_roots]))
    look_up = cache(_look_up)  # for this search alone, since files come and go
    found = {path}
    waiting = [path]
    while waiting:
        file = waiting.pop()
        for imported in _imports(file, roots, look_up) if is_users(str(file)) else ():
            if imported not in found and imported not in not_through:
                found.add(imported)
                waiting.append(imported)
    return found


def late_imports(path: Path) -> set[str]:
    """The top-level names that the file imports inside its functions."""
    functions = (node for node in nodes_of(path) if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef))
    return _packages_in(node for function in functions for node in ast.walk(function))


def imported_packages(path: Path) -> set[str]:
    """The top-level names that the file imports."""
    return _packages_in(_imports_in(path))


def _packages_in(nodes: Iterable[ast.AST]) -> set[str]:
    names: list[str] = []
    for node in nodes:
        if isinstance(node, ast.Import):
            names += (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and node.module and not node.level:
            names.append(node.module)
    return {name.partition(".")[0] for name in names}


def nodes_of(path: Path) -> Iterable[ast.AST]:
    try:
        return ast.walk(ast.parse(path.read_bytes()))
    except (SyntaxError, ValueError, OSError):
        return ()


def _imports(path: Path, roots: tuple[Path, ...], look_up: _LookUp) -> Iterator[Path]:
    for node in _imports_in(path):
        for alias in node.names:
            yield from files_imported_by(node, alias, path, roots, look_up)


def _imports_in(path: Path) -> list[ast.Import | ast.ImportFrom]:
    try:
        return _import_statements(path.read_bytes())
    except (SyntaxError, ValueError, OSError):
        return []


@lru_cache(10_000)
def _import_statements(source: bytes) -> list[ast.Import | ast.ImportFrom]:
    """A run asks about each file several times. Expressions are most of a tree, and can hold no import."""
    statements = list(ast.parse(source).body)
    for statement in statements:
        for block in _BLOCKS:
            statements += getattr(statement, block, ())
    return [statement for statement in statements if isinstance(statement, ast.Import | ast.ImportFrom)]


def _look_up(folder: Path, name: str) -> tuple[list[Path], Path | None]:
    """The files of the module of this name, and the folder of its submodules if there is one."""
    inner = folder / name
    files = [path.resolve() for path in (inner / "__init__.py", folder / f"{name}.py") if path.is_file()]
    return files, inner if inner.is_dir() else None


def files_imported_by(
    node: ast.Import | ast.ImportFrom,
    alias: ast.alias,
    path: Path,
    roots: tuple[Path, ...],
    look_up: _LookUp = _look_up,
) -> Iterator[Path]:
    prefix = f"{node.module}." if isinstance(node, ast.ImportFrom) and node.module else ""
    level = node.level if isinstance(node, ast.ImportFrom) else 0
    for root in path.parents[level - 1 : level] if level else roots:
        yield from module_files(root, prefix + alias.name, look_up)
        if level and not prefix and (root / "__init__.py").is_file():  # from . import name
            yield (root / "__init__.py").resolve()


def module_files(root: Path, dotted_name: str, look_up: _LookUp = _look_up) -> Iterator[Path]:
    for part in dotted_name.split("."):
        files, inner = look_up(root, part)
        yield from files
        if inner is None:
            return
        root = inner
