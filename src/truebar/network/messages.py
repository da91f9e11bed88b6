"""HTTP requests and responses, apart from any client library."""

import sys
import threading
import zlib
from collections.abc import Awaitable, Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import cached_property
from typing import Any, NamedTuple
from urllib.parse import parse_qsl, urlsplit

from msgspec import UNSET

from truebar.credentials import (
    credentials_in_addresses,
    is_credential,
)
from truebar.lazy_regex import lazy_regex
from truebar.network.markers import fields_without_secrets
from truebar.suite.entries import READ_METHODS, Entry
from truebar.values import encode, json_in

_MUTATION = lazy_regex(r"(^|[\n}])\s*mutation\b\s*\w*\s*[({]")  # GraphQL


class HttpRequest:
    """Header names are in lower case. `body` is None where the client does not show it."""

    def __init__(self, method: str, url: str, headers: Iterable[tuple[Any, Any]], body: bytes | None) -> None:
        self.method, self.url, self.body = method.upper(), url, body
        self.headers = {_text(name).lower(): _text(value) for name, value in headers}
        parts = urlsplit(url)
        self.host, self.path, self.query = parts.hostname or "", parts.path or "/", parts.query
        self.port = parts.port or (443 if parts.scheme in ("https", "wss") else 80)
        self.address = f"{self.host}:{parts.port}" if self.port not in (80, 443) else self.host

    def match(self, entry: Entry) -> dict[str, str] | None:
        return entry.match_request(self.method, self.host, self.port, self.path)

    def first_match(self, entries: Iterable[Entry]) -> Entry | None:
        return next((entry for entry in entries if self.match(entry) is not None), None)

    @property
    def is_read(self) -> bool:
        """A WebSocket opens with a GET, and can then write."""
        return self.method in READ_METHODS and "upgrade" not in self.headers

    @property
    def surely_writes(self) -> bool:
        """Whatever the suite says of it."""
        operations = self.data if isinstance(self.data, list) else [self.data]
        queries = [one.get("query") for one in operations if isinstance(one, dict)]
        is_mutation = any(isinstance(query, str) and _MUTATION.search(query) for query in queries)
        return is_mutation or self.method in ("PUT", "PATCH", "DELETE")

    @cached_property
    def data(self) -> Any:
        """The body as data if it is JSON or a form, else as text. UNSET if there is none."""
        if not self.body:
            return UNSET
        kind, text = self.headers.get("content-type", ""), _unpacked(self.body, self.headers).decode(errors="replace")
        if (data := json_in(text)) is not UNSET:
            return data
        if "multipart/form-data" in kind:
            return _multipart(self.body, kind)
        return _form(text) if "x-www-form-urlencoded" in kind else text

    @property
    def query_fields(self) -> dict[str, Any]:
        """With a marker in place of a key or a signature."""
        return dict(fields_without_secrets(_form(self.query)))

    @property
    def header_credentials(self) -> list[tuple[str, str]]:
        """A signature is good for one request, and is left out."""
        return [
            (key, text.rpartition(" ")[2])
            for key, text in self.headers.items()
            if is_credential(key, text) and "signature" not in (key + text).lower()
        ]

    @cached_property
    def address_credentials(self) -> list[tuple[str, str]]:
        return list(credentials_in_addresses(self.url))

    @property
    def fields(self) -> dict[str, Any]:
        """The query and the body as named arguments. A body that is not a mapping is the argument `body`."""
        if self.data is UNSET:
            return _form(self.query)
        return _form(self.query) | (self.data if isinstance(self.data, dict) else {"body": self.data})


class HttpResponse(NamedTuple):
    status: int
    headers: dict[str, str]
    body: bytes

    @classmethod
    def of(cls, body: Any, status: int = 200, headers: dict[str, str] | None = None) -> "HttpResponse":
        if isinstance(body, bytes):
            kind, content = "application/octet-stream", body
        elif isinstance(body, str):
            kind, content = "text/plain; charset=utf-8", body.encode()
        else:
            kind, content = "application/json", b"" if status == 204 else encode(body)
        return cls(status, {"content-type": kind} | {k.lower(): v for k, v in (headers or {}).items()}, content)

    @property
    def data(self) -> Any:
        text = self.body.decode(errors="replace")
        return text if (data := json_in(text)) is UNSET else data

    @property
    def all_headers(self) -> dict[str, str]:
        return self.headers | {"content-length": str(len(self.body))}

    def as_bytes(self) -> bytes:
        lines = [f"HTTP/1.1 {self.status} Truebar", "connection: close"]
        lines += (f"{name}: {' '.join(value.split())}" for name, value in self.all_headers.items())
        return "\r\n".join([*lines, "", ""]).encode("latin-1", "replace") + self.body


