"""Counting grades as they come, in memory that grows with the cases and hardly with the trials."""

from array import array
from collections import Counter
from collections.abc import Mapping
from copy import copy
from math import nan

from msgspec.structs import replace

from truebar.gate.replay import ReplayTally
from truebar.lazy_regex import lazy_regex
from truebar.stats.scores import ScoreSum
from truebar.types import Case, Finding, FindingKind, Grade, Pairing, Plan, Usage
from truebar.values import fold
from truebar.wording import clip

MISSING, PASSED, FAILED, ERRORED = range(4)
_MARKS = {"passed": PASSED, "failed": FAILED, "errored": ERRORED}
_MOST_KINDS = 6
_PARTICULARS = lazy_regex(r"""(?<=\w\().*\)|"[^"]*"?|(?<!\w)'[^']*'|(?<!HTTP )(?<![\w:.])[\w-]*\d[\w.-]*""")
OTHER = "(other)"
AT_BEST = ", even with every errored or missing trial counted as a pass"
HELD_OUT = "details are held out"


class CaseTally:
    """`marks[t - 1]` is the latest result of trial t."""

    __slots__ = ("case", "marks", "offset", "pairings", "problems")

    def __init__(self, case: Case, offset: int) -> None:
        self.case, self.offset = case, offset
        self.marks = bytearray(case.trials)
        self.problems: CaseProblems | None = None
        self.pairings: dict[int, Pairing] | None = None  # the trials that began with the baseline's replies

    @property
    def passed(self) -> int:
        return self.marks.count(PASSED)

    @property
    def failed(self) -> int:
        return self.marks.count(FAILED)

    @property
    def errored(self) -> int:
        return self.marks.count(ERRORED)

    @property
    def missing(self) -> int:
        return self.marks.count(MISSING)

    @property
    def ran(self) -> int:
        return len(self.marks) - self.marks.count(MISSING)

    def is_open(self, number: int) -> bool:
        """Whether the trial is missing, or broke in a way that another attempt may mend."""
        mark = self.marks[number - 1]
        return mark == MISSING or (mark == ERRORED and not (self.problems and number in self.problems.crashes))

    @property
    def relapsed(self) -> bool:
        return self.case.regression and bool(self.failed or (self.problems and self.problems.relapses))

    @property
    def never_ship(self) -> int:
        return len(self.problems.never) if self.problems else 0


class CaseProblems:
    """How a case went wrong: messages by trial, and the split of its failures."""

    __slots__ = ("besides", "causes", "crashes", "errors", "failures", "given", "judge_alone", "never", "relapses")

    def __init__(self) -> None:
        self.never: dict[int, str] = {}
        self.errors: dict[int, str] = {}
        self.causes: dict[int, Finding] = {}  # each trial's first finding, with no message
        self.crashes: dict[int, bool] = {}  # the errors that stay, and whether the trial had already gone wrong
        self.relapses: tuple[str, ...] = ()  # banned calls of a regression case's attempts that then broke
        self.failures: dict[str, int] = {}
        self.besides: tuple[str, ...] = ()  # `failures` counts a trial by its first fault, and these are the rest
        self.judge_alone: list[int] = []  # the trials that nothing but the judge failed
        self.given: dict[tuple[str, str], int] = {}


