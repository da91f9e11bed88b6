"""Answers to reads, kept under `fixtures/recordings/`: one YAML file for each call, so that they review and merge."""

import base64
import inspect
import re
import threading
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import Any, NoReturn

from msgspec import UNSET
from msgspec.structs import replace

from truebar import redaction
from truebar.errors import Problems
from truebar.files.documents import read_document
from truebar.files.shapes import to_model
from truebar.files.writing import as_yaml, write_whole
from truebar.network.messages import HttpRequest, HttpResponse, without_secrets
from truebar.suite.entries import Entry
from truebar.suite.fixtures import RECORDINGS
from truebar.trial.recorder import Recorder
from truebar.types import UserWritten
from truebar.values import NOT_JSON, digest, encode, fresh, json_in, plain, snapshot
from truebar.wording import show

_KEPT_HEADERS = ("content-type", "location", "link")
_PASSING_TROUBLE = (401, 403, 407, 408, 429)


class NotRecordedCallError(RuntimeError):
    pass


class Recording(UserWritten):
    """A function's answer is `result`. A response has a `status`, and one of `json`, `text` and `base64`."""

    call: str
    arguments: Any = None
    result: Any = None
    status: int = 0
    headers: dict[str, str] = {}
    json: Any = UNSET
    text: str = ""
    base64: str = ""

    @property
    def key(self) -> str:
        return digest([self.call, self.arguments])


class Recordings:
    def __init__(self, suite_folder: Path, is_recording: bool) -> None:
        self.folder, self._is_recording = suite_folder / RECORDINGS, is_recording
        self.files: dict[str, Path] = {}
        self.used: set[str] = set()
        self.made: list[Path] = []
        self._known: dict[str, Recording] = {}
        self._lock = threading.Lock()
        problems = Problems()
        for file in sorted(self.folder.glob("*.yaml")):
            document = read_document(file, problems)
            if recording := to_model(document.data, Recording, document, problems):
                self._known[recording.key], self.files[recording.key] = recording, file
        problems.raise_any()

    def forget(self) -> None:
        """Start again. Each file stays until its call has been recorded anew."""
        self._known.clear()

    def remove_unused(self) -> int:
        unused = self.files.keys() - self.used
        for key in unused:
            self.files.pop(key).unlink()
        return len(unused)

    def find_response(self, trial: Recorder | None, entry: Entry, request: HttpRequest) -> HttpResponse | None:
        """None if it is to be recorded now."""
        if (found := self._find(trial, _asking(entry, request))) is None:
            return None
        if found.json is not UNSET:
            return HttpResponse(found.status, found.headers, encode(found.json))
        return HttpResponse(found.status, found.headers, base64.b64decode(found.base64) or found.text.encode())

    def keep_response(self, trial: Recorder | None, entry: Entry, request: HttpRequest, response: HttpResponse) -> None:
        recording = _asking(entry, request)
        if response.status >= 500 or response.status in _PASSING_TROUBLE:
            if trial:
                trial.spoil(f"{recording.call} answered HTTP {response.status}, which was not recorded")
            return
        recording.status = response.status
        recording.headers = {name: response.headers[name] for name in _KEPT_HEADERS if name in response.headers}
        try:
            text = response.body.decode()
        except UnicodeDecodeError:
            recording.base64 = base64.b64encode(response.body).decode()
        else:
            data = json_in(text) if text.lstrip()[:1] in ("{", "[") else UNSET
            recording.json, recording.text = (UNSET, text) if data is UNSET else (without_secrets(data), "")
        self._keep(recording)

    def answer_call(self, trial: Recorder | None, name: str, arguments: dict[str, Any], real: Callable[[], Any]) -> Any:
        """The recorded result of a function or a tool, as JSON data; or the real one, while it is being recorded."""
        recording = Recording(name, _comparable(snapshot(arguments)))
        if found := self._find(trial, recording):
            return fresh(found.result)

        def keep(result: Any) -> Any:
            try:
                recording.result = without_secrets(plain(result))
            except NOT_JSON as error:
                _fail(trial, f"the result of {name} cannot be recorded: {error}. Give it a stand-in instead")
            self._keep(recording)
            return fresh(recording.result)  # as a run will have it, so that the calls that follow are the same

        async def keep_awaited(result: Awaitable[Any]) -> Any:
            return keep(await result)

        result = real()
        return keep_awaited(result) if inspect.isawaitable(result) else keep(result)

    def _find(self, trial: Recorder | None, asked: Recording) -> Recording | None:
        self.used.add(asked.key)
        found = self._known.get(asked.key)
        if found is None and not self._is_recording:
            with_arguments = f" with {show(asked.arguments, 200)}" if asked.arguments else ""
            _fail(trial, f"{asked.call}{with_arguments} was not recorded. Run `truebar record`")
        if found and trial:
            trial.recordings[asked.key] = self.fingerprint_of(asked.key)
        return found

    def fingerprint_of(self, key: str) -> str:
        return digest(self._known.get(key))

    def _keep(self, recording: Recording) -> None:
        key = recording.key
        with self._lock:
            if key in self._known:
                return
            if redaction.may_hold_a_secret(encode(recording)):
                recording = replace(redaction.nameless(recording), call=recording.call, arguments=recording.arguments)
            self._known[key] = recording
            name = "-".join(re.findall(r"[a-z0-9]+", recording.call.lower()))[:60]
            file = self.files.setdefault(key, self.folder / f"{name}-{key[:8]}.yaml")
            write_whole(file, as_yaml(recording))
            self.made.append(file)


def _asking(entry: Entry, request: HttpRequest) -> Recording:
    for name, secret in request.credentials.items():  # one of them may stand in the path too
        redaction.learn(name, secret)
    address = request.host if entry.has_varying_port else request.address
    return Recording(redaction.nameless(f"{request.method} {address}{request.path}"), _comparable(request.fields))


def _comparable(arguments: Any) -> Any:
    """Without secrets, which differ from one machine to the next."""
    return redaction.nameless(without_secrets(arguments)) or None


def _fail(trial: Recorder | None, cause: str) -> NoReturn:
    if trial:
        trial.spoil(cause)
    raise NotRecordedCallError(cause)
