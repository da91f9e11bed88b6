"""`convert`: another tool's cases as a file of Truebar's."""

from collections import Counter
from pathlib import Path

from truebar.converters.base import Conversion
from truebar.converters.formats import DATASETS
from truebar.errors import TruebarError, suggest
from truebar.files.text import display_path
from truebar.reporting.results.starting import ConvertResult
from truebar.suite.schema import DRAFT
from truebar.suite.writing import check_new_file, write_cases
from truebar.types import StrPath
from truebar.values import storable


def convert(file: StrPath, *, format: str, out: StrPath = "cases.yaml") -> ConvertResult:
    """Write another tool's cases to `out`, in the form that its name says.

    A case with an assertion that has no twin keeps it under `untranslated`, and cannot run until someone deals with it.
    """
    source, target, conversion = Path(file), Path(out), Conversion(format)
    if format not in DATASETS:
        raise TruebarError(f"There is no format `{format}`. {suggest(format, DATASETS)}")
    check_new_file(target)
    with conversion.reading(display_path(source)):
        drafts = list(DATASETS[format](source, conversion))
        cases = [draft.as_case() | {"source": storable(source.name)} for draft in drafts]
    conversion.problems.raise_any()
    if not drafts:
        raise TruebarError(f"{display_path(source)}: the file holds no case. Check --format.")
    write_cases(target, cases)
    return ConvertResult(
        file=str(target),
        cases=len(cases),
        unfinished=sum("untranslated" in case or case.get("expect") == DRAFT for case in cases),
        untranslated=dict(Counter(text for draft in drafts for text in dict.fromkeys(draft.untranslated))),
        left_out=dict(conversion.left_out),
        needs_judge=any(draft.needs_judge for draft in drafts),
        needs_simulator=any(draft.goal for draft in drafts),
    )
