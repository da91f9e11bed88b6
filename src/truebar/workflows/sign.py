"""`sign` and `status`: who released what, and whether that still describes the disk."""

import dataclasses
import time
from collections.abc import Callable, Iterable

from msgspec.structs import replace

from truebar.curation.edits import pending_edits
from truebar.curation.lock import Lock
from truebar.curation.versions import lock_status
from truebar.curation.withholding import without_causes, without_quotes
from truebar.errors import TruebarError
from truebar.gate.decision import verdict_of
from truebar.gate.evaluation import Evaluation
from truebar.gate.judged import models_of
from truebar.gate.pooling import clearly_missed_floors, pooled_reasons, results_by_run, scores_of
from truebar.gate.prompts import other_prompts
from truebar.gate.release import Candidate, Today, lapses, later_blocks, release_obstacles
from truebar.gate.standing import open_failures
from truebar.identity.agents import AgentOnDisk
from truebar.reporting.questions import five_questions
from truebar.reporting.results.releases import SignResult, StatusResult
from truebar.store.record import SIGN_OFFS
from truebar.store.runs import now
from truebar.suite.model import Suite
from truebar.suite.reading import read_suite
from truebar.types import AgentVersion, Plan, Run, Scores, SignOff, StrPath
from truebar.wording import count, some
from truebar.workflows.baseline import promoted_baselines
from truebar.workflows.evidence import evidence_of
from truebar.workflows.excuses import Excuses
from truebar.workflows.ledger import Ledger, open_ledger
from truebar.workflows.locking import adopt
from truebar.workflows.past import IsThisAgent, opened_by_set, past_of
from truebar.workflows.proof import stored_proof
from truebar.workflows.run_context import run_context_of
from truebar.workflows.same_code import failures_of_same_code
from truebar.workflows.session import Session, open_session
from truebar.workflows.stored_runs import evaluation_today, stored_tally


def sign(run: str | None = None, *, by: str, waive: str = "", reject: str = "", suite: StrPath = ".") -> SignResult:
    """Record that `by` releases the run, or rejects it for the reason in `reject`.

    The decision rests on all full runs of this agent on this set. One that does not ship needs a written reason in
    `waive`. Never-ship failures and past incidents take none.
    """
    by, waive, reject = by.strip(), waive.strip(), reject.strip()
    if not by or (waive and reject):
        raise TruebarError("Give a name with --by, and at most one of --waive and --reject.")
    with open_session(suite) as session, open_ledger(session.suite, create=True) as ledger:
        loaded, record = session.suite, session.record
        evaluation = evaluation_today(ledger, ledger.find(run), session)
        tested, proof = evaluation.run_context.agent, evaluation.run_context.judge
        on_disk = _on_disk(loaded, tested, evaluation.run.chosen_agent)
        others: list[str] = []
        if not reject:
            evaluation, others = _released(session, ledger, evaluation, on_disk, waive)
        if tested.imported:  # all that can be watched is the files that are there now
            tested = replace(on_disk.version(), fingerprint=tested.fingerprint, imported=True)
        signed = SignOff(
            by=by,
            at=now(),
            decision="reject" if reject else "release",
            run=evaluation.run.id,
            verdict=evaluation.verdict,
            pass_rate=evaluation.pass_rate,
            agent=tested,
            set_version=evaluation.run.set_version,
            set_fingerprint=evaluation.run.set_fingerprint,
            grading=evaluation.plan.grading,
            answers=five_questions(evidence_of(ledger, evaluation)),
            chosen_agent=evaluation.run.chosen_agent,
            models=tuple(models_of(evaluation.tally, "agent")),
            judge=proof.fingerprint if proof else "",
            waived=() if reject else evaluation.reasons,
            reason=reject or waive,
            notes=(*_notes(loaded, ledger, tested, others), *failures_of_same_code(loaded, ledger, on_disk)),
            read_only=tuple(sorted(loaded.read_only)),
            clock=time.time(),
            set_files=evaluation.run.set_files,
            pooled=tuple(others),
            run_clock=evaluation.run.clock,
            prompts=evaluation.run.prompts,
        )
        cases = [*evaluation.plan.cases, *loaded.cases]
        signed = without_quotes(replace(signed, waived=without_causes(signed.waived, cases)), cases)
        with record.changing():
            adopt(session, ledger)
            record.add(SIGN_OFFS, [signed])
    return SignResult(released=not reject, sign_off=signed)


