"""`baseline`: promoting a run, and holding later runs against it."""

from contextlib import suppress

from msgspec.structs import replace

from truebar.curation.versions import adopt_additions
from truebar.errors import TruebarError
from truebar.gate.judged import models_of
from truebar.gate.promotion import baseline_holds, counts_on, promotion_obstacle
from truebar.gate.tally import ERRORED
from truebar.reporting.results.base import Interval
from truebar.reporting.results.runs import BaselineResult
from truebar.store.baselines import BASELINE, packed_trials, restore_baseline, save_baseline
from truebar.store.record import RecordFolder
from truebar.store.runs import RunStore, now, open_store
from truebar.suite.editing import require
from truebar.suite.model import Suite
from truebar.types import Baseline, Reason, ReasonCode, Run, RunContext, StrPath
from truebar.values import digest
from truebar.workflows.regrading import grade_again
from truebar.workflows.session import Session, open_session
from truebar.workflows.stored_runs import stored_evaluation, stored_tally


def baseline(run: str | None = None, *, suite: StrPath = ".") -> BaselineResult:
    """Make a complete run without errors the one that later runs must not be worse than."""
    with open_session(suite) as session, open_store(session.suite.folder) as store:
        loaded, record = session.suite, session.record
        evaluation = stored_evaluation(store, store.find(run))
        if obstacle := promotion_obstacle(evaluation, loaded.cases):
            raise TruebarError(f"Run {evaluation.run.id} cannot be the baseline: {obstacle}")
        promoted = Baseline(
            run=evaluation.run.id,
            promoted=now(),
            agent=evaluation.run_context.agent,
            set_fingerprint=evaluation.run.set_fingerprint,
            grading=evaluation.plan.grading,
            trials_file="",
            counts={one.case.id: (one.passed, one.ran) for one in evaluation.tally.graded},
            models=tuple(models_of(evaluation.tally, "agent")),
            rubric=digest(evaluation.plan.rubric),
            set_version=evaluation.run.set_version,
            suite_file=loaded.path.name,
        )
        with record.changing():
            _refuse_anothers(record, promoted.suite_file)
            save_baseline(record, store, evaluation.run, promoted)
            require(loaded.path, "baseline")
            loaded.config.requires += ("baseline",)
            adopt_additions(record, loaded)
    pass_rate = Interval.of(evaluation.summary.pass_rate)
    return BaselineResult(run=promoted.run, pass_rate=pass_rate, evaluation=evaluation, suite_file=loaded.path.name)


def _refuse_anothers(record: RecordFolder, suite_file: str) -> None:
    earlier = None
    with suppress(TruebarError):  # promoting is how a damaged one is mended
        earlier = record.read(BASELINE, Baseline)
    if earlier and earlier.suite_file != suite_file and (record.folder.parent / earlier.suite_file).is_file():
        raise TruebarError(
            f"record/ holds the baseline of {earlier.suite_file}. Give {suite_file} a folder of its own."
        )


def baseline_run(session: Session, store: RunStore, promoted: Baseline) -> Run:
    """The baseline's trials as graded by today's suite."""
    source = restore_baseline(session.record, store, promoted)
    grading = session.suite.plan.grading
    if promoted.grading == grading:
        return source
    name = f"{source.id}-as-{grading[:8]}"
    attempt = 1
    while earlier := store.get(f"{name}-{attempt}"):
        if earlier.copied and not stored_tally(store, earlier).marks[ERRORED]:
            return earlier
        if earlier.copied:
            source = earlier  # keep the verdicts already paid for
        attempt += 1
    run_context = RunContext(promoted.agent, session.suite.fingerprint)
    return grade_again(session, store, source, run_context, unlisted_as=f"{name}-{attempt}").run


def promoted_baseline(suite: Suite, record: RecordFolder) -> tuple[Baseline | None, list[Reason]]:
    """The baseline on record, or the hold that its loss brings."""
    promoted = record.read(BASELINE, Baseline)
    if promoted is None or not record.has(promoted.trials_file):
        if promoted is None and "baseline" not in suite.config.requires:
            return None, []
        seen = f"The suite needs a baseline, and record/{promoted.trials_file if promoted else BASELINE} is missing."
        return None, [
            Reason(ReasonCode.MISSING_RECORD, seen, "Restore it from git, or promote a run with `truebar baseline`.")
        ]
    packed_trials(record, promoted)
    return promoted, []


def baseline_for(session: Session, store: RunStore) -> tuple[Baseline | None, list[Reason]]:
    """The baseline's scores on today's cases, and why they may not be enough."""
    suite = session.suite
    promoted, lost = promoted_baseline(suite, session.record)
    if promoted is None:
        return None, lost
    if promoted.grading != suite.plan.grading:
        regraded = baseline_run(session, store, promoted)
        counts = counts_on(suite.cases, stored_tally(store, regraded))
        promoted = replace(promoted, counts=counts, graded_as=regraded.id)
    return promoted, baseline_holds(suite.cases, promoted)
