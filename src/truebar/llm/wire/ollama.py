"""Ollama's own chat and generate."""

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
from truebar.llm.wire.openai import read_chat_message


def _read_prompt(body: Body) -> Prompt:
    messages = body["messages"] if "messages" in body else [{"role": "user", "content": body["prompt"]}]
    return prompt_of(body["model"], body.get("system"), messages, map(tool_spec, body.get("tools") or ()))


def _read_reply(body: Body) -> Completion:
    usage = usage_of(body.get("model"), body.get("prompt_eval_count"), body.get("eval_count"))
    messages = read_chat_message(_message_of(body))
    reason = "error" if body.get("error") else UNFINISHED if body.get("done") is False else body.get("done_reason")
    return Completion(messages, usage, flaw_of(reason, ("stop", "load", "unload"), messages))


def _message_of(body: Body) -> Body:
    message: Body = (
        body["message"] if "message" in body else {"content": body["response"], "thinking": body.get("thinking")}
    )
    return message


def _join(events: list[Body]) -> Body:
    parts = [_message_of(event) for event in events if "message" in event or "response" in event]
    message: Body = {key: value for part in parts for key, value in part.items() if value}
    message |= {key: "".join(part.get(key) or "" for part in parts) for key in ("content", "thinking")}
    message["tool_calls"] = [call for part in parts for call in part.get("tool_calls") or ()]
    return {"done": False} | (events[-1] if events else {}) | {"message": message}


OLLAMA = ModelApi(_read_prompt, _read_reply, _join, has_any("message", "response", "done", "error"), "ollama")
