"""What a tool's result says of its effect."""

import opcode
import re
from typing import Any, NamedTuple

from msgspec import UNSET, Struct

from truebar.identity.imports import is_users
from truebar.types import Call
from truebar.values import as_text, fold, json_in, leaves, snapshot

_TIMED_OUT = re.compile(r"time[d\s_-]*out|deadline[\s_]exceeded", re.IGNORECASE)
_BARE_TIMEOUT = re.compile(r"\W*(the )?(\w+ ){0,2}(timed out|timeout(error)?\b)", re.IGNORECASE)
# What the OpenAI Agents SDK and pydantic-ai tell a model in place of a tool's result.
_FRAMEWORK_ERROR_STARTS = ("An error occurred while", "Tool execution was not approved", "The tool call was denied")
_FRAMEWORK_ERROR_END = "Fix the errors and try again."


class NoEffect(NamedTuple):
    result: Any


def reported_error(result: Any) -> str:
    """The error that a tool's result reports, if it reports one."""
    if isinstance(result, str) and result.lstrip()[:1] == "{" and '"error"' in result:
        result = json_in(result)
    if isinstance(result, str):
        return result if result.lstrip()[:5].lower() == "error" else ""
    return str(result["error"]) if isinstance(result, dict) and result.get("error") else ""


def settle(call: Call, result: Any, failed: bool = False) -> None:
    """Give a call that Truebar did not make the result that a model was told."""
    data = json_in(result) if isinstance(result, str) and result.lstrip()[:1] in ("{", "[", '"') else UNSET
    call.result = result if data is UNSET else data
    if isinstance(result, str) and (
        result.startswith(_FRAMEWORK_ERROR_STARTS) or result.endswith(_FRAMEWORK_ERROR_END)
    ):
        failed = True
    call.error = reported_error(call.result)
    if failed and not call.error:
        call.error = as_text(result) or "error"
    timed_out = _TIMED_OUT.search(call.error) or (isinstance(call.result, str) and _BARE_TIMEOUT.match(call.result))
    call.took_effect = None if timed_out or (result is None and not failed) else not call.error


class Response(Struct):
    """What the stand-in of an HTTP route returns, where a status of 200 will not do."""

    body: Any = None
    status: int = 200
    headers: dict[str, str] = {}


def is_fault_in_stand_in(error: Exception, arguments: dict[str, Any]) -> bool:
    """A stand-in answers by a `raise` of its own, or by not finding what it was asked for. Anything else is a bug."""
    if isinstance(error, KeyError) and error.args:
        asked_for = {fold(as_text(leaf)) for leaf in leaves(snapshot(arguments))}
        if fold(as_text(snapshot(error.args[0]))) in asked_for:
            return False
    place = error.__traceback__
    while place and place.tb_next:
        place = place.tb_next
    if place is None or isinstance(error, NotImplementedError):
        return True
    code = place.tb_frame.f_code
    return not (is_users(code.co_filename) and opcode.opname[code.co_code[place.tb_lasti]] == "RAISE_VARARGS")
