"""Results of tau-bench."""

from collections.abc import Iterator
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Annotated, Any

from msgspec import UNSET, Meta, Struct

from truebar import limits
from truebar.errors import Problems, TruebarError
from truebar.files.documents import read_json
from truebar.files.shapes import to_model
from truebar.importers.base import ImportedTrial, attempt_of, reading
from truebar.importers.transcripts import read_messages

REWARD_OF_A_PASS = 1 - 1e-6
READ_ONLY = ("get_*", "search_*", "list_*", "find_*", "calculate", "think", "transfer_to_human_agents")


def is_read_only(tool: str) -> bool:
    return any(fnmatchcase(tool, pattern) for pattern in READ_ONLY)


class _Action(Struct):
    name: str
    kwargs: dict[str, Any]


class _Task(Struct):
    instruction: str
    actions: list[_Action]
    outputs: list[Any] = []


class _Info(Struct):
    task: _Task | None = None
    error: str | None = None
    reward_info: Any = UNSET  # None where the conversation never came to its end


class _TauResult(Struct):
    task_id: int | str
    trial: Annotated[int, Meta(ge=0, lt=limits.TRIALS_PER_CASE)]
    reward: float
    info: _Info
    traj: list[Any]


def read(path: Path, problems: Problems) -> Iterator[ImportedTrial]:
    document = read_json(path, limits.IMPORT_BYTES)
    if not isinstance(document.data, list):
        raise TruebarError(f"{document.where()}: tau-bench results are a JSON list. Check --format.")
    for position, data in enumerate(document.data):
        if (result := to_model(data, _TauResult, document, problems, (position,))) is None:
            continue
        with reading(where := f"{document.name} (result {position + 1})", problems):
            yield _trial(where, result)


def _trial(where: str, result: _TauResult) -> ImportedTrial:
    transcript, passed = read_messages(result.traj), result.reward >= REWARD_OF_A_PASS
    attempt = attempt_of(
        transcript if result.traj else None,
        output=transcript.last_words,  # a conversation may rightly end with a call
        passed=passed,
        error=result.info.error or "",
    )
    if result.info.reward_info is None and not (passed or attempt.error):
        attempt.broke_off = "it ran out of steps before the conversation ended"
    draft: dict[str, Any] = {}
    if task := result.info.task:
        writes = [{action.name: action.kwargs} for action in task.actions if not is_read_only(action.name)]
        # Only the benchmark's own verdict says whether the agent gave the figures that the task asks for.
        expect = {"required": writes} | ({"recorded": True} if task.outputs else {})
        draft = {"input": task.instruction, "expect": expect}
    return ImportedTrial(where, str(result.task_id), result.trial + 1, attempt, draft, unread=transcript.unread)
