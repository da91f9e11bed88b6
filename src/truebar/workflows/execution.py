"""Seeing a run through: its place in the store, every trial stored as it ends, then the verdict."""

import time
from collections.abc import Iterable, Mapping
from typing import Any, Literal

from msgspec.structs import replace

from truebar.gate.evaluation import Evaluation
from truebar.gate.judged import fails_good_work, models_of
from truebar.gate.prompts import prompts_in
from truebar.gate.standing import cleared_by, failure_in
from truebar.gate.tally import MISSING, Tally, is_judges_call
from truebar.gate.visibility import no_model_call
from truebar.identity.agents import AgentOnDisk
from truebar.identity.git import checkout_of
from truebar.reporting.progress import counts_so_far, showing_progress
from truebar.reporting.results.report import Interrupted, Report
from truebar.runner.budget import Budget, Haltable, StoppingSchedule
from truebar.runner.engine import Engine, Executor
from truebar.runner.grading import TrialGrader
from truebar.runner.replay import live_models
from truebar.runner.schedule import RetryingSchedule, Schedule
from truebar.store.runs import RunStore, new_run_id, now
from truebar.types import CLEAN_TRIALS, Case, Grade, NoticeKind, OpenFailure, Outcome, Plan, Run, RunContext, Trial
from truebar.usercode.loading import LoadedSuite
from truebar.usercode.process import catching_signals
from truebar.workflows.ledger import Ledger
from truebar.workflows.session import Session


def planned(
    suite: LoadedSuite,
    trials: int = 0,
    last_trials: Mapping[str, int] | None = None,
    to_clear: Iterable[OpenFailure] = (),
) -> Plan:
    """Trials beyond the suite's own count are planned too, so that none of them can be left out of the verdict."""
    clearing = dict.fromkeys((failure.case for failure in to_clear), CLEAN_TRIALS)

    def stretched(case: Case) -> Case:
        most = max(trials, last_trials.get(case.id, 0) if last_trials else 0, clearing.get(case.id, 0))
        return replace(case, trials=most) if most > case.trials else case

    return replace(suite.plan, cases=list(map(stretched, suite.cases)), clearing=tuple(clearing))


def begin_run(
    session: Session,
    store: RunStore,
    kind: Literal["run", "import", "regrade"],
    plan: Plan,
    run_context: RunContext,
    unlisted_as: str = "",
    **details: Any,
) -> Run:
    """A run with an `unlisted_as` id is Truebar's own working, and never the latest."""
    if session.judge:
        session.judge.get_ready()
    commit, branch, by = checkout_of(session.suite.folder)
    run = Run(
        id=unlisted_as or new_run_id(),
        suite=session.suite.name,
        started=now(),
        kind=kind,
        agent=run_context.agent.name,
        set_fingerprint=run_context.set_fingerprint,
        set_version=run_context.set_version,
        tested=run_context.agent,
        clock=time.time(),
        commit=commit,
        branch=branch,
        by=by,
        grading=plan.grading,
    )
    run = replace(run, **details)
    store.create(run, plan, run_context, listed=not unlisted_as)
    return run


