"""What every connection to a provider has."""

import os
import re
from collections.abc import Mapping
from typing import Any, Protocol

from truebar import redaction
from truebar.errors import TruebarError
from truebar.identity.variables import with_variables
from truebar.llm.wire.base import Body
from truebar.types import ModelSettings


class RefusedError(Exception):
    """The server answered with an error."""

    def __init__(self, status: int, text: str, headers: Mapping[str, str]) -> None:
        super().__init__(text)
        self.status, self.text, self.headers = status, text, headers


class NoAnswerError(Exception):
    pass


class Connection(Protocol):
    wire: str
    """The key of its format in WIRE_FORMATS."""
    model: str
    """As the request names it."""
    server: str
    """Its address, or the provider's id in the price list."""
    address: str
    """Where its requests go, whether the suite or the environment says so. Empty for the provider's usual server."""
    credentials: str
    """What to check if they are refused."""

    async def post(self, path: str, body: Body) -> Any:
        """The reply's body, as bytes or as data."""

    async def close(self) -> None: ...


def key_of(settings: ModelSettings, *usual: str) -> tuple[str, str]:
    """The variable that holds the key, and its value, which may be empty unless the suite names the variable."""
    variables = [settings.api_key_env] if settings.api_key_env else usual
    redaction.watch(*variables)
    keys = {variable: os.environ.get(variable, "").strip() for variable in variables}
    found = next(((variable, key) for variable, key in keys.items() if key), None)
    if found is None and settings.api_key_env:
        raise lacking(settings, "a key", settings.api_key_env)
    return found or (next(iter(variables), ""), "")


def headers_of(settings: ModelSettings) -> dict[str, str]:
    """Spelt as the SDKs spell theirs, so that each replaces the one of its name."""
    return {name.title(): with_variables(value) for name, value in (settings.headers or {}).items()}


def custom_headers(maker: str) -> dict[str, str]:
    lines = [line.partition(":") for line in os.environ.get(f"{maker.upper()}_CUSTOM_HEADERS", "").splitlines()]
    return {name.strip().title(): value.strip() for name, colon, value in lines if colon}


def maker_address(settings: ModelSettings, key: tuple[str, str]) -> str:
    """The server that stands in for OpenAI's or Anthropic's, if any. Only such a one may do without a key."""
    maker = settings.model.partition(":")[0]
    address = settings.base_url or os.environ.get(f"{maker.upper()}_BASE_URL", "")
    if not (key[1] or address):
        raise lacking(settings, "a key", key[0])
    return address


def lacking(settings: ModelSettings, what: str, variable: str) -> TruebarError:
    return TruebarError(f"{settings.model} needs {what}. Set the environment variable {variable}.")


def check_address(settings: ModelSettings) -> None:
    if settings.base_url and not re.match(r"https?://[^\s/@]+(/|$)", settings.base_url):
        raise TruebarError("`base_url` must start with http:// or https://, and hold no password.")
