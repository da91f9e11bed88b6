"""Truebar's own format: a JSON object on each line."""

from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path
from typing import Annotated, Any

from msgspec import UNSET, Meta

from truebar import limits
from truebar.errors import MISSPELLING, Problems, TruebarError, nearest
from truebar.files.documents import json_lines, listed
from truebar.files.shapes import as_model, to_model
from truebar.files.text import display_path
from truebar.importers.base import ImportedTrial, attempt_of, conversations_in, reading
from truebar.importers.transcripts import read_messages
from truebar.importers.unknown import refuse_unread_reply, unread_keys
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


_KEYS = frozenset(TranscriptLine.__struct_fields__)


def read_transcripts(path: Path, problems: Problems) -> Iterator[ImportedTrial]:
    for where, record in conversations_in(path, problems):
        with reading(where, problems):
            yield _from_production(where, record)


def _from_production(where: str, record: Any) -> ImportedTrial:
    """Beside its messages, a log has keys of its own, such as ids and times. They are listed."""
    if isinstance(record, dict) and "request" in record and "messages" not in record:
        raise TruebarError("this is a saved request. Scan it with --format openai or --format anthropic.")
    if not isinstance(record, dict) or record.keys() <= _KEYS or not record.get("messages"):
        return _trial(where, as_model(record, TranscriptLine))
    line = as_model({key: value for key, value in record.items() if _is_meant(key)}, TranscriptLine)
    trial = _trial(where, line)
    trial.unread = trial.unread | unread_keys(record, _KEYS, "the key")
    if trial.attempt and line.output is UNSET:
        refuse_unread_reply(record, _KEYS, trial.attempt.messages)
    return trial


@lru_cache(maxsize=1000)
def _is_meant(key: str) -> bool:
    """One of the format's keys, or a slip for one."""
    return nearest(str(key).lower(), _KEYS, MISSPELLING) is not None


def read(path: Path, problems: Problems) -> Iterator[ImportedTrial]:
    name = display_path(path)
    for number, data in json_lines(path, limits.IMPORT_BYTES):
        if (line := to_model(data, TrialLine, listed(name, [data], [number]), problems, (0,))) is None:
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
