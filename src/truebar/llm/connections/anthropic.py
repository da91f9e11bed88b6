"""Anthropic, or a server that speaks as it does. The SDK says which version of the API is meant."""

import asyncio
from contextlib import suppress
from importlib import import_module
from typing import Any
from urllib.parse import parse_qsl

from truebar.errors import needing_extra
from truebar.llm.connections.base import NoAnswerError, RefusedError, custom_headers, headers_of, key_of, maker_address
from truebar.llm.wire.base import Body
from truebar.types import ModelSettings


class AnthropicConnection:
    wire = "messages"

    def __init__(self, settings: ModelSettings, timeout: float) -> None:
        self.model = settings.model.partition(":")[2]
        self.credentials, self._key = key = key_of(settings, "ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN")
        self.address = maker_address(settings, key)
        root, _, query = self.address.partition("?")
        self._root, self._query, self._timeout = root.rstrip("/"), dict(parse_qsl(query)), timeout
        self.server = root or "anthropic"
        with needing_extra("anthropic", settings.model):
            self._sdk = import_module("anthropic")
        self._headers: dict[str, Any] = {}
        if settings.base_url:  # what the SDK adds from variables is meant for its usual server, and for no other
            self._headers = dict.fromkeys(custom_headers("anthropic"), self._sdk.Omit())
            self._headers["Authorization"] = f"Bearer {self._key or 'none'}"
        if "api-version" in self._query:
            self._headers["Api-Key"] = self._key
        self._headers |= headers_of(settings)
        self._clients: dict[asyncio.AbstractEventLoop, Any] = {}

    async def post(self, path: str, body: Body) -> Any:
        try:
            return await self._client().post(path, body=body, cast_to=bytes)
        except self._sdk.APIStatusError as error:
            raise RefusedError(error.status_code, error.response.text, error.response.headers) from None
        except self._sdk.APIConnectionError as error:
            raise NoAnswerError(repr(error.__cause__ or error)) from None

    def _client(self) -> Any:
        loop = asyncio.get_running_loop()
        if loop not in self._clients:
            transport = None
            with suppress(RuntimeError):  # the SDK is there without its aiohttp extra, which halves its CPU time
                transport = self._sdk.DefaultAioHttpClient()
            self._clients[loop] = client = self._sdk.AsyncAnthropic(
                api_key=self._key or "none",
                base_url=self._root or None,
                default_query=self._query,
                default_headers=self._headers,
                timeout=self._timeout,
                max_retries=0,
                http_client=transport,
            )
            if self.credentials == "ANTHROPIC_AUTH_TOKEN":
                client.api_key, client.auth_token = None, self._key
        return self._clients[loop]

    async def close(self) -> None:
        if client := self._clients.pop(asyncio.get_running_loop(), None):
            await client.close()
