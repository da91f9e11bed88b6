"""Runs and their trials, in `.truebar/runs.db`. Secrets are hidden in all that goes in."""

import os
import sqlite3
import time
import zlib
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, closing, contextmanager
from hashlib import sha256
from pathlib import Path
from typing import Any, TypeVar

import msgspec

from truebar import redaction
from truebar.errors import TruebarError, suggest
from truebar.files.text import display_path
from truebar.identity.worktree import STORE_FOLDER
from truebar.store import migrations
from truebar.store.locks import exclusively
from truebar.types import Attempt, Grade, Judgement, Plan, Run, RunContext, Trial

T = TypeVar("T")

_WAIT_SECONDS = 60
# One statement for many rows: each step of SQLite gives up the GIL, and a busy agent is slow to give it back.
_ROWS_A_STATEMENT = 1000
_read_grade = msgspec.json.Decoder(Grade).decode
_read_evidence = msgspec.json.Decoder(tuple[Attempt, Judgement | None]).decode


def now() -> str:
    return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime())


def new_run_id() -> str:
    return time.strftime("%Y%m%d-%H%M%S-", time.gmtime()) + os.urandom(2).hex()


def own_folder(suite_folder: Path) -> Path:
    folder = suite_folder / STORE_FOLDER
    folder.mkdir(exist_ok=True)
    if not (ignore := folder / ".gitignore").exists() or not ignore.stat().st_size:
        ignore.write_text("*\n", encoding="utf-8")
    return folder


@contextmanager
def store_if_any(suite_folder: Path) -> Iterator["RunStore | None"]:
    """For work that can use stored runs, and can do without."""
    if not (suite_folder / STORE_FOLDER / "runs.db").exists():
        yield None
        return
    with open_store(suite_folder) as store:
        yield store if store.runs() else None


class DamagedError(Exception):
    pass


@contextmanager
def open_store(suite_folder: Path, *, create: bool = False) -> Iterator["RunStore"]:
    """Whatever goes wrong with the database inside the block comes out as a message."""
    path = suite_folder / STORE_FOLDER / "runs.db"
    if not create and not path.exists():
        raise _no_run(path)
    try:
        if create:
            own_folder(suite_folder)
        connection = sqlite3.connect(path, timeout=_WAIT_SECONDS, isolation_level=None, check_same_thread=False)
        with closing(connection):
            yield RunStore(path, connection)
    except (sqlite3.DatabaseError, DamagedError) as error:
        raise TruebarError(f"{display_path(path)}: {_explain(error)}") from None


def _no_run(path: Path) -> TruebarError:
    return TruebarError(
        f"There is no run in {display_path(path.parent)}/ yet. Start one with `truebar run`, or give --suite."
    )


def _explain(error: Exception) -> str:
    code = getattr(error, "sqlite_errorcode", 0) & 0xFF
    if code in (sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR):
        return f"it cannot be written ({error}). Free some space; `truebar run --resume` goes on from what was stored."
    if code in (sqlite3.SQLITE_READONLY, sqlite3.SQLITE_CANTOPEN, sqlite3.SQLITE_PERM):
        return f"it cannot be opened for writing ({error}). Make the folder writable."
    if code in (sqlite3.SQLITE_BUSY, sqlite3.SQLITE_LOCKED):
        return f"another program has kept it locked for {_WAIT_SECONDS} s. Close that program and try again."
    return f"it is damaged ({error}). Move {STORE_FOLDER}/ aside and run again; record/ is not affected."


@contextmanager
def _decoding() -> Iterator[None]:
    try:
        yield
    except (msgspec.DecodeError, zlib.error, UnicodeDecodeError, TypeError) as error:
        raise DamagedError(str(error)) from None


def _listed(by_case: Mapping[str, int]) -> str:
    """For json_each, with the ids in hex, because it would cut one at a NUL."""
    return msgspec.json.encode({case.encode().hex().upper(): value for case, value in by_case.items()}).decode()


