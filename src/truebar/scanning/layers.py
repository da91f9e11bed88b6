"""What is known of the agent's two layers: the tools that its model calls, and the calls that those make."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from itertools import pairwise

from truebar.grading.calls import changed_arguments
from truebar.scanning.declared import declared_tools
from truebar.scanning.sources import Sources
from truebar.scanning.tool_names import PrefixedTools
from truebar.types import Attempt, Call, ToolRequest
from truebar.usercode.loading import LoadedSuite


class Layers:
    """It learns from the attempts of a run, and else from the agent's code and from the logs.

    `callers` has, for each lower call, the tools that made it. It is `outside` if the agent's code made it in none.
    `changed` has the arguments that a tool passed on with another value, and `refusals` the errors that a tool gave
    without calling anything. `logged` are the names that the logs were seen to have.
    """

    def __init__(self, suite: LoadedSuite, tools: PrefixedTools) -> None:
        self._suite, self._tools = suite, tools
        self._offered: set[str] = set()
        self.callers: dict[str, set[str]] = defaultdict(set)
        self.outside: set[str] = set()
        self.changed: dict[tuple[str, str], set[str]] = defaultdict(set)
        self.refusals: set[tuple[str, str]] = set()
        self.logged: set[str] = set()
        self._made: dict[str, set[frozenset[str]]] = defaultdict(set)  # by each call of a tool that took effect

    @cached_property
    def offered(self) -> set[str]:
        """For after the last `add`."""
        return self._offered or set(map(self._tools.name_of, declared_tools(self._suite.agent_code())))

    def replaces_something(self, name: str) -> bool:
        """Whether it is a route, a host or a function, and not a tool that is known by its name."""
        if stand_in := self._suite.tools.get(name):
            return bool(stand_in.replaces)
        return name in self._suite.config.entries and any(sign in name for sign in " :.")

    def is_below(self, name: str) -> bool:
        """Whether the model cannot call it."""
        was_made_below = bool(self._offered) and (name in self.callers or name in self.outside)
        return (self.replaces_something(name) or was_made_below) and name not in self.offered

    def always_makes(self, tool: str, name: str) -> bool:
        return all(name in made for made in self._made.get(tool, ()))

    @staticmethod
    def of_the_model(attempt: Attempt) -> list[str]:
        """The names of the calls that the model asked for."""
        return [request.name for request in _requests(attempt)]

    def add(self, attempt: Attempt) -> None:
        if attempt.imported or not attempt.exchanges:
            return
        asked, calls = set(self.of_the_model(attempt)), attempt.calls or ()
        offered = {tool.name for exchange in attempt.exchanges for tool in exchange.tools or ()}
        self._offered.update(map(self._tools.name_of, offered))
        self._add_changes_under_one_name(attempt)
        made: dict[int, set[str]] = defaultdict(set)
        for place, call in enumerate(calls):
            if call.from_traffic or (call.tool in asked and call.within is None):
                continue
            doers = _doers(call, calls[:place], calls, asked)
            if not doers:
                self.outside.add(call.tool)
            for doer in doers:
                made[id(doer)].add(call.tool)
                self._add_caller(doer, call)
        for call in (call for call in calls if call.tool in asked):
            if call.took_effect:
                self._made[self._tools.name_of(call.tool)].add(frozenset(made[id(call)]))
            elif call.error and not made[id(call)]:
                self.refusals.add((self._tools.name_of(call.tool), call.error))

    def _add_changes_under_one_name(self, attempt: Attempt) -> None:
        """A route's stand-in may have the name of the tool that calls it, and still get other values."""
        requests = list(_requests(attempt))
        for call in (one for one in attempt.calls or () if not one.from_traffic and self.replaces_something(one.tool)):
            own = [one for one in requests if one.name == call.tool and isinstance(one.arguments, dict)]
            if own and not call.within:
                changes = (changed_arguments(Call(one.name, one.arguments, None), call) for one in own)
                self.changed[call.tool, call.tool] |= min(changes, key=len)

    def _add_caller(self, doer: Call, call: Call) -> None:
        if (tool := self._tools.name_of(doer.tool)) != call.tool:
            self.callers[call.tool].add(tool)
            self.changed[tool, call.tool] |= changed_arguments(doer, call)

    def look_for(self, names: Iterable[str], sources: Sources) -> None:
        """Reads only as far as it must, and only the files that have one of the names in their text."""
        wanted = set(names)
        for one in sources.mentioning(wanted) if wanted else ():
            calls = (self._tools.as_in_the_suite(one.attempt).calls or ()) if one.attempt else ()
            offered = set(map(self._tools.name_of, _names_in(one.offered)))
            for doer, call in () if self._offered else pairwise(calls):
                # With no run to say so, a call that repeats a tool's arguments is taken for that tool's doing.
                is_alike = len(call.args or ()) > 1 and doer.args == call.args
                if is_alike and call.tool in wanted - offered and doer.tool in self.offered:
                    self._add_caller(doer, call)
            self.logged |= wanted & {*offered, *(call.tool for call in calls)}
            wanted -= self.logged
            if not wanted:
                return


def _requests(attempt: Attempt) -> Iterator[ToolRequest]:
    return (call for exchange in attempt.exchanges for message in exchange.reply for call in message.calls)


def _doers(call: Call, earlier: Sequence[Call], calls: Sequence[Call], asked: set[str]) -> list[Call]:
    if call.within is not None:
        return [one for one in calls if one.number in call.within]
    # A stand-in made it, or the run is from before doers were stored.
    return [one for one in earlier if one.tool in asked][-1:]


def _names_in(offered: object) -> Iterator[str]:
    for tool in offered if isinstance(offered, list) else ():
        described = tool.get("function", tool) if isinstance(tool, dict) else None
        if isinstance(described, dict) and isinstance(name := described.get("name"), str):
            yield name
