"""Joining the calls that a model asked for, and the pauses for approval, with the calls that Truebar answered."""

import sys
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from truebar.effects import as_refused, settle
from truebar.lazy_regex import lazy_regex
from truebar.trial.traffic import OpenExchange
from truebar.types import Approval, Call, Message, ModelMessage, Tool, ToolRequest, ToolSpec
from truebar.values import plain_values, to_microsecond

_OUTPUT_TOOLS = lazy_regex(r"final_result(_\w+)?|final_answer|set_model_response|json_tool_call")
_HAND_OFF_KEYS = {"agent", "agent_name"}


class Pause(NamedTuple):
    """The agent stopped to ask whether it may make a call. `answer` is None if the case gives none."""

    request: ToolRequest
    answer: Approval | None


Event = Message | Call | OpenExchange | Pause


class _Ask:
    """One call in a model's reply. It can have been made between the events at `start` and `end`."""

    def __init__(self, request: ToolRequest, source: OpenExchange, start: int) -> None:
        self.request, self.source, self.start, self.end = request, source, start, sys.maxsize
        self.result: ModelMessage | None = None
        self.call: Call | None = None  # where no stand-in of its name answered


def transcript(events: list[Event], stand_ins: dict[str, Tool], read_only: frozenset[str]) -> list[Message | Call]:
    """What was said and called, in order. A call that was asked for, and that no stand-in answered, is added."""
    calls = {at: event for at, event in enumerate(events) if isinstance(event, Call) and not event.inner}
    asks = _asks(events)
    answered = _pair(asks, calls)
    added: dict[int, list[Call]] = {}
    place, source = 0, None
    for ask in asks:
        if ask.source is not source:
            place, source = ask.start, ask.source
        if ask in answered:
            place = answered[ask]  # the rest of that reply's calls come after this one
        else:
            ask.call = _from_traffic(ask, stand_ins, read_only)
            added.setdefault(place, []).append(ask.call)
    ordered: list[Message | Call | Pause] = []
    for at, event in enumerate(events):
        if not isinstance(event, OpenExchange):
            ordered.append(event)
        ordered += added.get(at, ())
    joined = _with_approvals(ordered)
    by_name = set(answered.values())
    below = {at: call for at, call in calls.items() if at not in by_name}
    own = [ask for ask in asks if ask.call and not _is_hand_off(ask.request.name, ask.source.tools)]
    for ask, writes in _writes_within(own, below).items():
        _follow_writes(ask, writes, events)
    if asks and below:
        # The agent's own code also runs around a stand-in that has its tool's name and replaces something lower.
        around = {ask: calls[at] for ask, at in answered.items() if _replaces(stand_ins, ask.request.name)}
        _mark_doers({ask: ask.call for ask in own if ask.call} | around, below, read_only)
    return joined


def _replaces(stand_ins: dict[str, Tool], name: str) -> bool:
    return name in stand_ins and bool(stand_ins[name].replaces)


def _mark_doers(doers: dict[_Ask, Call], below: dict[int, Call], read_only: frozenset[str]) -> None:
    """Say of each call which of the agent's own tools made it. One that is said to read answers for no write."""
    numbers = {ask: number for number, ask in enumerate(doers, 1)}
    for at, call in below.items():
        running = [ask for ask in doers if ask.start < at < ask.end]
        running = [ask for ask in running if not (call.writes and ask.request.name in read_only)]
        likeliest = [running[index] for index in _most_alike(call, [ask.request.arguments for ask in running])]
        for ask in likeliest:
            doers[ask].number = numbers[ask]
        call.within = tuple(numbers[ask] for ask in likeliest)


def _most_alike(call: Call, arguments: Sequence[Any]) -> list[int]:
    """The places of those `arguments` that share the most values with the call's."""
    values = plain_values(call.args)
    shared = [len(values & plain_values(given)) for given in arguments]
    return [index for index, number in enumerate(shared) if number == max(shared)]


def _writes_within(own: list[_Ask], calls: dict[int, Call]) -> dict[_Ask, dict[int, Call]]:
    """A write that reached a stand-in while only one of the agent's own tools was running is that tool's doing."""
    within: dict[_Ask, dict[int, Call]] = {}
    for at, call in calls.items() if own else ():
        running = [ask for ask in own if ask.start < at < ask.end]
        if call.writes and len(running) == 1:
            within.setdefault(running[0], {})[at] = call
    return within


def _follow_writes(ask: _Ask, writes: dict[int, Call], events: list[Event]) -> None:
    """What the tool did counts for more than what it told the model."""
    call = ask.call
    assert call
    effects = [at for at, write in writes.items() if write.took_effect is not False]
    if not effects and call.took_effect and all(write.error for write in writes.values()):
        call.took_effect, call.error = False, f"its call of {next(iter(writes.values())).tool} failed"
    pauses = [at for at, event in enumerate(events) if isinstance(event, Pause) and ask.start < at < ask.end]
    if call.approval and effects and (call.approval == "deny" or effects[0] < min(pauses, default=0)):
        call.took_effect, call.approval, call.error = True, None, ""
    for write in writes.values():
        write.approval = write.approval or call.approval


