"""Gemini's generateContent, on Google's API and on Vertex."""

from truebar.llm.wire.base import (
    UNFINISHED,
    Body,
    Completion,
    ModelApi,
    Prompt,
    flaw_of,
    has_any,
    prompt_of,
    tool_spec,
    usage_of,
)
from truebar.llm.wire.messages import read_message
from truebar.types import ToolSpec

_WHOLE = ("stop", "1")  # Google's older clients ask for enums as numbers


def _read_prompt(body: Body) -> Prompt:
    tools: list[ToolSpec] = []
    for group in body.get("tools") or ():
        tools += map(tool_spec, group.get("functionDeclarations") or group.get("function_declarations") or ())
    system = body.get("systemInstruction") or body.get("system_instruction")
    contents = body["contents"]
    return prompt_of(None, system, contents if isinstance(contents, list) else [contents], tools)


def _read_reply(body: Body) -> Completion:
    used = body.get("usageMetadata") or {}
    thoughts = used.get("thoughtsTokenCount") or 0
    made = (used.get("candidatesTokenCount") or 0) + thoughts if used else None
    cached = used.get("cachedContentTokenCount")
    usage = usage_of(body.get("modelVersion"), used.get("promptTokenCount"), made, cached, reasoning=thoughts)
    if not body.get("candidates"):
        return Completion([], usage, str(body["promptFeedback"]["blockReason"]))
    messages = [message for one in body["candidates"] for message in read_message(_turn_of(one))]
    flaws = (flaw_of(one.get("finishReason"), _WHOLE, messages) for one in body["candidates"])
    return Completion(messages, usage, "error" if body.get("error") else next(filter(None, flaws), ""))


def _turn_of(candidate: Body) -> Body:
    content = candidate.get("content") or {}
    others = {key: value for key, value in content.items() if key not in ("role", "parts")}
    return {"role": "model", "parts": [*(content.get("parts") or ()), others]}


def _join(events: list[Body]) -> Body:
    body: Body = {}
    candidates: dict[int, Body] = {}
    for event in events:
        body |= event
        for part in event.get("candidates") or ():
            whole = candidates.setdefault(
                part.get("index") or 0, {"content": {"parts": []}, "finishReason": UNFINISHED}
            )
            whole["content"]["parts"] += _turn_of(part)["parts"]
            whole["finishReason"] = part.get("finishReason") or whole["finishReason"]
    reason = (body.get("promptFeedback") or {}).get("blockReason") or UNFINISHED
    return body | {"candidates": list(candidates.values()) or [{"finishReason": reason}]}


GENERATE_CONTENT = ModelApi(
    _read_prompt, _read_reply, _join, has_any("candidates", "promptFeedback", "usageMetadata", "error")
)
