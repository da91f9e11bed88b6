"""Opening the store. Whatever goes wrong with the database comes out as a message."""

import os
import shutil
import sqlite3
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

from truebar.errors import TruebarError
from truebar.files.text import display_path
from truebar.identity.worktree import STORE_FOLDER, own_folder
from truebar.store.attempts import DamagedError
from truebar.store.runs import WAIT_SECONDS, RunStore


@contextmanager
def open_store(suite_folder: Path, *, create: bool = False) -> Iterator[RunStore]:
    """With `create`, it is for writing.

    Otherwise one that is not there is empty, and one that is read-only is copied.
    """
    path = suite_folder / STORE_FOLDER / "runs.db"
    try:
        with ExitStack() as stack:
            place: Path | str = path
            if create:
                own_folder(suite_folder)
            elif not path.exists():
                place = ":memory:"
            elif not (os.access(path, os.W_OK) and os.access(path.parent, os.W_OK)):
                place = _copied(path, Path(stack.enter_context(tempfile.TemporaryDirectory())))
            connection = sqlite3.connect(place, timeout=WAIT_SECONDS, isolation_level=None, check_same_thread=False)
            yield RunStore(path, stack.enter_context(closing(connection)), is_private=place != path)
    except (sqlite3.DatabaseError, DamagedError) as error:
        raise TruebarError(f"{display_path(path)}: {_explain(error)}") from None


def _copied(path: Path, folder: Path) -> Path:
    """SQLite cannot read a write-ahead log without writing beside it."""
    for file in (path, path.with_name(f"{path.name}-wal")):
        if file.exists():
            shutil.copyfile(file, folder / file.name)
    return folder / path.name


def _explain(error: Exception) -> str:
    code = getattr(error, "sqlite_errorcode", 0) & 0xFF
    if code in (sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR):
        return f"it cannot be written ({error}). Free some space; `truebar run --resume` goes on from what was stored."
    if code in (sqlite3.SQLITE_READONLY, sqlite3.SQLITE_CANTOPEN, sqlite3.SQLITE_PERM):
        return f"it cannot be opened for writing ({error}). Make the folder writable."
    if code in (sqlite3.SQLITE_BUSY, sqlite3.SQLITE_LOCKED):
        return f"another program has kept it locked for {WAIT_SECONDS} s. Close that program and try again."
    return f"it is damaged ({error}). Move {STORE_FOLDER}/ aside and run again; record/ is not affected."
