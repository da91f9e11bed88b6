"""Finding a promptfoo config's tests, through its files, its references and its tables."""

import glob
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from truebar import limits
from truebar.errors import MissingColumnError, Problems, TruebarError
from truebar.files.documents import JSON_LINES, read_document
from truebar.files.tables import TABLES, read_table, refuse_unnamed
from truebar.files.text import display_path, extension

Test = dict[str, Any]
FILE = "file://"
DATA_FILES = (".yaml", ".yml", ".json", *JSON_LINES)

# A cell that starts with one of these, or with a hyphenated word, names a kind of assertion. Any other means "equals".
_KINDS = re.compile(
    r"(?P<kind>(?:[a-z]+-)+[a-z0-9]+(?=[:(])|(?:not-)?(?:is-[a-z-]+|contains-(?:json|html|sql|xml)|equals|i?contains|regex"
    r"|javascript|fn|eval|python|ruby|grade|similar|levenshtein|latency|cost|perplexity|webhook|factuality|classifier"
    r"|moderation|bleu|gleu|meteor|guardrails|file|pi|trajectory|(?:answer|conversation)-relevance|context-[a-z]+"
    r"|tool-call-f1|perplexity-score))(?P<limit>\([\d.]+\))?(?::(?P<value>.*))?",
    re.DOTALL,
)


def files_named(name: str, folder: Path) -> list[Path]:
    name = name.removeprefix(FILE)
    found = sorted(folder / match for match in glob.glob(name, root_dir=folder, recursive=True))
    return found or [folder / name]  # reading it gives the message


def read_data(path: Path, problems: Problems) -> Any:
    data = read_document(path, problems).data
    return _without_references(data, data, path, 0)


def _without_references(value: Any, whole: Any, path: Path, depth: int) -> Any:
    if depth > limits.NESTING:
        raise TruebarError(f"{display_path(path)}: a `$ref` leads back to itself. Write that part out.")
    if isinstance(value, list):
        return [_without_references(item, whole, path, depth + 1) for item in value]
    if not isinstance(value, dict):
        return value
    if isinstance(pointer := value.get("$ref"), str) and pointer.startswith("#/"):
        target = whole
        for step in pointer[2:].split("/"):
            target = target[int(step)] if isinstance(target, list) else target[step]
        others = {key: inner for key, inner in value.items() if key != "$ref"}
        return _without_references(target | others if others else target, whole, path, depth + 1)
    # A JSON Schema has references of its own.
    is_schema = str(value.get("type")).endswith("-json")
    return value if is_schema else {key: _without_references(one, whole, path, depth + 1) for key, one in value.items()}


def tests_in(listed: Any, folder: Path, problems: Problems, depth: int = 0) -> Iterator[Test]:
    """`listed` is a test, the name of a file of them, or a list of either."""
    for entry in listed if isinstance(listed, list) else [listed]:
        if isinstance(entry, dict) and "path" not in entry:
            yield entry
            continue
        name = entry["path"] if isinstance(entry, dict) else entry
        for path in files_named(name, folder):
            if extension(path) in TABLES:
                yield from tests_in_table(path, problems)
            elif extension(path) in DATA_FILES and "://" not in name.removeprefix(FILE) and depth < 5:
                yield from tests_in(read_data(path, problems), folder, problems, depth + 1)
            else:
                raise TruebarError(
                    f"The tests in {name} are made by code or kept elsewhere, and `convert` runs and fetches nothing. "
                    "Save them as YAML, JSON or CSV, and name that file."
                )


def tests_in_table(path: Path, problems: Problems) -> Iterator[Test]:
    try:
        table = read_table(path, ["__*"], problems)
    except MissingColumnError:  # it has only variables
        table = read_table(path, [], problems)
    refuse_unnamed(table, problems)
    for _, row in table.rows:
        test: Test = {"vars": {}, "assert": [], "metadata": {}, "options": {}}
        for column, cell in row.items():
            if not column.startswith("__"):
                test["vars"][table.headings[column]] = cell
            elif cell.strip() and column != "__metric":
                _add_cell(test, column, cell.strip())
        yield test


def _add_cell(test: Test, column: str, cell: str) -> None:
    if column.startswith("__expected"):
        found = _KINDS.fullmatch(cell)
        kind, value = (
            (found["kind"] + (found["limit"] or ""), (found["value"] or "").strip()) if found else ("equals", cell)
        )
        test["assert"].append({"type": "llm-rubric" if kind == "grade" else kind, "value": value})
    elif column.startswith("__metadata:"):
        listed = [part.strip().replace("\\,", ",") for part in re.split(r"(?<!\\),", cell)]
        test["metadata"][column[11:].removesuffix("[]")] = listed if column.endswith("[]") else cell
    else:
        (test if column == "__description" else test["options"])[column[2:]] = cell
