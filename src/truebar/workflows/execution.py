"""Seeing a run through: its place in the store, every trial stored as it ends, then the verdict."""

from collections.abc import Mapping
from typing import Any, Literal

from msgspec.structs import replace

from truebar.gate.evaluation import Evaluation
from truebar.gate.judged import models_of
from truebar.gate.tally import MISSING, Tally
from truebar.reporting.progress import counts_so_far, showing_progress
from truebar.reporting.results.report import Interrupted, Report
from truebar.runner.budget import Budget, Haltable, StoppingSchedule
from truebar.runner.engine import Engine, Executor
from truebar.runner.grading import TrialGrader
from truebar.runner.schedule import Schedule
from truebar.store.runs import RunStore, new_run_id, now
from truebar.types import Case, Outcome, Plan, Run, RunContext
from truebar.usercode.loading import LoadedSuite
from truebar.usercode.process import catching_signals
from truebar.workflows.session import Session


def planned(suite: LoadedSuite, trials: int = 0, last_trials: Mapping[str, int] | None = None) -> Plan:
    """Trials beyond the suite's own count are planned too, so that none of them can be left out of the verdict."""

    def stretched(case: Case) -> Case:
        most = max(trials, last_trials.get(case.id, 0) if last_trials else 0)
        return replace(case, trials=most) if most > case.trials else case

    return replace(suite.plan, cases=list(map(stretched, suite.cases)))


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
    run = Run(
        id=unlisted_as or new_run_id(),
        suite=session.suite.name,
        started=now(),
        kind=kind,
        agent=run_context.agent.name,
        set_fingerprint=run_context.set_fingerprint,
        set_version=run_context.set_version,
        **details,
    )
    store.create(run, plan, run_context, listed=not unlisted_as)
    return run


def execute(
    session: Session,
    store: RunStore,
    run: Run,
    run_context: RunContext,
    tally: Tally,
    schedule: Schedule,
    executor: Executor | None = None,
    total: int | None = None,
) -> Evaluation:
    """Do the schedule's jobs for a run that is in the store. `total` is how many there are, where that is known."""
    config, judge = session.suite.config, session.judge
    models: list[Haltable] = [session.suite.notices, *(executor.models if executor else ())]
    if judge:
        models.append(judge.model)
    budget = Budget(config.max_cost)
    budget.spend(tally.usage.values())
    stopping = StoppingSchedule(schedule, budget, models)

    async def close_models() -> None:
        if executor:
            await executor.close()
        if judge:
            await judge.model.close()

    grader = TrialGrader(session.suite, judge, budget)
    for earlier in store.trials(run) if executor and tally.usage else ():
        grader.repeats.note(earlier.case, earlier.attempt)
    engine = Engine(
        # Grading what is already there never stops early: a trial left behind could hide a failure.
        stopping if executor else schedule,
        executor,
        grader,
        concurrency=executor.concurrency if executor else config.concurrency,
        timeout=executor.timeout if executor else config.timeout,
        on_close=close_models,
    )
    before = tally.attempts
    with catching_signals(engine.abandon) as interrupted, showing_progress("Trials", session.progress) as progress:
        for batch in engine.batches():
            _keep_notices(session, store, run)
            if batch:
                store.add(run, batch)
                for trial in batch:
                    tally.add(trial.case, trial.number, trial.grade)
            progress(tally.attempts - before, tally.planned if total is None else total, counts_so_far(tally))
        _keep_notices(session, store, run)
        if interrupted.is_set():
            run.stopped, run.forecast = "the run was interrupted", None
        else:
            run.stopped, run.forecast = stopping.stopped or run.stopped, schedule.forecast
            run.copied = run.kind == "regrade"
        evaluation = Evaluation.of(run, run_context, tally)
        models_used = tuple(models_of(tally, "agent"))
        run.outcome = Outcome(evaluation.decision, tally.attempts, evaluation.pass_rate, models_used)
        store.save(run)
    if interrupted.is_set() and tally.marks[MISSING]:
        raise Interrupted(Report.of(evaluation, store.suite_folder))
    return evaluation


def _keep_notices(session: Session, store: RunStore, run: Run) -> None:
    known = set(run.notices)
    if new := [notice for notice in session.suite.notices.notices() if notice not in known]:
        run.notices += tuple(new)
        store.save(run)
