"""The messages and the tool calls in a span, by each convention that emitters follow."""

import ast
import re
from contextlib import suppress
from typing import Any, NamedTuple

from msgspec import UNSET

from truebar.importers.spans import Span
from truebar.importers.unknown import unread, unread_blocks
from truebar.llm.wire.messages import read_message, text_of
from truebar.types import ModelMessage, ToolRequest
from truebar.values import NOT_JSON, as_text, json_in, plain

_ARGUMENTS = ("gen_ai.tool.call.arguments", "gcp.vertex.agent.tool_call_args", "tool_arguments", "input.value")
_RESULTS = ("gen_ai.tool.call.result", "gcp.vertex.agent.tool_response", "tool_response", "output.value")
_FLAT = {
    "input": re.compile(r"(?:gen_ai\.prompt|llm\.input_messages)\.(\d+)\.(?:message\.)?(.+)"),
    "output": re.compile(r"(?:gen_ai\.completion|llm\.output_messages)\.(\d+)\.(?:message\.)?(.+)"),
}
_EVENT_ROLES = {f"gen_ai.{role}.message": role for role in ("system", "user", "assistant", "tool")}
_KINDS = ("gen_ai.operation.name", "openinference.span.kind")
_ASKS_A_MODEL = ("chat", "generate_content", "text_completion", "LLM")
_KNOWN_KINDS = {
    *_ASKS_A_MODEL,
    *("invoke_agent", "create_agent", "invoke_workflow", "execute_event_loop_cycle", "embeddings", "retrieval"),
    *("AGENT", "CHAIN", "PROMPT", "EMBEDDING", "RETRIEVER", "RERANKER", "GUARDRAIL", "EVALUATOR", "UNKNOWN", None),
}
_PARTS = ("text", "reasoning", "thinking", "blob", "uri", "file", "binary", "image-url")
_FINISH_KEY = re.compile(r"gen_ai\.response\.finish_reasons?|gen_ai\.completion\.0\.finish_reason|llm\.finish_reason")


class Said(NamedTuple):
    """A span that is no tool's, with the messages in it and the reasons for which its reply stopped."""

    span: Span
    sent: list[ModelMessage]
    reply: list[ModelMessage]
    endings: list[str]
    unread: set[str]

    @property
    def asks_a_model(self) -> bool:
        is_older = self.span.get("llm.request.type") == "chat" or self.is_adks
        return is_older or self.span.get(*_KINDS) in _ASKS_A_MODEL

    @property
    def is_adks(self) -> bool:
        return self.span.get("gcp.vertex.agent.llm_response") is not None

    @property
    def stopped_for_a_tool(self) -> bool:
        return any("tool" in reason or "function" in reason for reason in self.endings)

    @property
    def shows_any_calls(self) -> bool:
        """Whether a call in the reply would show. Gemini says `stop` after one too, but ADK has a span for each."""
        is_gemini = "gemini" in str(self.span.get("gen_ai.request.model", "llm.model_name")).lower()
        has_content = any(message.text or message.calls for message in self.reply)
        return has_content or (bool(self.endings) and (self.is_adks or not is_gemini))


def said_in(span: Span) -> Said:
    kind = span.get(*_KINDS)
    unknown = set() if kind in _KNOWN_KINDS else {f"spans of the kind `{kind}`"}
    sent, reply = (_messages_in(span, side, unknown) for side in ("input", "output"))
    return Said(span, sent, reply, _endings(span), unknown)


def _endings(span: Span) -> list[str]:
    holders = [fields for name, fields in span.events if name == "gen_ai.choice"]
    holders += (data_in(span.get("gen_ai.output.messages")) or [])[-1:]
    for body in map(data_in, (span.get("gcp.vertex.agent.llm_response"), span.get("output.value"))):
        if isinstance(body, dict) and span.get(*_KINDS) in (None, *_ASKS_A_MODEL):
            holders += (body.get("choices") or [body])[:1]
    found = [data_in(value) for key, value in span.attributes.items() if _FINISH_KEY.fullmatch(key)]
    found += [holder.get("finish_reason") or holder.get("stop_reason") for holder in holders]
    return [str(one).lower() for value in found if value for one in (value if isinstance(value, list) else [value])]


def data_in(recorded: Any) -> Any:
    """An attribute can hold data only as JSON text."""
    return data if isinstance(recorded, str) and (data := json_in(recorded)) is not UNSET else recorded


def tool_name(span: Span) -> str:
    """Empty if it is not the span of a tool."""
    kinds = {str(span.attributes[key]).lower() for key in _KINDS if span.get(key)}
    if not (kinds & {"execute_tool", "tool"} if kinds else span.get("gen_ai.tool.name")):
        return ""
    return str(span.get("gen_ai.tool.name", "tool.name") or span.name.removeprefix("execute_tool "))


def tool_arguments(span: Span) -> dict[str, Any] | None:
    """None where the trace did not record them."""
    if span.get("gcp.vertex.agent.tool_call_args") == span.get("gcp.vertex.agent.tool_response") == "{}":
        return as_arguments(span.get("gen_ai.tool.call.arguments"))  # ADK writes both so when it is to record neither
    in_event = next((fields.get("content") for name, fields in span.events if name == "gen_ai.tool.message"), None)
    asked = [call.arguments for message in _from_parts(span, "input", set()) for call in message.calls]
    found = as_arguments(next((one for one in (span.get(*_ARGUMENTS), in_event, *asked) if one is not None), None))
    if found is None or not {"args", "kwargs"} <= found.keys() <= {"args", "kwargs", "sanitize_inputs_outputs"}:
        return found
    # smolagents records the Python call, and the tool's parameters beside it.
    parameters, positional = data_in(span.get("tool.parameters")) or {}, found["args"]
    if len(positional) == 1 and isinstance(positional[0], dict) and positional[0].keys() <= parameters.keys():
        return positional[0]
    is_named = len(positional) <= len(parameters)
    return dict(zip(parameters, positional, strict=False)) | found["kwargs"] if is_named else None


