"""A file's text, within the size limit."""

import io
import os
from codecs import BOM_UTF8
from collections.abc import Generator, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path
from typing import IO, cast

from truebar import limits
from truebar.errors import TruebarError

_supposed: ContextVar[tuple[Path, bytes, list[Path]] | None] = ContextVar("truebar_supposed_file", default=None)


@contextmanager
def supposing(path: Path, content: bytes) -> Iterator[list[Path]]:
    """Read the file as if it had this content, to try an edit before it is written. Lists each reading."""
    readings: list[Path] = []
    token = _supposed.set((path, content, readings))
    try:
        yield readings
    finally:
        _supposed.reset(token)


def display_path(path: Path) -> str:
    """The path as its owner would type it."""
    absolute = Path(os.path.abspath(path))
    return str(absolute.relative_to(Path.cwd()) if absolute.is_relative_to(Path.cwd()) else absolute)


@contextmanager
def _opened(path: Path, limit: int) -> Iterator[IO[bytes]]:
    """The file, unpacked if its name ends in .gz."""
    import zlib

    if (supposed := _supposed.get()) and supposed[0] == path:
        supposed[2].append(path)
        yield io.BytesIO(supposed[1])
        return
    try:
        _within(limit, path.stat().st_size, path)
        if path.suffix.lower() == ".gz":
            import gzip

            with gzip.open(path) as packed:
                yield cast("IO[bytes]", packed)
        else:
            with path.open("rb") as file:
                yield file
    except FileNotFoundError:
        raise TruebarError(f"{display_path(path)}: there is no such file. Check the name and the folder.") from None
    except (OSError, EOFError, zlib.error) as error:
        raise TruebarError(
            f"{display_path(path)}: it cannot be read: {getattr(error, 'strerror', None) or error}."
        ) from None


def _within(limit: int, size: int, path: Path) -> None:
    if size > limit:
        raise TruebarError(
            f"{display_path(path)}: it is larger than the limit of {limit // limits.MEGABYTE} MB. Split it."
        )


def read_bytes(path: Path, limit: int = limits.FILE_BYTES) -> bytes:
    content = io.BytesIO()
    with _opened(path, limit) as file:
        while block := file.read(1 << 20):
            content.write(block)
            _within(limit, content.tell(), path)
    return content.getvalue()


def _decoded(data: bytes, path: Path, first_line: int) -> str:
    try:
        return data.removeprefix(BOM_UTF8).decode()
    except UnicodeDecodeError as error:
        line = first_line + error.object.count(b"\n", 0, error.start)
        raise TruebarError(
            f'{display_path(path)}:{line}: this is not UTF-8 text. Save the file as UTF-8 (in Excel, "CSV UTF-8").'
        ) from None


def read_text(path: Path, limit: int = limits.FILE_BYTES) -> str:
    return _decoded(read_bytes(path, limit), path, 1)


def read_lines(path: Path, limit: int = limits.FILE_BYTES) -> Generator[tuple[int, str], None, None]:
    """Numbered lines, a few at a time."""
    number = size = 0
    with _opened(path, limit) as file:
        while block := file.readline(limits.FILE_BYTES):
            _within(limit, size := size + len(block), path)
            for line in block.splitlines():
                yield (number := number + 1), _decoded(line, path, number)


def extension(path: Path) -> str:
    return Path(path.name.lower().removesuffix(".gz")).suffix
