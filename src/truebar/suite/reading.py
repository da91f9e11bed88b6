"""Reading a suite's folder, and refusing it with every mistake named. None of its code is run."""

import os
from collections.abc import Iterable, Iterator
from pathlib import Path

from truebar import redaction
from truebar.errors import Problems, TruebarError, suggest
from truebar.files.documents import Document, read_document
from truebar.files.shapes import to_model
from truebar.files.text import display_path
from truebar.identity.code import code_fingerprint, model_fingerprint
from truebar.identity.sources import source_of, source_of_function
from truebar.identity.variables import read_dotenv
from truebar.identity.workspace import Workspace
from truebar.identity.worktree import SUITE_FILE
from truebar.suite.cases import REGRESSION_CASES, LocatedCase, case_file, read_cases, regression_files
from truebar.suite.criteria import criteria_of
from truebar.suite.entries import Entry
from truebar.suite.fixtures import FIXTURES, Fixture, load_fixture, recordings_fingerprint
from truebar.suite.model import Suite, text_of_tools
from truebar.suite.resolve import resolve
from truebar.suite.schema import CaseSet, Config, Rubric
from truebar.suite.slices import Where, slice_key
from truebar.suite.turns import demands_of_turns
from truebar.suite.validation import Written, case_mistakes, check_functions, misspelt_guards, validate_requirements
from truebar.suite.variants import variant_mistakes
from truebar.types import Criterion, StrPath
from truebar.values import encode


def suite_file(place: StrPath) -> Path:
    """The suite file that a folder or a file name stands for."""
    path = Path(place).resolve()
    return path if path.suffix in (".yaml", ".yml") and not path.is_dir() else path / SUITE_FILE


def read_config(place: StrPath, problems: Problems) -> tuple[Config, Document]:
    path = suite_file(place)
    if not path.exists():
        raise TruebarError(
            f"There is no {display_path(path)}. Give the suite's folder with --suite, or run `truebar init`."
        )
    document = read_document(path, problems)
    data = document.data or {}
    if isinstance(data, dict):  # a key whose content has been commented out is as good as absent
        data = {key: value for key, value in data.items() if value is not None}
    config = to_model(data, Config, document, problems)
    if config is None:
        # The case file's mistakes belong in the same report.
        if isinstance(document.data, dict) and isinstance(cases := document.data.get("cases"), str):
            with problems.gathering():
                read_cases(path.parent, case_file(cases), problems)
        raise problems.as_error()
    return config, document


def read_suite(place: StrPath) -> Suite:
    reader = SuiteReader(place)
    reader.problems.raise_any()
    return reader.suite


