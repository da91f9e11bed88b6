"""What passed between an agent and its models, whatever the provider."""

from typing import Any, Literal

from truebar.types.base import Stored, Verbatim


class Usage(Stored):
    """What calls to one model used. A cost of None is unknown, not zero.

    The input tokens include those read from and written to a cache, and the output tokens include reasoning.
    """

    model: str
    role: Verbatim[str] = "agent"
    calls: int = 1
    input_tokens: int | None = None
    output_tokens: int | None = None
    cost: float | None = None
    cached_tokens: int = 0
    cache_write_tokens: int = 0
    reasoning_tokens: int = 0
    replayed: int = 0  # how many of the calls were answered from an earlier run, and cost nothing now


class ToolSpec(Stored):
    """A tool as a model is told of it."""

    name: str
    description: str = ""
    schema: dict[str, Any] = {}


class ToolRequest(Stored):
    """A call that a model asked for. `arguments` is a mapping, or whatever it gave in place of one."""

    id: str
    name: str
    arguments: Any


class ModelMessage(Stored):
    """One message to or from a model. With the role "tool" it is the result of the call that it `answers`.

    `tool` names that call where the format has no ids. `media` describes each image or file, without its bytes.
    """

    role: Literal["system", "user", "assistant", "tool"]
    text: str | None = ""
    calls: tuple[ToolRequest, ...] = ()
    answers: str = ""
    tool: str = ""
    failed: bool = False
    reasoning: str = ""
    media: tuple[str, ...] = ()


class Exchange(Stored):
    """One call to a model. What an earlier exchange of the trial already holds is not stored again.

    Its messages are the first `kept` of the exchange that it `follows` (that one's messages and then its reply), and
    then `sent`. The first of those starts with `kept_text` characters of the next message there. `system` and `tools`
    are None where they are those of that exchange. `stop` says why a reply is not whole.
    """

    model: str
    follows: int | None = None
    system: str | None = None
    tools: tuple[ToolSpec, ...] | None = None
    kept: int = 0
    kept_text: int = 0
    sent: tuple[ModelMessage, ...] = ()
    reply: tuple[ModelMessage, ...] = ()
    stop: str = ""
    usage: Usage | None = None
    at: float | None = None
    seconds: float | None = None
