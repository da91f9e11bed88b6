"""What a trial has done so far, and its end as an `Attempt`."""

import asyncio
import threading
from collections.abc import Callable, Sequence
from contextvars import ContextVar
from time import perf_counter
from typing import Any, NoReturn

from msgspec import UNSET
from msgspec.structs import replace

from truebar import limits, redaction
from truebar.errors import TruebarError
from truebar.llm.wire.base import Prompt
from truebar.suite.fixtures import Fixture
from truebar.trial.asked import Event, Pause, transcript
from truebar.trial.tape import Tape
from truebar.trial.traffic import OpenExchange, counted_once, open_exchange
from truebar.types import (
    Approval,
    Attempt,
    Blame,
    Call,
    Case,
    Fault,
    Message,
    Offer,
    Role,
    Tool,
    ToolCall,
    ToolRequest,
    Usage,
)
from truebar.usercode.guard import note_untracked
from truebar.usercode.origin import background_work
from truebar.values import NOT_JSON, snapshot, to_microsecond

active: ContextVar["Recorder | None"] = ContextVar("truebar_trial", default=None)


class UntrackedCallError(RuntimeError):
    """A tool was called where no trial can record it, so it was not run."""


def refuse_untracked(note: str, advice: str = "") -> NoReturn:
    note_untracked(note, advice)
    raise UntrackedCallError(f"{note}, so it was not run")


# Given a call with no stand-in and a way to really make it: the call with its `answer`, if the suite lists the tool.
Passthrough = Callable[[ToolCall, Callable[[], Any]], ToolCall | None]


