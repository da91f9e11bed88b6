"""What the adapters share: the trial's agent, and tools by name."""

import inspect
from collections.abc import Awaitable, Callable, Iterable
from contextvars import ContextVar
from typing import Any

from truebar.errors import TruebarError
from truebar.network.gateway import current_sender
from truebar.trial.context import current, current_recorder
from truebar.trial.tools.arguments import as_call
from truebar.trial.tools.decorator import tool
from truebar.trial.tools.dispatch import dispatch, dispatch_async
from truebar.types import NoticeKind, ToolCall, ToolRequest
from truebar.usercode.threads import in_thread

AgentFunction = Callable[[Any], Awaitable[Any]]

# A framework's classes are wrapped for the whole process, and act only inside an adapter's run.
_adapted = ContextVar("truebar_adapted", default=False)


def agent_for_trial(agent: Any) -> Any:
    """The agent for this trial."""
    _adapted.set(True)
    memory = current().memory
    if "agent" not in memory:
        memory["agent"] = agent() if inspect.isfunction(agent) else agent
    return memory["agent"]


def is_answered(name: str) -> bool:
    """Whether Truebar has anything to say about this tool. A stand-in that `replaces` something waits further down."""
    sender = current_sender() if _adapted.get() else None
    if sender is None or sender.trial is None:
        return False
    if stand_in := sender.trial.stand_ins.get(name):
        return not stand_in.replaces
    gateway = sender.gateway
    return any(entry.matches_name(name) for entry in (*gateway.live, *gateway.recorded, *gateway.silenced))


def call_for(
    name: str, arguments: dict[str, Any], call_id: str, context: Any, real: Callable[[], Any]
) -> ToolCall | None:
    """None if the agent's own tool should run. One that takes other arguments may be a wrapper of the stand-in."""
    if not is_answered(name):
        return None
    trial = current_recorder()
    if (stand_in := trial.stand_ins.get(name)) is None:
        return trial.passthrough(ToolCall(name, arguments, call_id), real) if trial.passthrough else None
    injected = dict.fromkeys(stand_in.injected, context)
    try:
        as_call(stand_in.signature, arguments | injected)
    except TypeError:
        return None
    return ToolCall(name, arguments, call_id, injected)


async def answer_call(call: ToolCall) -> Any:
    """A blocking stand-in gets a thread, unless it may need what `setup` opened on this one."""
    trial = current_recorder()
    if call.answer or trial.resource is not None or inspect.iscoroutinefunction(trial.stand_ins[call.name].function):
        return await dispatch_async(trial, call)
    return await in_thread(lambda: dispatch(trial, call))


def is_tracked(function: Any) -> bool:
    """A function under @truebar.tool finds its stand-in by itself."""
    return hasattr(function, "__wrapped__") and getattr(function, "__globals__", {}).get("__name__") == tool.__module__


def note_wired(names: Iterable[str]) -> None:
    """These tools of the agent's would reach their stand-ins, even in a run that calls none of them."""
    if sender := current_sender():
        for name in filter(is_answered, names):
            sender.gateway.notice(NoticeKind.WIRED, name)


def approve(waiting: list[ToolRequest]) -> list[bool]:
    """The case's answers. Every call is recorded as an attempt, even after one that the case does not answer."""
    trial, answers, unanswered = current_recorder(), [], None
    for request in waiting:
        try:
            answers.append(trial.pause(request))
        except TruebarError as error:
            unanswered = unanswered or error
    if unanswered:
        raise unanswered
    return answers
