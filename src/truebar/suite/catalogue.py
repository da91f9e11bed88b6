"""Every case and draft as its file has it, even while the suite does not load."""

import ast
import re
import threading
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from hashlib import sha256
from pathlib import Path
from typing import Any, Literal

import msgspec

from truebar.errors import Problems, TruebarError
from truebar.files.documents import JSON_LINES, listed, read_document
from truebar.files.shapes import to_model
from truebar.files.tables import TABLES, Table, read_table
from truebar.files.text import extension, read_bytes, supposing
from truebar.suite.cases import as_case, case_file, name_cases, read_case_data, records_as_table, regression_files
from truebar.suite.cells import flag_in, says_nothing
from truebar.suite.columns import renamed_columns, roles_of
from truebar.suite.criteria import criteria_of
from truebar.suite.model import text_of_tools
from truebar.suite.reading import read_config, suite_file
from truebar.suite.resolve import resolve
from truebar.suite.schema import DRAFT, CaseFile, CaseSet, Rubric, Tags, WrittenCase
from truebar.suite.slices import Where, slice_key, tag_slices
from truebar.types import Case, Criterion, StrPath
from truebar.values import as_text, leaves

SourceKind = Literal["cases", "regressions", "drafts"]
_CASE_FILES = (".yaml", ".yml", ".json", *JSON_LINES, ".csv", ".tsv", ".xlsx")
_reading = threading.Lock()  # so that a large file is not read by two threads at once
_FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef)
_AS_A_TOOL = re.compile(r"(truebar\.)?tool\b(?!.*name=)")
_NOWHERE = listed("", [], [])._replace(line=lambda path: 0)


@dataclass(eq=False)
class CaseSource:
    """One file or sheet. `records` are a document's items. It has a `table` if its cases are rows under columns."""

    folder: Path
    spec: CaseFile
    sheet: str
    kind: SourceKind
    tools_text: str
    content: bytes
    records: list[Any] = field(default_factory=list)
    table: Table | None = None
    roles: dict[str, str] = field(default_factory=dict)
    tags: list[str] = field(default_factory=list)
    entries: list["CaseEntry"] = field(default_factory=list)

    @property
    def path(self) -> Path:
        return self.folder / self.spec.file

    @property
    def name(self) -> str:
        return f"{self.spec.file}[{self.sheet}]" if self.sheet else self.spec.file

    @cached_property
    def version(self) -> str:
        return sha256(self.content).hexdigest()[:16]

    def holding(self, content: bytes) -> "CaseSource":
        """As it would read with this content."""
        return _read(self.folder, msgspec.json.encode(self.spec), self.sheet, self.kind, self.tools_text, content)


@dataclass(eq=False)
class CaseEntry:
    """`data` is without the mark of a draft. `written` is None if its `mistakes` keep it from being a case."""

    source: CaseSource
    position: int
    data: dict[str, Any]
    is_draft: bool
    written: WrittenCase | None
    mistakes: list[str]

    @property
    def id(self) -> str:
        return str(self.written.id if self.written else self.data.get("id") or f"number-{self.position + 1}")

    @property
    def row(self) -> dict[str, Any]:
        return self.source.table.rows[self.position][1] if self.source.table else {}

    @cached_property
    def text(self) -> str:
        """To search in."""
        return "\n".join(
            [self.id, *self.slices, as_text(self.data.get("expect", "")), *map(str, leaves(self.data))]
        ).casefold()

    @cached_property
    def slices(self) -> list[str]:
        try:
            tags = msgspec.convert(self.data.get("tags") or {}, Tags)
        except msgspec.ValidationError:
            return []
        return [name for _, names in tag_slices(tags) for name in names]


