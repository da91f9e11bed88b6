"""Work that an agent leaves running when it replies. It is part of the trial, so the trial waits for it."""

import asyncio
import sys
import threading
from concurrent.futures import Future
from typing import Any

GRACE_SECONDS = 5.0
_POLL_SECONDS = 0.005
_WAITS_FOR_WORK = {"Queue.get", "Event.wait", "Condition.wait"}


async def wait_for_background(work: list[Any], seconds: float) -> list[Any]:
    """Wait until each has ended, or only waits to be given more to do. Gives those that are still there."""
    loop = asyncio.get_running_loop()
    deadline = loop.time() + seconds
    while work := _prune(work, loop):
        await asyncio.sleep(_POLL_SECONDS)
        if loop.time() > deadline or all(map(is_idle, _prune(work, loop))):
            break
    return _prune(work, loop)


def _prune(work: list[Any], loop: asyncio.AbstractEventLoop) -> list[Any]:
    for item in [item for item in work if _has_ended(item, loop)]:
        work.remove(item)  # in place, since what is still running may add to it
    return work


def _has_ended(item: Any, loop: asyncio.AbstractEventLoop) -> bool:
    if isinstance(item, threading.Thread):
        return not item.is_alive()
    if isinstance(item, asyncio.TimerHandle):
        return item.cancelled() or item.when() < loop.time() - _POLL_SECONDS
    return bool(item.done())


def is_idle(item: Any) -> bool:
    """Whether it waits, with no time limit, for a queue or an event."""
    if isinstance(item, threading.Thread):
        frame = sys._current_frames().get(item.ident or 0)
        return bool(frame and frame.f_code.co_qualname in _WAITS_FOR_WORK and frame.f_locals.get("timeout") is None)
    if not isinstance(item, asyncio.Task):
        return False
    awaited: Any = item.get_coro()
    while hasattr(getattr(awaited, "cr_await", None), "cr_code"):
        awaited = awaited.cr_await
    return getattr(awaited, "__qualname__", "") in _WAITS_FOR_WORK


def name_of(item: Any) -> str:
    if isinstance(item, asyncio.Task):
        return f"the task `{getattr(item.get_coro(), '__qualname__', item.get_name())}`"
    if isinstance(item, threading.Thread):
        return f"the thread `{item.name}`"
    return "work in a pool" if isinstance(item, Future) else "a timer"
