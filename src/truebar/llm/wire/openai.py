"""OpenAI's Chat Completions, Responses, text completions and embeddings, which many other servers speak too."""

from truebar.llm.wire.base import (
    UNFINISHED,
    Body,
    Completion,
    ModelApi,
    Prompt,
    flaw_of,
    forced_tool,
    has_any,
    prompt_of,
    tool_spec,
    usage_of,
)
from truebar.llm.wire.messages import UNREAD, UnknownMessageError, may_hide_a_call, read_message, text_of
from truebar.types import ModelMessage
from truebar.values import as_text

_WHOLE = ("stop", "eos", "eos_token", "end_turn", "stop_sequence")
_TEXTS = ("refusal", "reasoning_content", "reasoning")
_READ = ("role", "content", "tool_calls", "function_call", "audio", "images", "thinking", *_TEXTS)
_NOTES = ("name", "annotations", "reasoning_details", "thinking_blocks", "extra_content", "provider_specific_fields")


def _read_chat_prompt(body: Body) -> Prompt:
    tools = [tool_spec(tool) for tool in body.get("tools") or body.get("functions") or ()]
    forced = forced_tool(body.get("tool_choice") or body.get("function_call"), tools)
    messages = body["messages"] if "messages" in body else [{"role": "user", "content": body["prompt"]}]
    return prompt_of(body.get("model"), None, messages, tools, forced=forced)


def _read_chat_reply(body: Body) -> Completion:
    used = body.get("usage") or {}
    given, made, total = (used.get(f"{kind}_tokens") for kind in ("prompt", "completion", "total"))
    if isinstance(given, int) and isinstance(made, int) and isinstance(total, int):
        made = max(made, total - given)  # xAI and Gemini count reasoning only in the total
    usage = usage_of(
        body.get("model"),
        given,
        made,
        cached=(used.get("prompt_tokens_details") or {}).get("cached_tokens"),
        reasoning=(used.get("completion_tokens_details") or {}).get("reasoning_tokens"),
    )
    replies = [_message_in(choice) for choice in body["choices"]]
    messages, flaw = [], "error" if body.get("error") else ""
    for choice, reply in zip(body["choices"], replies, strict=True):
        messages += (read := read_chat_message(reply))
        flaw = flaw or flaw_of("error" if choice.get("error") else choice.get("finish_reason"), _WHOLE, read)
    # Some servers need their `reasoning_content` back, even when it is empty.
    echo = {key: value for key, value in replies[0].items() if value not in (None, []) and (value or key != "refusal")}
    return Completion(messages, usage, flaw, [{"role": "assistant", "content": ""} | echo])


def _message_in(choice: Body) -> Body:
    if "message" not in choice and "text" in choice:
        return {"content": choice["text"]}
    if choice.get("message") is None and flaw_of(choice.get("finish_reason"), _WHOLE, []):
        return {}  # Gemini leaves out what it filtered
    return dict(choice["message"])


def read_chat_message(reply: Body) -> list[ModelMessage]:
    """Servers add keys of their own. They matter where they may hold a call, or the answer."""
    others = {key: value for key, value in reply.items() if value and key not in (*_READ, *_NOTES)}
    if hiding := [key for key, value in others.items() if may_hide_a_call({key: value})]:
        raise UnknownMessageError(hiding[0])
    messages = read_message(reply | {"role": "assistant"})
    if not any(message.text or message.calls for message in messages):
        messages[0].media += tuple(UNREAD + key for key in others)
    return messages


def _join_chat(events: list[Body]) -> Body:
    body: Body = {}
    choices: dict[int, Body] = {}
    for event in events:
        body |= {key: event[key] for key in ("model", "usage", "service_tier", "error") if event.get(key)}
        for part in event.get("choices") or ():
            choice = choices.setdefault(part.get("index") or 0, {"message": {"tool_calls": []}})
            choice["finish_reason"] = part.get("finish_reason") or choice.get("finish_reason") or UNFINISHED
            choice["error"] = part.get("error") or choice.get("error")
            if "delta" not in part and part.get("message"):  # the whole reply, as one event
                choice["message"] = {"tool_calls": []} | part["message"]
            else:
                _add_delta(choice["message"], part.get("delta") or {"content": part.get("text")})
    return body | {"choices": list(choices.values()) or [{"finish_reason": UNFINISHED}]}


def _add_delta(message: Body, delta: Body) -> None:
    for key, value in delta.items():
        if not value or key in ("tool_calls", "function_call"):
            continue
        if key == "content":
            message.setdefault(key, []).extend(value if isinstance(value, list) else [as_text(value)])
        elif key in _TEXTS:
            message[key] = message.get(key, "") + text_of(value, "")
        elif key == "audio":
            message.setdefault("content", []).append(value.get("transcript") or "")
        else:
            message[key] = value
    parts = delta.get("tool_calls") or ()
    if delta.get("function_call"):
        parts = [{"function": delta["function_call"]}]
    for part in parts:
        call = _call_continued_by(part, message["tool_calls"])
        function = part.get("function") or part.get("custom") or {}
        call["name"] = call["name"] or function.get("name") or ""
        call["arguments"] += as_text(function.get("arguments") or function.get("input") or "")


