"""The schedule of `--quick`, and the earlier runs whose replies it may use."""

from truebar.runner.quick import QuickSchedule
from truebar.runner.replay import ReplayingSchedule, Replies, Source
from truebar.runner.schedule import Schedule
from truebar.store.baselines import restore_baseline
from truebar.types import Baseline, Plan, Run, Trial
from truebar.workflows.baseline import baseline_run, promoted_baselines
from truebar.workflows.ledger import Ledger
from truebar.workflows.session import Session

_MOST_LATER_RUNS = 3


def quick_schedule(
    session: Session, ledger: Ledger, run: Run, plan: Plan, baseline: Baseline | None, *, replay: bool
) -> Schedule:
    schedule = QuickSchedule(plan, baseline)
    if not (replay and baseline and (replies := _replies(session, ledger, run, baseline))):
        return schedule
    results = {case: letters for case, (_, letters) in baseline.results.items()}
    # Clearing an earlier failure takes clean trials that are new.
    return ReplayingSchedule(schedule, replies, results, fresh=plan.clearing)


def _replies(session: Session, ledger: Ledger, run: Run, baseline: Baseline) -> Replies | None:
    suite, store = session.suite, ledger.store
    in_force = promoted_baselines(suite, session.record)[0]
    if not any(one.results for one in in_force):
        return None

    def source(stored: Run, promoted_as: str = "") -> Source:
        read = store.reader(stored)

        def trial(case: str, number: int) -> Trial | None:
            speaks_for_it = not promoted_as or baseline.results.get(case, (promoted_as,))[0] == promoted_as
            return read(case, number) if speaks_for_it else None

        return Source(trial, stored.clock, promoted_as, not suite.workspace.changed(stored.judge_files))

    sources = [source(baseline_run(session, ledger, one), one.run) for one in in_force]
    if any(case.id in one.results and case.id not in baseline.results for case in suite.cases for one in in_force):
        # An edit has voided a case's results. Its replies still answer the requests that they were given for.
        sources += (source(restore_baseline(session.record, store, one), one.run) for one in in_force)
    since = min(one.clock for one in sources)
    later = [one for one in ledger.runs() if one.replied and one.clock > since and one.outcome and one.id != run.id]
    replied = {
        asked: models for one in sorted(later, key=lambda one: one.clock) for asked, models in one.replied.items()
    }
    # The last push of this branch is the likeliest to have made the same requests.
    best = sorted(later, key=lambda one: (one.branch == run.branch, one.clock), reverse=True)[:_MOST_LATER_RUNS]
    sources += (source(ledger.find(one.id)) for one in best)
    return Replies(sources, suite.config.replay_days, replied)
