"""Truebar's own format: a JSON object on each line."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Annotated, Any

from msgspec import UNSET, Meta

from truebar import limits
from truebar.errors import Problems
from truebar.files.documents import json_lines, listed
from truebar.files.shapes import to_model
from truebar.files.text import display_path
from truebar.importers.base import ImportedTrial, attempt_of, lines_in, reading
from truebar.importers.transcripts import read_messages
from truebar.suite.schema import TrialCount
from truebar.types import UserWritten
from truebar.values import digest


class TranscriptLine(UserWritten, kw_only=True):
    """One from production, which belongs to no case."""

    case: str | int = ""
    trial: int = 0
    input: Any = None
    output: Any = UNSET
    messages: Any = None
    passed: bool | None = None
    error: str | None = None
    seconds: Annotated[float, Meta(ge=0)] | None = None


class TrialLine(TranscriptLine, kw_only=True):
    case: str | int
    trial: TrialCount


def read_transcripts(path: Path, problems: Problems) -> Iterator[ImportedTrial]:
    return _read(path, problems, lines_in(path, problems), TranscriptLine)


def read(path: Path, problems: Problems) -> Iterator[ImportedTrial]:
    return _read(path, problems, json_lines(path, limits.IMPORT_BYTES), TrialLine)


def _read(
    path: Path, problems: Problems, lines: Iterable[tuple[int, Any]], kind: type[TranscriptLine]
) -> Iterator[ImportedTrial]:
    name = display_path(path)
    for number, data in lines:
        if (line := to_model(data, kind, listed(name, [data], [number]), problems, (0,))) is None:
            continue
        with reading(where := f"{name}:{number}", problems):
            yield _trial(where, line)


def _trial(where: str, line: TranscriptLine) -> ImportedTrial:
    transcript = None if line.messages is None else read_messages(line.messages)
    attempt = attempt_of(
        transcript, output=line.output, passed=line.passed, error=line.error or "", seconds=line.seconds
    )
    given = line.input if line.input is not None or not transcript else transcript.first_request
    draft, stated = {} if given is None else {"input": given}, "" if line.input is None else digest(line.input)
    unread = transcript.unread if transcript else set()
    return ImportedTrial(where, str(line.case), line.trial, attempt, draft, stated, unread=unread)
