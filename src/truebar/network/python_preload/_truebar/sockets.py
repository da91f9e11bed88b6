"""Connections that no HTTP client has taken to the proxy, and the servers that the command starts."""

from __future__ import annotations

import _socket
import os
from contextvars import ContextVar

from .asking import PROXY, ask, tell
from .patching import wrap

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

# The names that each address was looked up under, so that an entry can name a host.
_names: dict[str, set[str]] = {}
# The port of the connection by name that is being made. A list, so that tasks which inherit it see it emptied.
_decided: ContextVar[list[int] | None] = ContextVar("truebar_decided", default=None)


def _place(connection: Any, address: Any) -> tuple[str, str, int | None] | None:
    """The protocol, the host and the port; or a socket's path and no port. None for what only the kernel hears."""
    protocol = "udp" if connection.type == _socket.SOCK_DGRAM else "tcp"
    if connection.family in (_socket.AF_INET, _socket.AF_INET6):
        return protocol, _text(address[0]), int(address[1])
    if connection.family == getattr(_socket, "AF_UNIX", None):
        path = _text(address)
        return protocol, path if path.startswith("\0") else os.path.abspath(path), None
    return None


def _text(name: Any) -> str:
    return str.__str__(name) if isinstance(name, str) else os.fsdecode(bytes(name))


def _check(protocol: str, host: str, port: int | None) -> None:
    if (protocol, host, port) != ("tcp", *PROXY):
        ask("connect", protocol, host, port, list(_names.get(host, ())))


def on_connect(connection: Any, address: Any) -> None:
    """For the audit events of connect, sendto and sendmsg."""
    if address is not None and (place := _place(connection, address)) and place[2] not in (_decided.get() or ()):
        _check(*place)


class _connecting:
    """A connection by name is decided once, and before the lookup, so that a name with no address here is seen."""

    def __init__(self, host: Any, port: Any) -> None:
        self._ports = [int(port or 0) if str(port or 0).isdecimal() else _socket.getservbyname(port)]
        _check("tcp", _text(host or "localhost"), self._ports[0])

    def __enter__(self) -> None:
        self._token = _decided.set(self._ports)

    def __exit__(self, *error: object) -> None:
        self._ports.clear()
        _decided.reset(self._token)


def wrap_socket(socket: Any) -> None:
    @wrap(socket, "getaddrinfo")
    def getaddrinfo(real: Callable[..., Any], host: Any, *args: Any, **kwargs: Any) -> Any:
        found = real(host, *args, **kwargs)
        for *_, address in found if host else ():
            _names.setdefault(address[0], set()).add(_text(host))
        return found

    @wrap(socket, "create_connection")
    def create_connection(real: Callable[..., Any], address: Any, *args: Any, **kwargs: Any) -> Any:
        with _connecting(*address[:2]):
            return real(address, *args, **kwargs)

    @wrap(socket.socket, "connect_ex")
    def connect_ex(real: Callable[..., Any], connection: Any, address: Any) -> Any:
        try:
            return real(connection, address)
        except ConnectionRefusedError as error:
            return error.errno

    @wrap(socket.socket, "listen")
    def listen(real: Callable[..., None], connection: Any, *args: Any) -> None:
        real(connection, *args)
        _tell_of_server(connection)

    @wrap(socket.socket, "bind")
    def bind(real: Callable[..., None], connection: Any, address: Any) -> None:
        real(connection, address)
        if connection.type == _socket.SOCK_DGRAM:
            _tell_of_server(connection)


def _tell_of_server(connection: Any) -> None:
    if place := _place(connection, connection.getsockname()):
        tell("serving", *place)


def wrap_asyncio(base_events: Any) -> None:
    @wrap(base_events.BaseEventLoop, "create_connection")
    async def create_connection(
        real: Callable[..., Any], loop: Any, protocol_factory: Any, host: Any = None, port: Any = None, **options: Any
    ) -> Any:
        if host is None:
            return await real(loop, protocol_factory, host, port, **options)
        with _connecting(host, port):
            return await real(loop, protocol_factory, host, port, **options)
