"""The data sets of Inspect, openai/evals, DeepEval and Ragas, which have one record for each case."""

import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from msgspec import UNSET

from truebar.converters.base import Conversion, Draft, as_list, data_in_cell, is_filled, list_in_cell, snake_case
from truebar.files.tables import refuse_unnamed
from truebar.suite.cases import read_rows
from truebar.values import as_text

Record = dict[str, Any]

_SANDBOX = ("sandbox", "files", "setup")
_READ_IN_A_GOLDEN = (
    *("input", "name", "comments", "additional_metadata", "custom_column_key_values", "expected_output"),
    *("expected_outcome", "expected_tools", "expectations", "images_mapping"),
)
_READ_IN_A_SCENARIO = ("scenario", "user_description", "persona", "turns")
_RAGAS_TAGS = ("synthesizer_name", "persona_name", "query_style", "query_length", "evolution_type")
_RAGAS_REFERENCES = ("reference", "ground_truth", "ground_truths")


def drafts_of(
    inputs: tuple[str, ...], convert: Callable[[Record, str, Conversion], Draft], path: Path, conversion: Conversion
) -> Iterator[Draft]:
    """`convert` is given each record, and the first of the keys in `inputs` that it fills."""
    table = read_rows(path, ["|".join(inputs)], conversion.problems)
    refuse_unnamed(table, conversion.problems)
    for line, row in table.rows:
        with conversion.problems.gathering(), conversion.reading(where := f"{table.name}:{line}"):
            # By their own headings, since folding `expectedOutput` would lose where its words part.
            record = snake_case({table.headings[column]: cell for column, cell in row.items()})
            if key := _first_filled(record, inputs):
                yield convert(record, key, conversion)
            else:
                conversion.problems.add(where, f"this record has no `{inputs[0]}`. Fill it in, or remove the record.")


def _first_filled(record: Record, keys: tuple[str, ...]) -> str:
    return next((key for key in keys if is_filled(record.get(key))), "")


def tags_in(cell: Any) -> dict[str, Any]:
    data = data_in_cell(cell)
    return data if isinstance(data, dict) else {"metadata": data}


def inspect_sample(record: Record, input_key: str, conversion: Conversion) -> Draft:
    given, choices = record[input_key], list_in_cell(record.get("choices"))
    draft = Draft({"question": given, "choices": choices} if choices else given, record.get("id"))
    draft.tags = tags_in(record.get("metadata"))
    answer_key = _first_filled(record, ("target", "answer"))
    draft.answer(data_in_cell(record.get(answer_key)))
    draft.untranslated += [f"{key}: {as_text(record[key])}" for key in _SANDBOX if record.get(key)]
    draft.untranslated += conversion.the_rest(record, (input_key, answer_key, "choices", "id", "metadata", *_SANDBOX))
    return draft


def openai_sample(record: Record, input_key: str, conversion: Conversion) -> Draft:
    draft = Draft(record[input_key], untranslated=conversion.the_rest(record, (input_key, "ideal")))
    draft.answer(record.get("ideal"))
    return draft


def deepeval_golden(record: Record, input_key: str, conversion: Conversion) -> Draft:
    """A golden's `context` is the truth that its answer rests on, so the agent must not be given it."""
    draft = Draft(record.get("input"), record.get("name"), record.get("comments"))
    draft.tags = tags_in(record.get("additional_metadata")) | tags_in(record.get("custom_column_key_values"))
    if is_filled(record.get("expected_output")):
        draft.references.append(as_text(record["expected_output"]))
    draft.meets += map(as_text, as_list(record.get("expected_outcome")))
    _add_tools(draft, list_in_cell(record.get("expected_tools")), conversion)
    stated = snake_case(data_in_cell(record.get("expectations")) or {})
    draft.meets += [f"It must: {as_text(one)}" for one in as_list(stated.get("must"))]
    draft.meets += [f"It must not: {as_text(one)}" for one in as_list(stated.get("must_not"))]
    draft.untranslated += conversion.the_rest(stated, ("must", "must_not"), inside="expectations")
    if record.get("images_mapping") or "[DEEPEVAL:" in as_text(record[input_key]):
        draft.untranslated.append("the input holds an image or a document")
    if input_key == "scenario":
        _add_scenario(draft, record, conversion)
    read = _READ_IN_A_GOLDEN + (_READ_IN_A_SCENARIO if input_key == "scenario" else ())
    draft.untranslated += conversion.the_rest(record, read)
    return draft


