"""What a framework returns when its agent stops to ask for approval."""

from typing import Any

from truebar.trial.recorder import Recorder
from truebar.types import ToolRequest
from truebar.values import json_in, leaves, snapshot

HOW_TO_ANSWER = "Run it through an adapter, or answer the pause with truebar.current().ask_approval()"


def pauses_in(result: Any) -> list[ToolRequest]:
    """The calls that wait, in a result of pydantic-ai, the OpenAI Agents SDK or LangGraph."""
    kind = type(result).__name__
    if kind == "DeferredToolRequests":
        return [ToolRequest(c.tool_call_id, c.tool_name, c.args_as_dict()) for c in (*result.approvals, *result.calls)]
    if kind in ("RunResult", "RunResultStreaming"):
        return [request_of_item(item) for item in getattr(result, "interruptions", ())]
    if isinstance(result, dict) and "__interrupt__" in result:
        return [request for one in result["__interrupt__"] for request in requests_of_interrupt(one.value, result)]
    return []


def request_of_item(item: Any) -> ToolRequest:
    return ToolRequest(item.call_id or "", item.name or "", json_in(item.arguments or "{}") or {})


def requests_of_interrupt(value: Any, state: dict[str, Any]) -> list[ToolRequest]:
    """LangGraph's interrupt may hold anything. Where it names no call, it is about those that wait for a result."""
    messages = state.get("messages") or []
    answered = {getattr(message, "tool_call_id", None) for message in messages}
    waiting = [
        ToolRequest(call["id"] or "", call["name"], call["args"])
        for message in messages
        for call in getattr(message, "tool_calls", ())
        if call["id"] not in answered
    ]
    data = snapshot(value)
    if isinstance(data, dict) and "action_requests" in data:
        return [ToolRequest("", one["name"], one.get("args") or {}) for one in data["action_requests"]]
    texts = [leaf for leaf in leaves(data) if isinstance(leaf, str)]
    if named := [request for request in waiting if any(request.name in text for text in texts)]:
        return named
    if isinstance(data, dict) and not waiting:
        name = next((data[key] for key in ("tool", "action", "name") if isinstance(data.get(key), str)), "interrupt")
        return [ToolRequest("", name, data.get("args") or data.get("arguments") or data)]
    return waiting or [ToolRequest("", "interrupt", {"value": data})]


def not_paused(trial: Recorder, output: Any) -> Any:
    """A function that returns a pause cannot be told the answer."""
    if type(output) is str or not (waiting := pauses_in(output)):
        return output
    trial.spoil(f"the agent paused for approval of `{waiting[0].name}`. {HOW_TO_ANSWER}")
    for request in waiting:
        trial.note_pause(request, None)
    return None
