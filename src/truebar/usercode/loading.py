"""A suite with its Python imported: its stand-in tools and its checks."""

import dataclasses
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from truebar import redaction
from truebar.errors import TruebarError, suggest
from truebar.suite.model import Suite
from truebar.suite.reading import SuiteReader, suite_file
from truebar.suite.validation import call_patterns, check_functions, named_keys
from truebar.suite.vocabulary import split_call
from truebar.types import TOOLS_ATTRIBUTE, Attempt, Plan, StrPath, Tool
from truebar.usercode.guard import UntrackedCalls, guarded
from truebar.usercode.modules import ModuleLoader
from truebar.usercode.process import room_for_copies


class ToolNames(frozenset[str]):
    """Names, of which one that ends in `*` stands for all that start so."""

    def __contains__(self, name: object) -> bool:
        prefixes = tuple(pattern[:-1] for pattern in self if pattern.endswith("*"))
        return super().__contains__(name) or str(name).startswith(prefixes)


@dataclasses.dataclass
class LoadedSuite(Suite):
    modules: ModuleLoader
    untracked: UntrackedCalls
    tools: dict[str, Tool]
    checks: dict[str, Callable[..., Any]]

    @cached_property
    def read_only(self) -> frozenset[str]:
        return ToolNames([*self.case_set.read_only, *(tool.name for tool in self.tools.values() if tool.read_only)])

    @cached_property
    def plan(self) -> Plan:
        return Plan(
            cases=self.cases,
            gate=self.case_set.gate,
            grading=self.grading_fingerprint(self.read_only),
            coverage=self.config.coverage,
            tools=tuple(self.tools),
            rubric=self.case_set.rubric,
            production=self.config.production,
        )

    def with_writes_marked(self, attempt: Attempt) -> Attempt:
        """Which calls write is the suite's to say, and an imported file does not know."""
        if not attempt.calls:
            return attempt
        return replace(attempt, calls=tuple(replace(c, writes=c.tool not in self.read_only) for c in attempt.calls))

    def read_again(self) -> "LoadedSuite":
        """The suite after its data files have been edited."""
        return _load(SuiteReader(self.path), self.modules, self.untracked)


@contextmanager
def load_suite(place: StrPath, rubric: StrPath | None = None, roots: Iterable[Path] = ()) -> Iterator[LoadedSuite]:
    """The suite's code may run inside this block. `roots` are more folders to import from."""
    redaction.watch()
    with guarded() as untracked, closing(ModuleLoader(suite_file(place).parent, roots)) as modules:
        suite = _load(SuiteReader(place, rubric), modules, untracked)
        with room_for_copies(max((fixture.size for fixture in suite.fixtures.values()), default=0)):
            yield suite


def _load(reader: SuiteReader, modules: ModuleLoader, untracked: UntrackedCalls) -> LoadedSuite:
    tools = _load_tools(reader, modules)
    checks = _load_checks(reader, modules)
    reader.problems.raise_any()
    data = {field.name: getattr(reader.suite, field.name) for field in dataclasses.fields(Suite)}
    return LoadedSuite(**data, modules=modules, untracked=untracked, tools=tools, checks=checks)


def _load_tools(reader: SuiteReader, modules: ModuleLoader) -> dict[str, Tool]:
    place = reader.config.tools
    if not place:
        return {}
    try:
        module = modules.module(place)
        tools: dict[str, Tool] = getattr(module, TOOLS_ATTRIBUTE, {})
        if not tools:
            raise TruebarError(f"{place} defines no tool. Put @truebar.tool above each stand-in.")
    except TruebarError as error:
        reader.problems.add(reader.document.where("tools"), str(error))
        return {}
    defined = {name for name, value in vars(module).items() if getattr(value, "__module__", "") == module.__name__}
    _validate_tool_names(reader, tools, undecorated=defined - set(tools))
    return tools


def _validate_tool_names(reader: SuiteReader, tools: dict[str, Tool], undecorated: set[str]) -> None:
    reported = set()
    for written in reader.written:
        for path, call in call_patterns(written):
            name, arguments = split_call(call)
            if name in undecorated:
                if name not in reported:
                    message = f"the tools file defines `{name}` without @truebar.tool. Put that above it."
                    reader.problems.add(written.where(path), message)
                reported.add(name)
            elif name not in tools:
                reader.problems.add(written.where(path), f"the suite's tools have no `{name}`. {suggest(name, tools)}")
            elif (parameters := tools[name].parameters) is not None:
                for key in named_keys(arguments):
                    if key not in parameters:
                        message = f"`{name}` has no argument `{key}`. {suggest(key, sorted(parameters))}"
                        reader.problems.add(written.where((*path, name, key)), message)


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
