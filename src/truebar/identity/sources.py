"""Python source files: where they are, and whose they are."""

import importlib.util
import re
from collections.abc import Iterable
from pathlib import Path

from truebar.identity.imports import module_files, project_root, source_roots, with_imports
from truebar.types import PROVIDERS, AgentSpec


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


def helpers_of(folder: Path, path: Path, agent: AgentSpec | None) -> set[Path]:
    """The modules in `folder` that the file imports and the agent does not."""
    helpers = {helper for helper in with_imports(path, folder) - {path} if helper.is_relative_to(folder)}
    if helpers and isinstance(agent, str) and (entry := source_of_function(folder, agent)):
        helpers -= with_imports(entry, folder, not_through=[path])
    return helpers


def words_in(files: Iterable[Path]) -> set[str]:
    return {word for file in files for word in re.findall(r"\w+", file.read_bytes().decode(errors="replace"))}
