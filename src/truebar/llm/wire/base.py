"""What every reader of a wire format gives. On a body of another shape, each raises one of `UNREADABLE`."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

from truebar.llm.wire.messages import UNREAD, UnknownMessageError, read_message, text_of, unread
from truebar.types import ModelMessage, ToolRequest, ToolSpec, Usage
from truebar.values import NOT_JSON, as_text

Body = dict[str, Any]
# The reasons for which a reply stops, as each provider words them.
_CUT_OFF = ("length", "max_tokens", "max_output_tokens", "model_length", "model_context_window_exceeded")
_DECLINED = ("refusal", "guardrail_intervened")
_FILTERED = (
    *("content_filter", "content_filtered", "safety", "prohibited_content", "recitation", "blocklist", "spii"),
    *("model_armor", "image_safety"),
)
_CALLING = ("tool_calls", "function_call", "tool_use")
UNFINISHED = "unfinished"  # a stream that ended before it gave a reason
_BILLED = ("usage", "usageMetadata", "service_tier", "serviceTier")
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
        """Whether it is an answer that says no. What a filter stopped half way is none."""
        return _reason(self.flaw) in _DECLINED or (_reason(self.flaw) in _FILTERED and not self.text)

    @property
    def is_at_limit(self) -> bool:
        return _reason(self.flaw) in _CUT_OFF

    @property
    def is_broken(self) -> bool:
        """Whether it stopped for an error, or for a reason that is not known."""
        return bool(self.flaw) and _reason(self.flaw) not in (*_CUT_OFF, *_DECLINED, *_FILTERED)

    @property
    def unread(self) -> list[str]:
        """The kinds of its parts that have a form which is not known."""
        listed = (part for message in self.messages for part in message.media)
        return [part.removeprefix(UNREAD) for part in listed if part.startswith(UNREAD)]

    @property
    def text(self) -> str:
        return "".join(message.text or "" for message in self.messages if message.role == "assistant")

    @property
    def calls(self) -> list[ToolRequest]:
        """Those that are left to the caller, and that the provider did not run itself."""
        answered = {message.answers for message in self.messages if message.role == "tool"}
        return [call for message in self.messages for call in message.calls if call.id not in answered]


def _reason(flaw: str) -> str:
    """Without the detail that Gemini adds, as in `content_filter: SAFETY`."""
    return flaw.partition(":")[0].lower()


def flaw_of(reason: Any, whole: Sequence[str], messages: list[ModelMessage]) -> str:
    """`whole` are the reasons for which a whole reply stops. Some servers give none."""
    word = str(reason or "").lower()
    if word in _CALLING:
        return "" if any(message.calls for message in messages) else f"{reason}, with no call"
    return "" if not word or word in whole else str(reason)


class ModelApi(NamedTuple):
    """`join` puts the events of a stream together as the body that a plain reply would have had.

    It is given only the events that the format `knows`.
    """

    read_prompt: Callable[[Body], Prompt]
    read_reply: Callable[[Body], Completion]
    join: Callable[[list[Body]], Body]
    knows: Callable[[Body], bool]
    flavor: str = "default"  # genai-prices' name for the format

    def completion_of(self, body: Body) -> Completion:
        return self.read_reply(body)._replace(bill={key: body[key] for key in _BILLED if body.get(key)})

    def completion_of_stream(self, events: list[Body]) -> Completion:
        omitted = tuple(dict.fromkeys(unread(event) for event in events if not self.knows(event)))
        completion = self.completion_of(self.join([event for event in events if self.knows(event)]))
        if omitted:
            completion.messages.append(ModelMessage("assistant", media=omitted))
        return completion


def has_any(*keys: str) -> Callable[[Body], bool]:
    return lambda event: not event.keys().isdisjoint(keys)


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


def input_tokens(uncached: Any, *cached: Any) -> int | None:
    """For a provider that counts what its cache held apart from the rest."""
    return None if _tokens(uncached) is None else sum(_tokens(part) or 0 for part in (uncached, *cached))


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
