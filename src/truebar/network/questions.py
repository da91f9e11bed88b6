"""What the guard inside a Python command asks its trial's proxy. The answers come from the rules of this process."""

import ast
import marshal
import os
import re
import socket
import sqlite3
from collections.abc import Collection
from typing import Any
from urllib.parse import quote

from truebar.network import databases
from truebar.network.clients.native import check_postgres
from truebar.network.gateway import LiveCallError, Sender
from truebar.network.sockets import check_connection, note_name
from truebar.types import NoticeKind
from truebar.usercode.origin import acting_as, unrestricted

_MODEL_HOSTS = re.compile(
    r"api\.(openai|anthropic)\.com|generativelanguage\.googleapis\.com|([\w-]+-)?aiplatform\.googleapis\.com"
    r"|bedrock-runtime\.[\w-]+\.amazonaws\.com|[\w-]+\.openai\.azure\.com"
)
_LOOPBACK = ("localhost", "127.0.0.1", "::1", "0.0.0.0", "::", "")

_Place = tuple[str, str, int | None]  # the protocol, the host and the port; or a socket's path and no port


class _Patient(Sender):
    """Its refusal holds no run yet."""

    def refusal(self, what: str, advice: str, lines: str = "") -> LiveCallError:
        return LiveCallError(what, advice, lines)


class Questions:
    """For one trial. `own_addresses` are Truebar's other servers, and `model_addresses` the SDKs' base URLs."""

    def __init__(self, sender: Sender, own_addresses: Collection[str], model_addresses: Collection[str]) -> None:
        self.sender, self._model_addresses = sender, model_addresses
        self.has_loaded = False
        self._own: set[_Place] = {("tcp", "localhost", int(one.rpartition(":")[2])) for one in own_addresses}
        self._too_early: dict[_Place, tuple[str, ...]] = {}

    def answer(self, question: bytes) -> bytes:
        name, *args = ast.literal_eval(question.decode())
        try:
            with unrestricted():  # or the files that are looked at here would be taken for the agent's
                outcome = "done", getattr(self, f"_on_{name}")(*args)
        except LiveCallError as refusal:
            outcome = "refused", str(refusal)
        except ConnectionError as error:
            outcome = "failed", str(error)
        return marshal.dumps(outcome, 2)  # a version that every Python reads

    def is_own(self, host: str, port: int | None, protocol: str = "tcp") -> bool:
        """A server of Truebar's, or one in a guarded process. Any other may be a tunnel to a live system."""
        return _place(protocol, host, port) in self._own

    def check(self, host: str, port: int) -> None:
        """Returns if a connection that cannot be read may be made."""
        address = host if port == 443 else f"{host}:{port}"
        if _MODEL_HOSTS.fullmatch(host) or address in self._model_addresses:
            self.sender.gateway.notice(NoticeKind.UNSEEN, f"model calls that went to {address} inside TLS")
        elif not self.is_own(host, port):
            check_connection(self.sender, host, port)

    def settle(self) -> None:
        """At the trial's end, what was turned away and never became the command's own server holds the run."""
        for place, refusal in list(self._too_early.items()):
            if place not in self._own:
                self.sender.refusal(*refusal)

    def _on_loaded(self) -> None:
        self.has_loaded = True

    def _on_serving(self, protocol: str, host: str, port: int | None) -> None:
        self._own.add(_place(protocol, host, port))

    def _on_connect(self, protocol: str, host: str, port: int | None, names: list[str]) -> None:
        if self.is_own(host, port, protocol):
            return
        for name in names:
            note_name(host, name)
        place = _place(protocol, host, port)
        if port is not None and place[1] != "localhost":
            self.check(next(filter(_MODEL_HOSTS.fullmatch, names), host), port)
            return
        # The command may be waiting for a server that it has only just started.
        try:
            check_connection(_Patient(self.sender.gateway, self.sender.trial), host, port)
        except LiveCallError as refusal:
            self._too_early[place] = refusal.args
            raise ConnectionRefusedError(f"Truebar refused a live call: {refusal.args[0]}.") from None

    def _on_postgres(self, settings: dict[str, str]) -> None:
        check_postgres(self.sender, settings)

    def _on_making_file(self, path: str) -> None:
        databases.on_open(path, os.O_CREAT)

    def _on_making_folder(self, path: str) -> None:
        databases.on_mkdir(path)

    def _on_old_database(self, folder: str, name: str) -> str | None:
        return databases.old_file(_seen_from(folder, name))

    def _on_write_database(self, file: str, verb: str) -> None:
        databases.allow_or_refuse(self.sender, file, verb, "")

    def _on_authorise(
        self, folder: str, file: str | None, tables: list[str], attached: list[str], action: int, *details: Any
    ) -> tuple[int, list[str]]:
        authorise = databases.authoriser(file, set(tables), attached)
        if action == sqlite3.SQLITE_ATTACH:
            return authorise(action, details[0] and _seen_from(folder, details[0]), *details[1:]), attached
        with acting_as(self.sender):
            return authorise(action, *details), attached


def _place(protocol: str, host: str, port: int | None) -> _Place:
    is_here = port is not None and host.removeprefix("::ffff:") in (*_LOOPBACK, socket.gethostname())
    return protocol, "localhost" if is_here else host, port


def _seen_from(folder: str, database: str) -> str:
    """A database's name, as it would be given from any folder."""
    if re.match(r"(file:)?(:memory:)?(\?|$)|file:/", database):
        return database
    if database.startswith("file:"):
        return f"file:{quote(folder)}/{database.removeprefix('file:')}"
    return os.path.join(folder, database)
