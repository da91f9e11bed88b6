"""Hosted models, with bounded retries."""

import asyncio
import json
import re
import time
from collections.abc import Callable, Sequence
from contextlib import suppress

import msgspec

from truebar.lazy_regex import lazy_regex
from truebar.llm.chat import ModelError, ModelReply, ModelRequest, ToolResult, WireTurn
from truebar.llm.connections.anthropic import AnthropicConnection
from truebar.llm.connections.base import Connection, NoAnswerError, RefusedError, check_address
from truebar.llm.connections.bedrock import BedrockConnection
from truebar.llm.connections.compatible import to_azure, to_gemini, to_openai
from truebar.llm.connections.vertex import to_vertex
from truebar.llm.content import in_wire_format
from truebar.llm.prices import set_cost
from truebar.llm.rate_limits import RateLimiter, backoff, retry_after
from truebar.llm.refusals import FLAGGED
from truebar.llm.requests import WIRE_FORMATS, check_options, with_options
from truebar.llm.wire.base import UNREADABLE, Body
from truebar.types import ModelSettings
from truebar.usercode.origin import unrestricted
from truebar.values import storable
from truebar.wording import clip

_LONGEST_WAIT_SECONDS = 120
_MOST_TRIES = 20
_LOST_CALLS_TO_HALT = 8
_SPENT = lazy_regex(
    r"insufficient_quota|credit_balance|credit balance|spend_limit|usage_limit|usage limits|billing_hard_limit", re.I
)
_BAD_KEY = lazy_regex(r"api.?key|security token|credential|signature|not authori[sz]ed|permission|have access", re.I)
_CONNECTIONS: dict[str, Callable[[ModelSettings, float], Connection]] = {
    "openai": to_openai,
    "anthropic": AnthropicConnection,
    "azure": to_azure,
    "gemini": to_gemini,
    "vertex": to_vertex,
    "bedrock": BedrockConnection,
}
_NO_SCHEMA = lazy_regex(r"response_format|json_schema|output_config|text\.format|structured output", re.I)
_NO_MODEL = lazy_regex(r"model identifier is invalid|on-demand throughput")  # Bedrock says so with a 400
_LIMITS = ("max_completion_tokens", "max_tokens")
_TOO_MANY = lazy_regex(r"too large|exceed|at most|less than|maximum context", re.I)


class _RetryError(Exception):
    def __init__(self, cause: str, wait: float | None = None, rate_limited: bool = False) -> None:
        super().__init__(cause)
        self.wait, self.rate_limited = wait, rate_limited


