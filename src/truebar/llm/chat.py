"""What passes to and from a model, whatever its provider."""

from collections.abc import Sequence
from typing import Any, NamedTuple, Protocol

from truebar.llm.wire.base import Completion, Prompt
from truebar.types import Blame, ModelSettings, ToolRequest, ToolSpec

# One entry of a conversation, in the form that its provider takes.
WireTurn = dict[str, Any]


class ModelError(Exception):
    """A call that gave no usable reply. `blame` is whose doing that is, where it is known."""

    def __init__(self, message: str, blame: Blame = "") -> None:
        super().__init__(message)
        self.blame = blame


class ToolResult(NamedTuple):
    request: ToolRequest
    text: str
    failed: bool


class ModelRequest(NamedTuple):
    """Other requests start alike, up to the first `stable` characters of the first turn."""

    system: str
    turns: Sequence[WireTurn]
    tools: Sequence[ToolSpec] = ()
    schema: dict[str, Any] | None = None
    stable: int = 0

    def with_system_turn(self) -> list[WireTurn]:
        if not self.system:
            return list(self.turns)
        return [{"role": "system", "content": self.system}, *self.turns]


class ModelReply(NamedTuple):
    """What a model was sent, and what it answered. `waited` is the time that went on queueing and on failed tries."""

    prompt: Prompt
    completion: Completion
    waited: float = 0.0


class Model(Protocol):
    settings: ModelSettings
    source: str
    """Where its replies come from: the server's address, or a fingerprint of the function's code."""
    halted: str
    """Why every further call would be pointless, once that is so."""

    async def ask(self, request: ModelRequest) -> ModelReply: ...
    def turns_for(self, results: Sequence[ToolResult]) -> list[WireTurn]: ...
    async def close(self) -> None: ...