def _on_disk(suite: Suite, tested: AgentVersion, chosen: str = "") -> AgentOnDisk:
    if tested.imported or not (chosen or suite.config.agent):
        return AgentOnDisk(suite.workspace, tested.name, tested.settings, is_opaque=tested.imported)
    return suite.agent_on_disk(chosen or None)


def _released(
    session: Session, ledger: Ledger, evaluation: Evaluation, on_disk: AgentOnDisk, waiver: str
) -> tuple[Evaluation, list[str]]:
    """The run as it is signed, and the other runs that were counted with it. Raises if it may not be released."""
    suite, run, tested = session.suite, evaluation.run, evaluation.run_context.agent
    changes = [] if tested.imported else on_disk.changes_since(tested)
    is_this_agent = tested.is_same_as if tested.imported or changes else on_disk.is_still
    runs = [] if tested.imported else _scores_by(ledger, is_this_agent, lambda other: other.origin != run.origin)
    on_this_prompt = [other for other in runs if not other_prompts(run.prompts, [other.run])]
    others = results_by_run(_on_todays_data(suite, on_this_prompt), evaluation.plan.cases, evaluation.plan.graders)
    # An earlier model's good runs must not make up for this one's poor runs.
    on_this_model = {other.run.origin for other in runs if set(other.run.models) >= set(run.models)}
    alike = {origin: results for origin, results in others.items() if origin in on_this_model}
    today = run_context_of(session, ledger, tested, is_this_agent, run.clock)
    pooled = pooled_reasons(evaluation.tally, others, today)
    candidate = Candidate(
        evaluation=evaluation,
        waiver=waiver,
        agent_changes=changes,
        run_context=today,
        grading=suite.plan.grading,
        changed_files=suite.workspace.changed(run.set_files | run.judge_files),
        coverage=suite.config.coverage,
        pooled=pooled or (pooled_reasons(evaluation.tally, alike, today) if len(alike) < len(others) else []),
        history_holds=ledger.holds,
        later_runs=[other.run for other in runs if other.run.clock > run.clock],
    )
    if obstacles := release_obstacles(candidate):
        raise TruebarError("\n- ".join([f"Run {run.id} cannot be released:", *obstacles]))
    # What was set after the run, with no change of content, belongs in what is signed.
    as_signed = dataclasses.replace(
        evaluation,
        run=replace(run, set_version=today.set_version),
        plan=replace(evaluation.plan, coverage=suite.config.coverage, model_updates=suite.config.model_updates),
        decision=verdict_of(candidate.reasons),
    )
    return as_signed, list(others)


def _scores_by(ledger: Ledger, is_this_agent: IsThisAgent, wanted: Callable[[Run], bool]) -> list[Scores]:
    """This agent's runs: those in the history, those that were pruned, and those in the store."""

    def counts(run: Run) -> bool:
        return wanted(run) and run.tested is not None and is_this_agent(run.tested)

    local = [scores_of(run, stored_tally(ledger.store, run)) for run in ledger.store.runs(unlisted=True) if counts(run)]
    return [*(scores for scores in (*ledger.shared, *ledger.pruned) if counts(scores.run)), *local]


def _on_todays_data(suite: Suite, every: Iterable[Scores]) -> list[Scores]:
    """A run whose stand-ins or checks read other data than they do today was made on another set."""
    return [scores for scores in every if not suite.workspace.changed(scores.run.set_files)]


def _notes(suite: Suite, ledger: Ledger, tested: AgentVersion, others: list[str]) -> Iterable[str]:
    if others:
        yield f"The decision rests on this run and {count(len(others), 'other full run')} of the agent: {some(others)}."
    decisions = {run.id: run.outcome.decision for run in ledger.runs() if run.outcome and run.id in others}
    if blocked := [name for name, decision in decisions.items() if decision.verdict == "block"]:
        yield f"The same agent was blocked on the same set in {count(len(blocked), 'other run')}: {some(blocked)}."
    if not _is_the_suites(suite, tested):
        yield f"`status` speaks of the agent that the suite names, and that is not {tested.name}."


