"""The store's schema. Version n is what the first n steps make; a released step never changes."""

import sqlite3
from collections.abc import Callable

STEPS: list[tuple[str, ...]] = [
    (
        "CREATE TABLE blobs (digest TEXT PRIMARY KEY, data BLOB NOT NULL)",
        """CREATE TABLE runs (
            number INTEGER PRIMARY KEY,
            id TEXT NOT NULL UNIQUE,
            record BLOB NOT NULL,
            plan TEXT NOT NULL REFERENCES blobs,
            standing TEXT NOT NULL REFERENCES blobs
        )""",
        """CREATE TABLE attempts (
            sequence INTEGER PRIMARY KEY,
            run INTEGER NOT NULL REFERENCES runs,
            case_id TEXT NOT NULL,
            trial INTEGER NOT NULL,
            grade BLOB NOT NULL,
            evidence BLOB NOT NULL
        )""",
        "CREATE INDEX attempts_by_run ON attempts (run)",
    ),
    (
        # A row with a source has only a judgement as its evidence: the attempt is in that other row.
        "ALTER TABLE attempts ADD COLUMN source INTEGER",
        # A regrade has its parent's rows up to `last`, except for the cases that it lists as `hidden`.
        """CREATE TABLE inheritance (
            run INTEGER PRIMARY KEY REFERENCES runs,
            parent INTEGER NOT NULL REFERENCES runs,
            last INTEGER NOT NULL,
            hidden BLOB NOT NULL
        )""",
        "CREATE TABLE from_history (name TEXT PRIMARY KEY, data BLOB NOT NULL)",
    ),
]


def version(connection: sqlite3.Connection) -> int:
    return int(connection.execute("PRAGMA user_version").fetchone()[0])


def migrate(connection: sqlite3.Connection, fill_in: Callable[[], None]) -> None:
    """It is one transaction, so that a kill leaves a whole version. `fill_in` adds what old rows lack."""
    connection.execute("PRAGMA journal_mode = WAL")
    connection.execute("BEGIN IMMEDIATE")
    with connection:
        for statements in STEPS[version(connection) :]:
            for statement in statements:
                connection.execute(statement)
        fill_in()
        connection.execute(f"PRAGMA user_version = {len(STEPS)}")
