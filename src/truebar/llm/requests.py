"""Writing requests for the providers: Chat Completions, Responses, Anthropic's Messages and Bedrock's Converse."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from truebar.errors import TruebarError
from truebar.llm.chat import ModelRequest, ToolResult, WireTurn
from truebar.llm.wire.anthropic import MESSAGES
from truebar.llm.wire.base import Body, ModelApi
from truebar.llm.wire.bedrock import CONVERSE
from truebar.llm.wire.openai import CHAT, RESPONSES
from truebar.types import ModelSettings

_ANTHROPIC_MAX_TOKENS = 4096


class WireFormat(NamedTuple):
    path: str
    write: Callable[[ModelRequest, ModelSettings], Body]
    api: ModelApi
    turns_for: Callable[[Sequence[ToolResult]], list[WireTurn]]


def _given(**fields: Any) -> Body:
    """Some models refuse a setting even at its default, so what the user did not set is not sent."""
    return {key: value for key, value in fields.items() if value is not None and value not in ("", [], ())}


def _function(tool: Any) -> Body:
    return {"name": tool.name, "description": tool.description, "parameters": tool.schema}


def _write_chat(request: ModelRequest, settings: ModelSettings) -> Body:
    shape = {"name": "answer", "strict": True, "schema": request.schema}
    return _given(
        messages=request.with_system_turn(),
        tools=[{"type": "function", "function": _function(tool)} for tool in request.tools],
        response_format=request.schema and {"type": "json_schema", "json_schema": shape},
        temperature=settings.temperature,
        max_completion_tokens=settings.max_tokens,
    )


def _write_responses(request: ModelRequest, settings: ModelSettings) -> Body:
    shape = {"type": "json_schema", "name": "answer", "strict": True, "schema": request.schema}
    return _given(
        instructions=request.system,
        input=list(request.turns),
        tools=[{"type": "function", "strict": False, **_function(tool)} for tool in request.tools],
        text=request.schema and {"format": shape},
        temperature=settings.temperature,
        max_output_tokens=settings.max_tokens,
        store=False,
    )


def _write_messages(request: ModelRequest, settings: ModelSettings) -> Body:
    return _given(
        system=request.system,
        messages=list(request.turns),
        tools=[{"name": t.name, "description": t.description, "input_schema": t.schema} for t in request.tools],
        output_config=request.schema and {"format": {"type": "json_schema", "schema": request.schema}},
        temperature=settings.temperature,
        max_tokens=settings.max_tokens or _ANTHROPIC_MAX_TOKENS,
    )


def _write_converse(request: ModelRequest, settings: ModelSettings) -> Body:
    specs = [_given(name=t.name, description=t.description, inputSchema={"json": t.schema}) for t in request.tools]
    turns = [
        one | {"content": [{"text": one["content"]}]} if isinstance(one["content"], str) else one
        for one in request.turns
    ]
    systems = [{"text": request.system}] if request.system else []
    return _given(
        system=systems + [block for turn in turns if turn["role"] == "system" for block in turn["content"]],
        messages=[turn for turn in turns if turn["role"] != "system"],
        toolConfig={"tools": [{"toolSpec": spec} for spec in specs]} if specs else None,
        inferenceConfig=_given(temperature=settings.temperature, maxTokens=settings.max_tokens) or None,
    )


def check_options(settings: ModelSettings) -> None:
    for key, usual in {"n": 1, "stream": False, "background": False}.items():
        if (settings.options or {}).get(key) not in (None, usual):
            raise TruebarError(f"{settings.model} must give one whole reply to each request. Remove `options.{key}`.")


def with_options(body: Body, options: Body) -> Body:
    """The user's fields join Truebar's, so that `tools` adds to the suite's own."""
    joined = body | options
    for key in body.keys() & options.keys():
        if key == "tools" and isinstance(options[key], list):
            joined[key] = [*body[key], *options[key]]
        elif key != "response_format" and isinstance(body[key], dict) and isinstance(options[key], dict):
            joined[key] = with_options(body[key], options[key])
    return joined


def _chat_results(results: Sequence[ToolResult]) -> list[WireTurn]:
    return [{"role": "tool", "tool_call_id": one.request.id, "content": one.text} for one in results]


def _responses_results(results: Sequence[ToolResult]) -> list[WireTurn]:
    return [{"type": "function_call_output", "call_id": one.request.id, "output": one.text} for one in results]


def _messages_results(results: Sequence[ToolResult]) -> list[WireTurn]:
    blocks = [
        {"type": "tool_result", "tool_use_id": one.request.id, "content": one.text, "is_error": one.failed}
        for one in results
    ]
    return [{"role": "user", "content": blocks}] if blocks else []


def _converse_results(results: Sequence[ToolResult]) -> list[WireTurn]:
    blocks = [{"toolResult": {"toolUseId": one.request.id, "content": [{"text": one.text or '""'}]}} for one in results]
    return [{"role": "user", "content": blocks}] if blocks else []


WIRE_FORMATS = {
    "converse": WireFormat("converse", _write_converse, CONVERSE, _converse_results),
    "chat": WireFormat("/chat/completions", _write_chat, CHAT, _chat_results),
    "responses": WireFormat("/responses", _write_responses, RESPONSES, _responses_results),
    "messages": WireFormat("/v1/messages", _write_messages, MESSAGES, _messages_results),
}
