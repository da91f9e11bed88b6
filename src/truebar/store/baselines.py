"""The baselines in `record/`: each one's scores as text, and its trials compressed. Earlier ones stay."""

from collections.abc import Iterable
from hashlib import sha256

from truebar import limits
from truebar.errors import TruebarError
from truebar.files.text import display_path
from truebar.files.writing import write_whole
from truebar.store.archives import packed, restore_packed
from truebar.store.record import BASELINES, RecordFolder
from truebar.store.runs import RunStore
from truebar.types import Baseline, Run
from truebar.values import digest


def baselines_in_force(record: RecordFolder) -> list[Baseline]:
    """Those that no other replaces, the oldest first. There are several after a merge, or where one fills in."""
    every = record.entries(BASELINES, Baseline)
    replaced = {name for baseline in every for name in baseline.replaces}
    return list({one.trials_file: one for one in every if one.trials_file not in replaced}.values())


def save_baseline(record: RecordFolder, lines: Iterable[bytes], baseline: Baseline) -> None:
    """Its entry is written last, so that a kill leaves the earlier one in force."""
    content = packed(lines)
    # With the names of those that it replaces, since one run may be promoted again after another.
    name = f"{baseline.promoted[:10]}-{digest(baseline.replaces)[:4]}-{_hash_of(content)}.jsonl.gz"
    baseline.trials_file = f"{BASELINES}/{name}"
    write_whole(record.folder / baseline.trials_file, content)
    record.add(BASELINES, [baseline])


def _hash_of(content: bytes) -> str:
    return sha256(content).hexdigest()[:16]


def packed_trials(record: RecordFolder, baseline: Baseline) -> bytes:
    path = record.folder / baseline.trials_file
    content = path.read_bytes() if path.is_file() and path.stat().st_size <= limits.IMPORT_BYTES else b""
    if not baseline.trials_file.endswith(f"-{_hash_of(content)}.jsonl.gz"):
        raise TruebarError(
            f"{display_path(path)} is missing or damaged. Restore it from git, or run `truebar baseline` again."
        )
    return content


def restore_baseline(record: RecordFolder, store: RunStore, baseline: Baseline) -> Run:
    """The baseline as a run in the store. On a fresh clone it is put there, behind the list of runs."""
    where = display_path(record.folder / baseline.trials_file)
    return store.get(baseline.run) or restore_packed(store, packed_trials(record, baseline), where)
