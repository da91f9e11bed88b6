"""OpenAI, and every server that speaks as it does.

The requests go through aiohttp, which takes a quarter of the CPU time that OpenAI's SDK does.
"""

import asyncio
import os
import re
from collections.abc import Callable
from typing import TYPE_CHECKING, Any
from urllib.parse import urlsplit
from urllib.request import getproxies, proxy_bypass

from truebar.errors import needing_extra
from truebar.llm.connections.base import (
    NoAnswerError,
    RefusedError,
    custom_headers,
    headers_of,
    key_of,
    lacking,
    maker_address,
)
from truebar.llm.wire.base import Body
from truebar.types import ModelSettings
from truebar.usercode.threads import in_thread

if TYPE_CHECKING:
    from aiohttp import ClientSession

_OPENAI = "https://api.openai.com/v1"
_GEMINI = "https://generativelanguage.googleapis.com/v1beta/openai"
_ACCOUNT_HEADERS = {"Openai-Organization": "OPENAI_ORG_ID", "Openai-Project": "OPENAI_PROJECT_ID"}


class CompatibleConnection:
    """`sign_in` gives a token for each request, in place of a key."""

    sign_in: Callable[[], str] | None = None
    path = ""  # in place of the format's own

    def __init__(self, settings: ModelSettings, timeout: float, address: str, key: tuple[str, str]) -> None:
        provider, _, self.model = settings.model.partition(":")
        self.wire: str = settings.api
        self.credentials, secret = key
        self.address = address
        address, mark, query = address.partition("?")
        self.server = {"gemini": "google", "vertex": "google", "azure": "azure"}.get(provider) or address or provider
        self._root = re.sub(r"/(chat/completions|responses)$", "", address.rstrip("/")) or _OPENAI
        self._query, self._timeout = mark + query, timeout
        with needing_extra("vertex" if provider == "vertex" else "openai", settings.model):
            import aiohttp
            import httpx2
        self._aiohttp = aiohttp
        # The certificates that the makers' SDKs trust: the system's, or those of SSL_CERT_FILE.
        self._trust = httpx2.create_ssl_context() if self._root.startswith("https:") else True
        self._headers = {"Accept": "application/json"}
        if not urlsplit(self._root).username:  # aiohttp makes the header from a login in the address
            self._headers["Authorization"] = f"Bearer {secret or 'none'}"
        if provider == "openai" and not settings.base_url:
            self._headers |= _from_the_environment()
        if provider == "azure" or "api-version=" in query:
            self._headers["Api-Key"] = secret
        self._headers |= headers_of(settings)
        self._sessions: dict[asyncio.AbstractEventLoop, ClientSession] = {}

    async def post(self, path: str, body: Body) -> Any:
        headers = {"Authorization": f"Bearer {await in_thread(self.sign_in)}"} if self.sign_in else None
        if self.path:  # Claude on Vertex has its name in the address, and the API's version in the body
            body = {key: value for key, value in body.items() if key != "model"}
            body["anthropic_version"] = "vertex-2023-10-16"
        url = self._root + (self.path or path) + self._query
        try:
            async with self._session().post(url, json=body, headers=headers) as response:
                content = await response.read()
        except (self._aiohttp.ClientError, OSError, ValueError) as error:
            cause = re.sub(r"//[^/\s]*@", "//", str(error))  # a proxy's address may hold its password
            raise NoAnswerError(f"{type(error).__name__}: {cause}") from None
        if response.status >= 300:
            raise RefusedError(response.status, content.decode(errors="replace"), response.headers)
        return content

    def _session(self) -> "ClientSession":
        loop, aiohttp = asyncio.get_running_loop(), self._aiohttp
        if loop not in self._sessions:
            self._sessions[loop] = aiohttp.ClientSession(
                connector=aiohttp.TCPConnector(limit=0, ssl=self._trust),
                headers=self._headers,
                proxy=_proxy_for(self._root),
                timeout=aiohttp.ClientTimeout(sock_connect=self._timeout, sock_read=self._timeout),
            )
        return self._sessions[loop]

    async def close(self) -> None:
        if session := self._sessions.pop(asyncio.get_running_loop(), None):
            await session.close()


def _from_the_environment() -> dict[str, str]:
    """The headers that OpenAI's SDK takes from variables. They are meant for its usual server, and for no other."""
    account = {name: value for name, variable in _ACCOUNT_HEADERS.items() if (value := os.environ.get(variable))}
    return account | custom_headers("openai")


def _proxy_for(url: str) -> str | None:
    """Looked up once. aiohttp's own `trust_env` does it on a thread for every request."""
    parts, proxies = urlsplit(url), getproxies()
    proxy = proxies.get(parts.scheme) or proxies.get("all")
    if not proxy or proxy_bypass(parts.netloc):
        return None
    return proxy if "://" in proxy else f"http://{proxy}"


def to_openai(settings: ModelSettings, timeout: float) -> CompatibleConnection:
    key = key_of(settings, "OPENAI_API_KEY")
    return CompatibleConnection(settings, timeout, maker_address(settings, key), key)


def to_azure(settings: ModelSettings, timeout: float) -> CompatibleConnection:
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
    return CompatibleConnection(settings, timeout, root + mark + query, key)


def to_gemini(settings: ModelSettings, timeout: float) -> CompatibleConnection:
    key = key_of(settings, "GEMINI_API_KEY", "GOOGLE_API_KEY")
    if not (key[1] or settings.base_url):
        raise lacking(settings, "a key", key[0])
    return CompatibleConnection(settings, timeout, settings.base_url or _GEMINI, key)
