"""Bedrock's Converse."""

from truebar.llm.wire.base import Body, Completion, ModelApi, Prompt, forced_tool, prompt_of, tool_spec, usage_of
from truebar.llm.wire.messages import read_message


def _read_prompt(body: Body) -> Prompt:
    config = body.get("toolConfig") or {}
    specs = [tool["toolSpec"] for tool in config.get("tools") or () if "toolSpec" in tool]
    tools = [tool_spec(spec | {"parameters": (spec.get("inputSchema") or {}).get("json")}) for spec in specs]
    choice = config.get("toolChoice") or {}
    forced = forced_tool(choice.get("tool") or next(iter(choice), None), tools)
    return prompt_of(None, body.get("system"), body["messages"], tools, forced=forced)


def _read_reply(body: Body) -> Completion:
    used, reason = body.get("usage") or {}, body.get("stopReason")
    read, written = used.get("cacheReadInputTokens") or 0, used.get("cacheWriteInputTokens") or 0
    given = used["inputTokens"] + read + written if "inputTokens" in used else None
    return Completion(
        messages=read_message(body["output"]["message"]),
        usage=usage_of(None, given, used.get("outputTokens"), read, written),
        flaw="" if reason in (None, "end_turn", "tool_use", "stop_sequence") else str(reason),
        turns=[body["output"]["message"]],
    )


def _join(events: list[Body]) -> Body:
    body: Body = {}
    blocks: dict[int, Body] = {}
    for event in events:
        body |= {key: event[key] for key in ("stopReason", "usage") if key in event}
        if "contentBlockIndex" not in event:
            continue
        block, delta = blocks.setdefault(event["contentBlockIndex"], {}), event.get("delta") or {}
        if use := (event.get("start") or {}).get("toolUse"):
            block["toolUse"] = use | {"input": ""}
        if "toolUse" in delta:
            block["toolUse"]["input"] += delta["toolUse"]["input"]
        elif "text" in delta:
            block["text"] = block.get("text", "") + delta["text"]
        elif thought := (delta.get("reasoningContent") or {}).get("text"):
            block |= {"type": "thinking", "thinking": block.get("thinking", "") + thought}
    return body | {"output": {"message": {"role": "assistant", "content": list(blocks.values())}}}


CONVERSE = ModelApi(_read_prompt, _read_reply, _join)
