"""What a trial has done so far, and its end as an `Attempt`."""

import threading
from contextvars import ContextVar
from time import perf_counter
from typing import Any, NoReturn

from msgspec import UNSET
from msgspec.structs import replace

from truebar import limits
from truebar.errors import TruebarError
from truebar.suite.fixtures import Fixture
from truebar.types import Attempt, Call, Case, Fault, Message, StateChange, Tool, Usage
from truebar.usercode.guard import note_untracked
from truebar.values import NOT_JSON

active: ContextVar["Recorder | None"] = ContextVar("truebar_trial", default=None)


class UntrackedCallError(RuntimeError):
    """A tool was called where no trial can record it, so it was not run."""


def refuse_untracked(note: str) -> NoReturn:
    note_untracked(note)
    raise UntrackedCallError(f"{note}, so it was not run")


class Recorder:
    """One running trial. Users' code reaches it through `TrialContext`, so it holds none of the case's expectations."""

    def __init__(
        self, case: Case, number: int, fixture: Fixture, stand_ins: dict[str, Tool], read_only: frozenset[str]
    ) -> None:
        self.case_id, self.number, self.stimulus = case.id, number, case.stimulus
        self.case_context = case.context
        self.stand_ins, self.read_only = stand_ins, read_only
        self.messages: list[Message] = []
        self.usage: list[Usage] = []
        self.view: Any = None  # its TrialContext, once something has asked for one
        self.lock = threading.Lock()
        self._faults, self._fixture = case.faults, fixture
        self._state: Any = UNSET
        self._calls: list[Call] = []
        self._fired: list[Fault] = []
        self._started = perf_counter()
        self._ended = self._errored = False

    def elapsed(self) -> float:
        return perf_counter() - self._started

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
        return [message for message in self.messages if message.role != "call"]

    def add_call(self, call: Call) -> None:
        """Record a call as it starts. Raises if the trial can take no more."""
        with self.lock:
            if self._errored:
                raise UntrackedCallError(f"`{call.tool}` was called after its trial had ended, so it was not run")
            if self._ended:
                refuse_untracked(f"`{call.tool}` was called after its trial had returned")
            if len(self._calls) >= limits.CALLS_PER_TRIAL:
                note_untracked(f"a trial went past the limit of {limits.CALLS_PER_TRIAL:,} calls")
                raise TruebarError(f"the trial went past the limit of {limits.CALLS_PER_TRIAL:,} calls")
            self.messages.append(Message("call", index=len(self._calls)))
            self._calls.append(call)
            call.id = call.id or f"call_{len(self._calls)}"
            call.at = round(self.elapsed(), 6)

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

    def finish(self, output: Any = UNSET, error: str = "") -> Attempt:
        """End the trial. Whatever the agent does afterwards is no part of it."""
        seconds = round(self.elapsed(), 6)
        with self.lock:
            self._ended, self._errored = True, bool(error)
            calls = tuple(map(replace, self._calls)) if self._calls else ()
        changes: tuple[StateChange, ...] | None = ()
        if self._state is not UNSET:
            try:
                changes = self._fixture.changes(self._state)
            except (RuntimeError, *NOT_JSON) as trouble:
                changes, error = None, error or f"the state could not be read: {trouble}"
        attempt = Attempt(self.stimulus, output, error, calls, changes, seconds)
        if self._faults:
            attempt.unfired = tuple(str(fault) for fault in self._faults if fault not in self._fired)
        if self.usage:
            attempt.usage = tuple(self.usage)
        if len(self.messages) > len(calls):  # marks of calls alone would add nothing
            attempt.messages = tuple(self.messages)
        return attempt