class Execution:
    """A run that is in the store, and its tally so far. `agent` is given where new trials are made."""

    def __init__(
        self,
        session: Session,
        ledger: Ledger,
        run: Run,
        run_context: RunContext,
        tally: Tally,
        agent: AgentOnDisk | None = None,
    ) -> None:
        self._session, self._ledger, self._store, self._agent = session, ledger, ledger.store, agent
        self._run, self._run_context, self._tally = run, run_context, tally
        self._sightings_kept: object = None
        self._known_before = dict(run_context.agent.files), dict(run.set_files), dict(run.judge_files)
        self._failed = {failure.case for failure in run.failures}

    def carry_out(
        self, schedule: Schedule, executor: Executor | None = None, total: int | None = None, *, share: bool = True
    ) -> Evaluation:
        """Do the schedule's jobs. `total` is how many there are, where that is known."""
        run, tally, session = self._run, self._tally, self._session
        engine, stopping = self._engine(schedule, executor)
        before = tally.attempts
        with catching_signals(engine.abandon) as interrupted, showing_progress("Trials", session.progress) as progress:
            for batch in engine.batches():
                self._keep(batch)
                progress(tally.attempts - before, tally.planned if total is None else total, counts_so_far(tally))
            self._keep([])
            if interrupted.is_set():
                run.stopped, run.forecast = "the run was interrupted", None
            else:
                run.stopped, run.forecast = stopping.stopped or run.stopped, schedule.forecast
                run.copied = run.kind == "regrade"
            evaluation = self._conclude()
            if run.was_whole:
                from truebar.workflows.drift import note_drift

                note_drift(self._ledger, run, self._run_context, tally)
            self._ledger.share(run, tally, whole=share)
            if new := [hold for hold in self._ledger.holds if hold not in self._run_context.holds]:
                self._run_context.holds += tuple(new)
                evaluation = self._conclude()
        if interrupted.is_set() and tally.marks[MISSING]:
            raise Interrupted(Report.of(evaluation, self._store.suite_folder))
        return evaluation

    def _engine(self, schedule: Schedule, executor: Executor | None) -> tuple[Engine, StoppingSchedule]:
        suite, judge, tally = self._session.suite, self._session.judge, self._tally
        models: list[Haltable] = [suite.notices, *(executor.models if executor else ())]
        if judge and judge.settings.model:
            models.append(judge.model)
        budget = Budget(suite.config.max_cost)
        budget.spend(tally.paid.values())
        stopping = StoppingSchedule(RetryingSchedule(schedule, tally.cases, suite.config.retries), budget, models)

        async def close_models() -> None:
            if executor:
                await executor.close()
            if judge:
                await judge.close()

        grader = TrialGrader(suite, judge, budget)
        for earlier in self._store.trials(self._run) if executor and tally.usage else ():
            grader.repeats.note(earlier.case, earlier.attempt)
        engine = Engine(
            # Grading what is already there never stops early: a trial left behind could hide a failure.
            stopping if executor else schedule,
            executor,
            grader,
            concurrency=executor.concurrency if executor else suite.config.concurrency,
            timeout=executor.timeout if executor else suite.config.timeout,
            on_close=close_models,
        )
        return engine, stopping

    def _keep(self, batch: list[Trial]) -> None:
        """Trials are stored together with what they showed, so that a kill cannot part a failure from its agent."""
        run, tally = self._run, self._tally
        known = set(run.notices)
        notices = tuple(notice for notice in self._session.suite.notices.notices() if notice not in known)
        has_seen_more = self._note_sightings()
        if not (batch or notices or has_seen_more):
            return
        failures = len(run.failures)
        run.notices += notices
        if notices:
            run.prompts = prompts_in(run.noticed(NoticeKind.PROMPT))
        has_seen_more = self._note_replies(batch) or has_seen_more
        with self._store.transaction():
            for trial, grade in zip(batch, self._store.add(run, batch), strict=True):
                tally.add(trial.case, trial.number, grade)
                if grade.status != "passed" and trial.case not in self._failed:
                    self._note_failure(trial, grade)
            if notices or has_seen_more or len(run.failures) > failures:
                self._store.save(run, self._run_context if has_seen_more else None)

    def _note_replies(self, batch: list[Trial]) -> bool:
        """Whether the run has more to say of its models' replies."""
        run = self._run
        before = run.replayed, run.replied
        for trial in batch if self._agent else ():
            if trial.attempt.replies or trial.judgement:
                is_replayed = any(reply.replayed for reply in trial.attempt.replies)
                run.replayed = run.replayed or is_replayed or bool(trial.judgement and trial.judgement.replayed)
                for asked, model in live_models(trial):
                    if model not in run.replied.get(asked, ()):
                        run.replied = run.replied | {asked: (*run.replied.get(asked, ()), model)}
        return before != (run.replayed, run.replied)

    def _note_failure(self, trial: Trial, grade: Grade) -> None:
        case, proof, plan = self._tally.cases[trial.case].case, self._run_context.judge, self._tally.plan
        if not grade.never and is_judges_call(grade) and proof and fails_good_work(proof, plan.gate):
            return
        if failure := failure_in(case, plan.graders, trial.number, grade):
            self._run.failures += (failure,)
            self._failed.add(trial.case)

    def _note_sightings(self) -> bool:
        suite, run = self._session.suite, self._run
        if (changes := suite.sightings.changes) == self._sightings_kept:
            return False
        self._sightings_kept = changes
        agent_files, set_files, judge_files = self._known_before
        if self._agent:
            kept = suite.sightings.unwritten(agent_files)
            run.tested = self._run_context.agent = self._agent.version(kept | suite.sightings.names("agent"))
        run.set_files = set_files | suite.workspace.hashes(suite.sightings.names("set"))
        run.judge_files = judge_files | suite.workspace.hashes(suite.sightings.names("judge"))
        return True

    def _conclude(self) -> Evaluation:
        run, run_context, tally = self._run, self._run_context, self._tally
        if run.set_files and run_context.set_version and run.set_version == run_context.set_version:
            from truebar.workflows.locking import check_lock

            check_lock(self._session, self._ledger, run_context)  # its code has read more than was known at the start
            run.set_version = run_context.set_version
        if self._agent:
            run.was_whole = (run.was_whole or not tally.marks[MISSING]) and not run.replayed
        # A variant's clean trials say nothing of the agent that has to clear the failure.
        is_unseen = run.noticed(NoticeKind.UNTRACKED) or no_model_call(tally, run, run_context)
        if not (run.variant or run.noticed(NoticeKind.REFUSED) or is_unseen):
            run.cleared = tuple(dict.fromkeys([*run.cleared, *cleared_by(tally, run_context.to_clear)]))
        evaluation = Evaluation.of(run, run_context, tally)
        models, is_plain = tuple(models_of(tally, "agent")), evaluation.is_whole and tally.attempts == tally.planned
        run.outcome = Outcome(evaluation.decision, tally.attempts, evaluation.pass_rate, models, is_plain)
        self._store.save(run, run_context)
        return evaluation
