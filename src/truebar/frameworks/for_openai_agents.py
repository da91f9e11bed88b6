"""The OpenAI Agents SDK."""

from collections.abc import Callable
from contextlib import suppress
from copy import copy
from functools import partial
from typing import Any

import agents
import pydantic
from agents import FunctionTool, Runner, default_tool_error_function

from truebar.agents.pauses import pauses_in
from truebar.frameworks.common import (
    AgentFunction,
    agent_for_trial,
    answer_call,
    approve,
    call_for,
    is_answered,
    is_tracked,
    note_wired,
)
from truebar.media import Image, InputTurn, turns_of
from truebar.trial.context import current, current_recorder
from truebar.trial.tools.arguments import type_hints
from truebar.types import ToolCall
from truebar.usercode.patching import wrap
from truebar.values import json_in


@wrap(agents.Agent, "get_all_tools")
async def _get_all_tools(real: Callable[..., Any], *args: Any, **kwargs: Any) -> list[Any]:
    tools = await real(*args, **kwargs)
    note_wired(tool.name for tool in tools if isinstance(tool, FunctionTool))
    return [_answered(tool) if _needs_answering(tool) else tool for tool in tools]


def _needs_answering(tool: Any) -> bool:
    return (
        isinstance(tool, FunctionTool) and is_answered(tool.name) and not is_tracked(getattr(tool, "__wrapped__", None))
    )


def _answered(tool: FunctionTool) -> FunctionTool:
    async def invoke(context: Any, arguments: str) -> Any:
        run = partial(tool.on_invoke_tool, context, arguments)
        given = json_in(arguments or "{}")
        call = call_for(tool.name, given, context.tool_call_id, context, run) if isinstance(given, dict) else None
        if call is None:
            return await run()
        try:
            return await answer_call(_with_types(call))
        except Exception as error:  # the SDK tells the model, and goes on
            return default_tool_error_function(context, error)

    answered = copy(tool)
    answered.on_invoke_tool = invoke
    return answered


def _with_types(call: ToolCall) -> ToolCall:
    """The SDK checks a tool's arguments inside the part that is replaced here."""
    stand_in = current_recorder().stand_ins.get(call.name)
    hints = type_hints(stand_in.function) if stand_in else {}
    arguments = dict(call.arguments)
    for key in hints.keys() & arguments.keys():
        with suppress(pydantic.ValidationError, pydantic.PydanticUserError):
            arguments[key] = pydantic.TypeAdapter(hints[key]).validate_python(arguments[key])
    return call._replace(arguments=arguments)


def adapt(agent: Any, make_context: Callable[[], Any] | None) -> AgentFunction:
    async def ask(given: Any) -> Any:
        trial, built = current(), agent_for_trial(agent)
        if "context" not in trial.memory:
            trial.memory["context"] = make_context() if make_context else trial.context
        items: list[Any] = [*trial.memory.get("history", []), *map(_as_item, turns_of(given))]
        result = await Runner.run(built, items, context=trial.memory["context"])
        while waiting := pauses_in(result):
            state = result.to_state()
            for item, is_approved in zip(result.interruptions, approve(waiting), strict=True):
                if is_approved:
                    state.approve(item)
                else:
                    state.reject(item)
            result = await Runner.run(built, state)
        trial.memory |= {"history": result.to_input_list(), "agent": result.last_agent}
        return result.final_output

    return ask


def _as_item(turn: InputTurn) -> dict[str, Any]:
    if turn.is_text:
        return {"role": turn.role, "content": turn.text}
    return {"role": turn.role, "content": list(map(_as_part, turn.parts))}


def _as_part(part: str | Image) -> dict[str, Any]:
    if isinstance(part, Image):
        return {"type": "input_image", "image_url": part.url, "detail": "auto"}
    return {"type": "input_text", "text": part}
