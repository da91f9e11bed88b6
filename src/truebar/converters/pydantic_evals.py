"""The data sets of pydantic-evals."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from truebar.converters.base import Conversion, Draft, as_list, literal
from truebar.converters.datasets import tags_in
from truebar.files.documents import read_document
from truebar.values import as_text

_READ_IN_A_CASE = ("inputs", "name", "metadata", "evaluators", "expected_output")


def pydantic_evals(path: Path, conversion: Conversion) -> Iterator[Draft]:
    document = read_document(path, conversion.problems)
    cases = document.data["cases"]
    of_all = conversion.the_rest(document.data, ("cases", "evaluators", "name", "$schema"))
    for index, case in enumerate(cases):
        with conversion.reading_at(document, "cases", index):
            draft = Draft(case["inputs"], case.get("name"), tags=tags_in(case.get("metadata")))
            listed = as_list(case.get("evaluators")) + as_list(document.data.get("evaluators"))
            evaluators = [pair for one in listed for pair in ({one: None} if isinstance(one, str) else one).items()]
            _add_expected(draft, case.get("expected_output"), any(name == "EqualsExpected" for name, _ in evaluators))
            for name, argument in evaluators:
                _add_evaluator(draft, name, argument, conversion)
            draft.untranslated += conversion.the_rest(case, _READ_IN_A_CASE) + of_all
        yield draft


def _add_expected(draft: Draft, expected: Any, is_compared: bool) -> None:
    if expected is not None and is_compared:
        draft.patterns.append({"$exact": literal(expected)})
    elif isinstance(expected, list):
        draft.patterns.append(literal(expected))
    else:
        draft.answer(expected)


def _add_evaluator(draft: Draft, name: str, argument: Any, conversion: Conversion) -> None:
    settings = argument if isinstance(argument, dict) else {"rubric" if name == "LLMJudge" else "value": argument}
    keys, value = settings.keys() - {"evaluation_name"}, settings.get("value")
    if name == "Equals" and keys == {"value"}:
        draft.patterns.append({"$exact": literal(value)})
    elif name == "Contains" and value and isinstance(value, str) and keys <= {"value", "case_sensitive"}:
        contains = {"$contains": value}
        draft.patterns.append({"$exact": contains} if settings.get("case_sensitive", True) else contains)
    elif name == "LLMJudge" and settings.get("rubric") and keys <= {"rubric", "model", "include_input"}:
        draft.meets.append(as_text(settings["rubric"]))
        conversion.left_out.update(f"LLMJudge.{key}" for key in keys & {"model"})
    elif name != "EqualsExpected" or (argument is not None and keys):
        draft.untranslated.append(name if argument is None else f"{name}: {as_text(argument)}")
