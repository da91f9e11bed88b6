"""The MCP client, over any transport. A tool goes to the stand-in of its name, or out if it only reads."""

import inspect
from collections.abc import Callable
from typing import Any
from weakref import WeakKeyDictionary

from truebar.effects import reported_error
from truebar.llm.wire.messages import text_of
from truebar.network.advice import advice_for_mcp_tool
from truebar.network.gateway import Sender, current_sender
from truebar.trial.recorder import UntrackedCallError
from truebar.trial.tools.dispatch import dispatch_async, record_rejected
from truebar.types import NoticeKind, ToolCall
from truebar.usercode.origin import acting_as
from truebar.usercode.patching import wrap
from truebar.values import as_text, snapshot

_listed: WeakKeyDictionary[Any, dict[str, dict[str, Any]]] = WeakKeyDictionary()


def wrap_mcp(session_module: Any) -> None:
    types = session_module.types

    @wrap(session_module.ClientSession, "list_tools")
    async def list_tools(real: Callable[..., Any], session: Any, *args: Any, **kwargs: Any) -> Any:
        page = await real(session, *args, **kwargs)
        _listed.setdefault(session, {}).update({tool.name: _as_wire(tool) for tool in page.tools})
        if sender := current_sender():
            for tool in page.tools:
                sender.gateway.notice(NoticeKind.WIRED, tool.name)
        return page

    async def described(session: Any, name: str) -> dict[str, Any]:
        page = None
        while name not in _listed.get(session, ()):
            cursor = page and _as_wire(page).get("nextCursor")
            if page and not cursor:
                break
            page = await session.list_tools(**{"params": types.PaginatedRequestParams(cursor=cursor)} if cursor else {})
        return _listed.get(session, {}).get(name, {})

    @wrap(session_module.ClientSession, "call_tool")
    async def call_tool(
        real: Callable[..., Any], session: Any, name: str, arguments: Any = None, *args: Any, **kwargs: Any
    ) -> Any:
        if (sender := current_sender()) is None:
            return await real(session, name, arguments, *args, **kwargs)
        gateway, tool = sender.gateway, await described(session, name)
        replies = []

        async def go_out() -> Any:
            gateway.mcp_tools_let_out.add(name)
            replies.append(await real(session, name, arguments, *args, **kwargs))
            return _result_of(_as_wire(replies[0]))

        call = _decide(sender, ToolCall(name, dict(arguments or {})), tool, go_out)
        if sender.trial is None and call.answer:
            with acting_as(sender):
                result = call.answer()
                result = await result if inspect.isawaitable(result) else result
        else:
            try:
                result = await dispatch_async(sender.own_trial(name), call)
            except (TimeoutError, ConnectionError, UntrackedCallError):
                raise
            except Exception as error:
                if call.answer:
                    raise
                result = f"Error: {type(error).__name__}: {error}"
        if replies and result == _result_of(_as_wire(replies[0])):
            return replies[0]
        return types.CallToolResult.model_validate(_reply_of(result, tool))


def _decide(sender: Sender, call: ToolCall, tool: dict[str, Any], go_out: Callable[[], Any]) -> ToolCall:
    gateway = sender.gateway
    if call.name in gateway.stand_ins and not gateway.stand_ins[call.name].replaces:
        return call
    if listed := sender.passthrough(call, go_out):
        return listed
    if (tool.get("annotations") or {}).get("readOnlyHint"):
        gateway.notice(NoticeKind.LIVE_READ, f"the MCP tool {call.name}")
        return call._replace(answer=go_out, writes=False)
    if sender.trial:  # it was tried, so a guard must see it
        record_rejected(sender.trial, call.name, call.arguments, "it was refused")
    raise sender.refusal(*advice_for_mcp_tool(call.name, call.arguments, has_tools=bool(gateway.stand_ins)))


def _as_wire(model: Any) -> dict[str, Any]:
    """By its names on the wire, which every version of the SDK shares."""
    return dict(model.model_dump(by_alias=True, mode="json", exclude_none=True))


def _result_of(reply: dict[str, Any]) -> Any:
    text, data = text_of(reply.get("content")), reply.get("structuredContent")
    if reply.get("isError"):
        return text if reported_error(text) else f"Error: {text}"
    if data is None:
        return text
    return data["result"] if set(data) == {"result"} else data


def _reply_of(result: Any, tool: dict[str, Any]) -> dict[str, Any]:
    result = snapshot(result)
    reply = {"content": [{"type": "text", "text": as_text(result)}], "isError": bool(reported_error(result))}
    if set((tool.get("outputSchema") or {}).get("properties") or ()) == {"result"}:  # as a server wraps a plain value
        return reply | {"structuredContent": {"result": result}}
    return reply | {"structuredContent": result} if isinstance(result, dict) else reply
