"""`baseline`: promoting a run, or filling the baseline in with the agent of an earlier commit."""

from contextlib import suppress

from truebar.errors import TruebarError
from truebar.gate.evaluation import Evaluation
from truebar.gate.judged import models_of
from truebar.gate.promotion import not_covered, promotion_obstacle, results_of
from truebar.gate.scores import case_scores
from truebar.gate.worse import drops, pairs_with
from truebar.reporting.results.base import Interval
from truebar.reporting.results.runs import BaselineResult
from truebar.stats.intervals import Count
from truebar.store.archives import archive_lines, restore
from truebar.store.baselines import baselines_in_force, save_baseline
from truebar.store.runs import now
from truebar.suite.editing import require
from truebar.types import Baseline, Review, Run, StrPath
from truebar.types.reasons import naming_run
from truebar.values import digest
from truebar.wording import some
from truebar.workflows.baseline import as_promoted, baseline_for, graded_as_today
from truebar.workflows.checkout import suite_at_commit
from truebar.workflows.ledger import Ledger, open_ledger
from truebar.workflows.locking import adopt, opened_so_far
from truebar.workflows.privacy import baseline_lines
from truebar.workflows.regrading import is_graded_as_today
from truebar.workflows.reviews import review_of
from truebar.workflows.run import run as run_suite
from truebar.workflows.session import Session, open_session
from truebar.workflows.stored_runs import stored_evaluation


def baseline(
    run: str | None = None,
    *,
    suite: StrPath = ".",
    by: str = "",
    reviewer: str = "",
    reason: str = "",
    from_ref: str = "",
    progress: bool = True,
) -> BaselineResult:
    """Make a complete run without errors the one that later runs must not be worse than.

    One that is worse than the baseline it replaces needs `by`, a `reviewer` and a `reason`. `from_ref` is a git commit,
    whose agent is run on just the cases that the baseline lacks.
    """
    review = review_of(by, reviewer, reason)
    if from_ref and run:
        raise TruebarError("--from-ref makes a run of its own. Leave out the run's id.")
    if from_ref:
        return _fill_in(suite, from_ref, review, progress)
    with open_session(suite, progress) as session, open_ledger(session.suite, create=True) as ledger:
        found = ledger.find(run)
        if found.variant and not run:
            raise TruebarError(f"The latest run is of the variant `{found.variant}`. Name the run to promote.")
        return _promote(session, ledger, found, review)


def _fill_in(suite: StrPath, ref: str, review: Review | None, progress: bool) -> BaselineResult:
    with open_session(suite, progress) as session, open_ledger(session.suite, create=True) as ledger:
        today, (known, _) = session.suite, baseline_for(session, ledger)
        lacking = not_covered(today.cases, known.counts if known else {})
        opened = opened_so_far(session, ledger)
    if known and not lacking:
        return BaselineResult(known.run, Interval.of(None), [], [], None, today.path.name)
    with suite_at_commit(today, ref, opened) as earlier:
        made = run_suite(earlier, only=lacking, progress=progress).run
        with open_ledger(earlier) as theirs, open_ledger(today, create=True) as ledger:
            lines = (line for chunk in archive_lines(theirs.store, made) for line in chunk.splitlines())
            restore(ledger.store, lines, f"The run of {ref}")
    with open_session(suite, progress) as session, open_ledger(session.suite, create=True) as ledger:
        return _promote(session, ledger, ledger.find(made.id), review, lacking)


def _promote(
    session: Session, ledger: Ledger, run: Run, review: Review | None, only: list[str] | None = None
) -> BaselineResult:
    suite, record, store = session.suite, session.record, ledger.store
    graded = run if is_graded_as_today(session, store.plan(run), run) else graded_as_today(session, ledger, run)
    own, today = stored_evaluation(store, run), stored_evaluation(store, graded)
    cases = [case for case in suite.cases if only is None or case.id in only]
    if obstacle := promotion_obstacle(own, today.tally, cases):
        raise TruebarError(f"Run {run.id} cannot be the baseline: {naming_run(obstacle, run.id)}")
    with record.changing():
        in_force = _in_force(session)
        fell, trouble = _compared(session, ledger, today, in_force)
        if trouble and not review:
            raise TruebarError(f"{trouble} To promote run {run.id} all the same, give --by, --reviewer and --reason.")
        promoted = Baseline(
            run=run.id,
            promoted=now(),
            agent=own.run_context.agent,
            set_fingerprint=run.set_fingerprint,
            grading=own.plan.grading,
            trials_file="",
            counts={one.case.id: (one.passed, one.ran) for one in own.tally.graded if one.ran},
            models=tuple(models_of(own.tally, "agent")),
            rubric=digest(own.plan.rubric),
            set_version=run.set_version,
            suite_file=suite.path.name,
            replaces=() if only else tuple(one.trials_file for one in in_force),
            fills_in=bool(only and in_force),
            review=review if trouble else None,
            fell=tuple(fell),
            commit=run.commit,
            scores=case_scores(own.tally, own.tally.cases),
            set_files=run.set_files | run.judge_files,
            results=results_of(run.id, own.tally, (one.case.id for one in own.tally.graded if one.ran)),
        )
        save_baseline(record, baseline_lines(store, run), promoted)
        require(suite.path, "baseline")
        suite.config.requires += ("baseline",)
        adopt(session, ledger)
    return BaselineResult(run.id, Interval.of(own.summary.pass_rate), fell, only, own, suite.path.name)


def _in_force(session: Session) -> list[Baseline]:
    in_force, own_name = baselines_in_force(session.record), session.suite.path.name
    for other in {one.suite_file for one in in_force} - {own_name}:
        if (session.suite.folder / other).is_file():
            raise TruebarError(f"record/ holds the baseline of {other}. Give {own_name} a folder of its own.")
    return in_force


def _compared(session: Session, ledger: Ledger, new: Evaluation, in_force: list[Baseline]) -> tuple[list[str], str]:
    """The cases that fell, and what needs a review. Results that an edit has voided still count here."""
    if not in_force:
        is_lost = "baseline" in session.suite.config.requires
        return [], "The baseline that the suite had is missing, so nobody can tell whether this is worse." * is_lost
    before = {case: result for promoted in in_force for case, result in promoted.counts.items()}
    with suppress(TruebarError):  # its trials are damaged, and promoting is how that is mended
        before |= as_promoted(session, ledger, in_force)
        before |= regraded.counts if (regraded := baseline_for(session, ledger)[0]) else {}
    return fall_from(before, new)


def fall_from(before: dict[str, Count], new: Evaluation) -> tuple[list[str], str]:
    """If the run is worse than these results: the cases that fell, the furthest first, and a sentence on it."""
    pairs = pairs_with(new.tally, before)
    if not (found := drops(new.tally.graded, pairs, new.plan.gate.ignore_drop_under) if pairs else []):
        return [], ""
    fell = sorted((case for case in pairs if pairs[case].change < 0), key=lambda case: pairs[case].change)
    return fell, f"It is worse than the baseline: {found[0].brief}. The cases that fell: {some(fell, 12)}."