def _call_continued_by(part: Body, calls: list[Body]) -> Body:
    """Some servers give every call the same index, or none, so a new id also starts a new call."""
    for call in reversed(calls):
        if call["index"] == part.get("index") and (not part.get("id") or part["id"] == call["id"]):
            return call
    calls.append({"index": part.get("index"), "id": part.get("id"), "name": "", "arguments": ""})
    return calls[-1]


def _read_responses_prompt(body: Body) -> Prompt:
    given, offered = body.get("input") or [], body.get("tools") or ()
    items = [{"role": "user", "content": given}] if isinstance(given, str) else given
    tools = [tool_spec(inner) for tool in offered for inner in tool.get("tools") or [tool]]
    servers = [tool.get("server_url") or tool.get("connector_id") for tool in offered if tool.get("type") == "mcp"]
    forced = forced_tool(body.get("tool_choice"), tools)
    return prompt_of(
        body.get("model"), body.get("instructions"), items, tools, forced=forced, servers=tuple(map(str, servers))
    )


def _read_responses_reply(body: Body) -> Completion:
    items, used = body["output"], body.get("usage") or {}
    usage = usage_of(
        body.get("model"),
        used.get("input_tokens"),
        used.get("output_tokens"),
        cached=(used.get("input_tokens_details") or {}).get("cached_tokens"),
        reasoning=(used.get("output_tokens_details") or {}).get("reasoning_tokens"),
    )
    status = body.get("status") or "completed"
    if status == "queued":
        raise ValueError("a background response is fetched later, where it is not seen")
    if status == "completed" and body.get("error"):
        status = "error"
    elif status == "completed" and any(
        item["type"] == "message" and item.get("status") == "incomplete" for item in items
    ):
        status = "incomplete"
    items = [{"role": "assistant"} | item if item["type"] == "message" else item for item in items]
    return Completion(
        messages=[message for item in items for message in read_message(item)],
        usage=usage,
        flaw=(body.get("incomplete_details") or {}).get("reason") or ("" if status == "completed" else status),
        # Nothing is stored with the provider, so reasoning can go back only where it came encrypted.
        turns=[item for item in items if item["type"] != "reasoning" or item.get("encrypted_content")],
        paused=bool(items) and items[-1].get("phase") == "commentary",
    )


def _join_responses(events: list[Body]) -> Body:
    body: Body = {}
    done: list[Body] = []
    begun: dict[int | None, Body] = {}
    status = UNFINISHED
    for event in events:
        kind, index = event["type"].removeprefix("response."), event.get("output_index")
        if "response" in event:
            body = event["response"]
        if kind in ("completed", "incomplete", "failed", "error") and status != "error":
            status = body["status"] if kind == "completed" and body.get("status") else kind
        elif kind == "output_item.added" and event["item"].get("type") in ("message", "function_call"):
            begun[index] = event["item"] | {"content": "", "arguments": "", "status": None}
        elif kind == "output_item.done":
            done.append(event["item"])
            begun.pop(index, None)
        elif kind in ("output_text.delta", "refusal.delta"):
            begun.setdefault(index, {"type": "message", "content": ""})["content"] += event["delta"]
        elif kind == "function_call_arguments.delta" and index in begun:
            begun[index]["arguments"] += event["delta"]
    return body | {"output": body.get("output") or [*done, *begun.values()], "status": status}


def _is_responses_event(event: Body) -> bool:
    """Whatever an event of an unknown kind adds is also in the item that it is about."""
    return str(event.get("type")).startswith(("response.", "error", "keepalive"))


def _read_plain_prompt(body: Body) -> Prompt:
    """A request that is one text or several, with no conversation."""
    keys = ("input", "inputText", "texts", "query", "prompt", "content", "requests", "instances")
    given = next((body[key] for key in keys if key in body), "")
    texts = given if isinstance(given, list) else [given]
    return Prompt(str(body.get("model") or ""), "", [ModelMessage("user", text_of(texts) or as_text(given)[:1000])])


def _read_plain_reply(body: Body) -> Completion:
    used = body.get("usage") or body
    keys = ("prompt_tokens", "total_tokens", "prompt_eval_count", "inputTextTokenCount")
    given = next((used[key] for key in keys if key in used), None)
    return Completion([], usage_of(body.get("model"), given, 0))


CHAT = ModelApi(_read_chat_prompt, _read_chat_reply, _join_chat, has_any("choices", "usage", "error"), "chat")
RESPONSES = ModelApi(_read_responses_prompt, _read_responses_reply, _join_responses, _is_responses_event, "responses")
EMBEDDINGS = ModelApi(_read_plain_prompt, _read_plain_reply, lambda events: events[-1], bool, "embeddings")
