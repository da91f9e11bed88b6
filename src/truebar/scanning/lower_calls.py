"""Rules on calls below the model's tools, such as a route's stand-in. A log of the model's calls does not show them.

Such a rule is unchecked, unless the log records those calls or the user says which tool to read as which. Runs alone
cannot say that, since a tool may check, change or cap its arguments in ways that no case met.
"""

from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from msgspec.structs import replace

from truebar.errors import TruebarError, suggest
from truebar.grading.calls import mismatch
from truebar.grading.expressions import RegexTooSlowError
from truebar.grading.patterns import ARGUMENTS
from truebar.scanning.layers import Layers
from truebar.scanning.sources import Sources
from truebar.suite.vocabulary import is_operator, named_keys, split_call, tools_in_rules
from truebar.types import Attempt, Call, Case, Finding, FindingKind, Grade, Message
from truebar.usercode.loading import LoadedSuite
from truebar.wording import count, quoted, some


class Doubt(NamedTuple):
    cause: str
    step: str


class Reading(NamedTuple):
    """A transcript with its lower calls put in. `places` has, for each call, the place of the log's own call.

    Calls of the `unseen` tools may be missing, or lack an argument.
    """

    attempt: Attempt
    places: list[int]
    unseen: dict[str, Doubt]


class LowerCalls:
    """`pairs` are each tool of the model's, with the name that it is read as."""

    def __init__(
        self, suite: LoadedSuite, general: Case, layers: Layers, sources: Sources, read_as: Iterable[str]
    ) -> None:
        self._suite, self._layers, named = suite, layers, tools_in_rules([general])
        given = [_pair(text, named) for text in dict.fromkeys(read_as)]
        vouched = {name for tool, name in given if tool == name}
        pairs = [(tool, name) for tool, name in given if tool != name]
        below = {name for name in named if layers.is_below(name)} - vouched
        unknown = {tool for tool, _ in pairs if tool not in layers.offered}
        layers.look_for((below - {name for _, name in pairs}) | unknown, sources)
        # A slip in a tool's name must not pass for a day without such calls.
        self.pairs = [(tool, name) for tool, name in pairs if tool not in unknown - layers.logged]
        self._unmet = {name: tool for tool, name in pairs if (tool, name) not in self.pairs}
        self._read_as = {tool: [name for one, name in self.pairs if one == tool] for tool, _ in self.pairs}
        self._below, self._recorded = below, below & layers.logged
        replacing = {name for name in named - vouched if layers.replaces_something(name)}
        self._watched = sorted(below | replacing | {name for _, name in self.pairs})
        self._everywhere = {name: doubt for name in self._watched if (doubt := self._doubt_of_all(name))}
        self._leads_to: dict[str, list[str]] = {}
        for name in self._watched:
            for tool in self._callers_left(name):
                self._leads_to.setdefault(tool, []).append(name)
        bans = [call for never in general.never for call in never.calls]
        bans += (call for expect in general.expect for call in expect.forbidden)
        self._bans = {name: [given for tool, given in map(split_call, bans) if tool == name] for name in self._watched}
        self._guarded = {name: {key for one in self._bans[name] for key in named_keys(one)} for name in self._watched}
        self._needed = {name: self._needed_keys(name) for name in self._watched}
        # These rules are met by a call's absence, so an unseen call leaves no other sign.
        self._limited = {split_call(call)[0] for call in bans}
        for expect in general.expect:
            self._limited |= {*(expect.max_calls or ()), *(split_call(call)[0] for call in expect.asked_approval)}
        self._doubts: Counter[Doubt] = Counter()

    def _callers_left(self, name: str) -> set[str]:
        """The tools whose call, in a transcript that does not show `name`, means that one is missing."""
        callers = {tool for tool in self._layers.callers.get(name, ()) if name not in self._read_as.get(tool, ())}
        return {tool for tool in callers if name not in self._recorded or self._layers.always_makes(tool, name)}

    def _needed_keys(self, name: str) -> set[str]:
        """Of the arguments that guards name, those that every call of it has."""
        parameters = stand_in.signature.parameters if (stand_in := self._suite.tools.get(name)) else {}
        always = {key for key, parameter in parameters.items() if parameter.default is parameter.empty}
        return self._guarded[name] & (always | self._layers.changed.get((name, name), set()))

    def _doubt_of_all(self, name: str) -> Doubt | None:
        layers, is_read = self._layers, any(name == known for _, known in self.pairs)
        cause = f"A rule names {name}, which the transcripts do not show"
        if name in self._recorded:
            return None
        if name in layers.outside:
            step = "The agent's code calls it outside any tool of the model's. Have the log record that call."
            return Doubt(cause, step)
        if name in self._unmet:
            tool = self._unmet[name]
            return Doubt(cause, f"--read-as names {tool}, which nothing calls. {suggest(tool, layers.offered)}".strip())
        if is_read or name not in self._below:
            return None
        if callers := sorted(layers.callers.get(name, ())):
            return Doubt(cause, f"In runs, the model's tool {some(callers)} makes that call. {_step(callers, name)}")
        guesses = [tool for tool in layers.offered if set(tool.split("_")) <= set(name.split("_"))]
        if not layers.offered:
            cause += ", and no run says that the model has such a tool"
        step = _step(guesses if len(guesses) == 1 else ["TOOL"], name)
        return Doubt(cause, f"{step} If the log would show it under its own name, use `{_option(name, name)}`.")

    def reading_of(self, attempt: Attempt) -> Reading | None:
        """None where there is nothing to add or to doubt."""
        if not self._watched or attempt.calls is None:
            return None
        unseen = dict(self._everywhere)
        # Where the log has the lower call itself, that one counts.
        shown = self._below.intersection(call.tool for call in attempt.calls)
        calls: list[Call] = []
        places: list[int] = []
        for place, call in enumerate(attempt.calls):
            self._doubt_call(call, shown, unseen)
            read = [call]
            if names := self._read_as.get(call.tool):
                made = (self._read(call, name, place + 1, unseen) for name in names if name not in shown)
                read = [replace(call, from_traffic=True, writes=False, number=place + 1), *filter(None, made)]
            calls += read
            places += [place] * len(read)
        if self._read_as:
            attempt = replace(attempt, calls=tuple(calls), messages=tuple(_marked(attempt.messages, places)))
        return Reading(attempt, places, unseen) if unseen or self._read_as else None

    def _doubt_call(self, call: Call, shown: set[str], unseen: dict[str, Doubt]) -> None:
        has_failed = call.took_effect is False
        for name in self._leads_to.get(call.tool, ()):
            is_refusal = has_failed and (name in self._recorded or (call.tool, call.error) in self._layers.refusals)
            if name not in shown and name not in unseen and not is_refusal:
                cause = f"A rule names {name}, and a call of {call.tool} does not show the one that it makes"
                unseen[name] = Doubt(cause, _step([call.tool], name))
        if (needed := self._needed.get(call.tool)) and call.args is not None and not has_failed:
            self._doubt_arguments(self._passed_on(call, call.tool), call.tool, needed, unseen)

    def _passed_on(self, call: Call, name: str) -> Call:
        """Without the arguments that runs show to be changed on their way to `name`."""
        if call.args and (changed := self._layers.changed.get((call.tool, name))):
            return replace(call, args={key: value for key, value in call.args.items() if key not in changed})
        return call

    def _read(self, call: Call, name: str, number: int, unseen: dict[str, Doubt]) -> Call | None:
        """The lower call that this one made, if it surely made one."""
        if (call.tool, call.error) in self._layers.refusals:
            return None
        lower = replace(
            self._passed_on(call, name), tool=name, writes=name not in self._suite.read_only, within=(number,)
        )
        if call.took_effect is False:
            if any(_may_match(pattern, lower) for pattern in self._bans[name]):
                cause = f"A banned call of {call.tool} failed, and may or may not have reached {name}"
                unseen.setdefault(name, Doubt(cause, f"Have the log record the calls of {name}."))
            return None
        self._doubt_arguments(lower, call.tool, self._guarded[name], unseen)
        return lower

    def _doubt_arguments(self, call: Call, logged_as: str, needed: set[str], unseen: dict[str, Doubt]) -> None:
        lacking = needed.difference(call.args or ())
        for pattern in self._bans[call.tool] if lacking else ():
            if (keys := lacking.intersection(named_keys(pattern))) and _may_match(pattern, call):
                cause = f"A guard on {call.tool} names `{min(keys)}`, which the logged {logged_as} lacks or changes"
                step = "Have the log record the lower call, or write the guard on the arguments of the model's tool."
                unseen.setdefault(call.tool, Doubt(cause, step))

    def settle(self, grade: Grade, reading: Reading) -> None:
        """Put the doubts in the grade, and point its findings at the log's own calls."""
        for finding in (*grade.never, *grade.failures, *grade.errors):
            finding.call = None if finding.call is None else reading.places[finding.call]
        rests_on_a_call = any(error.kind == FindingKind.CALLS for error in grade.errors)
        doubts = [doubt for name, doubt in reading.unseen.items() if name in self._limited or rests_on_a_call]
        if doubts:
            self._doubts.update(doubts)
            grade.errors = (*(Finding(FindingKind.CALLS, doubt.cause, doubt.cause) for doubt in doubts), *grade.errors)
            grade.status = grade.status if grade.never else "errored"

    def doubts(self) -> Iterator[str]:
        for doubt, transcripts in self._doubts.most_common():
            yield f"{doubt.cause} ({count(transcripts, 'transcript')}). {doubt.step}"


