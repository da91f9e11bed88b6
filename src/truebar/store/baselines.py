"""The baseline in `record/`: its scores as text, and its trials compressed."""

import gzip
import io
import zlib
from hashlib import sha256
from itertools import islice

import msgspec
from msgspec import field
from msgspec.structs import replace

from truebar import limits, redaction
from truebar.errors import TruebarError
from truebar.files.text import display_path
from truebar.files.writing import write_whole
from truebar.store.record import RecordFolder, versioned
from truebar.store.runs import RunStore
from truebar.types import Baseline, Plan, Run, RunContext, Stored, Trial

BASELINE = "baseline.json"


class _Header(Stored):
    run: Run
    plan: Plan
    run_context: RunContext = field(name="standing")


def _name_of(packed: bytes) -> str:
    # Named by content, so that baseline.json and its trials change as one.
    return f"baseline-{sha256(packed).hexdigest()[:16]}.jsonl.gz"


def save_baseline(record: RecordFolder, store: RunStore, run: Run, baseline: Baseline) -> None:
    packed = io.BytesIO()
    with gzip.GzipFile(fileobj=packed, mode="wb", compresslevel=3, mtime=0) as lines:
        header = _Header(replace(run, parent=""), store.plan(run), replace(store.run_context(run), baseline=None))
        lines.write(versioned(header) + b"\n")
        trials = store.trials(run)
        while batch := list(islice(trials, 200)):
            lines.write(b"".join(redaction.encode(trial) + b"\n" for trial in batch))
    baseline.trials_file = _name_of(packed.getvalue())
    write_whole(record.folder / baseline.trials_file, packed.getvalue())
    record.write(BASELINE, baseline)
    for earlier in record.folder.glob("baseline-*.jsonl.gz"):
        if earlier.name != baseline.trials_file:
            earlier.unlink()


def packed_trials(record: RecordFolder, baseline: Baseline) -> bytes:
    path = record.folder / baseline.trials_file
    packed = path.read_bytes() if path.is_file() and path.stat().st_size <= limits.IMPORT_BYTES else b""
    if _name_of(packed) != baseline.trials_file:
        raise TruebarError(
            f"{display_path(path)} is missing or damaged. Restore it from git, or run `truebar baseline` again."
        )
    return packed


def restore_baseline(record: RecordFolder, store: RunStore, baseline: Baseline) -> Run:
    """The baseline as a run in the store. On a fresh clone it is put there, behind the list of runs."""
    if run := store.get(baseline.run):
        return run
    try:
        with gzip.GzipFile(fileobj=io.BytesIO(packed_trials(record, baseline))) as lines, store.transaction():
            if run := store.get(baseline.run):  # another process was quicker
                return run
            header = msgspec.json.decode(lines.readline(), type=_Header)
            store.create(header.run, header.plan, header.run_context, listed=False)
            while batch := [msgspec.json.decode(line, type=Trial) for line in islice(lines, 1000)]:
                store.add(header.run, batch)
    except (msgspec.DecodeError, zlib.error, EOFError) as error:
        raise TruebarError(f"{display_path(record.folder / baseline.trials_file)} is damaged ({error}).") from None
    return header.run
