"""The rules for a release: when a run may be signed, and when a sign-off has lapsed.

Each rule is a function of what the caller has read. To add one, write it and put it in one of the lists below.
"""

from collections.abc import Callable, Iterator
from typing import NamedTuple

from truebar.gate.decision import decide
from truebar.gate.evaluation import Evaluation
from truebar.gate.tally import MISSING
from truebar.identity.changes import WATCH_HINT, describe_change
from truebar.types import AgentVersion, Coverage, Proof, Reason, ReasonCode, Run, RunContext, SignOff
from truebar.values import digest
from truebar.wording import count, some


class Candidate(NamedTuple):
    """A run that someone wants to release. The rest describes the disk and the record as they are now."""

    evaluation: Evaluation
    waiver: str
    agent: AgentVersion
    run_context: RunContext
    grading: str
    coverage: Coverage | None


def release_obstacles(candidate: Candidate) -> list[str]:
    """Why the run may not be released. Nothing, if it may."""
    for rules in RELEASE_RULES:
        if found := [obstacle for rule in rules for obstacle in rule(candidate)]:
            return found
    return []


def _cannot_be_waived(candidate: Candidate) -> Iterator[str]:
    tally = candidate.evaluation.tally
    if tally.never_ship or any(one.relapsed for one in tally.regressions):
        yield "A never-ship failure or a failed regression case cannot be waived. Fix the agent and run again."


def _lacks_trials(candidate: Candidate) -> Iterator[str]:
    if missing := candidate.evaluation.tally.marks[MISSING]:
        yield f"It lacks {count(missing, 'planned trial')}, and a release needs them all. Use `truebar run --resume`."


def _another_agent(candidate: Candidate) -> Iterator[str]:
    tested = candidate.evaluation.run_context.agent
    if not tested.imported and tested.fingerprint != candidate.agent.fingerprint:
        changed = describe_change(tested, candidate.agent)
        yield f"The agent on disk is not the one that ran: {changed}. Run the suite again. {WATCH_HINT}"


def _not_frozen(candidate: Candidate) -> Iterator[str]:
    if not candidate.run_context.set_version:
        yield "The set is not frozen as it stands. Use `truebar freeze`, or `truebar amend` for pending edits."


def _gaps_not_stated(candidate: Candidate) -> Iterator[str]:
    if not (candidate.coverage and candidate.coverage.not_tested):
        yield "The suite does not say what it leaves untested. Add `coverage: {not_tested: [...]}` to it."


def _graded_otherwise(candidate: Candidate) -> Iterator[str]:
    run, plan = candidate.evaluation.run, candidate.evaluation.plan
    if run.set_fingerprint != candidate.run_context.set_fingerprint or plan.grading != candidate.grading:
        yield "The set, the tools or the judge have changed since. Use `truebar regrade`, and sign that run."


def _record_changed(candidate: Candidate) -> Iterator[str]:
    """Labels or a baseline that came after the run may tell against it."""
    evaluation = candidate.evaluation
    known = {reason.code for reason in evaluation.reasons}
    today = decide(evaluation.tally, evaluation.run, candidate.run_context)
    if new := [reason for reason in today.reasons if reason.code not in known]:
        yield f"The record has changed since. {new[0].seen} Use `truebar regrade`, and sign that run."


def _needs_a_waiver(candidate: Candidate) -> Iterator[str]:
    evaluation = candidate.evaluation
    if evaluation.reasons and not candidate.waiver:
        codes = some(sorted({reason.code for reason in evaluation.reasons}), 9)
        yield f"It is a {evaluation.verdict.upper()} ({codes}). To release anyway, say why with --waive."


# A later group is tried only once the earlier ones hold, since its advice would be of no use before.
RELEASE_RULES: list[list[Callable[[Candidate], Iterator[str]]]] = [
    [_cannot_be_waived],
    [_lacks_trials, _another_agent, _not_frozen, _gaps_not_stated, _graded_otherwise],
    [_record_changed],
    [_needs_a_waiver],
]


class Today(NamedTuple):
    """What a sign-off is held against. `set_edits` tell how the set differs from the one that was signed."""

    agent: AgentVersion
    suite_agent: str
    set_fingerprint: str
    set_edits: list[str]
    grading: str
    proof: Proof | None
    holds: list[Reason]
    runs: list[Run]


def lapses(signed: SignOff, today: Today) -> list[str]:
    """What has changed since the signing. Nothing, if the sign-off stands."""
    return [lapse for rule in LAPSE_RULES for lapse in rule(signed, today)]


def _agent_changed(signed: SignOff, today: Today) -> Iterator[str]:
    if today.agent.fingerprint != signed.agent.fingerprint:
        yield f"the agent: {describe_change(signed.agent, today.agent)}"
    elif signed.chosen_agent and today.suite_agent not in (signed.suite_agent, digest(signed.chosen_agent)):
        yield "the agent: the suite names another one"


def _grading_changed(signed: SignOff, today: Today) -> Iterator[str]:
    if today.set_fingerprint != signed.set_fingerprint:
        yield f"the set: {some(today.set_edits, 5) or 'a regression case was added'}"
    elif (today.proof.fingerprint if today.proof else "") != signed.judge:
        yield "the judge: its model, settings or rubric"
    elif today.grading != signed.grading:
        yield "the stand-in tools or the simulated user"
    else:  # the same suite, but what the verdict rested on may have gone
        waived = {reason.code for reason in signed.waived}
        yield from (hold.seen for hold in today.holds if hold.code not in waived)
        if today.proof and today.proof.doubts and ReasonCode.JUDGE_UNPROVEN not in waived:
            yield f"the judge is no longer proven: {today.proof.doubts[0]}"


def _another_model_replied(signed: SignOff, today: Today) -> Iterator[str]:
    later = [run for run in today.runs if run.kind == "run" and run.started >= signed.at]
    replied = {model for run in later if run.outcome and run.agent == signed.agent.name for model in run.outcome.models}
    if new := sorted(replied - set(signed.models)):
        yield f"the model: {some(new)} has replied since, and {some(signed.models) or 'none'} was signed"


LAPSE_RULES: list[Callable[[SignOff, Today], Iterator[str]]] = [
    _agent_changed,
    _grading_changed,
    _another_model_replied,
]
