"""What a stand-in can return or raise."""

import opcode
from typing import Any, NamedTuple

from msgspec import Struct

from truebar.identity.imports import is_users
from truebar.values import as_text, fold, leaves, snapshot


class NoEffect(NamedTuple):
    result: Any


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
