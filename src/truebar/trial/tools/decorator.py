"""`@truebar.tool`: during a run, a call of the function becomes a dispatch by its name."""

import inspect
import sys
from collections.abc import Callable
from functools import partial, wraps
from types import FunctionType
from typing import Any, TypeVar, overload
from weakref import WeakSet

from truebar.suite.entries import READ_METHODS
from truebar.trial.recorder import Recorder, active, refuse_untracked
from truebar.trial.tools.arguments import is_injected, split_arguments
from truebar.trial.tools.dispatch import dispatch, dispatch_async, record_rejected
from truebar.types import TOOLS_ATTRIBUTE, Tool, ToolCall
from truebar.usercode import guard

F = TypeVar("F", bound=Callable[..., Any])


# Every production tool that goes by its function's own name, to find two that share one.
_by_name: dict[str, WeakSet[FunctionType]] = {}


@overload
def tool(function: F, /, *, read_only: bool = False, replaces: str = "", name: str = "") -> F: ...
@overload
def tool(*, read_only: bool = False, replaces: str = "", name: str = "") -> Callable[[F], F]: ...
def tool(function: F | None = None, /, *, read_only: bool = False, replaces: str = "", name: str = "") -> Any:
    """Mark a function as a tool. It counts as writing unless `read_only` is set.

    In the suite's `tools` file it is a stand-in. It answers for what it `replaces`, which is `METHOD host/path` or
    `module:function`; or else for the tool of the same `name`, which is by default the function's.

    Anywhere else it is a production tool: the plain function outside a run, and replaced by the stand-in of the same
    name during one.
    """
    defined_here = sys._getframe(1).f_globals.setdefault(TOOLS_ATTRIBUTE, [])

    def decorate(function: F) -> Any:
        if not (callable(function) and hasattr(function, "__name__")):
            raise TypeError("@truebar.tool takes a function. Put it under a framework's decorator, not above it")
        described = describe_tool(function, name, read_only, replaces)
        made = described._replace(tracked=wraps(function)(_tracking(function, described)))
        defined_here.append(made)
        if isinstance(function, FunctionType) and not (name or replaces):
            _by_name.setdefault(made.name, WeakSet()).add(function)
        return made.tracked

    return decorate if function is None else decorate(function)


def describe_tool(function: Callable[..., Any], name: str = "", read_only: bool = False, replaces: str = "") -> Tool:
    signature = inspect.signature(function)
    injected = frozenset(key for key, parameter in signature.parameters.items() if is_injected(parameter))
    takes_any = any(parameter.kind is parameter.VAR_KEYWORD for parameter in signature.parameters.values())
    return Tool(
        name=name or function.__name__,
        function=function,
        tracked=function,
        signature=signature,
        read_only=read_only or replaces.upper().startswith(tuple(f"{method} " for method in READ_METHODS)),
        parameters=None if takes_any else frozenset(signature.parameters) - injected,
        injected=injected,
        replaces=replaces,
        is_named=bool(name),
    )


def _tracking(function: Callable[..., Any], described: Tool) -> Callable[..., Any]:
    def tracked(*args: Any, **kwargs: Any) -> Any:
        if (trial := _trial_of(described.name)) is None:
            return function(*args, **kwargs)
        return dispatch(trial, _call_of(trial, described, args, kwargs))

    async def tracked_async(*args: Any, **kwargs: Any) -> Any:
        if (trial := _trial_of(described.name)) is None:
            return await function(*args, **kwargs)
        return await dispatch_async(trial, _call_of(trial, described, args, kwargs))

    return tracked_async if inspect.iscoroutinefunction(function) else tracked


def _trial_of(name: str) -> Recorder | None:
    """None outside a run, where a tool is the plain function."""
    if guard.in_a_child():
        refuse_untracked(f"`{name}` was called in another process")
    trial = active.get()
    if trial is None and guard.in_force():
        refuse_untracked(f"`{name}` was called outside any trial (in a bare thread, or on import)")
    return trial


def _call_of(trial: Recorder, called: Tool, args: tuple[Any, ...], kwargs: dict[str, Any]) -> ToolCall:
    call = as_tool_call(trial, called, args, kwargs)
    stand_in = trial.stand_ins.get(called.name)
    if stand_in is None and trial.passthrough:
        return trial.passthrough(call, partial(called.function, *args, **kwargs)) or call
    if stand_in and stand_in.function is not called.function and not called.is_named:
        _refuse_namesakes(called, stand_in)
    return call


def as_tool_call(trial: Recorder, called: Tool, args: tuple[Any, ...], kwargs: dict[str, Any]) -> ToolCall:
    """A Python call of the function that `called` describes. One that does not fit is recorded, and raises."""
    try:
        arguments, injected = split_arguments(called, args, kwargs)
    except TypeError as error:
        tried = dict(zip(called.signature.parameters, args, strict=False)) | kwargs
        chosen = {key: value for key, value in tried.items() if key not in called.injected}
        record_rejected(trial, called.name, chosen, f"TypeError: {called.name}(): {error}")
        raise TypeError(f"{called.name}(): {error}") from None
    return ToolCall(called.name, arguments, injected=injected)


def _refuse_namesakes(called: Tool, stand_in: Tool) -> None:
    """One stand-in cannot tell `Tickets.create` from `Refunds.create`."""
    places = set()
    for function in _by_name.get(called.name, ()):
        is_loaded = getattr(sys.modules.get(function.__module__), "__dict__", None) is function.__globals__
        if is_loaded and function is not stand_in.function:
            places.add(f"{function.__module__}:{function.__qualname__}")
    if len(places) > 1:
        refuse_untracked(
            f"{' and '.join(sorted(places))} are both the tool `{called.name}`",
            'Tell them apart with @truebar.tool(name="..."), and give each its own stand-in.',
        )