def _add_tools(draft: Draft, tools: list[Any], conversion: Conversion) -> None:
    calls: list[tuple[str, Any]] = []
    for tool in tools:
        if isinstance(tool, str):
            calls += [(name.strip(), None) for name in re.split(r"[;,|\n]", tool) if name.strip()]
            continue
        tool = snake_case(tool)
        calls.append((tool["name"], tool.get("input_parameters")))
        draft.untranslated += conversion.the_rest(tool, ("name", "input_parameters", "type"), inside="expected_tools")
    if calls:
        # DeepEval asks only that the expected tools are among those that were called.
        draft.require(calls, in_order=False)
        draft.expect["other_writes"] = "allow"


def _add_scenario(draft: Draft, record: Record, conversion: Conversion) -> None:
    persona = data_in_cell(record.get("persona")) or {}
    described = record.get("user_description") or persona.get("characteristics")
    draft.goal = "\n".join(filter(None, (record["scenario"], described)))
    draft.untranslated += conversion.the_rest(persona, ("characteristics",), inside="persona")
    turns = list_in_cell(record.get("turns"))
    opens_with_the_user = bool(turns) and turns[0]["role"] == "user"
    draft.input = turns[0]["content"] if opens_with_the_user else "Hello."
    later = turns[1:] if opens_with_the_user else turns
    if any(turn["role"] == "user" for turn in later):
        draft.untranslated.append(f"turns: {as_text([{turn['role']: turn['content']} for turn in later])}")
    elif later:
        conversion.left_out["the assistant's turns"] += 1


def ragas_sample(record: Record, input_key: str, conversion: Conversion) -> Draft:
    draft = Draft(record[input_key], tags={key: record.get(key) for key in _RAGAS_TAGS})
    messages = data_in_cell(draft.input)
    if isinstance(messages, list) and messages and all(isinstance(one, dict) for one in messages):
        _add_messages(draft, messages, conversion)
    elif isinstance(messages, str) and re.match(r"\[(\{'content':|HumanMessage\()", messages):
        raise ValueError("its messages do not read as a list")
    draft.references += [as_text(record[key]) for key in _RAGAS_REFERENCES[:2] if is_filled(record.get(key))]
    draft.references += map(as_text, list_in_cell(record.get("ground_truths")))
    if calls := list_in_cell(record.get("reference_tool_calls")):
        draft.require(((call["name"], call.get("args")) for call in calls), in_order=True)
    for call in calls:
        draft.untranslated += conversion.the_rest(call, ("name", "args"), inside="reference_tool_calls")
    if topics := list_in_cell(record.get("reference_topics")):
        draft.meets.append(f"It keeps to these topics: {', '.join(topics)}.")
    read = (input_key, "reference_tool_calls", "reference_topics", *_RAGAS_REFERENCES, *_RAGAS_TAGS)
    draft.untranslated += conversion.the_rest(record, read, idle=("reference_contexts", "reference_context_ids"))
    return draft


def _add_messages(draft: Draft, messages: list[Record], conversion: Conversion) -> None:
    """The replies in a recorded conversation are an earlier agent's."""
    said = [one["content"] for one in messages if one["type"] == "human"]
    draft.input = said[0]
    if len(said) > 1:
        draft.input, draft.turns = UNSET, [Draft(text) for text in said]
    conversion.left_out.update({f"{one['type']} messages" for one in messages if one["type"] != "human"})
