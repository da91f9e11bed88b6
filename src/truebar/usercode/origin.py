"""Whose code is running: the agent's, or the suite's own.

The answer is a context variable. It follows work into tasks by itself, and `follow_threads` carries it into threads,
pools and exit hooks.
"""

import asyncio
import atexit
import sys
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from contextvars import ContextVar, copy_context
from functools import partial
from types import FrameType
from typing import Any

from truebar.identity.imports import is_users
from truebar.usercode.patching import wrap

UNRESTRICTED = "the suite's own code"

# UNRESTRICTED, or whatever the network guard has put there. None where nobody has said.
origin: ContextVar[Any] = ContextVar("truebar_origin", default=None)
# The list in which the running trial keeps the work that its agent starts in the background.
background_work: ContextVar[list[Any] | None] = ContextVar("truebar_background_work", default=None)
_exit_hooks: list[Callable[[], Any]] = []


class acting_as:
    """A class, because this is on the path of every call and a generator would cost five times as much."""

    __slots__ = ("_origin", "_token")

    def __init__(self, who: Any) -> None:
        self._origin = who

    def __enter__(self) -> None:
        self._token = origin.set(self._origin)

    def __exit__(self, *error: object) -> None:
        origin.reset(self._token)


def unrestricted() -> acting_as:
    return acting_as(UNRESTRICTED)


def follow_threads(current: Callable[[], Any]) -> None:
    """`current` gives the origin that new work should have."""

    @wrap(threading.Thread, "start")
    def start(real: Callable[..., None], thread: threading.Thread) -> None:
        if (who := current()) is not None:
            thread.run = _Bound(who, thread.run)  # type: ignore[method-assign]
            if module_of(sys._getframe(2)) != ThreadPoolExecutor.__module__:  # its work is waited for instead
                _keep_if_users(thread)
        real(thread)

    @wrap(ThreadPoolExecutor, "submit")
    def submit(real: Callable[..., Any], pool: Any, function: Any, /, *args: Any, **kwargs: Any) -> Any:
        if (who := current()) is None:
            return real(pool, function, *args, **kwargs)
        # A pool's threads serve many trials, so each piece of work brings its own context.
        future = real(pool, copy_context().run, _Bound(who, function), *args, **kwargs)
        _keep_if_users(future)
        return future

    @wrap(atexit, "register")
    def register(real: Callable[..., Any], function: Any, /, *args: Any, **kwargs: Any) -> Any:
        who = current()
        if who not in (None, UNRESTRICTED) and is_users(sys._getframe(2).f_code.co_filename):
            _exit_hooks.append(partial(_Bound(who, function), *args, **kwargs))
        else:
            real(function if who is None else _Bound(who, function), *args, **kwargs)
        return function


def run_exit_hooks() -> None:
    """The agent's own run as its run ends, so that what they try counts."""
    while _exit_hooks:
        with suppress(Exception):
            _exit_hooks.pop()()


def follow_tasks(loop: asyncio.AbstractEventLoop) -> None:
    def create_task(loop: asyncio.AbstractEventLoop, coroutine: Any, **options: Any) -> Any:
        task = asyncio.Task(coroutine, loop=loop, **options)
        _keep_if_users(task)
        return task

    def call_later(delay: float, *args: Any, **options: Any) -> Any:
        timer = type(loop).call_later(loop, delay, *args, **options)
        if (work := background_work.get()) is not None and is_users(sys._getframe(1).f_code.co_filename):
            work.append(timer)
        return timer

    loop.set_task_factory(create_task)
    loop.call_later = call_later  # type: ignore[method-assign, assignment]


def _keep_if_users(started: object) -> None:
    """What a library starts for its own upkeep is not waited for."""
    if (work := background_work.get()) is None:
        return
    for frame in callers():
        if not module_of(frame).startswith(("asyncio.", "concurrent.", "truebar.usercode.")):
            if is_users(frame.f_code.co_filename):
                work.append(started)
            return


def callers() -> Iterator[FrameType]:
    """The frames of the stack, the innermost first."""
    frame: FrameType | None = sys._getframe(1)
    while frame:
        yield frame
        frame = frame.f_back


def module_of(frame: FrameType) -> str:
    return str(frame.f_globals.get("__name__", ""))


class _Bound:
    """A function that runs with an origin, wherever it is called from."""

    def __init__(self, who: Any, function: Callable[..., Any]) -> None:
        self.who, self.function = who, function

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        with acting_as(self.who):
            return self.function(*args, **kwargs)

    def __eq__(self, other: object) -> bool:  # for atexit.unregister
        return other is self or other == self.function

    def __hash__(self) -> int:
        return hash(self.function)
