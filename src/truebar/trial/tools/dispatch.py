"""The one way to call a tool: by name and arguments. It records the call, injects faults and runs the stand-in."""

import builtins
import inspect
import re
from contextvars import ContextVar
from typing import Any, Self

from truebar.effects import refusal_in, reported_error
from truebar.trial.recorder import Recorder, active, refuse_untracked
from truebar.trial.results import NoEffect, Response, is_fault_in_stand_in
from truebar.trial.tools.arguments import as_call, with_defaults
from truebar.types import Call, ToolCall
from truebar.usercode.origin import UNRESTRICTED, origin
from truebar.usercode.threads import wait_for
from truebar.usercode.tracebacks import describe, traceback_of
from truebar.values import fresh, snapshot, storable, to_microsecond
from truebar.wording import show

_NAMED_ERRORS = {"timeout": TimeoutError, "connection": ConnectionError, "permission": PermissionError}
_PATIENCE_SECONDS = 1.0
_inside_a_tool = ContextVar("truebar_inside_a_tool", default=False)


def dispatch(trial: Recorder, call: ToolCall) -> Any:
    """The tool's result."""
    with _Dispatch(trial, call) as running:
        result = running.run()
        if inspect.isawaitable(result):
            result = wait_for(result, _PATIENCE_SECONDS)
        return running.finish(result)


async def dispatch_async(trial: Recorder, call: ToolCall) -> Any:
    with _Dispatch(trial, call) as running:
        result = running.run()
        if inspect.isawaitable(result):
            result = await result
        return running.finish(result)


def record_rejected(
    trial: Recorder, name: str, arguments: dict[str, Any] | None, error: str, call_id: str = ""
) -> None:
    """A call that could not be made. Guards still see it."""
    call = _new_call(trial, name, arguments, call_id)
    call.took_effect, call.error = False, storable(error)
    trial.add_call(call)


def _new_call(trial: Recorder, name: str, arguments: dict[str, Any] | None, call_id: str) -> Call:
    recorded = None if arguments is None else {key: snapshot(value) for key, value in arguments.items()}
    writes = name not in trial.read_only
    return Call(storable(name), recorded, None, writes, inner=_inside_a_tool.get(), id=storable(str(call_id)))


class _Dispatch:
    """One call within a trial, from its record to its result."""

    def __init__(self, trial: Recorder, asked: ToolCall) -> None:
        self.trial, self.asked = trial, asked
        self.stand_in = None if asked.answer else trial.stand_ins.get(asked.name)
        self.arguments = with_defaults(self.stand_in, asked.arguments) if self.stand_in else asked.arguments
        self.call = _new_call(trial, asked.name, self.arguments | asked.extra, asked.id)
        self.call.writes = self.call.writes and asked.writes
        trial.add_call(self.call)
        self.fault = trial.take_fault(self.call)
        self._is_in_stand_in = False

    def __enter__(self) -> Self:
        self._tokens = active.set(self.trial), _inside_a_tool.set(True), origin.set(UNRESTRICTED)
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        active.reset(self._tokens[0])
        _inside_a_tool.reset(self._tokens[1])
        origin.reset(self._tokens[2])
        call = self.call
        call.seconds = to_microsecond(self.trial.elapsed() - (call.at or 0))
        if error is None:
            return
        call.error = storable(f"{type(error).__name__}: {error}")
        if not isinstance(error, Exception):  # after a cancellation, nobody knows its effect
            return
        call.took_effect = bool(call.took_effect)
        if self._is_in_stand_in and is_fault_in_stand_in(error, self.arguments):
            advice = "Fix it. If it means to refuse the call, `raise` the error or return it"
            self.trial.spoil(f"the stand-in `{call.tool}` broke: {describe(error)}. {advice}", traceback_of(error))

    def run(self) -> Any:
        name, stand_in, answer = self.call.tool, self.stand_in, self.asked.answer
        if self.fault and not self.fault.after_effect and (stand_in or answer):
            return NoEffect(None)
        if answer:
            return answer()
        if stand_in is None:
            refuse_untracked(f"the production tool `{name}` has no stand-in")
        # A stand-in may take an injected argument as a plain one, or take one that its caller does not have.
        parameters = stand_in.signature.parameters
        absent = {key: None for key in stand_in.injected if parameters[key].default is inspect.Parameter.empty}
        taken = {key: value for key, value in self.asked.injected.items() if key in parameters}
        try:
            args, kwargs = as_call(stand_in.signature, absent | self.arguments | taken)
        except TypeError as mismatch:
            refuse_untracked(
                f"the stand-in of `{name}` does not take the production tool's arguments ({mismatch})",
                "Give the stand-in the same parameters.",
            )
        self._is_in_stand_in = True
        return stand_in.function(*args, **kwargs)

    def finish(self, result: Any) -> Any:
        self._is_in_stand_in = False
        call = self.call
        without_effect = isinstance(result, NoEffect)
        if without_effect:
            result = result.result
        call.result = snapshot(result)
        error = _error_in(call, result)
        call.took_effect = not (without_effect or error)
        if self.fault:
            call.result = None
            if self.fault.error:
                raise _exception(str(self.fault.error))
            call.result, result = self.fault.returns, fresh(self.fault.returns)
            error = _error_in(call, result)
        call.error = error
        return result


def _error_in(call: Call, result: Any) -> str:
    said = call.result["body"] if isinstance(result, Response) else call.result
    if isinstance(result, Response) and result.status >= 400:
        return f"HTTP {result.status}: {show(said, 200)}"
    return reported_error(said, call.args) or (refusal_in(call, said) if call.writes else "")


def _exception(text: str) -> Exception:
    kind = _NAMED_ERRORS.get(text.lower()) or getattr(builtins, text, None)
    error = kind(text) if isinstance(kind, type) and issubclass(kind, Exception) else RuntimeError(text)
    if re.fullmatch(r"[45]\d\d", text):
        vars(error)["injected_status"] = int(text)  # for the stand-in of an HTTP route
    return error
