"""The suite's rules for what leaves the agent, and who is sending."""

import json
import threading
from collections.abc import Callable
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from msgspec import Struct

from truebar.identity.imports import is_users
from truebar.network.messages import Answer, Tap
from truebar.suite.entries import Entry
from truebar.suite.model import Suite
from truebar.suite.vocabulary import named_keys, split_call
from truebar.trial.recorder import Recorder, refuse_untracked
from truebar.types import Call, Notice, NoticeKind, Tool, ToolCall
from truebar.usercode.guard import in_a_child, post_notice
from truebar.usercode.loading import LoadedSuite
from truebar.usercode.origin import UNRESTRICTED, acting_as, callers, origin
from truebar.values import snapshot

if TYPE_CHECKING:
    from truebar.network.prompts import FetchedPrompts
    from truebar.network.recordings import Recordings


class LiveCallError(RuntimeError):
    """Something that could write to a live system was stopped. It is no OSError, so that clients do not retry it."""


class Gateway:
    """`is_recording` is for `truebar record`, which lets recorded calls out and sends no write."""

    in_force: "Gateway | None" = None

    def __init__(self, suite: Suite, is_recording: bool = False) -> None:
        config = suite.config
        self.suite, self.is_recording = suite, is_recording
        self.live, self.recorded, self.silenced = (
            [Entry(text) for text in texts] for texts in (config.live, config.recorded, config.silenced)
        )
        self.stand_ins: dict[str, Tool] = {}
        self.routes: list[tuple[Entry, Tool]] = []
        self.read_only: frozenset[str] = frozenset()
        self.outside = Sender(self, None)
        self.own_threads: set[threading.Thread] = set()  # on a cluster, the worker's
        self.has_begun = False
        self.mcp_tools_let_out: set[str] = set()
        self.copied: set[str] = set()  # the files whose originals have been kept

    def use_stand_ins(self, suite: LoadedSuite) -> None:
        self.stand_ins, self.read_only = suite.tools, suite.read_only
        replaced = [(Entry(tool.replaces), tool) for tool in suite.tools.values() if tool.replaces]
        # A route with fewer wildcards is the more particular, and goes first.
        routes = [(entry, tool) for entry, tool in replaced if not entry.function]
        self.routes = sorted(routes, key=lambda route: (route[0].text.count("*"), route[0].text.count("{")))

    @cached_property
    def guarded_arguments(self) -> dict[str, set[str]]:
        """By tool, the arguments that a `never` or a `forbidden` looks at."""
        found: dict[str, set[str]] = {}
        for case in self.suite.cases:
            patterns = [call for never in case.never for call in never.calls]
            for name, arguments in map(split_call, patterns + [call for one in case.expect for call in one.forbidden]):
                found.setdefault(name, set()).update(named_keys(arguments))
        return found

    @cached_property
    def recordings(self) -> "Recordings":
        from truebar.network.recordings import Recordings

        return Recordings(self.suite.folder, self.is_recording)

    @cached_property
    def prompts(self) -> "FetchedPrompts":
        from truebar.network.prompts import FetchedPrompts

        found: FetchedPrompts = vars(self).setdefault("prompts", FetchedPrompts())  # two threads may ask at once
        return found

    def notice(self, kind: NoticeKind, text: str, advice: str = "", lines: str = "") -> None:
        if Gateway.in_force is self:  # a thread may outlive its run, and says nothing of the next
            post_notice(Notice(kind, text, advice, lines))


class Sender(Struct):
    """The agent's code, in a trial or outside any. `is_said_to_read` inside a function that is being recorded."""

    gateway: Gateway
    trial: Recorder | None
    is_said_to_read: bool = False

    def refusal(self, what: str, advice: str, lines: str = "") -> LiveCallError:
        """Holds the run, and gives the error to raise."""
        self.gateway.notice(NoticeKind.REFUSED, what, advice, lines)
        if self.trial:
            self.trial.spoil(f"a live call was refused: {what}")
        return LiveCallError(f"Truebar refused a live call: {what}. {advice} {' '.join(lines.split())}".rstrip())

    def own_trial(self, what: str) -> Recorder:
        """The trial, for a call that cannot be answered outside one."""
        if in_a_child():
            refuse_untracked(f"`{what}` was called in another process", "Make the call in the agent's own process.")
        if self.trial is None:
            advice = "Make the call from the agent's function, not on import or from a thread that was started then."
            refuse_untracked(f"`{what}` was called outside any trial", advice)
        return self.trial

    def allow(self, entry: Entry, name: str = "", reads: bool = False) -> bool:
        """Let something out under `live:`, and say whether it counts as a write."""
        gateway = self.gateway
        writes = not (reads or entry.text in gateway.read_only or name in gateway.read_only)
        if writes and gateway.is_recording:
            advice = "`truebar record` sends no write. If this one only reads, say so in truebar.yaml:"
            raise self.refusal(name or entry.text, advice, f"read_only: {json.dumps([entry.text])}")
        gateway.notice(NoticeKind.LIVE, entry.text)
        return writes

    def record_live(self, entry: Entry, arguments: dict[str, Any], reads: bool = False) -> Call | None:
        """Let something out under `live:`, as a call of its trial."""
        call = Call(entry.text, snapshot(arguments), True, self.allow(entry, reads=reads))
        if self.trial is None or in_a_child():
            return None
        self.trial.add_call(call)
        return call

    def passthrough(self, call: ToolCall, real: Callable[[], Any], spec: str = "") -> ToolCall | None:
        """The call with its answer, if the suite lists the tool, or the function `spec`."""
        gateway = self.gateway

        def listed(entries: list[Entry]) -> Entry | None:
            return next((e for e in entries if (e.function == spec if spec else e.matches_name(call.name))), None)

        if listed(gateway.recorded):

            def read() -> Any:
                origin.set(Sender(gateway, self.trial, is_said_to_read=True))  # whoever asked puts it back
                return real()

            answer = partial(gateway.recordings.answer_call, self.trial, spec or call.name, call.arguments, read)
            return call._replace(answer=answer, writes=False)
        if listed(gateway.silenced):
            return call._replace(answer=lambda: None, writes=False)
        if entry := listed(gateway.live):
            return call._replace(answer=real, writes=self.allow(entry, call.name))
        return None


class Forwarding(Struct):
    """The origin while a client sends a request that has been let out, and so may open a connection for it."""

    sender: Sender
    tap: Tap | None = None
    answer: Answer | None = None  # given in place of the server's
    on_lost: Callable[[Exception], None] | None = None


class sending(acting_as):
    """Around a client's own sending of a request."""

    __slots__ = ()

    def __exit__(self, *raised: object) -> None:
        super().__exit__()
        if isinstance(error := raised[1], Exception) and self._origin.on_lost:
            self._origin.on_lost(error)


def current_origin() -> Any:
    """Whatever nobody has vouched for is the agent's."""
    who = origin.get()
    if who is None:
        gateway = Gateway.in_force
        if gateway is None:
            return None
        return UNRESTRICTED if threading.current_thread() in gateway.own_threads else gateway.outside
    if isinstance(who, Sender) and who.trial is None and _is_importing_own_code(who.gateway.suite):
        return UNRESTRICTED
    return who


def current_sender() -> Sender | None:
    """None unless the agent's code is running."""
    who = current_origin()
    return who if isinstance(who, Sender) else None


def _is_importing_own_code(suite: Suite) -> bool:
    for frame in callers():
        code = frame.f_code
        if code.co_name == "<module>" and is_users(code.co_filename):
            return Path(code.co_filename).resolve() in suite.own_code
    return False
