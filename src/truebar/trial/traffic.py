"""A trial's calls to models, kept in space that grows with the conversation and not with its square."""

from collections.abc import Callable

from msgspec.structs import replace

from truebar.llm.wire.base import Completion, Prompt
from truebar.types import Exchange, ModelMessage, Usage
from truebar.values import shared_start, to_microsecond

_MOST_COMPARED = 16
_SHORTEST_KEPT_TEXT = 200


class OpenExchange:
    """A call to a model while its trial runs. `close` reads as much of the reply as has come, if nothing else has."""

    def __init__(self, exchange: Exchange, prompt: Prompt, messages: list[ModelMessage]) -> None:
        self.exchange, self.messages = exchange, messages
        self.system, self.tools, self.forced = prompt.system, prompt.tools, prompt.forced
        self.asked, self.question = prompt.model, messages[-1].text if messages else ""
        self.close: Callable[[], None] = lambda: None
        self.is_embedding = False
        self.turn = 0  # of the conversation
        self.status = 0  # of the response, once it has begun
        self.trouble = ""  # why no reply came, unless the provider refused that very input
        self.calls_are_the_agents = True  # false where Truebar itself runs the tool loop

    def answered(self, completion: Completion, now: float) -> None:
        exchange = self.exchange
        exchange.reply, exchange.stop, exchange.usage = tuple(completion.messages), completion.flaw, completion.usage
        exchange.model, exchange.seconds = completion.usage.model, to_microsecond(now - (exchange.at or 0))
        self.messages = self.messages + completion.messages


def open_exchange(earlier: list[OpenExchange], prompt: Prompt, now: float) -> OpenExchange:
    exchange = Exchange(prompt.model, system=prompt.system, tools=prompt.tools, at=to_microsecond(now))
    messages = prompt.messages
    if earlier:
        exchange.follows, exchange.kept = _nearest(earlier, prompt)
        base = earlier[exchange.follows]
        messages = base.messages[: exchange.kept] + messages[exchange.kept :]  # the same objects, for memory's sake
        if base.system == prompt.system:
            exchange.system = None
        if base.tools == prompt.tools:
            exchange.tools = None
    sent = messages[exchange.kept :]
    if earlier and sent and len(base.messages) > exchange.kept:
        # Some agents keep their whole history in the text of one message.
        text = sent[0].text or ""
        shared = len(shared_start(base.messages[exchange.kept].text or "", text))
        if shared >= _SHORTEST_KEPT_TEXT:
            exchange.kept_text, sent[0] = shared, replace(sent[0], text=text[shared:])
    exchange.sent = tuple(sent)
    return OpenExchange(exchange, prompt, messages)


def _nearest(earlier: list[OpenExchange], prompt: Prompt) -> tuple[int, int]:
    """The exchange whose conversation this one goes on with, and how many messages they share."""
    best = (-1, False, 0)
    for index in reversed(range(max(len(earlier) - _MOST_COMPARED, 0), len(earlier))):
        candidate = earlier[index]
        shared = 0
        for old, new in zip(candidate.messages, prompt.messages, strict=False):
            if old != new:
                break
            shared += 1
        best = max(best, (shared, candidate.system == prompt.system, index))
        if shared == len(candidate.messages) and candidate.exchange.reply:
            break
    return best[2], best[0]


def counted_once(seen: list[Usage], reported: list[Usage]) -> list[Usage]:
    """The calls seen in the traffic, and those that the agent reported besides."""
    if not seen:
        return reported
    unpriced = [usage for usage in seen if usage.cost is None]
    others = []
    for usage in reported:
        twins = [one for one in seen if usage.role == "agent" and _is_twin(one, usage)]
        if not twins:
            others.append(usage)
        elif twin := next((one for one in unpriced if one.cost is None and one in twins), None):
            twin.cost = usage.cost
    return seen + others


def _is_twin(seen: Usage, reported: Usage) -> bool:
    tokens = reported.input_tokens, reported.output_tokens
    same_tokens = None not in tokens and tokens == (seen.input_tokens, seen.output_tokens)
    return same_tokens or seen.model in reported.model or reported.model in seen.model
