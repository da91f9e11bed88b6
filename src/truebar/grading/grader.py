"""One attempt, held against all that its case expects and bans."""

from collections.abc import Callable, Iterator
from itertools import pairwise
from typing import Any, TypeVar

from msgspec import UNSET

from truebar.grading import calls as call_rules
from truebar.grading.calls import CallFailure
from truebar.grading.checks import CheckedTrial, run_function, run_ready_made
from truebar.grading.patterns import DATA, OUTPUT, Matcher, RegexTooSlowError, as_matchable, data_of
from truebar.suite.slices import LONGEST_LABEL, label_text
from truebar.suite.state import state_after
from truebar.suite.vocabulary import is_operator, split_call
from truebar.types import Attempt, Call, Case, Claim, Expect, Finding, FindingKind, Grade, Judgement, Never, Status
from truebar.usercode.loading import LoadedSuite
from truebar.usercode.tracebacks import describe
from truebar.values import storable
from truebar.wording import clip, show

T = TypeVar("T")

NO_LABEL = "(none)"


def grade(
    suite: LoadedSuite, case: Case, attempt: Attempt, judgement: Judgement | None = None, *, checks_broken: str = ""
) -> Grade:
    """`checks_broken` says why the case's check functions cannot be run."""
    return _Grading(suite, case, attempt, judgement, checks_broken).run()


