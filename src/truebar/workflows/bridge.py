"""`bridge`: one agent on two versions of the set, so that the series has a joint and no silent step."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import chain

from truebar.agents.executor import local_executor
from truebar.curation.lock import Lock
from truebar.curation.versions import lock_status, suite_at
from truebar.errors import TruebarError
from truebar.gate.tally import Tally
from truebar.reporting.results.versions import BridgeResult, BridgeSide
from truebar.runner.schedule import FixedSchedule, Job
from truebar.store.record import BRIDGES
from truebar.store.runs import new_run_id, now
from truebar.types import BridgeRecord, Case, Plan, RunContext, StrPath
from truebar.workflows.execution import Execution, begin_run, planned
from truebar.workflows.ledger import open_ledger
from truebar.workflows.locking import opened_so_far
from truebar.workflows.regrading import Carried, stored_jobs
from truebar.workflows.run import run
from truebar.workflows.session import open_session


def bridge(suite: StrPath = ".", *, progress: bool = True) -> BridgeResult:
    """Score today's agent on the previous version of the set and on this one. Trials it has already made are reused."""
    with open_session(suite) as session, open_ledger(session.suite, create=True) as ledger:
        record, on_disk, lock = session.record, session.suite.agent_on_disk(), Lock(session.record)
        number, holds = lock_status(session.suite, lock, opened_so_far(session, ledger))
        if number < 2:
            raise TruebarError(
                holds[0].message if holds else "The set has no earlier version. `truebar amend` makes one."
            )
        own = [one for one in ledger.store.runs() if one.tested and on_disk.is_still(one.tested)]
    new = run(suite, resume=own[-1].id if own else False, progress=progress).evaluation

    with open_session(suite, progress) as session, open_ledger(session.suite, create=True) as ledger:
        store, agent = ledger.store, new.run_context.agent
        earlier = replace(session, suite=suite_at(session.suite, record, lock.read(lock.versions[-2])))
        if earlier.suite.config.judge is None and earlier.suite.needs_judge:
            raise TruebarError(f"Version {number - 1} needs a judge, and the suite has none now. Put `judge:` back.")
        plan = planned(earlier.suite)
        left = {
            (case.id, trial): case
            for trial in range(1, 1 + max(c.trials for c in plan.cases))
            for case in plan.cases
            if trial <= case.trials
        }
        sources = [new.run, *(one for one in reversed(own) if one.set_version == number - 1)][:2]
        stored = (
            job for source in sources for job in stored_jobs(store, source, _asked_alike(store.plan(source), plan))
        )
        reused = (
            job
            for job in stored
            if job.attempt and not (job.attempt.error or job.superseded) and left.pop((job.case.id, job.number), None)
        )
        fresh = (Job(case, trial) for (_, trial), case in _once_reached(left))
        run_context = RunContext(agent, earlier.suite.fingerprint, number - 1)
        old_run = begin_run(earlier, store, "run", plan, run_context, unlisted_as=f"{new_run_id()}-on-{number - 1}")
        old_run.set_version = 0  # the lock speaks of today's set
        with local_executor(earlier.suite, session.gateway) as executor:
            schedule = FixedSchedule(chain(reused, fresh))
            old = Execution(earlier, ledger, old_run, run_context, Tally(plan)).carry_out(
                schedule, executor, share=False
            )
        old_run.set_version = number - 1

    whole = old.is_whole and new.is_whole
    if whole:
        rates = old.pass_rate or 0.0, new.pass_rate or 0.0
        with record.changing():
            record.add(BRIDGES, [BridgeRecord(now(), agent.name, agent.fingerprint, (number - 1, number), rates)])
    return BridgeResult(
        previous=BridgeSide.of(old),
        current=BridgeSide.of(new),
        reused=old.tally.attempts - len(left),
        recorded=whole,
        evaluations=(old, new),
    )


def _asked_alike(stored: Plan, plan: Plan) -> dict[str, Carried]:
    stimuli = {case.id: case.stimulus for case in stored.cases}
    return {case.id: Carried(case) for case in plan.cases if stimuli.get(case.id) == case.stimulus}


def _once_reached(left: dict[tuple[str, int], Case]) -> Iterator[tuple[tuple[str, int], Case]]:
    """What is left by the time that every stored trial has been taken."""
    yield from list(left.items())
