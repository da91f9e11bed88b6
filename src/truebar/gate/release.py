"""The rules for a release: when a run may be signed, and when a sign-off has lapsed.

Each rule is a function of what the caller has read. To add one, write it and put it in one of the lists below.
"""

from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

from truebar.gate.decision import decide
from truebar.gate.evaluation import Evaluation
from truebar.gate.judged import models_of
from truebar.gate.prompts import other_prompts
from truebar.gate.standing import is_clean
from truebar.gate.tally import MISSING
from truebar.identity.changes import WATCH_HINT
from truebar.types import (
    CLEAN_TRIALS,
    Coverage,
    OpenFailure,
    Proof,
    Reason,
    ReasonCode,
    Run,
    RunContext,
    SignOff,
)
from truebar.types.reasons import naming_run
from truebar.wording import count, some


class Candidate(NamedTuple):
    """A run that someone wants to release. The rest describes the disk and the record as they are now.

    `pooled` are the reasons against all of this agent's full runs taken together, and `later_runs` are its runs
    since this one.
    """

    evaluation: Evaluation
    waiver: str
    agent_changes: list[str]
    run_context: RunContext
    grading: str
    changed_files: list[str]
    coverage: Coverage | None
    pooled: list[Reason]
    history_holds: list[Reason]
    later_runs: list[Run]

    @property
    def reasons(self) -> tuple[Reason, ...]:
        own = self.evaluation.reasons
        return *own, *(reason for reason in self.pooled if reason.code not in {one.code for one in own})


def release_obstacles(candidate: Candidate) -> list[str]:
    """Why the run may not be released. Nothing, if it may."""
    for rules in RELEASE_RULES:
        if found := [obstacle for rule in rules for obstacle in rule(candidate)]:
            return [naming_run(obstacle, candidate.evaluation.run.id) for obstacle in found]
    return []


def _cannot_be_waived(candidate: Candidate) -> Iterator[str]:
    tally = candidate.evaluation.tally
    if tally.never_ship or any(one.relapsed for one in tally.regressions):
        yield "A never-ship failure or a failed regression case cannot be waived. Fix the agent and run again."
    elif standing := candidate.run_context.standing:
        yield f"This agent has failed in a way that cannot be waived: {standing[0].seen}. Fix the agent and run again."


def _replayed(candidate: Candidate) -> Iterator[str]:
    if candidate.evaluation.run.replayed:
        yield "Some of its model calls were replayed, and a release rests on fresh ones. Sign a full `truebar run`."


def _lacks_trials(candidate: Candidate) -> Iterator[str]:
    if missing := candidate.evaluation.tally.marks[MISSING]:
        yield f"It lacks {count(missing, 'planned trial')}, and a release needs them all. Use `truebar run --resume`."


def _not_cleared(candidate: Candidate) -> Iterator[str]:
    cases = candidate.evaluation.tally.cases
    if short := {
        one.case for one in candidate.run_context.to_clear if one.case in cases and not is_clean(cases[one.case])
    }:
        needs = f"An earlier agent failed {some(sorted(short))}, so it needs {CLEAN_TRIALS} clean trials"
        yield f"{needs}. Use `truebar run --resume`."


def _another_agent(candidate: Candidate) -> Iterator[str]:
    if not candidate.evaluation.run_context.agent.sight and not candidate.evaluation.run_context.agent.imported:
        yield "It was made before Truebar kept the files and variables that an agent reads. Run the suite again."
    elif candidate.agent_changes and (variant := candidate.evaluation.run.variant):
        seen = f"It is of the variant `{variant}`, and the suite's agent differs: {some(candidate.agent_changes, 5)}"
        yield f"{seen}. Make the variant the suite's own agent, and run again."
    elif changed := candidate.agent_changes:
        yield f"The agent on disk is not the one that ran: {some(changed, 5)}. Run the suite again. {WATCH_HINT}"


def _another_model(candidate: Candidate) -> Iterator[str]:
    tested = models_of(candidate.evaluation.tally, "agent")
    if new := _new_models(tested, candidate.later_runs):
        seen = f"{some(new)} has replied since, and it was made with {some(tested) or 'no model'}"
        yield f"The model has changed: {seen}. Sign the latest run, or run the suite again."


def _another_prompt(candidate: Candidate) -> Iterator[str]:
    if addresses := other_prompts(candidate.evaluation.run.prompts, candidate.later_runs):
        seen = f"a later run fetched another from {some(addresses)}"
        yield f"The prompt has changed: {seen}. Sign the latest run, or run the suite again."


def _new_models(known: Iterable[str], runs: list[Run]) -> list[str]:
    return sorted({model for run in runs for model in run.models} - set(known))


def _history_unread(candidate: Candidate) -> Iterator[str]:
    """What it may hold could not be waived."""
    yield from (hold.message for hold in candidate.history_holds)


def _not_frozen(candidate: Candidate) -> Iterator[str]:
    if not candidate.run_context.set_version:
        yield "The set is not frozen as it stands. Use `truebar freeze`, or `truebar amend` for pending edits."


