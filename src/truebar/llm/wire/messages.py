"""One message, in the form of OpenAI, Anthropic, Gemini, Bedrock or Ollama. Their keys do not overlap."""

import re
from typing import Any, Literal

from truebar.lazy_regex import lazy_regex
from truebar.types import ModelMessage, ToolRequest
from truebar.values import as_text, digest, json_in, split_reasoning

_SPEAKERS: dict[str, Literal["system", "user", "assistant"]] = {
    "system": "system",
    "developer": "system",
    "user": "user",
    "assistant": "assistant",
    "model": "assistant",
}
_MEDIA = (
    *("image_url", "image", "source", "file", "input_audio", "audio", "video", "document"),
    *("inlineData", "inline_data", "fileData", "file_data"),
)
_THOUGHTS = ("thinking", "reasoning", "reasoning_text")
# Blocks and items that keep the provider's books, and hold neither an answer nor a call.
_BOOKKEEPING = {
    *("redacted_thinking", "compaction", "container_upload", "fallback", "mcp_tool_listing", "reference"),
    *("cachePoint", "toolAddition", "toolRemoval", "thoughtSignature", "thought_signature", "thought"),
    *("mcp_list_tools", "item_reference", "additional_tools", "tool_search_output", "configuration_update"),
    *("reasoning_deadline", "current_time_reminder"),
}
_CALL_NAME = lazy_regex(r"(tool|function).?(call|use|invocation)", re.IGNORECASE)
UNREAD = "not read: "


class UnknownMessageError(ValueError):
    """A message whose role or type is not known. It may hide a call."""


def may_hide_a_call(data: Any) -> bool:
    """For a part of a reply whose form is not known."""
    if isinstance(data, list):
        return any(map(may_hide_a_call, data))
    if not isinstance(data, dict):
        return False
    names = [str(data.get("type")), *(key for key, value in data.items() if value and isinstance(value, dict | list))]
    has_arguments = "name" in data and any(key in data for key in ("arguments", "args", "input"))
    return has_arguments or any(map(_CALL_NAME.search, names)) or any(map(may_hide_a_call, data.values()))


def unread(part: Any) -> str:
    """How a part of an unknown form is listed among a message's `media`. One that may be a call is refused."""
    kind = str(part.get("type") or next(iter(part), "{}")) if isinstance(part, dict) else type(part).__name__
    if may_hide_a_call(part):
        raise UnknownMessageError(kind)
    return UNREAD + kind


def read_message(item: dict[str, Any]) -> list[ModelMessage]:
    """A message that holds the results of calls gives one for each."""
    role, kind = item.get("role"), item.get("type") or ""
    if role in ("tool", "function") and "parts" not in item:
        content = item.get("content")
        text = None if content is None else _result_text(content)
        name = item.get("name") or item.get("tool_name") or ""
        failed = _is_marked_failed(item)
        return [ModelMessage("tool", text, answers=_id(item.get("tool_call_id")), tool=str(name), failed=failed)]
    if role is None and kind:
        return _read_item(kind, item)
    if role in _SPEAKERS or "parts" in item:
        return _read_turn(_SPEAKERS.get(str(role), "user"), item)
    raise UnknownMessageError(role)


def text_of(content: Any, separator: str = "\n") -> str:
    if isinstance(content, dict) and "parts" in content:
        content = content["parts"]
    if isinstance(content, list):
        return separator.join(text for part in content if (text := _text_in(part)) is not None)
    return "" if content is None else as_text(content)


def _text_in(part: Any) -> str | None:
    if not isinstance(part, dict):
        return part if isinstance(part, str) else None
    if "json" in part:
        return as_text(part["json"])
    if cited := part.get("citationsContent"):
        return text_of(cited.get("content"), "")
    text = None if part.get("thought") else part.get("text") or part.get("refusal")
    return text if isinstance(text, str) else None


def _result_text(content: Any) -> str:
    """A result may be a list of data, and not of blocks."""
    parts = content if isinstance(content, list) else ()
    has_blocks = any(isinstance(part, dict) and part.keys() & {"text", *_MEDIA} for part in parts)
    return text_of(content) or (as_text(content) if parts and not has_blocks else "")


def _is_marked_failed(result: dict[str, Any]) -> bool:
    return result.get("status") in ("error", "failed") or any(map(result.get, ("is_error", "isError", "error")))


def _id(value: Any) -> str:
    return "" if value is None else str(value)


def _request(call_id: Any, name: Any, arguments: Any) -> ToolRequest:
    if isinstance(arguments, str):
        data = json_in(arguments) if arguments.strip() else {}
        arguments = data if isinstance(data, dict) else arguments
    return ToolRequest(_id(call_id), name if isinstance(name, str) else "", arguments)


