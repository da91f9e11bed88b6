"""Gemini's generateContent, on Google's API and on Vertex."""

from truebar.llm.wire.base import Body, Completion, ModelApi, Prompt, prompt_of, tool_spec, usage_of
from truebar.llm.wire.messages import read_message
from truebar.types import ToolSpec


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
    if "candidates" not in body:
        return Completion([], usage, str(body["promptFeedback"].get("blockReason")))
    messages = [message for one in body["candidates"] for message in read_message(_turn_of(one))]
    reason = body["candidates"][0].get("finishReason")
    return Completion(messages, usage, "" if reason in (None, "STOP", 1) else str(reason))


def _turn_of(candidate: Body) -> Body:
    return {"role": "model", "parts": (candidate.get("content") or {}).get("parts") or []}


def _join(events: list[Body]) -> Body:
    body: Body = {}
    parts: list[Body] = []
    reason = None
    for event in events:
        body |= event
        for candidate in event.get("candidates") or ():
            parts += _turn_of(candidate)["parts"]
            reason = candidate.get("finishReason") or reason
    return body | {"candidates": [{"content": {"parts": parts}, "finishReason": reason}]}


GENERATE_CONTENT = ModelApi(_read_prompt, _read_reply, _join)
