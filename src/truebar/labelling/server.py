"""The labelling app. It listens on loopback, and answers only its own page, which holds the start-up token."""

import secrets
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any
from urllib.parse import parse_qs, urlsplit

import msgspec

from truebar.errors import TruebarError
from truebar.labelling.session import LabelSession, Rating
from truebar.reporting.html import render
from truebar.values import NOT_JSON

_LARGEST_BODY = 100_000


class LabelServer(ThreadingHTTPServer):
    def __init__(self, labelling: LabelSession, port: int) -> None:
        try:
            super().__init__(("127.0.0.1", port), _Handler)
        except (OSError, OverflowError) as error:
            raise TruebarError(f"Port {port} cannot be used: {error}. Leave out --port to get a free one.") from None
        self.labelling, self.token = labelling, secrets.token_urlsafe(24)
        self.hosts = {f"{name}:{self.server_port}" for name in ("127.0.0.1", "localhost")}
        self.url = f"http://127.0.0.1:{self.server_port}/?token={self.token}"
        self.finished, self.one_at_a_time = threading.Event(), threading.Lock()


class _Handler(BaseHTTPRequestHandler):
    server: LabelServer
    timeout = 30

    def _admitted(self) -> bool:
        host, origin = self.headers.get("Host"), self.headers.get("Origin")
        token = parse_qs(urlsplit(self.path).query).get("token", [""])[0]
        # The host's name is checked because another site can point a name of its own at 127.0.0.1.
        if host in self.server.hosts and origin in (None, f"http://{host}"):  # noqa: SIM102
            if secrets.compare_digest(token.encode(errors="replace"), self.server.token.encode()):
                return True
        self._send(403, {"error": "Open the address that `truebar label` printed, with its token."})
        return False

    def do_GET(self) -> None:
        if self._admitted():
            self._answer(b"")

    def do_POST(self) -> None:
        if not self._admitted():
            return
        length = self.headers.get("Content-Length", "0")
        if not length.isdecimal() or int(length) > _LARGEST_BODY:
            self._send(413, {"error": "The request is too large."})
        else:
            self._answer(self.rfile.read(int(length)))

    def _answer(self, body: bytes) -> None:
        labelling = self.server.labelling
        try:
            with self.server.one_at_a_time:
                match self.command, urlsplit(self.path).path:
                    case "GET", "/":
                        self._send(200, render("label.html", ["label.js"]))
                    case "GET", "/work":
                        self._send(200, labelling.work())
                    case "POST", "/mark" if not self.server.finished.is_set():
                        labelling.add([msgspec.json.decode(body, type=Rating)])
                        self._send(200, {})
                    case "POST", "/finish":
                        self._send(200, labelling.result().rows())
                        self.server.finished.set()
                    case _:
                        self._send(404, {"error": "There is nothing here."})
        except (TruebarError, OSError, *NOT_JSON) as error:
            self._send(400, {"error": str(error)})

    def _send(self, status: int, content: Any) -> None:
        is_page = isinstance(content, str)
        body = content.encode() if is_page else msgspec.json.encode(content)
        self.send_response(status)
        self.send_header("Content-Type", "text/html; charset=utf-8" if is_page else "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.send_header("Cache-Control", "no-store")
        self.send_header("X-Frame-Options", "DENY")
        self.send_header("X-Content-Type-Options", "nosniff")
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, format: str, *args: Any) -> None:
        """Silent, since every address holds the token."""