class Recorder:
    """One running trial. Users' code reaches it through `TrialContext`, so it holds none of the case's expectations."""

    view: Any = None  # its TrialContext, once something has asked for one
    resource: Any = None  # what `setup` yielded
    passthrough: Passthrough | None = None
    error = traceback = ""
    replied_after: float | None = None
    waited = 0.0  # seconds that were not the agent's: a rate limit, a failed try, or the simulated user
    awaits_model_since: float | None = None  # for a model that Truebar itself is asking
    blame: Blame = ""
    ended = read_state = False
    reads: dict[str, str] | None = None  # for each host that was read live, its trouble if it never answered
    _turn = 0
    secrets: tuple[tuple[str, str], ...] = ()  # those that its calls hold, by name
    _state: Any = UNSET
    _tape: Tape | None = None

    def __init__(
        self, case: Case, number: int, fixture: Fixture, stand_ins: dict[str, Tool], read_only: frozenset[str]
    ) -> None:
        self.case_id, self.number, self.stimulus = case.id, number, case.stimulus
        self.case_context = case.context
        self.stand_ins, self.read_only = stand_ins, read_only
        self.usage: list[Usage] = []
        self.exchanges: list[OpenExchange] = []
        self.recordings: dict[str, str] = {}
        self.callers: list[object] = []  # the tasks and threads that have made calls while work ran in the background
        self.lock = threading.RLock()
        self._faults, self._approvals, self._fixture = case.faults, case.approvals, fixture
        self._events: list[Event] = []
        self._calls: list[Call] = []
        self._fired: list[Fault] = []
        self._started = perf_counter()

    def elapsed(self) -> float:
        return perf_counter() - self._started

    @property
    def tape(self) -> Tape:
        with self.lock:
            self._tape = self._tape or Tape()
        return self._tape

    @property
    def seconds_as_if_live(self) -> float:
        return (self.replied_after or 0) + (self._tape.seconds_saved if self._tape else 0)

    def offer(self, offers: Sequence[Offer]) -> None:
        self._tape = Tape(offers)

    def restart_clock(self) -> None:
        """The time that `setup` took is not the agent's."""
        self._started = perf_counter()

    @property
    def state(self) -> Any:
        if self._state is UNSET:
            with self.lock:
                if self._state is UNSET:
                    self._state = self._fixture.copy()
        return self._state

    @state.setter
    def state(self, value: Any) -> None:
        self._state = value

    @property
    def turns(self) -> list[Message]:
        """What has been said, without the calls."""
        return [event for event in self._events if isinstance(event, Message)]

    def say(self, role: Role, content: Any) -> None:
        self._turn += role == "user"
        self._events.append(Message(role, content))

    @property
    def last_event(self) -> Event | None:
        return self._events[-1] if self._events else None

    def spoil(self, cause: str, traceback: str = "", blame: Blame = "") -> None:
        """Make the trial an error, whatever the agent goes on to do. The first cause is the one that is kept."""
        if not self.error:
            self.error, self.traceback, self.blame = cause, traceback, blame

    def check_open(self, what: str) -> None:
        """Raises if the trial has ended."""
        if self.ended and self.error:
            raise UntrackedCallError(f"{what} after its trial had ended, so it was not run")
        if self.ended:
            refuse_untracked(f"{what} after its trial had returned")

    def add_call(self, call: Call) -> None:
        """Record a call as it starts. Raises if the trial can take no more."""
        with self.lock:
            self.check_open(f"`{call.tool}` was called")
            if len(self._calls) >= limits.CALLS_PER_TRIAL:
                note_untracked(f"a trial went past the limit of {limits.CALLS_PER_TRIAL:,} calls")
                raise TruebarError(f"the trial went past the limit of {limits.CALLS_PER_TRIAL:,} calls")
            self._events.append(call)
            self._calls.append(call)
            self._note_caller()
            call.id = call.id or f"call_{len(self._calls)}"
            call.at = to_microsecond(self.elapsed())

    def add_exchange(self, prompt: Prompt, began: float | None = None) -> OpenExchange:
        """Record a call to a model as it starts, or one that `began` earlier."""
        with self.lock:
            exchange = open_exchange(self.exchanges, prompt, self.elapsed() if began is None else began)
            exchange.turn = self._turn
            self.exchanges.append(exchange)
            self._events.append(exchange)
            self._note_caller()
        return exchange

    def note_read(self, address: str, trouble: str) -> None:
        with self.lock:
            self.reads = self.reads or {}
            if self.reads.get(address) != "":
                self.reads[address] = trouble

    def _note_caller(self) -> None:
        if background_work.get():
            self.callers.append(_task_or_thread())

    def note_pause(self, request: ToolRequest, answer: Approval | None) -> None:
        self._events.append(Pause(replace(request, arguments=snapshot(request.arguments)), answer))

    def pause(self, request: ToolRequest) -> bool:
        """Whether the case approves the call. Raises if it does not say."""
        answer = (self._approvals or {}).get(request.name)
        self.note_pause(request, answer)
        if answer is None:
            advice = f"Add `approvals: {{{request.name}: approve}}` (or `deny`) to the case or a rule"
            self.spoil(f"the agent paused for approval of `{request.name}`, and the case does not answer. {advice}")
            raise TruebarError(self.error)
        return answer == "approve"

    def take_fault(self, call: Call) -> Fault | None:
        """The fault that is due on a call that has been added."""
        faults = [fault for fault in self._faults if fault.tool == call.tool]
        if call.inner or not faults:
            return None
        with self.lock:
            same_tool = [id(made) for made in self._calls if made.tool == call.tool and not made.inner]
            for fault in faults:
                if fault.call == same_tool.index(id(call)) + 1:
                    self._fired.append(fault)
                    call.fault = True
                    return fault
        return None

    def finish(self, output: Any = UNSET) -> Attempt:
        """End the trial. Whatever the agent does afterwards is no part of it."""
        attempt = Attempt(
            self.stimulus, output, seconds=to_microsecond((self.replied_after or self.elapsed()) - self.waited)
        )
        with self.lock:
            self.ended = True
        self.view = self.passthrough = None  # each holds this recorder, and a cycle would keep its state in memory
        if self.secrets:  # other trials may since have sent so many that these were forgotten
            redaction.learn(self.secrets)
        if self._events:
            self._add_events(attempt)
        elif self.usage:
            attempt.usage = tuple(self.usage)
        if self._tape:
            _add_tape(attempt, self._tape)
        if self._state is not UNSET:
            try:
                attempt.changes = self._fixture.changes(self._state)
            except (RuntimeError, *NOT_JSON) as trouble:
                attempt.changes = None
                self.spoil(f"the state could not be read: {trouble}")
        if self._faults:
            attempt.unfired = tuple(str(fault) for fault in self._faults if fault not in self._fired)
        attempt.error, attempt.traceback, attempt.blame = self.error, self.traceback, self.blame
        attempt.read_state, attempt.recordings = self.read_state, self.recordings
        return attempt

    def _add_events(self, attempt: Attempt) -> None:
        for exchange in self.exchanges:
            exchange.close()
        attempt.exchanges = tuple(replace(one.exchange) for one in self.exchanges)
        seen = [exchange.usage for exchange in attempt.exchanges if exchange.usage]
        attempt.usage = tuple(counted_once(seen, self.usage))
        # Copies, since a call that is still running would go on to change them.
        events = [replace(event) if isinstance(event, Call) else event for event in self._events]
        calls: list[Call] = []
        messages = []
        for event in transcript(events, self.stand_ins, self.read_only):
            if isinstance(event, Call):
                messages.append(Message("call", index=len(calls)))
                calls.append(event)
            else:
                messages.append(event)
        attempt.calls = tuple(calls)
        if len(messages) > len(calls):  # marks of calls alone would add nothing
            attempt.messages = tuple(messages)


def _add_tape(attempt: Attempt, tape: Tape) -> None:
    attempt.pairing, attempt.departure = tape.pairing, tape.departure
    attempt.seconds = to_microsecond((attempt.seconds or 0) + tape.seconds_saved)
    attempt.replies = tape.fit_to_store(attempt)


def _task_or_thread() -> object:
    try:
        return asyncio.current_task()
    except RuntimeError:
        return threading.current_thread()
