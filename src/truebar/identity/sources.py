"""Python source files: where they are, what they import, and a fingerprint that ignores comments."""

import ast
import importlib.util
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from truebar.identity.imports import module_files, project_root, source_roots, with_imports
from truebar.types import PROVIDERS, AgentSpec, ModelSettings
from truebar.values import digest

# Fields that differ between Python versions, or that say only how the text was laid out.
_UNSTABLE_FIELDS = ("kind", "type_comment", "type_ignores", "ctx")


def source_of(folder: Path, place: str) -> Path | None:
    """The file of `file.py` or `package.module`, if there is one. Nothing is imported to find it."""
    if place.endswith(".py"):
        return path.resolve() if (path := folder / place).is_file() else None
    for root in source_roots(folder):
        if found := list(module_files(root, place)):
            return found[-1]
    package, _, inside = place.partition(".")
    try:
        spec = importlib.util.find_spec(package)  # given a dotted name, it would import the package
    except (ImportError, ValueError):
        return None
    if spec is None:
        found = list(module_files(project_root(folder) or folder, place))
        return found[-1] if found else None
    if not inside:
        return Path(spec.origin) if spec.origin and spec.has_location else None
    found = [file for root in spec.submodule_search_locations or () for file in module_files(Path(root), inside)]
    return found[-1] if found else None


def source_of_function(folder: Path, spec: str) -> Path | None:
    """The file of `file.py:function`. A provider's model has none."""
    if spec.startswith(PROVIDERS) or ":" not in spec:
        return None
    return source_of(folder, spec.rpartition(":")[0])


def helper_fingerprint(folder: Path, place: str, agent: AgentSpec | None) -> str:
    """A file of tools or checks, with its own helpers."""
    if (path := source_of(folder, place)) is None:
        return place
    return _fingerprint(path, helpers_of(folder, path, agent))


def helpers_of(folder: Path, path: Path, agent: AgentSpec | None) -> set[Path]:
    """The modules in `folder` that the file imports and the agent does not.

    If shared modules counted, every change of the agent would be a change of the set.
    """
    helpers = {helper for helper in with_imports(path, folder) - {path} if helper.is_relative_to(folder)}
    if helpers and isinstance(agent, str) and (entry := source_of_function(folder, agent)):
        helpers -= with_imports(entry, folder, not_through=[path])
    return helpers


def model_fingerprint(folder: Path, settings: ModelSettings) -> str:
    """All that shapes a model's replies: not its key, its price or how often it is retried."""
    path = source_of_function(folder, settings.model)
    source = _fingerprint(path, with_imports(path, folder) - {path}) if path else ""
    shaping = ("model", "base_url", "api", "temperature", "max_tokens", "options")
    return digest([source, [getattr(settings, key) for key in shaping]])


def _fingerprint(path: Path, helpers: Iterable[Path]) -> str:
    return digest([_file_fingerprint(path), sorted(map(_file_fingerprint, helpers))])


def _file_fingerprint(path: Path) -> str:
    source = path.read_bytes()
    try:
        return digest(_outline(ast.parse(source, path)))
    except (SyntaxError, ValueError):  # importing it will name the mistake
        return digest(source)


def _outline(node: Any) -> Any:
    if isinstance(node, ast.Constant):
        return ascii(node.value)
    if isinstance(node, ast.AST):
        fields = ((name, value) for name, value in ast.iter_fields(node) if name not in _UNSTABLE_FIELDS)
        return [type(node).__name__, {name: _outline(value) for name, value in fields if value not in (None, [])}]
    return [_outline(item) for item in node] if isinstance(node, list) else node


def words_in(files: Iterable[Path]) -> set[str]:
    return {word for file in files for word in re.findall(r"\w+", file.read_bytes().decode(errors="replace"))}
