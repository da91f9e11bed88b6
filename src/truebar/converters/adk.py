"""The eval sets of Google's Agent Development Kit."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from msgspec import UNSET

from truebar.converters.base import Conversion, Draft, snake_case
from truebar.files.documents import read_document
from truebar.llm.wire.messages import read_message, text_of
from truebar.values import as_text

_READ_IN_A_CASE = ("eval_id", "conversation", "conversation_scenario", "session_input", "rubrics")
_READ_IN_A_TURN = ("user_content", "final_response", "intermediate_data", "rubrics")
_BOOKKEEPING = ("creation_timestamp", "invocation_id")


def adk(path: Path, conversion: Conversion) -> Iterator[Draft]:
    for case in map(snake_case, snake_case(read_document(path, conversion.problems).data)["eval_cases"]):
        draft = Draft(UNSET, case["eval_id"], meets=_rubrics(case))
        turns = [_turn(snake_case(turn), conversion) for turn in case.get("conversation") or ()]
        draft.untranslated += [text for turn in turns for text in turn.untranslated]
        if len(turns) == 1:
            draft.input, draft.expect, draft.references = turns[0].input, turns[0].expect, turns[0].references
            draft.meets += turns[0].meets
        elif turns:
            draft.more["turns"] = [
                {"input": one.input} | ({"expect": one.demands} if one.demands else {}) for one in turns
            ]
        else:
            scenario = snake_case(case["conversation_scenario"])
            draft.input, draft.more["user"] = scenario["starting_prompt"], {"goal": scenario["conversation_plan"]}
            conversion.the_rest(scenario, ("starting_prompt", "conversation_plan"), draft)
        session = case.get("session_input") or {}
        draft.more["context"] = session.get("state")
        draft.untranslated += [f"session events: {as_text(session['events'])}"] if session.get("events") else []
        conversion.the_rest(case, _READ_IN_A_CASE + _BOOKKEEPING, draft)
        yield draft


def _rubrics(record: dict[str, Any]) -> list[str]:
    return [snake_case(snake_case(one)["rubric_content"])["text_property"] for one in record.get("rubrics") or ()]


def _turn(turn: dict[str, Any], conversion: Conversion) -> Draft:
    parts = [{key: value for key, value in part.items() if value is not None} for part in turn["user_content"]["parts"]]
    draft = Draft(text_of(parts), meets=_rubrics(turn))
    draft.untranslated += [f"user_content: {', '.join(part)}" for part in parts if "text" not in part]
    draft.references += filter(None, [text_of((turn.get("final_response") or {}).get("parts"))])
    if (between := turn.get("intermediate_data")) is not None:
        between = snake_case(between)
        calls = [(use["name"], use.get("args")) for use in between.get("tool_uses") or ()]
        for event in (one for one in between.get("invocation_events") or () if one.get("content")):
            calls += [
                (call.name, call.arguments) for message in read_message(event["content"]) for call in message.calls
            ]
        draft.expect["required"] = []
        draft.require(calls)
        draft.expect |= {"order": draft.expect["required"]} if len(calls) > 1 else {}
    conversion.the_rest(turn, _READ_IN_A_TURN + _BOOKKEEPING, draft)
    return draft
