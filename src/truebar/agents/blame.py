"""Whose doing an error is. The agent's own stays on record, and an outage is tried again."""

import socket
from collections.abc import Iterator

from truebar.trial.recorder import Recorder
from truebar.types import Blame, Call

_PASSING_STATUSES = {408, 409, 425, 429, *range(500, 600)}
_ACCOUNT_STATUSES = {401, 402, 403}
# The libraries' own names for a request that got no answer.
_NO_ANSWER = {
    *("APIConnectionError", "APITimeoutError", "TransportError", "ClientConnectionError", "ClientPayloadError"),
    *("ConnectionError", "Timeout", "ChunkedEncodingError", "ProtocolError", "HTTPClientError", "IncompleteRead"),
}


def blame_for(trial: Recorder, error: BaseException | None = None) -> Blame:
    """Empty for a refused key or a spent quota: no retry will help, and the agent is not at fault."""
    if isinstance(last := trial.last_event, Call) and last.error and (last.fault or last.tool in trial.stand_ins):
        return "agent"  # the suite made that call fail, and the agent did not cope
    causes = list(_causes(error))
    statuses = {status for cause in causes if (status := _status_of(cause))}
    if trial.exchanges and not isinstance(last, Call):
        exchange = trial.exchanges[-1]
        if not exchange.status and not exchange.exchange.reply and error is None:
            return "outage"
        statuses.add(exchange.status)
    return "outage" if any(map(_is_no_answer, causes)) else blame_for_statuses(statuses)


def blame_for_statuses(statuses: set[int]) -> Blame:
    if statuses & _PASSING_STATUSES:
        return "outage"
    return "" if statuses & _ACCOUNT_STATUSES else "agent"


def blame_for_timeout(trial: Recorder, seconds: float) -> Blame:
    """A model that kept the trial waiting for most of its time is the provider's failure."""
    waiting = [
        one.exchange.at or 0 for one in trial.exchanges if one.exchange.seconds is None and not one.exchange.stop
    ]
    if trial.waited > seconds / 2:
        return "outage"
    if trial.awaits_model_since is not None:
        waiting.append(trial.awaits_model_since)
    return "outage" if waiting and trial.elapsed() - max(waiting) > seconds / 2 else "agent"


def _causes(error: BaseException | None, depth: int = 0) -> Iterator[BaseException]:
    if error is not None and depth < 10:
        yield error
        for inner in getattr(error, "exceptions", ()) if isinstance(error, BaseExceptionGroup) else ():
            yield from _causes(inner, depth + 1)
        yield from _causes(error.__cause__ or error.__context__, depth + 1)


def _status_of(error: BaseException) -> int:
    response = getattr(error, "response", None)
    if isinstance(response, dict):  # botocore
        return int(response.get("ResponseMetadata", {}).get("HTTPStatusCode") or 0)
    found = (getattr(owner, name, None) for owner in (error, response) for name in ("status_code", "status"))
    return next((status for status in found if isinstance(status, int)), 0)


def _is_no_answer(error: BaseException) -> bool:
    is_built_in = isinstance(error, ConnectionError | TimeoutError | socket.gaierror)
    return is_built_in or any(kind.__name__ in _NO_ANSWER for kind in type(error).__mro__)
