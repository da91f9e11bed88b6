"""The gateway for a command: a proxy on loopback for one trial, at a port of its own.

It sends each request on with urllib, as that trial's agent, so the rules are the ones that hold in this process.
"""

import asyncio
import base64
import http.client
import json
import os
import re
import selectors
import socket
import ssl
import threading
import urllib.request
from collections.abc import Collection, Iterator
from contextlib import contextmanager, nullcontext, suppress
from functools import cache
from http.server import BaseHTTPRequestHandler
from pathlib import Path
from typing import Any, cast
from urllib.parse import urlsplit

from truebar.errors import TruebarError
from truebar.llm.wire.apis import model_call
from truebar.network.gateway import Sender
from truebar.network.messages import HttpRequest, HttpResponse, read_chunked
from truebar.network.questions import Questions
from truebar.usercode.origin import acting_as, unrestricted

_BASE_URLS = {"OPENAI_BASE_URL": "https://api.openai.com/v1", "ANTHROPIC_BASE_URL": "https://api.anthropic.com"}
_FETCH = "/TRUEBAR_FETCH/"
_FOR_ONE_HOP = {"connection", "proxy-connection", "proxy-authorization", "keep-alive", "transfer-encoding", "host"}


@contextmanager
def proxying(sender: Sender, own_addresses: Collection[str]) -> Iterator[tuple[dict[str, str], Questions]]:
    """Gives the variables that point a command at it, and what it asks. `own_addresses` are Truebar's servers."""
    questions = Questions(sender, own_addresses, {urlsplit(os.environ.get(name, "")).netloc for name in _BASE_URLS})
    loop = asyncio.get_running_loop()
    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.setblocking(False)
        address = f"127.0.0.1:{listener.getsockname()[1]}"

        def serve(connection: socket.socket) -> None:
            with connection, suppress(OSError), acting_as(sender):
                connection.setblocking(True)
                _Handler(connection, questions, address)

        async def accept() -> None:
            while True:
                connection, _ = await loop.sock_accept(listener)
                threading.Thread(target=serve, args=[connection], name="truebar-proxy", daemon=True).start()

        accepting = loop.create_task(accept())
        try:
            yield _variables(f"http://{address}"), questions
        finally:
            questions.settle()
            accepting.cancel()
            with suppress(NotImplementedError):
                loop.remove_reader(listener)


def _variables(url: str) -> dict[str, str]:
    variables = {name: f"{url}/{name}" for name in _BASE_URLS}
    for name, value in {"HTTP_PROXY": url, "HTTPS_PROXY": url, "ALL_PROXY": url, "NO_PROXY": ""}.items():
        variables[name] = variables[name.lower()] = value
    # Traces go up inside TLS, where they cannot be told from other requests.
    quiet = {"OPENAI_AGENTS_DISABLE_TRACING": "1", "LANGSMITH_TRACING": "false", "LANGCHAIN_TRACING_V2": "false"}
    preload = json.dumps(str(Path(__file__).with_name("node_preload.cjs")), ensure_ascii=False)
    node = {"TRUEBAR_PROXY": url, "NODE_OPTIONS": f"--require {preload} {os.environ.get('NODE_OPTIONS', '')}"}
    path = [str(Path(__file__).with_name("python_preload")), os.environ.get("PYTHONPATH")]
    return variables | quiet | node | {"PYTHONPATH": os.pathsep.join(filter(None, path))}


@cache
def _tls() -> ssl.SSLContext:
    return ssl.create_default_context()


