"""`now:`, the time that the agent and the stand-ins see. It stands still, except while the agent sleeps."""

import asyncio
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import datetime
from functools import cache
from typing import Any
from weakref import WeakKeyDictionary

import time_machine

from truebar.identity.imports import is_users
from truebar.usercode.origin import callers, module_of
from truebar.usercode.patching import wrap

# These keep the real time: a server checks a signature, a token or a cookie against its own clock.
_REAL_TIME = (
    *("truebar", "logging", "uuid", "ssl", "http", "opentelemetry", "distributed", "tornado"),
    *(
        "botocore",
        "aiobotocore",
        "boto3",
        "azure",
        "msal",
        "google.auth",
        "google.oauth2",
        "jwt",
        "oauthlib",
        "authlib",
    ),
    *("urllib3", "requests", "httpx", "httpx2", "httpcore", "httpcore2", "aiohttp"),
)
_PREFIXES = tuple(f"{name}." for name in _REAL_TIME)
_slept: WeakKeyDictionary[Any, float] = WeakKeyDictionary()


@contextmanager
def showing_time(moment: datetime, current_trial: Callable[[], Any]) -> Iterator[None]:
    """`current_trial` gives the trial that the code which asks is part of, if any."""
    start = int(moment.timestamp()) * 10**9 + moment.microsecond * 1000

    def time_ns() -> int:
        if trial := current_trial():
            asking = (module_of(frame) for frame in callers())
            module = next(name for name in asking if name != __name__ and not name.startswith("time_machine"))
            if not f"{module}.".startswith(_PREFIXES):
                return start + int(_slept.get(trial, 0) * 10**9)
        return time_machine.escape_hatch.time.time_ns()

    _count_sleep(current_trial)
    with time_machine.travel(time.time(), tick=False) as traveller:
        traveller.time_ns = time_ns  # type: ignore[method-assign]
        yield


@cache
def _count_sleep(current_trial: Callable[[], Any]) -> None:
    """A loop that sleeps until a deadline would otherwise never end."""

    def sleep(real: Callable[..., Any], delay: float, *args: Any, **kwargs: Any) -> Any:
        if (trial := current_trial()) and is_users(sys._getframe(2).f_code.co_filename):
            _slept[trial] = _slept.get(trial, 0) + delay
        return real(delay, *args, **kwargs)

    for module in (time, asyncio):
        wrap(module, "sleep")(sleep)
