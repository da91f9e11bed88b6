"""Other tools' test cases as Truebar's. An assertion with no twin here is kept under `untranslated`, and never run."""

import csv
import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from msgspec import UNSET

from truebar.errors import Problems
from truebar.files.documents import read_document
from truebar.files.tables import TABLES, read_table
from truebar.files.text import extension
from truebar.suite.cases import read_rows
from truebar.values import as_text, json_in

Draft = dict[str, Any]

_NOT_TEXT = {"json_schema": {"type": ["object", "array", "number", "boolean", "null"]}}
# A cell that starts with one of these, or with a hyphenated word, names a kind of assertion. Any other means "equals".
_PROMPTFOO_KINDS = re.compile(
    r"(?P<kind>(?:[a-z]+-)+[a-z0-9]+(?=[:(])|(?:not-)?(?:is-[a-z-]+|contains-(?:json|html|sql|xml)|equals|i?contains|regex"
    r"|javascript|fn|eval|python|ruby|grade|similar|levenshtein|latency|cost|perplexity|webhook|factuality|classifier"
    r"|moderation|bleu|gleu|meteor|guardrails|file))(?P<limit>\([\d.]+\))?(?::(?P<value>.*))?",
    re.DOTALL,
)


def _literal(value: Any) -> Any:
    """Data as a pattern that means only itself."""
    if isinstance(value, dict):
        return {f"${key}" if key.startswith("$") else key: _literal(inner) for key, inner in value.items()}
    return [_literal(item) for item in value] if isinstance(value, list) else value


def _case(name: Any, given: Any, tags: Any, patterns: list[Any], untranslated: list[str], checks: Any = ()) -> Draft:
    expect = {"output": patterns[0] if len(patterns) == 1 else {"$all_of": patterns}} if patterns else {}
    expect |= {"checks": list(checks)} if checks else {}
    flat = {
        key: value
        if all(isinstance(v, str | int | float) for v in (value if isinstance(value, list) else [value]))
        else as_text(value)
        for key, value in (tags if isinstance(tags, dict) else {}).items()
        if value is not None
    }
    case = {"id": name, "input": given, "tags": flat, "expect": expect, "untranslated": untranslated}
    return {key: value for key, value in case.items() if key == "input" or value not in (None, "", {}, [])}


def _promptfoo_pattern(kind: str, value: Any) -> Any:
    if kind.startswith("not-"):
        return UNSET if (inner := _promptfoo_pattern(kind[4:], value)) is UNSET else {"$not": inner}
    if value in (None, "", []) or re.search(r"\{\{|file://", as_text(value)):  # a template, or a file to load
        return UNSET
    if found := re.fullmatch(r"(i?)contains(?:-(any|all))?", kind):
        values = [value]
        if found[2]:
            values = value if isinstance(value, list) else next(csv.reader([value], skipinitialspace=True))
        parts = [{"$contains": as_text(part).strip()} for part in values]
        pattern = {f"${found[2]}_of": parts} if found[2] else parts[0]
        return pattern if found[1] else {"$exact": pattern}
    texts = {
        "equals": _literal(value),
        "regex": {"$regex": value},
        "starts-with": {"$regex": f"^{re.escape(as_text(value))}"},
    }
    return {"$exact": texts[kind]} if kind in texts else UNSET


def _promptfoo_case(test: dict[str, Any], shared: list[Any]) -> Draft:
    patterns, checks = [], []
    untranslated = [f"{key}: {as_text(test[key])}" for key in ("threshold", "options") if test.get(key)]
    for assertion in [*shared, *(test.get("assert") or ())]:
        kind, value, plain = (
            assertion.get("type", ""),
            assertion.get("value"),
            set(assertion) <= {"type", "value", "metric"},
        )
        if plain and kind == "is-json" and not value:
            checks.append(_NOT_TEXT)
        elif plain and (pattern := _promptfoo_pattern(kind, value)) is not UNSET:
            patterns.append(pattern)
        else:
            untranslated.append(f"{kind}: {as_text(value)}" if plain else as_text(assertion))
    given = test.get("vars") or {}
    case = _case(
        None,
        next(iter(given.values())) if len(given) == 1 else given,
        test.get("metadata"),
        patterns,
        untranslated,
        checks,
    )
    return case | ({"why": test["description"]} if test.get("description") else {})


