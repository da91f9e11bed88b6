"""An agent's identity: its settings, its source, its project's dependencies, and what it was seen to read."""

import inspect
import os
import sys
from collections.abc import Iterable
from functools import cached_property
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from truebar.credentials import credentials_in_addresses
from truebar.identity.changes import NOT_SET
from truebar.identity.imports import is_users, with_imports
from truebar.identity.manifests import DEPENDENCIES, SETTINGS, VALUES, is_dependency_file, part_of
from truebar.identity.objects import object_fingerprint, object_sources
from truebar.identity.packages import imported_from_elsewhere
from truebar.identity.sources import source_of_function
from truebar.identity.spellings import variables_spelt_in
from truebar.identity.variables import dotenvs_in, is_dotenv
from truebar.identity.workspace import Workspace
from truebar.identity.worktree import walk
from truebar.lazy_regex import lazy_regex
from truebar.types import AgentSettings, AgentSpec, AgentVersion
from truebar.values import as_data, digest, storable

_MOST_FILES_NAMED = 500
ON_THIS_MACHINE = lazy_regex(r"//(localhost|127\.0\.0\.1|\[::1\])")


class AgentOnDisk:
    """An agent as it is now. `sources` are its own files. It is opaque if Truebar cannot see what it opens."""

    def __init__(
        self, workspace: Workspace, name: str, settings: Any, sources: Iterable[Path] = (), *, is_opaque: bool = False
    ) -> None:
        self.workspace, self.name, self.settings = workspace, name, settings
        self.sources, self.is_opaque = list(sources), is_opaque
        self.runs_here = False
        self.varied: list[str] = []  # the variables that a variant has set
        self._elsewhere: dict[tuple[str, ...], list[str]] = {}  # by the `sys.path` that they were found with

    @classmethod
    def of(cls, workspace: Workspace, spec: AgentSpec, also: Iterable[Path] = ()) -> "AgentOnDisk":
        is_opaque = isinstance(spec, AgentSettings) and not spec.model
        sources = [*agent_sources(workspace.folder, spec), *also]
        agent = cls(workspace, *_name_and_settings(spec), sources, is_opaque=is_opaque)
        agent.runs_here = not (isinstance(spec, AgentSettings) and spec.http and not ON_THIS_MACHINE.search(spec.http))
        return agent

    @cached_property
    def code(self) -> set[Path]:
        return _with_their_imports(self.sources, self.workspace.folder)

    @cached_property
    def _own_code(self) -> list[Path]:
        return [file for file in self.code if is_users(str(file)) or file in self.sources]

    @cached_property
    def _folders(self) -> set[Path]:
        """Those of the project that hold the suite or the agent."""
        parents = (parent for file in (self.workspace.suite_file, *self.sources) for parent in file.parents)
        return {folder for folder in parents if folder.is_relative_to(self.workspace.root)}

    @cached_property
    def _known_beforehand(self) -> list[str]:
        workspace = self.workspace
        listed = (folder / name for folder in self._folders for name in os.listdir(folder) if is_dependency_file(name))
        dependencies = (part_of(workspace.name_of(file), DEPENDENCIES) for file in listed)
        return [*map(workspace.name_of, self._own_code), *dependencies, *workspace.watched()]

    @cached_property
    def _unseen_variables(self) -> list[str]:
        """What an opaque agent may read: the variables that its source spells, and the project's .env files."""
        workspace = self.workspace
        if not self.runs_here:
            return list(filter(is_dotenv, workspace.tracked))
        folders = {os.path.normpath(workspace.folder / name) for name in set(map(os.path.dirname, workspace.tracked))}
        dotenvs = map(workspace.name_of, dotenvs_in({*folders, *self._folders}))
        return [*dotenvs, *(name for file in self._own_code for name in variables_spelt_in(file))]

    def version(self, seen: Iterable[str] = ()) -> AgentVersion:
        """With the dependencies that a run has `seen`."""
        files = self.workspace.hashes(self._names([*seen, *self._imported_from_elsewhere()], self.is_opaque))
        if self.is_opaque:
            files = self._around({}) | files
        env = self._exact_values(f"${variable}" for variable in self.varied)
        version = AgentVersion(self.name, self._fingerprint(files | env), self.settings, files, sight="inside", env=env)
        return replace(version, sight="outside", untracked=self._untracked) if self.is_opaque else version

    def _imported_from_elsewhere(self) -> list[str]:
        """Only a run looks for these, since the agent may extend `sys.path` as it is imported."""
        if (path := tuple(sys.path)) not in self._elsewhere:
            code = [file for file in self._own_code if file.suffix == ".py"]
            files = imported_from_elsewhere(code, self.workspace.folder)
            self._elsewhere[path] = [self.workspace.name_anywhere(str(file)) for file in files]
        return self._elsewhere[path]

    def _exact_values(self, names: Iterable[str]) -> dict[str, str]:
        """Two variants may differ by no more than a port."""
        values = {name: self.workspace.environment.get(name[1:]) for name in names}
        return {name: "" if value is None else digest(storable(value))[:12] for name, value in values.items()}

    def varied_since(self, old: AgentVersion) -> set[str]:
        """The variables that a variant set, in either, and that the other does not have so."""
        now = self._exact_values([*old.env, *(f"${variable}" for variable in self.varied)])
        return {name for name, value in now.items() if value != old.env.get(name)}

    def _names(self, seen: Iterable[str], is_opaque: bool) -> list[str]:
        return [*self._known_beforehand, *seen, *(self._unseen_variables if is_opaque else ())]

    @cached_property
    def _untracked(self) -> dict[str, str]:
        counted = set(self.workspace.tracked)
        return self._of_files([name for name in self.workspace.untracked() if name not in counted][:200])

    def _of_files(self, names: Iterable[str]) -> dict[str, str]:
        return self.workspace.hashes(part_of(name, SETTINGS) for name in names if not is_dotenv(name))

    def changes_since(self, old: AgentVersion) -> list[str]:
        """What the old version depended on and is no longer so."""
        if old.settings != self.settings:
            return ["its settings" if old.name == self.name else f"{old.name} → {self.name}"]
        changed = sorted({*self.changed_names(old), *self.varied_since(old)})
        unset = self.workspace.unset(self._names(old.files, old.sight == "outside")) if changed else ()
        return [name + NOT_SET if name in unset else name for name in changed]

    def changed_names(self, old: AgentVersion) -> list[str]:
        now = self._around(old.untracked) if old.sight == "outside" else {}
        now |= self.workspace.hashes(self._names(old.files, old.sight == "outside"))
        names = filter(self.workspace.is_watched, now.keys() | old.files.keys())
        changed = sorted({name.removesuffix(VALUES) for name in names if now.get(name, "") != old.files.get(name, "")})
        # A pattern changes only with a variable, which says more.
        return [name for name in changed if not (name[0] == "$" and "*" in name)]

    def is_still(self, old: AgentVersion) -> bool:
        return not (old.imported or self.changes_since(old))

    def _around(self, untracked_before: dict[str, str]) -> dict[str, str]:
        files = self._of_files(self.workspace.tracked)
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
        for _, secret in credentials_in_addresses(spec.http or ""):  # or it would be stored hidden, and differ
            settings["http"] = settings["http"].replace(secret, f"[{digest(secret)[:8]}]")
        return spec.model or settings.get("http") or " ".join(spec.command or ()), settings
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
        arguments += filter(is_dotenv, [word.partition("=")[2] for word in arguments])  # --env-file=prod.env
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
