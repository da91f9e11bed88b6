"""The guards that hold only in some cases. A scan does not apply them, so it says what they might have caught."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator

from truebar.suite.vocabulary import split_call
from truebar.types import Case, Hit
from truebar.wording import at_most, count, some

_EXAMPLES, _MOST_LISTED = 3, 8


class LeftOutGuards:
    """`banned_outright` are the tools that some case bans whatever their arguments."""

    def __init__(self, cases: Iterable[Case], general: Case) -> None:
        self._cases: list[str] = []
        self._banned_by: dict[str, dict[str, None]] = defaultdict(dict)
        self.banned_outright: dict[str, dict[str, None]] = defaultdict(dict)
        self._transcripts: Counter[str] = Counter()
        self._examples: dict[str, list[int]] = defaultdict(list)
        for case in cases:
            guards = [never for never in case.never if never not in general.never]
            if guards or (case.never_fail and not general.never_fail):
                self._cases.append(case.id)
            bans = [call for never in guards for call in never.calls]
            bans += (
                call for one in case.expect if case.never_fail and one not in general.expect for call in one.forbidden
            )
            for tool, arguments in map(split_call, () if case.holdout else bans):
                self._banned_by[tool][case.id] = None
                if not arguments:
                    self.banned_outright[tool][case.id] = None

    def add(self, hit: Hit) -> bool:
        """Whether it is wanted as an example."""
        is_wanted = False
        if self._banned_by:
            for tool in {call.tool for call in hit.trial.attempt.calls or () if call.tool in self._banned_by}:
                self._transcripts[tool] += 1
                if self._transcripts[tool] <= _EXAMPLES:
                    self._examples[tool].append(hit.number)
                    is_wanted = True
        return is_wanted

    def notes(self, scan_id: str) -> Iterator[str]:
        if self._cases:
            yield (
                f"The guards of {count(len(self._cases), 'case')} ({some(self._cases, _MOST_LISTED)}) were left out, "
                "since a transcript belongs to no case. A scan applies a guard that is in a rule with no `where`."
            )
        tools = sorted(
            self._transcripts, key=lambda one: (one not in self.banned_outright, -self._transcripts[one], one)
        )
        yield from at_most([self._called(tool, scan_id.rpartition("-")[2]) for tool in tools], _MOST_LISTED)

    def _called(self, tool: str, scan: str) -> str:
        cases = self.banned_outright.get(tool) or self._banned_by[tool]
        bans = f"the case {some(cases)} bans" if len(cases) == 1 else f"the cases {some(cases)} ban"
        bans += "" if tool in self.banned_outright else " with some arguments"
        examples = ", ".join(f"{scan}/{number}" for number in self._examples[tool])
        called = count(self._transcripts[tool], "transcript")
        return f"{tool}, which {bans}, was called in {called}, as in {examples}."
