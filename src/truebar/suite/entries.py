"""The entries of `live:`, `recorded:` and `silenced:`, and the routes of stand-ins."""

import os
import posixpath
import re
from fnmatch import fnmatchcase
from functools import cached_property
from pathlib import Path
from urllib.parse import unquote

from truebar.lazy_regex import lazy_regex

READ_METHODS = ("GET", "HEAD", "OPTIONS")
_METHODS = (*READ_METHODS, "POST", "PUT", "PATCH", "DELETE")
_FUNCTION = lazy_regex(r"[\w./-]+:[A-Za-z_][\w.]*")
_ADDRESS = lazy_regex(r"(?:\w+://)?(?P<host>\[[^\]]*\]|[^/:]*)(?::(?P<port>\d+|\*))?(?P<path>/.*)?")
_LOOPBACK = ("localhost", "127.0.0.1", "::1")


class Entry:
    """One plain word may be a host, a tool, a program or a file, and matches as any of them."""

    def __init__(self, text: str) -> None:
        self.text = text
        self._target = os.path.expandvars(text.strip())
        self.function = self._target if _FUNCTION.fullmatch(self._target) else ""
        method, _, rest = self._target.partition(" ")
        self.method = method.upper() if rest and method.upper() in (*_METHODS, "*") else ""
        address = None if self.function else _ADDRESS.fullmatch(rest.strip() if self.method else self._target)
        self._host = address["host"].strip("[]").lower() if address else None
        self._port = address["port"] if address and address["port"] != "*" else None
        self.has_varying_port = bool(address and address["port"] == "*")
        self._path = address["path"] if address else None
        if self.method and not self._host and address:
            self._host = "*"

    @property
    def mistake(self) -> str:
        if unset := re.search(r"\$\{(\w+)\}", self._target):
            return f"the environment variable {unset[1]} is not set. Set it, and run again."
        if not self._target or (self.method and (self._host is None or "?" in self._target)):
            return f"`{self.text}` is not a route. Write it as METHOD host/path, with no query."
        return ""

    @cached_property
    def _path_pattern(self) -> re.Pattern[str]:
        pieces = []
        for piece in re.split(r"(\*+|\{\w+\})", (self._path or "/*").rstrip("/")):
            if piece.startswith("*"):
                pieces.append(".*")
            else:
                pieces.append(f"(?P<{piece[1:-1]}>[^/]+)" if piece.startswith("{") else re.escape(piece))
        return re.compile("".join(pieces) + "/?")

    def matches_host(self, host: str, port: int | None) -> bool:
        if not self._host or (self._port and self._port != str(port)):
            return False
        host = host.lower().rstrip(".")
        return fnmatchcase(host, self._host) or (host in _LOOPBACK and self._host in _LOOPBACK)

    def matches_connection(self, host: str, port: int | None) -> bool:
        """A route says nothing of a connection, where there is no method or path to see."""
        return not (self.method or self._path) and self.matches_host(host, port)

    def match_request(self, method: str, host: str, port: int, path: str) -> dict[str, str] | None:
        """The values of the path's `{parameters}`, or None if this is another request."""
        if self.method not in ("", "*", method) or not self.matches_host(host, port):
            return None
        normal = posixpath.normpath(path or "/")
        found = self._path_pattern.fullmatch(normal) or self._path_pattern.fullmatch(normal + "/")
        return {name: unquote(value) for name, value in found.groupdict().items()} if found else None

    def matches_name(self, name: str) -> bool:
        """A tool or a program."""
        return not self.method and fnmatchcase(name, self._target)

    def matches_file(self, path: str, folder: Path) -> bool:
        if os.sep not in self._target and "/" not in self._target:
            return fnmatchcase(os.path.basename(path), self._target)
        return fnmatchcase(path, os.path.realpath(folder / self._target))
