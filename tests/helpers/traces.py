"""Small traces, as the OpenTelemetry SDK prints its spans."""

import json

from imported import REFUND, REPLY

PAY = {"type": "tool_call", "id": "c1", "name": "refund", "arguments": REFUND}


def span(start, attributes, end=None, parent=None, **more):
    """Its id is the second at which it starts."""
    texts = {key: json.dumps(value) if isinstance(value, dict | list) else value for key, value in attributes.items()}
    times = {"start_time": int(start * 1e9), "end_time": int((end or start + 0.5) * 1e9)}
    ids = {"trace_id": "t", "span_id": str(start), "parent_id": parent and str(parent)}
    return {"name": f"span {start}", "attributes": texts} | times | ids | more


def chat(start, *parts, reason=None, sent=None, attributes=None, **more):
    known = {"gen_ai.operation.name": "chat", "gen_ai.input.messages": sent}
    known["gen_ai.output.messages"] = [{"role": "assistant", "parts": list(parts)}] if parts else None
    known["gen_ai.response.finish_reasons"] = reason and [reason]
    return span(start, {key: value for key, value in known.items() if value} | (attributes or {}), **more)


def says(start, text=REPLY, **more):
    return chat(start, {"type": "text", "content": text}, **more)


def tool(start, name="refund", arguments=REFUND, result="done", call_id=None, **more):
    known = {"name": name, "call.arguments": arguments, "call.result": result, "call.id": call_id}
    attributes = {f"gen_ai.tool.{key}": value for key, value in known.items() if value is not None}
    return span(start, {"gen_ai.operation.name": "execute_tool"} | attributes, **more)