def _gaps_not_stated(candidate: Candidate) -> Iterator[str]:
    if not (candidate.coverage and candidate.coverage.not_tested):
        yield "The suite does not say what it leaves untested. Add `coverage: {not_tested: [...]}` to it."


def _graded_otherwise(candidate: Candidate) -> Iterator[str]:
    run, plan = candidate.evaluation.run, candidate.evaluation.plan
    if candidate.changed_files:
        yield f"{some(candidate.changed_files)} changed since it was graded. Use `truebar regrade`, and sign that run."
    elif run.set_fingerprint != candidate.run_context.set_fingerprint or plan.grading != candidate.grading:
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
    elif candidate.pooled and not candidate.waiver:
        yield f"{candidate.pooled[0].seen} To release anyway, say why with --waive."


# A later group is tried only once the earlier ones hold, since its advice would be of no use before.
RELEASE_RULES: list[list[Callable[[Candidate], Iterator[str]]]] = [
    [_cannot_be_waived],
    [_replayed],
    [
        _history_unread,
        _lacks_trials,
        _another_agent,
        _another_model,
        _another_prompt,
        _not_frozen,
        _gaps_not_stated,
        _graded_otherwise,
    ],
    [_not_cleared],
    [_record_changed],
    [_needs_a_waiver],
]


class Today(NamedTuple):
    """What a sign-off is held against.

    `set_edits` tell how the set differs from the one that was signed. `runs_since` are the agent's since the run that
    was signed, and `missed_floors` are what its full ones since the signing clearly show.
    """

    agent_changes: list[str]
    set_fingerprint: str
    set_edits: list[str]
    changed_files: list[str]
    grading: str
    proof: Proof | None
    holds: list[Reason]
    history_holds: list[Reason]
    standing: list[OpenFailure]
    runs_since: list[Run]
    missed_floors: list[str]


def lapses(signed: SignOff, today: Today) -> list[str]:
    """What has changed since the signing. Nothing, if the sign-off stands."""
    if not signed.agent.sight:
        return [
            "it was signed before Truebar kept the files and variables that an agent reads, so it cannot be checked"
        ]
    return [lapse for rule in LAPSE_RULES for lapse in rule(signed, today)]


def later_blocks(today: Today) -> Iterator[str]:
    """A note, since one run can be blocked by chance."""
    whole = sorted((run for run in today.runs_since if run.was_whole and run.kind == "run"), key=lambda run: run.clock)
    if blocked := [run.id for run in whole if run.outcome and run.outcome.decision.verdict == "block"]:
        share = f"{len(blocked)} of its {count(len(whole), 'full run')}"
        yield f"The agent has been blocked in {share} since. `truebar report {blocked[-1]}` shows the latest."


def _agent_changed(signed: SignOff, today: Today) -> Iterator[str]:
    if today.agent_changes:
        yield f"the agent: {some(today.agent_changes, 5)}"


def _failed_since(signed: SignOff, today: Today) -> Iterator[str]:
    yield from (hold.seen for hold in today.history_holds)
    if today.standing:
        yield f"the agent has failed: {some((one.seen for one in today.standing), separator='; ')}"


def _slid_since(signed: SignOff, today: Today) -> Iterator[str]:
    if today.missed_floors and ReasonCode.FLOOR not in {reason.code for reason in signed.waived}:
        yield f"its runs since the signing: {some(today.missed_floors, separator='; ')}"


def _grading_changed(signed: SignOff, today: Today) -> Iterator[str]:
    if today.set_fingerprint != signed.set_fingerprint:
        yield f"the set: {some(today.set_edits, 5) or 'a regression case was added'}"
    elif today.changed_files:
        yield f"what the checks or the stand-ins read: {some(today.changed_files, 5)}"
    elif (today.proof.fingerprint if today.proof else "") != signed.judge:
        yield "the judge: its model, settings or rubric"
    elif today.grading != signed.grading:
        yield "the simulated user, or how Truebar grades"
    else:  # the same suite, but what the verdict rested on may have gone
        waived = {reason.code for reason in signed.waived}
        yield from (hold.seen for hold in today.holds if hold.code not in waived)
        if today.proof and today.proof.decides and today.proof.doubts and ReasonCode.JUDGE_UNPROVEN not in waived:
            yield f"the judge is no longer proven: {today.proof.doubts[0]}"


def _another_model_replied(signed: SignOff, today: Today) -> Iterator[str]:
    if new := _new_models(signed.models, today.runs_since):
        yield f"the model: {some(new)} has replied since, and {some(signed.models) or 'none'} was signed"


def _another_prompt_fetched(signed: SignOff, today: Today) -> Iterator[str]:
    if addresses := other_prompts(signed.prompts, today.runs_since):
        yield f"the prompt: a later run fetched another from {some(addresses)}"


LAPSE_RULES: list[Callable[[SignOff, Today], Iterator[str]]] = [
    _agent_changed,
    _failed_since,
    _slid_since,
    _grading_changed,
    _another_model_replied,
    _another_prompt_fetched,
]
