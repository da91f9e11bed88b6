"""HTTP clients: their connections go to the proxy, which reads each request, whether or not they heed its variables."""

from __future__ import annotations

from functools import partial

from .asking import PROXY, URL
from .patching import wrap

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any


def _opening(host: str, port: int) -> bytes:
    """The proxy does not answer it, so the client goes on as if it had reached its server."""
    named = f"[{host.strip('[]')}]" if ":" in host else host.encode("idna").decode()
    return f"HTTP {named}:{port} HTTP/1.1\r\n\r\n".encode()


def _connect(real: Callable[..., Any], address: Any, *args: Any, **kwargs: Any) -> Any:
    connection = real(PROXY, *args, **kwargs)
    if tuple(address) != PROXY:
        connection.sendall(_opening(*address))
    return connection


def wrap_http_client(client: Any) -> None:
    @wrap(client.HTTPConnection, "__init__")
    def init(real: Callable[..., None], connection: Any, *args: Any, **kwargs: Any) -> None:
        real(connection, *args, **kwargs)
        connection._create_connection = partial(_connect, connection._create_connection)


def wrap_urllib3(connection: Any) -> None:
    wrap(connection, "create_connection")(_connect)


def wrap_httpcore(backends: Any) -> None:
    @wrap(backends.SyncBackend, "connect_tcp")
    def connect(real: Callable[..., Any], backend: Any, host: str, port: int, *args: Any, **kwargs: Any) -> Any:
        stream = real(backend, *PROXY, *args, **kwargs)
        if (host, port) != PROXY:
            stream.write(_opening(host, port))
        return stream


def wrap_async_httpcore(backends: Any) -> None:
    @wrap(backends.AutoBackend, "connect_tcp")
    async def connect(real: Callable[..., Any], backend: Any, host: str, port: int, *args: Any, **kwargs: Any) -> Any:
        stream = await real(backend, *PROXY, *args, **kwargs)
        if (host, port) != PROXY:
            await stream.write(_opening(host, port))
        return stream


def wrap_aiohttp(connectors: Any) -> None:
    @wrap(connectors.TCPConnector, "connect")
    async def connect(real: Callable[..., Any], connector: Any, req: Any, *args: Any, **kwargs: Any) -> Any:
        if "upgrade" in req.headers:  # a WebSocket is a connection, and not a request
            req.proxy = None if str(req.proxy) == URL else req.proxy
        else:
            req.proxy = type(req.url)(URL)
        return await real(connector, req, *args, **kwargs)
