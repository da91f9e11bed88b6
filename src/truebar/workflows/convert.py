"""`convert`: another tool's cases as a file of Truebar's."""

from collections import Counter
from pathlib import Path

from truebar.errors import Problems, TruebarError, suggest
from truebar.files.text import display_path
from truebar.files.writing import as_yaml, write_whole
from truebar.importers.base import of_shape
from truebar.importers.datasets import DATASETS
from truebar.reporting.results.starting import ConvertResult
from truebar.suite.cases import DRAFT
from truebar.types import StrPath
from truebar.values import storable


def convert(file: StrPath, *, format: str, out: StrPath = "cases.yaml") -> ConvertResult:
    """Write the cases of a promptfoo, pydantic-evals, Inspect or openai/evals data set to `out`.

    A case with an assertion that has no twin keeps it under `untranslated`, and cannot run until someone deals with it.
    """
    source, target, problems = Path(file), Path(out), Problems()
    if format not in DATASETS:
        raise TruebarError(f"There is no format `{format}`. {suggest(format, DATASETS)}")
    if target.exists():
        raise TruebarError(f"{display_path(target)} already exists. Name a new file with --out.")
    with of_shape(display_path(source), f"a {format} data set"):
        cases = [case | {"source": storable(source.name)} for case in DATASETS[format](source, problems)]
    problems.raise_any()
    if not cases:
        raise TruebarError(f"{display_path(source)}: the file holds no case. Check --format.")
    for case in cases:
        if "expect" not in case and "untranslated" not in case:
            case["expect"] = DRAFT
    write_whole(target, as_yaml(cases))
    untranslated = Counter(text for case in cases for text in case.get("untranslated", ()))
    unfinished = sum("untranslated" in case or case["expect"] == DRAFT for case in cases)
    return ConvertResult(file=str(target), cases=len(cases), unfinished=unfinished, untranslated=dict(untranslated))
