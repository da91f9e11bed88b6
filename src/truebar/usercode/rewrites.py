"""Files that the agent reads and then writes. One is a setting for as long as the run leaves what it says."""

import os
import threading
from collections.abc import Iterable
from pathlib import Path

from truebar.identity.meanings import Defaults, Meaning, meaning_of


class Rewrites:
    def __init__(self, code: Iterable[Path]) -> None:
        self._defaults = Defaults(code)
        self._kept: dict[str, tuple[str, Meaning]] = {}  # by its name, each file and what it last said
        self._lock = threading.RLock()

    def begin(self, name: str, file: str) -> None:
        """Before the first write."""
        self._kept.setdefault(name, (file, meaning_of(file)))

    def is_setting(self, name: str) -> bool:
        with self._lock:
            if name not in self._kept:
                return False
            file, before = self._kept[name]
            if not (now := meaning_of(file)):  # perhaps only in the middle of a write
                return False
            if self._defaults.explain(before, now):
                self._kept[name] = file, now
            else:
                del self._kept[name]
            return name in self._kept

    def forget(self, name: str) -> None:
        with self._lock:
            self._kept.pop(name, None)

    def settings(self) -> set[str]:
        return set(filter(self.is_setting, list(self._kept)))

    def stamps(self) -> list[tuple[int, int] | None]:
        """These differ after a write, whose end no event tells of."""
        return [_stamp(file) for file, _ in list(self._kept.values())]


def _stamp(file: str) -> tuple[int, int] | None:
    try:
        stat = os.stat(file)
    except OSError:
        return None
    return stat.st_mtime_ns, stat.st_size
