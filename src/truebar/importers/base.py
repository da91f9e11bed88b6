"""What every importer gives."""

from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from itertools import chain, islice
from pathlib import Path
from typing import Any

from msgspec import UNSET, Struct

from truebar import limits
from truebar.errors import Problems, TruebarError
from truebar.files.documents import JSON_LINES, parse_json, read_document
from truebar.files.text import display_path, extension, read_lines, read_text
from truebar.importers.transcripts import Transcript
from truebar.llm.wire.base import Completion
from truebar.types import Attempt, ModelMessage, Usage

# Why a whole reply stops, as each provider and convention words it.
_WHOLE = {"", "stop", "end_turn", "stop_sequence", "eos", "eos_token", "complete", "completed"}
_WHOLE |= {"tool_calls", "tool_call", "tool_use", "function_call"}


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
    unread: set[str] = set()  # what the file holds that no reader knows
    offered: Any = None  # the request's `tools`, as the file has them

    @property
    def is_only_an_omission(self) -> bool:
        return self.attempt is None and not self.case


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
        error=error or (_cut_short(transcript) if transcript else ""),
        calls=tuple(transcript.calls) if transcript else None,
        changes=None,
        seconds=seconds,
        messages=tuple(transcript.messages) if transcript else (),
        usage=tuple(usage),
        recorded=passed,
        imported=True,
        unseen_calls=transcript.unseen_calls if transcript else "",
    )


def _cut_short(transcript: Transcript) -> str:
    """A refusal is a whole answer. A reason that is not known is not taken for one."""
    reason = transcript.ending.lower().replace("-", "_").rpartition(".")[2]  # some print an enum's member
    reply = Completion([ModelMessage("assistant", transcript.last_words or "")], Usage(""), reason)
    if reason in _WHOLE or reply.is_refusal:
        return ""
    return f"the last reply stopped with `{transcript.ending}`, so it may not be whole"


@contextmanager
def reading(where: str, problems: Problems) -> Iterator[None]:
    """One trial's mistake does not hide the next one's."""
    try:
        yield
    except TruebarError as error:
        problems.add(where, str(error).removeprefix(f"{where}: "))


def lines_in(path: Path, problems: Problems) -> Iterator[tuple[int, Any]]:
    """A torn line of a log does not hide the lines after it."""
    name = display_path(path)
    for number, line in read_lines(path, limits.IMPORT_BYTES):
        try:
            if line and not line.isspace():
                yield number, parse_json(line, name, number)
        except TruebarError as error:
            problems.keep(error)


def _is_json_lines(path: Path) -> bool:
    """Whatever its name, if its first line is a whole or a torn value and another follows."""
    with closing(read_lines(path, limits.IMPORT_BYTES)) as numbered:
        lines = (line.strip() for _, line in numbered if line.strip())
        first, second = next(lines, ""), next(lines, "")
    if extension(path) in JSON_LINES:
        return first not in ("[", "{") and (bool(second) or not first.startswith("["))
    is_whole = first.startswith(("[", "{")) and first.endswith(("]", "}")) and second.startswith(("[", "{"))
    is_torn = not first.endswith(("[", "{", ",", ":")) and second.startswith("{") and second.endswith("}")
    return is_whole or is_torn or not first


def records_in(path: Path, problems: Problems) -> Iterator[tuple[str, Any]]:
    """The items of a list, the lines of a JSONL file, or the one mapping that a file holds."""
    name = display_path(path)
    if extension(path) in (".yaml", ".yml"):
        own = Problems()
        data = read_document(path, own).data
        own.raise_any()
    elif _is_json_lines(path):
        yield from ((f"{name}:{number}", data) for number, data in lines_in(path, problems))
        return
    else:
        data = parse_json(read_text(path, limits.IMPORT_BYTES), name)
    yield from (
        ((f"{name} (item {n})", item) for n, item in enumerate(data, 1)) if isinstance(data, list) else [(name, data)]
    )


def conversations_in(path: Path, problems: Problems) -> Iterator[tuple[str, Any]]:
    """The same, where a list of messages, or a file of nothing else, stands for a record with those `messages`."""
    records = records_in(path, problems)
    start = list(islice(records, 1))
    if start and _is_a_message(start[0][1]):
        start += records
        if all(_is_a_message(data) for _, data in start):
            start = [(display_path(path), [data for _, data in start])]
    for where, data in chain(start, records):
        yield where, {"messages": data} if isinstance(data, list) else data


def _is_a_message(data: Any) -> bool:
    return (
        isinstance(data, dict)
        and ("role" in data or "type" in data)
        and data.keys().isdisjoint(("request", "messages"))
    )
