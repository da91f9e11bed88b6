"""A tool, as `@truebar.tool` describes it."""

from collections.abc import Callable
from inspect import Signature
from typing import Any, NamedTuple

# The module attribute under which the decorator lists a file's tools.
TOOLS_ATTRIBUTE = "__truebar_tools__"


class Tool(NamedTuple):
    """`function` is the user's own, and `tracked` is the wrapper that records its calls.

    `injected` names the parameters that a framework supplies. `parameters` names those that a model may give,
    and is None where the function takes any keyword.
    """

    name: str
    function: Callable[..., Any]
    tracked: Callable[..., Any]
    signature: Signature
    read_only: bool
    parameters: frozenset[str] | None
    injected: frozenset[str]