def as_arguments(recorded: Any) -> dict[str, Any] | None:
    """LangChain's are written as Python, and are parsed, never run."""
    data = data_in(recorded)
    if isinstance(data, str):
        with suppress(SyntaxError, MemoryError, *NOT_JSON):
            data = plain(ast.literal_eval(data))
    return data if isinstance(data, dict) else None


def tool_result(span: Span) -> Any:
    in_event = next((fields.get("message") for name, fields in span.events if name == "gen_ai.choice"), None)
    told = [message.text for message in _from_parts(span, "output", set()) if message.role == "tool"]
    result = next((one for one in (span.get(*_RESULTS), in_event, *told) if one is not None), None)
    blocks = data_in(result)
    is_blocks = isinstance(blocks, list) and blocks and all(one in ({"text"}, {"json"}) for one in map(_keys, blocks))
    return text_of(blocks) if is_blocks else result


def _keys(value: Any) -> set[str]:
    return set(value) if isinstance(value, dict) else set()


def _messages_in(span: Span, side: str, unknown: set[str]) -> list[ModelMessage]:
    """`side` is input or output. What is left out is added to `unknown`."""
    found = _from_parts(span, side, unknown) or _from_flat_keys(span, side) or _from_events(span, side, unknown)
    return found or _from_adk(span, side, unknown)


def _message(role: Any, text: Any, calls: list[Any], answers: Any = None) -> ModelMessage:
    requests = tuple(
        ToolRequest(str(one.get("id") or ""), one.get("name") or "", one.get("arguments")) for one in calls
    )
    speaker: Any = "tool" if answers else role if role in ("system", "user") else "assistant"
    return ModelMessage(speaker, None if text is None else as_text(text), requests, answers=str(answers or ""))


def _from_parts(span: Span, side: str, unknown: set[str]) -> list[ModelMessage]:
    messages = []
    for message in data_in(span.get(f"gen_ai.{side}.messages")) or ():
        if "parts" not in message:  # as the provider's own API has it
            unknown |= unread_blocks(message.get("content"))
            messages += read_message(message)
            continue
        parts = message["parts"] or ()
        kinds = {part["type"] for part in parts if not part["type"].endswith(("tool_call", "tool_call_response"))}
        unknown |= {unread(kind, "the message part") for kind in kinds if kind not in _PARTS}
        results = [part for part in parts if part["type"].endswith("tool_call_response")]
        messages += [_message("tool", one.get("response", one.get("result")), [], one.get("id")) for one in results]
        text = "".join(as_text(part.get("content", "")) for part in parts if part["type"] == "text")
        calls = [part for part in parts if part["type"].endswith("tool_call")]
        messages += [_message(message["role"], text, calls)] if text or calls or not results else []
    return messages


def _from_flat_keys(span: Span, side: str) -> list[ModelMessage]:
    fields: dict[int, dict[str, Any]] = {}
    for key, value in span.attributes.items():
        if found := _FLAT[side].match(key):
            message = fields.setdefault(int(found[1]), {"content": "", "calls": {}})
            if call := re.match(r"tool_calls\.(\d+)\..*?(id|name|arguments)$", found[2]):
                message["calls"].setdefault(call[1], {})[call[2]] = value
            elif call := re.match(r"function_call[._](name|arguments)", found[2]):
                message["calls"].setdefault("", {})[call[1]] = value
            elif found[2] == "content" or found[2].endswith("message_content.text"):
                message["content"] += as_text(value)
            else:
                message[found[2]] = value
    ordered = (message for _, message in sorted(fields.items()))
    return [_message(m.get("role"), m["content"], list(m["calls"].values()), m.get("tool_call_id")) for m in ordered]


def _from_events(span: Span, side: str, unknown: set[str]) -> list[ModelMessage]:
    messages = []
    for name, fields in span.events:
        if role := _EVENT_ROLES.get(name) if side == "input" else "assistant" if name == "gen_ai.choice" else None:
            written = fields.get("content", fields.get("message"))
            data = data_in(written)
            if isinstance(data, dict) and data.keys() & {"content", "tool_calls"}:
                messages += read_message(data | {"role": role, "tool_call_id": fields.get("id")})
            elif isinstance(data, list) and data and all(isinstance(block, dict) for block in data):
                unknown |= unread_blocks(data)
                messages += read_message({"role": "user" if role == "tool" else role, "content": data})
            elif written is not None:
                messages.append(_message(role, written, [], fields.get("id") if role == "tool" else None))
    return messages


def _from_adk(span: Span, side: str, unknown: set[str]) -> list[ModelMessage]:
    body = data_in(span.get(f"gcp.vertex.agent.llm_{'request' if side == 'input' else 'response'}")) or {}
    contents = list(filter(None, body.get("contents") or [body.get("content")]))
    unknown.update(*(unread_blocks(content.get("parts")) for content in contents))
    return [message for content in contents for message in read_message(content)]