class SuiteReader:
    """Reads a suite, and leaves its mistakes in `problems` for the caller to add to and raise.

    `written` holds each rule and case with the place where it stands. `rubric` is a file to use in place of the
    suite's own.
    """

    def __init__(self, place: StrPath, rubric: StrPath | None = None) -> None:
        self.path = suite_file(place)
        self.folder = self.path.parent
        self.problems = Problems()
        self.config, self.document = read_config(self.path, self.problems)
        self._rubric_document, self._rubric = self._read_rubric(rubric)
        self._graded = self._read_cases("cases")
        self._regressions = self._read_cases("regressions")
        for spec in regression_files(self.folder):
            with self.problems.gathering():
                self._regressions += read_cases(self.folder, spec, self.problems)
        every_case_read = not self.problems
        self.written = list(self._each_written())
        self.suite = self._assemble()
        self._validate()
        self._validate_surroundings()
        if every_case_read:  # else a slice may look empty only because its cases were refused
            self._validate_reach()

    def release(self) -> None:
        """Let go of the files' text, which only messages need."""
        self.written, self._graded, self._regressions = [], [], []

    def _read_rubric(self, chosen: StrPath | None) -> tuple[Document, tuple[Criterion, ...]]:
        judge = self.config.judge
        if chosen:
            if not judge:
                raise TruebarError(f"{self.document.where()}: a rubric needs a judge. Add `judge: {{model: ...}}`.")
            judge.rubric = os.path.abspath(chosen if os.path.exists(chosen) else self.folder / chosen)
        if not (judge and judge.rubric):
            return self.document, ()
        document = read_document(self.folder / judge.rubric, self.problems)
        rubric = to_model(document.data or {}, Rubric, document, self.problems)
        if rubric is None:
            raise self.problems.as_error()
        return document, criteria_of(rubric.criteria, document, self.problems)

    def _read_cases(self, key: str) -> list[LocatedCase]:
        spec = case_file(getattr(self.config, key))
        if not spec.file and key != "cases":
            return []
        found = []
        before = len(self.problems)
        with self.problems.gathering():
            found = read_cases(self.folder, spec, self.problems, text_of_tools(self.folder, self.config))
        if key == "cases" and not found and len(self.problems) == before:
            self.problems.add(f"{display_path(self.folder / spec.file)}:1", "the file holds no case. Add at least one.")
        return found

    def _each_written(self) -> Iterator[Written]:
        for index, rule in enumerate(self.config.rules):
            yield Written(rule, (), self.document, ("rules", index))
        for one in self._graded + self._regressions:
            yield Written(one.case, one.case.faults, one.document, (one.position,))
            for index, demands in demands_of_turns(one.case):
                yield Written(demands, (), one.document, (one.position, "turns", index))

    def _assemble(self) -> Suite:
        config, folder = self.config, self.folder
        fixtures = self._read_fixtures()
        functions: dict[str, set[str]] = {}
        for spec in (spec for one in self.written for _, spec in check_functions(one.requirements)):
            place, _, name = spec.rpartition(":")
            functions.setdefault(place, set()).add(name.partition(".")[0])
        functions.pop("", None)
        workspace, setup = self._workspace(functions), config.setup.rpartition(":")

        def fingerprint(place: str, used: Iterable[str]) -> str:
            return self._code_fingerprint(workspace, place, used) if place else ""

        case_set = CaseSet(
            cases={str(one.case.id): one.case for one in self._graded},
            regressions={str(one.case.id): one.case for one in self._regressions},
            rules=config.rules,
            gate=config.gate,
            trials=config.trials,
            fixtures={name: fixture.fingerprint for name, fixture in fixtures.items()},
            checks={place: fingerprint(place, functions[place]) for place in sorted(functions)},
            read_only=tuple(sorted(config.read_only)),
            rubric=self._rubric,
            live=tuple(sorted(config.live)),
            recorded=tuple(sorted(config.recorded)),
            silenced=tuple(sorted(config.silenced)),
            now=config.now,
            setup=fingerprint(setup[0], [setup[2]]),
            recordings=recordings_fingerprint(folder) if config.recorded else "",
            stand_ins=fingerprint(config.tools, ["truebar", "tool"]),
            unwatch=tuple(sorted(config.unwatch)),
        )
        simulator = model_fingerprint(folder, config.simulator) if config.simulator else ""
        suite = Suite(self.path, config, case_set, fixtures, workspace, simulator, resolve(case_set, simulator))
        own_data = case_set, [fixture.data for fixture in fixtures.values()]
        redaction.begin_suite(lambda: encode([own_data, suite.tools_text]))
        return suite

    def _workspace(self, check_files: Iterable[str]) -> Workspace:
        config, folder = self.config, self.folder
        names = [self.path.name, FIXTURES, case_file(config.cases).file, case_file(config.regressions).file]
        names += [REGRESSION_CASES]
        names += [config.judge.rubric if config.judge else "", "" if "://" in config.history else config.history]
        code = [source_of(folder, place) for place in (*check_files, config.setup.rpartition(":")[0]) if place]
        set_files = [os.path.normpath(folder / name) for name in (*names, *code) if name]

        def where(*keys: str | int) -> str:
            return read_document(self.path, Problems()).where(*keys)

        workspace = Workspace(self.path, set_files, config.watch, config.unwatch, dict(os.environ), where)
        for place in {Path.cwd(), workspace.root, folder}:
            read_dotenv(place / ".env")
        return workspace

    def _code_fingerprint(self, workspace: Workspace, place: str, used: Iterable[str]) -> str:
        """Of a file that holds the agent too, only what is `used` counts."""

        def counts(module: Path) -> bool:
            return module.is_relative_to(self.folder) and workspace.is_watched(workspace.name_of(module))

        agent = self.config.agent
        if isinstance(agent, str) and source_of_function(self.folder, agent) == source_of(self.folder, place):
            return code_fingerprint(self.folder, place, counts, used)
        return code_fingerprint(self.folder, place, counts)

    def _read_fixtures(self) -> dict[str, Fixture]:
        first_users: dict[str, LocatedCase] = {}
        for one in self._graded + self._regressions:
            if one.case.fixture:
                first_users.setdefault(one.case.fixture, one)
        fixtures = {}
        for name, one in sorted(first_users.items()):
            try:
                fixtures[name] = load_fixture(self.folder, name, self.problems)
            except TruebarError as error:
                self.problems.add(one.where("fixture"), str(error))
        return fixtures

    def _validate(self) -> None:
        suite, problems = self.suite, self.problems
        located: dict[str, LocatedCase] = {}
        for one in self._graded + self._regressions:
            earlier = located.setdefault(str(one.case.id), one)
            if earlier is not one:
                problems.add(
                    one.where("id"), f"the id `{one.case.id}` is also used at {earlier.where('id')}. Rename one."
                )
        criteria = [criterion.id for criterion in self._rubric] if self.config.judge else None
        for written in self.written:
            validate_requirements(written, criteria, problems)
        if len(located) == len(suite.cases):
            located = dict(zip((case.id for case in suite.cases), located.values(), strict=True))
        for case in (case for case in suite.cases if case.id in located):
            for path, message in case_mistakes(case, located[case.id].case, self.config):
                problems.add(located[case.id].where(*path), message)
        states = {name: fixture.as_json for name, fixture in suite.fixtures.items()}
        for case_id, key, message in misspelt_guards(suite.cases, states):
            if case_id in located and f'"{key}"' not in suite.tools_text.replace("'", '"'):
                problems.add(located[case_id].where(), message)

    def _validate_surroundings(self) -> None:
        listed: dict[str, str] = {}
        for key in ("live", "recorded", "silenced"):
            for index, text in enumerate(getattr(self.config, key)):
                mistake = Entry(text).mistake
                if (other := listed.setdefault(text, key)) != key:
                    mistake = f"`{text}` is also under `{other}`. Keep one of them."
                if mistake:
                    self.problems.add(self.document.where(key, index), mistake)
        for keys, mistake in variant_mistakes(self.config, self.folder):
            self.problems.add(self.document.where("variants", *keys), mistake)
        try:
            _ = self.suite.now
        except ValueError:
            self.problems.add(self.document.where("now"), "`now` is not a time. Write it as 2026-03-14T09:00:00Z.")

    def _validate_reach(self) -> None:
        """Refuse a `where`, a floor or a P10 that no case could ever meet."""
        config, problems = self.config, self.problems
        names = {name for case in self.suite.cases if not case.regression for name in case.slices}
        keys = {slice_key(name) for name in names}
        for name in config.gate.slices:
            if slice_key(name) not in keys:
                where = self.document.where("gate", "slices", name)
                problems.add(where, f"no graded case is in the slice `{name}`. {suggest(name, sorted(names))}")
        wheres = [(self.document, "rules", index, rule.where) for index, rule in enumerate(config.rules)]
        wheres += [(self._rubric_document, "criteria", index, one.where) for index, one in enumerate(self._rubric)]
        tagged = {tuple(case.tag_slices) for case in self.suite.cases} if wheres else set()
        tag_keys = [[slice_key(name) for name in slices] for slices in tagged]
        for document, key, index, tags in wheres:
            wanted = Where(tags)
            if not any(map(wanted.matches, tag_keys)) and wanted.choices:
                hint = suggest(min(wanted.choices[0], default=""), sorted(set().union(*tagged)))
                problems.add(document.where(key, index, "where"), f"`where` matches no case. {hint}")
        if config.gate.min_p10 is not None and config.trials < 10:
            problems.add(
                self.document.where("gate", "min_p10"),
                f"P10 needs at least 10 trials, and the suite has {config.trials}. Raise `trials` or remove it.",
            )
