"""Ollama's own chat and generate."""

from truebar.llm.wire.base import Body, Completion, ModelApi, Prompt, prompt_of, tool_spec, usage_of
from truebar.llm.wire.messages import read_message


def _read_prompt(body: Body) -> Prompt:
    messages = body["messages"] if "messages" in body else [{"role": "user", "content": body["prompt"]}]
    return prompt_of(body["model"], body.get("system"), messages, map(tool_spec, body.get("tools") or ()))


def _read_reply(body: Body) -> Completion:
    usage = usage_of(body.get("model"), body.get("prompt_eval_count"), body.get("eval_count"))
    flaw = "" if body.get("done_reason") in (None, "stop") else str(body["done_reason"])
    return Completion(read_message(_message_of(body) | {"role": "assistant"}), usage, flaw)


def _message_of(body: Body) -> Body:
    message: Body = body["message"] if "message" in body else {"content": body["response"]}
    return message


def _join(events: list[Body]) -> Body:
    parts = list(map(_message_of, events))
    message: Body = {key: "".join(part.get(key) or "" for part in parts) for key in ("content", "thinking")}
    message["tool_calls"] = [call for part in parts for call in part.get("tool_calls") or ()]
    return events[-1] | {"message": message}


OLLAMA = ModelApi(_read_prompt, _read_reply, _join, "ollama")
