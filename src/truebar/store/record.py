"""`record/`: what a team commits. Every file carries a format version and is replaced atomically."""

import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar

import msgspec

from truebar import limits, redaction
from truebar.errors import TruebarError
from truebar.files.text import display_path, read_text
from truebar.files.writing import write_whole
from truebar.identity.worktree import RECORD
from truebar.store.locks import exclusively
from truebar.store.runs import own_folder

T = TypeVar("T")

FORMAT = 1
SIGN_OFFS = "sign-offs.jsonl"
BRIDGES = "bridges.jsonl"
LABELS = "labels.jsonl"
AUDIT = "audit.json"
MIX = "production-mix.json"
_CONFLICT = re.compile(r"^(<{7}|>{7})( |\r?$)", re.MULTILINE)
_RESTORE = "Restore it from git."


class _Versioned(msgspec.Struct):
    format: int


class RecordFolder:
    def __init__(self, suite_folder: Path) -> None:
        self.folder = suite_folder / RECORD

    @contextmanager
    def changing(self) -> Iterator[None]:
        """Hold this from reading a file to writing it back."""
        lock = own_folder(self.folder.parent) / "record.lock"
        with exclusively(
            lock, 60, f"Another command is changing {display_path(self.folder)}/. Try again when it ends."
        ):
            for left_by_a_kill in self.folder.rglob(".*.part"):
                left_by_a_kill.unlink()
            yield

    def replace(self, name: str, record: Any) -> None:
        """Write a file that does not depend on what was there."""
        with self.changing():
            self.write(name, record)

    def has(self, name: str) -> bool:
        return (self.folder / name).exists()

    def read(self, name: str, kind: type[T]) -> T | None:
        return self._decode(self._text(name), kind, name, 1) if self.has(name) else None

    def read_lines(self, name: str, kind: type[T]) -> list[T]:
        lines = self._text(name).split("\n") if self.has(name) else []
        return [self._decode(line, kind, name, number) for number, line in enumerate(lines, 1) if line.strip()]

    def write(self, name: str, record: Any) -> None:
        write_whole(self.folder / name, _diffable(msgspec.json.decode(versioned(record))) + b"\n")

    def append(self, name: str, records: Iterable[Any]) -> None:
        earlier = self._text(name).rstrip().encode() if self.has(name) else b""
        write_whole(self.folder / name, b"".join(line + b"\n" for line in (earlier, *map(versioned, records)) if line))

    def _text(self, name: str) -> str:
        text = read_text(self.folder / name, limits.IMPORT_BYTES)
        if conflict := _CONFLICT.search(text):
            line = text.count("\n", 0, conflict.start()) + 1
            keep = "Keep the lines of both sides." if name.endswith(".jsonl") else "Keep one side whole."
            raise TruebarError(
                f"{display_path(self.folder / name)}:{line}: a git merge conflict is unresolved here. {keep}"
            )
        return text

    def _decode(self, text: str | bytes, kind: type[T], name: str, line: int) -> T:
        where = f"{display_path(self.folder / name)}:{line}"
        try:
            if (found := msgspec.json.decode(text, type=_Versioned).format) > FORMAT:
                raise TruebarError(
                    f"{where}: it has format {found}, and this Truebar reads up to {FORMAT}. Upgrade Truebar."
                )
            return msgspec.json.decode(text, type=kind)
        except (msgspec.DecodeError, RecursionError) as error:
            raise TruebarError(f"{where}: it is damaged ({error}). {_RESTORE}") from None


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
