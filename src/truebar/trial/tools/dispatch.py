"""The one way to call a tool: by name and arguments. It records the call, injects faults and runs the stand-in."""

import builtins
import inspect
from contextvars import ContextVar
from typing import Any, Self

from truebar.trial.recorder import Recorder, active, refuse_untracked
from truebar.trial.tools.arguments import as_call, with_defaults
from truebar.trial.tools.results import NoEffect, reported_error
from truebar.types import Call
from truebar.usercode.threads import wait_for
from truebar.values import fresh, snapshot, storable

_NAMED_ERRORS = {"timeout": TimeoutError, "connection": ConnectionError, "permission": PermissionError}
_PATIENCE_SECONDS = 1.0
_inside_a_tool = ContextVar("truebar_inside_a_tool", default=False)


def dispatch(
    trial: Recorder, name: str, arguments: dict[str, Any], *, injected: dict[str, Any] | None = None, call_id: str = ""
) -> Any:
    """The stand-in's result. `injected` are arguments from a framework, which are passed on and not recorded."""
    with _Dispatch(trial, name, arguments, call_id) as call:
        result = call.run(injected or {})
        if inspect.isawaitable(result):
            result = wait_for(result, _PATIENCE_SECONDS)
        return call.finish(result)


async def dispatch_async(
    trial: Recorder, name: str, arguments: dict[str, Any], *, injected: dict[str, Any] | None = None, call_id: str = ""
) -> Any:
    with _Dispatch(trial, name, arguments, call_id) as call:
        result = call.run(injected or {})
        if inspect.isawaitable(result):
            result = await result
        return call.finish(result)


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

    def __init__(self, trial: Recorder, name: str, arguments: dict[str, Any], call_id: str) -> None:
        self.trial, self.stand_in = trial, trial.stand_ins.get(name)
        self.arguments = with_defaults(self.stand_in, arguments) if self.stand_in else arguments
        self.call = _new_call(trial, name, self.arguments, call_id)
        trial.add_call(self.call)
        self.fault = trial.take_fault(self.call)

    def __enter__(self) -> Self:
        self._tokens = active.set(self.trial), _inside_a_tool.set(True)
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        active.reset(self._tokens[0])
        _inside_a_tool.reset(self._tokens[1])
        call = self.call
        call.seconds = round(self.trial.elapsed() - (call.at or 0), 6)
        if error is not None:
            call.error = storable(f"{type(error).__name__}: {error}")
            if isinstance(error, Exception):  # after a cancellation, nobody knows
                call.took_effect = bool(call.took_effect)

    def run(self, injected: dict[str, Any]) -> Any:
        name, stand_in = self.call.tool, self.stand_in
        if stand_in is None:
            refuse_untracked(f"the production tool `{name}` has no stand-in")
        if self.fault and not self.fault.after_effect:
            return NoEffect(None)
        # A stand-in may take an injected argument as a plain one, or take one that its caller does not have.
        parameters = stand_in.signature.parameters
        absent = {key: None for key in stand_in.injected if parameters[key].default is inspect.Parameter.empty}
        taken = {key: value for key, value in injected.items() if key in parameters}
        try:
            args, kwargs = as_call(stand_in.signature, absent | self.arguments | taken)
        except TypeError as mismatch:
            refuse_untracked(f"the stand-in of `{name}` does not take the production tool's arguments ({mismatch})")
        return stand_in.function(*args, **kwargs)

    def finish(self, result: Any) -> Any:
        call = self.call
        without_effect = isinstance(result, NoEffect)
        if without_effect:
            result = result.result
        call.result = snapshot(result)
        call.took_effect = not (without_effect or reported_error(call.result))
        if self.fault:
            call.result = None
            if self.fault.error:
                raise _exception(self.fault.error)
            call.result, result = self.fault.returns, fresh(self.fault.returns)
        call.error = reported_error(call.result)
        return result


def _exception(text: str) -> Exception:
    kind = _NAMED_ERRORS.get(text.lower()) or getattr(builtins, text, None)
    return kind(text) if isinstance(kind, type) and issubclass(kind, Exception) else RuntimeError(text)
