"""promptfoo's tests as the rows of a table."""

import re
from collections.abc import Collection, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from truebar.errors import MissingColumnError, Problems
from truebar.files.tables import Table, read_table, refuse_unnamed

_OWN_COLUMNS = "__expected*|__description|__metadata*|__metric|__threshold|__prefix|__suffix|__provideroutput"
# A cell that starts with one of promptfoo's kinds of assertion is that assertion. Any other means "equals".
_ASSERTION = re.compile(
    r"(?P<kind>(?:not-)?(?:equals|regex|starts-with|i?contains(?:-any|-all)?|(?:is|contains)-(?:html|json|sql|xml)"
    r"|is-refusal|is-valid-[a-z-]+-call|(?:llm|agent|search)-rubric|model-graded-[a-z]+|factuality|g-eval|pi"
    r"|(?:answer|conversation)-relevance|context-(?:faithfulness|recall|relevance)|classifier|moderation|guardrails"
    r"|similar|levenshtein|bleu|gleu|meteor|rouge-n|perplexity(?:-score)?|cost|latency|finish-reason|word-count"
    r"|tool-call-f1|skill-used|trajectory:[a-z-]+|trace-[a-z-]*span[a-z-]*|javascript|python|ruby|webhook)"
    r"(?:\([\d.]+\))?|(?:fn|eval|grade)(?=:))(?::(?P<value>.*))?",
    re.DOTALL,
)


def tests_in_table(
    path: Path, problems: Problems, variables: Collection[str] = (), sheet: str = ""
) -> Iterator[tuple[int, dict[str, Any]]]:
    """Each with its line. The `variables` of the prompts find the header of a table that has only variables."""
    table = _table(path, problems, variables, sheet)
    refuse_unnamed(table, problems)
    for line, row in table.rows:
        test: dict[str, Any] = {"vars": {}, "assert": [], "metadata": {}, "options": {}}
        for column, cell in row.items():
            heading = table.headings[column]
            if not re.match(r"__|_expected", column):
                test["vars"][heading] = cell
            elif cell.strip():
                _add_cell(test, heading, cell.strip())
        yield line, test


def _table(path: Path, problems: Problems, variables: Collection[str], sheet: str) -> Table:
    for needed in filter(None, (_OWN_COLUMNS, "|".join(variables))):
        with suppress(MissingColumnError):
            return read_table(path, [needed], problems, sheet)
    return read_table(path, [], problems, sheet)


def _add_cell(test: dict[str, Any], heading: str, cell: str) -> None:
    name, colon, key = heading.partition(":")
    name = name.lower().removeprefix("__")
    if heading.lower().startswith("__expected"):
        found = _ASSERTION.fullmatch(cell)
        kind, value = (found["kind"], (found["value"] or "").strip() or None) if found else ("equals", cell)
        test["assert"].append({"type": "llm-rubric" if kind == "grade" else kind, "value": value})
    elif name == "metadata" and colon:
        listed = [part.strip().replace("\\,", ",") for part in re.split(r"(?<!\\),", cell)]
        test["metadata"][key.removesuffix("[]")] = listed if key.endswith("[]") else cell
    elif name in ("description", "metric"):
        test[name] = cell
    else:
        test[heading] = cell