class RunStore:
    def __init__(self, path: Path, connection: sqlite3.Connection) -> None:
        self.path, self.suite_folder, self._db = path, path.parents[1], connection
        connection.execute("PRAGMA synchronous = NORMAL")
        if (found := migrations.version(connection)) > len(migrations.STEPS):
            raise TruebarError(
                f"{display_path(path)} has format version {found}, and this Truebar reads up to "
                f"{len(migrations.STEPS)}. Upgrade Truebar."
            )
        if found < len(migrations.STEPS):
            with exclusively(
                path.with_name("schema.lock"), _WAIT_SECONDS, f"{display_path(path)} is being upgraded. Try again."
            ):
                migrations.migrate(connection)

    def working_on(self, run: Run) -> AbstractContextManager[None]:
        """Only one process adds to a run at a time."""
        (locks := self.path.with_name("locks")).mkdir(exist_ok=True)
        return exclusively(locks / run.id, 0.2, f"Run {run.id} is still going in another process. Let it end first.")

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

    def add(self, run: Run, trials: Sequence[Trial]) -> None:
        number = self._number(run)
        for start in range(0, len(trials), _ROWS_A_STATEMENT):
            batch = trials[start : start + _ROWS_A_STATEMENT]
            evidence = [redaction.encode((trial.attempt, trial.judgement)) for trial in batch]
            grades = [redaction.encode(trial.grade) for trial in batch]
            cells: list[Any] = []
            for trial, grade, attempt in zip(batch, grades, evidence, strict=True):
                cells += trial.case, trial.number, grade, attempt
            rows = ",".join([f"({number},?,?,?,?)"] * len(batch))
            self._db.execute(f"INSERT INTO attempts (run, case_id, trial, grade, evidence) VALUES {rows}", cells)

    def _number(self, run: Run) -> int:
        return int(self._db.execute("SELECT number FROM runs WHERE id = ?", (run.id,)).fetchone()[0])

    def runs(self) -> list[Run]:
        """Every listed run, the oldest first."""
        with _decoding():
            rows = self._db.execute("SELECT record FROM runs WHERE number > 0 ORDER BY number")
            return [msgspec.json.decode(record, type=Run) for (record,) in rows]

    def get(self, run_id: str) -> Run | None:
        row = self._db.execute("SELECT record FROM runs WHERE id = ?", (run_id,)).fetchone()
        with _decoding():
            return msgspec.json.decode(row[0], type=Run) if row else None

    def find(self, name: str | None = None) -> Run:
        """The run with this id, or with this start or end of one; by default the latest."""
        if not isinstance(name, str | None):
            raise TruebarError(
                f"A run is named by its id, such as `report.run.id`, and not by a {type(name).__name__}."
            )
        if name and (exact := self.get(name)):
            return exact
        runs = self.runs()
        if not runs:
            raise _no_run(self.path)
        if name in (None, "latest"):
            return runs[-1]
        found = [run for run in runs if name and (run.id.startswith(name) or run.id.endswith(name))]
        if len(found) > 1:
            raise TruebarError(
                f"`{name}` fits {len(found)} runs. Give more of the id; `truebar report --list` has them."
            )
        if not found:
            raise TruebarError(f"There is no run `{name}`. {suggest(str(name), [run.id for run in reversed(runs)])}")
        return found[0]

    def plan(self, run: Run) -> Plan:
        return self._kept(run, "plan", Plan)

    def run_context(self, run: Run) -> RunContext:
        return self._kept(run, "standing", RunContext)

    def _kept(self, run: Run, column: str, kind: type[T]) -> T:
        query = f"SELECT data FROM runs JOIN blobs ON digest = {column} WHERE id = ?"
        with _decoding():
            return msgspec.json.decode(zlib.decompress(self._db.execute(query, (run.id,)).fetchone()[0]), type=kind)

    def grades(self, run: Run) -> Iterator[tuple[str, int, Grade]]:
        query = "SELECT case_id, trial, grade FROM attempts WHERE run = ? ORDER BY sequence"
        with _decoding():
            for case, number, grade in self._db.execute(query, (self._number(run),)):
                yield case, number, _read_grade(grade)

    def attempts_by_trial(self, run: Run) -> dict[tuple[str, int], int]:
        """How many attempts each trial has had, where that is more than one, less those marked superseded."""
        query = (
            "SELECT case_id, trial, count(*) FROM attempts WHERE run = ?"
            " AND json_extract(CAST(grade AS TEXT), '$.superseded') IS NULL GROUP BY 1, 2 HAVING count(*) > 1"
        )
        return {(case, number): made for case, number, made in self._db.execute(query, (self._number(run),))}

    def last_trials(self, run: Run) -> dict[str, int]:
        """The highest trial number of each case."""
        query = "SELECT case_id, max(trial) FROM attempts WHERE run = ? GROUP BY 1"
        return dict(self._db.execute(query, (self._number(run),)))

    def attempts_at(self, run: Run, numbers: Mapping[str, int]) -> dict[str, Attempt]:
        """For each case, the latest attempt at the trial with this number."""
        query = (
            "SELECT case_id, evidence FROM attempts WHERE run = ?"
            " AND (hex(case_id), trial) IN (SELECT key, value FROM json_each(?)) ORDER BY sequence"
        )
        with _decoding():
            rows = self._db.execute(query, (self._number(run), _listed(numbers)))
            return {case: _read_evidence(evidence)[0] for case, evidence in rows}

    def trials(self, run: Run, cases: Collection[str] | None = None) -> Iterator[Trial]:
        """Every attempt so far, in the order made. Read a page at a time, so the store may be written meanwhile."""
        query = (
            "SELECT sequence, case_id, trial, grade, evidence FROM attempts"
            " WHERE run = ?1 AND sequence > ?2 AND sequence <= ?3"
            " AND (?4 IS NULL OR hex(case_id) IN (SELECT key FROM json_each(?4)))"
            " ORDER BY sequence LIMIT 200"
        )
        number, after = self._number(run), 0
        wanted = None if cases is None else _listed(dict.fromkeys(cases, 0))
        last = self._db.execute("SELECT max(sequence) FROM attempts").fetchone()[0]
        with _decoding():
            while rows := self._db.execute(query, (number, after, last, wanted)).fetchall():
                for _, case_id, trial, grade, evidence in rows:
                    yield Trial(case_id, trial, _read_grade(grade), *_read_evidence(evidence))
                after = rows[-1][0]
