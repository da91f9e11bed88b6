"""The change as the model saw it: how the first request that could not be replayed differs from the baseline's."""

import re
from collections.abc import Iterator, Sequence
from difflib import SequenceMatcher
from itertools import zip_longest
from typing import Any, NamedTuple

import msgspec
from msgspec import UNSET
from msgspec.structs import replace

from truebar import redaction
from truebar.runner.schedule import Earlier
from truebar.trial.tape import body_of
from truebar.types import Attempt, Departure, Difference, Exchange, ModelMessage, ToolSpec
from truebar.values import as_text, encode, json_in, shared_start

_MOST_PARTS, _MOST_LINES, _WIDTH = 4, 12, 240
_NOT_KEPT = "the baseline's reply held a secret or broke off, and was not kept"
_VOLATILE = re.compile(
    r"\d{4}-\d\d-\d\d([T ]\d\d:\d\d(:\d\d(\.\d+)?)?)?|\d?\d:\d\d(:\d\d(\.\d+)?)?|\b1\d{9}(\d{3}|\.\d+)?\b"
    r"|[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}|(?<![0-9a-z])(?=\d*[a-f])[0-9a-f]{8,}\b"
    r"|\b(Mon|Tues|Wednes|Thurs|Fri|Satur|Sun)day\b|(\d\d? [A-Z][a-z]{2,8}|[A-Z][a-z]{2,8} \d\d?,) 20\d\d"
)


class _Request(NamedTuple):
    system: str
    tools: dict[str, ToolSpec]
    messages: list[ModelMessage]


def _requests(exchanges: Sequence[Exchange]) -> list[_Request]:
    """Each whole, with what it did not store again."""
    whole: list[_Request] = []
    for one in exchanges:
        base = _Request("", {}, []) if one.follows is None else whole[one.follows]
        before = [] if one.follows is None else [*base.messages, *exchanges[one.follows].reply]
        sent = list(one.sent)
        if one.kept_text:
            sent[0] = replace(sent[0], text=(before[one.kept].text or "")[: one.kept_text] + (sent[0].text or ""))
        tools = base.tools if one.tools is None else {tool.name: tool for tool in one.tools}
        whole.append(_Request(base.system if one.system is None else one.system, tools, before[: one.kept] + sent))
    return whole


def differences_from(earlier: Earlier, attempt: Attempt) -> tuple[Difference, ...]:
    departure = attempt.departure
    assert departure
    if why := earlier.withheld.get(departure.key):
        return (Difference(why),)
    if not earlier.replies:
        return (Difference("the baseline has no replies to give; promote a new full run"),)
    used = sum(reply.key == departure.key and reply.replayed for reply in attempt.replies)
    if unused := [reply for reply in earlier.replies if reply.key == departure.key][used:]:
        is_intact = body_of(unused[0]) is not None
        return (Difference("the baseline's reply took longer than the client now waits" if is_intact else _NOT_KEPT),)
    if departure.exchange is None:
        return (Difference("what the agent said to the simulated user"),)
    if departure.exchange >= min(len(earlier.exchanges), len(attempt.exchanges)):
        return (Difference("a call that the baseline's trial did not make"),)
    new = _requests(attempt.exchanges[: departure.exchange + 1])[-1]
    # Calls that run side by side may begin in any order, so it is held against the one that is most like it.
    unanswered = _requests(earlier.exchanges)[departure.exchange : departure.exchange + 4]
    old = max(unanswered, key=lambda one: (len(one.messages) == len(new.messages), one.system == new.system))
    found = [*_in_prompt(old, new), *_in_settings(earlier, attempt, departure)]
    lacks_some = len(earlier.replies) < sum(not one.stop.startswith("HTTP") for one in earlier.exchanges)
    return tuple(found[:_MOST_PARTS]) or (Difference(_NOT_KEPT if lacks_some else "a detail of the request"),)


