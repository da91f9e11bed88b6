"""The three wire formats: Chat Completions, Responses and Anthropic's Messages."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from truebar.llm.chat import ModelReply, ModelRequest, ToolRequest, ToolResult, WireTurn
from truebar.llm.prices import price_of
from truebar.types import ModelSettings, Usage

Body = dict[str, Any]
_ANTHROPIC_MAX_TOKENS = 4096


class WireFormat(NamedTuple):
    """`read` raises LookupError, TypeError or AttributeError on a body of another shape."""

    path: str
    write: Callable[[ModelRequest, ModelSettings], Body]
    read: Callable[[Body, ModelSettings], ModelReply]
    turns_for: Callable[[Sequence[ToolResult]], list[WireTurn]]


def _usage(body: Body, settings: ModelSettings, given: Any, made: Any, cache_read: Any, cache_write: Any = 0) -> Usage:
    given, made = (tokens if type(tokens) is int and tokens >= 0 else None for tokens in (given, made))
    usage = Usage(str(body.get("model") or settings.model.partition(":")[2]), input_tokens=given, output_tokens=made)
    if settings.price and given is not None and made is not None:
        usage.cost = (given * settings.price.input + made * settings.price.output) / 1e6
    else:
        usage.cost = price_of(usage.model, given, made, cache_read or 0, cache_write or 0)
    return usage


def _given(**fields: Any) -> Body:
    """Some models refuse a setting even at its default, so what the user did not set is not sent."""
    return {key: value for key, value in fields.items() if value is not None and value not in ("", [], ())}


def _function(tool: Any) -> Body:
    return {"name": tool.name, "description": tool.description, "parameters": tool.schema}


def _text(content: Any) -> str:
    if isinstance(content, list):
        return "".join(part.get("text") or part.get("refusal") or "" for part in content)
    return "" + (content or "")


def _write_chat(request: ModelRequest, settings: ModelSettings) -> Body:
    shape = {"name": "answer", "strict": True, "schema": request.schema}
    return _given(
        messages=request.with_system_turn(),
        tools=[{"type": "function", "function": _function(tool)} for tool in request.tools],
        response_format=request.schema and {"type": "json_schema", "json_schema": shape},
        temperature=settings.temperature,
        max_completion_tokens=settings.max_tokens,
    )


def _read_chat(body: Body, settings: ModelSettings) -> ModelReply:
    choice, used = body["choices"][0], body.get("usage") or {}
    message = choice["message"]
    asked = [(call.get("id") or "", call.get("function") or call["custom"]) for call in message.get("tool_calls") or ()]
    cached = (used.get("prompt_tokens_details") or {}).get("cached_tokens")
    return ModelReply(
        text=_text(message.get("content") or message.get("refusal")),
        usage=_usage(body, settings, used.get("prompt_tokens"), used.get("completion_tokens"), cached),
        turns=[{"role": "assistant", "content": ""} | _given(**message)],
        calls=[ToolRequest(call_id, call["name"], call.get("arguments", call.get("input"))) for call_id, call in asked],
        flaw=reason if (reason := choice.get("finish_reason")) in ("length", "content_filter") else "",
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


def _read_responses(body: Body, settings: ModelSettings) -> ModelReply:
    items, used = body["output"], body.get("usage") or {}
    cached = (used.get("input_tokens_details") or {}).get("cached_tokens")
    status = body.get("status") or "completed"
    return ModelReply(
        text="".join(_text(item["content"]) for item in items if item["type"] == "message"),
        usage=_usage(body, settings, used.get("input_tokens"), used.get("output_tokens"), cached),
        # Nothing is stored with the provider, so reasoning can go back only where it came encrypted.
        turns=[item for item in items if item["type"] != "reasoning" or item.get("encrypted_content")],
        calls=[ToolRequest(i["call_id"], i["name"], i["arguments"]) for i in items if i["type"] == "function_call"],
        flaw=(body.get("incomplete_details") or {}).get("reason") or ("" if status == "completed" else status),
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


def _read_messages(body: Body, settings: ModelSettings) -> ModelReply:
    blocks, used, reason = body["content"], body.get("usage") or {}, body.get("stop_reason")
    read, written = used.get("cache_read_input_tokens") or 0, used.get("cache_creation_input_tokens") or 0
    given = used["input_tokens"] + read + written if "input_tokens" in used else None
    return ModelReply(
        text="".join(block["text"] for block in blocks if block["type"] == "text"),
        usage=_usage(body, settings, given, used.get("output_tokens"), read, written),
        turns=[{"role": "assistant", "content": blocks}],
        calls=[ToolRequest(b["id"], b["name"], b["input"]) for b in blocks if b["type"] == "tool_use"],
        # New reasons appear from time to time, and an unknown one is not taken for a whole reply.
        flaw="" if reason in (None, "end_turn", "stop_sequence", "tool_use", "pause_turn") else str(reason),
        paused=reason == "pause_turn",
    )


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


WIRE_FORMATS = {
    "chat": WireFormat("/chat/completions", _write_chat, _read_chat, _chat_results),
    "responses": WireFormat("/responses", _write_responses, _read_responses, _responses_results),
    "messages": WireFormat("/v1/messages", _write_messages, _read_messages, _messages_results),
}
