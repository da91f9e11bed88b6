"""Agents in any language: a command, or an HTTP endpoint."""

import asyncio
import http.client
import os
import re
import shutil
import signal
import tempfile
from collections.abc import Awaitable, Callable
from contextlib import closing, nullcontext, suppress
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any
from urllib.parse import urlsplit

from truebar import limits, redaction
from truebar.errors import TruebarError, needing_extra
from truebar.llm.chat import ModelError
from truebar.trial.context import current_recorder
from truebar.trial.tools.toolbox import Toolbox
from truebar.usercode.loading import LoadedSuite
from truebar.usercode.threads import in_thread
from truebar.values import encode, json_in
from truebar.wording import clip

if TYPE_CHECKING:
    from truebar.trial.tools.server import ToolServer

SendRequest = Callable[[bytes], Awaitable[bytes]]

_VARIABLE = re.compile(r"\$\{(\w+)\}")
_MARK = "TRUEBAR_TRIAL"
_TOO_LARGE = f"the agent's output is larger than the limit of {limits.OUTPUT_BYTES // limits.MEGABYTE} MB"


class OutsideAgent:
    def __init__(self, suite: LoadedSuite, send: SendRequest) -> None:
        self._send, self._read_only = send, suite.read_only
        self._toolbox: Toolbox | None = None
        self._server: ToolServer | None = None
        if suite.tools:
            with needing_extra("mcp", "Serving tools to an http or command agent"):
                from truebar.trial.tools import server
            self._toolbox, self._serve = Toolbox(suite.tools), server.ToolServer

    async def ask(self, given: Any) -> Any:
        trial = current_recorder()
        if self._toolbox and self._server is None:
            self._server = self._serve(self._toolbox, self._read_only)
        with self._server.serving(trial) if self._server else nullcontext() as tools:
            request = {"case": trial.case_id, "trial": trial.number, "input": given, "context": trial.case_context}
            answer = await self._send(encode(request | {"messages": trial.turns, "tools": tools}))
        try:
            text = answer.decode("utf-8-sig").strip()
        except UnicodeDecodeError:
            raise ModelError("the agent's output is not UTF-8 text") from None
        if not text:
            raise ModelError("the agent gave no output")
        return data if isinstance(data := json_in(text), dict | list | str) else text

    def close(self) -> None:
        if self._server:
            self._server.stop()


def to_endpoint(url: str, headers: dict[str, str], timeout: float) -> SendRequest:
    """No redirect is followed and no proxy is used, so that the headers reach this address alone."""
    address = urlsplit(_expand(url))
    if address.scheme not in ("http", "https") or not address.hostname or address.password:
        raise TruebarError("`http` must be an http:// or https:// address, with no password in it.")
    sent = {"Content-Type": "application/json"} | {name: _expand(value) for name, value in headers.items()}
    kind = http.client.HTTPSConnection if address.scheme == "https" else http.client.HTTPConnection

    def post(body: bytes) -> bytes:
        try:
            with closing(kind(address.netloc, timeout=timeout + 1)) as connection:
                connection.request("POST", address._replace(scheme="", netloc="").geturl() or "/", body, sent)
                response = connection.getresponse()
                content = response.read(limits.OUTPUT_BYTES + 1)
        except (OSError, ValueError, http.client.HTTPException) as error:
            raise ModelError(f"the agent at {url} gave no answer: {error!r}") from None
        if len(content) > limits.OUTPUT_BYTES or response.length:
            raise ModelError(_TOO_LARGE if len(content) > limits.OUTPUT_BYTES else "the agent's answer was cut off")
        if not 200 <= response.status < 300:
            raise ModelError(
                f"the agent answered HTTP {response.status}: {clip(content.decode(errors='replace'), 300)}"
            )
        return content

    return lambda body: in_thread(lambda: post(body))


def _expand(text: str) -> str:
    names = _VARIABLE.findall(text)
    redaction.watch(*names)
    if unset := [name for name in names if not os.environ.get(name)]:
        raise TruebarError(f"the environment variable {unset[0]} is not set. Set it, and run again.")
    return _VARIABLE.sub(lambda found: os.environ[found[1]].strip(), text)


def to_command(argv: list[str], folder: Path) -> SendRequest:
    """Files stand in for pipes, which a process that the command left behind could hold open."""
    if not shutil.which(str(folder / argv[0]) if os.path.dirname(argv[0]) else argv[0]):
        raise TruebarError(
            f"`{argv[0]}` is not a program that can be run. Write the command as [program, argument, ...]."
        )

    async def run(body: bytes) -> bytes:
        mark = os.urandom(8).hex()
        with tempfile.TemporaryFile() as stdin, tempfile.TemporaryFile() as out, tempfile.TemporaryFile() as err:
            stdin.write(body + b"\n")
            stdin.seek(0)
            process = await asyncio.create_subprocess_exec(
                *argv,
                cwd=folder,
                env=os.environ | {_MARK: mark},
                stdin=stdin,
                stdout=out,
                stderr=err,
                start_new_session=True,
            )
            ended = asyncio.ensure_future(process.wait())
            try:
                while not ended.done() and _size(out) <= limits.OUTPUT_BYTES and _size(err) <= limits.FILE_BYTES:
                    await asyncio.wait([ended], timeout=0.05)
            finally:
                _end_tree(process.pid, "" if process.returncode == 0 else mark)
            if not ended.done() or _size(out) > limits.OUTPUT_BYTES:
                raise ModelError(_TOO_LARGE)
            if process.returncode:
                err.seek(max(_size(err) - 4000, 0))
                last_words = redaction.hide(err.read().decode(errors="replace"))[-500:]
                raise ModelError(f"the agent exited with code {process.returncode}: {' '.join(last_words.split())}")
            out.seek(0)
            return out.read()

    return run


def _size(file: IO[bytes]) -> int:
    return os.fstat(file.fileno()).st_size


def _end_tree(pid: int, mark: str) -> None:
    """The command's process group; and, given its mark, whatever it started that has left the group."""
    strays = []
    if mark:
        import psutil

        strays = [one for one in psutil.process_iter(["environ"]) if (one.info["environ"] or {}).get(_MARK) == mark]
        with suppress(psutil.Error):
            strays += [child for one in list(strays) for child in one.children(recursive=True)]
    if hasattr(os, "killpg"):
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(pid, signal.SIGKILL)
    for stray in strays:
        with suppress(psutil.Error):
            stray.kill()
