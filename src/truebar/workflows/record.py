"""`record`: the agent runs once, and the answers to the calls under `recorded:` are kept."""

from collections.abc import Iterable

from truebar import limits
from truebar.agents.executor import local_executor
from truebar.errors import TruebarError
from truebar.files.text import display_path
from truebar.reporting.progress import showing_progress
from truebar.reporting.results.starting import RecordResult
from truebar.runner.budget import Budget, StoppingSchedule
from truebar.runner.engine import Engine
from truebar.runner.schedule import FixedSchedule, Job
from truebar.types import Attempt, Grade, NoticeKind, StrPath, Trial
from truebar.workflows.run import select_cases
from truebar.workflows.session import Session, open_session


def record(
    suite: StrPath = ".",
    *,
    trials: int = 1,
    only: str | Iterable[str] | None = None,
    again: bool = False,
    progress: bool = True,
) -> RecordResult:
    """Let the calls under `recorded:` go out where they have no recording yet. No write is sent, and no run is stored.

    `again` records every call anew, and then removes the recordings that were not used.
    """
    if not 1 <= trials <= limits.TRIALS_PER_CASE:
        raise TruebarError(f"--trials must be between 1 and {limits.TRIALS_PER_CASE:,}, but it is {trials}.")
    with open_session(suite, progress, is_recording=True) as session:
        loaded, recordings = session.suite, session.gateway.recordings
        if not loaded.config.recorded:
            raise TruebarError(f'{loaded.where()}: nothing is to be recorded. Add `recorded: ["GET HOST/*"]` to it.')
        chosen = select_cases(loaded.cases, only)
        cases = [case for case in loaded.cases if chosen is None or case.id in chosen]
        if again:
            recordings.forget()
        errors = _play(session, [Job(case, number) for number in range(1, trials + 1) for case in cases])
        refused = [notice for notice in loaded.notices.notices() if notice.kind is NoticeKind.REFUSED]
        removed = recordings.remove_unused() if again and chosen is None and not (errors or refused) else 0
    return RecordResult(
        recorded=[display_path(file) for file in sorted(recordings.made)],
        kept=len(recordings.files) - len(recordings.made),
        removed=removed,
        errors=errors,
        refused=refused,
    )


def _play(session: Session, jobs: list[Job]) -> dict[str, str]:
    """For each case that had an error, its message."""

    async def leave_ungraded(job: Job, attempt: Attempt) -> Trial:
        budget.spend(attempt.usage)
        return Trial(job.case.id, job.number, Grade("errored"), attempt)

    errors: dict[str, str] = {}
    budget, done = Budget(session.suite.config.max_cost), 0
    with local_executor(session.suite, session.gateway) as executor:
        schedule = StoppingSchedule(FixedSchedule(jobs), budget, [session.suite.notices, *executor.models])
        engine = Engine(
            schedule,
            executor,
            leave_ungraded,
            concurrency=executor.concurrency,
            timeout=executor.timeout,
            on_close=executor.close,
        )
        with showing_progress("Trials", session.progress) as update:
            for batch in engine.batches():
                errors |= {trial.case: trial.attempt.error for trial in batch if trial.attempt.error}
                done += len(batch)
                update(done, len(jobs), "")
    if schedule.stopped:
        errors |= {job.case.id: f"not run: {schedule.stopped}" for job in jobs[done:] if job.case.id not in errors}
    return errors
