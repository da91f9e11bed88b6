"""The lock: which versions of the set are in force. Each entry names those that it follows, as commits do.

Two branches that amend different parts leave two heads, and the set in force is their merge.
"""

from collections.abc import Iterable, Mapping
from functools import cached_property
from typing import Any

import msgspec
from msgspec.structs import replace

from truebar import redaction
from truebar.curation.edits import Edit
from truebar.curation.withholding import restored
from truebar.errors import TruebarError
from truebar.store.record import LOCK, RecordFolder
from truebar.suite.schema import CaseSet
from truebar.types import Dependencies, Stored, Verbatim
from truebar.values import digest

_BY_KEY = ("cases", "regressions", "fixtures", "checks")
_ABSENT = msgspec.UNSET


class LockEntry(Stored):
    """`id` names its file in `versions/`. One that `adopts` brings in only what needs no review, and is no new version.

    `files` are the hashes that the data files near the set had, and `opened` are those that its code was seen to read.
    `forgiven` are the keys of the past failures that its review has set aside.
    """

    version: int
    fingerprint: Verbatim[str]
    requires: tuple[str, ...]
    id: Verbatim[str] = ""
    parents: Verbatim[tuple[str, ...]] = ()
    adopts: bool = False
    files: Dependencies = {}
    opened: Verbatim[tuple[str, ...]] = ()
    forgiven: Verbatim[tuple[str, ...]] = ()

    @property
    def file(self) -> str:
        return f"versions/{self.id}.json"


class SetVersion(Stored):
    """One version of the set, with the review that made it. `failing` cases had just failed when they were edited."""

    version: int
    at: Verbatim[str]
    case_set: CaseSet
    by: str = ""
    reviewer: str = ""
    reason: str = ""
    edits: list[Edit] = []
    failing: tuple[str, ...] = ()


class Lock:
    """It has no entries while the set is not frozen."""

    def __init__(self, record: RecordFolder) -> None:
        self.record = record
        self.entries = {entry.id: entry for found in record.entries(LOCK, LockEntry) for entry in _with_earlier(found)}
        followed = {parent for entry in self.entries.values() for parent in entry.parents}
        self.heads = [entry for entry in self.entries.values() if entry.id not in followed]
        self._lost = sorted(followed - self.entries.keys())

    @property
    def missing(self) -> str:
        """A part of it that is not in the record."""
        files = [entry.file for entry in self.heads if not self.record.has(entry.file)]
        return next(iter(files or [f"{LOCK}/ entry {name}" for name in self._lost]), "")

    @cached_property
    def versions(self) -> list[LockEntry]:
        """In the order of their numbers. If two branches both froze the set, that is one version."""
        first, *later = (entry for entry in self.entries.values() if not entry.adopts)
        return [first, *(entry for entry in later if entry.parents)]

    @property
    def requires(self) -> set[str]:
        return set(self._merged({entry.id: dict.fromkeys(entry.requires, True) for entry in self.entries.values()}))

    @property
    def forgiven(self) -> set[str]:
        return {key for entry in self.entries.values() for key in entry.forgiven}

    @property
    def opened(self) -> set[str]:
        return {name for entry in self.heads for name in entry.opened}

    def files(self, today: Mapping[str, str]) -> dict[str, str]:
        return self._merged({entry.id: entry.files for entry in self.entries.values()}, today)

    def read(self, entry: LockEntry) -> SetVersion:
        if (version := self.record.read(entry.file, SetVersion)) is None:
            raise TruebarError(f"record/{entry.file} is missing. Restore it from git.")
        return redaction.restore(version)[0]

    def set_at(self, entry: LockEntry, today: CaseSet) -> CaseSet:
        """With the words that were kept out of the record, where today's set still has them."""
        return restored(self.read(entry).case_set, today)

    def case_set(self, today: CaseSet) -> CaseSet:
        """The set in force. Where two branches changed one part, either's change is taken, if today's set has it."""
        if len(self.heads) == 1:
            return self.set_at(self.heads[0], today)
        needed = {entry.id for entry in self.heads} | {base for _, base in self._merges() if base}
        sets = {name: _parts(self.set_at(self.entries[name], today)) for name in needed}
        return _joined(self._merged(sets, _parts(today)))

    def _merges(self) -> list[tuple[str, str]]:
        """Each head after the first, with the latest entry that it shares with those before it."""
        merges, known = [], self._ancestry(self.heads[0].id)
        for head in self.heads[1:]:
            own = self._ancestry(head.id)
            merges.append((head.id, next((name for name in reversed(self.entries) if name in own & known), "")))
            known |= own
        return merges

    def _ancestry(self, name: str) -> set[str]:
        found, waiting = set(), [name]
        while waiting:
            if (name := waiting.pop()) not in found and name in self.entries:
                found.add(name)
                waiting += self.entries[name].parents
        return found

    def _merged(self, parts: Mapping[str, Mapping[Any, Any]], today: Mapping[Any, Any] | None = None) -> dict[Any, Any]:
        if not self.heads:
            return {}
        merged = dict(parts[self.heads[0].id])
        for head, base in self._merges():
            theirs, before = parts[head], parts.get(base, {})
            for key in {**merged, **theirs}:
                ours, other, old, now = (_hash_at(side, key) for side in (merged, theirs, before, today or {}))
                if other != old and (ours == old or other == now):
                    merged[key] = theirs.get(key, _ABSENT)
            merged = {key: value for key, value in merged.items() if value is not _ABSENT}
        return merged


def _with_earlier(entry: LockEntry) -> Iterable[LockEntry]:
    """The first format had one entry, and its versions were numbered in a line."""
    if entry.id:
        return [entry]
    earlier = [LockEntry(n, "", entry.requires, str(n), (str(n - 1),) * (n > 1)) for n in range(1, entry.version + 1)]
    return [*earlier[:-1], replace(earlier[-1], fingerprint=entry.fingerprint)]


def _hash_at(parts: Mapping[Any, Any], key: Any) -> str:
    return digest(parts[key]) if key in parts else ""


def _parts(case_set: CaseSet) -> dict[tuple[str, str], Any]:
    """Each part that a branch can change by itself."""
    fields = msgspec.structs.asdict(case_set)
    parts = {("rubric", criterion.id): criterion for criterion in fields.pop("rubric")}
    for field in _BY_KEY:
        parts |= {(field, name): value for name, value in fields.pop(field).items()}
    return parts | {(field, ""): value for field, value in fields.items()}


def _joined(parts: Mapping[tuple[str, str], Any]) -> CaseSet:
    fields: dict[str, Any] = {field: {} for field in (*_BY_KEY, "rubric")}
    for (field, name), value in parts.items():
        if name:
            fields[field][name] = value
        else:
            fields[field] = value
    fields["rubric"] = tuple(fields["rubric"].values())
    return CaseSet(**fields)
