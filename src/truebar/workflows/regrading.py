"""Grading a stored run's trials again, as another run. What an edit has not touched is inherited as it is."""

from collections import Counter
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from msgspec.structs import replace

from truebar.gate.evaluation import Evaluation
from truebar.runner.schedule import FixedSchedule, Job
from truebar.store.runs import RunStore
from truebar.suite.keys import grading_key, successors
from truebar.types import Attempt, Case, Plan, Run, RunContext
from truebar.wording import count
from truebar.workflows.execution import Execution, begin_run, planned
from truebar.workflows.ledger import Ledger
from truebar.workflows.session import Session
from truebar.workflows.stored_runs import stored_tally


class Carried(NamedTuple):
    """What becomes of a stored case's trials. `attempts` has, by row, those whose state at the end is another today."""

    case: Case
    is_graded_alike: bool = False
    keeps_judgements: bool = True
    attempts: Mapping[int, Attempt] = {}


def is_whole_copy(run: Run) -> bool:
    """False for a regrade that was cut short, and so lacks trials that its parent has."""
    return run.kind != "regrade" or run.copied


def is_graded_as_today(session: Session, plan: Plan, run: Run) -> bool:
    changed = session.suite.workspace.changed(run.set_files | run.judge_files)
    return plan.grading == session.suite.plan.grading and not changed


def grade_again(
    session: Session,
    ledger: Ledger,
    source: Run,
    run_context: RunContext,
    *,
    unlisted_as: str = "",
    everything: bool = False,
) -> Evaluation:
    """With `everything`, no grade is inherited."""
    store, suite = ledger.store, session.suite
    while not is_whole_copy(source):
        source = ledger.find(source.parent)
    old = store.plan(source)
    last, ungraded = (
        ({case.id: case.trials for case in old.cases}, set()) if _is_plain(source) else store.survey(source)
    )
    today = successors(old.cases, suite.cases)
    carried = _carried(session, store, source, old, today)
    again = {
        name: one for name, one in carried.items() if everything or name in ungraded or not _is_inherited(name, one)
    }
    inherited = carried.keys() - again.keys()
    plan = planned(suite, source.trials, {one.case.id: last.get(name, 0) for name, one in carried.items()})
    with store.transaction():
        run = begin_run(session, store, "regrade", plan, run_context, unlisted_as, **_kept_from(source))
        run.failures = tuple(failure for failure in source.failures if failure.case in inherited)
        run.set_files, run.judge_files = map(suite.workspace.hashes, (source.set_files, source.judge_files))
        if stale := len(today) - len(carried):
            run.stopped = f"the input, context, fixture, faults or stand-ins of {count(stale, 'case')} changed"
        if inherited:
            store.inherit(run, source, {case.id for case in old.cases} - inherited)
        store.save(run)
    with store.working_on(run):
        execution = Execution(session, ledger, run, run_context, stored_tally(store, run, plan))
        total = sum(last.get(name, 0) for name in again)
        return execution.carry_out(FixedSchedule(stored_jobs(store, source, again)), total=total, share=everything)


def _is_plain(run: Run) -> bool:
    return bool(run.outcome and run.outcome.is_plain)


def _kept_from(source: Run) -> dict[str, object]:
    names = ["untracked", "notices", "chosen_agent", "agent_at_end", "trials", "clock", "commit", "branch"]
    names += ["was_whole", "replayed", "name", "variant", "prompts"]
    return {name: getattr(source, name) for name in names} | {"parent": source.id, "root": source.origin}


def _is_inherited(old_id: str, carried: Carried) -> bool:
    return carried.is_graded_alike and carried.case.id == old_id and not carried.attempts


def _carried(session: Session, store: RunStore, source: Run, old: Plan, today: dict[str, Case]) -> dict[str, Carried]:
    """By its old id, each case whose trials still stand.

    One trial that would have gone otherwise voids its whole case, since those that are left are no fair sample.
    """
    suite = session.suite
    graders = suite.plan.graders
    files_changed = bool(suite.workspace.changed(source.set_files))
    judge_changed = bool(suite.workspace.changed(source.judge_files))
    all_in_doubt = (files_changed and bool(old.tools)) or old.graders.get("recordings", "") != graders["recordings"]
    carried, doubtful = {}, {}
    for case in (case for case in old.cases if case.id in today):
        new = today[case.id]
        is_alike = grading_key(replace(case, stimulus=new.stimulus), old.graders) == grading_key(new, graders)
        is_alike = (
            is_alike and case.regression == new.regression and not (files_changed or (judge_changed and new.is_judged))
        )
        if all_in_doubt or case.stimulus != new.stimulus:
            doubtful[case.id] = case
            is_alike = is_alike and case.fixture_content == new.fixture_content
        carried[case.id] = Carried(new, is_alike, not judge_changed, {})
    if doubtful:
        _reenact(session, store, source, old, doubtful, carried)
    return carried


def _reenact(
    session: Session, store: RunStore, source: Run, old: Plan, doubtful: dict[str, Case], carried: dict[str, Carried]
) -> None:
    from truebar.agents.reenacting import Reenactor

    with Reenactor(session.suite, session.gateway, old) as reenactor:
        for trial in (trial for trial in store.located(source, doubtful) if trial.case in carried):
            one = carried[trial.case]
            attempt = reenactor.as_it_would_be(doubtful[trial.case], one.case, trial.attempt)
            if attempt is None:
                del carried[trial.case]
            elif attempt is not trial.attempt:
                carried[trial.case] = one._replace(is_graded_alike=False, attempts={**one.attempts, trial.row: attempt})


def stored_jobs(store: RunStore, source: Run, carried: Mapping[str, Carried]) -> Iterator[Job]:
    """The source's attempts at these cases."""
    later = store.attempts_by_trial(source, carried) if carried and not _is_plain(source) else Counter()
    for trial in store.located(source, carried) if carried else ():
        one, superseded = carried[trial.case], trial.grade.superseded
        if not superseded:
            later[trial.case, trial.number] -= 1
            superseded = later[trial.case, trial.number] > 0
        changed = one.attempts.get(trial.row)
        yield Job(
            one.case,
            trial.number,
            changed or trial.attempt,
            trial.judgement if one.keeps_judgements else None,
            superseded,
            trial.grade,
            one.is_graded_alike and trial.grade.is_final,
            0 if changed else trial.row,
        )
