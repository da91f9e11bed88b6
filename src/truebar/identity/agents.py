"""An agent's fingerprint: its settings, its source and the files around it."""

import inspect
import os
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from truebar.identity.imports import is_users, with_imports
from truebar.identity.objects import object_fingerprint, object_sources
from truebar.identity.sources import source_of_function
from truebar.identity.worktree import Workspace, content_hash, files_around, relative_name, walk
from truebar.types import AgentSettings, AgentSpec, AgentVersion
from truebar.values import as_data, digest

_MOST_FILES_NAMED = 500


def agent_version(workspace: Workspace, spec: AgentSpec) -> AgentVersion:
    name, settings = _name_and_settings(spec)
    return version_from_files(workspace, name, settings, agent_sources(workspace.folder, spec))


def version_from_files(workspace: Workspace, name: str, settings: Any, sources: Iterable[Path] = ()) -> AgentVersion:
    """`sources` are the agent's own files, which count wherever they are and whatever is watched."""
    folder, files = workspace.folder, {}
    for file, known in files_around(workspace).items():
        if content := content_hash(file, known):
            files[relative_name(file, folder)] = content
    for path in _with_their_imports(sources, folder):
        files[relative_name(str(path), folder)] = content_hash(str(path))
    return AgentVersion(name, digest([settings, files]), settings, _by_folder(files))


def _name_and_settings(spec: AgentSpec) -> tuple[str, Any]:
    if isinstance(spec, str):
        return spec, spec
    if isinstance(spec, AgentSettings):
        settings = as_data(spec)
        for key in ("price", "retries", "api_key_env"):  # these do not shape a reply
            settings.pop(key, None)
        if spec.headers:  # one that was typed in place of a variable is a secret all the same
            settings["headers"] = digest(spec.headers)
        return spec.model or spec.http or " ".join(spec.command or ()), settings
    function = inspect.unwrap(spec)
    name = f"{getattr(function, '__qualname__', type(function).__name__)}()"
    return name, {"function": name, "code": object_fingerprint(spec)}


def agent_sources(folder: Path, spec: AgentSpec) -> list[Path]:
    """The files that the agent's settings name."""
    named: list[str | Path | None]
    if isinstance(spec, str):
        named = [source_of_function(folder, spec)]
    elif isinstance(spec, AgentSettings):
        program, *arguments = spec.command or [""]
        # A command's program is the machine's, unless it lives in the suite's folder.
        own_program = None if os.path.isabs(program) else program
        named = [spec.prompt, own_program, *arguments, source_of_function(folder, spec.model)]
    else:
        named = list(object_sources(spec))
    return [(folder / name).resolve() for name in named if name and os.path.isfile(folder / name)]


def files_to_run(workspace: Workspace, sources: Iterable[Path]) -> set[Path]:
    """What another machine needs. A .env file stays here: workers have their own environment."""
    files = _with_their_imports(sources, workspace.folder) | set(map(Path, files_around(workspace)))
    for path in map(Path, workspace.set_files):
        files.update(map(Path, walk(path)) if path.is_dir() else [path])
    return {file for file in files if file.is_file() and is_users(str(file)) and not re.match(r"\.env\b", file.name)}


def _with_their_imports(sources: Iterable[Path], folder: Path) -> set[Path]:
    files: set[Path] = set()
    for source in sources:
        files |= with_imports(source, folder) if source.suffix == ".py" else {source}
    return files


def _by_folder(files: dict[str, str]) -> dict[str, str]:
    """In a large repository, whole folders stand for their files, so that records stay small."""
    depth = max((name.count("/") for name in files), default=0)
    while len(files) > _MOST_FILES_NAMED and depth:
        groups: dict[str, dict[str, str]] = {}
        for name, content in files.items():
            parts = name.rstrip("/").split("/")
            group = "/".join(parts[:depth]) + "/" if len(parts) > depth else name
            groups.setdefault(group, {})[name] = content
        files = {name: group.get(name) or digest(group) for name, group in groups.items()}
        depth -= 1
    return dict(sorted(files.items()))
