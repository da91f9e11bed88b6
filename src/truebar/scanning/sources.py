"""The files that a scan names, and the transcripts in them."""

import glob
from collections.abc import Collection, Iterable, Iterator
from contextlib import closing, suppress
from pathlib import Path

from truebar import limits
from truebar.errors import Problems, TruebarError
from truebar.files.documents import JSON_LINES
from truebar.files.text import display_path, extension, read_lines
from truebar.importers import native
from truebar.importers.base import ImportedTrial
from truebar.importers.formats import format_named
from truebar.types import StrPath

_ENDINGS = (*JSON_LINES, ".json", ".yaml", ".yml", ".eval")
_MOST_MESSAGES = 5


def _mentions(path: Path, words: Collection[str]) -> bool:
    with closing(read_lines(path, limits.IMPORT_BYTES)) as lines:
        return any(word in line for _, line in lines for word in words)


class Sources:
    """`unread` counts the files and lines that gave no transcript, and `mistakes` has the first few causes."""

    def __init__(self, named: Iterable[StrPath], format_name: str) -> None:
        known = format_named(format_name)
        self._read = native.read_transcripts if format_name == "truebar" else known.read
        self.skipped: list[str] = []
        self.files = list(dict.fromkeys(path.resolve() for name in named for path in self._files_in(name)))
        if not self.files:
            raise TruebarError("Name the transcripts to scan: files, folders or globs.")
        self.unread, self.files_done = 0, 0
        self.mistakes: list[str] = []
        self.omitted: set[str] = set()

    def _files_in(self, name: StrPath) -> list[Path]:
        path = Path(name)
        matches = [path] if path.exists() else sorted(map(Path, glob.glob(str(path), recursive=True)))
        files = [match for match in matches if not match.is_dir()]
        for folder in (match for match in matches if match.is_dir()):
            inside = [one for one in sorted(folder.rglob("*")) if one.is_file()]
            inside = [one for one in inside if not any(part[0] == "." for part in one.relative_to(folder).parts)]
            files += (one for one in inside if extension(one) in _ENDINGS)
            # A rotated log, such as app.jsonl.1, would otherwise be passed over in silence.
            self.skipped += (display_path(one) for one in inside if extension(one) not in _ENDINGS)
        if not files:
            raise TruebarError(f"{display_path(path)}: there is no file of transcripts there. Check the name.")
        return files

    def __iter__(self) -> Iterator[ImportedTrial]:
        problems = Problems()
        for path in self.files:
            is_empty = True
            with problems.gathering():
                for trial in self._read(path, problems):
                    is_empty = False
                    if trial.unread and len(self.omitted) < 100:
                        self.omitted |= trial.unread
                    if problems:
                        self._note(problems)
                    if trial.attempt:
                        yield trial
            if is_empty and not problems:  # an export that failed looks just so
                problems.add(display_path(path), "it holds no transcript. If that is right, leave the file out.")
            self._note(problems)
            self.files_done += 1

    def mentioning(self, words: Collection[str]) -> Iterator[ImportedTrial]:
        """A look ahead, which counts nothing and leaves mistakes to the scan. `words` may shrink meanwhile."""
        for path in (path for path in self.files if path.is_file()):  # a pipe can be read only once
            with suppress(TruebarError):
                if extension(path) == ".eval" or _mentions(path, words):
                    yield from self._read(path, Problems())

    def _note(self, problems: Problems) -> None:
        found = problems.take()
        self.unread += len(found)
        self.mistakes += found[: _MOST_MESSAGES - len(self.mistakes)]
