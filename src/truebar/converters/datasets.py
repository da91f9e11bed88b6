"""The data sets of pydantic-evals, Inspect, openai/evals, DeepEval and Ragas."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from truebar.converters.base import Conversion, Draft, data_in_cell, literal, snake_case
from truebar.files.documents import read_document
from truebar.suite.cases import read_rows
from truebar.values import as_text


def _records(path: Path, needed: str, conversion: Conversion) -> Iterator[dict[str, Any]]:
    """By their own headings, since folding `expectedOutput` would lose where its words part."""
    table = read_rows(path, [needed], conversion.problems)
    for _, row in table.rows:
        yield snake_case({table.headings.get(column, column): cell for column, cell in row.items()})


def _tags(cell: Any) -> dict[str, Any]:
    data = data_in_cell(cell)
    return data if isinstance(data, dict) else {"metadata": data} if data else {}


def pydantic_evals(path: Path, conversion: Conversion) -> Iterator[Draft]:
    data = read_document(path, conversion.problems).data
    for case in data["cases"]:
        draft = Draft(case["inputs"], case.get("name"), tags=_tags(case.get("metadata")))
        evaluators, expected = (
            [*(case.get("evaluators") or ()), *(data.get("evaluators") or ())],
            case.get("expected_output"),
        )
        if expected is not None and "EqualsExpected" in evaluators:
            draft.patterns.append({"$exact": literal(expected)})
        elif isinstance(expected, list):
            draft.patterns.append(literal(expected))
        else:
            draft.answer(expected)
        for evaluator in evaluators:
            _add_evaluator(draft, *((evaluator, None) if isinstance(evaluator, str) else next(iter(evaluator.items()))))
        conversion.the_rest(case, ("inputs", "name", "metadata", "evaluators", "expected_output"), draft)
        draft.untranslated += [f"report_evaluators: {as_text(one)}" for one in data.get("report_evaluators") or ()]
        yield draft


def _add_evaluator(draft: Draft, name: str, argument: Any) -> None:
    settings = argument if isinstance(argument, dict) else {"rubric" if name == "LLMJudge" else "value": argument}
    keys = settings.keys() - {"evaluation_name"}
    if name == "Equals" and keys == {"value"}:
        draft.patterns.append({"$exact": literal(settings["value"])})
    elif name == "Contains" and isinstance(settings.get("value"), str) and keys <= {"value", "case_sensitive"}:
        contains = {"$contains": settings["value"]}
        draft.patterns.append({"$exact": contains} if settings.get("case_sensitive", True) else contains)
    elif name == "LLMJudge" and keys <= {"rubric", "model", "include_input"}:
        draft.meets.append(settings["rubric"])
    elif name != "EqualsExpected":
        draft.untranslated.append(name if argument is None else f"{name}: {as_text(argument)}")


def inspect_dataset(path: Path, conversion: Conversion) -> Iterator[Draft]:
    for row in _records(path, "input|question", conversion):
        given, choices = row["input" if "input" in row else "question"], data_in_cell(row.get("choices"))
        draft = Draft({"question": given, "choices": choices} if choices else given, row.get("id"))
        draft.tags = _tags(row.get("metadata"))
        draft.answer(data_in_cell(row["target"]) if "target" in row else row.get("answer"))
        draft.untranslated += [f"{key}: {as_text(row[key])}" for key in ("sandbox", "files", "setup") if row.get(key)]
        read = ("input", "question", "choices", "id", "metadata", "target", "answer", "sandbox", "files", "setup")
        conversion.the_rest(row, read, draft)
        yield draft


def openai_evals(path: Path, conversion: Conversion) -> Iterator[Draft]:
    for row in _records(path, "input", conversion):
        draft = Draft(row["input"])
        draft.answer(row.get("ideal"))
        conversion.the_rest(row, ("input", "ideal"), draft)
        yield draft


def deepeval(path: Path, conversion: Conversion) -> Iterator[Draft]:
    """A golden's `context` is the truth that its answer rests on, so the agent must not be given it."""
    for row in _records(path, "input|scenario", conversion):
        draft = Draft(row.get("input"), row.get("name"), row.get("comments") or "")
        draft.tags = _tags(row.get("additional_metadata")) | _tags(row.get("custom_column_key_values"))
        draft.references += [as_text(row["expected_output"])] if row.get("expected_output") else []
        draft.meets += [row["expected_outcome"]] if row.get("expected_outcome") else []
        if isinstance(tools := data_in_cell(row.get("expected_tools")), str):
            tools = [{"name": name.strip()} for name in tools.split(";") if name.strip()]
        draft.require((tool["name"], snake_case(tool).get("input_parameters")) for tool in tools or ())
        draft.expect |= {"other_writes": "allow"} if tools else {}
        stated = data_in_cell(row.get("expectations")) or {}
        draft.meets += [f"It must: {one}" for one in stated.get("must") or ()]
        draft.meets += [f"It must not: {one}" for one in stated.get("must_not") or ()]
        conversion.the_rest({f"expectations.{key}": value for key, value in stated.items()}, _EXPECTATIONS, draft)
        if row.get("scenario"):
            _add_scenario(draft, row)
        conversion.the_rest(row, _DEEPEVAL_KEYS, draft)
        yield draft


_EXPECTATIONS = tuple(f"expectations.{key}" for key in ("must", "must_not", "model", "eval_mode"))
_DEEPEVAL_KEYS = (
    *("input", "name", "comments", "additional_metadata", "custom_column_key_values", "expected_output"),
    *("expected_outcome", "expected_tools", "expectations", "scenario", "user_description", "turns"),
)


def _add_scenario(draft: Draft, row: dict[str, Any]) -> None:
    said = [turn["content"] for turn in data_in_cell(row.get("turns")) or () if turn["role"] == "user"]
    draft.input = said[0] if said else "Hello."
    draft.more["user"] = {"goal": "\n".join(filter(None, (row["scenario"], row.get("user_description"))))}
    draft.untranslated += [f"turns: {as_text(said[1:])}"] if said[1:] else []


def ragas(path: Path, conversion: Conversion) -> Iterator[Draft]:
    for row in _records(path, "user_input|question", conversion):
        given = row.get("user_input", row.get("question"))
        draft = Draft(given, tags={key: row[key] for key in _RAGAS_TAGS if row.get(key)})
        if isinstance(messages := data_in_cell(given), list) and all(isinstance(one, dict) for one in messages):
            draft.input, *draft.more["turns"] = [one["content"] for one in messages if one["type"] == "human"]
        draft.references += [as_text(row[key]) for key in ("reference", "ground_truth") if row.get(key)]
        draft.require((call["name"], call.get("args")) for call in data_in_cell(row.get("reference_tool_calls")) or ())
        if topics := data_in_cell(row.get("reference_topics")):
            draft.meets.append(f"It keeps to these topics: {', '.join(topics)}.")
        read = ("user_input", "question", "reference", "ground_truth", "reference_tool_calls", "reference_topics")
        conversion.the_rest(row, read + _RAGAS_TAGS, draft, idle=("reference_contexts", "reference_context_ids"))
        yield draft


_RAGAS_TAGS = ("synthesizer_name", "persona_name", "query_style", "query_length", "evolution_type")
