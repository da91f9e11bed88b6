"""The standard library's http.client, which urllib uses, and urllib3, which requests and boto3 build on it."""

import io
from collections.abc import Callable
from typing import Any

from truebar.network.gateway import Forwarding, Sender, current_origin, current_sender, sending
from truebar.network.messages import Answer, HttpRequest, Tap, read_chunked, whole_body
from truebar.network.routing import route
from truebar.usercode.origin import origin
from truebar.usercode.patching import wrap


def wrap_http_client(client: Any) -> None:
    def plan_for(sender: Sender, connection: Any, method: str, url: str, headers: Any, body: bytes | None) -> Any:
        if "://" not in url.partition("?")[0]:  # else it is on its way to a proxy
            scheme = "https" if connection.default_port == 443 else "http"
            host, port = connection.host, connection.port
            if connection._tunnel_host:
                host, port = connection._tunnel_host, connection._tunnel_port
            url = _url(scheme, host, port, url)
        return route(sender, HttpRequest(method, url, headers, body))

    @wrap(client.HTTPConnection, "request")
    def request(
        real: Callable[..., None],
        connection: Any,
        method: str,
        url: str,
        body: Any = None,
        headers: Any = None,
        **more: Any,
    ) -> None:
        headers = headers or {}
        if (sender := current_sender()) is None:
            real(connection, method, url, body, headers, **more)
            return
        if not isinstance(body, str | None):
            body = whole_body(body)
        plan = plan_for(sender, connection, method, url, headers.items(), whole_body(body))
        if isinstance(plan, Answer):
            connection.close()
            connection.sock, plan = _AnsweringSocket(Answer.of(plan.get())), Forwarding(sender)
        connection.truebar_tap = plan.tap
        with sending(plan):
            real(connection, method, url, body, headers, **more)

    @wrap(client.HTTPConnection, "putrequest")
    def putrequest(
        real: Callable[..., None], connection: Any, method: str, url: str, *args: Any, **kwargs: Any
    ) -> None:
        """A request built line by line shows no body, and could go out on a connection that a read opened."""
        if sender := current_sender():
            plan = plan_for(sender, connection, method, url, (), None)
            if isinstance(plan, Answer):
                connection.close()
                connection.sock = _AnsweringSocket(plan)
            elif connection.sock is None:
                with sending(plan):
                    connection.connect()
        real(connection, method, url, *args, **kwargs)

    @wrap(client.HTTPConnection, "getresponse")
    def getresponse(real: Callable[..., Any], connection: Any) -> Any:
        who = origin.get()
        tap = vars(connection).pop("truebar_tap", None) or (who.tap if isinstance(who, Forwarding) else None)
        response = real(connection)
        if tap is None:
            return response
        if tap.needs_all:
            tap.begin(response.status, response.getheaders())
            tap.feed(body := response.read())
            tap.end()
            response.fp, response.chunked, response.length = io.BytesIO(body), False, len(body)
        else:
            tap.begin(response.status, response.getheaders(), _without_framing if response.chunked else bytes)
            response.fp = _Copying(response.fp, tap)
        return response


def wrap_urllib3(pools: Any) -> None:
    @wrap(pools.HTTPConnectionPool, "urlopen")
    def urlopen(
        real: Callable[..., Any],
        pool: Any,
        method: str,
        url: str,
        body: Any = None,
        headers: Any = None,
        *args: Any,
        **options: Any,
    ) -> Any:
        who = current_origin()
        sender = who.sender if isinstance(who, Forwarding) else who  # a retry or a redirect is decided afresh
        if not isinstance(sender, Sender):
            return real(pool, method, url, body, headers, *args, **options)
        if body is not None:
            body = whole_body(body)
        whole = url if "://" in url.partition("?")[0] else _url(pool.scheme, pool.host, pool.port, url)
        plan = route(sender, HttpRequest(method, whole, (headers or pool.headers).items(), body or b""))
        with sending(plan if isinstance(plan, Forwarding) else Forwarding(sender, answer=plan)):
            return real(pool, method, url, body, headers, *args, **options)

    # An answer comes through the connection, so that urllib3's own retries and errors are as they would be.
    @wrap(pools.HTTPConnectionPool, "_make_request")
    def make_request(real: Callable[..., Any], pool: Any, connection: Any, *args: Any, **options: Any) -> Any:
        if answer := _waiting_answer():
            connection.close()
            connection.sock, connection.is_verified = _AnsweringSocket(answer), True
        return real(pool, connection, *args, **options)

    @wrap(pools.HTTPSConnectionPool, "_prepare_proxy")
    def prepare_proxy(real: Callable[..., None], *args: Any) -> None:
        if not _waiting_answer():
            real(*args)


def _waiting_answer() -> Answer | None:
    who = origin.get()
    return who.answer if isinstance(who, Forwarding) else None


def _url(scheme: str, host: str, port: int | None, path: str) -> str:
    host = f"[{host}]" if ":" in host and not host.startswith("[") else host
    return f"{scheme}://{host}:{port}{path}" if port else f"{scheme}://{host}{path}"


class _AnsweringSocket:
    """Takes a request and sends it nowhere, so that http.client makes its own kind of response."""

    def __init__(self, answer: Answer) -> None:
        self._answer = answer

    def sendall(self, data: bytes) -> None:
        pass

    def settimeout(self, seconds: float | None) -> None:
        pass

    def shutdown(self, how: int) -> None:
        pass

    def makefile(self, mode: str) -> io.BytesIO:
        return io.BytesIO(self._answer.get().as_bytes())

    def close(self) -> None:
        pass


class _Copying:
    """The file that a response is read from."""

    def __init__(self, file: Any, tap: Tap) -> None:
        self._file, self._tap = file, tap

    def __getattr__(self, name: str) -> Any:
        found = getattr(self._file, name)
        if name not in ("read", "read1", "readline"):
            return found

        def read(*size: int) -> bytes:
            self._tap.ran_dry = True  # if this raises
            self._tap.feed(chunk := found(*size))
            self._tap.ran_dry = len(chunk) < size[0] if name == "read" and size else not chunk
            return bytes(chunk)

        return read

    def readinto(self, buffer: Any) -> int:
        size = self._file.readinto(buffer)
        self._tap.feed(bytes(memoryview(buffer)[:size]))
        return int(size)

    def close(self) -> None:
        self._tap.end()
        self._file.close()


def _without_framing(framed: bytes) -> bytes:
    return read_chunked(io.BytesIO(framed))
