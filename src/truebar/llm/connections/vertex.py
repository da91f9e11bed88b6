"""Vertex AI: Claude by its own path, and every other model by the endpoint that speaks as OpenAI does."""

import os
import threading
from importlib import import_module
from typing import Any

from truebar.errors import needing_extra
from truebar.llm.connections.base import NoAnswerError, RefusedError, key_of, lacking
from truebar.llm.connections.compatible import CompatibleConnection
from truebar.types import ModelSettings

_SCOPE = "https://www.googleapis.com/auth/cloud-platform"
_HOSTS = {"global": "aiplatform", "us": "aiplatform.us.rep", "eu": "aiplatform.eu.rep"}


def to_vertex(settings: ModelSettings, timeout: float) -> CompatibleConnection:
    key, name = key_of(settings), settings.model.partition(":")[2]
    is_claude = name.startswith("claude")
    address = _address(settings) + ("" if is_claude else "/endpoints/openapi")
    connection = CompatibleConnection(settings, timeout, address, key)
    if is_claude:
        connection.wire, connection.path = "messages", f"/publishers/anthropic/models/{name}:rawPredict"
    elif "/" not in name:
        connection.model = f"google/{name}"
    if not key[1]:
        connection.sign_in, connection.credentials = _GoogleLogin(settings).token, "your Google credentials"
    return connection


def _address(settings: ModelSettings) -> str:
    """As far as the location."""
    if "/projects/" in settings.base_url:
        return settings.base_url.rstrip("/").removesuffix("/endpoints/openapi")
    project, location = os.environ.get("GOOGLE_CLOUD_PROJECT"), os.environ.get("GOOGLE_CLOUD_LOCATION") or "global"
    if not project:
        raise lacking(settings, "a project", "GOOGLE_CLOUD_PROJECT")
    host = f"https://{_HOSTS.get(location, f'{location}-aiplatform')}.googleapis.com"
    return f"{settings.base_url.rstrip('/').removesuffix('/v1') or host}/v1/projects/{project}/locations/{location}"


class _GoogleLogin:
    """Google's application default credentials."""

    def __init__(self, settings: ModelSettings) -> None:
        with needing_extra("vertex", settings.model):
            self._auth, self._transport = import_module("google.auth"), import_module("google.auth.transport.requests")
        self._credentials: Any = None
        self._lock = threading.Lock()

    def token(self) -> str:
        with self._lock:
            try:
                self._credentials = self._credentials or self._auth.default(scopes=[_SCOPE])[0]
                if not self._credentials.valid:
                    self._credentials.refresh(self._transport.Request())
            except self._auth.exceptions.TransportError as error:
                raise NoAnswerError(str(error)) from None
            except self._auth.exceptions.GoogleAuthError as error:
                raise RefusedError(401, str(error), {}) from None
            return str(self._credentials.token)
