"""Each trial's stand-in tools on loopback, over MCP and plain HTTP, at an address that is good for that trial alone."""

import secrets
import socket
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import msgspec
import uvicorn
from mcp import types
from mcp.server.lowlevel import Server
from starlette.requests import Request
from starlette.responses import Response

from truebar import limits
from truebar.trial.context import context_of
from truebar.trial.recorder import Recorder, UntrackedCallError
from truebar.trial.tools.toolbox import Toolbox
from truebar.usercode.guard import note_untracked
from truebar.values import NOT_JSON, as_text, encode

_SCOPE_KEY = "truebar.trial"


class ToolServer:
    """The token is the first part of the path, so that a client needs nothing but the address."""

    def __init__(self, toolbox: Toolbox, read_only: frozenset[str]) -> None:
        self._toolbox, self._read_only = toolbox, read_only
        self._open: dict[str, Recorder] = {}
        self._closed: dict[str, bool] = {}  # whether the trial ended without an error
        server = Server("truebar", on_list_tools=self._list_over_mcp, on_call_tool=self._call_over_mcp)
        self._mcp = server.streamable_http_app(stateless_http=True, json_response=True)
        listener = socket.create_server(("127.0.0.1", 0), backlog=limits.CONCURRENCY)
        self.address = f"127.0.0.1:{listener.getsockname()[1]}"
        config = uvicorn.Config(self._serve, interface="asgi3", log_config=None, log_level="error", ws="none")
        self._server = uvicorn.Server(config)
        threading.Thread(target=self._server.run, args=[[listener]], name="truebar-tools", daemon=True).start()

    def stop(self) -> None:
        self._server.should_exit = True

    @contextmanager
    def serving(self, trial: Recorder) -> Iterator[dict[str, Any]]:
        """What an agent is told of its tools."""
        token = secrets.token_urlsafe(24)
        self._open[token] = trial
        try:
            base = f"http://{self.address}/{token}"
            yield {"mcp": f"{base}/mcp", "http": f"{base}/tools", "usage": f"{base}/usage", "list": self._listed()}
            self._closed[token] = True
        finally:
            del self._open[token]
            if len(self._closed) > 10_000:
                del self._closed[next(iter(self._closed))]

    def _listed(self) -> list[dict[str, Any]]:
        return [{"name": s.name, "description": s.description, "input_schema": s.schema} for s in self._toolbox.specs]

    async def _serve(self, scope: Any, receive: Any, send: Any) -> None:
        if scope["type"] != "http":
            await self._mcp(scope, receive, send)
            return
        token, _, path = scope["path"][1:].partition("/")
        if (trial := self._open.get(token)) is None:
            if token in self._closed and path.startswith("tools/"):
                note_untracked(f"`{path.removeprefix('tools/')}` was called after its trial had returned")
            await _json({"error": "This address belongs to no running trial."}, 403)(scope, receive, send)
        elif path == "mcp":
            await self._mcp(scope | {"path": "/mcp", "raw_path": b"/mcp", _SCOPE_KEY: trial}, receive, send)
        else:
            await (await self._over_http(trial, path, Request(scope, receive)))(scope, receive, send)

    async def _over_http(self, trial: Recorder, path: str, request: Request) -> Response:
        if (request.method, path) == ("GET", "tools"):
            return _json(self._listed())
        body = b""
        async for chunk in request.stream():
            if len(body := body + chunk) > limits.OUTPUT_BYTES:
                return _json({"error": "The request is too large."}, 413)
        if request.method == "POST" and path.startswith("tools/"):
            result, failed = await self._call(trial, path.removeprefix("tools/"), body.decode(errors="replace"))
            return _json({"error": result} if failed else {"result": result})
        if (request.method, path) == ("POST", "usage"):
            try:
                context_of(trial).report_usage(**msgspec.json.decode(body))
            except NOT_JSON as error:
                return _json({"error": str(error)}, 400)
            return _json({})
        return _json({"error": "GET tools, POST tools/NAME or POST usage."}, 404)

    async def _call(self, trial: Recorder, name: str, arguments: Any) -> tuple[Any, bool]:
        try:
            return await self._toolbox.call(trial, name, arguments)
        except UntrackedCallError as error:
            return f"Error: {error}", True

    async def _list_over_mcp(self, request: Any, parameters: Any) -> types.ListToolsResult:
        tools = [
            types.Tool(**tool, annotations=types.ToolAnnotations(read_only_hint=tool["name"] in self._read_only))
            for tool in self._listed()
        ]
        return types.ListToolsResult(tools=tools)

    async def _call_over_mcp(self, request: Any, call: types.CallToolRequestParams) -> types.CallToolResult:
        result, failed = await self._call(request.request.scope[_SCOPE_KEY], call.name, call.arguments or {})
        return types.CallToolResult(
            content=[types.TextContent(text=as_text(result))],
            structured_content=result if isinstance(result, dict) else None,
            is_error=failed,
        )


def _json(data: Any, status: int = 200) -> Response:
    return Response(encode(data), status, media_type="application/json")
