"""Which files a report or an export may replace: an earlier one, or a leftover, and never someone's work."""

import gzip
import os
import zlib
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path

from truebar.errors import TruebarError
from truebar.files.text import display_path
from truebar.identity.git import git, repository_of
from truebar.identity.variables import is_dotenv
from truebar.identity.worktree import RECORD, STORE_FOLDER
from truebar.lazy_regex import lazy_regex
from truebar.reporting.ci import MARKER
from truebar.suite.fixtures import FIXTURES
from truebar.suite.reading import read_suite, suite_file
from truebar.types import StrPath

# Only the content can tell: a clone has no list of what was written, and a listed file may have been written over.
_OUTPUT = lazy_regex(
    rf"(?i)\s*(?:(?P<html><!doctype html>\s*{MARKER})|(?P<junit><\?xml[^>]*>\s*{MARKER})|(?P<markdown>{MARKER})"
    r'|(?P<export>\{"format":\s*\d+,\s*"run":))'
)
_IN_LFS = "version https://git-lfs."  # a pointer, which loses nothing
_NOUNS = {"html": "page", "junit": "JUnit report", "markdown": "Markdown report", "export": "export"}


def kind_of_output(path: Path) -> str:
    """A key of `_NOUNS`, or empty if Truebar did not write it."""
    found = _OUTPUT.match(_start_of(path))
    return found.lastgroup or "" if found else ""


def check_replaceable(files: Mapping[str, StrPath | None], suite: StrPath, inputs: Iterable[StrPath] = ()) -> None:
    """`files` are by kind of output. `inputs` are what the command reads besides the suite."""
    for kind, file in files.items():
        if file and (why := _why_not(Path(file), kind, suite_file(suite), inputs)):
            raise TruebarError(f"{display_path(Path(file))} {why}, so it was not replaced. Name another file.")


def _why_not(path: Path, kind: str, suite: Path, inputs: Iterable[StrPath]) -> str:
    if not path.is_file():  # it is new, or such as /dev/stdout
        return "is a folder" if path.is_dir() else ""
    path = path.resolve()
    is_earlier = kind_of_output(path) == kind
    if is_earlier and kind != "export":  # the record and the history have runs in the form of an export
        return ""
    if _is_among(path, map(Path, inputs)):
        return "is read by this command"
    if _is_of_the_suite(path, suite):
        return "is a file of the suite"
    if is_earlier or not path.stat().st_size or _start_of(path).startswith(_IN_LFS) or not _is_tracked(path):
        return ""
    return f"is tracked by git and is not an earlier {_NOUNS[kind]} of Truebar's"


def _start_of(path: Path) -> str:
    with suppress(OSError, EOFError, zlib.error), path.open("rb") as file:
        is_packed = file.peek(2).startswith(b"\x1f\x8b")
        return (gzip.GzipFile(fileobj=file) if is_packed else file).read(200).decode("utf-8-sig", errors="replace")
    return ""


def _is_among(path: Path, places: Iterable[Path]) -> bool:
    """By what is on disk, so that neither a link nor another case of letters hides it."""
    return any(os.path.samefile(place, one) for place in places if place.exists() for one in (path, *path.parents))


def _is_of_the_suite(path: Path, suite: Path) -> bool:
    folder = suite.parent
    store = [folder / STORE_FOLDER / name for name in ("runs.db", "runs.db-wal", "runs.db-shm", "scans")]
    if is_dotenv(path.name) or _is_among(
        path, [suite, folder / RECORD, folder / FIXTURES, folder / "drafts.yaml", *store]
    ):
        return True
    try:
        return _is_among(path, _files_named_by(suite))
    except TruebarError:  # a stored run can be reported while its suite has a mistake
        return path.suffix == ".py" or (suite.is_file() and os.fsencode(path.name) in suite.read_bytes())


def _files_named_by(place: Path) -> list[Path]:
    suite = read_suite(place)
    agents = [variant.agent for variant in suite.config.variants.values() if variant.agent]
    code = [file for agent in (None, *agents) for file in suite.agent_code(agent)]
    watched = [suite.folder / name for name in suite.workspace.watched() if name[0] != "$"]
    return [*map(Path, suite.workspace.set_files), *suite.own_code, *code, *watched]


def _is_tracked(path: Path) -> bool:
    return bool(repository_of(path.parent) and git(path.parent, "ls-files", "--", f":(literal){path.name}"))