def _promptfoo_row(row: dict[str, str], headings: dict[str, str]) -> dict[str, Any]:
    test: dict[str, Any] = {"vars": {}, "assert": [], "metadata": {}, "options": {}}
    for column, cell in row.items():
        if not column.startswith("__"):
            test["vars"][headings[column]] = cell
        elif not (cell := cell.strip()) or column == "__metric":
            continue
        elif column.startswith("__expected"):
            found = _PROMPTFOO_KINDS.fullmatch(cell)
            kind, value = (
                (found["kind"] + (found["limit"] or ""), (found["value"] or "").strip()) if found else ("equals", cell)
            )
            test["assert"].append({"type": kind, "value": value})
        elif column.startswith("__metadata:"):
            listed = [part.strip().replace("\\,", ",") for part in re.split(r"(?<!\\),", cell)]
            test["metadata"][column[11:].removesuffix("[]")] = listed if column.endswith("[]") else cell
        else:
            (test if column == "__description" else test["options"])[column[2:]] = cell
    return test


def promptfoo(path: Path, problems: Problems) -> Iterator[Draft]:
    if extension(path) in TABLES:
        table = read_table(path, [], problems)
        return (_promptfoo_case(_promptfoo_row(row, table.headings), []) for _, row in table.rows)
    data = read_document(path, problems).data
    config = data if isinstance(data, dict) else {"tests": data}
    return (_promptfoo_case(test, (config.get("defaultTest") or {}).get("assert") or []) for test in config["tests"])


def pydantic_evals(path: Path, problems: Problems) -> Iterator[Draft]:
    data = read_document(path, problems).data
    for case in data["cases"]:
        patterns, untranslated, expected = [], [], case.get("expected_output")
        evaluators = [*(case.get("evaluators") or ()), *(data.get("evaluators") or ())]
        if expected is not None:
            patterns.append({"$exact": _literal(expected)} if "EqualsExpected" in evaluators else _literal(expected))
        for evaluator in evaluators:
            name, argument = (evaluator, None) if isinstance(evaluator, str) else next(iter(evaluator.items()))
            settings = argument if isinstance(argument, dict) else {"value": argument}
            if name == "Equals" and set(settings) == {"value"}:
                patterns.append({"$exact": _literal(settings["value"])})
            elif (
                name == "Contains"
                and isinstance(settings.get("value"), str)
                and set(settings) <= {"value", "case_sensitive"}
            ):
                contains = {"$contains": settings["value"]}
                patterns.append({"$exact": contains} if settings.get("case_sensitive", True) else contains)
            elif name != "EqualsExpected":
                untranslated.append(name if argument is None else f"{name}: {as_text(argument)}")
        yield _case(case.get("name"), case["inputs"], case.get("metadata"), patterns, untranslated)


def _one_of(answers: Any) -> list[Any]:
    if answers in (None, "", []):
        return []
    return [{"$any_of": _literal(answers)} if isinstance(answers, list) else _literal(answers)]


def inspect_dataset(path: Path, problems: Problems) -> Iterator[Draft]:
    for _, row in read_rows(path, [], problems).rows:
        given, target = row["input" if "input" in row else "question"], row.get("target", row.get("answer"))
        given = {"question": given, "choices": row["choices"]} if row.get("choices") else given
        needs = [f"{key}: {as_text(row[key])}" for key in ("sandbox", "files", "setup") if row.get(key)]
        tags = json_in(row["metadata"]) if isinstance(row.get("metadata"), str) else row.get("metadata")
        yield _case(row.get("id"), given, tags, _one_of(target), needs)


def openai_evals(path: Path, problems: Problems) -> Iterator[Draft]:
    for _, row in read_rows(path, ["input"], problems).rows:
        yield _case(None, row["input"], None, _one_of(row.get("ideal")), [])


DATASETS: dict[str, Callable[[Path, Problems], Iterator[Draft]]] = {
    "promptfoo": promptfoo,
    "pydantic-evals": pydantic_evals,
    "inspect": inspect_dataset,
    "openai-evals": openai_evals,
}
