"""The table of attempts. A regrade adds only grades to it, and only for the cases that it grades again."""

import re
import sqlite3
import zlib
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import chain
from typing import Any, NamedTuple

import msgspec
from msgspec.structs import replace

from truebar import redaction
from truebar.types import Attempt, Grade, Judgement, Run, Trial

# One statement for many rows: each step of SQLite gives up the GIL, and a busy agent is slow to give it back.
_ROWS_A_STATEMENT = 1000
_encode = msgspec.json.Encoder().encode
_read_grade = msgspec.json.Decoder(Grade).decode
_read_evidence = msgspec.json.Decoder(tuple[Attempt | None, Judgement | None]).decode
_WITH_EVIDENCE = (
    "SELECT own.sequence, own.case_id, own.trial, own.grade, own.evidence, own.source, other.evidence"
    " FROM attempts AS own LEFT JOIN attempts AS other ON other.sequence = own.source"
)
_TRIALS = (
    f"{_WITH_EVIDENCE} WHERE own.run = ?1 AND own.sequence > ?2 AND own.sequence <= ?3"
    " AND (?4 IS NULL OR hex(own.case_id) IN (SELECT key FROM json_each(?4)))"
    " AND (?5 IS NULL OR (hex(own.case_id), own.trial) IN (SELECT key, value FROM json_each(?5)))"
    " ORDER BY own.sequence LIMIT 200"
)


class DamagedError(Exception):
    pass


@contextmanager
def decoding() -> Iterator[None]:
    try:
        yield
    except (msgspec.DecodeError, zlib.error, UnicodeDecodeError, TypeError) as error:
        raise DamagedError(str(error)) from None


class _Segment(NamedTuple):
    """The rows of the run with this number up to `last`, less those of the `hidden` cases."""

    number: int
    last: int
    hidden: frozenset[str]


