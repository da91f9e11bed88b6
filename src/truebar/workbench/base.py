"""What every screen of the workbench has: the guard, a page, and a way to run a command."""

import asyncio
import secrets
import subprocess
import sys
import threading
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, ClassVar, NamedTuple
from urllib.parse import urlencode

import msgspec
from tornado.web import HTTPError, RequestHandler

from truebar.errors import TruebarError
from truebar.reporting.html import render
from truebar.workbench.sittings import Sittings
from truebar.workflows.excuses import may_run_code
from truebar.workflows.stored_runs import kept_tallies

TEMPLATES = Path(__file__).with_name("templates")
_SECTIONS = {"Runs": "runs", "The set": "set", "Reviews": "reviews", "Labelling": "label", "The judge": "judge"}
_SECTIONS |= {"Production": "production"}


@dataclass
class Workbench:
    """`hosts` are the names that it answers to. `name` is who last signed a form, to fill in the next.

    If it `ends_with_labelling`, a rater who says that they are done closes it.
    """

    suite: Path
    title: str
    token: str = field(default_factory=lambda: secrets.token_urlsafe(24))
    hosts: set[str] = field(default_factory=set)
    name: str = ""
    ends_with_labelling: bool = False
    sittings: Sittings = field(default_factory=Sittings)
    finished: threading.Event = field(default_factory=threading.Event)
    kept: dict[str, Any] = field(default_factory=dict)

    def enter(self) -> None:
        """Before any reading, in each thread or task."""
        may_run_code.set(False)
        kept_tallies.set(self.kept.setdefault("tallies", {}))

    def command(self, name: str, *arguments: str, **options: str | bool) -> dict[str, Any]:
        """The JSON of a command, run in a process of its own, as the suite's code must be. Raises if it refuses."""
        words = [sys.executable, "-m", "truebar", name, "--json", f"--suite={self.suite}"]
        for key, value in options.items():
            if value:
                words.append(f"--{key.replace('_', '-')}" + ("" if value is True else f"={value}"))
        if "\0" in "".join([*words, *arguments]):
            raise TruebarError("The text holds a character that cannot be stored. Type it again.")
        command = [*words, "--", *arguments] if arguments else words
        done = subprocess.run(command, capture_output=True, stdin=subprocess.DEVNULL, check=False)
        try:
            result: dict[str, Any] = msgspec.json.decode(done.stdout)
        except msgspec.DecodeError:
            raise TruebarError(
                done.stderr.decode(errors="replace")[-2000:] or f"`truebar {name}` was stopped."
            ) from None
        if "error" in result:
            raise TruebarError(result["error"])
        return result


class SeeOther(NamedTuple):
    """To this path under the workbench's root. `done` is said there, and is to be set only once it is on disk."""

    path: str
    done: str = ""


class ScreenHandler(RequestHandler):
    """A subclass has `show` for GET and `save` for POST.

    They run in a thread, and give a page, data or a `SeeOther`.
    """

    section: ClassVar[str] = ""

    def initialize(self, workbench: Workbench) -> None:
        self.workbench, self.root = workbench, f"/{workbench.token}/"
        self.is_admitted = False

    def set_default_headers(self) -> None:
        self.clear_header("Server")
        self.set_header("Cache-Control", "no-store")
        self.set_header("Referrer-Policy", "same-origin")
        self.set_header("X-Content-Type-Options", "nosniff")
        self.set_header("X-Frame-Options", "DENY")

    def prepare(self) -> None:
        headers, token = self.request.headers, self.request.path.split("/")[1:2]
        # The host's name is checked because another site can point a name of its own at 127.0.0.1.
        is_own_host = (host := headers.get("Host")) in self.workbench.hosts
        is_own_origin = headers.get("Origin") in (None, f"http://{host}")
        has_token = secrets.compare_digest("".join(token).encode(errors="replace"), self.workbench.token.encode())
        self.is_admitted = is_own_host and is_own_origin and has_token
        if not self.is_admitted:
            raise HTTPError(403)

    def write_error(self, status_code: int, **kwargs: Any) -> None:
        if not self.is_admitted:
            self.set_header("Content-Type", "text/plain; charset=utf-8")
            self.finish("Open the address that Truebar printed.")
            return
        problems = {
            404: "There is nothing at this address.",
            500: "This is a fault in Truebar. The terminal says more.",
        }
        self._refuse(problems.get(status_code, "This request was not understood."))

    def log_exception(self, typ: Any, value: BaseException | None, tb: Any) -> None:
        """Without the address, which holds the token."""
        if value and not isinstance(value, HTTPError):
            sys.excepthook(typ, value, tb)

    def show(self, *parts: str) -> Any:
        raise HTTPError(404)

    def save(self, *parts: str) -> Any:
        raise HTTPError(405)

    async def get(self, *parts: str) -> None:
        await self._answer(self.show, parts)

    async def post(self, *parts: str) -> None:
        self.workbench.name = self.field("by") or self.workbench.name
        await self._answer(self.save, parts)

    async def _answer(self, work: Callable[..., Any], parts: tuple[str, ...]) -> None:
        self.workbench.enter()
        try:
            answer = await asyncio.to_thread(work, *parts)
        except (TruebarError, OSError) as error:
            self.set_status(400)
            self._refuse(str(error))
            return
        if isinstance(answer, SeeOther):
            path, mark, place = answer.path.partition("#")
            if answer.done:
                self.workbench.kept[f"done/{(ticket := secrets.token_hex(4))}"] = answer.done
                path += ("&" if "?" in path else "?") + urlencode({"done": ticket})
            self.redirect(self.root + path + mark + place, status=303)
        elif isinstance(answer, str):
            self.finish(answer)
        else:
            self._send_data(answer)

    def _send_data(self, data: Any) -> None:
        self.set_header("Content-Type", "application/json")
        self.finish(msgspec.json.encode(data))

    def _refuse(self, problem: str) -> None:
        if "text/html" in self.request.headers.get("Accept", ""):
            self.finish(self.page("problem.html", problem=problem))
        else:
            self._send_data({"error": problem})

    def field(self, name: str) -> str:
        """From a form or the query, as it was typed, but for white space around it."""
        values = self.request.arguments.get(name, [b""])
        return values[-1].decode(errors="replace").replace("\r\n", "\n").strip()

    def page(self, template: str, parts: tuple[str, ...] = (), **values: Any) -> str:
        """`problem` is shown at the top, for a form that comes back with what was typed into it."""
        workbench = self.workbench
        frame: dict[str, Any] = {
            "root": self.root,
            "suite_name": workbench.title,
            "sections": _SECTIONS,
            "section": self.section,
        }
        frame |= {"done": workbench.kept.pop(f"done/{self.field('done')}", ""), "problem": ""}
        frame |= {"typed": self.field, "name": workbench.name}
        return render(template, ("workbench.css", "workbench.js", *parts), TEMPLATES, **frame | values)
