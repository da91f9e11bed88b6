"""Bedrock's Converse."""

from truebar.llm.wire.base import (
    UNFINISHED,
    Body,
    Completion,
    ModelApi,
    Prompt,
    flaw_of,
    forced_tool,
    has_any,
    input_tokens,
    prompt_of,
    tool_spec,
    usage_of,
)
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
    given = input_tokens(used.get("inputTokens"), read, written)
    turn = {"role": "assistant", "content": body["output"]["message"]["content"]}
    messages = read_message(turn)
    return Completion(
        messages=messages,
        usage=usage_of(None, given, used.get("outputTokens"), read, written),
        flaw="error" if body.get("error") else flaw_of(reason, ("end_turn", "stop_sequence"), messages),
        turns=[turn],
    )


def _join(events: list[Body]) -> Body:
    body: Body = {"stopReason": UNFINISHED}
    blocks: dict[int, Body] = {}
    for event in events:
        body |= {key: event[key] for key in ("stopReason", "usage", "serviceTier", "error") if key in event}
        if "contentBlockIndex" not in event:
            continue
        block, delta = blocks.setdefault(event["contentBlockIndex"], {}), event.get("delta") or {}
        block |= event.get("start") or {}
        if "toolUse" in block:
            block["toolUse"] = {"input": ""} | block["toolUse"]
        if "toolUse" in delta:
            block["toolUse"]["input"] += delta["toolUse"]["input"]
        elif "text" in delta:
            block["text"] = block.get("text", "") + delta["text"]
        elif "reasoningContent" in delta:
            thought = delta["reasoningContent"].get("text") or ""
            block |= {"type": "thinking", "thinking": block.get("thinking", "") + thought}
        elif "toolResult" in delta:
            block["toolResult"].setdefault("content", []).extend(delta["toolResult"])
        elif "citation" not in delta:
            block |= delta
    return body | {"output": {"message": {"role": "assistant", "content": list(blocks.values())}}}


CONVERSE = ModelApi(
    _read_prompt, _read_reply, _join, has_any("role", "contentBlockIndex", "stopReason", "usage", "error")
)
