"""LangGraph."""

from collections.abc import Callable
from functools import partial
from typing import Any
from uuid import uuid4

from langchain_core.messages import AIMessage, HumanMessage, SystemMessage, ToolMessage
from langchain_core.tools import BaseTool
from langgraph.types import Command

from truebar.agents.pauses import requests_of_interrupt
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
from truebar.trial.tools.dispatch import dispatch
from truebar.types import ToolCall
from truebar.usercode.patching import wrap
from truebar.values import as_text, snapshot

_MESSAGES: dict[str, Any] = {"user": HumanMessage, "assistant": AIMessage, "system": SystemMessage}


def _call_of(tool: Any, given: Any, options: dict[str, Any], run: Callable[[], Any]) -> ToolCall | None:
    if not is_answered(tool.name) or not isinstance(given, dict):
        return None
    if is_tracked(getattr(tool, "func", None) or getattr(tool, "coroutine", None)):
        return None
    arguments = {key: value for key, value in given.items() if key in tool.args}  # less what the graph injected
    return call_for(tool.name, arguments, options.get("tool_call_id") or "", given.get("runtime"), run)


def _as_result(call: ToolCall, result: Any) -> Any:
    return ToolMessage(as_text(snapshot(result)), tool_call_id=call.id, name=call.name) if call.id else result


@wrap(BaseTool, "run")
def _run(real: Callable[..., Any], tool: Any, tool_input: Any, *args: Any, **options: Any) -> Any:
    plainly = partial(real, tool, tool_input, *args, **options | {"tool_call_id": None})
    if (call := _call_of(tool, tool_input, options, plainly)) is None:
        return real(tool, tool_input, *args, **options)
    return _as_result(call, dispatch(current_recorder(), call))


@wrap(BaseTool, "arun")
async def _arun(real: Callable[..., Any], tool: Any, tool_input: Any, *args: Any, **options: Any) -> Any:
    plainly = partial(real, tool, tool_input, *args, **options | {"tool_call_id": None})
    if (call := _call_of(tool, tool_input, options, plainly)) is None:
        return await real(tool, tool_input, *args, **options)
    return _as_result(call, await answer_call(call))


def adapt(graph: Any) -> AgentFunction:
    async def ask(given: Any) -> Any:
        trial, built = current(), agent_for_trial(graph)
        note_wired(name for node in built.nodes.values() for name in getattr(node.bound, "tools_by_name", ()))
        # A thread of its own, so that a checkpointer cannot carry one trial into another.
        settings = {"thread_id": trial.memory.setdefault("thread", str(uuid4())), "context": trial.context}
        invoke = partial(built.ainvoke, config={"configurable": settings}, context=trial.context)
        history = [] if built.checkpointer else trial.memory.get("history", [])  # a checkpointer has it already
        state = await invoke({"messages": [*history, *map(_as_message, turns_of(given))]})
        while interrupts := state.get("__interrupt__"):
            if not built.checkpointer:  # it cannot go on
                return state
            state = await invoke(Command(resume={one.id: _resume_value(one.value, state) for one in interrupts}))
        if built.checkpointer and (await built.aget_state({"configurable": settings})).next:
            state = await _past_breakpoints(built, invoke, settings, state)
        trial.memory["history"] = state["messages"]
        return state.get("structured_response") or str(state["messages"][-1].text)

    return ask


def _resume_value(value: Any, state: dict[str, Any]) -> Any:
    """LangChain's middleware takes a decision for each call, and a plain `interrupt()` gets true or false."""
    answers = approve(requests_of_interrupt(value, state))
    if isinstance(value, dict) and "action_requests" in value:
        return {"decisions": [{"type": "approve" if answer else "reject"} for answer in answers]}
    return all(answers)


async def _past_breakpoints(built: Any, invoke: Callable[..., Any], settings: dict[str, Any], state: Any) -> Any:
    """For a graph that stops before its tools, by `interrupt_before`."""
    config = {"configurable": settings}
    while nodes := (await built.aget_state(config)).next:
        waiting = requests_of_interrupt(None, state)
        if not all(approve(waiting)):
            denied = [ToolMessage("The tool call was denied.", tool_call_id=request.id) for request in waiting]
            await built.aupdate_state(config, {"messages": denied}, as_node=nodes[0])
        state = await invoke(None)
    return state


def _as_message(turn: InputTurn) -> Any:
    return _MESSAGES[turn.role](turn.text if turn.is_text else list(map(_as_part, turn.parts)))


def _as_part(part: str | Image) -> dict[str, Any]:
    if isinstance(part, Image):
        return {"type": "image_url", "image_url": {"url": part.url}}
    return {"type": "text", "text": part}
