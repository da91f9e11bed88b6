"""Where a suite lives, and the hash that each dependency has there now."""

import glob
import os
from collections.abc import Iterable, Iterator, Mapping
from fnmatch import fnmatchcase
from functools import cached_property
from pathlib import Path

from truebar.errors import TruebarError
from truebar.identity.git import listed_files, repository_of
from truebar.identity.imports import project_root
from truebar.identity.variables import comparable, is_dotenv, read_dotenv
from truebar.identity.worktree import (
    RECORD,
    STORE_FOLDER,
    SUITE_FILE,
    content_hash,
    is_cache,
    relative_name,
    tracked_files,
    walk,
)
from truebar.values import digest, storable

WRITTEN = f"{STORE_FOLDER}/written.txt"
_SETS_VARIABLES = "variables"


class Workspace:
    """`set_files` are the files and folders of the set.

    `environment` is as it was before any of the suite's code ran.
    """

    def __init__(
        self,
        suite_file: Path,
        set_files: Iterable[str],
        watch: Iterable[str],
        unwatch: Iterable[str],
        environment: Mapping[str, str],
    ) -> None:
        self.suite_file, self.folder, self.environment = suite_file, suite_file.parent, environment
        self.set_files, self._watch, self._unwatch = tuple(set_files), tuple(watch), tuple(unwatch)
        self._hashes: dict[str, str] = {}
        self._dotenvs: dict[str, dict[str, str]] = {}

    @cached_property
    def root(self) -> Path:
        """The top of the repository, or else of the project."""
        return repository_of(self.folder) or project_root(self.folder) or self.folder

    def name_of(self, file: str | Path) -> str:
        return relative_name(str(file), self.folder)

    def is_watched(self, name: str) -> bool:
        if name.startswith(f"{RECORD}/") or is_cache(name):
            return False
        patterns = (pattern.removeprefix("./").rstrip("/") for pattern in self._unwatch)
        return not any(fnmatchcase(name, pattern) or fnmatchcase(name, f"{pattern}/*") for pattern in patterns)

    def hashes(self, names: Iterable[str]) -> dict[str, str]:
        """A .env file stands for its variables, so that neither a secret in it nor its absence in CI is a change."""
        names = sorted(name for name in names if self.is_watched(name) and name[-1] != "/")  # that is a whole folder
        dotenvs = [self._dotenv(name) for name in names if name[0] != "$" and is_dotenv(name)]
        names += filter(self.is_watched, (f"${variable}" for variables in dotenvs for variable in variables))
        return {name: self._variable(name[1:], dotenvs) if name[0] == "$" else self._file(name) for name in names}

    def changed(self, dependencies: Mapping[str, str]) -> list[str]:
        now = self.hashes(dependencies)
        return sorted(name for name in now if now[name] != dependencies.get(name, ""))

    def _dotenv(self, name: str) -> dict[str, str]:
        if name not in self._dotenvs:
            self._dotenvs[name] = read_dotenv(self.folder / name)
        return self._dotenvs[name]

    def _variable(self, variable: str, dotenvs: list[dict[str, str]]) -> str:
        values = {source[variable] for source in (self.environment, *dotenvs) if variable in source}
        shaping = {storable(comparable(variable, value, self.root)) for value in values} - {""}
        return digest(sorted(shaping))[:12] if shaping else ""

    def _file(self, name: str) -> str:
        if name not in self._hashes:
            if name == "*" or name.endswith("/*"):
                self._hashes[name] = self._listing(name[:-1])
            else:
                self._hashes[name] = _SETS_VARIABLES if is_dotenv(name) else content_hash(f"{self.folder}/{name}")
        return self._hashes[name]

    def _listing(self, prefix: str) -> str:
        """The folder's own suite, and what Truebar puts beside it, are none of the agent's."""
        folder = self.folder / prefix
        names = [prefix + name for name in os.listdir(folder) if name[0] != "."] if os.path.isdir(folder) else []
        kept = [name for name in names if self.is_watched(name) and name != RECORD and name not in self._written]
        return digest(sorted(map(storable, kept)))[:12]

    def watched(self) -> Iterator[str]:
        for pattern in self._watch:
            if pattern.startswith("$"):
                yield f"${pattern[1:].strip('{}')}"
                continue
            found = glob.glob(pattern, root_dir=self.folder, recursive=True, include_hidden=True)
            if not found:
                raise TruebarError(f"{self.suite_file.name}: `watch: {pattern}` matches no file. Correct or remove it.")
            for path in (Path(os.path.normpath(self.folder / name)) for name in found):
                yield from self._outside_the_set(walk(path) if path.is_dir() else [str(path)])

    @cached_property
    def tracked(self) -> list[str]:
        """The files that stand for an agent which Truebar cannot see into. Outside git, those in the suite's folder."""
        top = repository_of(self.folder)
        files = list(tracked_files(top)) if top else []
        if str(self.suite_file) in files:
            return self._outside_the_set(files)
        beside = self._outside_the_set([*files, *walk(self.folder)])
        return [name for name in beside if name not in self._written]

    def untracked(self) -> list[str]:
        top = repository_of(self.folder)
        return self._outside_the_set(listed_files(top, "--others", "--exclude-standard")) if top else []

    def _outside_the_set(self, files: Iterable[str]) -> list[str]:
        files = list(files)
        records = [os.path.join(os.path.dirname(file), RECORD) for file in files if file.endswith(SUITE_FILE)]
        inside = tuple(path + os.sep for path in (*self.set_files, *records))
        names = (self.name_of(file) for file in files if file not in self.set_files and not file.startswith(inside))
        return list(filter(self.is_watched, names))

    @cached_property
    def _written(self) -> set[str]:
        """The reports and sheets that Truebar has written here."""
        file = self.folder / WRITTEN
        return set(file.read_text(encoding="utf-8").splitlines()) if file.is_file() else set()
