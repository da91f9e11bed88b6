"""Connections that no client wrapper has let out."""

import asyncio
import os
import socket
import ssl
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import cache
from typing import Any

from truebar.network.advice import advice_for_connection
from truebar.network.gateway import Sender, current_sender
from truebar.suite.entries import Entry
from truebar.usercode.origin import callers, origin, unrestricted
from truebar.usercode.patching import wrap

_MOST_NAMES = 1000
# The names that each address was looked up under, so that an entry can name a host.
_names: dict[str, set[str]] = {}
# What was already connected when the run began, by its file descriptor.
_held: dict[int, Any] = {}


def check_connection(sender: Sender, host: str, port: int | None = None) -> None:
    """Returns if the connection may be made. With no port, `host` is a socket's path or a driver's name."""
    gateway, names = sender.gateway, [host, *sorted(_names.get(host, ()))]

    def matches(entry: Entry) -> bool:
        if port is None and entry.matches_file(host, gateway.suite.folder):
            return True
        return any(entry.matches_connection(name, port) for name in names)

    address = names[-1] if port is None else f"{names[-1]}:{port}"
    if any(map(matches, gateway.silenced)):
        raise ConnectionRefusedError(f"{address} is silenced")
    if sender.is_said_to_read:
        return
    if (entry := next(filter(matches, gateway.live), None)) is None:
        raise sender.refusal(*advice_for_connection(address))
    if sender.trial and sender.trial.ended and not sender.trial.error:  # a pool that a trial began connects again
        sender.allow(entry)
    else:
        sender.record_live(entry, {"connect": address})


def on_connect(connection: Any, address: Any) -> None:
    """For the audit events of connect, sendto and sendmsg."""
    if address is None or (sender := current_sender()) is None:
        return
    if any(frame.f_code.co_name.endswith("socketpair") for frame in callers()):  # how Windows makes one
        return
    if isinstance(address, tuple):
        check_connection(sender, str(address[0]), address[1])
    else:
        check_connection(sender, os.fsdecode(address))


def note_name(address: str, name: str) -> None:
    if len(_names) < _MOST_NAMES:
        _names.setdefault(address, set()).add(name)


def wrap_sockets() -> None:
    """A connection by name is decided before the lookup, so that a name which does not resolve here is still seen."""

    @wrap(socket, "getaddrinfo")
    def getaddrinfo(real: Callable[..., Any], host: Any, *args: Any, **kwargs: Any) -> Any:
        found = real(host, *args, **kwargs)
        for *_, address in found if host else ():
            note_name(address[0], os.fsdecode(host))
        return found

    @wrap(socket, "create_connection")
    def create_connection(real: Callable[..., Any], address: Any, *args: Any, **kwargs: Any) -> Any:
        if (sender := current_sender()) is None:
            return real(address, *args, **kwargs)
        check_connection(sender, str(address[0]), int(address[1]))
        with unrestricted():
            return real(address, *args, **kwargs)

    @wrap(asyncio.BaseEventLoop, "create_connection")
    async def create_async(
        real: Callable[..., Any], loop: Any, factory: Any, host: Any = None, port: Any = None, **options: Any
    ) -> Any:
        if host is None or (sender := current_sender()) is None:
            return await real(loop, factory, host, port, **options)
        check_connection(sender, str(host), int(port))
        with unrestricted():
            return await real(loop, factory, host, port, **options)


def guard_open_sockets(found: Iterable[socket.socket]) -> None:
    """A caller's agent may hold a connection from before the run. It is decided when a trial first sends on it."""
    _held.clear()
    for one in found:
        with suppress(OSError):
            if peer := one.getpeername():
                _held[one.fileno()] = peer
    if _held:
        _wrap_sending()


def vouch_for(descriptor: int) -> None:
    _held.pop(descriptor, None)


@cache
def _wrap_sending() -> None:
    def send(real: Callable[..., Any], connection: socket.socket, *args: Any, **kwargs: Any) -> Any:
        peer = _held.get(connection.fileno())
        if peer and isinstance(origin.get(), Sender) and connection.getpeername() == peer:
            on_connect(connection, peer)
            vouch_for(connection.fileno())
        return real(connection, *args, **kwargs)

    for owner, name in ((socket.socket, "send"), (socket.socket, "sendall"), (ssl.SSLSocket, "send")):
        wrap(owner, name)(send)
