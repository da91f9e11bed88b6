"""Results of tau2-bench, where the simulated user has tools of its own."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from truebar import limits
from truebar.errors import Problems, TruebarError
from truebar.files.documents import read_json
from truebar.files.shapes import of_shape
from truebar.importers.base import ImportedTrial, attempt_of, reading
from truebar.importers.tau import REWARD_OF_A_PASS, is_read_only
from truebar.importers.transcripts import Transcript
from truebar.importers.unknown import unknown_keys, unread_keys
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
_CRITERIA = ("reward_basis", *_UNCHECKABLE.values())
_MESSAGE_KEYS = {
    *("role", "content", "tool_calls", "id", "requestor", "error", "reasoning"),
    *("turn_idx", "timestamp", "cost", "usage", "raw_data"),
}


def read(path: Path, problems: Problems) -> Iterator[ImportedTrial]:
    document = read_json(path, limits.IMPORT_BYTES)
    with of_shape(document.name, "a tau2 results file"):
        info = document.data.get("info") or {}
        model = (info.get("agent_info") or {}).get("llm") or "unknown"
        for task in document.data["tasks"]:
            with reading(where := f"{document.name} (task {task['id']})", problems):
                yield ImportedTrial(where, str(task["id"]), info.get("num_trials") or 1, None, _draft(task))
        for position, simulation in enumerate(document.data["simulations"], 1):
            with reading(where := f"{document.name} (simulation {position})", problems):
                transcript = _transcript(simulation.get("messages") or [])
                case, number = str(simulation["task_id"]), (simulation.get("trial") or 0) + 1
                attempt = _attempt(simulation, transcript, model)
                yield ImportedTrial(where, case, number, attempt, unread=transcript.unread)


def _attempt(simulation: dict[str, Any], transcript: Transcript, model: str) -> Attempt:
    messages, scored = simulation.get("messages") or [], simulation.get("reward_info") or {}
    attempt = attempt_of(
        transcript if messages else None,
        output=transcript.last_words,  # a conversation may rightly end with a call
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
    if (requestor := entry.get("requestor", "assistant")) not in ("assistant", "user"):
        raise TruebarError(f"the requestor `{requestor}` is neither `assistant` nor `user`, so its calls are no one's.")
    return bool(requestor == "assistant")


def _draft(task: dict[str, Any]) -> dict[str, Any]:
    writes, criteria = [], task.get("evaluation_criteria") or {}
    for action in criteria.get("actions") or ():
        if _is_agents(action) and not is_read_only(action["name"]):
            compared = action.get("compare_args")
            writes.append(
                {action["name"]: {k: v for k, v in action["arguments"].items() if compared is None or k in compared}}
            )
    expect = {"required": writes} | ({"recorded": True} if _needs_the_reward(criteria) else {})
    scenario = task.get("user_scenario") or {}
    # Many tasks share their instructions, and differ in these.
    setting = {"persona": scenario.get("persona"), "initial_state": task.get("initial_state")}
    context = {key: value for key, value in setting.items() if value}
    return {"input": scenario.get("instructions"), "context": context or None, "expect": expect}


def _needs_the_reward(criteria: dict[str, Any]) -> bool:
    """Whether the task asks for more than the agent's writes, or for something that is not known."""
    basis = criteria.get("reward_basis") or ("DB", "COMMUNICATE", "ENV_ASSERTION")
    if unknown_keys(criteria, _CRITERIA) or not all(map(_is_agents, criteria.get("actions") or ())):
        return True
    return any(part != "DB" and (part not in _UNCHECKABLE or criteria.get(_UNCHECKABLE[part])) for part in basis)


def _transcript(messages: list[dict[str, Any]]) -> Transcript:
    transcript = Transcript()
    for message in (one for outer in messages for one in outer.get("tool_messages") or [outer]):
        transcript.unread |= unread_keys(message, _MESSAGE_KEYS)
        role, text, calls = message["role"], message.get("content") or "", message.get("tool_calls") or ()
        if role != "tool":
            transcript.say(role, text, before_calls=bool(calls))
        elif _is_agents(message):
            transcript.answer(message["id"], text, failed=bool(message.get("error")))
        if role == "assistant":
            raw = message.get("raw_data") or {}
            transcript.ending = (raw.get("choices") or [raw])[0].get("finish_reason") or ""
            for call in calls:
                transcript.call(call["id"], call["name"], call["arguments"])
    return transcript
