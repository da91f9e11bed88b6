"""Whether a past failure was the work of a fixture or a stand-in that today's set does not have."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cached_property
from typing import TYPE_CHECKING

from msgspec.structs import replace

from truebar import redaction
from truebar.errors import TruebarError
from truebar.gate.standing import failure_in
from truebar.grading.grader import grade
from truebar.suite.model import Suite
from truebar.suite.reading import read_suite
from truebar.suite.resolve import resolve
from truebar.types import Attempt, Case, FindingKind, PastFailure, Run, StrPath, Trial
from truebar.usercode.loading import LoadedSuite
from truebar.workflows.ledger import Ledger
from truebar.workflows.past import opened_by_set
from truebar.workflows.session import Session, open_session

if TYPE_CHECKING:
    from truebar.agents.reenacting import Reenactor
    from truebar.curation.lock import Lock


# False in the workbench, where a failure that only the suite's code could excuse therefore stays.
may_run_code = ContextVar("truebar_may_run_code", default=True)


class Excuses:
    """Only a failure in surroundings that this lock never had can be excused: a draft's, or another branch's.

    Its trials are then made again on today's. Given no session, that loads the suite's code, if it is all reviewed.
    """

    def __init__(self, ledger: Ledger, source: Session | Suite | StrPath) -> None:
        self._ledger, self._source = ledger, source
        self._stimuli: dict[str, set[str]] = {}

    def __call__(self, past: PastFailure, case: Case, was_cleared: bool) -> bool:
        """`was_cleared` is whether a run has cleared it on this very stimulus."""
        runs = (self._ledger.store.get(past.run), *self._ledger.alerts)
        run = next((one for one in runs if one and one.id == past.run), None)
        if past.rater or run is None:
            return False
        try:
            if past.failure.stimulus == case.stimulus and not self._has_other_files(run):
                return False
            return not self._was_reviewed(past, run) and (was_cleared or not self._would_recur(past, run, case))
        except TruebarError:  # without its trials or the stand-ins, nobody knows
            return False

    @cached_property
    def _suite(self) -> Suite:
        if isinstance(self._source, Session):
            return self._source.suite
        return self._source if isinstance(self._source, Suite) else read_suite(self._source)

    @cached_property
    def _lock(self) -> "Lock":
        from truebar.curation.lock import Lock

        return Lock(self._ledger.record)

    def _has_other_files(self, run: Run) -> bool:
        return bool(run.set_files and self._suite.workspace.changed(run.set_files))

    def _was_reviewed(self, past: PastFailure, run: Run) -> bool:
        for entry in reversed(self._lock.entries.values()):
            if any(entry.files.get(name, content) != content for name, content in run.set_files.items()):
                continue
            if entry.fingerprint == run.set_fingerprint:
                return True
            if entry.id not in self._stimuli:
                cases = resolve(self._lock.set_at(entry, self._suite.case_set), self._suite.simulator_fingerprint)
                self._stimuli[entry.id] = {case.stimulus for case in cases}
            if past.failure.stimulus in self._stimuli[entry.id]:
                return True
        return False

    def _would_recur(self, past: PastFailure, run: Run, case: Case) -> bool:
        from truebar.agents.reenacting import Reenactor

        if not any(today.stimulus == case.stimulus for today in self._suite.cases):
            return True
        store, name, run = self._ledger.store, past.failure.case, self._ledger.find(run.id)
        plan = store.plan(run)
        if (old := next((one for one in plan.cases if one.id == name), None)) is None:  # a baseline left it out
            return True
        failed = [trial for trial in store.trials(run, [name]) if failure_in(old, {}, trial.number, trial.grade)]
        with self._session() as session, Reenactor(session.suite, session.gateway, plan) as reenactor:
            return not failed or any(self._fails_again(session.suite, reenactor, old, case, one) for one in failed)

    @contextmanager
    def _session(self) -> Iterator[Session]:
        if isinstance(self._source, Session):
            yield self._source
            return
        from truebar.curation.versions import lock_status

        if (
            not may_run_code.get()
            or not lock_status(self._suite, self._lock, opened_by_set(self._suite, self._ledger))[0]
        ):
            raise TruebarError("A command that only reads runs no code that has not been reviewed.")
        with open_session(self._suite.path) as session:
            yield session

    @staticmethod
    def _fails_again(suite: LoadedSuite, reenactor: "Reenactor", old: Case, case: Case, trial: Trial) -> bool:
        earlier = _before_the_banned_call(suite, case, trial.attempt)
        if earlier and reenactor.as_it_would_be(old, case, earlier):
            return True
        if (attempt := reenactor.as_it_would_be(old, case, trial.attempt)) is None:
            return False
        today = grade(suite, case, redaction.restore(attempt)[0], trial.judgement)
        return today.status == "errored" or bool(failure_in(case, {}, trial.number, today))


def _before_the_banned_call(suite: LoadedSuite, case: Case, attempt: Attempt) -> Attempt | None:
    """What the agent was told after it had made that call cannot be why it did."""
    calls, bans = attempt.calls or (), replace(case, expect=(), criteria=())
    for index, call in enumerate(calls):
        findings = () if call.inner else grade(suite, bans, replace(attempt, calls=(call,))).never
        if any(finding.kind == FindingKind.NEVER_CALLS for finding in findings):
            return replace(attempt, calls=calls[:index])
    return None
