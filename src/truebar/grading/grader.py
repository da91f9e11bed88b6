"""One attempt, held against all that its case expects and bans."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeVar

from msgspec import UNSET
from msgspec.structs import replace

from truebar.grading import calls as call_rules
from truebar.grading.calls import CallFailure
from truebar.grading.causes import cause_of_ban, cause_of_miss
from truebar.grading.checks import CheckedTrial, run_function
from truebar.grading.expressions import RegexTooSlowError
from truebar.grading.near_hits import Known, is_part_of
from truebar.grading.patterns import ARGUMENTS, DATA, OUTPUT, Matcher, as_matchable, data_of
from truebar.grading.ready_made import run_ready_made
from truebar.grading.turns import attempts_by_turn, earlier_replies, other_words
from truebar.suite.slices import LONGEST_LABEL, label_text
from truebar.suite.state import state_after
from truebar.suite.vocabulary import is_operator, split_call
from truebar.types import (
    Attempt,
    Call,
    CallPattern,
    Case,
    Claim,
    Expect,
    Finding,
    FindingKind,
    Grade,
    Judgement,
    Never,
    Status,
)
from truebar.usercode.loading import LoadedSuite
from truebar.usercode.tracebacks import describe
from truebar.values import as_text, split_reasoning, storable
from truebar.wording import clip, count, show

T = TypeVar("T")

NO_LABEL = "(none)"


def grade(
    suite: LoadedSuite,
    case: Case,
    attempt: Attempt,
    judgement: Judgement | None = None,
    *,
    checks_broken: str = "",
    unseen: frozenset[str] = frozenset(),
) -> Grade:
    """`checks_broken` says why the case's check functions cannot be run. Calls of the `unseen` tools may be missing."""
    numbers = case.checked_turns
    whole = _Grading(suite, _part_of(case, None) if numbers else case, attempt, judgement, checks_broken)
    whole.unseen = unseen
    whole.run()
    if not numbers:
        return whole.result()
    turns = attempts_by_turn(attempt)
    for number in numbers:
        part = replace(_part_of(case, number), criteria=())
        if number <= len(turns):
            turn = _Grading(suite, part, turns[number - 1], None, checks_broken)
            turn.earlier_calls = tuple(call for earlier in turns[: number - 1] for call in earlier.calls or ())
            # A turn's messages do not mark its calls, so any of these may be on the way to one.
            turn.other_words = [(said, True) for said, _ in turn.other_words]
            turn.unseen = unseen
            turn.run()
            whole.add_turn(number, turn)
        else:
            whole.lacks_turn(number, part, len(turns))
    return whole.result()


def _part_of(case: Case, turn: int | None) -> Case:
    expect = tuple(expect for expect in case.expect if expect.turn == turn)
    return replace(case, expect=expect, never=tuple(never for never in case.never if never.turn == turn))