def _read_item(kind: str, item: dict[str, Any]) -> list[ModelMessage]:
    """An item of OpenAI's Responses."""
    call_id = _id(item.get("call_id") or item.get("id"))
    if kind == "reasoning":
        return [ModelMessage("assistant", reasoning=text_of(item.get("content") or item.get("summary")))]
    if kind.endswith("_call_output"):
        return [ModelMessage("tool", text_of(item.get("output")), answers=call_id)]
    if kind in _BOOKKEEPING:
        return []
    if not kind.endswith("_call") and kind != "mcp_approval_request":
        raise UnknownMessageError(kind)
    arguments = item.get("arguments", item.get("input", item.get("action", item.get("operation"))))
    name = item.get("name") if kind in ("function_call", "custom_tool_call") else item.get("name") or kind[:-5]
    messages = [ModelMessage("assistant", calls=(_request(call_id, name, arguments),))]
    if not item.get("call_id") and kind != "function_call" and item.get("status") in ("completed", "failed"):
        failed = item["status"] == "failed" or bool(item.get("error"))  # the provider ran it itself
        result = text_of(item.get("error") or item.get("output") or item["status"])
        messages.append(ModelMessage("tool", result, answers=call_id, failed=failed))
    return messages


def _read_turn(role: Literal["system", "user", "assistant"], item: dict[str, Any]) -> list[ModelMessage]:
    content = item.get("content", item.get("parts"))
    said = [part for part in content if not _is_thought(part)] if isinstance(content, list) else content
    text = text_of(said, "" if role == "assistant" else "\n") or text_of(item.get("refusal"))
    if isinstance(audio := item.get("audio"), dict):
        text = text or text_of(audio.get("transcript"))
    turn = ModelMessage(role, text)
    if item.get("phase") not in (None, "commentary", "final_answer"):
        turn.media += (f"{UNREAD}phase {item['phase']}",)
    if item.get("phase") == "commentary":  # what it says while it works is not its answer
        turn.text, turn.reasoning = "", text
    elif role == "assistant":
        turn.reasoning, turn.text = split_reasoning(text)
    results = []
    for block in content if isinstance(content, list) else ():
        if not isinstance(block, dict | str | None):
            turn.media += (unread(block),)
        elif isinstance(block, dict) and (result := _read_block(block, turn)):
            results.append(result)
    for call in item.get("tool_calls") or ():
        function = call.get("function") or call.get("custom") or call
        arguments = function.get("arguments", function.get("input", function.get("args")))
        turn.calls += (_request(call.get("id"), function.get("name"), arguments),)
    if function := item.get("function_call"):
        turn.calls += (_request(None, function.get("name"), function.get("arguments")),)
    turn.reasoning += text_of(item.get("reasoning_content") or item.get("reasoning") or item.get("thinking"))
    if images := item.get("images"):
        turn.media += tuple(map(_describe_media, images))
    if results and not (turn.text or turn.calls or turn.media):
        return results
    # A user's turn carries the results of the calls before it. The provider's own calls come before their results.
    return [turn, *results] if role == "assistant" else [*results, turn]


def _read_block(block: dict[str, Any], turn: ModelMessage) -> ModelMessage | None:
    """Adds the block to the turn, or gives it as the result of a call."""
    kind = block.get("type") or ""
    if kind.endswith("tool_use"):
        turn.calls += (_request(block.get("id"), block.get("name"), block.get("input")),)
    elif kind.endswith("tool_result"):
        answers = _id(block.get("tool_use_id"))
        return ModelMessage(
            "tool", _result_text(block.get("content")), answers=answers, failed=_is_marked_failed(block)
        )
    elif use := block.get("toolUse"):
        turn.calls += (_request(use.get("toolUseId"), use.get("name"), use.get("input")),)
    elif result := block.get("toolResult"):
        failed = result.get("status") == "error"
        return ModelMessage("tool", text_of(result.get("content")), answers=_id(result.get("toolUseId")), failed=failed)
    elif call := block.get("functionCall") or block.get("function_call"):
        turn.calls += (_request(call.get("id"), call.get("name"), call.get("args") or {}),)
    elif result := block.get("functionResponse") or block.get("function_response"):
        text = as_text(result.get("response"))
        return ModelMessage("tool", text, answers=_id(result.get("id")), tool=str(result.get("name") or ""))
    elif _is_thought(block):
        turn.reasoning += text_of(block.get("thinking") or block.get("reasoning") or block.get("text"))
    elif thought := block.get("reasoningContent"):
        turn.reasoning += str((thought.get("reasoningText") or {}).get("text") or "")
    elif key := next((key for key in _MEDIA if block.get(key) is not None), None):
        turn.media += (_describe_media(block[key]),)
    elif not _is_text_or_bookkeeping(block):
        turn.media += (unread(block),)
    return None


def _is_thought(part: Any) -> bool:
    return isinstance(part, dict) and bool(part.get("type") in _THOUGHTS or part.get("thought"))


def _is_text_or_bookkeeping(block: dict[str, Any]) -> bool:
    keys = {key for key, value in block.items() if value is not None}
    if _CALL_NAME.search(str(block.get("type") or keys)):
        return False
    if keys & {"json", "citationsContent"} or any(isinstance(block.get(key), str) for key in ("text", "refusal")):
        return True
    return block.get("type") in _BOOKKEEPING or keys <= _BOOKKEEPING or (block.get("type") == "text" and len(keys) == 1)


def _describe_media(media: Any) -> str:
    if isinstance(media, dict) and "url" in media:
        media = media["url"]
    text = as_text(media)
    if text.startswith("http") and len(text) < 500:
        return text
    return f"{len(text):,} characters of data, {digest(text)}"
