"""Crossing between blocking code and the event loop.

The threads here are daemons, unlike an executor's, so that code which never returns cannot keep the
process alive.
"""

import asyncio
import inspect
import queue
import threading
from collections.abc import Awaitable, Callable
from concurrent.futures import Future, wait
from contextlib import suppress
from contextvars import Context, ContextVar, copy_context
from functools import partial
from typing import Any, TypeVar

from truebar.usercode.loop import shared_loop

T = TypeVar("T")

_IDLE_SECONDS = 2.0
_tasks: "queue.SimpleQueue[Callable[[], None]]" = queue.SimpleQueue()
_idle = threading.Semaphore(0)
# What the blocking code of one `in_thread` is waiting for on the shared loop.
_awaited: ContextVar[list[Future[None]] | None] = ContextVar("truebar_awaited", default=None)


def _serve() -> None:
    while True:
        try:
            _tasks.get(timeout=_IDLE_SECONDS)()
        except queue.Empty:
            if _idle.acquire(blocking=False):
                return


def _outcome(context: Context, function: Callable[[], Any]) -> tuple[Any, BaseException | None]:
    try:
        return context.run(function), None
    except BaseException as error:
        return None, error


def _start(function: Callable[[], Any], deliver: Callable[[Any, BaseException | None], None]) -> None:
    context = copy_context()

    def task() -> None:
        outcome = _outcome(context, function)
        _idle.release()
        deliver(*outcome)

    if not _idle.acquire(blocking=False):
        threading.Thread(target=_serve, name="truebar-worker", daemon=True).start()
    _tasks.put(task)


class PinnedThread:
    """One thread and one context for all of a trial's blocking code, so that what `setup` opens can be used in it."""

    def __init__(self) -> None:
        self._tasks: queue.SimpleQueue[Callable[[], None] | None] = queue.SimpleQueue()
        self._busy = threading.Lock()
        token = _pinned.set(self)
        self._context = copy_context()
        self._release = partial(_pinned.reset, token)
        _start(self._serve, lambda result, error: None)

    def _serve(self) -> None:
        while task := self._tasks.get():
            task()

    def start(self, function: Callable[[], Any], deliver: Callable[[Any, BaseException | None], None]) -> None:
        """While the thread is busy, as it is after a timeout, the function gets another."""
        if not self._busy.acquire(blocking=False):
            _start(function, deliver)
            return

        def task() -> None:
            outcome = _outcome(self._context, function)
            self._busy.release()
            deliver(*outcome)

        self._tasks.put(task)

    def close(self) -> None:
        self._tasks.put(None)
        self._release()


_pinned: ContextVar[PinnedThread | None] = ContextVar("truebar_pinned_thread", default=None)


async def in_thread(function: Callable[[], T]) -> T:
    """Run blocking code with the caller's context, leaving the loop free."""
    loop = asyncio.get_running_loop()
    done: asyncio.Future[tuple[T, BaseException | None]] = loop.create_future()

    def deliver(*outcome: Any) -> None:
        with suppress(RuntimeError):  # the run is over
            loop.call_soon_threadsafe(lambda: None if done.done() else done.set_result(outcome))

    awaited: list[Future[None]] = []
    token = _awaited.set(awaited)
    pinned = _pinned.get()
    start = pinned.start if pinned else _start
    start(function, deliver)
    _awaited.reset(token)
    try:
        result, error = await done
    except asyncio.CancelledError:
        for future in awaited:  # the thread cannot be stopped, but this can, and it may hold a lock
            future.cancel()
        raise
    if error is not None:
        raise error
    return result


def wait_for(work: Awaitable[T], patience: float | None = None) -> T:
    """Await from blocking code, on the shared loop.

    The work gets a loop of its own if this is the shared loop's thread, or if the shared loop has not begun it within
    `patience` seconds: that loop may be waiting for this very thread.
    """
    loop, begun = shared_loop(), threading.Lock()
    done: Future[T] = Future()

    async def run_once() -> None:
        if begun.acquire(blocking=False):
            try:
                done.set_result(await work)
            except BaseException as error:
                done.set_exception(error)

    if not _is_running_here(loop):
        future = asyncio.run_coroutine_threadsafe(run_once(), loop)
        if (awaited := _awaited.get()) is not None:
            awaited.append(future)
        wait([done], patience)
    if not begun.locked():
        _start(lambda: asyncio.run(run_once()), lambda result, error: None)
    return done.result()


def _is_running_here(loop: asyncio.AbstractEventLoop) -> bool:
    try:
        return asyncio.get_running_loop() is loop
    except RuntimeError:
        return False


def awaitable(function: Callable[[Any], Any]) -> Callable[[Any], Awaitable[Any]]:
    """A user's function of one argument, sync or async, as an async one."""
    if inspect.iscoroutinefunction(function):
        return function

    async def call(given: Any) -> Any:
        result = await in_thread(lambda: function(given))
        return await result if inspect.isawaitable(result) else result

    return call
