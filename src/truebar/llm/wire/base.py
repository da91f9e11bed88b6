"""What every reader of a wire format gives. On a body of another shape, each raises one of `UNREADABLE`."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

from truebar.llm.wire.messages import UnknownMessageError, read_message, text_of
from truebar.types import ModelMessage, ToolRequest, ToolSpec, Usage
from truebar.values import NOT_JSON, as_text

Body = dict[str, Any]
# The reasons for which a reply stops, as each provider words them.
_CUT_OFF = ("length", "max_tokens", "max_output_tokens", "model_length", "model_context_window_exceeded")
_DECLINED = ("refusal", "guardrail_intervened")
_FILTERED = ("content_filter", "content_filtered", "safety", "prohibited_content", "recitation", "blocklist", "spii")
_BILLED = ("usage", "usageMetadata", "service_tier")
UNREADABLE = (*NOT_JSON, LookupError, AttributeError)


class Prompt(NamedTuple):
    """A request to a model.

    `forced` names the tool that it must call. `servers` are the MCP servers that the provider itself would call.
    """

    model: str
    system: str
    messages: list[ModelMessage]
    tools: tuple[ToolSpec, ...] = ()
    forced: str = ""
    servers: tuple[str, ...] = ()


class Completion(NamedTuple):
    """A model's reply. `flaw` says why it is not whole, and `turns` is how it goes back into the conversation.

    `bill` is the part of the body that says what was used.
    """

    messages: list[ModelMessage]
    usage: Usage
    flaw: str = ""
    turns: Sequence[Body] = ()
    paused: bool = False
    bill: Body = {}

    @property
    def is_refusal(self) -> bool:
        """Whether it is a whole answer that says no. What a filter stopped half way is not whole."""
        return self.flaw.lower() in _DECLINED or (self.flaw.lower() in _FILTERED and not self.text)

    @property
    def is_broken(self) -> bool:
        """Whether it stopped for an error, or for a reason that is not known."""
        return bool(self.flaw) and self.flaw.lower() not in (*_CUT_OFF, *_DECLINED, *_FILTERED)

    @property
    def text(self) -> str:
        return "".join(message.text or "" for message in self.messages if message.role == "assistant")

    @property
    def calls(self) -> list[ToolRequest]:
        """Those that are left to the caller, and that the provider did not run itself."""
        answered = {message.answers for message in self.messages if message.role == "tool"}
        return [call for message in self.messages for call in message.calls if call.id not in answered]


class ModelApi(NamedTuple):
    """`join` puts the events of a stream together as the body that a plain reply would have had."""

    read_prompt: Callable[[Body], Prompt]
    read_reply: Callable[[Body], Completion]
    join: Callable[[list[Body]], Body]
    flavor: str = "default"  # genai-prices' name for the format

    def completion_of(self, body: Body) -> Completion:
        return self.read_reply(body)._replace(bill={key: body[key] for key in _BILLED if body.get(key)})


def prompt_of(model: Any, system: Any, items: Iterable[Any], tools: Iterable[ToolSpec] = (), **more: Any) -> Prompt:
    """System messages at the start of the conversation join the system prompt."""
    systems = [text_of(system)]
    messages: list[ModelMessage] = []
    for item in items:
        try:
            read = read_message(item)
        except UnknownMessageError:  # the agent wrote it, so it hides no call of the model's
            read = [ModelMessage("user", as_text(item))]
        for message in read:
            if message.role == "system" and not messages:
                systems.append(message.text or "")
            else:
                messages.append(message)
    return Prompt(str(model or ""), "\n\n".join(filter(None, systems)), messages, tuple(tools), **more)


def usage_of(model: Any, given: Any, made: Any, cached: Any = 0, cache_write: Any = 0, reasoning: Any = 0) -> Usage:
    return Usage(
        model=str(model or ""),
        input_tokens=_tokens(given),
        output_tokens=_tokens(made),
        cached_tokens=_tokens(cached) or 0,
        cache_write_tokens=_tokens(cache_write) or 0,
        reasoning_tokens=_tokens(reasoning) or 0,
    )


def _tokens(value: Any) -> int | None:
    return value if type(value) is int and value >= 0 else None


def tool_spec(tool: Body) -> ToolSpec:
    inner = tool.get("function") or tool.get("custom") or tool
    schema = inner.get("parameters") or inner.get("input_schema") or inner.get("parametersJsonSchema") or {}
    return ToolSpec(str(inner.get("name") or tool.get("type")), str(inner.get("description") or ""), dict(schema))


def forced_tool(choice: Any, tools: Sequence[ToolSpec]) -> str:
    """The one tool that the model has to call, if there is one."""
    if isinstance(choice, dict):
        if name := (choice.get("function") or choice).get("name"):
            return str(name)
        choice = choice.get("type")
    return tools[0].name if choice in ("required", "any") and len(tools) == 1 else ""
