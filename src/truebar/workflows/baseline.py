"""The baseline as today's suite grades it."""

from msgspec.structs import replace

from truebar.gate.promotion import baseline_holds, best_first, counts_on, results_of
from truebar.gate.scores import case_scores
from truebar.stats.intervals import Count
from truebar.store.baselines import baselines_in_force, packed_trials, restore_baseline
from truebar.store.record import BASELINES, RecordFolder
from truebar.suite.keys import successors
from truebar.suite.model import Suite
from truebar.types import Baseline, Reason, ReasonCode, Run, RunContext
from truebar.values import digest
from truebar.workflows.ledger import Ledger
from truebar.workflows.regrading import grade_again
from truebar.workflows.session import Session
from truebar.workflows.stored_runs import stored_tally


def _is_graded_as_today(session: Session, promoted: Baseline) -> bool:
    return promoted.grading == session.suite.plan.grading and not session.suite.workspace.changed(promoted.set_files)


def baseline_run(session: Session, ledger: Ledger, promoted: Baseline) -> Run:
    """The baseline's trials as graded by today's suite."""
    source = restore_baseline(session.record, ledger.store, promoted)
    return source if _is_graded_as_today(session, promoted) else graded_as_today(session, ledger, source)


def graded_as_today(session: Session, ledger: Ledger, source: Run) -> Run:
    """A regrade that is in no list, and is made once for each way of grading."""
    store, suite = ledger.store, session.suite
    files = suite.workspace.hashes(source.set_files | source.judge_files)
    name = f"{source.id}-as-{digest([suite.plan.grading, files])[:8]}"
    attempt = 1
    while earlier := store.get(f"{name}-{attempt}"):
        if earlier.copied and not store.survey(earlier)[1]:
            return earlier
        if earlier.copied:
            source = earlier  # keep the verdicts already paid for
        attempt += 1
    run_context = RunContext(source.tested or store.run_context(source).agent, suite.fingerprint)
    return grade_again(session, ledger, source, run_context, unlisted_as=f"{name}-{attempt}").run


def promoted_baselines(suite: Suite, record: RecordFolder) -> tuple[list[Baseline], list[Reason]]:
    """The baselines in force, or the hold that their loss brings."""
    in_force = baselines_in_force(record)
    lost = [one.trials_file for one in in_force if not record.has(one.trials_file)]
    if lost or (not in_force and "baseline" in suite.config.requires):
        seen = f"The suite needs a baseline, and record/{lost[0] if lost else f'{BASELINES}/'} is missing."
        step = "Restore it from git, or promote a run with `truebar baseline`."
        return [], [Reason(ReasonCode.MISSING_RECORD, seen, step)]
    for promoted in in_force:
        packed_trials(record, promoted)
    return in_force, []


def baseline_for(session: Session, ledger: Ledger) -> tuple[Baseline | None, list[Reason]]:
    """The baseline's scores on today's cases, and why they may not be enough."""
    suite = session.suite
    in_force, lost = promoted_baselines(suite, session.record)
    if not in_force:
        return None, lost
    counted = best_first([_counted(session, ledger, promoted) for promoted in in_force])
    counts = {case: result for _, results in reversed(counted) for case, result in results.items()}
    results = {case: result for one, _ in reversed(counted) for case, result in one.results.items()}
    merged = replace(counted[0][0], counts=counts, results=results)
    lacks_some = any(not case.regression and case.id not in counts for case in suite.cases)
    return merged, baseline_holds(suite.cases, merged, as_promoted(session, ledger, in_force) if lacks_some else ())


def _counted(session: Session, ledger: Ledger, promoted: Baseline) -> tuple[Baseline, dict[str, Count]]:
    if _is_graded_as_today(session, promoted):
        return promoted, promoted.counts
    regraded = baseline_run(session, ledger, promoted)
    tally = stored_tally(ledger.store, regraded)
    counts = counts_on(session.suite.cases, tally)
    results = results_of(promoted.run, tally, counts)
    return replace(promoted, graded_as=regraded.id, scores=case_scores(tally, counts), results=results), counts


def as_promoted(session: Session, ledger: Ledger, in_force: list[Baseline]) -> dict[str, Count]:
    """By today's ids, the results that the baselines had when they were promoted, whatever has been edited since."""
    found: dict[str, Count] = {}
    for promoted in in_force:
        plan = ledger.store.plan(restore_baseline(session.record, ledger.store, promoted))
        today = successors(plan.cases, session.suite.cases)
        found |= {today[case].id: result for case, result in promoted.counts.items() if case in today}
    return found
