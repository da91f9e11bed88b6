"""Results of tau2-bench, where the simulated user has tools of its own."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from truebar import limits
from truebar.errors import Problems, TruebarError
from truebar.files.documents import read_json
from truebar.importers.base import ImportedTrial, attempt_of, of_shape
from truebar.importers.tau import REWARD_OF_A_PASS, is_read_only
from truebar.importers.transcripts import Transcript
from truebar.types import Usage

_NOT_THE_AGENTS_DOING = ("infrastructure_error", "unexpected_error", "user_error")


def read(path: Path, problems: Problems) -> Iterator[ImportedTrial]:
    document = read_json(path, limits.IMPORT_BYTES)
    with of_shape(document.name, "a tau2 results file"):
        info = document.data.get("info") or {}
        model = (info.get("agent_info") or {}).get("llm") or "unknown"
        for task in document.data["tasks"]:
            yield ImportedTrial(document.name, str(task["id"]), info.get("num_trials") or 1, None, _draft(task))
        for position, simulation in enumerate(document.data["simulations"], 1):
            where = f"{document.name} (simulation {position})"
            reward, ending = (simulation.get("reward_info") or {}).get("reward"), simulation.get("termination_reason")
            try:
                transcript = _transcript(simulation["messages"]) if simulation.get("messages") else None
            except TruebarError as error:
                problems.add(where, str(error))
                continue
            attempt = attempt_of(
                transcript,
                passed=None if reward is None else reward >= REWARD_OF_A_PASS,
                error=f"the simulation ended with {ending}" if ending in _NOT_THE_AGENTS_DOING else "",
                seconds=simulation.get("duration"),
                usage=[Usage(model, cost=simulation.get("agent_cost"))],
            )
            yield ImportedTrial(where, str(simulation["task_id"]), (simulation.get("trial") or 0) + 1, attempt)


def _is_agents(entry: dict[str, Any]) -> bool:
    return bool(entry.get("requestor", "assistant") == "assistant")


def _draft(task: dict[str, Any]) -> dict[str, Any]:
    writes = []
    for action in (task.get("evaluation_criteria") or {}).get("actions") or ():
        if _is_agents(action) and not is_read_only(action["name"]):
            compared = action.get("compare_args")
            writes.append(
                {action["name"]: {k: v for k, v in action["arguments"].items() if compared is None or k in compared}}
            )
    return {"input": (task.get("user_scenario") or {}).get("instructions"), "expect": {"required": writes}}


def _transcript(messages: list[dict[str, Any]]) -> Transcript:
    transcript = Transcript()
    for message in (one for outer in messages for one in outer.get("tool_messages") or [outer]):
        if message["role"] != "tool":
            transcript.say(message["role"], message.get("content") or "")
        elif _is_agents(message):
            transcript.answer(message["id"], message.get("content") or "", failed=bool(message.get("error")))
        for call in message.get("tool_calls") or () if message["role"] == "assistant" else ():
            transcript.call(call["id"], call["name"], call["arguments"])
    return transcript
