"""The guard inside a Python command. It decides nothing: it asks the trial's proxy, where `questions.py` answers.

Only the standard library of Python 3.8 may be used. Every command pays for what is imported at the start.
"""

from __future__ import annotations

import os
import sys

from . import sockets
from .asking import tell
from .patching import after_imports

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

# For each library, the module here that wraps it, and the function there.
_LIBRARIES = {
    "socket": "sockets:wrap_socket",
    "asyncio.base_events": "sockets:wrap_asyncio",
    "http.client": "clients:wrap_http_client",
    "urllib3.util.connection": "clients:wrap_urllib3",
    "httpcore._backends.sync": "clients:wrap_httpcore",
    "httpcore2._backends.sync": "clients:wrap_httpcore",
    "httpcore._backends.auto": "clients:wrap_async_httpcore",
    "httpcore2._backends.auto": "clients:wrap_async_httpcore",
    "aiohttp.connector": "clients:wrap_aiohttp",
    "sqlite3.dbapi2": "databases:wrap_sqlite",
    "psycopg": "databases:wrap_psycopg",
    "psycopg2": "databases:wrap_psycopg2",
    "subprocess": "children:wrap_subprocess",
}


def install() -> None:
    sys.addaudithook(_audit)
    after_imports(_LIBRARIES, _wrap_library)
    tell("loaded")


def _function(spec: str) -> Any:
    module, _, name = spec.partition(":")
    return getattr(__import__(module, globals(), None, [name], 1), name)


def _wrap_library(name: str, library: Any) -> None:
    _function(_LIBRARIES[name])(library)


def _audit(event: str, args: tuple[Any, ...]) -> None:
    if event in {"socket.connect", "socket.sendto", "socket.sendmsg"}:
        sockets.on_connect(*args)
    elif event == "open" and args[2] & os.O_CREAT:
        _on_making("file", args[0])
    elif event == "os.mkdir":
        _on_making("folder", args[0])
    elif event == "sqlite3.connect":
        _function("databases:on_sqlite_connect")(args[0])


def _on_making(kind: str, path: Any) -> None:
    """What the run has made may be written to as a database."""
    if not isinstance(path, int) and "__pycache__" not in os.fsdecode(path) and not os.path.exists(path):
        tell(f"making_{kind}", os.path.abspath(os.fsdecode(path)))