class Attempts:
    def __init__(self, connection: sqlite3.Connection) -> None:
        self._db = connection

    def add(self, run: Run, trials: Sequence[Trial]) -> list[Grade]:
        """Gives their grades as they were stored, with secrets hidden."""
        number, stored = self.number_of(run), list[Grade]()
        for start in range(0, len(trials), _ROWS_A_STATEMENT):
            batch = trials[start : start + _ROWS_A_STATEMENT]
            evidence = list(map(_encode, map(_evidence_of, batch)))
            grades = [_encode(trial.grade) for trial in batch]
            if redaction.may_hold_a_secret(b"".join(evidence + grades)):
                for index, trial in enumerate(batch):  # the attempt first, since it shows what is a secret
                    evidence[index], grades[index] = map(redaction.encode, (_evidence_of(trial), trial.grade))
                stored += map(_read_grade, grades)
            else:
                stored += [trial.grade for trial in batch]
            self._insert(number, batch, grades, evidence)
        return stored

    def _insert(self, number: int, batch: Sequence[Trial], grades: list[bytes], evidence: list[bytes]) -> None:
        """sqlite3 looks for an adapter for each `bytes` and each None, which takes longer than storing them."""
        columns: dict[str, Iterable[Any]] = {
            "case_id": [trial.case for trial in batch],
            "trial": [trial.number for trial in batch],
            "grade": map(bytearray, grades),
            "evidence": map(bytearray, evidence),
        }
        if any(sources := [trial.row or None for trial in batch]):
            columns["source"] = sources
        rows = ",".join([f"({number}{',?' * len(columns)})"] * len(batch))
        cells = list(chain.from_iterable(zip(*columns.values(), strict=True)))
        self._db.execute(f"INSERT INTO attempts (run, {', '.join(columns)}) VALUES {rows}", cells)

    def inherit(self, run: Run, parent: Run, hidden: Iterable[str]) -> None:
        row = self.number_of(run), self.number_of(parent), self._last(), msgspec.json.encode(sorted(hidden))
        self._db.execute("INSERT INTO inheritance VALUES (?, ?, ?, ?)", row)

    def number_of(self, run: Run) -> int:
        return int(self._db.execute("SELECT number FROM runs WHERE id = ?", (run.id,)).fetchone()[0])

    def _last(self) -> int:
        return int(self._db.execute("SELECT coalesce(max(sequence), 0) FROM attempts").fetchone()[0])

    def _segments(self, run: Run) -> list[_Segment]:
        """The oldest first."""
        segments = [_Segment(self.number_of(run), self._last(), frozenset())]
        query = "SELECT parent, last, hidden FROM inheritance WHERE run = ?"
        while row := self._db.execute(query, (segments[-1].number,)).fetchone():
            with decoding():
                segments.append(_Segment(row[0], row[1], segments[-1].hidden.union(msgspec.json.decode(row[2]))))
        return segments[::-1]

    def _rows(self, run: Run, columns: str, rest: str = "", *values: Any) -> Iterator[tuple[Any, ...]]:
        query = f"SELECT case_id, {columns} FROM attempts WHERE run = ? AND sequence <= ? {rest}"
        for number, last, hidden in self._segments(run):
            rows = self._db.execute(query, (number, last, *values))
            while page := rows.fetchmany(2000):
                yield from [row for row in page if row[0] not in hidden] if hidden else page

    def grades(self, run: Run) -> Iterator[tuple[str, int, Grade]]:
        with decoding():
            for case, number, grade in self._rows(run, "trial, grade", "ORDER BY sequence"):
                yield case, number, _read_grade(grade)

    def last_trials(self, run: Run) -> dict[str, int]:
        """The highest trial number of each case."""
        return self.survey(run)[0]

    def survey(self, run: Run) -> tuple[dict[str, int], set[str]]:
        """The highest trial number of each case, and the cases of which some attempt could not be graded."""
        last: dict[str, int] = {}
        ungraded = set()
        broke = (
            """CAST(grade AS TEXT) LIKE '{"status":"errored"%' AND instr(grade, CAST('"rule":"agent"' AS BLOB)) = 0"""
        )
        for case, number, has_error in self._rows(run, f"max(trial), max({broke})", "GROUP BY 1"):
            last[case] = max(number, last.get(case, 0))
            if has_error:
                ungraded.add(case)
        return last, ungraded

    def failures_by_case(self, run: Run, cases: Collection[str]) -> dict[str, tuple[int, int]]:
        """For each of these cases that failed, how many of its trials did, and how many ran."""
        ran: dict[str, set[int]] = {}
        failed: dict[str, set[int]] = {}
        with decoding():
            for case, number, cell in (row for row in self._rows(run, "trial, grade") if row[0] in cases):
                ran.setdefault(case, set()).add(number)
                if (grade := _read_grade(cell)).never or grade.status == "failed":
                    failed.setdefault(case, set()).add(number)
        return {case: (len(numbers), len(ran[case])) for case, numbers in failed.items()}

    def attempts_by_trial(self, run: Run, cases: Collection[str]) -> Counter[tuple[str, int]]:
        """How many attempts each trial of these cases has had, less those marked superseded."""
        rows = self._rows(run, "trial", "AND json_extract(CAST(grade AS TEXT), '$.superseded') IS NULL")
        return Counter(row for row in rows if row[0] in cases)

    def trials(
        self, run: Run, cases: Collection[str] | None = None, numbers: Mapping[str, int] | None = None
    ) -> Iterator[Trial]:
        """Every attempt so far, in the order made; or only those at each case's trial in `numbers`."""
        return (replace(trial, row=0) for trial in self.located(run, cases, numbers))

    def located(
        self, run: Run, cases: Collection[str] | None = None, numbers: Mapping[str, int] | None = None
    ) -> Iterator[Trial]:
        """Like `trials`, with their rows. They are read a page at a time, so the store may be written meanwhile."""
        wanted = (
            None if cases is None else _listed(dict.fromkeys(cases, 0)),
            None if numbers is None else _listed(numbers),
        )
        with decoding():
            for number, last, hidden in self._segments(run):
                after = 0
                while rows := self._db.execute(_TRIALS, (number, after, last, *wanted)).fetchall():
                    yield from (_trial_of(*row) for row in rows if row[1] not in hidden)
                    after = rows[-1][0]

    def reader(self, run: Run) -> Callable[[str, int], Trial | None]:
        """Gives the last attempt of any trial of the run, by its case and number."""
        counted = "AND json_extract(CAST(grade AS TEXT), '$.superseded') IS NULL ORDER BY sequence"
        rows = {(case, number): row for case, number, row in self._rows(run, "trial, sequence", counted)}

        def read(case: str, number: int) -> Trial | None:
            if (row := rows.get((case, number))) is None:
                return None
            with decoding():
                return _trial_of(*self._db.execute(f"{_WITH_EVIDENCE} WHERE own.sequence = ?", (row,)).fetchall()[0])

        return read

    def cases_that_may_hold(self, run: Run, text: str) -> set[str]:
        """Those with the text's longest word anywhere in a stored trial, in any case of the ASCII letters."""
        word = max(re.findall(r"[A-Za-z0-9_-]+", text), key=len, default="")
        source = "(SELECT evidence FROM attempts AS other WHERE other.sequence = attempts.source)"
        stored = f"CAST(evidence AS TEXT) || CAST(grade AS TEXT) || coalesce(CAST({source} AS TEXT), '')"
        return {case for case, _ in self._rows(run, "trial", f"AND {stored} LIKE ?", f"%{word}%")}

    def needed_by(self, run: Run) -> set[int]:
        """The numbers of the runs that hold its rows or their attempts."""
        numbers = {segment.number for segment in self._segments(run)}
        query = (
            "SELECT DISTINCT other.run FROM attempts AS own JOIN attempts AS other ON other.sequence = own.source"
            " WHERE own.run = ?"
        )
        return numbers | {other for number in numbers for (other,) in self._db.execute(query, (number,))}


def _evidence_of(trial: Trial) -> tuple[Attempt | None, Judgement | None]:
    return None if trial.row else trial.attempt, trial.judgement


def _trial_of(row: int, case: str, number: int, grade: bytes, own: bytes, source: int | None, other: bytes) -> Trial:
    attempt, judgement = _read_evidence(own)
    if (attempt := attempt or _read_evidence(other)[0]) is None:
        raise DamagedError(f"a trial of {case} has no attempt")
    return Trial(case, number, _read_grade(grade), attempt, judgement, source or row)


def _listed(by_case: Mapping[str, int]) -> str:
    """For json_each, with the ids in hex, because it would cut one at a NUL."""
    return msgspec.json.encode({case.encode().hex().upper(): value for case, value in by_case.items()}).decode()
