"""The files and variables that users' code is seen to read, and whose code it was."""

import os
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import cache, cached_property
from itertools import pairwise
from pathlib import Path
from types import CodeType, FrameType
from typing import Any, Literal

from truebar.identity.imports import import_root, is_users, with_imports
from truebar.identity.sources import source_of, source_of_function
from truebar.identity.variables import is_dotenv, is_of_the_machine, read_dotenv
from truebar.suite.model import Suite
from truebar.usercode.origin import UNRESTRICTED, callers, module_of, origin
from truebar.usercode.patching import after_import, wrap

Reader = Literal["agent", "set", "judge"]

SIGHTED_EVENTS = {"open", "exec", "os.rename", "os.listdir", "os.scandir"}
# These look at files for Python's own sake, or for Truebar's.
_MACHINERY = ("importlib._", "importlib.metadata", "linecache", "tokenize", "inspect", "zipimport", "truebar.identity")
_SCRIPTS = (".py", ".js", ".mjs", ".cjs", ".ts", ".sh")
_ENVIRON_MODULES = ("os", "collections.abc", "_collections_abc")


class Sightings:
    """`seen` has the names that each reader has read. A file that is also written is its own state, and is left out."""

    current: "Sightings | None" = None

    def __init__(self, suite: Suite) -> None:
        self._suite, self._workspace = suite, suite.workspace
        self._read: dict[Reader, set[str]] = {"agent": set(), "set": set(), "judge": set()}
        self._written: set[str] = set()
        self._programs: set[Path] = set()
        self._roots: tuple[str, ...] = (f"{self._workspace.root}{os.sep}",)
        self.changes = 0  # goes up with each new sighting
        if isinstance(suite.config.agent, str) and (entry := source_of_function(suite.folder, suite.config.agent)):
            self.look_around(entry)

    def look_around(self, source: Path) -> None:
        """Outside git, an agent's files may be beside it and not beside its suite."""
        if is_users(str(source)) and not str(source).startswith(self._roots):
            self._roots += (f"{import_root(source)}{os.sep}",)

    def names(self, reader: Reader) -> set[str]:
        return self.unwritten(self._read[reader])

    def unwritten(self, names: Iterable[str]) -> set[str]:
        return set(names) - self._written

    def add(self, reader: Reader, name: str) -> None:
        if name not in self._read[reader]:
            self._read[reader].add(name)
            self.changes += 1

    def note_file(self, path: Any, *, writes: bool = False, ending: str = "") -> None:
        if isinstance(path, int) or path is None:
            return
        file = os.path.abspath(os.fsdecode(path))
        if not f"{file}{os.sep}".startswith(self._roots) or not is_users(file):
            return
        name = (self._workspace.name_of(file) + ending).removeprefix("./")
        if not self._workspace.is_watched(name) or _is_machinery():
            return
        readers = self._readers()
        if readers and writes and name not in self._written:
            self._written |= {name, f"{os.path.dirname(name)}/*".removeprefix("/")}
            self.changes += 1
        for reader in () if writes else readers:
            is_new = name not in self._read[reader]
            self.add(reader, name)
            if is_new and is_dotenv(name):
                read_dotenv(Path(file))

    def note_module(self, code: CodeType) -> None:
        """The agent's source is known beforehand, except for what it imports by a computed name."""
        file = code.co_filename
        if code.co_name == "<module>" and is_users(file) and file.startswith(self._roots):
            is_the_suites = Path(file) in self._suite.own_code or Path(file) in self._judge_code
            if not is_the_suites and "agent" in self._readers():
                self.add("agent", self._workspace.name_of(file))

    def note_program(self, arguments: list[str]) -> None:
        """A script of the project's that the agent starts, such as an MCP server, is part of it."""
        folder = self._suite.folder
        modules = [source_of(folder, after) for before, after in pairwise(arguments) if before == "-m"]
        scripts = [Path(word).resolve() for word in arguments if word.endswith(_SCRIPTS) and os.path.isfile(word)]
        for script in {*scripts, *filter(None, modules)} - self._programs:
            self._programs.add(script)
            for file in with_imports(script, folder) if script.suffix == ".py" else [script]:
                self.note_file(file)

    def note_variable(self, variable: str, value: str | None, by_library: bool = False) -> None:
        """One that the suite's code has set is covered by that code, or by the .env file that it came from."""
        if is_of_the_machine(variable) or value != self._workspace.environment.get(variable):
            return
        if by_library and variable not in self._suite.agent_words:
            return
        for reader in self._readers():
            self.add(reader, f"${variable}")

    def _readers(self) -> list[Reader]:
        """On import, the module says whose doing it is, since it is imported once for all who use it."""
        files: list[Path] = []
        importing = None
        for frame in callers():
            if is_users(file := frame.f_code.co_filename) and module_of(frame) != "__main__":
                files.append(_as_path(file))
                if frame.f_code.co_name == "<module>" and importing is None:
                    importing = files[-1]
        who = origin.get()
        if importing is None and who is not None and who is not UNRESTRICTED:
            return ["agent"]
        readers: list[Reader] = []
        is_unvouched = bool(files) and who is not UNRESTRICTED and not self._is_own(files)
        if importing in self._agent_code or is_unvouched:
            readers.append("agent")
        elif self._set_code.intersection(files):
            readers.append("set")
        if importing in self._judge_code or self._judge_entry in files:
            readers.append("judge")
        return readers

    def _is_own(self, files: list[Path]) -> bool:
        return bool(self._suite.own_code.intersection(files))

    @cached_property
    def _agent_code(self) -> set[Path]:
        return self._suite.agent_code()

    @cached_property
    def _set_code(self) -> set[Path | None]:
        suite = self._suite
        return {source_of(suite.folder, place) for place in (suite.config.tools, *suite.case_set.checks) if place}

    @cached_property
    def _judge_entry(self) -> Path | None:
        judge = self._suite.config.judge
        return source_of_function(self._suite.folder, judge.model) if judge else None

    @cached_property
    def _judge_code(self) -> set[Path]:
        return with_imports(self._judge_entry, self._suite.folder) if self._judge_entry else set()