def _is_the_suites(suite: Suite, tested: AgentVersion) -> bool:
    if not suite.config.agent:
        return True
    own = suite.agent_on_disk()
    return not tested.imported and own.settings == tested.settings and not own.varied_since(tested)


def status(suite: StrPath = ".") -> StatusResult:
    """Whether the last sign-off of the agent that the suite names is a release that still describes what is on disk."""
    with open_ledger(written := read_suite(suite)) as ledger:
        sign_offs = sorted(ledger.record.entries(SIGN_OFFS, SignOff), key=lambda one: (one.at, one.clock))
        if not sign_offs:
            return StatusResult(released=False, sign_off=None, changed=[])
        signed = next((one for one in reversed(sign_offs) if _is_the_suites(written, one.agent)), sign_offs[-1])
        if signed.decision == "reject":
            return StatusResult(released=False, sign_off=signed, changed=[])
        changed = lapses(signed, today := _today(written, ledger, signed))
        notes = [*failures_of_same_code(written, ledger, _on_disk(written, signed.agent)), *later_blocks(today)]
    return StatusResult(released=not changed, sign_off=signed, changed=changed, notes=notes)


def lapses_of(ledger: Ledger, signed: SignOff, every: list[SignOff]) -> list[str]:
    """Why this release does not describe what is on disk today."""
    since = (one for one in every if (one.at, one.clock) > (signed.at, signed.clock))
    rejections = [one for one in since if one.decision == "reject" and one.agent.is_same_as(signed.agent)]
    found = [f"{one.by} has rejected a later run of this agent" for one in rejections[-1:]]
    return found + lapses(signed, _today(read_suite(ledger.store.suite_folder), ledger, signed))


def _today(suite: Suite, ledger: Ledger, signed: SignOff) -> Today:
    record, lock, graders = ledger.record, Lock(ledger.record), suite.graders(signed.read_only)
    on_disk = _on_disk(suite, signed.agent, "" if suite.config.agent else signed.chosen_agent)
    changes = on_disk.changes_since(signed.agent)
    if signed.agent.imported and suite.config.agent:
        changes = [f"imported trials were signed, and the suite names {suite.agent_on_disk().name}"]
    is_this_agent = signed.agent.is_same_as if signed.agent.imported or changes else on_disk.is_still
    since = _scores_by(ledger, is_this_agent, lambda run: run.clock > (signed.run_clock or signed.clock))
    since_signing = sorted((one for one in since if one.run.clock > signed.clock), key=lambda one: one.run.clock)
    full_runs = results_by_run(_on_todays_data(suite, since_signing), suite.cases, graders)
    return Today(
        agent_changes=changes,
        set_fingerprint=suite.fingerprint,
        set_edits=_set_edits(suite, lock, signed),
        changed_files=suite.workspace.changed(signed.set_files),
        grading=suite.grading_fingerprint(graders),
        proof=stored_proof(suite, record) if suite.needs_judge else None,
        holds=[*lock_status(suite, lock, opened_by_set(suite, ledger))[1], *promoted_baselines(suite, record)[1]],
        standing=open_failures(past_of(ledger), suite.cases, graders, is_this_agent, 0, Excuses(ledger, suite))[0],
        history_holds=ledger.holds,
        runs_since=[scores.run for scores in since],
        missed_floors=list(clearly_missed_floors(Plan(suite.cases, suite.case_set.gate, ""), list(full_runs.values()))),
    )


def _set_edits(suite: Suite, lock: Lock, signed: SignOff) -> list[str]:
    entry = next((entry for entry in lock.entries.values() if entry.fingerprint == signed.set_fingerprint), None)
    if suite.fingerprint == signed.set_fingerprint or entry is None or not lock.record.has(entry.file):
        return []
    return [str(edit) for edit in pending_edits(lock.set_at(entry, suite.case_set), suite.case_set, suite.held_out_ids)]
