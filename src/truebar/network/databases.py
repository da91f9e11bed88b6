"""SQLite files that were there before the run: the agent may read them, and not write."""

import os
import re
import sqlite3
from collections.abc import Callable, Iterable
from contextlib import suppress
from contextvars import ContextVar
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlsplit

from truebar.identity.worktree import STORE_FOLDER
from truebar.network.advice import advice_for_other
from truebar.network.gateway import Gateway, Sender, current_sender
from truebar.usercode.origin import origin
from truebar.usercode.patching import wrap
from truebar.usercode.sightings import Sightings

_WRITES = {
    getattr(sqlite3, f"SQLITE_{name}"): name.replace("_", " ")
    for name in (
        *("INSERT", "UPDATE", "DELETE", "ALTER_TABLE", "CREATE_TABLE", "CREATE_INDEX", "CREATE_VIEW", "CREATE_TRIGGER"),
        *("CREATE_VTABLE", "DROP_TABLE", "DROP_INDEX", "DROP_VIEW", "DROP_TRIGGER", "DROP_VTABLE"),
    )
}
_WRITING_PRAGMAS = ("user_version", "application_id", "schema_version", "writable_schema")
_ATTACHED = "attached-database"
_made: set[str] = set()  # the files and folders that this run has made
_is_wrapped = ContextVar("truebar_sqlite_is_wrapped", default=False)


def forget_made() -> None:
    _made.clear()


def is_new(file: str) -> bool:
    return not _made.isdisjoint((file, *map(str, Path(file).parents)))


def on_open(path: Any, flags: int) -> None:
    """For the audit event of opening a file. A copy that the suite makes of a test database is new, too."""
    if not flags & os.O_CREAT or Gateway.in_force is None or isinstance(path, int):
        return
    # TemporaryFile "truncates" its folder, which is not new for that.
    if not os.path.exists(path) or (flags & os.O_TRUNC and current_sender() is None and os.path.isfile(path)):
        _made.add(os.path.realpath(os.fsdecode(path)))


def on_mkdir(path: Any) -> None:
    if Gateway.in_force and not os.path.exists(path):
        _made.add(os.path.realpath(os.fsdecode(path)))


def on_sqlite_connect(database: Any) -> None:
    """For the audit event, which also sees a connection that did not come through the wrapper."""
    if not _is_wrapped.get() and (sender := current_sender()) and (file := old_file(database)):
        allow_or_refuse(sender, file, "a connection that cannot be watched", "")


class _Connection(sqlite3.Connection):
    """For the ways to write that SQLite asks no authorizer about."""

    def backup(self, target: sqlite3.Connection, **options: Any) -> None:
        _check_writing(target, "BACKUP")
        super().backup(target, **options)

    def blobopen(self, *args: Any, **options: Any) -> Any:
        if not options.get("readonly"):
            _check_writing(self, "UPDATE")
        return super().blobopen(*args, **options)


def _file_of(connection: sqlite3.Connection) -> str | None:
    return old_file(sqlite3.Cursor(connection).execute("PRAGMA database_list").fetchone()[2])


def _check_writing(connection: sqlite3.Connection, verb: str) -> None:
    if (sender := current_sender()) and (file := _file_of(connection)):
        allow_or_refuse(sender, file, verb, "")


def wrap_sqlite() -> None:
    def connect(real: Callable[..., sqlite3.Connection], database: Any, *args: Any, **options: Any) -> Any:
        if Gateway.in_force is None and origin.get() is None:
            return real(database, *args, **options)
        file = old_file(database)
        if file and len(args) < 6:  # a statement is checked as it is prepared, so none may be kept
            options["cached_statements"] = 0
        if len(args) < 5:
            options.setdefault("factory", _Connection)
        token = _is_wrapped.set(True)
        try:
            connection = real(database, *args, **options)
        finally:
            _is_wrapped.reset(token)
        if STORE_FOLDER not in Path(os.fsdecode(database)).parts:
            if Sightings.current and (path := _path_of(database)) and str(Path(path).resolve()) not in _made:
                Sightings.current.note_file(path)
            guard_connection(connection, file)
        return connection

    for module in (sqlite3, sqlite3.dbapi2):
        wrap(module, "connect")(connect)


def guard_open_connections(found: Iterable[sqlite3.Connection]) -> None:
    """A caller's agent may hold one from before the run. One that belongs to another thread is of no use to it."""
    for connection in found:
        with suppress(sqlite3.Error):
            if file := _file_of(connection):
                guard_connection(connection, file)


def guard_connection(connection: sqlite3.Connection, file: str | None) -> None:
    """`file` is None where the connection's own database is new. It may still attach an old one."""
    tables: set[str] = set()
    if file:
        with suppress(sqlite3.Error):
            tables = {row[0] for row in sqlite3.Cursor(connection).execute("SELECT name FROM sqlite_master")}
    connection.set_authorizer(authoriser(file, tables, []))


def authoriser(file: str | None, tables: set[str], attached: list[str]) -> Callable[..., int]:
    """For one connection. The old files that it attaches are added to `attached`."""

    def authorise(action: int, first: str | None, second: str | None, schema: str | None, trigger: str | None) -> int:
        # A name that is bound as a parameter is not shown, so it may be any file.
        if action == sqlite3.SQLITE_ATTACH and (old := _ATTACHED if first is None else old_file(first)):
            attached.append(old)
        if action == sqlite3.SQLITE_PRAGMA and second is not None and (first or "").lower() in _WRITING_PRAGMAS:
            verb = "PRAGMA"
        elif action in _WRITES and not (first or "").startswith("sqlite_"):
            verb = _WRITES[action]
        else:
            return sqlite3.SQLITE_OK
        if file and Sightings.current and current_sender() is None:  # the suite keeps its state there
            Sightings.current.note_file(file, writes=True)
        if action == sqlite3.SQLITE_ALTER_TABLE:
            schema, first = first, second
        target = file if schema in ("main", None) else next(iter(attached), None)
        is_idle = schema == "temp" or (verb.startswith("CREATE") and first in tables)  # IF NOT EXISTS
        if target is None or is_idle or (sender := current_sender()) is None:
            return sqlite3.SQLITE_OK
        try:
            allow_or_refuse(sender, target, verb, first or "")
        except RuntimeError:
            return sqlite3.SQLITE_DENY
        return sqlite3.SQLITE_OK

    return authorise


def allow_or_refuse(sender: Sender, file: str, verb: str, table: str) -> None:
    folder = sender.gateway.suite.folder
    if (entry := next((entry for entry in sender.gateway.live if entry.matches_file(file, folder)), None)) is None:
        name = Path(file).relative_to(folder).as_posix() if Path(file).is_relative_to(folder) else file
        raise sender.refusal(*advice_for_other(f"a write to {name} ({f'{verb} {table}'.strip()})", name))
    if Sightings.current:
        Sightings.current.note_file(file, writes=True)
    sender.record_live(entry, {"statement": verb, "table": table})


def _path_of(database: Any) -> str:
    """Empty for a database in memory."""
    name = os.fsdecode(database)
    if name.startswith("file:"):
        name = "" if re.search(r"[?&]mode=memory\b", name) else unquote(urlsplit(name).path)
    return "" if name == ":memory:" else name


def old_file(database: Any) -> str | None:
    """The database's file, if it was there before the run and could be written."""
    name = _path_of(database)
    if not name or re.search(r"[?&]mode=ro\b", os.fsdecode(database)) or STORE_FOLDER in Path(name).parts:
        return None
    path = Path(name).resolve()
    if not path.exists():
        _made.add(str(path))
    return None if is_new(str(path)) else str(path)
