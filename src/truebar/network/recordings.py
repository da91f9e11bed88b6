"""Answers to reads, kept under `fixtures/recordings/`: one YAML file for each call, so that they review and merge."""

import base64
import inspect
import re
import threading
from collections.abc import Awaitable, Callable
from functools import cached_property
from pathlib import Path
from typing import Any, NoReturn

from msgspec import UNSET
from msgspec.structs import replace

from truebar import redaction
from truebar.credentials import credentials_in_addresses, may_name_an_id
from truebar.errors import Problems
from truebar.files.documents import read_document
from truebar.files.shapes import to_model
from truebar.files.writing import as_yaml, write_whole
from truebar.network.markers import SECRET, fields_without_secrets, secrets_in_fields, stands_for, without_secrets
from truebar.network.messages import HttpRequest, HttpResponse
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
    """A function's answer is `result`. A response has a `status`, and one of `json`, `text` and `base64`.

    `variant` is a hash of what was left out, where calls that differ in nothing else had different answers.
    """

    call: str
    arguments: Any = None
    result: Any = None
    status: int = 0
    headers: dict[str, str] = {}
    json: Any = UNSET
    text: str = ""
    base64: str = ""
    variant: str = ""

    @property
    def key(self) -> str:
        return digest([self.call, self.arguments, self.variant] if self.variant else [self.call, self.arguments])


class Recordings:
    def __init__(self, suite_folder: Path, is_recording: bool) -> None:
        self.folder, self._is_recording = suite_folder / RECORDINGS, is_recording
        self.files: dict[str, Path] = {}
        self.used: set[str] = set()
        self.made: list[Path] = []
        self._known: dict[str, Recording] = {}
        self._first_variants: dict[str, str] = {}  # of the calls that have been recorded just now
        self._fitting: dict[str, list[Recording]] = {}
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
        if (found := self._find(trial, _asking(entry, request), _as_sent(entry, request))) is None:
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
        sent = Recording(name, snapshot(arguments))
        recording = Recording(name, redaction.nameless(without_secrets(sent.arguments)) or None)
        if found := self._find(trial, recording, sent):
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

    def _find(self, trial: Recorder | None, asked: Recording, sent: Recording) -> Recording | None:
        """`asked` is the call without its secrets, and `sent` is as it was made."""
        general = replace(asked, variant="")
        found = self._known.get(asked.key)
        if found is None and self._first_variants.get(general.key, asked.variant) == asked.variant:
            found = self._known.get(general.key) or self._with_other_secrets(general, sent)
        if found is None:
            if not self._is_recording:
                with_arguments = f" with {show(asked.arguments, 200)}" if asked.arguments else ""
                _fail(trial, f"{asked.call}{with_arguments} was not recorded. Run `truebar record`")
            return None
        self.used.add(key := found.key)
        _note_answer(found)
        if trial:
            trial.recordings[key] = self.fingerprint_of(key)
        return found

    def _with_other_secrets(self, asked: Recording, sent: Recording) -> Recording | None:
        """CI's key may not look like one, and an old file may still hold one. Two that fit are no answer."""
        if self._is_recording:
            return None
        if as_it_is := self._known.get(replace(sent, arguments=sent.arguments or None).key):
            return as_it_is
        if (key := asked.key) not in self._fitting:
            wanted = [asked.call, asked.arguments]
            self._fitting[key] = [one for one, kept in self._with_markers if stands_for(kept, wanted)]
        return self._fitting[key][0] if len(self._fitting[key]) == 1 else None

    @cached_property
    def _with_markers(self) -> list[tuple[Recording, list[Any]]]:
        """Each recording of a call that had a secret, with that call and its arguments."""
        pairs = ((one, _comparable(one) if one.status else one) for one in self._known.values() if not one.variant)
        return [(one, [call.call, call.arguments]) for one, call in pairs if SECRET in f"{call.call}{call.arguments}"]

    def fingerprint_of(self, key: str) -> str:
        return digest(self._known.get(key))

    def _keep(self, recording: Recording) -> None:
        with self._lock:
            if redaction.may_hold_a_secret(encode(recording)):
                kept = {name: getattr(recording, name) for name in ("call", "arguments", "variant")}
                recording = replace(redaction.nameless(recording), **kept)
            general = replace(recording, variant="")
            if general.key not in self._known:
                self._first_variants[general.key], recording = recording.variant, general
            elif self._known[general.key] == general or self._first_variants.get(general.key) == recording.variant:
                return
            if (key := recording.key) in self._known:
                return
            self._known[key] = recording
            self.used.add(key)
            _note_answer(recording)
            name = "-".join(re.findall(r"[a-z0-9]+", recording.call.lower()))[:60]
            file = self.files.setdefault(key, self.folder / f"{name}-{key[:8]}.yaml")
            write_whole(file, as_yaml(recording))
            self.made.append(file)


def _as_sent(entry: Entry, request: HttpRequest) -> Recording:
    address = request.host if entry.has_varying_port else request.address
    return Recording(f"{request.method} {address}{request.path}", request.fields)


def _asking(entry: Entry, request: HttpRequest) -> Recording:
    sent = _as_sent(entry, request)
    in_fields = secrets_in_fields(sent.arguments)
    redaction.learn([*request.header_credentials, *request.address_credentials, *in_fields])  # the answer may echo one
    doubtful = [value for name, value in sorted(in_fields) if may_name_an_id(name)]
    return replace(_comparable(sent), variant=digest(doubtful)[:12] if doubtful else "")


def _comparable(sent: Recording) -> Recording:
    """A request without its secrets, which differ from one machine to the next."""
    call = sent.call
    for name, secret in credentials_in_addresses(call):
        call = call if redaction.is_public(name, secret) else call.replace(secret, SECRET)
    return Recording(redaction.nameless(call), redaction.nameless(fields_without_secrets(sent.arguments)) or None)


def _note_answer(recording: Recording) -> None:
    redaction.note_answer(encode([recording.result, recording.headers, recording.json or None, recording.text]))


def _fail(trial: Recorder | None, cause: str) -> NoReturn:
    if trial:
        trial.spoil(cause)
    raise NotRecordedCallError(cause)
