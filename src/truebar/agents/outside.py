"""Agents in any language: a command, or an HTTP endpoint."""

import http.client
import os
import re
import shutil
from collections.abc import Callable
from contextlib import closing, nullcontext, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any
from urllib.parse import urlsplit

from truebar import limits
from truebar.agents.blame import blame_for
from truebar.agents.commands import TOO_LARGE, run_command
from truebar.agents.streams import read_answer
from truebar.errors import TruebarError, needing_extra
from truebar.identity.variables import with_variables
from truebar.llm.chat import ModelError
from truebar.network.gateway import Sender, current_sender
from truebar.network.proxy import proxying
from truebar.trial.context import current_recorder
from truebar.trial.tools.toolbox import Toolbox
from truebar.types import AgentSettings, Blame, Notice, NoticeKind
from truebar.usercode.guard import post_notice
from truebar.usercode.loading import LoadedSuite
from truebar.usercode.origin import unrestricted
from truebar.usercode.process import most_open_files
from truebar.usercode.threads import in_thread
from truebar.values import encode
from truebar.wording import clip

if TYPE_CHECKING:
    from truebar.trial.tools.server import ToolServer


_UNGUARDED = (
    "the command's sockets and databases, since its Python did not load Truebar's guard"
    " (it needs 3.8 or later, no -I, -S or -E, and the PYTHONPATH that it is given)"
)
_FILES_PER_TRIAL, _SPARE_FILES = 12, 64
_BLAME_BY_STATUS: dict[int, Blame] = dict.fromkeys((401, 403, 404), "")
_BLAME_BY_STATUS.update(dict.fromkeys((408, 429, 502, 503, 504), "outage"))


class OutsideAgent:
    def __init__(self, suite: LoadedSuite, settings: AgentSettings) -> None:
        self._suite, self._settings = suite, settings
        self._toolbox: Toolbox | None = None
        self._server: ToolServer | None = None
        if served := {name: tool for name, tool in suite.tools.items() if not tool.replaces}:
            with needing_extra("mcp", "Serving tools to an http or command agent"):
                from truebar.trial.tools import server
            self._toolbox, self._serve = Toolbox(served), server.ToolServer
        if settings.command:
            self._argv = _runnable(settings.command, suite.folder)
            self._starts_python = _starts_python(self._argv, suite.folder)
            for tool in suite.tools.values():
                if tool.replaces:
                    post_notice(Notice(NoticeKind.BY_PROXY, tool.name))
            unseen = "what a command sends past its proxy settings"
        else:
            self._post = to_endpoint(settings.http, settings.headers or {}, suite.config.timeout)
            unseen = "the inside of an `http` agent: its models, and any call but to the stand-ins"
        post_notice(Notice(NoticeKind.UNSEEN, unseen))
        # Trials that the limit on open files has no room for wait their turn.
        allowed = most_open_files(_SPARE_FILES + _FILES_PER_TRIAL * suite.config.concurrency)
        self.most_at_once = max((allowed - _SPARE_FILES) // _FILES_PER_TRIAL, 1)

    async def ask(self, given: Any) -> Any:
        trial, sender = current_recorder(), current_sender()
        assert sender
        with unrestricted():
            if self._toolbox and self._server is None:
                self._server = self._serve(self._toolbox, self._suite.read_only)
            with self._server.serving(trial) if self._server else nullcontext() as tools:
                request = {"case": trial.case_id, "trial": trial.number, "input": given, "context": trial.case_context}
                request |= {"messages": trial.turns, "tools": tools, "now": self._suite.now}
                answer, content_type = await self._send(sender, encode(request))
        try:
            text = answer.decode("utf-8-sig")
        except UnicodeDecodeError:
            raise ModelError("the agent's output is not UTF-8 text", "agent") from None
        if not text.strip():
            raise ModelError("the agent gave no output", blame_for(trial))
        return read_answer(text, content_type, self._settings.stream)

    async def _send(self, sender: Sender, body: bytes) -> tuple[bytes, str]:
        if not self._settings.command:
            return await in_thread(lambda: self._post(body))
        with proxying(sender, [self._server.address] if self._server else []) as (variables, questions):
            answer = await run_command(self._argv, self._suite.folder, body, variables)
        if self._starts_python and not questions.has_loaded:
            sender.gateway.notice(NoticeKind.UNSEEN, _UNGUARDED)
        return answer, ""

    def close(self) -> None:
        if self._server:
            self._server.stop()


def _runnable(argv: list[str], folder: Path) -> list[str]:
    """With the program's whole path, since Windows does not find `npx.cmd` by the name `npx`."""
    for script in (word for word in argv if word.endswith((".py", ".js", ".mjs", ".ts", ".sh"))):
        if " " not in script and script[0] != "-" and not (folder / script).exists():
            raise TruebarError(f"the command names {script}, which is not in the suite's folder.")
    if not (program := shutil.which(str(folder / argv[0]) if os.path.dirname(argv[0]) else argv[0])):
        raise TruebarError(
            f"`{argv[0]}` is not a program that can be run. Write the command as [program, argument, ...]."
        )
    return [os.path.abspath(program), *argv[1:]]


def _starts_python(argv: list[str], folder: Path) -> bool:
    """As far as its words show, and the shell scripts and `#!` lines that they name."""
    texts = [os.path.basename(argv[0]), *argv[1:]]
    for word in argv:
        with suppress(OSError, ValueError):
            if (word == argv[0] or word.endswith(".sh")) and (folder / word).is_file():
                with open(folder / word, "rb") as file:
                    start = file.read(65536).decode(errors="replace")
                if word.endswith(".sh") or start.startswith("#!"):
                    texts.append(start)
    return any(re.search(r"\bpython[\d.]*(\.exe)?([\s\"']|$)|\.py\b", text) for text in texts)


def to_endpoint(url: str, headers: dict[str, str], timeout: float) -> Callable[[bytes], tuple[bytes, str]]:
    """No redirect is followed and no proxy is used, so that the headers reach this address alone."""
    address = urlsplit(with_variables(url))
    if address.scheme not in ("http", "https") or not address.hostname or address.password:
        raise TruebarError("`http` must be an http:// or https:// address, with no password in it.")
    sent = {"Content-Type": "application/json"} | {name: with_variables(value) for name, value in headers.items()}
    kind = http.client.HTTPSConnection if address.scheme == "https" else http.client.HTTPConnection

    def post(body: bytes) -> tuple[bytes, str]:
        try:
            with closing(kind(address.netloc, timeout=timeout + 1)) as connection:
                connection.request("POST", address._replace(scheme="", netloc="").geturl() or "/", body, sent)
                response = connection.getresponse()
                content = response.read(limits.OUTPUT_BYTES + 1)
        except (OSError, ValueError, http.client.HTTPException) as error:
            raise ModelError(f"the agent at {url} gave no answer: {error!r}", "outage") from None
        if len(content) > limits.OUTPUT_BYTES:
            raise ModelError(TOO_LARGE, "agent")
        if response.length:
            raise ModelError("the agent's answer was cut off", "outage")
        if not 200 <= response.status < 300:
            cause = f"the agent answered HTTP {response.status}: {clip(content.decode(errors='replace'), 300)}"
            raise ModelError(cause, _BLAME_BY_STATUS.get(response.status, "agent"))
        return content, response.getheader("Content-Type", "")

    return post
