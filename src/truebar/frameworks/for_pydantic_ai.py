"""pydantic-ai."""

from collections.abc import Callable
from functools import partial
from typing import Any

from pydantic_ai import BinaryContent, DeferredToolResults, FunctionToolset, ImageUrl, messages

from truebar.agents.pauses import pauses_in
from truebar.frameworks.common import AgentFunction, agent_for_trial, answer_call, approve, call_for, note_wired
from truebar.media import Image, InputTurn, turns_of
from truebar.trial.context import current
from truebar.usercode.patching import wrap


@wrap(FunctionToolset, "get_tools")
async def _get_tools(real: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
    tools = await real(*args, **kwargs)
    note_wired(tools)
    return tools


@wrap(FunctionToolset, "call_tool")
async def _call_tool(real: Callable[..., Any], toolset: Any, name: str, tool_args: Any, ctx: Any, tool: Any) -> Any:
    run = partial(real, toolset, name, tool_args, ctx, tool)
    call = call_for(name, tool_args, ctx.tool_call_id or "", ctx, run)
    return await (answer_call(call) if call else run())


def adapt(agent: Any) -> AgentFunction:
    async def ask(given: Any) -> Any:
        trial, built = current(), agent_for_trial(agent)
        *earlier, last = turns_of(given)
        history = [*trial.memory.get("history", []), *map(_as_message, earlier)]
        if earlier and "history" not in trial.memory:  # with a history, the agent leaves its system prompt out
            system = await built.system_prompt_parts(deps=trial.context)
            history[:0] = [messages.ModelRequest(parts=system)] if system else []
        result = await built.run(_as_content(last), deps=trial.context, message_history=history)
        while waiting := pauses_in(result.output):
            if result.output.calls:  # tools for its caller to run, which nobody here can
                return result.output
            answers = DeferredToolResults(approvals=dict(zip((r.id for r in waiting), approve(waiting), strict=True)))
            result = await built.run(
                deps=trial.context, message_history=result.all_messages(), deferred_tool_results=answers
            )
        trial.memory["history"] = result.all_messages()
        return result.output

    return ask


def _as_content(turn: InputTurn) -> Any:
    return turn.text if turn.is_text else [_as_image(part) if isinstance(part, Image) else part for part in turn.parts]


def _as_image(image: Image) -> Any:
    return BinaryContent.from_data_uri(image.url) if image.url.startswith("data:") else ImageUrl(image.url)


def _as_message(turn: InputTurn) -> Any:
    if turn.role == "assistant":
        return messages.ModelResponse(parts=[messages.TextPart(turn.text)])
    if turn.role == "system":
        return messages.ModelRequest(parts=[messages.SystemPromptPart(turn.text)])
    return messages.ModelRequest(parts=[messages.UserPromptPart(_as_content(turn))])
