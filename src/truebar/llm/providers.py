"""Hosted models, on the official SDKs, with bounded retries."""

import asyncio
import os
import re
from collections.abc import Sequence
from contextlib import suppress
from importlib import import_module
from typing import Any

import msgspec

from truebar import redaction
from truebar.errors import TruebarError, needing_extra
from truebar.llm.chat import ModelError, ModelReply, ModelRequest, ToolResult, WireTurn
from truebar.llm.prices import set_cost
from truebar.llm.rate_limits import RateLimiter, backoff, retry_after
from truebar.llm.requests import WIRE_FORMATS
from truebar.llm.wire.base import UNREADABLE
from truebar.types import ModelSettings
from truebar.usercode.origin import unrestricted
from truebar.values import storable
from truebar.wording import clip

_LONGEST_WAIT_SECONDS = 120
_MOST_TRIES = 20
_LOST_CALLS_TO_HALT = 8
_SPENT = re.compile(
    r"insufficient_quota|credit_balance|credit balance|spend_limit|usage_limit|usage limits|billing_hard_limit", re.I
)
_NO_SCHEMA = re.compile(r"response_format|json_schema|output_config|text\.format|structured output", re.I)


class _RetryError(Exception):
    def __init__(self, cause: str, wait: float | None = None, rate_limited: bool = False) -> None:
        super().__init__(cause)
        self.wait, self.rate_limited = wait, rate_limited


class Provider:
    def __init__(self, settings: ModelSettings, timeout: float) -> None:
        self.settings, self.timeout = settings, timeout
        self.maker, _, self.name = settings.model.partition(":")
        self.key_variable = settings.api_key_env or f"{self.maker.upper()}_API_KEY"
        redaction.watch(self.key_variable)
        self._key = os.environ.get(self.key_variable, "").strip()
        own_server = settings.base_url or os.environ.get(f"{self.maker.upper()}_BASE_URL")
        if not self._key and (settings.api_key_env or not own_server):
            raise TruebarError(f"{settings.model} needs a key. Set the environment variable {self.key_variable}.")
        if settings.base_url and not re.match(r"https?://[^\s/@]+(/|$)", settings.base_url):
            raise TruebarError("`base_url` must start with http:// or https://, and hold no password.")
        with needing_extra(self.maker, settings.model):
            self._sdk = import_module(self.maker)
        self._wire = WIRE_FORMATS["messages" if self.maker == "anthropic" else settings.api]
        self._clients: dict[asyncio.AbstractEventLoop, Any] = {}
        self._limiter = RateLimiter()
        self._takes_schema = True
        self._successes = self._lost_in_a_row = 0
        self.halted = ""

    def turns_for(self, results: Sequence[ToolResult]) -> list[WireTurn]:
        return self._wire.turns_for(results)

    async def ask(self, request: ModelRequest) -> ModelReply:
        failures = 0
        for _ in range(_MOST_TRIES):
            successes = self._successes
            try:
                reply = await self._try(request)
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
        self._lost_in_a_row += 1
        if self._lost_in_a_row >= _LOST_CALLS_TO_HALT:
            raise self._halt(f"failed {self._lost_in_a_row} calls in a row ({cause})")
        raise ModelError(f"{self.settings.model} still failed after {self.settings.retries} retries: {cause}")

    async def _try(self, request: ModelRequest) -> ModelReply:
        while True:
            sent = request if self._takes_schema else request._replace(schema=None)
            body = {"model": self.name} | self._wire.write(sent, self.settings) | (self.settings.options or {})
            try:
                async with self._limiter.slot():
                    if self.halted:
                        raise ModelError(self.halted)
                    with unrestricted():
                        content = await self._client().post(self._wire.path, body=body, cast_to=bytes)
                break
            except self._sdk.APIStatusError as error:
                if sent.schema and error.status_code in (400, 422, 501) and _NO_SCHEMA.search(error.response.text):
                    self._takes_schema = False
                    continue
                raise self._refusal(error.status_code, error.response) from None
            except self._sdk.APIConnectionError as error:
                raise _RetryError(f"no answer from the server: {error.__cause__ or error}") from None
        try:
            completion = self._wire.api.read_reply(msgspec.json.decode(content))
        except UNREADABLE:
            raise _RetryError(f"the reply has an unknown shape: {_excerpt(content.decode(errors='replace'))}") from None
        set_cost(completion.usage, self.name, self.settings.price)
        return ModelReply(self._wire.api.read_prompt(body), completion)

    def _refusal(self, status: int, response: Any) -> Exception:
        said = response.text
        with suppress(ValueError, LookupError, TypeError):
            said = str(response.json()["error"]["message"])
        cause = f"HTTP {status}: {_excerpt(said)}"
        if status in (401, 403):
            return self._halt(f"refused the key ({cause}); check {self.key_variable}")
        if status == 402 or (status in (400, 429) and _SPENT.search(response.text)):
            return self._halt(f"has no quota left ({cause}); raise the limit")
        if status == 404:
            return self._halt(f"was not found ({cause}); check `model` and `base_url`")
        if (status in (408, 409, 429) or status >= 500) and response.headers.get("x-should-retry") != "false":
            return _RetryError(cause, retry_after(response.headers), rate_limited=status in (429, 529))
        return ModelError(f"{self.settings.model} refused the request: {cause}")

    def _halt(self, why: str) -> ModelError:
        self.halted = self.halted or f"{self.settings.model} {why}"
        return ModelError(self.halted)

    def _client(self) -> Any:
        loop = asyncio.get_running_loop()
        if loop not in self._clients:
            transport = None
            with suppress(RuntimeError):  # the SDK is there without its aiohttp extra, which halves its CPU time
                transport = self._sdk.DefaultAioHttpClient()
            self._clients[loop] = getattr(self._sdk, "AsyncOpenAI" if self.maker == "openai" else "AsyncAnthropic")(
                api_key=self._key or "none",
                base_url=self.settings.base_url or None,
                timeout=self.timeout,
                max_retries=0,
                http_client=transport,
            )
        return self._clients[loop]

    async def close(self) -> None:
        if client := self._clients.pop(asyncio.get_running_loop(), None):
            await client.close()


def _excerpt(text: str) -> str:
    return clip(storable(" ".join(text.split())), 300)
