"""Questions to the trial's proxy, with no module that is slow to import."""

from __future__ import annotations

import _socket
import marshal
import os

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

URL = os.environ["TRUEBAR_PROXY"]
PROXY = ("127.0.0.1", int(URL.rpartition(":")[2]))


class RefusedLiveCallError(RuntimeError):
    """It is no OSError, so that clients do not retry it."""


def ask(*question: Any) -> Any:
    """Raises if the answer is no, or if there is none."""
    body, answer = ascii(question).encode(), b""
    connection = _socket.socket()
    try:
        connection.settimeout(None)
        connection.connect(PROXY)
        connection.sendall(b"ASK / HTTP/1.1\r\nContent-Length: %d\r\n\r\n%s" % (len(body), body))
        while chunk := connection.recv(65536):
            answer += chunk
    finally:
        connection.close()
    outcome, value = marshal.loads(answer) if answer else ("failed", "Truebar gave no answer.")
    if outcome == "failed":
        import errno

        raise ConnectionRefusedError(errno.ECONNREFUSED, value)
    if outcome == "refused":
        raise RefusedLiveCallError(value)
    return value


def tell(*news: Any) -> None:
    """News can only allow more, so it is safe to lose."""
    try:
        ask(*news)
    except OSError:
        return
