"""httpx and httpx2, which the SDKs of OpenAI, Anthropic and MCP send through."""

from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import contextmanager
from typing import Any

from truebar.network.gateway import current_sender, sending
from truebar.network.messages import Answer, HttpRequest, HttpResponse, Tap
from truebar.network.routing import route
from truebar.usercode.patching import wrap


def wrap_httpx(httpx: Any) -> None:
    class Copying(httpx.SyncByteStream, httpx.AsyncByteStream):  # type: ignore[misc]
        """Each chunk reaches the agent as it arrives."""

        def __init__(self, stream: Any, tap: Tap) -> None:
            self._stream, self._tap = stream, tap

        def __iter__(self) -> Iterator[bytes]:
            with self._tap.reading_to_the_end():
                for chunk in self._stream:
                    self._tap.feed(chunk)
                    yield chunk

        async def __aiter__(self) -> AsyncIterator[bytes]:
            with self._tap.reading_to_the_end():
                async for chunk in self._stream:
                    self._tap.feed(chunk)
                    yield chunk

        def close(self) -> None:
            self._tap.end()
            self._stream.close()

        async def aclose(self) -> None:
            self._tap.end()
            await self._stream.aclose()

    def tapped(response: Any, tap: Tap | None) -> bool:
        """Whether the response is to be read at once."""
        if tap:
            tap.begin(response.status_code, response.headers.items())
            response.stream = Copying(response.stream, tap)
        return bool(tap and tap.needs_all)

    def as_httpx(response: HttpResponse) -> Any:
        return httpx.Response(response.status, headers=response.all_headers, stream=httpx.ByteStream(response.body))

    @contextmanager
    def own_errors() -> Iterator[None]:
        try:
            yield
        except TimeoutError as error:
            raise httpx.ReadTimeout(str(error)) from None
        except ConnectionError as error:
            raise httpx.ConnectError(str(error)) from None

    @wrap(httpx.HTTPTransport, "handle_request")
    def handle(real: Callable[..., Any], transport: Any, request: Any) -> Any:
        if (sender := current_sender()) is None:
            return real(transport, request)
        plan = route(sender, HttpRequest(request.method, str(request.url), request.headers.raw, request.read()))
        if isinstance(plan, Answer):
            with own_errors():
                return as_httpx(plan.get())
        with sending(plan):
            response = real(transport, request)
        if tapped(response, plan.tap):
            response.read()
        return response

    @wrap(httpx.AsyncHTTPTransport, "handle_async_request")
    async def handle_async(real: Callable[..., Any], transport: Any, request: Any) -> Any:
        if (sender := current_sender()) is None:
            return await real(transport, request)
        plan = route(sender, HttpRequest(request.method, str(request.url), request.headers.raw, await request.aread()))
        if isinstance(plan, Answer):
            with own_errors():
                return as_httpx(await plan.get_async())
        with sending(plan):
            response = await real(transport, request)
        if tapped(response, plan.tap):
            await response.aread()
        return response
