"""`run`: new runs, and finishing old ones."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack
from fnmatch import fnmatchcase
from typing import Any

from msgspec.structs import replace

from truebar import limits
from truebar.agents.executor import local_executor
from truebar.errors import TruebarError, needing_extra, suggest
from truebar.gate.tally import ERRORED, MISSING, Tally
from truebar.identity.agents import AgentOnDisk
from truebar.identity.changes import WATCH_HINT
from truebar.identity.objects import object_fingerprint
from truebar.reporting.results.report import Report
from truebar.runner.engine import Executor
from truebar.runner.schedule import FixedSchedule, Job, Schedule, whole_passes
from truebar.store.runs import RunStore
from truebar.suite.reading import suite_file
from truebar.suite.slices import slice_key
from truebar.suite.variants import name_mistake, names_a_local_server, shaping_variables, variant_named
from truebar.types import AgentSpec, AgentVersion, Attempt, Case, FindingKind, Run, RunContext, StrPath, Variant
from truebar.wording import some
from truebar.workflows.execution import Execution, begin_run, planned
from truebar.workflows.ledger import Ledger, open_ledger
from truebar.workflows.regrading import grade_again, is_graded_as_today, is_whole_copy
from truebar.workflows.run_context import run_context_of
from truebar.workflows.session import Session, open_session
from truebar.workflows.stored_runs import stored_tally
from truebar.workflows.variant_process import RunOptions, refuse_overridden, run_apart


def run(
    suite: StrPath = ".",
    *,
    agent: str | Callable[..., Any] | None = None,
    trials: int | None = None,
    only: str | Iterable[str] | None = None,
    quick: bool = False,
    replay: bool = True,
    resume: bool | str = False,
    max_cost: float | None = None,
    cluster: str | None = None,
    name: str = "",
    variant: str = "",
    progress: bool = True,
) -> Report:
    """Run the agent on the suite, grade each trial, and decide.

    `agent` is a function, `file.py:function` or a model, in place of the suite's. `only` takes case ids, globs
    and `key=value` slices. A run narrowed by `only`, or by fewer `trials` than the suite's, cannot ship.
    `quick` stops once the full run's verdict is forecast, and with `replay` pays only for requests that have changed.
    `resume` runs what is missing or was lost to an outage in the
    latest run, or in the run that it names. `max_cost`, in US dollars, takes the place of the suite's.
    `cluster` is "local", or the address of a Dask scheduler.
    `name` can stand for the run's id. `variant` is one of the suite's `variants`, which runs in a process of its own.
    """
    if trials is not None and not 1 <= trials <= limits.TRIALS_PER_CASE:
        raise TruebarError(f"--trials must be between 1 and {limits.TRIALS_PER_CASE:,}, but it is {trials}.")
    if max_cost is not None and not max_cost > 0:
        raise TruebarError(f"--max-cost must be more than 0, but it is {max_cost}.")
    if name and (mistake := name_mistake(name)):
        raise TruebarError(f"--name: {mistake}")
    only = only if only is None or isinstance(only, str) else list(only)
    options = RunOptions(trials, only, quick, replay, resume, max_cost, cluster, name, variant, progress)
    if resume and suite_file(suite).exists():
        with open_ledger(suite, create=True) as ledger:
            earlier = ledger.find(None if resume is True else resume)
        if variant and variant != earlier.variant:
            raise TruebarError(f"Run {earlier.title} is not of the variant `{variant}`. Name its run after --resume.")
        options.resume, options.variant = earlier.id, earlier.variant
    if options.variant and agent is not None:
        raise TruebarError(f"The variant `{options.variant}` says which agent runs. Leave out --agent.")
    return run_apart(suite, options) if options.variant else run_here(suite, options, agent)


def run_here(suite: StrPath, options: RunOptions, agent: AgentSpec | None = None) -> Report:
    """In this process, which for a variant is one that was started with its variables."""
    trials, quick, resume = options.trials, options.quick, options.resume
    with (
        open_session(suite, options.progress) as session,
        open_ledger(session.suite, create=True) as ledger,
        ExitStack() as stack,
    ):
        config, store = session.suite.config, ledger.store
        config.max_cost = options.max_cost or config.max_cost
        chosen = select_cases(session.suite.cases, options.only)
        most = trials if trials and trials < config.trials else None
        if quick and (resume or most or chosen is not None):
            raise TruebarError("--quick picks its own trials. Leave out --only, --resume and a smaller --trials.")
        earlier = ledger.find(None if resume is True else resume) if resume else None
        variant = variant_named(config, options.variant) if options.variant else Variant()
        if not callable(agent):  # an object may be false, as one with an empty history is
            agent = agent or variant.agent or (earlier and earlier.chosen_agent) or None
        on_disk = session.suite.agent_on_disk(agent)
        on_disk.varied = shaping_variables(variant, session.suite.workspace.environment)
        on_disk.is_opaque |= session.suite.modules.inherits_any(on_disk.code)
        version = _same_agent(earlier, on_disk, agent) if earlier else on_disk.version()
        executor = _executor(session, agent, options.cluster, stack)
        refuse_overridden(session.suite, options.variant)
        run_context = run_context_of(session, ledger, version, on_disk.is_still)
        if earlier:
            current = _up_to_date(session, ledger, earlier, run_context)
        else:
            plan = planned(session.suite, trials or 0, to_clear=run_context.to_clear)
            chosen_agent = agent if isinstance(agent, str) and not options.variant else ""
            current = begin_run(
                session, store, "run", plan, run_context, chosen_agent=chosen_agent, variant=options.variant
            )
        with store.working_on(current):
            current.trials = max(current.trials, trials or 0)
            current.name = options.name or current.name or options.variant
            tally = _reopen(session, store, current, run_context) if earlier else Tally(plan)
            store.save(current)
            if chosen is not None or most:
                current.stopped = f"{'--trials' if chosen is None else '--only'} left them out"
            cases = [one for one in tally.cases.values() if chosen is None or one.case.id in chosen]
            left = sum(one.marks[:most].count(MISSING) + one.marks[:most].count(ERRORED) for one in cases)
            jobs = whole_passes(cases, most)
            if earlier and session.judge:
                jobs = _rejudging(store, current, jobs)
            schedule: Schedule = FixedSchedule(jobs)
            if quick:
                from truebar.workflows.replay import quick_schedule  # brings numpy

                replay = options.replay and not names_a_local_server(variant)
                schedule = quick_schedule(session, ledger, current, tally.plan, run_context.baseline, replay=replay)
            try:
                execution = Execution(session, ledger, current, run_context, tally, on_disk)
                evaluation = execution.carry_out(schedule, executor, left)
            finally:
                if callable(agent):
                    current.agent_at_end = object_fingerprint(agent)
                    store.save(current)
        return Report.of(evaluation, session.suite.folder)


def _executor(session: Session, agent: AgentSpec | None, cluster: str | None, stack: ExitStack) -> Executor:
    if cluster is None:
        return stack.enter_context(local_executor(session.suite, session.gateway, agent))
    if callable(agent):
        raise TruebarError("Workers find an agent by its name. Give it as file.py:function.")
    with needing_extra("cluster", "--cluster"):
        from truebar.runner.cluster import on_cluster
    if cluster == "local":
        with local_executor(session.suite, session.gateway, agent):
            pass  # a mistake shows sooner here than on a worker
    return stack.enter_context(on_cluster(session.suite, agent, cluster))


def select_cases(cases: list[Case], only: str | Iterable[str] | None) -> set[str] | None:
    if only is None:
        return None
    ids = {case.id for case in cases}
    wanted = [only] if isinstance(only, str) else list(only) or [""]
    chosen = set()
    for word in (word.strip() for text in wanted for word in ([text] if text in ids else text.split(","))):
        key = slice_key(word)
        found = {word} & ids or {
            case.id for case in cases if fnmatchcase(case.id, word) or key in map(slice_key, case.slices)
        }
        if not found:
            known = [*(case.id for case in cases), *sorted({name for case in cases for name in case.slices})]
            raise TruebarError(f"--only `{word}` selects no case. {suggest(word, known)}")
        chosen |= found
    return chosen


def _same_agent(earlier: Run, on_disk: AgentOnDisk, agent: AgentSpec | None) -> AgentVersion:
    was = earlier.tested
    if was is None or was.imported:
        raise TruebarError(f"Run {earlier.id} holds imported trials, so it cannot be resumed. Start a new run.")
    if callable(agent) and object_fingerprint(agent) == earlier.agent_at_end:  # only its own work has changed it
        on_disk.settings = was.settings
    if changes := on_disk.changes_since(was):
        hint = WATCH_HINT if was.settings == on_disk.settings else ""
        cause = f"because the agent has changed: {some(changes, 5)}"
        raise TruebarError(f"Run {earlier.id} cannot be resumed, {cause}. Start a new run. {hint}".rstrip())
    on_disk.is_opaque |= was.sight == "outside"
    return was


def _up_to_date(session: Session, ledger: Ledger, earlier: Run, run_context: RunContext) -> Run:
    """The run to add to: this one, or its regrade if the set has changed since."""
    if is_graded_as_today(session, ledger.store.plan(earlier), earlier) and is_whole_copy(earlier):
        return earlier
    with ledger.store.working_on(earlier):
        return grade_again(session, ledger, earlier, replace(run_context)).run


def _reopen(session: Session, store: RunStore, run: Run, run_context: RunContext) -> Tally:
    latest = store.get(run.id) or run  # another process may have added to it before the lock was taken
    tally = stored_tally(
        store, latest, planned(session.suite, run.trials, store.last_trials(run), run_context.to_clear)
    )
    run.outcome, run.forecast, run.stopped, run.notices = None, None, "", latest.notices
    run.failures, run.replayed, run.replied = latest.failures, latest.replayed, latest.replied
    run.prompts = latest.prompts
    run.set_fingerprint, run.set_version = run_context.set_fingerprint, run_context.set_version
    run.grading = tally.plan.grading
    store.save(run, run_context, tally.plan)
    return tally


def _rejudging(store: RunStore, run: Run, jobs: Iterable[Job]) -> Iterator[Job]:
    """Where only the judge broke, the agent's work stands and is judged again."""
    waiting: dict[tuple[str, int], Attempt] = {}
    for trial in store.trials(run):
        if trial.grade.superseded:
            continue
        waiting.pop((trial.case, trial.number), None)
        if trial.grade.status == "errored" and all(error.kind == FindingKind.JUDGE for error in trial.grade.errors):
            waiting[trial.case, trial.number] = replace(trial.attempt, usage=())  # its cost is already counted
    return (replace(job, attempt=waiting.pop((job.case.id, job.number), None)) for job in jobs)
