"""A suite that has been read."""

import os
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cached_property
from pathlib import Path

from msgspec.structs import replace

from truebar.errors import Problems, TruebarError
from truebar.files.documents import read_document
from truebar.identity.agents import agent_sources, agent_version
from truebar.identity.imports import with_imports
from truebar.identity.sources import helpers_of, model_fingerprint, source_of, source_of_function, words_in
from truebar.identity.worktree import Workspace
from truebar.suite.cases import case_file
from truebar.suite.fixtures import FIXTURES, NO_FIXTURE, Fixture
from truebar.suite.resolve import resolve
from truebar.suite.schema import CaseSet, Config
from truebar.types import PROVIDERS, AgentSettings, AgentSpec, AgentVersion, Case
from truebar.values import digest


@dataclass
class Suite:
    """`cases` holds the graded set and then the regression cases, each joined with the rules that apply to it."""

    path: Path
    config: Config
    case_set: CaseSet
    fixtures: dict[str, Fixture]
    tools_fingerprint: str
    simulator_fingerprint: str
    cases: list[Case]

    @property
    def folder(self) -> Path:
        return self.path.parent

    @property
    def name(self) -> str:
        return self.config.name or self.folder.name

    @cached_property
    def by_id(self) -> dict[str, Case]:
        return {case.id: case for case in self.cases}

    @cached_property
    def fingerprint(self) -> str:
        return digest(self.case_set)

    @property
    def needs_judge(self) -> bool:
        return any(case.criteria for case in self.cases)

    @cached_property
    def tools_text(self) -> str:
        source = source_of(self.folder, self.config.tools) if self.config.tools else None
        return source.read_text(encoding="utf-8", errors="replace") if source else ""

    @property
    def now(self) -> datetime | None:
        """The time that the agent sees. With no zone it is UTC."""
        if not self.config.now:
            return None
        moment = datetime.fromisoformat(self.config.now)
        return moment if moment.tzinfo else moment.replace(tzinfo=UTC)

    @cached_property
    def own_code(self) -> set[Path]:
        """The Python files of the suite itself, as against the agent's: stand-ins, `setup`, checks and models."""
        config = self.config
        models = [settings.model for settings in (config.judge, config.simulator) if settings]
        named = [source_of_function(self.folder, spec) for spec in (config.setup, *models)]
        named += [source_of(self.folder, place) for place in (config.tools, *self.case_set.checks) if place]
        files = set(filter(None, named))
        files |= {helper for file in files for helper in helpers_of(self.folder, file, config.agent)}
        return files - {source_of_function(self.folder, config.agent) if isinstance(config.agent, str) else None}

    def agent_code(self, chosen: AgentSpec | None = None) -> set[Path]:
        """The agent's own files, with what they import."""
        if chosen is None and not self.config.agent:
            return set()
        files: set[Path] = set()
        for source in agent_sources(self.folder, self.agent_spec(chosen)):
            files |= with_imports(source, self.folder, not_through=self.own_code)
        return files

    @cached_property
    def agent_words(self) -> set[str]:
        return words_in(self.agent_code())

    @property
    def workspace(self) -> Workspace:
        config = self.config
        names = [self.path.name, FIXTURES, case_file(config.cases).file, case_file(config.regressions).file]
        if config.judge:
            names.append(config.judge.rubric)
        set_files = [os.path.normpath(self.folder / name) for name in names if name]
        set_files += [str(source_of(self.folder, place)) for place in self.case_set.checks]
        if setup := source_of_function(self.folder, config.setup):
            set_files.append(str(setup))
        return Workspace(self.path, config.watch, tuple(set_files))

    def where(self, *keys: str | int) -> str:
        """The file and line of a key of the suite file."""
        return read_document(self.path, Problems()).where(*keys)

    def fixture(self, case: Case) -> Fixture:
        return self.fixtures[case.fixture] if case.fixture else NO_FIXTURE

    def resolve(self, case_set: CaseSet) -> list[Case]:
        """The cases of another version of the set, with today's tools and simulated user."""
        return resolve(case_set, self.tools_fingerprint, self.simulator_fingerprint)

    def grading_fingerprint(self, read_only: Iterable[str]) -> str:
        """All that a trial's grade depends on, given the tools that only read."""
        graded_by = {
            c.id: (c.stimulus, c.expect, c.never, c.never_fail, c.criteria, c.steps, c.expected_labels)
            for c in self.cases
        }
        judge = model_fingerprint(self.folder, self.config.judge) if self.config.judge else None
        return digest([judge, graded_by, self.case_set.checks, self.case_set.rubric, sorted(read_only)])

    def agent_spec(self, chosen: AgentSpec | None = None) -> AgentSpec:
        """The suite's agent, or the one `chosen` in its place."""
        own = self.config.agent
        spec = own if chosen is None else chosen
        if spec is None or spec == "":
            raise TruebarError(
                f"{self.where()}: the suite has no agent. Add `agent: file.py:function`, or give --agent."
            )
        if not (isinstance(spec, str) and spec.startswith(PROVIDERS)):
            return spec
        if not isinstance(own, AgentSettings):
            return AgentSettings(model=spec)
        # Another model keeps the suite's prompt, and its server too if the provider is the same.
        if own.model.partition(":")[0] == spec.partition(":")[0]:
            return replace(own, model=spec, price=None)
        return AgentSettings(model=spec, prompt=own.prompt, max_steps=own.max_steps)

    def agent_version(self, chosen: AgentSpec | None = None) -> AgentVersion:
        return agent_version(self.workspace, self.agent_spec(chosen))