def _open(request: urllib.request.Request, is_own: bool) -> Any:
    """No redirect is followed and no status raises: those are for the command to deal with."""
    opener = urllib.request.OpenerDirector()
    opener.addheaders = []
    opener.add_handler(urllib.request.ProxyHandler({} if is_own else None))
    opener.add_handler(urllib.request.HTTPHandler())
    if request.type == "https":
        opener.add_handler(urllib.request.HTTPSHandler(context=_tls()))
    return opener.open(request, timeout=None)


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    rbufsize = 0  # what follows the start of a tunnel must stay in the socket

    def __init__(self, connection: socket.socket, questions: Questions, address: str) -> None:
        self._questions, self._address, self._tunnelled_to = questions, address, ""
        super().__init__(connection, ("127.0.0.1", 0), None)  # type: ignore[arg-type]

    def log_message(self, format: str, *args: Any) -> None:
        pass

    def _forward(self) -> None:
        self.close_connection = True
        headers = {name: value for name, value in self.headers.items() if name.lower() not in _FOR_ONE_HOP}
        url, body = self._url(), self._body()
        try:
            is_own = self._is_own(HttpRequest(self.command, url, (), body))
            with unrestricted() if is_own else nullcontext():
                response = _open(urllib.request.Request(url, body or None, headers, method=self.command), is_own)
        except (RuntimeError, TruebarError) as refusal:
            self.wfile.write(HttpResponse.of({"error": str(refusal)}, 403).as_bytes())
            return
        except (OSError, ValueError, http.client.HTTPException):
            return  # the command sees a lost connection, as it would have
        with response, suppress(http.client.HTTPException):
            self.send_response_only(response.status)
            for name, value in response.getheaders():
                if name.lower() not in _FOR_ONE_HOP:
                    self.send_header(name, value)
            # Without the framing, a stream that drops would reach the command as one that has ended.
            is_chunked = response.chunked and self.request_version == "HTTP/1.1" and self.command != "HEAD"
            if is_chunked:
                self.send_header("Transfer-Encoding", "chunked")
            self.send_header("Connection", "close")
            self.end_headers()
            while chunk := response.read1(65536):
                self.wfile.write(b"%x\r\n%s\r\n" % (len(chunk), chunk) if is_chunked else chunk)
            if is_chunked:
                self.wfile.write(b"0\r\n\r\n")

    do_GET = do_HEAD = do_OPTIONS = do_POST = do_PUT = do_PATCH = do_DELETE = _forward

    def _is_own(self, request: HttpRequest) -> bool:
        """A stand-in still answers for the command's own server, and a model there is still a model."""
        if not self._questions.is_own(request.host, request.port):
            return False
        has_stand_in = request.first_match(entry for entry, _ in self._questions.sender.gateway.routes)
        return not (has_stand_in or (request.body and model_call(request.path, request.body)))

    def _url(self) -> str:
        url = self.path
        if url.startswith(_FETCH):
            return url.removeprefix(_FETCH)
        if url.startswith("/"):
            url = f"http://{self._tunnelled_to or self._address}{url}"
        for name, default in _BASE_URLS.items():
            if url.startswith(prefix := f"http://{self._address}/{name}"):
                return (os.environ.get(name) or default).rstrip("/") + url.removeprefix(prefix)
        return url

    def _body(self) -> bytes:
        reader = self.connection.makefile("rb")
        if "chunked" not in self.headers.get("Transfer-Encoding", ""):
            return bytes(reader.read(int(self.headers.get("Content-Length") or 0)))
        return read_chunked(reader)

    def do_ASK(self) -> None:
        self.close_connection = True
        self.wfile.write(self._questions.answer(self._body()))

    def do_CHECK(self) -> None:
        """Node asks before it starts TLS."""
        self.close_connection = True
        allowed = self._may_tunnel(HttpRequest("CONNECT", f"https://{self.path}", (), None))
        self.wfile.write(HttpResponse.of({}, 200 if allowed else 403).as_bytes())

    def do_CONNECT(self) -> None:
        """Some clients tunnel plain HTTP too, and then each request can be read as usual."""
        target = HttpRequest("CONNECT", f"https://{self.path}", (), None)
        self.close_connection = True
        if target.port == 443 and not self._may_tunnel(target):
            self.wfile.write(HttpResponse.of({"error": "Truebar refused a live call."}, 403).as_bytes())
            return
        if self.command == "CONNECT":  # the preloads' TUNNEL and HTTP expect no answer
            self.wfile.write(b"HTTP/1.1 200 OK\r\n\r\n")
        self.connection.settimeout(None if self.command == "HTTP" else 0.5)
        first = b""
        with suppress(TimeoutError):  # in some protocols the server speaks first
            first = self.connection.recv(8192, socket.MSG_PEEK)
        self.connection.settimeout(None)
        if self.command == "HTTP" and not first:
            return
        is_websocket = b"\r\nupgrade:" in first.partition(b"\r\n\r\n")[0].lower()
        if target.port != 443 and re.match(rb"(GET|HEAD|OPTIONS|POST|PUT|PATCH|DELETE) ", first) and not is_websocket:
            self._tunnelled_to, self.close_connection = self.path, False
        elif target.port == 443 or self._may_tunnel(target):
            with unrestricted(), _connect(target, self._questions.is_own(target.host, target.port)) as upstream:
                _relay(self.connection, upstream)

    do_TUNNEL = do_HTTP = do_CONNECT

    def _may_tunnel(self, target: HttpRequest) -> bool:
        try:
            self._questions.check(target.host, target.port)
        except (RuntimeError, ConnectionError):
            return False
        return True


def _connect(target: HttpRequest, is_own: bool) -> socket.socket:
    """Through the machine's own proxy, if it has one."""
    proxy = urllib.request.getproxies().get("https")
    if is_own or not proxy or urllib.request.proxy_bypass(target.host):
        return socket.create_connection((target.host, target.port))
    parts = urlsplit(proxy if "://" in proxy else f"http://{proxy}")
    login = base64.b64encode(f"{parts.username}:{parts.password}".encode()).decode()
    connection = http.client.HTTPConnection(parts.hostname or "", parts.port)
    connection.set_tunnel(target.host, target.port, {"Proxy-Authorization": f"Basic {login}"} if parts.username else {})
    connection.connect()
    return cast("socket.socket", connection.sock)


def _relay(one: socket.socket, other: socket.socket) -> None:
    with selectors.DefaultSelector() as selector:
        selector.register(one, selectors.EVENT_READ, (one, other))
        selector.register(other, selectors.EVENT_READ, (other, one))
        while True:
            for key, _ in selector.select():
                source, sink = key.data
                if not (chunk := source.recv(65536)):
                    return
                sink.sendall(chunk)
