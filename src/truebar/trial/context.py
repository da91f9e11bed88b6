"""`truebar.current()`: the running trial, as users' code sees it."""

from collections.abc import Callable
from typing import Any, TypeVar

import msgspec

from truebar.errors import TruebarError
from truebar.llm.prices import price_of
from truebar.trial.recorder import Recorder, active
from truebar.trial.results import NoEffect
from truebar.types import MessageDict, ToolRequest, Usage
from truebar.usercode.origin import UNRESTRICTED, origin
from truebar.values import as_data, fresh, snapshot

T = TypeVar("T")


def current() -> "TrialContext":
    """The trial that this code is running in."""
    return context_of(current_recorder())


def current_recorder() -> Recorder:
    if (recorder := active.get()) is None:
        raise TruebarError(
            "truebar.current() was called outside a trial. "
            "In a thread of your own, start the work with contextvars.copy_context().run."
        )
    return recorder


def context_of(recorder: Recorder) -> "TrialContext":
    if recorder.view is None:
        with recorder.lock:
            recorder.view = recorder.view or TrialContext(recorder)
    context: TrialContext = recorder.view
    return context


class TrialContext:
    """The running trial. It never holds the case's expectations."""

    def __init__(self, recorder: Recorder) -> None:
        self.case_id: str = recorder.case_id
        self.trial: int = recorder.number
        self.context: Any = fresh(recorder.case_context)
        self.memory: dict[str, Any] = {}  # the agent's own, from one turn of a conversation to the next
        self._recorder = recorder

    @property
    def state(self) -> Any:
        """This trial's own copy of the fixture."""
        if origin.get() is not UNRESTRICTED:
            self._recorder.read_state = True
        return self._recorder.state

    @state.setter
    def state(self, value: Any) -> None:
        self._recorder.state = value

    @property
    def resource(self) -> Any:
        """What the suite's `setup` yielded for this trial."""
        return self._recorder.resource

    @property
    def messages(self) -> list[MessageDict]:
        """In a conversation, the `{role, content}` turns so far, the user's latest among them."""
        return [as_data(turn) for turn in self._recorder.turns]

    @property
    def tools(self) -> dict[str, Callable[..., Any]]:
        """The suite's stand-in tools, by name."""
        return {name: tool.tracked for name, tool in self._recorder.stand_ins.items()}

    def ask_approval(self, tool: str, arguments: dict[str, Any] | None = None) -> bool:
        """For an agent that pauses before a call: whether the case's `approvals` allow it."""
        return self._recorder.pause(ToolRequest("", tool, snapshot(arguments or {})))

    def report_usage(
        self,
        model: str,
        *,
        input_tokens: int | None = None,
        output_tokens: int | None = None,
        cost: float | None = None,
    ) -> None:
        """Record a call to a model that Truebar cannot see. A cost left out, in US dollars, is looked up."""
        usage = msgspec.convert(
            {"model": model, "input_tokens": input_tokens, "output_tokens": output_tokens, "cost": cost}, Usage
        )
        if cost is None:
            usage.cost = price_of(usage)
        elif not 0 <= cost < float("inf"):
            raise ValueError(f"a cost cannot be {cost}")
        self._recorder.usage.append(usage)


def no_effect(result: T) -> T:
    """Return this from a tool that answered but changed nothing, as an idempotent retry does."""
    return result if active.get() is None else NoEffect(result)  # type: ignore[return-value]
