"""The stand-in of an HTTP route: a request becomes its arguments, and its result becomes the response."""

import keyword
import re
from typing import Any

import msgspec
from msgspec import UNSET

from truebar.errors import TruebarError
from truebar.network.gateway import Sender
from truebar.network.messages import Answer, HttpRequest, HttpResponse
from truebar.trial.recorder import UntrackedCallError
from truebar.trial.results import Response
from truebar.trial.tools.arguments import as_call, type_hints
from truebar.trial.tools.dispatch import dispatch, dispatch_async
from truebar.types import Tool, ToolCall
from truebar.values import storable
from truebar.wording import some


def answer_from_stand_in(sender: Sender, stand_in: Tool, request: HttpRequest, parameters: dict[str, str]) -> Answer:
    trial = sender.own_trial(stand_in.name)
    call = _as_call(sender, stand_in, request, parameters)

    def get() -> HttpResponse:
        try:
            return _as_response(dispatch(trial, call))
        except Exception as error:
            return response_to_error(error)

    async def get_async() -> HttpResponse:
        try:
            return _as_response(await dispatch_async(trial, call))
        except Exception as error:
            return response_to_error(error)

    return Answer(get, get_async)


def _as_call(sender: Sender, stand_in: Tool, request: HttpRequest, parameters: dict[str, str]) -> ToolCall:
    """Fields that the stand-in does not take are still recorded."""
    trial = sender.own_trial(stand_in.name)
    fields = {python_name(key): value for key, value in (request.fields | parameters).items()}
    wanted = stand_in.signature.parameters
    if "body" in wanted and "body" not in fields and request.data is not UNSET:
        fields["body"] = request.data
    taken = {key: value for key, value in fields.items() if stand_in.parameters is None or key in stand_in.parameters}
    extra = {key: value for key, value in fields.items() if key not in taken}
    try:
        as_call(stand_in.signature, dict.fromkeys(stand_in.injected) | taken)
        if extra and (silent := sender.gateway.guarded_arguments.get(stand_in.name, set()) - fields.keys()):
            raise TypeError(f"a guard names `{min(silent)}`, which would only have its default")
    except TypeError as mismatch:
        # A guard on the missing argument would be silent, so this cannot be left to the agent to cope with.
        has = some(fields, 12) or "no fields"
        advice = "Name its parameters as the request does"
        trial.spoil(f"the stand-in `{stand_in.name}` does not fit the request, which has {has}: {mismatch}. {advice}")
        return ToolCall(stand_in.name, fields, answer=lambda: Response({"error": "wrong fields"}, 422))
    hints = type_hints(stand_in.function)
    typed = {key: _as_type(value, hints[key]) if key in hints else value for key, value in taken.items()}
    return ToolCall(stand_in.name, typed, extra=extra)


def python_name(field: str) -> str:
    name = re.sub(r"\W", "_", field)
    return f"{name}_" if keyword.iskeyword(name) else name


def _as_type(value: Any, kind: Any) -> Any:
    """A path, a query and a form have only text, where the stand-in may ask for a number."""
    try:
        return msgspec.convert(value, kind, strict=False) if isinstance(value, str) else value
    except (msgspec.ValidationError, TypeError):
        return value


def _as_response(result: Any) -> HttpResponse:
    if isinstance(result, Response):
        return HttpResponse.of(result.body, result.status, result.headers)
    return HttpResponse.of(result)


def response_to_error(error: Exception) -> HttpResponse:
    """What a server would answer. A timeout and a lost connection are no answer, so they are raised again."""
    if isinstance(error, TimeoutError | ConnectionError | UntrackedCallError | TruebarError):
        raise error
    statuses = {PermissionError: 403, LookupError: 404, ValueError: 400}
    status = next((status for kind, status in statuses.items() if isinstance(error, kind)), 500)
    status = getattr(error, "injected_status", status)
    return HttpResponse.of({"error": storable(f"{type(error).__name__}: {error}")}, status)
