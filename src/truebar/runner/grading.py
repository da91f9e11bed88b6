"""From an attempt to a graded trial, and what that has cost."""

import asyncio
from collections import Counter
from typing import TYPE_CHECKING, Any

from msgspec import UNSET
from msgspec.structs import replace

from truebar import redaction
from truebar.grading.grader import grade
from truebar.runner.budget import Budget
from truebar.runner.repeats import RepeatFinder
from truebar.runner.schedule import Earlier, Job
from truebar.types import Attempt, Case, Finding, FindingKind, Grade, JudgeInput, Judgement, Trial
from truebar.usercode.loading import LoadedSuite
from truebar.usercode.threads import in_thread
from truebar.usercode.tracebacks import describe
from truebar.values import encode

if TYPE_CHECKING:
    from truebar.judge.judging import Judge


class TrialGrader:
    def __init__(self, suite: LoadedSuite, judge: "Judge | None", budget: Budget) -> None:
        self.suite, self.judge, self.budget = suite, judge, budget
        self.repeats = RepeatFinder()

    async def __call__(self, job: Job, attempt: Attempt) -> Trial:
        case, lacking = job.case, None
        if job.attempt is not None:
            if job.grade and job.is_graded_alike and b"[secret:" in encode(attempt):
                # Its secrets may be gone, or have other values by now.
                return Trial(
                    case.id, job.number, replace(job.grade, superseded=job.superseded), attempt, job.judgement, job.row
                )
            attempt, lacking = self._as_it_was(case, attempt)
        elif attempt.usage:
            self.budget.spend(attempt.usage)
        if job.attempt is None:
            self.repeats.check(case.id, attempt)
            if job.earlier and attempt.departure:
                _note_departure(job.earlier, attempt)
        judgement = None
        try:
            if case.is_judged and not attempt.error:
                judgement = await self._judged(job, attempt)
            if self.suite.checks and any(expect.checks for expect in case.expect):
                result = await self._with_checks(job, attempt, judgement)
            else:
                result = grade(self.suite, case, attempt, judgement)
        except Exception as error:  # the attempt is still stored, and its calls still count for `never`
            result = grade(self.suite, case, replace(attempt, error=f"it could not be graded: {describe(error)}"))
        if lacking:
            message = f"the stored trial hides the secret {lacking[0]}; set that variable to grade it again"
            errors, never = (Finding(FindingKind.SECRET, message),), job.grade.never if job.grade else ()
            result = replace(result, status="errored", failures=(), errors=errors, never=never or result.never)
        result.superseded = job.superseded
        if attempt.pairing or attempt.differences or job.is_repeat or job.grade:
            _note_replay(job, attempt, judgement, result)
        return Trial(case.id, job.number, result, attempt, judgement, job.row)

    def _as_it_was(self, case: Case, stored: Attempt) -> tuple[Attempt, list[str]]:
        """A rule against leaking a secret has to see the secret, not its marker."""
        attempt, lacking = redaction.restore(stored)
        if lacking:
            lacking = redaction.restore(_what_rules_read(case, attempt))[1]
        attempt = self.suite.with_writes_marked(attempt)
        if attempt.imported and case.faults:
            made = Counter(call.tool for call in attempt.calls or ())
            attempt = replace(attempt, unfired=tuple(str(f) for f in case.faults if made[f.tool] < f.call))
        return attempt, lacking

    async def _judged(self, job: Job, attempt: Attempt) -> Judgement:
        assert self.judge
        judge_input = JudgeInput.of(job.case, attempt)
        if job.judgement and not job.judgement.error and job.judgement.key == self.judge.key(judge_input):
            return job.judgement
        for earlier in job.earlier.judgements if job.earlier else ():
            if earlier.key == self.judge.key(judge_input):
                usage = tuple(replace(usage, replayed=usage.calls) for usage in earlier.usage)
                return replace(earlier, usage=usage, replayed=True)
        if attempt.output is UNSET and not attempt.messages:
            return Judgement("", error="the output was not recorded")
        if job.stalls > 1:
            return Judgement(
                "", error="it blocked the event loop past the timeout; make a blocking judge a plain `def`"
            )
        if job.attempt and (stop := self.budget.spent_up()):
            return Judgement("", error=stop)
        judgement = await self.judge.grade_once(job.case.id, judge_input)
        self.budget.spend(judgement.usage)
        return judgement

    async def _with_checks(self, job: Job, attempt: Attempt, judgement: Judgement | None) -> Grade:
        case, seconds = job.case, self.suite.config.timeout
        if job.stalls > 1:
            broken = "blocked the event loop past the timeout; make a blocking check a plain `def`"
            return grade(self.suite, case, attempt, judgement, checks_broken=broken)
        try:
            async with asyncio.timeout(seconds):
                return await in_thread(lambda: grade(self.suite, case, attempt, judgement))
        except TimeoutError:
            return grade(self.suite, case, attempt, judgement, checks_broken=f"did not finish in {seconds:g} s")


def _note_departure(earlier: Earlier, attempt: Attempt) -> None:
    from truebar.runner.differences import differences_from  # brings difflib

    attempt.differences = differences_from(earlier, attempt)
    is_refused = any(one.stop in ("HTTP 400", "HTTP 404") for one in attempt.exchanges)
    if attempt.error and is_refused and any(reply.replayed for reply in attempt.replies):
        attempt.blame = "outage"  # a provider may have forgotten a reply that the request names; the retry is all live


def _note_replay(job: Job, attempt: Attempt, judgement: Judgement | None, result: Grade) -> None:
    result.pairing, result.differences = attempt.pairing, attempt.differences
    result.is_repeat = job.is_repeat or bool(job.grade and job.grade.is_repeat)
    if attempt.pairing and job.case.criteria and judgement and not judgement.replayed:
        result.pairing = replace(attempt.pairing, whole=False)  # the judge brought luck of its own


def _what_rules_read(case: Case, attempt: Attempt) -> Any:
    """A secret elsewhere, such as in an argument that no rule names, cannot change the grade."""
    if any(expect.checks for expect in case.expect):
        return replace(attempt, exchanges=(), traceback="")
    rules = encode([case.expect, case.never]).decode()
    arguments = [
        value
        for call in attempt.calls or ()
        for key, value in (call.args or {}).items()
        if call.tool in rules and (key in rules or f'"{call.tool}":{{"$' in rules)
    ]
    said = [attempt.output, *attempt.messages] if '"output"' in rules or '"claims"' in rules else []
    return [text for text in said if text is not UNSET], '"state"' in rules and attempt.changes, arguments