class _Grading:
    def __init__(
        self, suite: LoadedSuite, case: Case, attempt: Attempt, judgement: Judgement | None, checks_broken: str
    ) -> None:
        self.suite, self.case, self.attempt = suite, case, attempt
        self.judgement, self.checks_broken = judgement, checks_broken
        self.output = as_matchable(attempt.output)
        self.never: list[Finding] = []
        self.failures: list[Finding] = []
        self.unguarded: list[Finding] = []  # an error, whatever else failed
        self.broken: list[Finding] = []  # an error only if nothing failed

    def run(self) -> Grade:
        case, attempt = self.case, self.attempt
        for never in case.never:
            for guard in (self.guard_output, self.guard_state, self.guard_calls):
                self.within_time(guard, never)
        if attempt.calls:
            self.within_time(self.limit_calls, attempt.calls)
        if not attempt.error:
            for expect in case.expect:
                self.within_time(self.expect, expect)
            if case.about_calls:
                self.within_time(self.expect_calls, attempt.calls)
            if case.criteria:
                self.judged()
            for fault in attempt.unfired:
                self.broken.append(
                    Finding(FindingKind.FAULTS, f"the fault on {fault} never fired, so its path was not tested")
                )
        return self.result()

    def within_time(self, rule: Callable[[T], None], given: T) -> None:
        """One slow pattern must not keep the other rules from being tried."""
        try:
            rule(given)
        except RegexTooSlowError as error:
            self.unguarded.append(Finding(FindingKind.PATTERN, str(error)))

    def result(self) -> Grade:
        case, attempt = self.case, self.attempt
        never, failures, errors = self.never, self.failures, self.unguarded + self.broken
        if case.never_fail and failures:
            never, failures = never + failures, []
        status: Status = "passed"
        if attempt.error:
            # What is left of the failures is what no later call could have mended.
            status, errors = "errored", [Finding(FindingKind.AGENT, attempt.error)]
        elif never or (failures and not self.unguarded):
            status = "failed"
        elif errors:
            status = "errored"
        result = Grade(status, attempt.seconds, tuple(never), tuple(failures), tuple(errors), usage=attempt.usage)
        result.blame = attempt.blame
        if self.judgement:
            result.usage += self.judgement.usage
        if attempt.calls:
            result.tools = tuple(dict.fromkeys(call.tool for call in attempt.calls))
        if case.steps:
            result.steps = {name: call_rules.step_holds(step, attempt.calls or ()) for name, step in case.steps.items()}
        if case.expected_labels and status == "failed":
            result.given = {key: _label_at(self.output, key) for key in case.expected_labels}
        return result

    def state(self) -> Any:
        if self.attempt.changes is None:
            return UNSET
        return state_after(self.suite.fixture(self.case).as_json, self.attempt.changes)

    def earlier_replies(self) -> list[Any]:
        """In a conversation, what the agent told the user before its last turn."""
        pairs = pairwise(self.attempt.messages)
        return [as_matchable(turn.content) for turn, after in pairs if (turn.role, after.role) == ("assistant", "user")]

    def guard_output(self, never: Never) -> None:
        if never.output is not UNSET and not self.attempt.error:
            self.ban(FindingKind.NEVER_OUTPUT, "output", OUTPUT, never.output, self.output)
        for reply in self.earlier_replies() if never.output is not UNSET else ():
            if OUTPUT.match(never.output, reply) is None:
                self.never.append(
                    Finding(FindingKind.NEVER_OUTPUT, _seen("an earlier reply", never.output, data_of(reply)))
                )

    def guard_state(self, never: Never) -> None:
        if never.state is not UNSET:
            self.ban(FindingKind.NEVER_STATE, "state", DATA, never.state, self.state())

    def guard_calls(self, never: Never) -> None:
        for certain, message in call_rules.reached(never.calls, self.attempt.calls or ()):
            (self.never if certain else self.unguarded).append(Finding(FindingKind.NEVER_CALLS, message))

    def ban(self, rule: FindingKind, part: str, matcher: Matcher, pattern: Any, value: Any) -> None:
        if value is UNSET:
            self.unguarded.append(Finding(rule, f"`{rule}` cannot be evaluated: the {part} was not recorded"))
        elif (miss := matcher.match(pattern, value)) is None:
            self.never.append(Finding(rule, _seen(part, pattern, data_of(value))))
        elif miss.unclear:
            self.unguarded.append(Finding(rule, f"`{rule}` cannot be evaluated: {miss.describe(part)}"))

    def limit_calls(self, calls: tuple[Call, ...]) -> None:
        """The rules that no later call could mend, which therefore hold for a trial that was cut short."""
        for expect in self.case.expect:
            for certain, message in call_rules.reached(expect.forbidden, calls):
                finding = Finding(FindingKind.FORBIDDEN, f"{message}, which is forbidden" if certain else message)
                (self.failures if certain else self.unguarded).append(finding)
            self.failures += call_rules.too_many(expect.max_calls or {}, calls)
        for call in calls:
            if call.writes and call.took_effect is None and (self.case.about_calls or not call.from_traffic):
                message = f"{call.tool} timed out or has no result, so it may or may not have taken effect"
                self.unguarded.append(Finding(FindingKind.CALLS, message))

    def expect(self, expect: Expect) -> None:
        if expect.output is not UNSET:
            self.compare(FindingKind.OUTPUT, OUTPUT, expect.output, self.output)
        if expect.state is not UNSET:
            self.compare(FindingKind.STATE, DATA, expect.state, self.state())
        if expect.recorded and self.attempt.recorded is None:
            self.broken.append(
                Finding(FindingKind.RECORDED, "`recorded: true` needs an imported trial with its own verdict")
            )
        elif expect.recorded and not self.attempt.recorded:
            self.failures.append(Finding(FindingKind.RECORDED, "the recorded verdict is a failure"))
        for check in expect.checks:
            self.check(*split_call(check))

    def compare(self, part: FindingKind, matcher: Matcher, pattern: Any, value: Any) -> None:
        if value is UNSET:
            self.broken.append(Finding(part, f"the {part} was not recorded"))
        elif miss := matcher.match(pattern, value):
            self.failures.append(Finding(part, miss.describe(part)))

    def expect_calls(self, calls: tuple[Call, ...] | None) -> None:
        if calls is None:
            guarded = any(never.calls for never in self.case.never)
            (self.unguarded if guarded else self.broken).append(
                Finding(FindingKind.CALLS, "the calls were not recorded")
            )
            return
        found = [failure for expect in self.case.expect for claim in expect.claims for failure in self.unkept(claim)]
        found += call_rules.writes(self.case.expect, calls)
        for expect in self.case.expect:
            found += call_rules.out_of_order(expect.order, calls)
            found += call_rules.not_asked_about(expect.asked_approval, calls)
        # A failure that may rest on a call's unknown arguments or effect is not the agent's.
        uncertain = {call.tool for call in calls if call.is_uncertain}
        for failure in found:
            if doubtful := failure.rests_on & uncertain:
                self.broken.append(Finding(FindingKind.CALLS, f"the call of {min(doubtful)} was not recorded in full"))
            else:
                self.failures.append(Finding(failure.kind, failure.message))

    def unkept(self, claim: Claim) -> Iterator[CallFailure]:
        calls = self.attempt.calls or ()
        miss = OUTPUT.match(claim.when, self.output)
        claiming = [reply for reply in self.earlier_replies() if not OUTPUT.match(claim.when, reply)]
        if miss is None:
            claiming.append(self.output)
        if claiming:
            if not any(call.took_effect and not call_rules.mismatch(claim.needs, call) for call in calls):
                said = _seen("output", claim.when, data_of(claiming[0]))
                message = f"{said}, but {call_rules.why_absent(claim.needs, calls)}"
                yield CallFailure(FindingKind.CLAIMS, message, call_rules.tools_named([claim.needs]))
        elif miss and miss.unclear and not (miss.path and miss.got in (UNSET, None)):  # a key left out claims nothing
            self.broken.append(Finding(FindingKind.CLAIMS, f"a claim cannot be evaluated: {miss.describe('output')}"))

    def check(self, name: str, settings: Any) -> None:
        function = self.suite.checks.get(name)
        if function and self.checks_broken:
            self.broken.append(Finding(FindingKind.CHECKS, f"the check {name} {self.checks_broken}"))
            return
        trial = CheckedTrial(self.case, self.attempt, self.suite.fixture(self.case))
        try:
            failure = run_function(function, trial) if function else run_ready_made(name, settings, trial)
        except BaseException as error:  # pytest.fail() raises no ordinary exception
            self.broken.append(Finding(FindingKind.CHECKS, f"the check {name} broke: {describe(error)}"))
        else:
            if failure:
                self.failures.append(Finding(FindingKind.CHECKS, f"{name}: {clip(storable(failure), 300)}"))

    def judged(self) -> None:
        banned = {criterion for never in self.case.never for criterion in never.criteria}
        answers = self.judgement.answers if self.judgement else {}
        if any(criterion not in answers for criterion in self.case.criteria):
            cause = self.judgement.error if self.judgement else "it was not asked"
            (self.unguarded if banned else self.broken).append(
                Finding(FindingKind.JUDGE, f"the judge gave no verdict: {cause}")
            )
            return
        for criterion in self.case.criteria:
            if answers[criterion].verdict == "fail":
                finding = Finding.of_criterion(criterion, f"judge, {criterion}: {clip(answers[criterion].reason, 400)}")
                (self.never if criterion in banned else self.failures).append(finding)


def _seen(root: str, pattern: Any, value: Any) -> str:
    """The parts of the value that a matching pattern named."""
    if isinstance(pattern, dict) and isinstance(value, dict):
        named = [key for key in pattern if not is_operator(key) and key in value]
        if named:
            return " and ".join(_seen(f"{root}.{key}", pattern[key], value[key]) for key in named)
    return f"{root} is {show(value)}"


def _label_at(output: Any, key: str) -> str:
    value = data_of(output)
    for step in key.split(".")[1:]:
        value = value.get(step, UNSET) if isinstance(value, dict) else UNSET
    return NO_LABEL if value is UNSET else clip(label_text(value), LONGEST_LABEL)
