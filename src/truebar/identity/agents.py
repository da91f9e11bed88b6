"""An agent's identity: its settings, its source, its project's dependencies, and what it was seen to read."""

import inspect
import os
import re
from collections.abc import Iterable
from functools import cached_property
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from truebar.identity.imports import is_users, with_imports
from truebar.identity.objects import object_fingerprint, object_sources
from truebar.identity.sources import source_of_function
from truebar.identity.variables import is_dotenv
from truebar.identity.workspace import Workspace
from truebar.identity.worktree import walk
from truebar.types import AgentSettings, AgentSpec, AgentVersion
from truebar.values import as_data, digest

_MOST_FILES_NAMED = 500
_DEPENDENCY_FILE = re.compile(
    r"pyproject\.toml|setup\.cfg|(requirements|constraints)[\w.-]*\.(txt|in)|(uv|poetry|pdm|Pipfile|yarn|bun)\.lock"
    r"|Pipfile|pylock\.toml|environment\.ya?ml|package(-lock)?\.json|pnpm-lock\.yaml"
)


class AgentOnDisk:
    """An agent as it is now. `sources` are its own files. It is opaque if Truebar cannot see what it opens."""

    def __init__(
        self, workspace: Workspace, name: str, settings: Any, sources: Iterable[Path] = (), *, is_opaque: bool = False
    ) -> None:
        self.workspace, self.name, self.settings = workspace, name, settings
        self.sources, self.is_opaque = list(sources), is_opaque

    @classmethod
    def of(cls, workspace: Workspace, spec: AgentSpec, also: Iterable[Path] = ()) -> "AgentOnDisk":
        is_opaque = isinstance(spec, AgentSettings) and not spec.model
        sources = [*agent_sources(workspace.folder, spec), *also]
        return cls(workspace, *_name_and_settings(spec), sources, is_opaque=is_opaque)

    @cached_property
    def code(self) -> set[Path]:
        return _with_their_imports(self.sources, self.workspace.folder)

    @cached_property
    def _known_beforehand(self) -> list[str]:
        workspace = self.workspace
        folders = {parent for file in (workspace.suite_file, *self.sources) for parent in file.parents}
        listed = (
            folder / name
            for folder in folders
            if folder.is_relative_to(workspace.root)
            for name in os.listdir(folder)
            if _DEPENDENCY_FILE.fullmatch(name)
        )
        own = (file for file in self.code if is_users(str(file)) or file in self.sources)
        return [*map(workspace.name_of, (*own, *listed)), *workspace.watched()]

    def version(self, seen: Iterable[str] = ()) -> AgentVersion:
        """With the dependencies that a run has `seen`."""
        files = self.workspace.hashes([*self._known_beforehand, *seen])
        if not self.is_opaque:
            return AgentVersion(self.name, self._fingerprint(files), self.settings, files, sight="inside")
        files = self._around({}) | files
        version = AgentVersion(self.name, self._fingerprint(files), self.settings, files, sight="outside")
        return replace(version, untracked=self._untracked)

    @cached_property
    def _untracked(self) -> dict[str, str]:
        counted = set(self.workspace.tracked)
        return self.workspace.hashes([name for name in self.workspace.untracked() if name not in counted][:200])

    def changes_since(self, old: AgentVersion) -> list[str]:
        """What the old version depended on and is no longer so."""
        if old.settings != self.settings:
            return ["its settings" if old.name == self.name else f"{old.name} → {self.name}"]
        now = self._around(old.untracked) if old.sight == "outside" else {}
        now |= self.workspace.hashes([*self._known_beforehand, *old.files])
        names = filter(self.workspace.is_watched, now.keys() | old.files.keys())
        return sorted(name for name in names if now.get(name, "") != old.files.get(name, ""))

    def is_still(self, old: AgentVersion) -> bool:
        return not (old.imported or self.changes_since(old))

    def _around(self, untracked_before: dict[str, str]) -> dict[str, str]:
        files = self.workspace.hashes(self.workspace.tracked)
        return _by_folder({name: now for name, now in files.items() if now and untracked_before.get(name) != now})

    def _fingerprint(self, files: dict[str, str]) -> str:
        return digest([self.settings, {name: content for name, content in files.items() if content}])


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
    names = [*workspace.tracked, *workspace.watched()]
    files = _with_their_imports(sources, workspace.folder)
    files |= {Path(os.path.normpath(workspace.folder / name)) for name in names}
    for path in map(Path, workspace.set_files):
        files.update(map(Path, walk(path)) if path.is_dir() else [path])
    return {file for file in files if file.is_file() and is_users(str(file)) and not is_dotenv(file.name)}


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
