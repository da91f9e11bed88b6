"""Scans. The transcripts that they keep are people's own words, so they stay in `.truebar/`, which git ignores."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

import msgspec
from msgspec.structs import replace

from truebar import redaction
from truebar.errors import TruebarError, suggest
from truebar.files.writing import write_whole
from truebar.identity.worktree import STORE_FOLDER, own_folder
from truebar.store.record import SCANS, RecordFolder
from truebar.types import Gap, Hit, HitLabel, Scan

_MOST_GAPS_ON_RECORD = 20


class ScanStore:
    def __init__(self, suite_folder: Path) -> None:
        self._suite_folder, self._folder = suite_folder, suite_folder / STORE_FOLDER / "scans"

    @contextmanager
    def keeping(self, scan_id: str) -> Iterator[IO[bytes]]:
        """The file for a scan's hits, which goes if the scan does not end."""
        own_folder(self._suite_folder)
        self._folder.mkdir(exist_ok=True)
        try:
            with (path := self._folder / f"{scan_id}.hits").open("wb") as file:
                yield file
        except BaseException:
            path.unlink(missing_ok=True)
            raise

    def save(self, scan: Scan, gaps: list[Gap]) -> None:
        """The record gets its counts and the first of these gaps, for the page."""
        write_whole(self._folder / f"{scan.id}.json", redaction.encode(scan))
        counts = replace(scan, doubts=[], notes=[], causes=[], gaps=gaps[:_MOST_GAPS_ON_RECORD])
        with (record := RecordFolder(self._suite_folder)).changing():
            record.add(SCANS, [counts])

    def names(self) -> list[str]:
        """The latest first."""
        paths = sorted(self._folder.glob("*.json"), key=lambda path: (path.stem[:15], path.stat().st_mtime_ns))
        return [path.stem for path in reversed(paths)]

    def get(self, name: str) -> Scan:
        """By its id, or the start or end of that."""
        names = self.names()
        if not (found := [one for one in names if name == "latest" or one.startswith(name) or one.endswith(name)]):
            raise TruebarError(f"There is no scan `{name}` on this machine. {suggest(name, names)}")
        return msgspec.json.decode((self._folder / f"{found[0]}.json").read_bytes(), type=Scan)

    def hit(self, name: str) -> tuple[Scan, Hit]:
        """`name` is SCAN/NUMBER."""
        scan_name, _, number = name.rpartition("/")
        if not (scan_name and number.isdecimal()):
            raise TruebarError(f"`{name}` names no transcript. Write SCAN/NUMBER as a scan prints it, such as fe90/17.")
        scan, start = self.get(scan_name), f'{{"number":{number},'.encode()
        with (self._folder / f"{scan.id}.hits").open("rb") as lines:
            for line in (line for line in lines if line.startswith(start)):
                return scan, msgspec.json.decode(line, type=Hit)
        raise TruebarError(f"Scan {scan.id} kept no transcript {number}. Its --json lists those that it kept.")

    def has_kept(self, text: str) -> bool:
        """Whether any transcript on this machine has the text."""
        wanted = msgspec.json.encode(text)[1:-1]
        for path in self._folder.glob("*.hits"):
            with path.open("rb") as lines:
                if any(wanted in line for line in lines):
                    return True
        return False

    def labels(self, scan: Scan) -> list[HitLabel]:
        path = self._folder / f"{scan.id}.labels"
        return msgspec.json.decode(path.read_bytes(), type=list[HitLabel]) if path.exists() else []

    def add_label(self, scan: Scan, label: HitLabel) -> None:
        with RecordFolder(self._suite_folder).changing():
            write_whole(self._folder / f"{scan.id}.labels", redaction.encode([*self.labels(scan), label]))


def names_a_hit(name: str) -> bool:
    return bool(re.fullmatch(r"(latest|[\da-f-]{4,})/\d+", name))