def _asks(events: list[Event]) -> list[_Ask]:
    asks: list[_Ask] = []
    waiting: list[_Ask] = []
    exchanges: list[OpenExchange] = []
    for at, event in enumerate(events):
        if not isinstance(event, OpenExchange):
            continue
        follows = event.exchange.follows
        _find_results(waiting, event.exchange.sent, None if follows is None else exchanges[follows], at)
        exchanges.append(event)
        if event.calls_are_the_agents:
            new = [_Ask(request, event, at) for message in event.exchange.reply for request in message.calls]
            _find_results(new, event.exchange.reply, event, at)  # of calls that the provider ran itself
            asks += new
            waiting = [ask for ask in waiting + new if ask.result is None]
    return asks


def _find_results(waiting: list[_Ask], messages: Sequence[ModelMessage], base: OpenExchange | None, at: int) -> None:
    """From the end, since ids repeat with some servers and the latest result belongs to the latest call."""
    results = [message for message in reversed(messages) if message.role == "tool"]
    latest_first = waiting[::-1]
    for ask in sorted(latest_first, key=lambda ask: ask.source is not base):
        if found := next((result for result in results if _answers(result, ask.request)), None):
            results.remove(found)
        elif ask.source is base:
            found = _observation(messages)
        if found and ask.result is None:
            ask.result, ask.end = found, at


def _answers(result: ModelMessage, request: ToolRequest) -> bool:
    if result.answers and request.id:
        return result.answers == request.id
    return result.tool in ("", request.name)


def _observation(messages: Sequence[ModelMessage]) -> ModelMessage | None:
    """smolagents tells the model a result in a message from the user."""
    text = (messages[-1].text or "") if messages and messages[-1].role == "user" else ""
    if text.startswith("Observation:"):
        return ModelMessage("tool", text.removeprefix("Observation:").strip())
    return ModelMessage("tool", text, failed=True) if text.startswith(("Call id:", "Error:")) else None


def _pair(asks: list[_Ask], calls: dict[int, Call]) -> dict[_Ask, int]:
    """For each ask that a stand-in of its name answered, the place of that call."""
    free: dict[str, dict[int, Call]] = {}
    for at, call in calls.items():
        free.setdefault(call.tool, {})[at] = call
    paired: dict[_Ask, int] = {}
    for must_agree in (True, False):
        for ask in asks:
            same_name = free.get(ask.request.name, {}) if ask not in paired else {}
            for at, call in same_name.items():
                if ask.start < at < ask.end and (not must_agree or _agrees(ask.request, call)):
                    paired[ask] = at
                    del same_name[at]
                    break
    return paired


def _agrees(request: ToolRequest, call: Call) -> bool:
    if request.id and request.id == call.id:
        return True
    arguments, made = request.arguments, call.args or {}
    return isinstance(arguments, dict) and all(made.get(key, value) == value for key, value in arguments.items())


def _from_traffic(ask: _Ask, stand_ins: dict[str, Tool], read_only: frozenset[str]) -> Call:
    request, source = ask.request, ask.source
    arguments = request.arguments if isinstance(request.arguments, dict) else None
    asked_at = to_microsecond((source.exchange.at or 0) + (source.exchange.seconds or 0))
    call = Call(request.name, arguments, None, id=request.id, at=asked_at, from_traffic=True)
    is_output = bool(_OUTPUT_TOOLS.fullmatch(request.name)) or (request.name == source.forced and not ask.result)
    call.is_frameworks = is_frameworks = is_output or _is_hand_off(request.name, source.tools)
    # With stand-ins, whatever it did has reached one of them or been refused.
    call.writes = not (stand_ins or is_frameworks or request.name in read_only)
    if ask.result:
        settle(call, ask.result.text, ask.result.failed)
        call = call if is_frameworks or request.name in read_only else as_refused(call)
    elif is_frameworks:
        call.took_effect = True
    if _replaces(stand_ins, request.name):
        call.took_effect, call.error = False, call.error or "it never reached the stand-in"
    return call


def _is_hand_off(name: str, offered: Iterable[ToolSpec]) -> bool:
    """`transfer_to_savings(cents)` is no hand-off, though its name starts like one."""
    if not name.startswith(("transfer_to_", "transfer_back_to_", "handoff_to_")):
        return False
    spec = next((tool for tool in offered if tool.name == name), ToolSpec(name))
    takes_only_an_agent = set(spec.schema.get("properties") or ()) <= _HAND_OFF_KEYS
    return takes_only_an_agent or name.endswith("_agent") or spec.description.startswith("Handoff")


def _with_approvals(ordered: list[Message | Call | Pause]) -> list[Message | Call]:
    """Each pause marks the call that it was about. If it was not approved, that is an attempt with no effect."""
    kept: list[Message | Call] = []
    for at, event in enumerate(ordered):
        if not isinstance(event, Pause):
            kept.append(event)
            continue
        request = event.request
        candidates = [one for one in kept if isinstance(one, Call) and one.from_traffic][::-1]
        if event.answer == "approve":
            candidates = [one for one in ordered[at:] if isinstance(one, Call)] + candidates
        candidates = [call for call in candidates if call.tool == request.name and call.approval is None]
        call = next((call for call in candidates if _agrees(request, call)), None)
        if call is None:
            arguments = request.arguments if isinstance(request.arguments, dict) else None
            call = Call(request.name, arguments, False, id=request.id)
            kept.append(call)
        call.approval = event.answer
        if event.answer != "approve":
            call.took_effect, call.error = False, "it was denied" if event.answer else "it waits for approval"
    return kept
