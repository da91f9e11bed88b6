"""A whole run as lines of JSON: a header, and then each attempt. Exports, the history and baselines all use it."""

import gzip
import io
import zlib
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import IO

import msgspec
from msgspec import field
from msgspec.structs import replace

from truebar import redaction
from truebar.errors import TruebarError
from truebar.store.record import check_format, versioned
from truebar.store.runs import RunStore, describe_old_run
from truebar.types import Plan, Run, RunContext, Stored, Trial

_read_trial = msgspec.json.Decoder(Trial).decode


class _Header(Stored):
    run: Run
    plan: Plan
    run_context: RunContext = field(name="standing")


def archive_lines(store: RunStore, run: Run) -> Iterator[bytes]:
    return lines_of(run, store.plan(run), store.run_context(run), store.trials(run))


def lines_of(run: Run, plan: Plan, run_context: RunContext, trials: Iterator[Trial]) -> Iterator[bytes]:
    yield versioned(_Header(replace(run, parent=""), plan, run_context)) + b"\n"
    while batch := list(islice(trials, 200)):
        yield b"".join(redaction.encode(trial) + b"\n" for trial in batch)


def write_packed(lines: Iterable[bytes], file: IO[bytes]) -> None:
    with gzip.GzipFile(filename="", fileobj=file, mode="wb", compresslevel=3, mtime=0) as packing:
        packing.writelines(lines)


def packed(lines: Iterable[bytes]) -> bytes:
    write_packed(lines, content := io.BytesIO())
    return content.getvalue()


def is_archive_header(line: object) -> bool:
    return isinstance(line, dict) and {"format", "run", "plan"} <= line.keys()


def restore(store: RunStore, lines: Iterator[bytes | str], where: str, *, listed: bool = False) -> Run:
    """Put the run into the store, whole or not at all. One that is already there stays as it is."""
    try:
        with store.transaction():
            check_format(first := next(lines, b""), where)
            header = msgspec.json.decode(first, type=_Header)
            run = header.run
            if known := store.get(run.id):
                return known
            store.create(run, header.plan, header.run_context, listed=listed)
            attempts = 0
            while batch := [replace(_read_trial(line), row=0) for line in islice(lines, 1000) if line.strip()]:
                attempts += len(store.add(run, batch))
            if run.outcome and attempts < run.outcome.attempts:
                raise EOFError(f"it has {attempts:,} of its {run.outcome.attempts:,} trials")
            if run.tested is None:
                describe_old_run(run, header.plan, header.run_context, store.grades(run))
                store.save(run)
    except (msgspec.DecodeError, zlib.error, EOFError, gzip.BadGzipFile) as error:
        raise TruebarError(f"{where} is damaged ({error}). Get a whole copy of it.") from None
    return run


def restore_packed(store: RunStore, content: bytes, where: str) -> Run:
    with gzip.GzipFile(fileobj=io.BytesIO(content)) as lines:
        return restore(store, iter(lines), where)
