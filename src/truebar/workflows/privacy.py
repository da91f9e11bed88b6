"""A run's trials on their way into `record/`, which must not get what somebody said in production."""

from collections.abc import Iterable, Iterator

from msgspec.structs import replace

from truebar.curation.personal import details_in, personal_details
from truebar.curation.withholding import WITHHELD, texts_of, without_causes, without_quotes
from truebar.errors import TruebarError
from truebar.store.archives import lines_of
from truebar.store.runs import RunStore
from truebar.store.scans import ScanStore
from truebar.suite.keys import is_from_production
from truebar.types import Case, Run


def refuse_details(store: RunStore, run: Run, cases: Iterable[Case]) -> None:
    """For cases whose trials are needed whole. A detail that no transcript has is one that was made up."""
    scans = ScanStore(store.suite_folder)
    for case in (case for case in cases if is_from_production(case.source)):
        if real := [detail for detail in details_in(texts_of(case)) if scans.has_kept(detail)]:
            raise TruebarError(
                f"In run {run.id}, `{case.id}` may hold {', '.join(personal_details(' ; '.join(real)))} from "
                "production, which record/ would keep for good. Take that out of the case, and run again. "
                "If it is nobody's, give the case another `source`."
            )


def run_on_record(run: Run, cases: list[Case]) -> Run:
    """Its failures stay, without their words."""
    own = {case.id for case in cases if is_from_production(case.source)}
    failures = tuple(replace(one, message=WITHHELD) if one.case in own else one for one in run.failures)
    if outcome := run.outcome:
        decision = replace(outcome.decision, reasons=without_causes(outcome.decision.reasons, cases))
        outcome = replace(outcome, decision=decision)
    return without_quotes(replace(run, failures=failures, outcome=outcome), cases)


def baseline_lines(store: RunStore, run: Run) -> Iterator[bytes]:
    """The run less its incidents from production, which no comparison uses."""
    plan, run_context = store.plan(run), store.run_context(run)
    gone = {case.id for case in plan.cases if case.regression and is_from_production(case.source)}
    kept, on_record = [case for case in plan.cases if case.id not in gone], run_on_record(run, plan.cases)
    refuse_details(store, run, kept)
    if gone and on_record.outcome:
        attempts = on_record.outcome.attempts - sum(1 for _ in store.trials(run, gone))
        on_record.outcome = replace(on_record.outcome, attempts=attempts)
    run_context = replace(
        run_context,
        baseline=None,
        standing=tuple(one for one in run_context.standing if one.case not in gone),
        to_clear=tuple(one for one in run_context.to_clear if one.case not in gone),
    )
    return lines_of(
        on_record,
        replace(plan, cases=kept, clearing=tuple(case for case in plan.clearing if case not in gone)),
        without_quotes(run_context, plan.cases),
        (trial for trial in store.trials(run) if trial.case not in gone),
    )
