"""The eval sets of Google's Agent Development Kit."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from msgspec import UNSET

from truebar.converters.base import Conversion, Draft, as_list, snake_case
from truebar.files.documents import read_document
from truebar.llm.wire.messages import text_of
from truebar.values import as_text

Record = dict[str, Any]

_READ_IN_A_SET = ("eval_cases", "eval_set_id", "name", "description", "creation_timestamp")
_READ_IN_A_CASE = ("eval_id", "conversation", "session_input", "rubrics", "creation_timestamp")
_READ_IN_A_TURN = (
    *("user_content", "final_response", "intermediate_data", "rubrics"),
    *("creation_timestamp", "invocation_id"),
)
# `required`, `order` and `reference` stand for these.
_DEFAULT_CRITERIA = ("tool_trajectory_avg_score", "response_match_score", "final_response_match_v2")


def adk(path: Path, conversion: Conversion) -> Iterator[Draft]:
    document = read_document(path, conversion.problems)
    eval_set = _from_the_older_form(document.data) if isinstance(document.data, list) else snake_case(document.data)
    cases = eval_set["eval_cases"]
    of_all = conversion.the_rest(eval_set, _READ_IN_A_SET) + _criteria(path.with_name("test_config.json"), conversion)
    for index, case in enumerate(cases):
        place = (index,) if isinstance(document.data, list) else ("eval_cases", index)
        with conversion.reading_at(document, *place):
            draft = _case(snake_case(case), conversion)
        draft.untranslated += of_all
        yield draft


def _criteria(path: Path, conversion: Conversion) -> list[str]:
    """ADK finds this file by itself, and it may hold rubrics."""
    if not path.is_file():
        return []
    with conversion.reading(path.name):
        config = snake_case(read_document(path, conversion.problems).data)
        untranslated = conversion.the_rest(config, ("criteria",), inside=path.name)
        for name, setting in config.get("criteria", {}).items():
            settings = snake_case(setting) if isinstance(setting, dict) else {}
            if name in _DEFAULT_CRITERIA and settings.get("match_type") in (None, 0, "EXACT"):
                conversion.left_out[f"the threshold of {name}"] += 1
            else:
                untranslated.append(f"{path.name}: {name}: {as_text(setting)}")
    return untranslated


def _from_the_older_form(listed: list[Record]) -> Record:
    """A list of named conversations, or the turns of one."""
    conversations = [{"data": listed}] if listed and "query" in listed[0] else listed
    cases = []
    for old in map(dict, conversations):
        case = {"eval_id": old.pop("name", None), "session_input": old.pop("initial_session", None)}
        cases.append(case | {"conversation": [_from_an_older_turn(dict(turn)) for turn in old.pop("data")]} | old)
    return {"eval_cases": cases}


def _from_an_older_turn(old: Record) -> Record:
    turn: Record = {
        "user_content": {"parts": [{"text": old.pop("query")}]},
        "final_response": {"parts": [{"text": old.pop("reference", None)}]},
        "intermediate_responses": old.pop("expected_intermediate_agent_responses", None),
    }
    if (uses := old.pop("expected_tool_use", None)) is not None:
        calls = [{"name": use["tool_name"], "args": use.get("tool_input")} for use in uses]
        responses = [use["mock_tool_output"] for use in uses if "mock_tool_output" in use]
        turn["intermediate_data"] = {"tool_uses": calls, "tool_responses": responses}
    return turn | old


def _case(case: Record, conversion: Conversion) -> Draft:
    turns = [_turn(snake_case(turn), conversion) for turn in case.get("conversation") or ()]
    if len(turns) == 1:
        draft = turns[0]
    elif turns:
        draft = Draft(UNSET, turns=turns, untranslated=[text for turn in turns for text in turn.untranslated])
    else:
        scenario = snake_case(case.pop("conversation_scenario"))
        draft = Draft(scenario["starting_prompt"], goal=scenario["conversation_plan"])
        draft.untranslated += conversion.the_rest(scenario, ("starting_prompt", "conversation_plan"))
    session = snake_case(case.get("session_input") or {})
    draft.id, draft.context = case["eval_id"], session.get("state")
    draft.meets += _rubrics(case)
    if session.get("events"):
        draft.untranslated.append(f"session_input.events: {as_text(session['events'])}")
    draft.untranslated += conversion.the_rest(session, ("state", "events"), inside="session_input")
    draft.untranslated += conversion.the_rest(case, _READ_IN_A_CASE)
    return draft


def _rubrics(record: Record) -> list[str]:
    contents = [snake_case(snake_case(rubric)["rubric_content"]) for rubric in as_list(record.get("rubrics"))]
    return [content["text_property"].strip() for content in contents]


def _parts(content: Record | None) -> list[Record]:
    """ADK writes every key of a part, and null under those that it does not use."""
    parts = map(snake_case, content["parts"] or ()) if content else ()
    return [{key: value for key, value in part.items() if value is not None} for part in parts]


def _turn(turn: Record, conversion: Conversion) -> Draft:
    said, answered = _parts(turn["user_content"]), _parts(turn.get("final_response"))
    draft = Draft(text_of(said), meets=_rubrics(turn), untranslated=conversion.the_rest(turn, _READ_IN_A_TURN))
    for name, parts in (("user_content", said), ("final_response", answered)):
        draft.untranslated += [f"{name}: {', '.join(part)}" for part in parts if part and "text" not in part]
    if reference := text_of(answered).strip():
        draft.references.append(reference)
    if turn.get("intermediate_data") is not None:
        _add_calls(draft, snake_case(turn["intermediate_data"]), conversion)
    return draft


def _add_calls(draft: Draft, between: Record, conversion: Conversion) -> None:
    uses = list(between.get("tool_uses") or ())
    for part in (part for event in between.get("invocation_events") or () for part in _parts(event.get("content"))):
        if "function_call" in part:
            uses.append(part["function_call"])
        draft.untranslated += conversion.the_rest(part, ("function_call",), inside="invocation_events")
    for use in uses:
        draft.untranslated += conversion.the_rest(use, ("id", "name", "args"), inside="tool_uses")
    draft.require(((use["name"], use.get("args")) for use in uses), in_order=True)
    draft.untranslated += conversion.the_rest(between, ("tool_uses", "invocation_events"))
