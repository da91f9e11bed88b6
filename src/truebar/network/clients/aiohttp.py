"""aiohttp. A request is decided as it asks for a connection, which it does again for each redirect."""

import asyncio
from collections.abc import Callable
from contextlib import closing, suppress
from contextvars import ContextVar
from typing import Any

from truebar.network.gateway import Forwarding, current_sender, sending
from truebar.network.messages import Answer, HttpRequest, HttpResponse, Tap
from truebar.network.routing import route
from truebar.network.sockets import vouch_for
from truebar.usercode.patching import wrap

_tap: ContextVar[Tap | None] = ContextVar("truebar_aiohttp_tap", default=None)


def wrap_aiohttp(aiohttp: Any) -> None:
    @wrap(aiohttp.BaseConnector, "connect")
    async def connect(real: Callable[..., Any], connector: Any, req: Any, *args: Any, **kwargs: Any) -> Any:
        if (sender := current_sender()) is None:
            return await real(connector, req, *args, **kwargs)
        plan = route(sender, HttpRequest(req.method, str(req.url), req.headers.items(), await _body_of(req)))
        asked = req.url, req.proxy
        if isinstance(plan, Answer):
            try:
                response = await plan.get_async()
            except ConnectionError as error:
                raise aiohttp.ClientConnectionError(str(error)) from None
            # aiohttp has no way to make a response but to read one, so it is given one to read on loopback.
            connector, plan = aiohttp.TCPConnector(force_close=True), Forwarding(sender)
            port = await _serve_once(response, connector)
            req.url, req.proxy = req.url.with_scheme("http").with_host("127.0.0.1").with_port(port), None
        _tap.set(plan.tap)
        with sending(plan):
            connection = await real(connector, req, *args, **kwargs)
        req.url, req.proxy = asked  # a middleware may send it again
        if connection.transport and (raw := connection.transport.get_extra_info("socket")):
            vouch_for(raw.fileno())
        return connection

    @wrap(aiohttp.ClientResponse, "start")
    async def start(real: Callable[..., Any], response: Any, *args: Any, **kwargs: Any) -> Any:
        tap = _tap.get()
        _tap.set(None)
        started = await real(response, *args, **kwargs)
        if tap:
            tap.begin(response.status, response.headers.items())
            _copy(response.content, tap)
            if tap.needs_all:
                await response.read()
        return started


async def _body_of(request: Any) -> bytes | None:
    body = request.body
    if hasattr(body, "as_bytes"):
        return bytes(await body.as_bytes())
    value = getattr(body, "_value", body)  # before aiohttp 3.12
    return value if isinstance(value, bytes) else None


def _copy(reader: Any, tap: Tap) -> None:
    for chunk in getattr(reader, "_buffer", ()):  # what came with the headers
        tap.feed(bytes(chunk))
    if reader.is_eof():
        tap.end()
        return
    plain = type(reader)

    def feed_data(self: Any, data: bytes, *args: Any) -> Any:
        tap.feed(bytes(data))
        return plain.feed_data(self, data, *args)

    def set_exception(self: Any, error: BaseException, *args: Any) -> None:
        tap.ran_dry = tap.ran_dry or type(error).__name__ in ("ClientPayloadError", "SocketTimeoutError")
        plain.set_exception(self, error, *args)

    methods = {"feed_data": feed_data, "set_exception": set_exception}
    reader.__class__ = type(plain.__name__, (plain,), {"__slots__": (), **methods})
    reader.on_eof(tap.end)


async def _serve_once(response: HttpResponse, connector: Any) -> int:
    async def answer(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        server.close()
        with suppress(OSError, EOFError, asyncio.CancelledError), closing(writer):
            await reader.readuntil(b"\r\n\r\n")
            writer.write(response.as_bytes())
            await reader.read()
        await connector.close()

    server = await asyncio.start_server(answer, "127.0.0.1", 0)
    return int(server.sockets[0].getsockname()[1])
