"""Grading a stored run's trials again, as another run."""

from collections.abc import Iterator

from truebar.gate.evaluation import Evaluation
from truebar.gate.flips import flips_between
from truebar.gate.tally import Tally
from truebar.runner.schedule import FixedSchedule, Job
from truebar.store.runs import RunStore
from truebar.types import Plan, Run, RunContext
from truebar.wording import count
from truebar.workflows.execution import begin_run, execute, planned
from truebar.workflows.session import Session
from truebar.workflows.stored_runs import stored_tally


def is_whole_copy(run: Run) -> bool:
    """False for a regrade that was cut short, and so lacks trials that its parent has."""
    return run.kind != "regrade" or run.copied


def grade_again(
    session: Session, store: RunStore, source: Run, run_context: RunContext, unlisted_as: str = ""
) -> Evaluation:
    while not is_whole_copy(source):
        source = store.find(source.parent)
    before, today = stored_tally(store, source), session.suite.by_id
    plan = planned(session.suite, source.trials, store.last_trials(source))
    stale = sum(case in today and today[case].stimulus != one.case.stimulus for case, one in before.cases.items())
    run = begin_run(
        session,
        store,
        "regrade",
        plan,
        run_context,
        unlisted_as,
        parent=source.id,
        untracked=source.untracked,
        notices=source.notices,
    )
    run.chosen_agent, run.agent_at_end, run.trials = source.chosen_agent, source.agent_at_end, source.trials
    if stale:
        run.stopped = f"the input, context, fixture, faults or tools of {count(stale, 'case')} changed"
    with store.working_on(run):
        schedule = FixedSchedule(stored_jobs(plan, store, source))
        evaluation = execute(session, store, run, run_context, Tally(plan), schedule, total=before.attempts)
    evaluation.flips = flips_between(before, evaluation.tally)
    return evaluation


def stored_jobs(plan: Plan, store: RunStore, source: Run) -> Iterator[Job]:
    """The source's attempts whose stimulus is still the plan's."""
    cases, later = {case.id: case for case in plan.cases}, store.attempts_by_trial(source)
    for trial in store.trials(source):
        case = cases.get(trial.case)
        if case is None or case.stimulus != trial.attempt.stimulus:
            continue
        superseded = trial.grade.superseded
        if (slot := (trial.case, trial.number)) in later and not superseded:
            later[slot] -= 1
            superseded = later[slot] > 0
        yield Job(case, trial.number, trial.attempt, trial.judgement, superseded, trial.grade.never)
