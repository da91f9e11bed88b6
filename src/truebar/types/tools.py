"""A tool as `@truebar.tool` describes it, and a call of one as its caller does."""

from collections.abc import Callable
from inspect import Signature
from typing import Any, NamedTuple

# The module attribute under which the decorator lists a file's tools.
TOOLS_ATTRIBUTE = "__truebar_tools__"


class Tool(NamedTuple):
    """`function` is the user's own, and `tracked` is the wrapper that records its calls.

    `injected` names the parameters that a framework supplies. `parameters` names those that a model may give,
    and is None where the function takes any keyword. A tool `is_named` if its name was given, and is not just
    the function's.
    """

    name: str
    function: Callable[..., Any]
    tracked: Callable[..., Any]
    signature: Signature
    read_only: bool
    parameters: frozenset[str] | None
    injected: frozenset[str]
    replaces: str = ""
    is_named: bool = False


class ToolCall(NamedTuple):
    """`injected` are arguments from a framework, which are passed on and not recorded.

    `extra` are recorded and not passed on. `answer` runs in place of a stand-in, and the call then `writes` or not.
    """

    name: str
    arguments: dict[str, Any]
    id: str = ""
    injected: dict[str, Any] = {}
    extra: dict[str, Any] = {}
    answer: Callable[[], Any] | None = None
    writes: bool = True
