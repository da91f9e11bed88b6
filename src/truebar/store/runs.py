"""Runs and their trials, in `.truebar/runs.db`. Secrets are hidden in all that goes in."""

import os
import sqlite3
import time
import zlib
from collections.abc import Iterable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from datetime import datetime
from hashlib import sha256
from pathlib import Path
from typing import Any, TypeVar

import msgspec

from truebar import redaction
from truebar.errors import TruebarError
from truebar.files.text import display_path
from truebar.gate.standing import failure_in
from truebar.identity.workspace import WRITTEN
from truebar.identity.worktree import own_folder, relative_name
from truebar.store import migrations
from truebar.store.attempts import Attempts, decoding
from truebar.store.locks import exclusively
from truebar.types import Grade, Plan, Run, RunContext

T = TypeVar("T")

WAIT_SECONDS = 60


def now() -> str:
    return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime())


def new_run_id() -> str:
    return time.strftime("%Y%m%d-%H%M%S-", time.gmtime()) + os.urandom(3).hex()


class RunStore(Attempts):
    def __init__(self, path: Path, connection: sqlite3.Connection, is_private: bool = False) -> None:
        """It `is_private` if the connection is to a copy that no other process has."""
        super().__init__(connection)
        self.path, self.suite_folder = path, path.parents[1]
        connection.execute("PRAGMA synchronous = NORMAL")
        if (found := migrations.version(connection)) > len(migrations.STEPS):
            raise TruebarError(
                f"{display_path(path)} has format version {found}, and this Truebar reads up to "
                f"{len(migrations.STEPS)}. Upgrade Truebar."
            )
        if found < len(migrations.STEPS):
            busy = f"{display_path(path)} is being upgraded. Try again."
            with nullcontext() if is_private else exclusively(path.with_name("schema.lock"), WAIT_SECONDS, busy):
                migrations.migrate(connection, self._describe_old_runs)

    def _describe_old_runs(self) -> None:
        """The first format kept neither a run's agent nor its failures beside it."""
        described: dict[str, Run] = {}
        for run in sorted(self.runs(unlisted=True), key=lambda run: (run.started, bool(run.parent))):
            if run.tested is None:
                describe_old_run(
                    run, self.plan(run), self.run_context(run), self.grades(run), described.get(run.parent)
                )
                self.save(run)
            described[run.id] = run

    def working_on(self, run: Run) -> AbstractContextManager[None]:
        """Only one process adds to a run at a time."""
        (locks := self.path.with_name("locks")).mkdir(exist_ok=True)
        return exclusively(locks / run.id, 0.2, f"Run {run.id} is still going in another process. Let it end first.")

    def is_being_worked_on(self, run: Run) -> bool:
        try:
            with self.working_on(run):
                return False
        except TruebarError:
            return True

    @contextmanager
    def transaction(self) -> Iterator[None]:
        if self._db.in_transaction:
            yield
            return
        self._db.execute("BEGIN IMMEDIATE")
        with self._db:
            yield

    def create(self, run: Run, plan: Plan, run_context: RunContext, *, listed: bool = True) -> None:
        # Unlisted runs are numbered downwards from zero.
        number = "max(coalesce(max(number), 0), 0) + 1" if listed else "min(coalesce(min(number), 0), 0) - 1"
        with self.transaction():
            row = run.id, redaction.encode(run), self._keep(plan), self._keep(run_context)
            self._db.execute(f"INSERT INTO runs SELECT {number}, ?, ?, ?, ? FROM runs", row)

    def save(self, run: Run, run_context: RunContext | None = None, plan: Plan | None = None) -> None:
        with self.transaction():
            row = redaction.encode(run), run_context and self._keep(run_context), plan and self._keep(plan), run.id
            self._db.execute(
                "UPDATE runs SET record = ?, standing = coalesce(?, standing), plan = coalesce(?, plan) WHERE id = ?",
                row,
            )

    def _keep(self, record: Any) -> str:
        """Store a record once, however many runs share it."""
        data = redaction.encode(record)
        digest = sha256(data).hexdigest()
        if not self._db.execute("SELECT 1 FROM blobs WHERE digest = ?", (digest,)).fetchone():
            self._db.execute("INSERT INTO blobs VALUES (?, ?)", (digest, zlib.compress(data, 1)))
        return digest

    def runs(self, *, unlisted: bool = False) -> list[Run]:
        """Every listed run, the oldest first. With `unlisted`, Truebar's own workings come before them."""
        with decoding():
            rows = self._db.execute("SELECT record FROM runs WHERE number > 0 OR ? ORDER BY number", (unlisted,))
            return [msgspec.json.decode(record, type=Run) for (record,) in rows]

    def get(self, run_id: str) -> Run | None:
        row = self._db.execute("SELECT record FROM runs WHERE id = ?", (run_id,)).fetchone()
        with decoding():
            return msgspec.json.decode(row[0], type=Run) if row else None

    def plan(self, run: Run) -> Plan:
        return self._kept(run, "plan", Plan)

    def stamp(self, run: Run) -> tuple[object, ...]:
        """The same only while the run's plan and attempts are, since an attempt is never rewritten."""
        plan = self._db.execute("SELECT plan FROM runs WHERE id = ?", (run.id,)).fetchone()
        attempts = self._db.execute("SELECT count(*) FROM attempts").fetchone()
        return run.id, plan, attempts, self._last(), run.outcome and run.outcome.attempts

    def run_context(self, run: Run) -> RunContext:
        return self._kept(run, "standing", RunContext)

    def _kept(self, run: Run, column: str, kind: type[T]) -> T:
        query = f"SELECT data FROM runs JOIN blobs ON digest = {column} WHERE id = ?"
        with decoding():
            return msgspec.json.decode(zlib.decompress(self._db.execute(query, (run.id,)).fetchone()[0]), type=kind)

    def from_history(self, prefix: str) -> dict[str, bytes]:
        """What has been read from the history, by its name there. It is written once, so it is read once."""
        return dict(self._db.execute("SELECT name, data FROM from_history WHERE name LIKE ?", (f"{prefix}%",)))

    def keep_from_history(self, files: Mapping[str, bytes]) -> None:
        with self.transaction():
            self._db.executemany("INSERT OR REPLACE INTO from_history VALUES (?, ?)", files.items())

    def remove(self, runs: Iterable[Run]) -> None:
        with self.transaction():
            for number in list(map(self.number_of, runs)):
                for table, column in (("attempts", "run"), ("inheritance", "run"), ("runs", "number")):
                    self._db.execute(f"DELETE FROM {table} WHERE {column} = ?", (number,))
            self._db.execute(
                "DELETE FROM blobs WHERE digest NOT IN (SELECT plan FROM runs UNION SELECT standing FROM runs)"
            )
        self._db.execute("VACUUM")
        self._db.execute("PRAGMA wal_checkpoint(TRUNCATE)")


def describe_old_run(
    run: Run, plan: Plan, run_context: RunContext, grades: Iterable[tuple[str, int, Grade]], parent: Run | None = None
) -> None:
    cases = {case.id: case for case in plan.cases}
    found = (failure_in(cases[case], {}, number, grade) for case, number, grade in grades if case in cases)
    run.failures = tuple({failure.case: failure for failure in found if failure}.values())
    run.tested, run.root = run_context.agent, parent.origin if parent else ""
    run.clock = parent.clock if parent else datetime.fromisoformat(run.started).timestamp()


def note_written(suite_folder: Path, files: Iterable[Path]) -> None:
    """Truebar's own reports are no part of an agent that it cannot see into."""
    listing = suite_folder / WRITTEN
    if not os.access(suite_folder, os.W_OK):
        return
    with suppress(OSError):
        known = listing.read_text(encoding="utf-8").splitlines() if listing.exists() else []
        if new := {relative_name(os.path.abspath(file), suite_folder) for file in files} - set(known):
            own_folder(suite_folder)
            listing.write_text("".join(f"{name}\n" for name in [*known, *new]), encoding="utf-8")
