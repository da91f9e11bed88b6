"""`record/`: what a team commits. Files are only ever added, each under a name of its own, so branches merge.

The first format kept each kind of entry in one file. Such a file is read as the oldest entries of its kind.
"""

import os
import re
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar

import msgspec

from truebar import limits, redaction
from truebar.errors import TruebarError
from truebar.files.text import display_path, read_text
from truebar.files.writing import write_whole
from truebar.identity.worktree import RECORD, own_folder
from truebar.lazy_regex import lazy_regex
from truebar.store.locks import exclusively

T = TypeVar("T")

FORMAT = 2
SIGN_OFFS, BRIDGES, LABELS, BASELINES = "sign-offs", "bridges", "labels", "baseline"
SCANS = "scans"
AUDIT, MIX, LOCK, WARNINGS, RECEIPTS = "audit", "production-mix", "lock", "warnings", "receipts"
REFUSALS = "refusals"
_CONFLICT = lazy_regex(r"^(<{7}|>{7})( |\r?$)", re.MULTILINE)
_RESTORE = "Restore it from git."


class _Versioned(msgspec.Struct):
    format: int


class RecordFolder:
    def __init__(self, suite_folder: Path) -> None:
        self.folder = suite_folder / RECORD
        self._own_files: dict[str, str] = {}

    @contextmanager
    def changing(self) -> Iterator[None]:
        """Hold this from reading the record to adding what depends on it."""
        lock = own_folder(self.folder.parent) / "record.lock"
        with exclusively(
            lock, 60, f"Another command is changing {display_path(self.folder)}/. Try again when it ends."
        ):
            for left_by_a_kill in self.folder.rglob(".*.part"):
                left_by_a_kill.unlink()
            yield

    def has(self, name: str) -> bool:
        return (self.folder / name).exists()

    def read(self, name: str, kind: type[T]) -> T | None:
        return self._whole(name, kind) if self.has(name) else None

    def entries(self, kind: str, of: type[T]) -> list[T]:
        """Every entry of this kind, the oldest first."""
        return [entry for name in self._files(kind) for entry in self._entries_in(name, of)]

    def latest(self, kind: str, of: type[T]) -> T | None:
        return next((entry for name in self._files(kind)[-1:] for entry in self._entries_in(name, of)), None)

    def _files(self, kind: str) -> list[str]:
        folder = self.folder / kind
        names = sorted(os.listdir(folder)) if folder.is_dir() else []
        first_format = [name for name in (f"{kind}.json", f"{kind}.jsonl") if self.has(name)]
        return first_format + [f"{kind}/{name}" for name in names if name.endswith((".json", ".jsonl"))]

    def _entries_in(self, name: str, of: type[T]) -> list[T]:
        if name.endswith(".json"):
            return [self._whole(name, of)]
        lines = enumerate(self._text(name).split("\n"), 1)
        shown = display_path(self.folder / name)  # once, since it costs more than reading a line
        return [self._decode(line, of, f"{shown}:{number}") for number, line in lines if line.strip()]

    def add(self, kind: str, entries: Sequence[Any]) -> None:
        """One entry gets a file that is laid out for reading. Several get a line each."""
        if len(entries) == 1 and kind != LABELS:
            self.write(f"{self._new_name(kind)}.json", entries[0])
            return
        # One sitting's labels go on in one file, for as long as it is the latest.
        name = self._own_files.get(kind, "")
        if [name] != self._files(kind)[-1:]:
            name = self._own_files[kind] = f"{self._new_name(kind)}.jsonl"
        earlier = self._text(name).encode() if self.has(name) else b""
        write_whole(self.folder / name, earlier + b"".join(versioned(entry) + b"\n" for entry in entries))

    def _new_name(self, kind: str) -> str:
        """It sorts after all that are there, whatever the clock says."""
        numbers = [found[1] for name in self._files(kind) if (found := re.search(r"/(\d+)-[^/]*$", name))]
        stamp = time.strftime("%Y%m%dT%H%M%S", time.gmtime())
        return f"{kind}/{max(map(int, numbers), default=0) + 1:05d}-{stamp}-{os.urandom(3).hex()}"

    def write(self, name: str, record: Any) -> None:
        write_whole(self.folder / name, _diffable(msgspec.json.decode(versioned(record))) + b"\n")

    def _text(self, name: str) -> str:
        text = read_text(self.folder / name, limits.IMPORT_BYTES)
        if conflict := _CONFLICT.search(text):
            line = text.count("\n", 0, conflict.start()) + 1
            keep = "Keep the lines of both sides." if name.endswith(".jsonl") else "Keep one side whole."
            raise TruebarError(
                f"{display_path(self.folder / name)}:{line}: a git merge conflict is unresolved here. {keep}"
            )
        return text

    def _whole(self, name: str, kind: type[T]) -> T:
        return self._decode(self._text(name), kind, f"{display_path(self.folder / name)}:1")

    def _decode(self, text: str | bytes, kind: type[T], where: str) -> T:
        try:
            check_format(text, where)
            return msgspec.json.decode(text, type=kind)
        except (msgspec.DecodeError, RecursionError) as error:
            raise TruebarError(f"{where}: it is damaged ({error}). {_RESTORE}") from None


def check_format(text: str | bytes, where: str) -> None:
    if (found := msgspec.json.decode(text, type=_Versioned).format) > FORMAT:
        raise TruebarError(f"{where}: it has format {found}, and this Truebar reads up to {FORMAT}. Upgrade Truebar.")


def _diffable(value: Any, indent: bytes = b"") -> bytes:
    """JSON with a line for each small thing, so that a change of one case is a change of few lines."""
    whole = msgspec.json.format(msgspec.json.encode(value), indent=0)
    if not value or not isinstance(value, dict | list) or (indent and len(whole) <= 100) or len(indent) > 3:
        return whole
    inner = indent + b" "
    if isinstance(value, list):
        lines = [inner + _diffable(item, inner) for item in value]
    else:
        lines = [inner + msgspec.json.encode(key) + b": " + _diffable(item, inner) for key, item in value.items()]
    return whole[:1] + b"\n" + b",\n".join(lines) + b"\n" + indent + whole[-1:]


def versioned(record: Any) -> bytes:
    return msgspec.json.encode({"format": FORMAT} | msgspec.json.decode(redaction.encode(record)))
