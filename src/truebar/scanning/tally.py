"""Counting a scan's transcripts as they come, in flat memory, and keeping some of them to read."""

from collections import Counter
from collections.abc import Callable, Iterable

from truebar.gate.tally import general_cause, leading_finding
from truebar.scanning.coverage import Behaviour
from truebar.types import CauseKind, Gap, Grade, Hit, ScanCause

_MOST_GROUPS = 1000
_KEPT: dict[CauseKind, int] = {"never_ship": 1000, "failure": 50, "error": 20}
_EXAMPLES, _MOST_KEPT = 3, 10_000


class ScanTally:
    def __init__(self, keep: Callable[[Hit], None]) -> None:
        self.transcripts = self.passed = self.never_ship = self.unchecked = self.judged = 0
        self.verdicts: Counter[tuple[str, bool]] = Counter()
        self._causes: dict[tuple[CauseKind, str], ScanCause] = {}
        self._gaps: dict[Behaviour, Gap] = {}
        self._keep, self._kept = keep, 0

    def add(self, hit: Hit, gaps: Iterable[Behaviour], is_example: bool = False) -> None:
        grade = hit.trial.grade
        self.transcripts += 1
        self.passed += grade.status == "passed"
        self.never_ship += bool(grade.never)
        self.unchecked += bool(grade.errors)
        if grade.verdicts:
            self.judged += 1
            self.verdicts.update(grade.verdicts.items())
        is_wanted = grade.status != "passed" and self._add_to_cause(hit, grade)
        for gap in gaps:
            is_wanted = self._add_to_gap(hit, gap) or is_wanted
        if is_wanted or is_example:
            self._kept += 1
            self._keep(hit)

    def _add_to_cause(self, hit: Hit, grade: Grade) -> bool:
        kind: CauseKind = "never_ship" if grade.never else "error" if grade.status == "errored" else "failure"
        first = leading_finding(grade)
        title = first.cause or general_cause(first)
        if (kind, title) not in self._causes and len(self._causes) >= _MOST_GROUPS:
            title = "Other causes"
        cause = self._causes.setdefault((kind, title), ScanCause(title, kind, 0, [], []))
        cause.trials += 1
        if is_wanted := len(cause.hits) < _KEPT[kind] and (self._kept < _MOST_KEPT or not cause.hits):
            cause.hits.append(hit.number)
            cause.cases.append(hit.where)
        return is_wanted

    def _add_to_gap(self, hit: Hit, behaviour: Behaviour) -> bool:
        if (gap := self._gaps.get(behaviour)) is None:
            if len(self._gaps) >= _MOST_GROUPS and behaviour[0] != "tool":
                return False
            gap = self._gaps[behaviour] = Gap(*behaviour, 0, [])
        gap.transcripts += 1
        if is_wanted := len(gap.hits) < _EXAMPLES and self._kept < _MOST_KEPT:
            gap.hits.append(hit.number)
        return is_wanted

    def causes(self) -> list[ScanCause]:
        return sorted(self._causes.values(), key=lambda cause: (-cause.trials, cause.title))

    def gaps(self) -> list[Gap]:
        return sorted(self._gaps.values(), key=lambda gap: (-gap.transcripts, gap.name))

    def criteria(self) -> dict[str, tuple[int, int]]:
        names = dict.fromkeys(name for name, _ in self.verdicts)
        return {
            name: (self.verdicts[name, True], self.verdicts[name, True] + self.verdicts[name, False]) for name in names
        }
