"""What the adapters share: the input as messages, and tools by name."""

import inspect
from collections.abc import Awaitable, Callable, Iterable
from contextvars import ContextVar
from typing import Any, NamedTuple

from truebar.errors import TruebarError
from truebar.network.gateway import current_sender
from truebar.trial.context import current, current_recorder
from truebar.trial.tools.arguments import as_call
from truebar.trial.tools.decorator import tool
from truebar.trial.tools.dispatch import dispatch, dispatch_async
from truebar.types import NoticeKind, ToolCall, ToolRequest
from truebar.usercode.threads import in_thread
from truebar.values import as_text

AgentFunction = Callable[[Any], Awaitable[Any]]

_IMAGE_TYPES = ("image_url", "input_image", "image")
_TEXT_TYPES = ("text", "input_text", "output_text")
# A framework's classes are wrapped for the whole process, and act only inside an adapter's run.
_adapted = ContextVar("truebar_adapted", default=False)


class Image(NamedTuple):
    """`url` may be a data: URL."""

    url: str


class InputTurn(NamedTuple):
    role: str
    parts: list[str | Image]

    @property
    def text(self) -> str:
        return "\n".join(part for part in self.parts if isinstance(part, str))

    @property
    def is_text(self) -> bool:
        return all(isinstance(part, str) for part in self.parts)


def agent_for_trial(agent: Any) -> Any:
    """The agent for this trial."""
    _adapted.set(True)
    memory = current().memory
    if "agent" not in memory:
        memory["agent"] = agent() if inspect.isfunction(agent) else agent
    return memory["agent"]


def turns_of(given: Any) -> list[InputTurn]:
    """An input may be a list of messages, or a list of text and image parts. Anything else is the user's text."""
    if _are_all(given, lambda item: item.get("role") in ("system", "user", "assistant") and "content" in item):
        return [InputTurn(item["role"], _parts_of(item["content"])) for item in given]
    return [InputTurn("user", _parts_of(given))]


def _are_all(items: Any, test: Callable[[dict[str, Any]], bool]) -> bool:
    return isinstance(items, list) and bool(items) and all(isinstance(item, dict) and test(item) for item in items)


def _parts_of(content: Any) -> list[str | Image]:
    if not _are_all(content, lambda part: part.get("type") in _IMAGE_TYPES + _TEXT_TYPES):
        return [as_text(content)]
    return [part["text"] if part["type"] in _TEXT_TYPES else _image_of(part) for part in content]


def _image_of(part: dict[str, Any]) -> Image:
    source = part.get("image_url") or part.get("source") or part
    if isinstance(source, str):
        return Image(source)
    return Image(source.get("url") or f"data:{source['media_type']};base64,{source['data']}")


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
