"""The history that machines share: a folder, or any address that fsspec knows. Each file is written once.

`alerts/` has the runs with a failure that stays or that cleared one, which every run must know of. `scores/` has each
run's results, and `runs/` its trials.
"""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any

from truebar import redaction
from truebar.errors import TruebarError
from truebar.files.writing import write_whole
from truebar.wording import clip

ALERTS, SCORES, RUNS = "alerts/", "scores/", "runs/"


class HistoryError(TruebarError):
    pass


class History:
    def __init__(self, place: str, suite_folder: Path) -> None:
        self.place = place
        self._address = os.path.expandvars(place)
        self._is_local = "://" not in self._address
        if self._is_local:
            self._address = str(suite_folder / os.path.expanduser(self._address))

    @cached_property
    def _opened(self) -> tuple[Any, str]:
        import fsspec

        system, root = fsspec.core.url_to_fs(self._address, use_listings_cache=False)
        return system, root.rstrip("/")

    @contextmanager
    def _reaching(self) -> Iterator[tuple[Any, str]]:
        try:
            if "${" in self._address or not self._address.strip():
                raise LookupError("a variable in it is not set")
            yield self._opened
        except Exception as error:  # each file system has errors of its own
            cause = redaction.hide(clip(" ".join(str(error).split()), 200)) or type(error).__name__
            raise HistoryError(f"The history at {self.place} cannot be reached: {cause.rstrip('.')}.") from None

    def names(self, kind: str, *, must_exist: bool) -> list[str]:
        """A history that has not been written to yet is empty, if the folder or bucket around it is there."""
        with self._reaching() as (system, root):
            try:
                listed = system.ls(f"{root}/{kind}", detail=False)
            except FileNotFoundError:
                around = os.path.dirname(root) if self._is_local else root.partition("/")[0] or "/"
                if not system.exists(root if must_exist else around):
                    raise FileNotFoundError("it is not there") from None
                return []
        return [kind + name for path in listed if not (name := path.rpartition("/")[2]).startswith(".")]

    def read(self, names: list[str]) -> dict[str, bytes]:
        with self._reaching() as (system, root):
            paths = [f"{root}/{name}" for name in names]
            contents = system.cat_ranges(paths, [None] * len(paths), [None] * len(paths)) if paths else []
            if failed := [content for content in contents if isinstance(content, Exception)]:
                raise failed[0]
            return dict(zip(names, contents, strict=True))

    def write(self, name: str, content: bytes) -> None:
        """A reader sees all of the file or none."""
        with self._reaching() as (system, root):
            if "file" in system.protocol:
                write_whole(Path(root, name), content)
            else:
                system.pipe_file(f"{root}/{name}", content)
