"""Finding a promptfoo config's tests, through its files and its references."""

import glob
import re
from collections.abc import Collection, Iterator
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from truebar import limits
from truebar.converters.base import Conversion, as_list
from truebar.converters.promptfoo_tables import tests_in_table
from truebar.errors import Problems, TruebarError
from truebar.files.documents import JSON_LINES, Document, read_document
from truebar.files.tables import TABLES
from truebar.files.text import display_path, extension
from truebar.values import KeyPath

FILE = "file://"
DATA_FILES = (".yaml", ".yml", ".json", *JSON_LINES)
_DEEPEST_FILE = 10


class FoundTest(NamedTuple):
    """A test, with the file that holds it and its place there."""

    test: dict[str, Any]
    document: Document
    place: KeyPath


def files_named(name: str, folder: Path) -> list[Path]:
    name = name.removeprefix(FILE)
    found = sorted(folder / match for match in glob.glob(name, root_dir=folder, recursive=True))
    return found or [folder / name]  # reading it gives the message


def data_in_files(value: Any, folder: Path, problems: Problems) -> list[Any]:
    """A list in which each `file://` of data is replaced by what it holds."""
    found = []
    for item in as_list(value):
        if not (isinstance(item, str) and item.startswith(FILE) and extension(Path(item)) in DATA_FILES):
            found.append(item)
            continue
        for path in files_named(item, folder):
            found += as_list(read_document(path, problems).data)
    return found


def without_references(value: Any, whole: Any, path: Path, problems: Problems, depth: int = 0) -> Any:
    """`value`, which is a part of the `whole` file, with each `$ref` written out."""
    if depth > limits.NESTING:
        raise TruebarError(f"{display_path(path)}: a `$ref` leads back to itself. Write that part out.")
    inner = partial(without_references, problems=problems, depth=depth + 1)
    if isinstance(value, list):
        return [inner(item, whole, path) for item in value]
    if not isinstance(value, dict) or value.keys() & {"$defs", "definitions"}:  # a JSON Schema with its own
        return value
    others = {key: inner(one, whole, path) for key, one in value.items() if key != "$ref" or not isinstance(one, str)}
    if len(others) == len(value):
        return others
    target = inner(*_referred_to(value["$ref"], whole, path, problems))
    return target | others if others else target


def _referred_to(reference: str, whole: Any, path: Path, problems: Problems) -> tuple[Any, Any, Path]:
    """The part, with its whole file and that file's path."""
    nowhere = TruebarError(f"{display_path(path)}: `$ref: {reference}` leads to nothing here. Write that part out.")
    name, _, pointer = reference.removeprefix(FILE).partition("#")
    if "://" in name:
        raise nowhere
    if name:
        path = path.parent / name
        whole = read_document(path, problems).data
    target = whole
    try:
        for step in pointer.split("/")[1:]:
            key = step.replace("~1", "/").replace("~0", "~")
            target = target[int(key)] if isinstance(target, list) else target[key]
    except (LookupError, TypeError, ValueError):
        raise nowhere from None
    return target, whole, path


class TestFinder(NamedTuple):
    """`variables` are those that the prompts use."""

    conversion: Conversion
    variables: Collection[str]

    def under(self, listed: Any, document: Document, place: KeyPath, depth: int = 0) -> Iterator[FoundTest]:
        """`listed` is a test, the name of a file of them, or a list of either. It is at `place` in the document."""
        path = Path(document.name)
        for index, entry in enumerate(as_list(listed)):
            at = (*place, index) if isinstance(listed, list) else place
            with self.conversion.reading_at(document, *at):
                entry = without_references(entry, document.data, path, self.conversion.problems)
                if isinstance(entry, dict) and "path" not in entry:
                    yield FoundTest(self._with_files_read(entry, path.parent), document, at)
                elif isinstance(entry, list):
                    yield from self.under(entry, document, at, depth)
                else:
                    yield from self._in_files(entry["path"] if isinstance(entry, dict) else entry, document, at, depth)

    def _with_files_read(self, test: dict[str, Any], folder: Path) -> dict[str, Any]:
        problems = self.conversion.problems
        if isinstance(test.get("vars"), str | list):
            files = [file for name in as_list(test["vars"]) for file in files_named(name, folder)]
            test["vars"] = {key: value for file in files for key, value in read_document(file, problems).data.items()}
        return test | {"assert": data_in_files(test["assert"], folder, problems)} if "assert" in test else test

    def _in_files(self, name: str, document: Document, place: KeyPath, depth: int) -> Iterator[FoundTest]:
        pattern, _, sheet = name.removeprefix(FILE).partition("#")
        if depth > _DEEPEST_FILE:
            raise TruebarError(f"{document.where(*place)}: {name} leads back to itself. Remove it from the list.")
        if re.match(r"\w+://", pattern) or extension(Path(pattern)) not in (*TABLES, *DATA_FILES, "", ".*"):
            raise TruebarError(
                f"{document.where(*place)}: the tests in {name} are made by code or kept elsewhere, and `convert` runs "
                "and fetches nothing. Save them as YAML, JSON or CSV, and name that file."
            )
        for path in files_named(pattern, Path(document.name).parent):
            if extension(path) in TABLES:
                yield from self.in_table(path, sheet)
                continue
            inner = read_document(path, self.conversion.problems)
            if not inner.data:
                raise TruebarError(f"{inner.name}: the file holds no test. Remove it from {document.where(*place)}.")
            yield from self.under(inner.data, inner, (), depth + 1)

    def in_table(self, path: Path, sheet: str = "") -> Iterator[FoundTest]:
        for line, test in tests_in_table(path, self.conversion.problems, self.variables, sheet):
            yield FoundTest(test, Document(display_path(path), None, lambda place: int(place[0])), (line,))
