"""`now:`, the time that the agent and the stand-ins see. It stands still."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import datetime

import time_machine

from truebar.usercode.origin import callers, module_of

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


@contextmanager
def showing_time(moment: datetime, applies: Callable[[], bool]) -> Iterator[None]:
    """`applies` says whether the code that asks is part of a trial."""
    shown = int(moment.timestamp()) * 10**9 + moment.microsecond * 1000

    def time_ns() -> int:
        if applies():
            asking = (module_of(frame) for frame in callers())
            module = next(name for name in asking if name != __name__ and not name.startswith("time_machine"))
            if not f"{module}.".startswith(_PREFIXES):
                return shown
        return time_machine.escape_hatch.time.time_ns()

    with time_machine.travel(time.time(), tick=False) as traveller:
        traveller.time_ns = time_ns  # type: ignore[method-assign]
        yield