_as_path = cache(Path)


@contextmanager
def watching(suite: Suite) -> Iterator[Sightings]:
    _wrap_what_is_not_audited()
    outer, Sightings.current = Sightings.current, Sightings(suite)
    try:
        yield Sightings.current
    finally:
        Sightings.current = outer


def on_audit_event(event: str, args: tuple[Any, ...]) -> None:
    if (sightings := Sightings.current) is None:
        return
    if event == "open":
        sightings.note_file(args[0], writes=bool(args[2] & (os.O_WRONLY | os.O_RDWR)))
    elif event == "os.rename":
        sightings.note_file(args[1], writes=True)
    elif event == "exec":
        sightings.note_module(args[0])
    else:
        sightings.note_file("." if args[0] is None else args[0], ending="/*")


def _is_machinery() -> bool:
    """Whether Python or Truebar asked, on the way from the user's code to here."""
    for frame in callers():
        if is_users(frame.f_code.co_filename):
            return False
        if module_of(frame).startswith(_MACHINERY):
            return True
    return False


@cache
def _wrap_what_is_not_audited() -> None:
    _wrap_environ()
    after_import("pydantic_settings", _wrap_pydantic_settings)

    def exists(real: Callable[..., bool], path: Any, *args: Any, **kwargs: Any) -> bool:
        """A file that is looked for and not found would change the agent by coming to be there."""
        found = real(path, *args, **kwargs)
        if not found and Sightings.current and isinstance(path, str | os.PathLike):
            Sightings.current.note_file(path)
        return found

    for owner, name in ((os.path, "exists"), (os.path, "isfile"), (Path, "exists"), (Path, "is_file")):
        wrap(owner, name)(exists)


def _wrap_environ() -> None:
    kind: Any = type(os.environ)
    real_get, real_iterate = kind.__getitem__, kind.__iter__
    copying: list[tuple[int, int]] = [(0, 0)]  # the place in the code that is copying the whole environment

    def asker(frame: FrameType | None) -> FrameType | None:
        while frame and module_of(frame) in _ENVIRON_MODULES:
            if frame.f_code.co_name in ("__iter__", "copy"):
                return None
            frame = frame.f_back
        return frame

    def iterate(environ: Any) -> Any:
        frame: FrameType | None = sys._getframe(1)
        while frame and module_of(frame) in _ENVIRON_MODULES:
            frame = frame.f_back
        copying[0] = (id(frame), frame.f_lasti) if frame else (0, 0)
        return real_iterate(environ)

    def get(environ: Any, key: Any) -> Any:
        value = None
        try:
            return (value := real_get(environ, key))
        finally:
            sightings, frame = Sightings.current, asker(sys._getframe(1))
            if sightings and frame and isinstance(key, str) and copying[0] != (id(frame), frame.f_lasti):
                is_own = is_users(frame.f_code.co_filename)
                if is_own or not module_of(frame).startswith("truebar."):
                    sightings.note_variable(key, value, by_library=not is_own)

    kind.__getitem__, kind.__iter__ = get, iterate


def _wrap_pydantic_settings(settings: Any) -> None:
    """It copies the whole environment, and then looks each field up in the copy."""

    @wrap(settings.EnvSettingsSource, "_extract_field_info")
    def field_info(real: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
        found = real(*args, **kwargs)
        if sightings := Sightings.current:
            for variable in {spelling for _, name, _ in found for spelling in (name, name.upper())}:
                sightings.note_variable(variable, os.environ.get(variable))
        return found
