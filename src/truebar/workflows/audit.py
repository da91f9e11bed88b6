"""`audit`: testing the tests, with no call to the agent or the judge."""

from collections import Counter

from truebar.curation.audit import Auditor, StoredResults
from truebar.gate.tally import HELD_OUT
from truebar.reporting.progress import showing_progress
from truebar.reporting.results.curation import AuditResult
from truebar.store.opening import open_store
from truebar.store.record import AUDIT
from truebar.store.runs import RunStore, now
from truebar.suite.model import Suite
from truebar.types import AuditRecord, Case, StrPath
from truebar.values import digest
from truebar.workflows.session import open_session
from truebar.workflows.stored_runs import without_regraded

_MOST_RUNS = 20


def audit(suite: StrPath = ".", *, progress: bool = True) -> AuditResult:
    """Try foils and mutants on each case, and list what got through with the check to add."""
    with open_session(suite) as session, showing_progress("Cases", progress) as update:
        loaded = session.suite
        with open_store(loaded.folder) as store:
            auditor = Auditor(loaded, _stored_results(loaded, store))
        found = auditor.weaknesses(update)
    for weakness in found:
        if weakness.case and loaded.by_id[weakness.case].holdout:
            weakness.what, weakness.fix = HELD_OUT, "See the case."
    kinds = dict(Counter(weakness.kind for weakness in found))
    kept = AuditRecord(now(), loaded.fingerprint, kinds, auditor.foils, auditor.mutants, len(auditor.unmutated))
    with session.record.changing():
        session.record.add(AUDIT, [kept])
    return AuditResult(
        sound=not found,
        cases=len(loaded.cases),
        foils=auditor.foils,
        mutants=auditor.mutants,
        weaknesses=found,
        always_pass=auditor.always_passing(),
        unmutated=auditor.unmutated,
        left_to_judge=auditor.left_to_judge,
    )


def _stored_results(suite: Suite, store: RunStore) -> StoredResults:
    def asked(case: Case) -> str:
        return digest([case.expect, case.never])

    results, today = StoredResults({}, {}), suite.by_id
    asked_today = {case.id: asked(case) for case in suite.cases}
    for run in reversed(without_regraded(store.runs())[-_MOST_RUNS:]):
        cases = [c for c in store.plan(run).cases if c.id in today and c.stimulus == today[c.id].stimulus]
        unchanged = {case.id for case in cases if asked(case) == asked_today[case.id]}
        wanted = {case.id for case in cases} - set(results.passing)
        first_passes: dict[str, int] = {}
        for case, number, grade in store.grades(run):
            if case in unchanged and grade.status != "errored" and not grade.superseded:
                passes, trials = results.counts.get(case, (0, 0))
                results.counts[case] = passes + int(grade.status == "passed"), trials + 1
            if case in wanted and grade.status == "passed":
                first_passes.setdefault(case, number)
        results.passing.update({trial.case: trial.attempt for trial in store.trials(run, numbers=first_passes)})
    return results
