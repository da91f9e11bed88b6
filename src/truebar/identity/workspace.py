"""Where a suite lives, and the hash that each dependency has there now."""

import glob
import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from fnmatch import fnmatchcase
from functools import cached_property
from pathlib import Path

from truebar.credentials import is_surely_secret
from truebar.errors import TruebarError
from truebar.identity.git import listed_files, repository_of
from truebar.identity.imports import project_root
from truebar.identity.manifests import VALUES, file_hash, file_of
from truebar.identity.packages import PACKAGE, Packages
from truebar.identity.variables import comparable, is_dotenv, is_of_the_machine, read_dotenv
from truebar.identity.worktree import (
    RECORD,
    STORE_FOLDER,
    SUITE_FILE,
    is_cache,
    relative_name,
    tracked_files,
    walk,
)
from truebar.values import digest, storable

WRITTEN = f"{STORE_FOLDER}/written.txt"
# After a folder's name: the agent makes it, so it is no part of the listing that it stands in.
MADE = "#made"
_HOME = "~/"


class Workspace:
    """`set_files` are the files and folders of the set.

    `environment` is as it was before any of the suite's code ran. `where` gives the file and line of a key.
    """

    def __init__(
        self,
        suite_file: Path,
        set_files: Iterable[str],
        watch: Iterable[str],
        unwatch: Iterable[str],
        environment: Mapping[str, str],
        where: Callable[..., str],
    ) -> None:
        self.suite_file, self.folder, self.environment = suite_file, suite_file.parent, environment
        self.set_files, self._watch, self._unwatch = tuple(set_files), tuple(watch), tuple(unwatch)
        self._where = where
        self._watched_variables = [pattern[1:].strip("{}") for pattern in self._watch if pattern.startswith("$")]
        self._packages = Packages()
        self._hashes: dict[str, str] = {}
        self._listings: dict[str, list[str]] = {}
        self._dotenvs: dict[str, dict[str, str]] = {}

    @cached_property
    def root(self) -> Path:
        """The top of the repository, or else of the project."""
        return repository_of(self.folder) or project_root(self.folder) or self.folder

    def name_of(self, file: str | Path) -> str:
        return relative_name(str(file), self.folder)

    def name_anywhere(self, file: str) -> str:
        """For a file that may be outside the project, a name that does not spell where this machine keeps it."""
        if Path(file).is_relative_to(self.root):
            return self.name_of(file)
        if name := self._packages.name_of(file):
            return storable(name)
        home = Path(os.path.expanduser(_HOME))
        if home.name and Path(file).is_relative_to(home) and not self.root.is_relative_to(home):
            return _HOME + relative_name(file, home)
        return self.name_of(file)

    def path_of(self, name: str) -> str:
        """Empty for a file of a package that is not installed."""
        if name.startswith(PACKAGE):
            return self._packages.file_of(name)
        return os.path.expanduser(name) if name.startswith(_HOME) else os.path.join(self.folder, name)

    def is_watched(self, name: str) -> bool:
        if name.startswith(f"{RECORD}/") or is_cache(name):
            return False
        name = file_of(name)
        patterns = (pattern.removeprefix("./").rstrip("/") for pattern in self._unwatch)
        return not any(fnmatchcase(name, pattern) or fnmatchcase(name, f"{pattern}/*") for pattern in patterns)

    def hashes(self, names: Iterable[str]) -> dict[str, str]:
        """A .env file stands for its variables, so that neither a secret in it nor its absence in CI is a change.

        A pattern such as `$SHOP_*` brings the variables that it matches.
        """
        names = sorted(name for name in names if self.is_watched(name) and name[-1] != "/")  # that is a whole folder
        dotenvs = self._dotenvs_among(names)
        names += filter(self.is_watched, (f"${variable}" for variables in dotenvs for variable in variables))
        made = {name.removesuffix(MADE) for name in names if name.endswith(MADE)}
        hashes: dict[str, str] = {}
        for name in names:
            if name[0] == "$" and "*" in name:
                matched = self._matching(name[1:], dotenvs)
                hashes |= {name: digest(matched)[:12] if matched else ""} | matched
            elif name[0] == "$":
                hashes[name] = self._variable(name[1:], dotenvs)
            elif name == "*" or name.endswith("/*"):
                hashes[name] = digest([entry for entry in self._listing(name[:-1]) if entry not in made])[:12]
            else:
                hashes[name] = self._file(name)
        return hashes

    def unset(self, names: Iterable[str]) -> set[str]:
        """The variables among the names that neither the environment nor a .env file among them sets."""
        names = list(names)
        known = set(self.environment).union(*self._dotenvs_among(names))
        return {name for name in names if name[0] == "$" and name[1:] not in known}

    def changed(self, dependencies: Mapping[str, str]) -> list[str]:
        now = self.hashes(dependencies)
        return sorted(name for name in now if now[name] != dependencies.get(name, ""))

    def _dotenvs_among(self, names: list[str]) -> list[dict[str, str]]:
        files = [name for name in names if name[0] != "$" and is_dotenv(name)]
        for name in files:
            if name not in self._dotenvs:
                self._dotenvs[name] = read_dotenv(Path(self.path_of(name)))
        return [self._dotenvs[name] for name in files]

    def _matching(self, pattern: str, dotenvs: list[dict[str, str]]) -> dict[str, str]:
        known = sorted(set(self.environment).union(*dotenvs))
        matched = (one for one in known if fnmatchcase(one.upper(), pattern.upper()) and not is_of_the_machine(one))
        hashes = {storable(f"${one}"): self._variable(one, dotenvs) for one in matched if self.is_watched(f"${one}")}
        return {name: content for name, content in hashes.items() if content}

    def _variable(self, variable: str, dotenvs: list[dict[str, str]]) -> str:
        values = {source[variable] for source in (self.environment, *dotenvs) if variable in source}
        is_setting = variable in self._watched_variables
        for value in values if is_setting else ():
            if is_surely_secret(variable, value):
                place = self._where("watch")
                raise TruebarError(
                    f"{place}: `watch: ${variable}` holds a secret, and a secret is no part of an agent. Remove it."
                )
        shaping = {storable(comparable(variable, value, self.root, is_setting)) for value in values} - {""}
        return digest(sorted(shaping))[:12] if shaping else ""

    def _file(self, name: str) -> str:
        if name.endswith(VALUES):  # never kept, since the agent may be in the middle of writing it
            from truebar.identity.meanings import meaning_hash

            return meaning_hash(self.path_of(file_of(name)))
        if name not in self._hashes:
            self._hashes[name] = "" if is_dotenv(name) or name.endswith(MADE) else file_hash(self.path_of(name))
        return self._hashes[name]

    def _listing(self, prefix: str) -> list[str]:
        """The folder's own suite, and what Truebar puts beside it, are none of the agent's."""
        if prefix not in self._listings:
            folder = self.path_of(prefix)
            names = [prefix + name for name in os.listdir(folder) if name[0] != "."] if os.path.isdir(folder) else []
            kept = [name for name in names if self.is_watched(name) and name != RECORD and name not in self._written]
            self._listings[prefix] = sorted(map(storable, kept))
        return self._listings[prefix]

    def watched(self) -> Iterator[str]:
        yield from (f"${variable}" for variable in self._watched_variables)
        for index, pattern in enumerate(self._watch):
            if pattern.startswith("$"):
                continue
            if not (found := _glob(pattern, self.folder)):
                raise TruebarError(f"{self._where('watch', index)}: {self._matches_nothing(pattern)}")
            for path in (Path(os.path.normpath(self.folder / name)) for name in found):
                yield from self._outside_the_set(walk(path) if path.is_dir() else [str(path)])

    def _matches_nothing(self, pattern: str) -> str:
        step = "Correct or remove it."
        if _glob(pattern, self.root):
            step = f"Write `{self.name_of(self.root / pattern)}`."
        return f"`watch: {pattern}` matches no file. Globs start from the suite's folder, {self.folder}. {step}"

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


def _glob(pattern: str, folder: Path) -> list[str]:
    return glob.glob(pattern, root_dir=folder, recursive=True, include_hidden=True)
