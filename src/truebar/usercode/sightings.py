"""The files and variables that users' code is seen to read, and whose code it was."""

import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import cache, cached_property
from itertools import islice, pairwise
from pathlib import Path
from types import CodeType
from typing import TYPE_CHECKING, Any, Literal

from truebar.identity.imports import import_root, is_users, with_imports
from truebar.identity.manifests import VALUES
from truebar.identity.packages import PACKAGE
from truebar.identity.sources import source_of, source_of_function
from truebar.identity.spellings import SCRIPTS, variables_spelt_in
from truebar.identity.variables import is_dotenv, is_of_the_machine, read_dotenv
from truebar.identity.workspace import MADE
from truebar.lazy_regex import lazy_regex
from truebar.suite.model import Suite
from truebar.types import Notice, NoticeKind
from truebar.usercode.environ import wrap_environ
from truebar.usercode.guard import post_notice
from truebar.usercode.origin import UNRESTRICTED, callers, module_of, origin
from truebar.usercode.patching import wrap

if TYPE_CHECKING:
    from truebar.identity.machine import Machine
    from truebar.usercode.rewrites import Rewrites

Reader = Literal["agent", "set", "judge"]

SIGHTED_EVENTS = {"open", "exec", "os.rename", "os.remove", "os.mkdir", "os.listdir", "os.scandir"}
_MODEL_CLIENTS = frozenset(("openai", "anthropic"))
_MODEL_KEY = lazy_regex(r"(OPENAI|ANTHROPIC|CLAUDE|GEMINI|OPENROUTER|GROQ|MISTRAL|DEEPSEEK|LLM)_(API_?)?KEY$")
# These look at files for Python's own sake, or for Truebar's.
_MACHINERY = (
    *("importlib._", "importlib.metadata", "linecache", "tokenize", "inspect", "zipimport"),
    *("truebar.identity", "truebar.network.originals", "truebar.network.recordings"),
)
_WRITING = os.O_WRONLY | os.O_RDWR


