"""SQLite and Postgres, which use none of Python's sockets."""

from __future__ import annotations

import os
import sys
from contextlib import suppress
from contextvars import ContextVar

from .asking import ask
from .patching import wrap

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

_OK, _ATTACH = 0, 24
_HARMLESS = {20, 21, 22, 31, 32, 33}  # SQLite's codes for READ, SELECT, TRANSACTION, FUNCTION, SAVEPOINT and RECURSIVE
_is_wrapped = ContextVar("truebar_sqlite_is_wrapped", default=False)


def _old_file(database: Any) -> Any:
    name = os.fsdecode(database)
    return None if name in ("", ":memory:") else ask("old_database", _folder(), name)


def _folder() -> str:
    with suppress(FileNotFoundError):  # it has been removed, so only whole paths work
        return os.getcwd()
    return os.sep


def on_sqlite_connect(database: Any) -> None:
    """For the audit event, which also sees a connection that did not come through the wrapper."""
    if not _is_wrapped.get() and (file := _old_file(database)):
        ask("write_database", file, "a connection that cannot be watched")


def wrap_sqlite(sqlite3: Any) -> None:
    def check_writing(connection: Any, verb: str) -> None:
        if file := _old_file(sqlite3.Cursor(connection).execute("PRAGMA database_list").fetchone()[2]):
            ask("write_database", file, verb)

    class GuardedConnection(sqlite3.Connection):  # type: ignore[misc]
        """For the ways to write that SQLite asks no authorizer about."""

        def backup(self, target: Any, **options: Any) -> None:
            check_writing(target, "BACKUP")
            super().backup(target, **options)

        def blobopen(self, *args: Any, **options: Any) -> Any:
            if not options.get("readonly"):
                check_writing(self, "UPDATE")
            return super().blobopen(*args, **options)

    @wrap(sqlite3, "connect")
    def connect(real: Callable[..., Any], database: Any, *args: Any, **options: Any) -> Any:
        file, tables = _old_file(database), []
        if file and len(args) < 6:  # a statement is checked as it is prepared, so none may be kept
            options["cached_statements"] = 0
        if len(args) < 5 and options.get("factory", sqlite3.Connection) is sqlite3.Connection:
            options["factory"] = GuardedConnection
        token = _is_wrapped.set(True)
        try:
            connection = real(database, *args, **options)
        finally:
            _is_wrapped.reset(token)
        if file:
            with suppress(sqlite3.Error):
                tables = [row[0] for row in sqlite3.Cursor(connection).execute("SELECT name FROM sqlite_master")]
        connection.set_authorizer(_authoriser(file, tables))
        return connection

    if package := sys.modules.get("sqlite3"):  # a .pth file may have imported it before now
        vars(package)["connect"] = sqlite3.connect


def _authoriser(file: str | None, tables: list[str]) -> Callable[..., int]:
    attached: list[str] = []

    def authorise(action: int, *details: str | None) -> int:
        """SQLite takes an exception for a no."""
        if action in _HARMLESS or not (file or attached or action == _ATTACH):
            return _OK
        answer, attached[:] = ask("authorise", _folder(), file, tables, attached, action, *details)
        return int(answer)

    return authorise


def _check_postgres(settings: dict[str, Any]) -> None:
    found = {key: settings.get(key) or os.environ.get(f"PG{key.upper()}") for key in ("host", "hostaddr", "port")}
    ask("postgres", {key: str(value) for key, value in found.items() if value})


def wrap_psycopg(psycopg: Any) -> None:
    @wrap(psycopg.Connection, "connect")
    def connect(real: Callable[..., Any], kind: Any, conninfo: str = "", **options: Any) -> Any:
        _check_postgres({**psycopg.conninfo.conninfo_to_dict(conninfo), **options})
        return real(kind, conninfo, **options)

    @wrap(psycopg.AsyncConnection, "connect")
    async def connect_async(real: Callable[..., Any], kind: Any, conninfo: str = "", **options: Any) -> Any:
        _check_postgres({**psycopg.conninfo.conninfo_to_dict(conninfo), **options})
        return await real(kind, conninfo, **options)

    psycopg.connect = psycopg.Connection.connect


def wrap_psycopg2(psycopg2: Any) -> None:
    @wrap(psycopg2, "_connect")
    def connect(real: Callable[..., Any], dsn: str, *args: Any, **kwargs: Any) -> Any:
        _check_postgres(psycopg2.extensions.parse_dsn(dsn))
        return real(dsn, *args, **kwargs)
