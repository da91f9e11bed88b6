"""Clients that connect without Python's sockets."""

import os
from collections.abc import Callable
from typing import Any

from truebar.network.gateway import Sender, current_sender
from truebar.network.sockets import check_connection
from truebar.usercode.origin import callers, module_of, origin
from truebar.usercode.patching import wrap

_POSTGRES_PORT, _GRPC_PORT = 5432, 443


def wrap_psycopg(psycopg: Any) -> None:
    def check(conninfo: str, options: dict[str, Any]) -> None:
        if sender := current_sender():
            check_postgres(sender, psycopg.conninfo.conninfo_to_dict(conninfo) | options)

    def check_old(connection: Any) -> None:
        if "truebar_is_from_before" in vars(connection) and isinstance(sender := origin.get(), Sender):
            check_postgres(sender, {"host": connection.info.host, "port": connection.info.port})

    @wrap(psycopg.Connection, "connect")
    def connect(real: Callable[..., Any], kind: Any, conninfo: str = "", **options: Any) -> Any:
        check(conninfo, options)
        return real(kind, conninfo, **options)

    @wrap(psycopg.AsyncConnection, "connect")
    async def connect_async(real: Callable[..., Any], kind: Any, conninfo: str = "", **options: Any) -> Any:
        check(conninfo, options)
        return await real(kind, conninfo, **options)

    def wait(real: Callable[..., Any], connection: Any, *args: Any, **kwargs: Any) -> Any:
        check_old(connection)
        return real(connection, *args, **kwargs)

    psycopg.connect = psycopg.Connection.connect
    for kind in (psycopg.Connection, psycopg.AsyncConnection):
        wrap(kind, "wait")(wait)


def wrap_psycopg2(psycopg2: Any) -> None:
    @wrap(psycopg2, "_connect")
    def connect(real: Callable[..., Any], dsn: str, *args: Any, **kwargs: Any) -> Any:
        if sender := current_sender():
            check_postgres(sender, psycopg2.extensions.parse_dsn(dsn))
        return real(dsn, *args, **kwargs)


def check_postgres(sender: Sender, settings: dict[str, Any]) -> None:
    hosts = settings.get("hostaddr") or settings.get("host") or os.environ.get("PGHOST") or "localhost"
    ports = str(settings.get("port") or os.environ.get("PGPORT") or _POSTGRES_PORT).split(",")
    for index, host in enumerate(str(hosts).split(",")):
        is_local_socket = host.startswith("/")
        check_connection(sender, "localhost" if is_local_socket else host, int(ports[min(index, len(ports) - 1)]))


def wrap_grpc(grpc: Any) -> None:
    def channel(real: Callable[..., Any], target: str, *args: Any, **kwargs: Any) -> Any:
        is_for_traces = any(module_of(frame).startswith("opentelemetry.exporter") for frame in callers())
        if (sender := current_sender()) and not is_for_traces:
            host, _, port = target.rpartition("/")[2].rpartition(":")
            if port.isdecimal():
                check_connection(sender, host.strip("[]"), int(port))
            else:
                check_connection(sender, target.rpartition("/")[2], _GRPC_PORT)
        return real(target, *args, **kwargs)

    for module in (grpc, grpc.aio):
        for name in ("insecure_channel", "secure_channel"):
            wrap(module, name)(channel)


def wrap_grpc_exporter(exporter: Any) -> None:
    @wrap(exporter.OTLPExporterMixin, "_export")
    def export(real: Callable[..., Any], mixin: Any, *args: Any, **kwargs: Any) -> Any:
        return mixin._result.SUCCESS if current_sender() else real(mixin, *args, **kwargs)