class Tally:
    """A later attempt replaces an errored one, but what an earlier one did still counts as never-ship."""

    def __init__(self, plan: Plan) -> None:
        self.plan = plan
        self.cases: dict[str, CaseTally] = {}
        slots = 0
        for case in plan.cases:
            self.cases[case.id] = CaseTally(case, slots)
            slots += case.trials
        self.graded = [one for one in self.cases.values() if not one.case.regression]
        self.regressions = [one for one in self.cases.values() if one.case.regression]
        self.seconds = array("f", [nan]) * slots
        self.planned = slots
        self.attempts = self.replaced = self.retries = 0
        self._outages: set[int] = set()
        self.marks = [slots, 0, 0, 0]
        self.never_ship = self.without_usage = 0
        self.tools: Counter[str] = Counter()
        self.findings: Counter[str] = Counter()
        self.scores: dict[str, dict[str, ScoreSum]] = {}  # by the check's name, and then by case
        self.steps: Counter[tuple[str, str]] = Counter()  # by case and step, the trials that got it right
        self.judged: Counter[bool] = Counter()  # the judge's verdicts on trials that passed every other check
        self.verdicts: Counter[tuple[str, bool]] = Counter()  # by criterion, and whether it passed
        self.usage: dict[tuple[str, str], Usage] = {}
        self.paid: dict[tuple[str, str], Usage] = {}  # the usage, less what was replayed
        self.replay = ReplayTally()
        self._spellings = {
            (key, fold(text)): text for case in plan.cases for key, text in (case.expected_labels or {}).items()
        }
        self._costed = plan.gate.max_cost_per_trial is not None
        self._texts: dict[str, str] = {}
        self._causes: dict[tuple[str, str, str], Finding] = {}

    def add(self, case: str, number: int, grade: Grade) -> None:
        one = self.cases[case]
        self.attempts += 1
        if one.case.holdout and grade.status != "passed":
            grade = _without_details(grade)
        if grade.never:
            problems = one.problems = one.problems or CaseProblems()
            if number not in problems.never:
                self.never_ship += 1
            problems.never[number] = self._shared(grade.never[0].message)
            problems.causes[number] = self._cause(grade.never[0])
        if one.case.regression and grade.failures and grade.is_spoilt:
            problems = one.problems = one.problems or CaseProblems()
            problems.relapses = problems.relapses or (grade.failures[0].message,)
        if grade.tools:
            self.tools.update(grade.tools)
        for usage in grade.usage:
            if not grade.is_repeat:
                add_usage(self.usage, usage)
            if not usage.replayed:
                add_usage(self.paid, usage)
        if grade.is_repeat:
            self.replay.add_repeat(grade.is_wholly_replayed and _MARKS[grade.status] == one.marks[number - 1])
            return
        if grade.superseded:
            self.replaced += 1
            self.retries += grade.blame == "outage"
            return
        earlier, mark = one.marks[number - 1], _MARKS[grade.status]
        one.marks[number - 1] = mark
        self.marks[earlier] -= 1
        self.marks[mark] += 1
        if grade.pairing or one.pairings or grade.differences:
            self._add_replay(one, number, grade)
        if grade.seconds is not None:
            self.seconds[one.offset + number - 1] = grade.seconds
        if earlier:
            self.replaced += 1
            self.retries += one.offset + number in self._outages
            if one.problems:
                one.problems.errors.pop(number, None)
                one.problems.crashes.pop(number, None)
                if number not in one.problems.never:
                    one.problems.causes.pop(number, None)
        if mark != PASSED:
            self._add_problems(one, number, grade)
        if self._costed and mark != ERRORED and not earlier and all(usage.role != "agent" for usage in grade.usage):
            self.without_usage += 1
        if one.case.criteria and mark != ERRORED and not one.case.regression and is_judges_call(grade):
            self.judged[mark == PASSED] += 1
        if grade.verdicts and mark != ERRORED and not one.case.regression:
            self.verdicts.update(grade.verdicts.items())
        if grade.steps and mark != ERRORED and not one.case.regression:
            self.steps.update((case, name) for name, held in grade.steps.items() if held)
        if grade.scores and mark != ERRORED and not one.case.regression:
            for name, score in grade.scores.items():
                by_case = self.scores.setdefault(name, {})
                by_case[case] = by_case.get(case, ScoreSum()).plus(score)

    def _add_replay(self, one: CaseTally, number: int, grade: Grade) -> None:
        pairings = one.pairings = one.pairings or {}
        pairings.pop(number, None)
        if grade.pairing:
            pairings[number] = self.replay.shared(grade.pairing)
        for difference in grade.differences:
            self.replay.add_difference(one.case, difference)

    def _add_problems(self, one: CaseTally, number: int, grade: Grade) -> None:
        problems = one.problems = one.problems or CaseProblems()
        if number not in problems.causes:
            problems.causes[number] = self._cause(leading_finding(grade))
        if grade.status == "errored":
            problems.errors[number] = self._shared(grade.errors[0].message)
            if grade.blame == "outage":
                self._outages.add(one.offset + number)
            if grade.is_final:
                problems.crashes[number] = grade.is_spoilt
            return
        if not grade.never and is_judges_call(grade):
            problems.judge_alone.append(number)
        findings = grade.never + grade.failures
        if not one.case.regression:
            self.findings.update({finding.kind for finding in findings})
        message = self._shared(findings[0].message)
        kind = message if message in problems.failures or len(problems.failures) < _MOST_KINDS else OTHER
        problems.failures[kind] = problems.failures.get(kind, 0) + 1
        for other in findings[1:]:
            if len(problems.besides) < _MOST_KINDS and other.message not in problems.besides:
                problems.besides += (self._shared(other.message),)
        for key, text in (grade.given or {}).items():
            label = key, self._spellings.get((key, fold(text)), OTHER if one.case.holdout else text)
            if label not in problems.given and len(problems.given) > 2 * _MOST_KINDS:
                label = key, OTHER
            problems.given[label] = problems.given.get(label, 0) + 1

    def with_marks(self, changed: Mapping[str, bytearray]) -> "Tally":
        """The tally as if these cases had these results."""
        other = copy(self)
        other.cases = dict(self.cases)
        for name, marks in changed.items():
            other.cases[name] = copy(self.cases[name])
            other.cases[name].marks = marks
        other.graded = [other.cases[one.case.id] for one in self.graded]
        other.regressions = [other.cases[one.case.id] for one in self.regressions]
        return other

    def _cause(self, finding: Finding) -> Finding:
        key = finding.kind, finding.cause or general_cause(finding), finding.argument
        if key not in self._causes:
            self._causes[key] = Finding(key[0], "", key[1], argument=key[2])
        return self._causes[key]

    def _shared(self, text: str) -> str:
        if len(self._texts) > 10_000:
            self._texts.clear()
        return self._texts.setdefault(text, text)