class Sightings:
    """The names that each reader has read. A file whose content the run changes is its own state, and is left out."""

    current: "Sightings | None" = None

    def __init__(self, suite: Suite) -> None:
        self._suite, self._workspace = suite, suite.workspace
        self._read: dict[Reader, set[str]] = {"agent": set(), "set": set(), "judge": set()}
        self._written: set[str] = set()
        self._made: set[str] = set()
        self._made_outside: tuple[str, ...] = ()  # such as a temporary folder, which any program may fill
        self._outside_roots: tuple[str, ...] = ()  # the folders that the agent has imported its own modules from
        self._rewrites: Rewrites | None = None
        self._programs: set[Path] = set()
        self._sources: set[Path] = set()
        # Who has gone through the whole environment, from which file, and whether it folded the case of the names.
        self._bulk_reads: set[tuple[Reader, Path | None, bool]] = set()
        self._spelt_in = cache(variables_spelt_in)
        self._with_imports = cache(lambda file: with_imports(file, suite.folder, not_through=suite.own_code))
        self._roots: tuple[str, ...] = (f"{self._workspace.root}{os.sep}",)
        self._count = 0
        if isinstance(suite.config.agent, str) and (entry := source_of_function(suite.folder, suite.config.agent)):
            self.look_around(entry)

    def look_around(self, source: Path) -> None:
        """Outside git, an agent's files may be beside it and not beside its suite."""
        self._sources.add(source)
        if is_users(str(source)) and not str(source).startswith(self._roots):
            self._roots += (f"{import_root(source)}{os.sep}",)

    @property
    def changes(self) -> object:
        """Differs after each new sighting."""
        return self._count, self._rewrites and self._rewrites.stamps()

    def names(self, reader: Reader) -> set[str]:
        names = self.unwritten(self._read[reader]) if reader == "agent" else self._without_state(self._read[reader])
        made = {folder + MADE for folder in set(self._made) if _listing_around(folder) in names}
        return names | made | self._spelt_by(reader, names)

    def _spelt_by(self, reader: Reader, names: set[str]) -> set[str]:
        """For one who took the whole environment: the variables in its source, and in the files that it read."""
        reads = [(file, any_case) for who, file, any_case in set(self._bulk_reads) if who == reader]
        if not reads:
            return set()
        entries: list[Path | None] = [file for file, _ in reads]
        entries += self._sources if reader == "agent" else self._set_code if reader == "set" else [self._judge_entry]
        files = {file for entry in entries if entry for file in self._with_imports(entry)}
        files |= {self._path_of(name) for name in names if name[0] != "$" and not is_dotenv(name)}
        any_case = any(any_case for _, any_case in reads)
        return {name for file in files if is_users(str(file)) for name in self._spelt_in(file, any_case)}

    def unwritten(self, names: Iterable[str]) -> set[str]:
        """The agent's names, with the settings that it saves again."""
        names, settings = set(names), self._rewrites.settings() if self._rewrites else set()
        saved = {name if is_dotenv(name) else name + VALUES for name in settings}
        return self._without_state(names - settings, settings) | saved

    def _without_state(self, names: set[str], settings: Iterable[str] = ()) -> set[str]:
        state = self._written.difference(settings)
        return names - state - {name + VALUES for name in state} - set(map(_listing_around, state - self._made))

    def _path_of(self, name: str) -> Path:
        return Path(self._workspace.path_of(name.removesuffix(VALUES)))

    def add(self, reader: Reader, name: str) -> None:
        if name not in self._read[reader]:
            self._read[reader].add(name)
            self._count += 1

    def _name_of(self, path: Any, ending: str = "") -> str:
        """Empty for a file that is a library's or the machine's, or that the user's code did not ask for."""
        if isinstance(path, int) or path is None:
            return ""
        file = os.path.abspath(os.fsdecode(path))
        if not is_users(file) or _is_machinery():
            return ""
        name = self._workspace.name_of(file) if self._is_inside(file) else self._name_outside(file, bool(ending))
        name = name and (name + ending).removeprefix("./")
        return name if name and self._workspace.is_watched(name) else ""

    def _is_inside(self, file: str) -> bool:
        return f"{file}{os.sep}".startswith(self._roots)

    def _is_linked_in(self, file: str) -> bool:
        return self._is_inside(os.path.realpath(file))

    def _name_outside(self, file: str, is_folder: bool = False, is_module: bool = False) -> str:
        """Outside the project, only the agent's source is watched, and what lies with it."""
        if f"{file}{os.sep}".startswith(self._made_outside) or "agent" not in self._readers():
            return ""
        if not (is_module or f"{file}{os.sep}".startswith(self._outside_roots) or self._is_linked_in(file)):
            return ""
        is_the_machines = self._machine.has(Path(file, "*") if is_folder else Path(file))
        if is_the_machines and not is_module:
            return ""
        if self._is_linked_in(file):
            return self._workspace.name_of(os.path.realpath(file))
        name = self._workspace.name_anywhere(file)
        return "" if is_the_machines and not name.startswith(PACKAGE) else name

    def note_mkdir(self, path: Any) -> None:
        """Whether the folder was there before says only whether the agent has run here before."""
        if (name := self._name_of(path)) and name not in self._made and self._readers():
            self._made.add(name)
            self._written.add(name)
            self._count += 1
            if not (self._is_inside(folder := os.path.abspath(os.fsdecode(path))) or os.path.lexists(folder)):
                self._made_outside += (folder + os.sep,)

    def note_file(self, path: Any, *, writes: bool = False, ending: str = "") -> None:
        if not (name := self._name_of(path, ending)):
            return
        readers = self._readers()
        if readers and writes:
            self._note_written(name)
            if self._rewrites:
                self._rewrites.forget(name)
        for reader in () if writes else readers:
            is_new = name not in self._read[reader]
            self.add(reader, name)
            if is_new and is_dotenv(name):
                read_dotenv(self._path_of(name))

    def _note_written(self, name: str) -> None:
        if name not in self._written:
            self._written.add(name)
            self._count += 1

    def note_missing(self, path: Any) -> None:
        """A file that is looked for and not found would change the agent by coming to be there.

        Libraries look for theirs all over the machine.
        """
        if self._is_inside(os.path.abspath(os.fsdecode(path))) or _is_asked_by_user():
            self.note_file(path)

    def note_saving(self, path: Any, *, reads_too: bool = False) -> None:
        """Before a file is given new content. If the agent has read it, that may say the same as the old."""
        if not (name := self._name_of(path)) or not (readers := self._readers()):
            return
        if name in self._written:
            if self._rewrites:
                self._rewrites.is_setting(name)  # what an earlier write changed, this one may change back
        elif name in self._read["agent"] or (reads_too and "agent" in readers):
            from truebar.usercode.rewrites import Rewrites

            self._rewrites = self._rewrites or Rewrites(self._agent_code)
            self._rewrites.begin(name, os.path.abspath(os.fsdecode(path)))
        self._note_written(name)

    def note_removal(self, path: Any) -> None:
        """A program may remove a file, or keep it as a backup, before it saves it again."""
        if self._name_of(path) in self._read["agent"]:
            self.note_saving(path)

    def note_module(self, code: CodeType) -> None:
        """The agent's source is known beforehand, except for what it imports by a computed name or path."""
        if code.co_name != "<module>" or not is_users(code.co_filename) or not os.path.isabs(code.co_filename):
            return
        file = os.path.normpath(code.co_filename)
        if Path(file) in self._suite.own_code or Path(file) in self._judge_code or "agent" not in self._readers():
            return
        if name := self._workspace.name_of(file) if self._is_inside(file) else self._name_outside(file, is_module=True):
            self.add("agent", name)
            if (root := f"{import_root(Path(file))}{os.sep}") not in self._outside_roots and not self._is_inside(file):
                self._outside_roots += (root,)

    def note_program(self, arguments: list[str]) -> None:
        """A script of the project's that the agent starts, such as an MCP server, is part of it."""
        folder = self._suite.folder
        modules = [source_of(folder, after) for before, after in pairwise(arguments) if before == "-m"]
        scripts = [Path(word).resolve() for word in arguments if word.endswith(SCRIPTS) and os.path.isfile(word)]
        for script in {*scripts, *filter(None, modules)} - self._programs:
            self._programs.add(script)
            for file in with_imports(script, folder) if script.suffix == ".py" else [script]:
                self.note_file(file)

    def note_variable(self, variable: str, value: str | None, by_library: bool = False) -> None:
        """One that the suite's code has set is covered by that code, or by the .env file that it came from."""
        if not value and variable.endswith("KEY") and _MODEL_KEY.search(variable):
            self._note_missing_key(variable, by_library)
        if is_of_the_machine(variable) or value != self._workspace.environment.get(variable):
            return
        if by_library and variable not in self._suite.agent_words:
            return
        for reader in self._readers():
            self.add(reader, f"${variable}")

    def _note_missing_key(self, variable: str, by_library: bool) -> None:
        """Only where a model's client wants it. A tracer may look for one too, and do without."""
        users = {module_of(frame).partition(".")[0] for frame in callers()} if by_library else self._suite.agent_words
        if not _MODEL_CLIENTS.isdisjoint(users) and "agent" in self._readers():
            post_notice(Notice(NoticeKind.NO_KEY, variable))

    def note_whole_environment(self, any_case: bool) -> None:
        files = (frame.f_code.co_filename for frame in callers())
        asker = next((_as_path(file) for file in files if is_users(file)), None)
        for reader in self._readers():
            if (read := (reader, asker, any_case)) not in self._bulk_reads:
                self._bulk_reads.add(read)
                self._count += 1

    def _readers(self) -> list[Reader]:
        """On import, the module says whose doing it is, since it is imported once for all who use it.

        What `setup` reads is the agent's, since it may fill the agent's caches or hand the agent what it read.
        """
        files: list[Path] = []
        importing, is_in_setup = None, False
        for frame in callers():
            if (module := module_of(frame)).startswith("truebar.workflows."):
                break  # beyond is the program that called Truebar
            if is_users(file := frame.f_code.co_filename) and module != "__main__":
                files.append(_as_path(file))
                is_in_setup = is_in_setup or (frame.f_code.co_name, files[-1]) == self._setup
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
        if is_in_setup or (not readers and (self._setup[1] in files or self._agent_code.intersection(files))):
            readers.append("agent")
        return readers

    def _is_own(self, files: list[Path]) -> bool:
        return bool(self._suite.own_code.intersection(files))

    @cached_property
    def _machine(self) -> "Machine":
        from truebar.identity.machine import Machine

        return Machine(self._workspace.root, self._workspace.environment)

    @cached_property
    def _setup(self) -> tuple[str, Path | None]:
        spec = self._suite.config.setup
        return spec.rpartition(":")[2], source_of_function(self._suite.folder, spec)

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


