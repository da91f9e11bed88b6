"""Anthropic's Messages."""

from truebar.llm.wire.base import (
    UNFINISHED,
    Body,
    Completion,
    ModelApi,
    Prompt,
    flaw_of,
    forced_tool,
    input_tokens,
    prompt_of,
    tool_spec,
    usage_of,
)
from truebar.llm.wire.messages import read_message

# New reasons appear from time to time, and an unknown one is not taken for a whole reply.
_WHOLE = ("end_turn", "stop_sequence", "pause_turn")
_DELTA_KEYS = {"text_delta": "text", "thinking_delta": "thinking", "input_json_delta": "partial_json"}
_NOTES = ("signature_delta", "citations_delta", "compaction_delta")
_EVENTS = (
    "message_start",
    "message_delta",
    "message_stop",
    "content_block_start",
    "content_block_stop",
    "ping",
    "error",
)


def _read_prompt(body: Body) -> Prompt:
    tools = [tool_spec(tool) for tool in body.get("tools") or ()]
    forced = forced_tool(body.get("tool_choice"), tools)
    servers = tuple(str(server.get("url")) for server in body.get("mcp_servers") or ())
    return prompt_of(body.get("model"), body.get("system"), body["messages"], tools, forced=forced, servers=servers)


def _read_reply(body: Body) -> Completion:
    used, reason = body.get("usage") or {}, body.get("stop_reason")
    read, written = used.get("cache_read_input_tokens") or 0, used.get("cache_creation_input_tokens") or 0
    given = input_tokens(used.get("input_tokens"), read, written)
    if not isinstance(body["content"], list | str):
        raise TypeError("`content` is not a list of blocks")
    turn = {"role": "assistant", "content": body["content"]}
    messages = read_message(turn)
    return Completion(
        messages=messages,
        usage=usage_of(body.get("model"), given, used.get("output_tokens"), read, written),
        flaw="error" if body.get("error") else flaw_of(reason, _WHOLE, messages),
        turns=[turn],
        paused=reason == "pause_turn",
    )


def _join(events: list[Body]) -> Body:
    body: Body = {}
    usage: Body = {}
    blocks: dict[int, Body] = {}
    for event in events:
        match event.get("type"):
            case "message_start":
                body = event["message"]
                usage |= body.get("usage") or {}
            case "content_block_start":
                blocks[event["index"]] = dict(event["content_block"])
            case "content_block_delta" if key := _DELTA_KEYS.get(event["delta"].get("type")):
                block = blocks[event["index"]]
                block[key] = block.get(key, "") + event["delta"][key]
            case "error":
                body = body | {"error": event}
            case "message_stop":
                body = body | {"stop_reason": body.get("stop_reason") or "end_turn"}
            case "message_delta":
                body = body | event["delta"]
                usage |= {key: value for key, value in (event.get("usage") or {}).items() if value is not None}
    for block in blocks.values():
        if block.get("partial_json"):
            block["input"] = block.pop("partial_json")
    content = [*(body.get("content") or ()), *blocks.values()]
    return body | {"content": content, "usage": usage, "stop_reason": body.get("stop_reason") or UNFINISHED}


def _knows(event: Body) -> bool:
    if event.get("type") == "content_block_delta":
        return event["delta"].get("type") in (*_DELTA_KEYS, *_NOTES)
    return event.get("type") in _EVENTS


MESSAGES = ModelApi(_read_prompt, _read_reply, _join, _knows, "anthropic")
