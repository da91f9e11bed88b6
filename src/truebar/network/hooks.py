"""Putting the gateway in force: for every client library, and below them all for sockets and programs."""

import gc
import socket
import sqlite3
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cache, partial
from importlib import import_module
from pathlib import Path
from typing import Any

from truebar.network.databases import (
    forget_made,
    guard_open_connections,
    on_mkdir,
    on_open,
    on_sqlite_connect,
    wrap_sqlite,
)
from truebar.network.gateway import Gateway, current_origin, current_sender
from truebar.network.originals import before_change, on_open_to_write, on_remove, on_remove_tree
from truebar.network.programs import on_program
from truebar.network.sockets import guard_open_sockets, on_connect, wrap_sockets
from truebar.suite.reading import read_suite
from truebar.usercode.origin import acting_as, follow_threads, run_exit_hooks, unrestricted
from truebar.usercode.patching import after_import, wrap
from truebar.usercode.sightings import SIGHTED_EVENTS, on_audit_event

# For each library, the module of `clients` that wraps it, and the function there.
_CLIENTS = {
    "httpx": "httpx:wrap_httpx",
    "httpx2": "httpx:wrap_httpx",
    "urllib3.connectionpool": "http_client:wrap_urllib3",
    "http.client": "http_client:wrap_http_client",
    "aiohttp": "aiohttp:wrap_aiohttp",
    "mcp.client.session": "mcp:wrap_mcp",
    "psycopg": "native:wrap_psycopg",
    "psycopg2": "native:wrap_psycopg2",
    "grpc": "native:wrap_grpc",
    "opentelemetry.exporter.otlp.proto.grpc.exporter": "native:wrap_grpc_exporter",
}
_AUDITED: dict[str, Callable[[tuple[Any, ...]], None]] = {
    "socket.connect": lambda args: on_connect(*args),
    "socket.sendto": lambda args: on_connect(*args),
    "socket.sendmsg": lambda args: on_connect(*args),
    "subprocess.Popen": lambda args: on_program(args[1]),
    "os.system": lambda args: on_program(args[0]),
    "os.exec": lambda args: on_program([args[0], *args[1][1:]]),
    "os.posix_spawn": lambda args: on_program([args[0], *args[1][1:]]),
    "os.spawn": lambda args: on_program([args[1], *args[2][1:]]),
    "os.startfile": lambda args: on_program([args[0]]),
    "sqlite3.connect": lambda args: on_sqlite_connect(args[0]),
    "open": lambda args: _on_open(args[0], args[2]),
    "os.remove": lambda args: on_remove(*args),
    "os.rename": lambda args: on_remove(args[1], args[3]),
    "os.truncate": lambda args: before_change(args[0]),
    "shutil.rmtree": lambda args: on_remove_tree(args[0]),
    "os.mkdir": lambda args: on_mkdir(args[0]),
}


def _on_open(path: Any, flags: int) -> None:
    on_open(path, flags)
    on_open_to_write(path, flags)


@contextmanager
def enforcing(gateway: Gateway) -> Iterator[None]:
    """Inside, the calling thread is the suite's own, and every thread that nobody vouches for is the agent's."""
    install_hooks()
    forget_made()
    outer, Gateway.in_force = Gateway.in_force, gateway
    try:
        with unrestricted():
            yield
    finally:
        run_exit_hooks()
        Gateway.in_force = outer


@cache
def install_hooks() -> None:
    """Once for a process, since an audit hook cannot be taken out again."""

    def audit(event: str, args: tuple[Any, ...]) -> None:
        if event in _AUDITED:
            _AUDITED[event](args)
        if event in SIGHTED_EVENTS:
            on_audit_event(event, args)

    sys.addaudithook(audit)
    follow_threads(current_origin)
    wrap_sockets()
    wrap_sqlite()
    for library, wrapper in _CLIENTS.items():
        after_import(library, partial(_wrap_client, wrapper))
    after_import("multiprocessing.process", _wrap_multiprocessing)


def _wrap_client(wrapper: str, library: Any) -> None:
    module, _, function = wrapper.partition(":")
    getattr(import_module(f"truebar.network.clients.{module}"), function)(library)


def _wrap_multiprocessing(module: Any) -> None:
    """A forked child has the gateway already. A spawned one gets it as it unpickles its work, before anything else."""

    @wrap(module.BaseProcess, "start")
    def start(real: Callable[..., None], process: Any) -> None:
        if sender := current_sender():
            process.__dict__ = {"truebar_gateway": _ForChild(sender.gateway.suite.path)} | process.__dict__
        real(process)


class _ForChild:
    def __init__(self, suite_file: Path) -> None:
        self._suite_file = suite_file

    def __reduce__(self) -> tuple[Any, ...]:
        return _guard_child, (self._suite_file,)


def _guard_child(suite_file: Path) -> None:
    install_hooks()
    Gateway.in_force = Gateway(read_suite(suite_file))


def guard_what_is_open() -> None:
    """For a caller in whose process the agent may already have its connections."""
    kinds: list[type] = [socket.socket, sqlite3.Connection]
    kinds += [*socket.socket.__subclasses__(), *sqlite3.Connection.__subclasses__()]
    if psycopg := sys.modules.get("psycopg"):
        kinds += psycopg.Connection, psycopg.AsyncConnection
    found = [one for one in gc.get_referrers(*kinds) if type(one) in kinds]
    guard_open_sockets(one for one in found if isinstance(one, socket.socket))
    guard_open_connections(one for one in found if isinstance(one, sqlite3.Connection))
    for one in found:
        if not isinstance(one, socket.socket | sqlite3.Connection):
            vars(one)["truebar_is_from_before"] = True


def flush_traces(gateway: Gateway) -> None:
    """Spans that wait in a queue would be uploaded once the gateway is gone."""
    with acting_as(gateway.outside), suppress(Exception):
        if tracing := sys.modules.get("agents.tracing"):
            tracing.get_trace_provider().force_flush()
    with acting_as(gateway.outside), suppress(Exception):
        if "opentelemetry.sdk.trace" in sys.modules:
            sys.modules["opentelemetry.trace"].get_tracer_provider().force_flush(2000)
