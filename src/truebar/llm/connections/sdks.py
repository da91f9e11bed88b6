"""The providers that are reached through the SDK of OpenAI or of Anthropic."""

import asyncio
import os
import re
from collections.abc import Callable
from contextlib import suppress
from importlib import import_module
from typing import Any
from urllib.parse import parse_qsl

from truebar.errors import needing_extra
from truebar.llm.connections.base import NoAnswerError, RefusedError, headers_of, key_of, lacking
from truebar.llm.wire.base import Body
from truebar.types import ModelSettings
from truebar.usercode.threads import in_thread

_GEMINI = "https://generativelanguage.googleapis.com/v1beta/openai"


class SdkConnection:
    """`sign_in` gives a token for each request, in place of a key."""

    sign_in: Callable[[], str] | None = None
    path = ""  # in place of the format's own

    def __init__(self, settings: ModelSettings, timeout: float, sdk: str, address: str, key: tuple[str, str]) -> None:
        provider, _, self.model = settings.model.partition(":")
        self.wire: str = "messages" if sdk == "anthropic" else settings.api
        self.credentials, self._key = key
        self.address = address
        address, _, query = address.partition("?")
        self._address = re.sub(r"/(chat/completions|responses)$", "", address.rstrip("/"))
        self._query, self._timeout = dict(parse_qsl(query)), timeout
        self.server = {"gemini": "google", "vertex": "google", "azure": "azure"}.get(provider) or address or provider
        with needing_extra("vertex" if provider == "vertex" else sdk, settings.model):
            self._sdk = import_module(sdk)
        self._class = getattr(self._sdk, "AsyncAnthropic" if sdk == "anthropic" else "AsyncOpenAI")
        own, unwanted = {}, []
        if settings.base_url or provider != sdk:
            own["Authorization"], unwanted = f"Bearer {self._key or 'none'}", _from_the_environment(sdk)
        if provider == "azure" or "api-version" in self._query:
            own["Api-Key"] = self._key
        own |= headers_of(settings)
        self.headers = dict.fromkeys(unwanted, self._sdk.Omit()) | own
        self._clients: dict[asyncio.AbstractEventLoop, Any] = {}

    async def post(self, path: str, body: Body) -> Any:
        headers = {"Authorization": f"Bearer {await in_thread(self.sign_in)}"} if self.sign_in else {}
        if self.path:  # Claude on Vertex has its name in the address, and the API's version in the body
            body = {key: value for key, value in body.items() if key != "model"}
            body["anthropic_version"] = "vertex-2023-10-16"
        try:
            return await self._client().post(self.path or path, body=body, cast_to=bytes, options={"headers": headers})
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
            self._clients[loop] = client = self._class(
                api_key=self._key or "none",
                base_url=self._address or None,
                default_query=self._query,
                default_headers=self.headers,
                timeout=self._timeout,
                max_retries=0,
                http_client=transport,
            )
            if self.credentials == "ANTHROPIC_AUTH_TOKEN" and hasattr(client, "auth_token"):
                client.api_key, client.auth_token = None, self._key
        return self._clients[loop]

    async def close(self) -> None:
        if client := self._clients.pop(asyncio.get_running_loop(), None):
            await client.close()


def _from_the_environment(sdk: str) -> list[str]:
    """The headers that an SDK adds from variables. They are meant for its usual server, and for no other."""
    lines = os.environ.get(f"{sdk.upper()}_CUSTOM_HEADERS", "").splitlines()
    return [line.partition(":")[0].strip() for line in lines if ":" in line] + ["OpenAI-Organization", "OpenAI-Project"]


def to_maker(settings: ModelSettings, timeout: float) -> SdkConnection:
    """OpenAI or Anthropic, or a server that speaks as one of them."""
    sdk = settings.model.partition(":")[0]
    key = key_of(settings, f"{sdk.upper()}_API_KEY", *(["ANTHROPIC_AUTH_TOKEN"] if sdk == "anthropic" else []))
    address = settings.base_url or os.environ.get(f"{sdk.upper()}_BASE_URL", "")
    if not (key[1] or address):
        raise lacking(settings, "a key", key[0])
    return SdkConnection(settings, timeout, sdk, address, key)


def to_azure(settings: ModelSettings, timeout: float) -> SdkConnection:
    address = settings.base_url or os.environ.get("AZURE_OPENAI_ENDPOINT", "")
    key = key_of(settings, "AZURE_OPENAI_API_KEY")
    if not (address and key[1]):
        raise lacking(settings, *(("a key", key[0]) if address else ("an address", "AZURE_OPENAI_ENDPOINT")))
    root, mark, query = address.partition("?")
    if not re.search(r"[^/]/openai/(v1|deployments/)", root):
        root = re.sub(r"(?<!/)(/openai(/responses)?)?/?$", "", root, count=1) + "/openai"
        if "api-version=2" not in query:
            root += "/v1"
        elif settings.api == "chat":  # with a dated version, only Chat has the deployment in its path
            root += f"/deployments/{settings.model.partition(':')[2]}"
    return SdkConnection(settings, timeout, "openai", root + mark + query, key)


def to_gemini(settings: ModelSettings, timeout: float) -> SdkConnection:
    key = key_of(settings, "GEMINI_API_KEY", "GOOGLE_API_KEY")
    if not (key[1] or settings.base_url):
        raise lacking(settings, "a key", key[0])
    return SdkConnection(settings, timeout, "openai", settings.base_url or _GEMINI, key)
