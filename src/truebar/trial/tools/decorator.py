"""`@truebar.tool`: during a run, a call of the function becomes a dispatch by its name."""

import inspect
import sys
from collections.abc import Callable
from functools import wraps
from typing import Any, TypeVar, overload

from truebar.trial.recorder import Recorder, active, refuse_untracked
from truebar.trial.tools.arguments import by_name, is_injected, with_defaults
from truebar.trial.tools.dispatch import dispatch, dispatch_async, record_rejected
from truebar.types import TOOLS_ATTRIBUTE, Tool
from truebar.usercode import guard

F = TypeVar("F", bound=Callable[..., Any])


@overload
def tool(function: F, /, *, read_only: bool = False) -> F: ...
@overload
def tool(*, read_only: bool = False) -> Callable[[F], F]: ...
def tool(function: F | None = None, /, *, read_only: bool = False) -> Any:
    """Mark a function as a tool. It counts as writing unless `read_only` is set.

    In the suite's `tools` file it is a stand-in. Anywhere else it is a production tool: the plain function
    outside a run, and replaced by the stand-in of the same name during one.
    """
    defined_here = sys._getframe(1).f_globals.setdefault(TOOLS_ATTRIBUTE, {})

    def decorate(function: F) -> Any:
        made = defined_here[function.__name__] = _track(function, read_only)
        return made.tracked

    return decorate if function is None else decorate(function)


def _track(function: Callable[..., Any], read_only: bool) -> Tool:
    def tracked(*args: Any, **kwargs: Any) -> Any:
        if (trial := _trial_of(made.name)) is None:
            return function(*args, **kwargs)
        arguments, injected = _split_arguments(trial, made, args, kwargs)
        return dispatch(trial, made.name, arguments, injected=injected)

    async def tracked_async(*args: Any, **kwargs: Any) -> Any:
        if (trial := _trial_of(made.name)) is None:
            return await function(*args, **kwargs)
        arguments, injected = _split_arguments(trial, made, args, kwargs)
        return await dispatch_async(trial, made.name, arguments, injected=injected)

    signature = inspect.signature(function)
    injected = frozenset(key for key, parameter in signature.parameters.items() if is_injected(parameter))
    takes_any = any(parameter.kind is parameter.VAR_KEYWORD for parameter in signature.parameters.values())
    made: Tool = Tool(
        name=function.__name__,
        function=function,
        tracked=wraps(function)(tracked_async if inspect.iscoroutinefunction(function) else tracked),
        signature=signature,
        read_only=read_only,
        parameters=None if takes_any else frozenset(signature.parameters) - injected,
        injected=injected,
    )
    return made


def _trial_of(name: str) -> Recorder | None:
    """None outside a run, where a tool is the plain function."""
    if guard.in_a_child():
        refuse_untracked(f"`{name}` was called in another process")
    trial = active.get()
    if trial is None and guard.in_force():
        refuse_untracked(f"`{name}` was called outside any trial (in a bare thread, or on import)")
    return trial


def _split_arguments(
    trial: Recorder, called: Tool, args: tuple[Any, ...], kwargs: dict[str, Any]
) -> tuple[dict[str, Any], dict[str, Any]]:
    """Those that the agent chose, and those that a framework injected."""
    try:
        named = by_name(called.signature, args, kwargs)
    except TypeError as error:
        tried = dict(zip(called.signature.parameters, args, strict=False)) | kwargs
        chosen = {key: value for key, value in tried.items() if key not in called.injected}
        record_rejected(trial, called.name, chosen, f"TypeError: {called.name}(): {error}")
        raise TypeError(f"{called.name}(): {error}") from None
    injected = {key: named.pop(key) for key in called.injected if key in named}
    return with_defaults(called, named), injected
