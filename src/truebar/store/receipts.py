"""What `record/` has seen in the history, so that a fresh clone can tell a lost history from a new one."""

from collections.abc import Iterable

from truebar.store.record import RECEIPTS, RecordFolder
from truebar.types import Stored, Verbatim


class Receipt(Stored):
    """Files of the history: those `seen` there since the last receipt, and those whose loss a review has accepted."""

    seen: Verbatim[tuple[str, ...]] = ()
    given_up: Verbatim[tuple[str, ...]] = ()


def expected_files(record: RecordFolder) -> set[str]:
    receipts = record.entries(RECEIPTS, Receipt)
    return {name for one in receipts for name in one.seen} - {name for one in receipts for name in one.given_up}


def note_seen(record: RecordFolder, names: Iterable[str]) -> None:
    noted = {name for one in record.entries(RECEIPTS, Receipt) for name in one.seen}
    if new := sorted(set(names) - noted):
        record.add(RECEIPTS, [Receipt(seen=tuple(new))])


def give_up(record: RecordFolder, names: Iterable[str]) -> None:
    record.add(RECEIPTS, [Receipt(given_up=tuple(sorted(names)))])
