"""Results of tau2-bench, where the simulated user has tools of its own."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from truebar import limits
from truebar.errors import Problems, TruebarError
from truebar.files.documents import read_json
from truebar.files.shapes import of_shape
from truebar.importers.base import ImportedTrial, attempt_of
from truebar.importers.tau import REWARD_OF_A_PASS, is_read_only
from truebar.importers.transcripts import Transcript
from truebar.types import Attempt, Usage

_WHOLE = (None, "user_stop", "agent_stop")
_THE_AGENTS_DOING = ("agent_error", "max_steps", "too_many_errors", "context_window_exceeded")
# For each part of the reward that no rule of Truebar's can check, the key of the task that holds it.
_UNCHECKABLE = {
    "ENV_ASSERTION": "env_assertions",
    "COMMUNICATE": "communicate_info",
    "NL_ASSERTION": "nl_assertions",
    "ACTION": "actions",
}


def read(path: Path, problems: Problems) -> Iterator[ImportedTrial]:
    document = read_json(path, limits.IMPORT_BYTES)
    with of_shape(document.name, "a tau2 results file"):
        info = document.data.get("info") or {}
        model = (info.get("agent_info") or {}).get("llm") or "unknown"
        for task in document.data["tasks"]:
            yield ImportedTrial(document.name, str(task["id"]), info.get("num_trials") or 1, None, _draft(task))
        for position, simulation in enumerate(document.data["simulations"], 1):
            where = f"{document.name} (simulation {position})"
            try:
                attempt = _attempt(simulation, model)
            except TruebarError as error:
                problems.add(where, str(error))
                continue
            yield ImportedTrial(where, str(simulation["task_id"]), (simulation.get("trial") or 0) + 1, attempt)


def _attempt(simulation: dict[str, Any], model: str) -> Attempt:
    messages, scored = simulation.get("messages") or [], simulation.get("reward_info") or {}
    attempt = attempt_of(
        _transcript(messages) if messages else None,
        passed=None if scored.get("reward") is None else scored["reward"] >= REWARD_OF_A_PASS,
        seconds=simulation.get("duration"),
        usage=_usage(messages, model, simulation.get("agent_cost")),
    )
    lost = [part for part, reward in (scored.get("reward_breakdown") or {}).items() if reward < REWARD_OF_A_PASS]
    attempt.recorded_reason = f"it lost the reward for {' and '.join(lost)}" if lost else ""
    if (ending := simulation.get("termination_reason")) in _THE_AGENTS_DOING:
        attempt.broke_off = f"the simulation ended with {ending}"
    elif ending not in _WHOLE:
        attempt.error = f"the simulation ended with {ending}"
    return attempt


def _usage(messages: list[dict[str, Any]], model: str, cost: float | None) -> list[Usage]:
    counted = [one["usage"] for one in messages if one["role"] == "assistant" and one.get("usage")]
    if not counted:
        return [Usage(model, cost=cost)]
    given, made = (sum(used.get(key) or 0 for used in counted) for key in ("prompt_tokens", "completion_tokens"))
    return [Usage(model, calls=len(counted), input_tokens=given, output_tokens=made, cost=cost)]


def _is_agents(entry: dict[str, Any]) -> bool:
    return bool(entry.get("requestor", "assistant") == "assistant")


def _draft(task: dict[str, Any]) -> dict[str, Any]:
    writes, criteria = [], task.get("evaluation_criteria") or {}
    for action in criteria.get("actions") or ():
        if _is_agents(action) and not is_read_only(action["name"]):
            compared = action.get("compare_args")
            writes.append(
                {action["name"]: {k: v for k, v in action["arguments"].items() if compared is None or k in compared}}
            )
    expect: dict[str, Any] = {"required": writes}
    basis = criteria.get("reward_basis") or ("DB", "COMMUNICATE", "ENV_ASSERTION")
    if any(part != "DB" and (part not in _UNCHECKABLE or criteria.get(_UNCHECKABLE[part])) for part in basis):
        expect["recorded"] = True
    return {"input": (task.get("user_scenario") or {}).get("instructions"), "expect": expect}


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
