"""The calls of one trace: those that have a span, and those that a model asked for."""

from collections.abc import Callable
from typing import Any, NamedTuple

from truebar.importers.span_messages import Said, as_arguments, tool_arguments, tool_name, tool_result
from truebar.importers.spans import Span, ancestors_of
from truebar.importers.transcripts import Transcript
from truebar.types import Call, ModelMessage

OUTPUT_TOOLS = ("final_result", "final_answer")  # how pydantic-ai and smolagents take the agent's answer
_CALL_IDS = ("gen_ai.tool.call.id", "tool.id")
_MERGED = "(merged tools)"  # ADK's summary of calls that each have a span
_KINDS_OF_A_TOOL = ("tool", "tool_call", "execute_function", "tools/call", "ai.toolcall")
_ADVICE = "Switch on the capture of message content"


class _Ask(NamedTuple):
    span: Span
    id: str
    name: str
    arguments: dict[str, Any] | None


class _Run(NamedTuple):
    """`layers` are the spans of the one call, outermost first: a client and a server may each record it."""

    layers: list[Span]
    id: str
    name: str
    arguments: dict[str, Any] | None


# A call is paired with its span by the best evidence first.
_PAIRINGS: tuple[Callable[[_Ask, _Run], bool], ...] = (
    lambda ask, run: bool(ask.id) and (ask.id, ask.name, ask.arguments) == (run.id, run.name, run.arguments),
    lambda ask, run: bool(ask.id) and ask.id == run.id,
    lambda ask, run: (ask.name, ask.arguments) == (run.name, run.arguments),
    lambda ask, run: ask.name == run.name,
)


def add_calls(transcript: Transcript, spans: list[Span], said: list[Said]) -> None:
    """A call that a model asked for may have been made even though no span shows it."""
    above = ancestors_of(spans)
    runs, asks = _runs(spans, above), _asks(said, above)
    made: list[_Ask | _Run] = [*runs, *_without_spans(asks, runs)]
    for run in sorted(made, key=_start):
        if run.name in (*OUTPUT_TOOLS, _MERGED):
            continue
        call = transcript.call(run.id, run.name, run.arguments)
        told = _told(run, said)
        if isinstance(run, _Run):
            span = run.layers[0]
            call.id = span.id
            call.at, call.seconds = round(span.start - spans[0].start, 6), round(span.end - span.start, 6)
            _settle(transcript, run, told)
        elif told:
            transcript.answer(run.id, told.text, failed=told.failed)
    transcript.unseen_calls = _unread_tool(said, transcript.calls) or _unread_reply(said, above, bool(runs))


def _start(call: _Ask | _Run) -> float:
    return (call.span if isinstance(call, _Ask) else call.layers[0]).start


def _told(call: _Ask | _Run, said: list[Said]) -> ModelMessage | None:
    """The result as a model was next sent it. Ids may repeat, so it is the last there."""
    for one in said if call.id else ():
        results = [message for message in one.sent if message.answers == call.id]
        if results and one.span.start > _start(call):
            return results[-1]
    return None


def _settle(transcript: Transcript, run: _Run, told: ModelMessage | None) -> None:
    errors = [f"Error: {span.error}" for span in run.layers if span.error]
    results = (*errors, *map(tool_result, run.layers), told.text if told else None)
    result = next((one for one in results if one is not None), "(not recorded)")
    transcript.answer(run.id, result, failed=bool(told and told.failed))


def _runs(spans: list[Span], above: dict[str, set[str]]) -> list[_Run]:
    layers: dict[str, list[Span]] = {}  # by the innermost span so far
    for span in sorted(filter(tool_name, spans), key=lambda span: len(above[span.id])):
        is_a_layer = span.parent in layers and _may_be_one_call(layers[span.parent][-1], span)
        layers[span.id] = [*layers.pop(span.parent), span] if is_a_layer else [span]
    return sorted(map(_run, layers.values()), key=_start)


def _may_be_one_call(outer: Span, inner: Span) -> bool:
    arguments = tool_arguments(outer), tool_arguments(inner)
    return tool_name(outer) == tool_name(inner) and (None in arguments or arguments[0] == arguments[1])


def _run(layers: list[Span]) -> _Run:
    arguments = next((found for found in map(tool_arguments, layers) if found is not None), None)
    return _Run(layers, str(layers[0].get(*_CALL_IDS) or ""), tool_name(layers[0]), arguments)


def _asks(said: list[Said], above: dict[str, set[str]]) -> list[_Ask]:
    """Each once, though several layers may record the one reply."""
    kept: list[_Ask] = []
    for one in sorted(said, key=lambda one: (-len(above[one.span.id]), one.span.start)):
        unrepeated = list(kept)
        for call in (call for message in one.reply for call in message.calls):
            ask = _Ask(one.span, call.id, call.name, as_arguments(call.arguments))
            if (first := next((other for other in unrepeated if _repeats(ask, other, above)), None)) is None:
                kept.append(ask)
                continue
            unrepeated.remove(first)
            if ask.id and not first.id:
                kept[kept.index(first)] = ask
    return sorted(kept, key=_start)


def _repeats(ask: _Ask, other: _Ask, above: dict[str, set[str]]) -> bool:
    if ask.id and other.id:
        is_same = (ask.id, ask.name) == (other.id, other.name)
    else:
        is_same = (ask.name, ask.arguments) == (other.name, other.arguments)
    # Two instrumentations may not know of each other, and then only the times show that it is one request.
    is_at_once = ask.span.lasts_through(other.span) or other.span.lasts_through(ask.span)
    return is_same and (ask.span.id in above[other.span.id] or (is_at_once and bool(ask.id or other.id)))


def _without_spans(asks: list[_Ask], runs: list[_Run]) -> list[_Ask]:
    waiting, unclaimed = asks, list(runs)
    for fits in _PAIRINGS:
        unpaired = []
        for ask in waiting:
            if run := next((run for run in unclaimed if fits(ask, run)), None):
                unclaimed.remove(run)
            else:
                unpaired.append(ask)
        waiting = unpaired
    return waiting


def _unread_tool(said: list[Said], calls: list[Call]) -> str:
    """Another convention's span of a tool does no harm if its call is known from elsewhere."""
    for span in (one.span for one in said if not one.asks_a_model):
        kinds = [value for key, value in span.attributes.items() if key.endswith(("kind", "type", "name", "Id"))]
        if any(str(kind).lower() in _KINDS_OF_A_TOOL for kind in kinds):
            names = [*kinds, *span.name.split(), *span.name.split(".")]
            if not any(call.tool in names for call in calls):
                return f"`{span.name}` is a tool's span in a convention that Truebar does not read"
    return ""


def _unread_reply(said: list[Said], above: dict[str, set[str]], has_tool_spans: bool) -> str:
    """A span of one tool does not show that every tool has spans."""
    for one in (one for one in said if one.asks_a_model or one.stopped_for_a_tool):
        span = one.span
        # Several layers may each have a span for the one request.
        inner = [other for other in said if other is one or span.id in above[other.span.id]]
        outer = [other for other in said if other.span.id == span.parent and other.asks_a_model]
        twins = inner + outer
        if one.stopped_for_a_tool and not any(message.calls for other in twins for message in other.reply):
            return f"a model asked for a tool, and the span `{span.name}` does not say which. {_ADVICE}"
        if one.asks_a_model and not span.error and not any(other.shows_any_calls for other in twins):
            return f"the span `{span.name}` does not say what the model replied. {_ADVICE}"
    if not (has_tool_spans or any(one.shows_any_calls for one in said)):
        return "the trace has no span of a model's reply or of a tool"
    return ""