def _in_prompt(old: _Request, new: _Request) -> Iterator[Difference]:
    yield from _in_text("the system prompt", old.system, new.system)
    for name in old.tools | new.tools:
        before, after = old.tools.get(name), new.tools.get(name)
        if before and after:
            yield from _in_text(f"the description of {name}", before.description, after.description)
            yield from _in_text(f"the parameters of {name}", as_text(before.schema), as_text(after.schema))
        else:
            yield Difference("the tools on offer", (f"- {name}" if before else f"+ {name}",))
    if old.tools.keys() == new.tools.keys() and list(old.tools) != list(new.tools):
        yield from _in_text("the order of the tools", ", ".join(old.tools), ", ".join(new.tools))
    tools = {call.id: call.name for message in new.messages for call in message.calls}
    was, now = ([message.answers for message in one.messages if message.answers] for one in (old, new))
    if was != now and sorted(was) == sorted(now):
        orders = (", ".join(tools.get(call, "a tool") for call in calls) for calls in (was, now))
        yield next(_in_text("the order of the results", *orders), Difference("the order of the results"))
        return
    for one, other in zip_longest(old.messages, new.messages):
        if found := list(_in_text(_name_of(other or one, tools), _text_of(one), _text_of(other))):
            yield from found
            return


def _name_of(message: ModelMessage, tools: dict[str, str]) -> str:
    if message.role == "tool":
        return f"the result of {message.tool or tools.get(message.answers, 'a tool')}"
    return {"user": "the user's message", "assistant": "an earlier reply", "system": "a system message"}[message.role]


def _text_of(message: ModelMessage | None) -> str:
    if message is None:
        return ""
    calls = (f"{call.name}({as_text(call.arguments)})" for call in message.calls)
    return "\n".join(filter(None, (message.text, *calls, *message.media)))


def _in_settings(earlier: Earlier, attempt: Attempt, departure: Departure) -> Iterator[Difference]:
    served = {reply.key for reply in attempt.replies if reply.replayed}
    new = departure.settings
    unused = [reply.settings for reply in earlier.replies if reply.key not in served]
    old: dict[str, Any] = max(unused, key=lambda one: sum(one.get(key) == new[key] for key in new), default=new)
    for name in old | new:
        before, after = (as_text(one[name]) if name in one else "" for one in (old, new))
        yield from _in_text(f"the setting {name}", before, after)


def _lines(text: str) -> list[str]:
    """Data gets a line for each field."""
    if text[:1] in ("{", "[") and (data := json_in(text)) is not UNSET:
        return [line.strip().rstrip(",") for line in msgspec.json.format(encode(data)).decode().splitlines()]
    return text.split("\n") if text else []


def _in_text(part: str, before: str, after: str) -> Iterator[Difference]:
    before, after = redaction.hide(before), redaction.hide(after)  # before a line is cut, and half a secret left
    if before == after:
        return
    old, new = _lines(before), _lines(after)
    if old == new:  # only the layout of its data differs
        old, new = [before], [after]
    edits = [edit for edit in SequenceMatcher(None, old, new).get_opcodes() if edit[0] != "equal"]
    lines: list[str] = []
    for _, old_start, old_end, new_start, new_end in edits[:_MOST_LINES]:
        gone, come = old[old_start:old_end], new[new_start:new_end]
        # A long line is shown from just before its first difference.
        start = max(len(shared_start(gone[0], come[0])) - _WIDTH // 3, 0) if gone and come else 0
        lines += (f"- {_part_of(line, 0 if index else start)}" for index, line in enumerate(gone[: _MOST_LINES // 2]))
        lines += (f"+ {_part_of(line, 0 if index else start)}" for index, line in enumerate(come[: _MOST_LINES // 2]))
    varies = _VOLATILE.sub("", before) == _VOLATILE.sub("", after)
    yield Difference(part, tuple(lines[:_MOST_LINES]), edits[0][3] + 1 if len(new) > 1 else 0, varies)


def _part_of(line: str, start: int) -> str:
    return f"{'…' if start else ''}{line[start : start + _WIDTH]}{'…' if len(line) > start + _WIDTH else ''}"