def _listing_around(name: str) -> str:
    return f"{os.path.dirname(name)}/*".removeprefix("/")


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
        path, flags = args[0], args[2]
        if flags & _WRITING and not flags & os.O_APPEND:
            sightings.note_saving(path, reads_too=bool(flags & os.O_RDWR and not flags & (os.O_TRUNC | os.O_CREAT)))
        else:
            sightings.note_file(path, writes=bool(flags & _WRITING))
    elif event == "os.rename":
        sightings.note_removal(args[0])
        sightings.note_saving(args[1])
    elif event == "os.remove":
        if args[1] in (-1, None):  # or else the name is one inside some open folder
            sightings.note_removal(args[0])
    elif event == "os.mkdir":
        sightings.note_mkdir(args[0])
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


def _is_asked_by_user() -> bool:
    frames = (frame for frame in callers() if not module_of(frame).startswith(("truebar.usercode.", "pathlib")))
    return any(is_users(frame.f_code.co_filename) for frame in islice(frames, 1))


@cache
def _wrap_what_is_not_audited() -> None:
    wrap_environ(lambda: Sightings.current)

    def exists(real: Callable[..., bool], path: Any, *args: Any, **kwargs: Any) -> bool:
        found = real(path, *args, **kwargs)
        if not found and Sightings.current and isinstance(path, str | os.PathLike):
            Sightings.current.note_missing(path)
        return found

    for owner, name in ((os.path, "exists"), (os.path, "isfile"), (Path, "exists"), (Path, "is_file")):
        wrap(owner, name)(exists)