class Tap:
    """Copies a response as its client reads it, and gives it to `on_end` once: whole, or as far as it was read.

    A tap that `needs_all` has the client read the response at once. One that `ran_dry` got no more from the
    server, where otherwise the client may have stopped reading.
    """

    def __init__(
        self,
        on_end: Callable[[HttpResponse], None],
        on_status: Callable[[int], None] = lambda status: None,
        needs_all: bool = False,
    ) -> None:
        self.needs_all, self.ran_dry = needs_all, False
        self._on_end, self._on_status = on_end, on_status
        self._status = 0
        self._headers: dict[str, str] = {}
        self._chunks: list[bytes] = []
        self._unframe: Callable[[bytes], bytes] = bytes
        self._lock = threading.Lock()

    def begin(self, status: int, headers: Iterable[tuple[str, str]], unframe: Callable[[bytes], bytes] = bytes) -> None:
        """`unframe` takes the framing of chunks out, for a client that is tapped below that."""
        self._status, self._unframe = status, unframe
        self._headers = {name.lower(): value for name, value in headers}
        self._on_status(status)

    def feed(self, chunk: bytes) -> None:
        if self._status:
            self._chunks.append(chunk)

    @contextmanager
    def reading_to_the_end(self) -> Iterator[None]:
        try:
            yield
        except Exception:
            self.ran_dry = True
            raise
        self.ran_dry = True

    def end(self) -> None:
        with self._lock:
            status, self._status = self._status, 0
            if status:
                body = self._unframe(b"".join(self._chunks))
                self._chunks.clear()
                self._on_end(HttpResponse(status, self._headers, _unpacked(body, self._headers)))


class Answer(NamedTuple):
    """Truebar answers the request itself. An injected fault raises TimeoutError or ConnectionError."""

    get: Callable[[], HttpResponse]
    get_async: Callable[[], Awaitable[HttpResponse]]

    @classmethod
    def of(cls, response: HttpResponse) -> "Answer":
        async def get_async() -> HttpResponse:
            return response

        return cls(lambda: response, get_async)


def whole_body(body: Any) -> bytes:
    """What http.client and urllib3 take as a body: text, bytes, a file or an iterable."""
    if hasattr(body, "read"):
        body = body.read()
    if isinstance(body, str):
        return body.encode()
    if isinstance(body, bytes | bytearray | memoryview):
        return bytes(body)
    return b"".join(map(whole_body, body or ()))


def read_chunked(reader: Any) -> bytes:
    """A body in HTTP's chunked framing, as far as it goes."""
    chunks = []
    with suppress(ValueError):
        while size := int(reader.readline().partition(b";")[0], 16):
            chunks.append(reader.read(size))
            reader.readline()
        reader.readline()
    return b"".join(chunks)


def _text(value: Any) -> str:
    return value.decode("latin-1") if isinstance(value, bytes) else str(value)


def _form(text: str) -> dict[str, Any]:
    values: dict[str, list[str]] = {}
    for name, value in parse_qsl(text, keep_blank_values=True):
        values.setdefault(name, []).append(value)
    return {name: listed[0] if len(listed) == 1 else listed for name, listed in values.items()}


def _multipart(body: bytes, content_type: str) -> dict[str, Any]:
    import email

    fields = {}
    for part in email.message_from_bytes(f"content-type: {content_type}\r\n\r\n".encode() + body).walk():
        if isinstance(content := part.get_payload(decode=True), bytes):
            fields[str(part.get_param("name", header="content-disposition"))] = content.decode(errors="replace")
    return fields


def _unpacked(body: bytes, headers: dict[str, str]) -> bytes:
    """A client asks only for encodings that it has a library for, and some have undone them by now."""
    with suppress(Exception):
        match headers.get("content-encoding"):
            case "gzip" | "deflate":
                return zlib.decompressobj(zlib.MAX_WBITS | 32).decompress(body)
            case "br":
                return bytes((sys.modules.get("brotli") or sys.modules["brotlicffi"]).Decompressor().process(body))
            case "zstd" if module := sys.modules.get("compression.zstd") or sys.modules.get("backports.zstd"):
                return bytes(module.ZstdDecompressor().decompress(body))
            case "zstd":
                return bytes(sys.modules["zstandard"].ZstdDecompressor().decompressobj().decompress(body))
    return body
