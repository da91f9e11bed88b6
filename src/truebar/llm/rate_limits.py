"""How fast to call a provider that limits its rate."""

import asyncio
import random
import re
import time
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager, suppress
from email.utils import parsedate_to_datetime

from truebar.lazy_regex import lazy_regex

_FIRST_BACKOFF_SECONDS = 0.5
_LONGEST_BACKOFF_SECONDS = 8.0
_POLL_SECONDS = 0.02
_SECONDS = {"ms": 0.001, "s": 1, "m": 60, "h": 3600}
_SPAN = lazy_regex(r"(\d+(?:\.\d+)?) ?(ms|s|m(?!illi)|h)", re.IGNORECASE)
_WAIT = lazy_regex(rf'(?:"retryDelay":\s*"|(?:retry|try again) (?:in|after) )((?:{_SPAN.pattern})+)', re.IGNORECASE)


def backoff(failures: int) -> float:
    return min(_FIRST_BACKOFF_SECONDS * 2.0 ** (failures - 1), _LONGEST_BACKOFF_SECONDS) * random.uniform(0.75, 1)


def retry_after(headers: Mapping[str, str], body: str) -> float | None:
    """The seconds that a response asks us to wait."""
    for name, scale in (("retry-after-ms", 1000), ("retry-after", 1)):
        with suppress(KeyError, ValueError):
            return max(0.0, float(headers[name]) / scale)
    with suppress(KeyError, ValueError):
        return max(0.0, parsedate_to_datetime(headers["retry-after"]).timestamp() - time.time())
    if found := _WAIT.search(body):
        return sum(float(number) * _SECONDS[unit.lower()] for number, unit in _SPAN.findall(found[1]))
    return None


class RateLimiter:
    """Halves the calls in flight at each rate limit, and lets them grow back one at a time."""

    def __init__(self) -> None:
        self._limit = float("inf")
        self._active = 0
        self._resume_at = 0.0

    @asynccontextmanager
    async def slot(self) -> AsyncIterator[None]:
        # Polled, so that it works from any event loop; nothing waits here until a limit has been met.
        while (pause := self._resume_at - time.monotonic()) > 0 or self._active >= int(min(self._limit, 1e9)):
            await asyncio.sleep(max(pause, _POLL_SECONDS))
        self._active += 1
        try:
            yield
        finally:
            self._active -= 1

    def succeeded(self) -> None:
        self._limit += 1 / self._limit

    def limited(self, seconds: float) -> None:
        now = time.monotonic()
        if now >= self._resume_at:  # one burst of refusals halves it once
            self._limit = max(min(self._limit, self._active + 1) / 2, 1)
        self._resume_at = max(self._resume_at, now + seconds)