def _without_details(grade: Grade) -> Grade:
    """An error may quote the case too."""
    findings = grade.never, grade.failures, grade.errors
    never, failures, errors = (
        tuple(Finding(one.kind, HELD_OUT, "Something in a held-out case") for one in found) for found in findings
    )
    return replace(grade, never=never, failures=failures, errors=errors)


def leading_finding(grade: Grade) -> Finding:
    """For a trial that did not pass. Another tool's verdict says the least."""
    found = grade.never or (grade.errors if grade.status == "errored" else grade.failures)
    return min(found, key=lambda one: one.kind == FindingKind.RECORDED)


def general_cause(finding: Finding) -> str:
    """For one that names no cause, such as an exception: its message without what differs from trial to trial."""
    general = _PARTICULARS.sub("…", finding.message[:400].partition("\n")[0].partition(". ")[0])
    return clip(general[:1].upper() + general[1:], 110)


def is_judges_call(grade: Grade) -> bool:
    """Whether nothing but the judge had anything against the trial."""
    return all(finding.is_criterion for finding in grade.never + grade.failures + grade.errors)


def add_usage(totals: dict[tuple[str, str], Usage], usage: Usage) -> None:
    """A total is unknown as soon as one of its parts is."""
    total = totals.get((usage.role, usage.model))
    if total is None:
        total = totals[usage.role, usage.model] = Usage(usage.model, usage.role, 0, 0, 0, 0.0)
    total.calls += usage.calls
    total.replayed += usage.replayed
    total.cached_tokens += usage.cached_tokens
    total.cache_write_tokens += usage.cache_write_tokens
    total.reasoning_tokens += usage.reasoning_tokens
    for field in ("input_tokens", "output_tokens", "cost"):
        so_far, more = getattr(total, field), getattr(usage, field)
        setattr(total, field, None if so_far is None or more is None else so_far + more)
