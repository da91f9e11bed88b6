"""A suite with its Python imported: its stand-in tools and its checks."""

import dataclasses
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from truebar.effects import as_refused
from truebar.errors import MISSPELLING, TruebarError, nearest, suggest
from truebar.suite.entries import Entry
from truebar.suite.model import Suite
from truebar.suite.reading import SuiteReader
from truebar.suite.validation import call_patterns, check_functions
from truebar.suite.vocabulary import named_keys, split_call, tools_in_rules
from truebar.types import TOOLS_ATTRIBUTE, AgentSettings, Attempt, Call, Plan, Tool
from truebar.usercode.guard import NoticeBoard, guarded
from truebar.usercode.modules import ModuleLoader
from truebar.usercode.process import own_environment, room_for_copies
from truebar.usercode.sightings import Sightings, watching
from truebar.usercode.tracebacks import place_of


class ToolNames(frozenset[str]):
    """Names, of which one that ends in `*` stands for all that start so."""

    def __contains__(self, name: object) -> bool:
        return super().__contains__(name) or str(name).startswith(self._prefixes)

    @cached_property
    def _prefixes(self) -> tuple[str, ...]:
        return tuple(pattern[:-1] for pattern in self if pattern.endswith("*"))


@dataclasses.dataclass
class LoadedSuite(Suite):
    modules: ModuleLoader
    notices: NoticeBoard
    sightings: Sightings
    tools: dict[str, Tool]
    checks: dict[str, Callable[..., Any]]

    @cached_property
    def read_only(self) -> frozenset[str]:
        return ToolNames([*self.case_set.read_only, *(tool.name for tool in self.tools.values() if tool.read_only)])

    @cached_property
    def plan(self) -> Plan:
        graders = self.graders(self.read_only)
        return Plan(
            graders=graders,
            model_updates=self.config.model_updates,
            cases=self.cases,
            gate=self.case_set.gate,
            grading=self.grading_fingerprint(graders),
            coverage=self.config.coverage,
            tools=tuple(self.tools),
            rubric=self.case_set.rubric,
            production=self.config.production,
            other_tools=tuple(sorted(tools_in_rules(self.cases) - set(self.tools) - set(self.config.entries))),
        )

    def with_writes_marked(self, attempt: Attempt) -> Attempt:
        """Which calls write is the suite's to say, as it is now."""

        def writes(call: Call) -> bool:
            if call.tool in self.read_only or (call.is_frameworks and attempt.imported):
                return False
            if call.from_traffic:
                return not (self.tools or call.is_frameworks)
            return call.writes or attempt.imported or call.tool in self.tools

        if not attempt.calls:
            return attempt
        marked = (replace(call, writes=writes(call)) for call in attempt.calls)
        return replace(attempt, calls=tuple(as_refused(call) if call.writes else call for call in marked))

    def read_again(self) -> "LoadedSuite":
        """The suite after its data files have been edited."""
        return _load(SuiteReader(self.path), self.modules, self.notices, self.sightings)


@contextmanager
def load_suite(reader: SuiteReader, roots: Iterable[Path] = (), origin: Any = None) -> Iterator[LoadedSuite]:
    """The suite's code may run inside this block. `roots` are more folders to import from."""
    with (
        own_environment(),
        guarded() as notices,
        closing(ModuleLoader(reader.folder, roots, origin)) as modules,
        watching(reader.suite) as sightings,
    ):
        suite = _load(reader, modules, notices, sightings)
        with room_for_copies(max((fixture.size for fixture in suite.fixtures.values()), default=0)):
            yield suite


def _load(reader: SuiteReader, modules: ModuleLoader, notices: NoticeBoard, sightings: Sightings) -> LoadedSuite:
    tools = _load_tools(reader, modules)
    checks = _load_checks(reader, modules)
    reader.problems.raise_any()
    reader.release()
    data = {field.name: getattr(reader.suite, field.name) for field in dataclasses.fields(Suite)}
    return LoadedSuite(**data, modules=modules, notices=notices, sightings=sightings, tools=tools, checks=checks)


def _load_tools(reader: SuiteReader, modules: ModuleLoader) -> dict[str, Tool]:
    place = reader.config.tools
    if not place:
        return {}
    try:
        module = modules.module(place)
        tools = _by_name(getattr(module, TOOLS_ATTRIBUTE, []))
        if not tools:
            raise TruebarError(f"{place} defines no tool. Put @truebar.tool above each stand-in.")
    except TruebarError as error:
        reader.problems.add(reader.document.where("tools"), str(error))
        return {}
    for tool in tools.values():
        entry = Entry(tool.replaces)
        if tool.replaces and (entry.mistake or not (entry.function or entry.method)):
            mistake = entry.mistake or "Write it as `METHOD host/path` or `module:function`."
            reader.problems.add(place_of(tool.function), f"`replaces` of `{tool.name}` cannot be read. {mistake}")
    defined = {name for name, value in vars(module).items() if getattr(value, "__module__", "") == module.__name__}
    _validate_tool_names(reader, tools, undecorated=defined - {tool.function.__name__ for tool in tools.values()})
    return tools


def _by_name(defined: list[Tool]) -> dict[str, Tool]:
    tools: dict[str, Tool] = {}
    for tool in defined:
        earlier = tools.setdefault(tool.name, tool)
        if earlier is not tool:
            names = f"`{earlier.function.__qualname__}` and `{tool.function.__qualname__}`"
            raise TruebarError(f'{names} are both the tool `{tool.name}`. Give one another with name="...".')
    return tools


def _validate_tool_names(reader: SuiteReader, tools: dict[str, Tool], undecorated: set[str]) -> None:
    reported = set()
    for written in reader.written:
        for path, call in call_patterns(written):
            name, arguments = split_call(call)
            if name in undecorated and name not in tools:
                if name not in reported:
                    message = f"the tools file defines `{name}` without @truebar.tool. Put that above it."
                    reader.problems.add(written.where(path), message)
                reported.add(name)
            elif name not in tools:
                if not _could_be_seen_elsewhere(reader.suite, name, tools):
                    message = f"the suite's tools have no `{name}`. {suggest(name, tools)}"
                    reader.problems.add(written.where(path), message)
            elif (parameters := tools[name].parameters) is not None:
                for key in named_keys(arguments):
                    if key not in parameters:
                        message = f"`{name}` has no argument `{key}`. {suggest(key, sorted(parameters))}"
                        reader.problems.add(written.where((*path, name, key)), message)


def _could_be_seen_elsewhere(suite: Suite, name: str, tools: dict[str, Tool]) -> bool:
    """A name that no stand-in has may be a tool that only the model's traffic shows. The run then tells."""
    agent = suite.config.agent
    if isinstance(agent, AgentSettings) and not agent.command:
        return False
    if name in suite.config.entries or nearest(name, tools, MISSPELLING) is None:
        return True
    return name in suite.agent_words


def _load_checks(reader: SuiteReader, modules: ModuleLoader) -> dict[str, Callable[..., Any]]:
    checks = {}
    for written in reader.written:
        for path, spec in check_functions(written.requirements):
            try:
                if spec not in checks:
                    checks[spec] = modules.function(spec)
            except TruebarError as error:
                reader.problems.add(written.where(path), str(error))
    return checks