class Catalogue:
    """`entries` leaves out the held-out cases, which `held_out` counts. `troubles` name files that cannot be read."""

    def __init__(self, place: StrPath) -> None:
        self.path = suite_file(place)
        self.config = config = read_config(self.path, Problems())[0]
        self.folder, self.troubles = self.path.parent, Problems()
        self.tools_text = text_of_tools(self.folder, config)
        specs: list[tuple[CaseFile, SourceKind]] = [(case_file(config.cases), "cases")]
        specs += [(one, "regressions") for one in (case_file(config.regressions), *regression_files(self.folder))]
        own = {self.folder / spec.file for spec, _ in specs}
        drafts = (file for file in sorted(self.folder.glob("drafts*")) if file.suffix.lower() in _CASE_FILES)
        specs += [(CaseFile(file.name), "drafts") for file in drafts if file not in own]
        self.sources: list[CaseSource] = []
        for spec, kind in specs:
            for sheet in ([spec.sheet] if isinstance(spec.sheet, str) else spec.sheet) if spec.file else ():
                with self.troubles.gathering():
                    self.sources.append(self.source(spec, kind, read_bytes(self.folder / spec.file), sheet))
        in_set = [entry for source in self.sources if source.kind != "drafts" for entry in source.entries]
        # A draft is added to the set before it leaves its own file, and a kill can come between.
        taken = {entry.id for entry in in_set}
        waiting = [one for source in self.sources if source.kind == "drafts" for one in source.entries]
        every = [entry for entry in waiting if entry.id not in taken] + in_set
        self._holding_out = [Where(rule.where) for rule in config.rules if rule.holdout]
        self.entries = [entry for entry in every if not self._is_held_out(entry)]
        self.held_out = len(every) - len(self.entries)

    def source(self, spec: CaseFile, kind: SourceKind, content: bytes, sheet: str = "") -> CaseSource:
        return _read(self.folder, msgspec.json.encode(spec), sheet, kind, self.tools_text, content)

    def _is_held_out(self, entry: CaseEntry) -> bool:
        """In doubt, it is."""
        cell = entry.row.get(entry.source.roles.get("holdout", ""))
        if entry.data.get("holdout") or (
            cell and as_text(cell).strip() and flag_in(cell) is None and not says_nothing(cell)
        ):
            return True
        if not self._holding_out:
            return False
        is_in_doubt = not entry.written and bool(entry.data.get("tags")) and not entry.slices
        return is_in_doubt or any(where.matches(list(map(slice_key, entry.slices))) for where in self._holding_out)

    @property
    def home(self) -> CaseSource:
        """Where a new case goes."""
        if not (self.sources and self.sources[0].kind == "cases"):
            raise self.troubles.as_error()
        return self.sources[0]

    def find(self, name: str, file: str = "", position: int | None = None) -> CaseEntry | None:
        """The `position` tells apart two that have one id by mistake."""
        found = [entry for entry in self.entries if entry.id == name and file in ("", entry.source.name)]
        return next((entry for entry in found if entry.position == position), found[0] if found else None)

    def search(self, words: str) -> list[CaseEntry]:
        """Those that hold every word. Drafts and cases with mistakes come first."""
        wanted = words.casefold().split()
        found = [entry for entry in self.entries if all(word in entry.text for word in wanted)]
        return sorted(found, key=lambda entry: not (entry.is_draft or entry.mistakes))

    def resolved(self, entry: CaseEntry) -> Case | None:
        """With the rules and the rubric that apply to it."""
        if entry.written is None:
            return None
        config = self.config
        alone = CaseSet({"": entry.written}, {}, config.rules, config.gate, config.trials, {}, {}, (), self._rubric)
        return resolve(alone, "")[0]

    @property
    def tool_signatures(self) -> list[str]:
        """As far as the text of the stand-ins shows them."""
        try:
            functions = [one for one in ast.parse(self.tools_text).body if isinstance(one, _FUNCTIONS)]
        except (SyntaxError, ValueError):
            return []
        tools = (one for one in functions if any(_AS_A_TOOL.match(ast.unparse(mark)) for mark in one.decorator_list))
        return [f"{one.name}({', '.join(argument.arg for argument in one.args.args)})" for one in tools]

    @cached_property
    def _rubric(self) -> tuple[Criterion, ...]:
        if self.config.judge and self.config.judge.rubric:
            with self.troubles.gathering():
                document = read_document(self.folder / self.config.judge.rubric, self.troubles)
                if rubric := to_model(document.data or {}, Rubric, document, self.troubles):
                    return criteria_of(rubric.criteria, document, self.troubles)
        return ()


@lru_cache(maxsize=256)
def _newest(folder: Path, spec: bytes, sheet: str, kind: SourceKind, tools_text: str) -> list[CaseSource]:
    """The last two readings of a file: as it is, and as an edit would leave it."""
    return []


def _read(folder: Path, spec: bytes, sheet: str, kind: SourceKind, tools_text: str, content: bytes) -> CaseSource:
    kept = _newest(folder, spec, sheet, kind, tools_text)
    with _reading:
        source = next((one for one in kept if one.content == content), None)
        if source is None:
            source = CaseSource(folder, msgspec.json.decode(spec, type=CaseFile), sheet, kind, tools_text, content)
            with supposing(source.path, content):
                _fill(source)
        kept[:] = [source, *(one for one in kept if one is not source)][:2]
    return source


def _fill(source: CaseSource) -> None:
    problems, renamed = Problems(), renamed_columns(source.spec)
    source.records = found = read_case_data(source.path, source.spec, source.sheet, problems, source.tools_text).data
    if extension(source.path) in TABLES:
        source.table = read_table(source.path, [renamed.get("input", "input")], Problems(), source.sheet)
    elif renamed:
        document = read_document(source.path, Problems())
        source.records = document.data or []
        source.table = records_as_table(document._replace(data=source.records))
    elif problems:  # a key that is given twice: an edit might change the one that does not count
        raise problems.as_error()
    by_place: dict[str, list[str]] = {}
    if source.table:
        source.roles, source.tags = roles_of(source.table, source.spec, Problems())
        for place, _, message in (problem.partition(": ") for problem in problems):
            by_place.setdefault(place, []).append(message)
    for position, data in enumerate(found):
        if not isinstance(data, dict):
            raise TruebarError(f"{source.name}: item {position + 1} is not a case. Start each one with `- id:`.")
        place = f"{source.table.name}:{source.table.rows[position][0]}" if source.table else ""
        source.entries.append(_entry(source, position, data, by_place.get(place, [])))
    name_cases([entry.written for entry in source.entries if entry.written])


def _entry(source: CaseSource, position: int, data: dict[str, Any], mistakes: list[str]) -> CaseEntry:
    is_unfilled = any(mistake.startswith("`expected` is empty") for mistake in mistakes)
    is_draft = is_unfilled or data.get("expect") == DRAFT
    if is_draft or (mistakes and data.get("expect") == {"output": ""}):
        data = {key: value for key, value in data.items() if key != "expect"}
    written = as_case(data, _NOWHERE, position, own := Problems())
    mistakes = ([] if is_unfilled else mistakes) + [problem.partition(": ")[2] for problem in own]
    return CaseEntry(source, position, data, is_draft or source.kind == "drafts", written, mistakes)
