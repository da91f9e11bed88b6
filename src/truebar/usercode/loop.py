"""The one event loop on which users' async code runs.

A client or a semaphore belongs to the loop that first used it. So agents, checks, stand-ins and judges share a loop,
and it lasts from one run to the next.
"""

import asyncio
import os
import threading
from contextlib import suppress

from truebar.usercode.origin import follow_tasks

_lock = threading.Lock()
_current: asyncio.AbstractEventLoop | None = None


def shared_loop() -> asyncio.AbstractEventLoop:
    global _current
    with _lock:
        if _current is None:
            _current = asyncio.new_event_loop()
            follow_tasks(_current)
            threading.Thread(target=_serve, args=[_current], name="truebar-loop", daemon=True).start()
        return _current


def abandon_loop() -> None:
    """Leave a loop that users' code has blocked. What runs on it goes on there, and new work gets a new loop."""
    global _current
    _current = None


def _serve(loop: asyncio.AbstractEventLoop) -> None:
    asyncio.set_event_loop(loop)
    while True:
        # asyncio lets these two out of the loop when one of an agent's own tasks raises them.
        with suppress(SystemExit, KeyboardInterrupt):
            loop.run_forever()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=abandon_loop)  # a child has the loop, and not its thread