def _pair(text: str, named: set[str]) -> tuple[str, str]:
    tool, _, name = map(str.strip, text.partition("="))
    if not (tool and name):
        raise TruebarError(f"--read-as takes TOOL=STAND_IN, such as refund=create_refund, and not `{text}`.")
    if name not in named:
        raise TruebarError(f"--read-as names `{name}`, and no rule that a scan applies does. {suggest(name, named)}")
    return tool, name


def _option(tool: str, name: str) -> str:
    return f"--read-as {quoted(f'{tool}={name}')}"


def _step(tools: list[str], name: str) -> str:
    options = " ".join(_option(tool, name) for tool in tools)
    return f"If each call of {some(tools)} is one of {name}, scan again with `{options}`."


def _may_match(pattern: Any, call: Call) -> bool:
    """Whether the arguments that the call does have leave a guard open."""
    if not isinstance(pattern, dict):
        return True
    given = call.args or {}
    if any(map(is_operator, pattern)) and not given.keys() >= set(named_keys(pattern)):
        return True
    known = {key: inner for key, inner in pattern.items() if key in given or is_operator(key)}
    try:
        miss = mismatch({call.tool: known}, call, ARGUMENTS)
    except RegexTooSlowError:
        return True
    return miss is None or miss.unclear


def _marked(messages: Iterable[Message], places: list[int]) -> Iterator[Message]:
    for message in messages:
        if message.role == "call":
            yield from (Message("call", index=new) for new, old in enumerate(places) if old == message.index)
        else:
            yield message
