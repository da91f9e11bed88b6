"""What becomes of a part of a message that no reader knows: it is refused if it may matter, and else listed."""

import re
from collections.abc import Collection, Sequence
from typing import Any

from truebar.errors import TruebarError
from truebar.types import Message

_LIKE_A_CALL = re.compile(r"tool|function|call|invocation|(?<![a-z])action", re.IGNORECASE)
_CALLS_INSIDE = re.compile(r"(tool|function)_?(calls?|use)", re.IGNORECASE)
_LIKE_A_REPLY = re.compile(r"(reply|response|answer|completion|output|assistant)(_?(text|message))?$", re.IGNORECASE)
_WORDS_AND_CALLS = ("content", "parts", "refusal", "tool_calls", "function_call", "images")
_MESSAGE_KEYS = {
    *_WORDS_AND_CALLS,
    *("role", "type", "id", "name", "phase", "status", "finish_reason", "stop_reason", "stop_sequence", "model"),
    *("tool_call_id", "tool_name", "is_error", "isError", "error", "reasoning", "reasoning_content", "thinking"),
}
# The wire reader knows a block by one of these keys.
_BLOCK_KEYS = {
    *("text", "json", "refusal", "thinking", "reasoning", "reasoningContent", "toolUse", "toolResult"),
    *("functionCall", "function_call", "functionResponse", "function_response"),
    *("image_url", "image", "source", "file", "input_audio", "inlineData", "fileData", "document", "file_data"),
}


def may_hide_a_call(what: str) -> TruebarError:
    return TruebarError(f"Truebar does not know {what}, which may hide a call. Save it in a form that Truebar reads.")


def unknown_keys(data: dict[str, Any], known: Collection[str]) -> list[str]:
    """Those that hold something."""
    return [key for key, value in data.items() if key not in known and value not in (None, "", [], {})]


def unread_keys(data: dict[str, Any], known: Collection[str], kind: str = "the message key") -> set[str]:
    """An id or a count is no call, whatever its name."""
    found = set()
    for key in unknown_keys(data, known):
        value = data[key]
        names_calls = isinstance(value, dict) and any(map(_CALLS_INSIDE.fullmatch, unknown_keys(value, ())))
        if names_calls or _holds_calls(value):
            raise may_hide_a_call(f"{kind} `{key}`")
        found.add(unread(key, kind) if isinstance(value, dict | list) else f"{kind} `{key}`")
    return found


def _holds_calls(value: Any) -> bool:
    """At any depth, as in a sub-agent's messages."""
    if isinstance(value, list):
        return any(map(_holds_calls, value))
    if not isinstance(value, dict):
        return False
    if value.get("type") in ("tool_use", "function_call"):
        return True
    inner = ((key, part) for key, part in value.items() if part and isinstance(part, dict | list))
    return any(_CALLS_INSIDE.fullmatch(str(key)) or _holds_calls(part) for key, part in inner)


def refuse_unread_reply(record: dict[str, Any], known: Collection[str], messages: Sequence[Message]) -> None:
    """Where the messages end with the user's, the agent's answer may stand beside them."""
    if not messages or messages[-1].role != "user":
        return
    for key in unknown_keys(record, known):
        if _LIKE_A_REPLY.search(str(key)) and not isinstance(record[key], int | float):
            raise TruebarError(f"the key `{key}` may hold the last reply, and is not read. Put that in `messages`.")


def unread_blocks(content: Any) -> set[str]:
    found = set()
    for block in content if isinstance(content, list) else ():
        if not _is_read(block):
            kind = (block.get("type") or ", ".join(block)) if isinstance(block, dict) else type(block).__name__
            found.add(unread(str(kind), "the content block"))
    return found


def unread_in_message(message: dict[str, Any]) -> set[str]:
    """For a message that has a role."""
    found = set() if message.keys() <= _MESSAGE_KEYS else unread_keys(message, _MESSAGE_KEYS)
    if message.get("role") in ("tool", "function"):
        return found
    content = message.get("content", message.get("parts")) or ()
    blocks = unread_blocks(content)
    is_all_unread = blocks and not any(map(_is_read, content))
    if is_all_unread or (found and message.keys().isdisjoint(_WORDS_AND_CALLS)):
        what = " and ".join(sorted(blocks or found))
        raise TruebarError(f"a message has nothing but {what}, which Truebar does not know. Put its text in `content`.")
    return found | blocks


def unread(name: str, kind: str) -> str:
    """How an unknown thing is listed."""
    if _LIKE_A_CALL.search(name):
        raise may_hide_a_call(f"{kind} `{name}`")
    return f"{kind} `{name}`"


def _is_read(block: Any) -> bool:
    if not isinstance(block, dict):
        return isinstance(block, str)
    kind = str(block.get("type") or "")
    if _LIKE_A_CALL.search(kind):
        return kind.endswith(("tool_use", "tool_result"))
    is_text = isinstance(block.get("text", ""), str | None)
    return kind == "redacted_thinking" or (is_text and not _BLOCK_KEYS.isdisjoint(block))