class Provider:
    def __init__(self, settings: ModelSettings, timeout: float) -> None:
        check_address(settings)
        check_options(settings)
        self.settings = settings
        self._connection = _CONNECTIONS[settings.model.partition(":")[0]](settings, timeout)
        self.source = self._connection.address
        self._wire = WIRE_FORMATS[self._connection.wire]
        self._limiter = RateLimiter()
        self._takes_schema = True
        self._limit_names = _limit_names(self._connection.server)
        self._successes = self._lost_in_a_row = 0
        self.halted = ""

    def turns_for(self, results: Sequence[ToolResult]) -> list[WireTurn]:
        return self._wire.turns_for(results)

    async def ask(self, request: ModelRequest) -> ModelReply:
        failures, began = 0, time.perf_counter()
        for _ in range(_MOST_TRIES):
            successes = self._successes
            try:
                reply = await self._try(request, began)
            except _RetryError as error:
                cause = str(error)
                # Being turned away while other calls get through is queueing, not failing.
                if not (error.rate_limited and self._successes > successes):
                    failures += 1
                wait = backoff(max(failures, 1)) if error.wait is None else error.wait
                if wait > _LONGEST_WAIT_SECONDS:
                    raise self._halt(f"asks for a wait of {wait:.0f} s ({cause}); try again then") from None
                if error.rate_limited:
                    self._limiter.limited(wait)
                if failures > self.settings.retries:
                    break
                await asyncio.sleep(wait)
            else:
                self._successes, self._lost_in_a_row = self._successes + 1, 0
                self._limiter.succeeded()
                return reply
        raise self._lost(f"still failed after {self.settings.retries} retries", cause)

    def _lost(self, what: str, cause: str) -> ModelError:
        self._lost_in_a_row += 1
        if self._lost_in_a_row >= _LOST_CALLS_TO_HALT:
            return self._halt(f"failed {self._lost_in_a_row} calls in a row ({cause})")
        return ModelError(f"{self.settings.model} {what}: {cause}")

    async def _try(self, request: ModelRequest, began: float) -> ModelReply:
        api, connection = self._wire.api, self._connection
        while True:
            body = self._body(request)
            try:
                async with self._limiter.slot():
                    if self.halted:
                        raise ModelError(self.halted)
                    waited = time.perf_counter() - began
                    with unrestricted():
                        content = await connection.post(self._wire.path, body)
                break
            except RefusedError as error:
                if not self._asks_for_less(error, request, body):
                    raise self._refusal(error) from None
            except NoAnswerError as error:
                raise _RetryError(f"no answer from the server: {error}") from None
        try:
            completion = api.completion_of(msgspec.json.decode(content) if isinstance(content, bytes) else content)
        except UNREADABLE:
            raise _RetryError(f"the reply has an unknown shape: {_excerpt(content)}") from None
        if completion.unread and not completion.flaw:
            raise _RetryError(f"the reply has a part that is not known, `{clip(completion.unread[0], 40)}`")
        if completion.is_broken:
            raise _RetryError(f"the reply stopped with `{clip(completion.flaw, 40)}`: {_excerpt(content)}")
        set_cost(completion, api, connection.model, connection.server, self.settings.price)
        return ModelReply(api.read_prompt(body)._replace(model=connection.model), completion, waited)

    def _body(self, request: ModelRequest) -> Body:
        request = in_wire_format(request, self._connection.wire)
        body = self._wire.write(request if self._takes_schema else request._replace(schema=None), self.settings)
        if limit := body.pop("max_completion_tokens", None):
            body |= dict.fromkeys(self._limit_names[0], limit)
        return with_options({"model": self._connection.model} | body, self.settings.options or {})

    def _asks_for_less(self, error: RefusedError, request: ModelRequest, body: Body) -> bool:
        """Whether the server refused a field that Truebar can do without, and now leaves out."""
        if error.status not in (400, 422, 501):
            return False
        if _NO_SCHEMA.search(error.text):
            self._takes_schema = self._takes_schema and not request.schema
        elif re.search(r"max_(completion_)?tokens", error.text) and not _TOO_MANY.search(error.text):
            sent = tuple(name for name in _LIMITS if name in body)
            if sent == self._limit_names[0] and len(self._limit_names) > 1:
                del self._limit_names[0]
        return self._body(request) != body

    def _refusal(self, error: RefusedError) -> Exception:
        said, status = error.text, error.status
        with suppress(ValueError, LookupError, TypeError):
            data = json.loads(said)
            said = str((data[0] if isinstance(data, list) else data)["error"]["message"])
        cause = f"HTTP {status}: {_excerpt(said)}"
        is_flagged = FLAGGED.search(error.text)
        if status == 401 or (status in (400, 403) and _BAD_KEY.search(said) and not is_flagged and not self._successes):
            return self._halt(f"refused the key ({cause}); check {self._connection.credentials}")
        if status == 402 or (status in (400, 403, 429) and _SPENT.search(error.text)):
            return self._halt(f"has no quota left ({cause}); raise the limit")
        if status == 404 or (status == 400 and _NO_MODEL.search(said)):
            return self._halt(f"was not found ({cause}); check `model` and `base_url`")
        if (status in (408, 409, 424, 429) or status >= 500) and error.headers.get("x-should-retry") != "false":
            return _RetryError(cause, retry_after(error.headers, error.text), rate_limited=status in (429, 529))
        if status == 403 and not is_flagged:
            return self._lost("refused the request", cause)
        return ModelError(f"{self.settings.model} refused the request: {cause}")

    def _halt(self, why: str) -> ModelError:
        self.halted = self.halted or f"{self.settings.model} {why}"
        return ModelError(self.halted)

    async def close(self) -> None:
        await self._connection.close()


def _limit_names(server: str) -> list[tuple[str, ...]]:
    """The names under which to send `max_tokens`, in the order of trying.

    Some servers ignore the newer name, some refuse one of the two, and Google refuses both together.
    """
    newer, older = _LIMITS[:1], _LIMITS[1:]
    if re.match(r"(openai|azure)$|https://api\.openai\.com", server):
        return [newer, older]
    return [older, newer] if server == "google" else [_LIMITS, older, newer]


def _excerpt(content: object) -> str:
    text = content.decode(errors="replace") if isinstance(content, bytes) else str(content)
    return clip(storable(" ".join(text.split())), 300)
