"""`sign` and `status`: who released what, and whether that still describes the disk."""

import dataclasses
from collections.abc import Iterable

from msgspec.structs import replace

from truebar.curation.edits import pending_edits
from truebar.curation.versions import SetVersion, adopt_additions, lock_status, version_file
from truebar.errors import TruebarError
from truebar.gate.evaluation import Evaluation
from truebar.gate.judged import models_of
from truebar.gate.release import Candidate, Today, lapses, release_obstacles
from truebar.identity.agents import version_from_files
from truebar.reporting.questions import five_questions
from truebar.reporting.results.releases import SignResult, StatusResult
from truebar.store.record import SIGN_OFFS, RecordFolder
from truebar.store.runs import RunStore, now, open_store, store_if_any
from truebar.suite.model import Suite
from truebar.suite.reading import read_suite
from truebar.types import AgentVersion, SignOff, StrPath
from truebar.values import digest
from truebar.wording import count, some
from truebar.workflows.baseline import promoted_baseline
from truebar.workflows.evidence import evidence_of
from truebar.workflows.proof import stored_proof
from truebar.workflows.run_context import run_context_of
from truebar.workflows.session import Session, open_session
from truebar.workflows.stored_runs import stored_evaluation


def sign(run: str | None = None, *, by: str, waive: str = "", reject: str = "", suite: StrPath = ".") -> SignResult:
    """Record that `by` releases the run, or rejects it for the reason in `reject`.

    A run that does not ship needs a written reason in `waive`. Never-ship failures and past incidents take none.
    """
    by, waive, reject = by.strip(), waive.strip(), reject.strip()
    if not by or (waive and reject):
        raise TruebarError("Give a name with --by, and at most one of --waive and --reject.")
    with open_session(suite) as session, open_store(session.suite.folder) as store:
        loaded, record = session.suite, session.record
        evaluation = stored_evaluation(store, store.find(run))
        tested, proof = evaluation.run_context.agent, evaluation.run_context.judge
        on_disk = _agent_on_disk(loaded, tested, evaluation.run.chosen_agent)
        if not reject:
            evaluation = _released(session, store, evaluation, on_disk, waive)
        signed = SignOff(
            by=by,
            at=now(),
            decision="reject" if reject else "release",
            run=evaluation.run.id,
            verdict=evaluation.verdict,
            pass_rate=evaluation.pass_rate,
            agent=on_disk if tested.imported else tested,
            suite_agent=digest(loaded.config.agent),
            set_version=evaluation.run.set_version,
            set_fingerprint=evaluation.run.set_fingerprint,
            grading=evaluation.plan.grading,
            answers=five_questions(evidence_of(store, evaluation)),
            chosen_agent=evaluation.run.chosen_agent,
            models=tuple(models_of(evaluation.tally, "agent")),
            judge=proof.fingerprint if proof else "",
            waived=() if reject else evaluation.reasons,
            reason=reject or waive,
            notes=_other_runs(store, evaluation),
            read_only=tuple(sorted(loaded.read_only)),
        )
        with record.changing():
            adopt_additions(record, loaded)
            record.append(SIGN_OFFS, [signed])
    return SignResult(released=not reject, sign_off=signed)


def _released(
    session: Session, store: RunStore, evaluation: Evaluation, on_disk: AgentVersion, waiver: str
) -> Evaluation:
    """The run as it is signed. Raises if it may not be released."""
    coverage = session.suite.config.coverage
    today = run_context_of(session, store, evaluation.run_context.agent)
    candidate = Candidate(evaluation, waiver, on_disk, today, session.suite.plan.grading, coverage)
    if obstacles := release_obstacles(candidate):
        raise TruebarError("\n- ".join([f"Run {evaluation.run.id} cannot be released:", *obstacles]))
    # What was set after the run, with no change of content, belongs in what is signed.
    return dataclasses.replace(
        evaluation,
        run=replace(evaluation.run, set_version=today.set_version),
        plan=replace(evaluation.plan, coverage=coverage),
    )


def _agent_on_disk(suite: Suite, tested: AgentVersion, chosen: str) -> AgentVersion:
    """For imported trials, all that can be watched is the files that were there at the signing."""
    if tested.imported or not (chosen or suite.config.agent):
        return replace(version_from_files(suite.workspace, tested.name, tested.settings), imported=tested.imported)
    return suite.agent_version(chosen or None)


def _other_runs(store: RunStore, evaluation: Evaluation) -> tuple[str, ...]:
    """Running again until the bar is green leaves a trace."""
    own = evaluation.run
    blocked = [
        run.id
        for run in store.runs()
        if run.id != own.id and run.kind == "run" and run.set_fingerprint == own.set_fingerprint
        if run.outcome and run.outcome.decision.verdict == "block"
        if store.run_context(run).agent.fingerprint == evaluation.run_context.agent.fingerprint
    ]
    if not blocked:
        return ()
    return (f"The same agent was blocked on the same set in {count(len(blocked), 'other run')}: {some(blocked)}.",)


def status(suite: StrPath = ".") -> StatusResult:
    """Whether the last sign-off is a release that still describes what is on disk."""
    written = read_suite(suite)
    record = RecordFolder(written.folder)
    if not (sign_offs := record.read_lines(SIGN_OFFS, SignOff)):
        return StatusResult(released=False, sign_off=None, changed=[])
    signed = max(reversed(sign_offs), key=lambda one: one.at)  # a merge may have put the lines out of order
    if signed.decision == "reject":
        return StatusResult(released=False, sign_off=signed, changed=[])
    changed = lapses(signed, _today(written, record, signed))
    return StatusResult(released=not changed, sign_off=signed, changed=changed)


def _today(suite: Suite, record: RecordFolder, signed: SignOff) -> Today:
    was = None
    if suite.fingerprint != signed.set_fingerprint:
        was = record.read(version_file(signed.set_version), SetVersion)
    with store_if_any(suite.folder) as store:
        runs = store.runs() if store else []
    return Today(
        agent=_agent_on_disk(suite, signed.agent, signed.chosen_agent),
        suite_agent=digest(suite.config.agent),
        set_fingerprint=suite.fingerprint,
        set_edits=[str(edit) for edit in pending_edits(was.case_set, suite.case_set)] if was else [],
        grading=suite.grading_fingerprint(_read_only_when_signed(suite, signed)),
        proof=stored_proof(suite, record) if suite.needs_judge else None,
        holds=[*lock_status(suite, record)[1], *promoted_baseline(suite, record)[1]],
        runs=runs,
    )


def _read_only_when_signed(suite: Suite, signed: SignOff) -> Iterable[str]:
    """If the tools file has changed since, the grading differs whatever is given here."""
    if signed.read_only is not None:
        return signed.read_only
    if not suite.config.tools:
        return set(suite.case_set.read_only)
    with open_session(suite.path) as session:  # a sign-off that does not list them leaves only the code to ask
        return session.suite.read_only
