"""A suite that has been read."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cached_property
from pathlib import Path

from msgspec import UNSET
from msgspec.structs import replace

from truebar.errors import Problems, TruebarError
from truebar.files.documents import read_document
from truebar.identity.agents import AgentOnDisk, agent_sources
from truebar.identity.code import model_fingerprint
from truebar.identity.imports import with_imports
from truebar.identity.sources import helpers_of, source_of, source_of_function, words_in
from truebar.identity.workspace import Workspace
from truebar.suite.fixtures import NO_FIXTURE, Fixture
from truebar.suite.keys import grading_parts
from truebar.suite.resolve import resolve
from truebar.suite.schema import CaseSet, Config, WrittenCase
from truebar.types import PROVIDERS, AgentSettings, AgentSpec, Case
from truebar.values import digest, encode

# It goes up when Truebar would grade a stored trial otherwise, so that no earlier grade is reused.
GRADING_VERSION = 2


def text_of_tools(folder: Path, config: Config) -> str:
    source = source_of(folder, config.tools) if config.tools else None
    return source.read_text(encoding="utf-8", errors="replace") if source else ""


@dataclass
class Suite:
    """`cases` holds the graded set and then the regression cases, each joined with the rules that apply to it."""

    path: Path
    config: Config
    case_set: CaseSet
    fixtures: dict[str, Fixture]
    workspace: Workspace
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
    def written(self) -> dict[str, WrittenCase]:
        """Each case as its file has it, by the id that reports give it."""
        as_written = (*self.case_set.cases.values(), *self.case_set.regressions.values())
        return dict(zip(self.by_id, as_written, strict=True))

    @property
    def held_out_ids(self) -> dict[str, str]:
        """For each held-out case's id in its file, the one that reports give it."""
        return {str(self.written[case.id].id): case.id for case in self.cases if case.holdout}

    @cached_property
    def fingerprint(self) -> str:
        return digest(self.case_set)

    @property
    def needs_judge(self) -> bool:
        return any(case.is_judged for case in self.cases)

    @cached_property
    def tools_text(self) -> str:
        return text_of_tools(self.folder, self.config)

    @cached_property
    def known_keys(self) -> set[str]:
        """The keys that the stand-ins name, that the fixtures have, and that cases expect in the state."""
        expected = [expect.state for case in self.cases for expect in case.expect if expect.state is not UNSET]
        data = encode([expected, [fixture.as_json for fixture in self.fixtures.values()]]).decode()
        quoted_or_keyword = re.findall(r"""(?<=["'])\w+(?=["'])|\w+(?==[^=])""", self.tools_text)
        parameters = re.findall(r"[(,]\s*(\w+)(?=\s*[:,)])", self.tools_text)
        return {*quoted_or_keyword, *parameters, *re.findall(r'"([^"]+)":', data)}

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

    def where(self, *keys: str | int) -> str:
        """The file and line of a key of the suite file."""
        return read_document(self.path, Problems()).where(*keys)

    def fixture(self, case: Case) -> Fixture:
        return self.fixtures[case.fixture] if case.fixture else NO_FIXTURE

    def resolve(self, case_set: CaseSet) -> list[Case]:
        """The cases of another version of the set, with today's tools and simulated user."""
        return resolve(replace(case_set, stand_ins=self.case_set.stand_ins), self.simulator_fingerprint)

    def graders(self, read_only: Iterable[str]) -> dict[str, str]:
        """What grades depend on besides their cases, given the tools that only read."""
        judge = model_fingerprint(self.folder, self.config.judge) if self.config.judge else None
        return {
            "rules": digest([GRADING_VERSION, sorted(read_only)]),
            "checks": digest(self.case_set.checks),
            "judge": digest([judge, self.case_set.rubric]),
            "recordings": self.case_set.recordings,
        }

    def grading_fingerprint(self, graders: dict[str, str]) -> str:
        """All that any trial's grade depends on."""
        return digest([graders, {case.id: grading_parts(case) for case in self.cases}])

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

    def agent_on_disk(self, chosen: AgentSpec | None = None) -> AgentOnDisk:
        spec = self.agent_spec(chosen)
        # Such an agent is told of the stand-ins, so their descriptions are part of it.
        tools = source_of(self.folder, self.config.tools) if self.config.tools else None
        return AgentOnDisk.of(self.workspace, spec, [tools] if tools and isinstance(spec, AgentSettings) else [])
