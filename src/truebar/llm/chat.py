"""What passes to and from a model, whatever its provider."""

from collections.abc import Sequence
from typing import Any, NamedTuple, Protocol

from truebar.types import Usage

# One entry of a conversation, in the form that its provider takes.
WireTurn = dict[str, Any]


class ModelError(Exception):
    """A call that gave no usable reply."""


class ToolSpec(NamedTuple):
    name: str
    description: str
    schema: dict[str, Any]


class ToolRequest(NamedTuple):
    """`arguments` is a mapping, or text that should be JSON."""

    id: str
    name: str
    arguments: Any


class ToolResult(NamedTuple):
    request: ToolRequest
    text: str
    failed: bool


class ModelRequest(NamedTuple):
    system: str
    turns: Sequence[WireTurn]
    tools: Sequence[ToolSpec] = ()
    schema: dict[str, Any] | None = None

    def with_system_turn(self) -> list[WireTurn]:
        if not self.system:
            return list(self.turns)
        return [{"role": "system", "content": self.system}, *self.turns]


class ModelReply(NamedTuple):
    """`turns` is the reply as it goes back into the conversation. `flaw` says why it must not be used."""

    text: str
    usage: Usage
    turns: Sequence[WireTurn] = ()
    calls: Sequence[ToolRequest] = ()
    flaw: str = ""
    paused: bool = False


class Model(Protocol):
    halted: str
    """Why every further call would be pointless, once that is so."""

    async def ask(self, request: ModelRequest) -> ModelReply: ...
    def turns_for(self, results: Sequence[ToolResult]) -> list[WireTurn]: ...
    async def close(self) -> None: ...
