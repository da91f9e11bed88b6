"""Frozen state: NAME.json, NAME.yaml, or a folder NAME/ of documents."""

import marshal
from collections.abc import Iterator
from functools import cached_property, reduce
from operator import getitem
from pathlib import Path
from typing import Any

import msgspec

from truebar import redaction
from truebar.errors import Problems, TruebarError, suggest
from truebar.files.documents import read_document
from truebar.files.text import display_path, read_bytes, read_text
from truebar.suite.state import Differ
from truebar.types import Stored
from truebar.values import digest

FIXTURES = "fixtures"
RECORDINGS = "fixtures/recordings"
_DATA = (".json", ".yaml", ".yml")


class _FixtureFile(Stored):
    format: int
    numbered: list[tuple[Any, ...]]
    data: Any


class Fixture:
    def __init__(self, data: Any) -> None:
        self.data = data
        self.changes = Differ(data).changes
        self._packed = marshal.dumps(data)

    @property
    def size(self) -> int:
        """Roughly, in bytes."""
        return len(self._packed)

    def copy(self) -> Any:
        return marshal.loads(self._packed)

    @cached_property
    def as_json(self) -> Any:
        """The data with every key as text, which is how patterns and stored changes see it."""
        return msgspec.to_builtins(self.data, str_keys=True)

    @cached_property
    def fingerprint(self) -> str:
        return digest(self.as_json)

    def as_file(self) -> bytes:
        """JSON has only text keys, so the paths of keys that are numbers are listed beside the data."""
        return redaction.encode(_FixtureFile(1, list(_numbered(self.data, ())), self.as_json))

    @classmethod
    def from_file(cls, stored: dict[str, Any]) -> "Fixture":
        for *path, key in stored["numbered"]:
            mapping = reduce(getitem, path, stored["data"])
            mapping[key] = mapping.pop(str(key))
        return cls(stored["data"])


def _numbered(data: Any, path: tuple[Any, ...]) -> Iterator[tuple[Any, ...]]:
    for key, value in data.items() if isinstance(data, dict) else enumerate(data):
        if isinstance(key, int) and isinstance(data, dict):
            yield *path, key
        if isinstance(value, dict | list):
            yield from _numbered(value, (*path, key))


NO_FIXTURE = Fixture({})


def load_fixture(suite_folder: Path, name: str, problems: Problems) -> Fixture:
    folder = suite_folder / FIXTURES
    beside = sorted((folder / name).parent.iterdir()) if (folder / name).parent.is_dir() else []
    stem = Path(name).name
    found = [path for path in beside if path.name == stem or (path.stem == stem and path.suffix.lower() in _DATA)]
    if not found:
        known = [path.stem for path in beside]
        raise TruebarError(f"there is no fixture `{name}` in {display_path(folder)}/. {suggest(name, known)}")
    if len(found) > 1:
        raise TruebarError(
            f"the fixture `{name}` is both {display_path(found[0])} and {display_path(found[1])}. Keep one."
        )
    data = _read(found[0], problems)
    if not isinstance(data, dict | list):
        raise TruebarError(f"{display_path(found[0])} must hold a mapping or a list. For no state, write {{}}.")
    return Fixture(data)


def _read(path: Path, problems: Problems) -> Any:
    if path.is_dir():
        entries: dict[str, Any] = {}
        for entry in sorted(path.iterdir()):
            key = entry.stem if entry.suffix.lower() in _DATA else entry.name
            if key in entries:
                raise TruebarError(f"two files in {display_path(path)}/ would both be `{key}`. Rename one.")
            if not entry.name.startswith((".", "~$")) and entry.name not in ("Thumbs.db", "desktop.ini"):
                entries[key] = _read(entry, problems)
        return entries
    if path.suffix.lower() in _DATA:
        return read_document(path, problems, typed_keys=True).data
    return read_text(path).replace("\r\n", "\n")


def recordings_fingerprint(suite_folder: Path) -> str:
    """Empty if there are none. Line endings change nothing."""
    files = sorted((suite_folder / RECORDINGS).glob("*.yaml"))
    return digest([read_bytes(file).replace(b"\r\n", b"\n") for file in files]) if files else ""
