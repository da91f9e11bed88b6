"""Sending the agent's own functions to stand-ins, recordings or the live system, with no change to its code."""

import inspect
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path
from types import FunctionType
from typing import Any

from truebar.errors import TruebarError
from truebar.identity.sources import source_of_function
from truebar.network.gateway import Gateway, current_sender
from truebar.suite.entries import Entry
from truebar.trial.tools.arguments import as_type, split_arguments, type_hints
from truebar.trial.tools.decorator import as_tool_call, describe_tool
from truebar.trial.tools.dispatch import dispatch, dispatch_async
from truebar.types import TOOLS_ATTRIBUTE, NoticeKind, Tool, ToolCall
from truebar.usercode import guard
from truebar.usercode.loading import LoadedSuite
from truebar.usercode.origin import unrestricted
from truebar.usercode.patching import Redirect
from truebar.usercode.tracebacks import place_of


@contextmanager
def replacing(suite: LoadedSuite, gateway: Gateway) -> Iterator[None]:
    """For each stand-in that `replaces` a function, and each function that the suite lists."""
    with ExitStack() as stack:
        done: dict[FunctionType, str] = {}

        def redirect(spec: str, where: Callable[[], str], stand_in: Tool | None) -> None:
            try:
                functions = suite.modules.definitions(spec)
                if _is_the_agent(suite, spec):
                    raise TruebarError(f"`{spec}` is the agent itself. Name a function that it calls.")
                if functions[0] in done:
                    raise TruebarError(f"`{spec}` is also replaced by `{done[functions[0]]}`. Keep one of them.")
            except TruebarError as error:
                raise TruebarError(f"{where()}: {error}") from None
            done[functions[0]] = stand_in.name if stand_in else spec
            for function in dict.fromkeys(functions):
                stack.callback(Redirect(function, _handler(function, spec, stand_in)).undo)

        for tool in suite.tools.values():
            if spec := Entry(tool.replaces).function:
                redirect(spec, partial(place_of, tool.function), tool)
            if tool.replaces:
                gateway.notice(NoticeKind.WIRED, tool.name)
        for key in ("live", "recorded", "silenced"):
            for index, entry in enumerate(getattr(gateway, key)):
                if entry.function:
                    redirect(entry.function, partial(suite.where, key, index), None)
        yield


def _is_the_agent(suite: LoadedSuite, spec: str) -> bool:
    def place(named: str) -> tuple[Path | None, str]:
        return source_of_function(suite.folder, named), named.rpartition(":")[2]

    return isinstance(suite.config.agent, str) and place(suite.config.agent) == place(spec)


def _handler(function: FunctionType, spec: str, stand_in: Tool | None) -> Callable[..., Any]:
    described = describe_tool(function, stand_in.name if stand_in else "")
    is_async = inspect.iscoroutinefunction(function)

    def begin(original: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        """The result, or for an async function what is to be awaited for it."""
        if (sender := current_sender()) is None:  # the suite's own code gets the real one
            return original(*args, **kwargs)
        if stand_in or sender.trial:
            call = as_tool_call(sender.own_trial(described.name), described, args, kwargs)
        else:
            call = ToolCall(described.name, split_arguments(described, args, kwargs)[0])
        if not stand_in:
            call = sender.passthrough(call, partial(original, *args, **kwargs), spec) or call
        if sender.trial:
            return dispatch_async(sender.trial, call) if is_async else dispatch(sender.trial, call)
        assert call.answer
        with unrestricted():
            return call.answer()

    def restored(result: Any) -> Any:
        gateway = Gateway.in_force
        is_recorded = gateway and any(entry.function == spec for entry in gateway.recorded) and current_sender()
        return as_type(result, type_hints(function).get("return", Any)) if is_recorded else result

    async def handle_async(original: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        result = begin(original, args, kwargs)
        return restored(await result if inspect.isawaitable(result) else result)

    return handle_async if is_async else lambda original, args, kwargs: restored(begin(original, args, kwargs))


@contextmanager
def tracking_raw_tools(suite: LoadedSuite) -> Iterator[None]:
    """With @truebar.tool above a framework's decorator, the framework holds the plain function. That is sent on too."""
    with ExitStack() as stack:
        stand_ins = {tool.function for tool in suite.tools.values()}
        for module in list(sys.modules.values()):
            for tool in getattr(module, "__dict__", {}).get(TOOLS_ATTRIBUTE, ()):
                if tool.function not in stand_ins and isinstance(tool.function, FunctionType):
                    stack.callback(Redirect(tool.function, partial(_to_tracked, tool)).undo)
        yield


def _to_tracked(tool: Tool, original: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    if current_sender() and guard.in_force():
        return tool.tracked(*args, **kwargs)
    return original(*args, **kwargs)
