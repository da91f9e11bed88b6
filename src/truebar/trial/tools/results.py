"""What a tool's result says of its effect."""

from typing import Any, NamedTuple, TypeVar

from truebar.trial.recorder import active
from truebar.values import json_in

T = TypeVar("T")


class NoEffect(NamedTuple):
    result: Any


def no_effect(result: T) -> T:
    """Return this from a tool that answered but changed nothing, as an idempotent retry does."""
    return result if active.get() is None else NoEffect(result)  # type: ignore[return-value]


def reported_error(result: Any) -> str:
    """The error that a tool's result reports, if it reports one."""
    if isinstance(result, str) and result.lstrip()[:1] == "{" and '"error"' in result:
        result = json_in(result)
    if isinstance(result, str):
        return result if result.lstrip()[:5].lower() == "error" else ""
    return str(result["error"]) if isinstance(result, dict) and result.get("error") else ""
