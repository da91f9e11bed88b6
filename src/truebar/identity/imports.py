"""Which of the user's own files a Python file imports, found without running it."""

import ast
import sysconfig
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path

_PACKAGE = str(Path(__file__).parents[1])
_LIBRARY_FOLDERS = (_PACKAGE, sysconfig.get_path("stdlib"), "<")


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
    roots = (*import_roots(path, folder), *more_roots)
    found = {path}
    waiting = [path]
    while waiting:
        file = waiting.pop()
        for imported in _imports(file, roots) if is_users(str(file)) else ():
            if imported not in found and imported not in not_through:
                found.add(imported)
                waiting.append(imported)
    return found


def late_imports(path: Path) -> set[str]:
    """The top-level names that the file imports inside its functions."""
    functions = (node for node in nodes_of(path) if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef))
    names: list[str] = []
    for node in (node for function in functions for node in ast.walk(function)):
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


def _imports(path: Path, roots: tuple[Path, ...]) -> Iterator[Path]:
    for node in nodes_of(path):
        if isinstance(node, ast.Import | ast.ImportFrom):
            for alias in node.names:
                yield from files_imported_by(node, alias, path, roots)


def files_imported_by(
    node: ast.Import | ast.ImportFrom, alias: ast.alias, path: Path, roots: tuple[Path, ...]
) -> Iterator[Path]:
    prefix = f"{node.module}." if isinstance(node, ast.ImportFrom) and node.module else ""
    level = node.level if isinstance(node, ast.ImportFrom) else 0
    for root in path.parents[level - 1 : level] if level else roots:
        yield from module_files(root, prefix + alias.name)
        if level and not prefix and (root / "__init__.py").is_file():  # from . import name
            yield (root / "__init__.py").resolve()


def module_files(root: Path, dotted_name: str) -> Iterator[Path]:
    for part in dotted_name.split("."):
        root = root / part
        yield from (path.resolve() for path in (root / "__init__.py", root.parent / f"{part}.py") if path.is_file())
