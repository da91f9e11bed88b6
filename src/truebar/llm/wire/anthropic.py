"""Anthropic's Messages."""

from truebar.llm.wire.base import Body, Completion, ModelApi, Prompt, forced_tool, prompt_of, tool_spec, usage_of
from truebar.llm.wire.messages import read_message

# New reasons appear from time to time, and an unknown one is not taken for a whole reply.
_WHOLE = (None, "end_turn", "stop_sequence", "tool_use", "pause_turn")
_DELTA_KEYS = {"text_delta": "text", "thinking_delta": "thinking", "input_json_delta": "partial_json"}


def _read_prompt(body: Body) -> Prompt:
    tools = [tool_spec(tool) for tool in body.get("tools") or ()]
    forced = forced_tool(body.get("tool_choice"), tools)
    servers = tuple(str(server.get("url")) for server in body.get("mcp_servers") or ())
    return prompt_of(body.get("model"), body.get("system"), body["messages"], tools, forced=forced, servers=servers)


def _read_reply(body: Body) -> Completion:
    used, reason = body.get("usage") or {}, body.get("stop_reason")
    read, written = used.get("cache_read_input_tokens") or 0, used.get("cache_creation_input_tokens") or 0
    given = used["input_tokens"] + read + written if "input_tokens" in used else None
    turn = {"role": "assistant", "content": list(body["content"])}
    return Completion(
        messages=read_message(turn),
        usage=usage_of(body.get("model"), given, used.get("output_tokens"), read, written),
        flaw="" if reason in _WHOLE else str(reason),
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
            case "message_delta":
                body = body | event["delta"]
                usage |= {key: value for key, value in (event.get("usage") or {}).items() if value is not None}
    for block in blocks.values():
        if block.get("partial_json"):
            block["input"] = block.pop("partial_json")
    return body | {"content": list(blocks.values()), "usage": usage}


MESSAGES = ModelApi(_read_prompt, _read_reply, _join, "anthropic")
