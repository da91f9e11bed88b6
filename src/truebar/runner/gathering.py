"""Many calls to a model, a few at a time, from blocking code."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from typing import TypeVar

from truebar.usercode.threads import wait_for

T = TypeVar("T")
R = TypeVar("R")


def gather(
    work: Callable[[T], Awaitable[R]],
    items: Sequence[T],
    concurrency: int,
    on_close: Callable[[], Awaitable[None]],
    progress: Callable[[int, int, str], None],
) -> list[R]:
    """The results, in the order of the items."""
    results: dict[int, R] = {}
    waiting = list(enumerate(items))[::-1]

    async def worker() -> None:
        while waiting:
            index, item = waiting.pop()
            results[index] = await work(item)
            progress(len(results), len(items), "")

    async def all_workers() -> None:
        try:
            await asyncio.gather(*(worker() for _ in range(concurrency)))
        finally:
            await on_close()

    try:
        wait_for(all_workers())
    finally:
        waiting.clear()  # after Ctrl-C, spend no more
    return [results[index] for index in range(len(items))]
