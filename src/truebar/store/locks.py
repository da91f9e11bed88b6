"""A lock between processes that a kill releases, on every platform: SQLite's own file lock."""

import sqlite3
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

from truebar.errors import TruebarError
from truebar.files.text import display_path


@contextmanager
def exclusively(path: Path, wait_seconds: float, busy: str) -> Iterator[None]:
    with ExitStack() as stack:
        try:
            holder = stack.enter_context(closing(sqlite3.connect(path, timeout=wait_seconds, isolation_level=None)))
            holder.execute("PRAGMA journal_mode = OFF")
            holder.execute("BEGIN EXCLUSIVE")
        except sqlite3.DatabaseError as error:
            trouble = f"{display_path(path)} cannot be locked ({error}). Make its folder writable, or delete the file."
            raise TruebarError(busy if error.sqlite_errorcode == sqlite3.SQLITE_BUSY else trouble) from None
        yield