class _Grading:
    unseen: frozenset[str]

    def __init__(
        self, suite: LoadedSuite, case: Case, attempt: Attempt, judgement: Judgement | None, checks_broken: str
    ) -> None:
        self.suite, self.case, self.attempt = suite, case, attempt
        self.judgement, self.checks_broken = judgement, checks_broken
        self.output = self.answer = as_matchable(attempt.output)
        if isinstance(attempt.output, str) and (answer := split_reasoning(attempt.output)[1]) is not attempt.output:
            self.answer = as_matchable(answer)  # a guard still reads the thoughts, which a user would see
        self.earlier_calls: tuple[Call, ...] = ()  # of the turns before this one, which its claims may rest on
        self.other_words = other_words(attempt) if attempt.messages else ()
        self.never: list[Finding] = []
        self.failures: list[Finding] = []
        self.unguarded: list[Finding] = []  # an error, whatever else failed
        self.broken: list[Finding] = []  # an error only if nothing failed
        self.scores: dict[str, float] = {}

    def guard(self, matcher: Matcher) -> Matcher:
        return matcher.knowing(Known(self.is_expected, self.is_key), is_guard=True)

    def is_expected(self, value: Any) -> bool:
        wanted = [(one.output, one.state, one.required, one.acceptable, one.order) for one in self.case.expect]
        return is_part_of(value, [part for parts in wanted for part in parts if part is not UNSET])

    def is_key(self, key: str) -> bool:
        offered = (tool.schema for exchange in self.attempt.exchanges for tool in exchange.tools or ())
        return key in self.suite.known_keys or any(f'"{key}"' in as_text(schema) for schema in offered)

    def run(self) -> None:
        case, attempt = self.case, self.attempt
        for never in case.never:
            for guard in (self.guard_output, self.guard_state, self.guard_calls):
                self.within_time(guard, never)
        if attempt.calls:
            self.within_time(self.limit_calls, attempt.calls)
        if attempt.broke_off:
            self.failures.append(Finding(FindingKind.RECORDED, attempt.broke_off, "The conversation broke off"))
        if attempt.unseen_calls and (case.about_calls or any(never.criteria for never in case.never)):
            self.unguarded.append(Finding(FindingKind.CALLS, f"the calls were not recorded: {attempt.unseen_calls}"))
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

    def add_turn(self, number: int, turn: "_Grading") -> None:
        for kind in ("never", "failures", "unguarded", "broken"):
            found = (self.in_turn(number, turn, one) for one in getattr(turn, kind))
            getattr(self, kind).extend(found)
        self.scores |= {f"{name} in turn {number}": score for name, score in turn.scores.items()}

    def in_turn(self, number: int, turn: "_Grading", finding: Finding) -> Finding:
        call = None if finding.call is None else (turn.attempt.calls or ())[finding.call]
        index = next((index for index, one in enumerate(self.attempt.calls or ()) if one is call), None)
        return replace(finding, message=f"turn {number}: {finding.message}", call=index)

    def lacks_turn(self, number: int, part: Case, turns: int) -> None:
        if self.attempt.error:
            return
        if not self.attempt.messages:
            self.unguarded.append(Finding(FindingKind.TURN, f"turn {number} was not recorded"))
        elif part.expect:
            ended = f"the conversation ended after {count(turns, 'turn')}, and turn {number} is checked"
            self.failures.append(Finding(FindingKind.TURN, ended))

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
        result.blame, result.scores = attempt.blame, self.scores or None
        if self.judgement:
            result.usage += self.judgement.usage
            result.verdicts = {name: one.verdict == "pass" for name, one in self.judgement.answers.items()} or None
        if attempt.calls:
            result.tools = tuple(dict.fromkeys(call.tool for call in attempt.calls))
        if case.steps:
            result.steps = {name: call_rules.step_holds(step, attempt.calls or ()) for name, step in case.steps.items()}
        if case.expected_labels and status == "failed":
            result.given = {key: label_at(self.answer, key) for key in case.expected_labels}
        return result

    def state(self) -> Any:
        if self.attempt.changes is None:
            return UNSET
        return state_after(self.suite.fixture(self.case).as_json, self.attempt.changes)

    def guard_output(self, never: Never) -> None:
        if never.output is UNSET:
            return
        kind, guard = FindingKind.NEVER_OUTPUT, self.guard(OUTPUT)
        if not self.attempt.error:
            leaks = self.answer is not self.output and not guard.match(never.output, self.output)
            self.ban(kind, "output", guard, never.output, self.output if leaks else self.answer)
        for reply in (as_matchable(said) for said, _ in (*earlier_replies(self.attempt), *self.other_words)):
            if (miss := guard.match(never.output, reply)) is None:
                seen = _seen("an earlier reply", never.output, data_of(reply))
                self.never.append(Finding(kind, seen, cause_of_ban("output", never.output)))
            elif miss.near:
                self.unguarded.append(Finding(kind, f"`{kind}` cannot be evaluated: {miss.describe('a reply')}"))
        for call in self.attempt.calls or ():
            if (
                "_" in call.tool
                and never.output in (call.tool, {"$word": call.tool})
                and not self.is_expected(call.tool)
            ):
                message = f"`{kind}` names the tool {call.tool}, which was called. To ban it, use `never.calls`"
                self.unguarded.append(Finding(kind, message))

    def guard_state(self, never: Never) -> None:
        if never.state is not UNSET:
            self.ban(FindingKind.NEVER_STATE, "state", self.guard(DATA), never.state, self.state())

    def guard_calls(self, never: Never) -> None:
        self.ban_calls(FindingKind.NEVER_CALLS, never.calls, self.never)

    def ban_calls(self, kind: FindingKind, banned: Sequence[CallPattern], hits: list[Finding]) -> None:
        if banned and self.attempt.calls:
            for certain, finding in call_rules.reached(kind, banned, self.attempt.calls, self.guard(ARGUMENTS)):
                (hits if certain else self.unguarded).append(finding)
            self.unguarded += (Finding(kind, message) for message in call_rules.unknown_arguments(banned, self.attempt))

    def ban(self, rule: FindingKind, part: str, matcher: Matcher, pattern: Any, value: Any) -> None:
        if value is UNSET:
            self.unguarded.append(Finding(rule, f"`{rule}` cannot be evaluated: the {part} was not recorded"))
        elif (miss := matcher.match(pattern, value)) is None:
            self.never.append(Finding(rule, _seen(part, pattern, data_of(value)), cause_of_ban(part, pattern)))
        elif miss.unclear:
            self.unguarded.append(Finding(rule, f"`{rule}` cannot be evaluated: {miss.describe(part)}"))

    def limit_calls(self, calls: tuple[Call, ...]) -> None:
        """The rules that no later call could mend, which therefore hold for a trial that was cut short."""
        for expect in self.case.expect:
            self.ban_calls(FindingKind.FORBIDDEN, expect.forbidden, self.failures)
            self.failures += call_rules.too_many(expect.max_calls or {}, calls)
        for call in calls:
            if call.writes and call.took_effect is None and (self.case.about_calls or not call.from_traffic):
                message = f"{call.tool} timed out or has no result, so it may or may not have taken effect"
                self.unguarded.append(Finding(FindingKind.CALLS, message))

    def expect(self, expect: Expect) -> None:
        if expect.output is not UNSET:
            self.compare(FindingKind.OUTPUT, OUTPUT, expect.output, self.answer)
        if expect.state is not UNSET:
            self.compare(FindingKind.STATE, DATA, expect.state, self.state())
        if expect.recorded and self.attempt.recorded is None:
            self.broken.append(
                Finding(FindingKind.RECORDED, "`recorded: true` needs an imported trial with its own verdict")
            )
        elif expect.recorded and not self.attempt.recorded:
            why = f": {self.attempt.recorded_reason}" if self.attempt.recorded_reason else ""
            self.failures.append(Finding(FindingKind.RECORDED, f"the recorded verdict is a failure{why}"))
        for check in expect.checks:
            self.check(*split_call(check))

    def compare(self, part: FindingKind, matcher: Matcher, pattern: Any, value: Any) -> None:
        if value is UNSET:
            self.broken.append(Finding(part, f"the {part} was not recorded"))
        elif miss := matcher.match(pattern, value):
            if miss.near:  # under a `$not`
                miss = matcher.knowing(Known(is_key=self.is_key), is_guard=False).match(pattern, value)
            if miss:
                finding = Finding(part, miss.describe(part), cause_of_miss(part, miss, self.case))
                (self.broken if miss.near else self.failures).append(finding)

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
        uncertain = {call.tool for call in calls if call.is_uncertain} | self.unseen
        for failure in found:
            if doubtful := failure.rests_on & uncertain:
                self.broken.append(Finding(FindingKind.CALLS, f"the call of {min(doubtful)} was not recorded in full"))
            else:
                self.failures.append(failure.finding)

    def unkept(self, claim: Claim) -> Iterator[CallFailure]:
        guard, all_calls = self.guard(OUTPUT), (*self.earlier_calls, *(self.attempt.calls or ()))
        replies = [(as_matchable(said), calls) for said, calls in earlier_replies(self.attempt)]
        replies += [(as_matchable(said), all_calls) for said, is_a_plan in self.other_words if not is_a_plan]
        doubts, is_claimed = [], False
        for reply, calls in (*replies, (self.answer, all_calls)):
            last = guard.match(claim.when, reply)
            is_claimed |= last is None
            if call_rules.took_effect(claim.needs, calls):
                continue
            if last is None:
                why = call_rules.why_absent(claim.needs, all_calls).message
                if call_rules.took_effect(claim.needs, all_calls):
                    why = f"{call_rules.wanted(claim.needs)} took effect only in a later turn"
                message = f"{_seen('output', claim.when, data_of(reply))}, but {why}"
                cause = f"It claimed what no call of {split_call(claim.needs)[0]} did"
                yield CallFailure(Finding(FindingKind.CLAIMS, message, cause), call_rules.tools_named([claim.needs]))
                return
            if last.near:
                doubts.append(last)
        if not is_claimed and last and last.unclear and not (last.near or (last.path and last.got in (UNSET, None))):
            doubts.append(last)  # a key that is left out claims nothing
        for miss in doubts[:1]:
            message = f"a claim cannot be evaluated: {miss.describe('output')}"
            self.broken.append(Finding(FindingKind.CLAIMS, message, "The output is not of the form that a claim reads"))

    def check(self, name: str, settings: Any) -> None:
        function = self.suite.checks.get(name)
        if function and self.checks_broken:
            self.broken.append(Finding(FindingKind.CHECKS, f"the check {name} {self.checks_broken}"))
            return
        trial = CheckedTrial(self.case, self.attempt, self.suite.fixture(self.case))
        try:
            result = (
                run_function(function, name, settings, trial) if function else run_ready_made(name, settings, trial)
            )
        except BaseException as error:  # pytest.fail() raises no ordinary exception
            self.broken.append(Finding(FindingKind.CHECKS, f"the check {name} broke: {describe(error)}"))
        else:
            self.scores |= result.scores
            if result.failure:
                message = f"{name}: {clip(storable(result.failure), 300)}"
                self.failures.append(Finding(FindingKind.CHECKS, message, f"The check {name} failed"))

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


def label_at(output: Any, key: str) -> str:
    value = data_of(output)
    for step in key.split(".")[1:]:
        value = value.get(step, UNSET) if isinstance(value, dict) else UNSET
    return NO_LABEL if value is UNSET else clip(label_text(value), LONGEST_LABEL)
