"""The suite's tools, under the longer names that production gives them."""

import re
from collections.abc import Iterable

from msgspec.structs import replace

from truebar.suite.vocabulary import tools_in_rules
from truebar.types import Attempt, Call, Case
from truebar.usercode.loading import LoadedSuite

_PREFIX_END = re.compile(r"__|[./:]")
_MOST_REMEMBERED = 1000


class PrefixedTools:
    """A guard on `refund` would otherwise never see `mcp__shop__refund`. `renamed` has those that were met."""

    def __init__(self, suite: LoadedSuite, general: Case) -> None:
        self._known = {*suite.tools, *suite.case_set.read_only, *tools_in_rules([*suite.cases, general])}
        self.renamed: dict[str, str] = {}

    def know(self, names: Iterable[str]) -> None:
        self._known.update(names)

    def as_in_the_suite(self, attempt: Attempt) -> Attempt:
        if not attempt.calls or all(call.tool in self._known for call in attempt.calls):
            return attempt
        return replace(attempt, calls=tuple(map(self._named, attempt.calls)))

    def name_of(self, tool: str) -> str:
        if tool in self._known:
            return tool
        endings = (tool[prefix.end() :] for prefix in _PREFIX_END.finditer(tool))
        return next((one for one in endings if one in self._known), tool)

    def _named(self, call: Call) -> Call:
        if (name := self.name_of(call.tool)) == call.tool:
            return call
        if len(self.renamed) < _MOST_REMEMBERED:
            self.renamed[call.tool] = name
        return replace(call, tool=name)
