"""What every importer gives."""

import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from msgspec import UNSET, Struct

from truebar import limits
from truebar.errors import Problems
from truebar.files.documents import parse_json, read_document
from truebar.files.text import display_path, extension, read_text
from truebar.importers.transcripts import Transcript
from truebar.types import Attempt, Usage


class ImportedTrial(Struct):
    """One trial from elsewhere. `draft` holds what the file says of its case, in the suite's own keys.

    Without an `attempt` it stands for trials that the file planned. `case` and `number` are empty where it gives none.
    """

    where: str
    case: str
    number: int
    attempt: Attempt | None
    draft: dict[str, Any] = {}
    input_fingerprint: str = ""  # where the file says that this was the case's input
    task_fingerprint: str = ""  # of the task that has this id in the file


def attempt_of(
    transcript: Transcript | None,
    *,
    output: Any = UNSET,
    passed: bool | None = None,
    error: str = "",
    seconds: float | None = None,
    usage: Iterable[Usage] = (),
) -> Attempt:
    """Whatever the file does not hold is unknown, not empty."""
    return Attempt(
        stimulus="",
        output=transcript.last_reply if output is UNSET and transcript else output,
        error=error,
        calls=tuple(transcript.calls) if transcript else None,
        changes=None,
        seconds=seconds,
        messages=tuple(transcript.messages) if transcript else (),
        usage=tuple(usage),
        recorded=passed,
        imported=True,
    )


def cut_short(reason: Any) -> str:
    """The error of a trial whose last reply stopped for this reason, if it is known not to be whole."""
    is_partial = str(reason).lower() in ("length", "max_tokens", "max_output_tokens", "model_length", "error")
    return f"the last reply stopped with `{reason}`, so it is not whole" if is_partial else ""


def records_in(path: Path) -> Iterator[tuple[str, Any]]:
    """The items of a list, the lines of a JSONL file whatever its name, or the one mapping that a file holds."""
    name = display_path(path)
    if extension(path) in (".yaml", ".yml"):
        data = read_document(path, Problems()).data
    elif re.match(r"\s*[\[{][^\n]*[\]}]\s*\n\s*[\[{]", (text := read_text(path, limits.IMPORT_BYTES))):
        yield from (
            (f"{name}:{number}", parse_json(line, name, number))
            for number, line in enumerate(text.split("\n"), 1)
            if line.strip()
        )
        return
    else:
        data = parse_json(text, name)
    yield from (
        ((f"{name} (item {n})", item) for n, item in enumerate(data, 1)) if isinstance(data, list) else [(name, data)]
    )
