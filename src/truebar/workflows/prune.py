"""`prune`: old runs leave the store, and evidence that still counts does not."""

from collections import Counter
from collections.abc import Callable
from contextlib import suppress

from truebar.errors import TruebarError
from truebar.gate.pooling import scores_of
from truebar.gate.standing import past_failure
from truebar.identity.git import git
from truebar.reporting.results.runs import PruneResult
from truebar.store.record import SIGN_OFFS
from truebar.suite.model import Suite
from truebar.suite.reading import read_suite
from truebar.types import Run, SignOff, StrPath
from truebar.workflows.checkout import suite_at_commit
from truebar.workflows.ledger import Ledger, open_ledger
from truebar.workflows.past import past_of
from truebar.workflows.stored_runs import stored_tally

_HOLD_TRIALS = "whose trials a later regrade uses"


def prune(suite: StrPath = ".", *, keep: int = 20) -> PruneResult:
    """Remove all but the latest `keep` runs from `.truebar/`. The record and the history are left as they are."""
    if keep < 0:
        raise TruebarError(f"--keep must be at least 0, but it is {keep}.")
    with open_ledger(written := read_suite(suite), create=True) as ledger:
        store, why_it_counts = ledger.store, _reasons_to_keep(written, ledger)
        size, listed = _size(ledger), store.runs()
        latest = {run.id for run in listed[max(len(listed) - keep, 0) :]}
        every = store.runs(unlisted=True)
        kept = {run.id: why for run in every if run.id not in latest and (why := why_it_counts(run))}
        needed = {number for run in every if run.id in latest or run.id in kept for number in store.needed_by(run)}
        kept |= {
            run.id: _HOLD_TRIALS for run in every if run.id not in {*latest, *kept} and store.number_of(run) in needed
        }
        removed = [run for run in every if run.id not in latest and run.id not in kept]
        # Any agent may come back, so what `sign` and `status` would take from its runs stays.
        telling = (run for run in removed if run.was_whole or run.models or run.prompts)
        ledger.remove(removed, [scores_of(run, stored_tally(store, run)) for run in telling])
        return PruneResult([run.id for run in removed], dict(Counter(kept.values())), max(size - _size(ledger), 0))


def _size(ledger: Ledger) -> int:
    return sum(file.stat().st_size for file in ledger.store.path.parent.glob("runs.db*"))


def _of_the_committed_agent(suite: Suite, runs: list[Run]) -> set[str]:
    """While the agent on disk is being edited. What git does not track is taken as it is on disk."""
    versions = {run.id: run.tested for run in runs if run.was_whole and run.tested}
    with suppress(TruebarError):  # there may be no commit, or no agent in it
        if versions and git(suite.folder, "status", "--porcelain", "--untracked-files=no"):
            on_disk = suite.agent_on_disk()
            edited = {name: set(on_disk.changes_since(tested)) for name, tested in versions.items()}
            with suite_at_commit(suite, "HEAD", ()) as place:
                committed = read_suite(place).agent_on_disk()
                return {
                    name
                    for name, tested in versions.items()
                    if tested.settings == committed.settings
                    and edited[name].isdisjoint(committed.changes_since(tested))
                }
    return set()


def _reasons_to_keep(suite: Suite, ledger: Ledger) -> Callable[[Run], str]:
    sign_offs, forgiven = ledger.record.entries(SIGN_OFFS, SignOff), past_of(ledger).forgiven
    signed = {name for one in sign_offs for name in (one.run, *one.pooled)}
    on_disk = suite.agent_on_disk() if suite.config.agent else None
    committed = _of_the_committed_agent(suite, ledger.store.runs())
    in_history = {(scores.run.id, scores.run.shared) for scores in ledger.shared}
    first_on_this_set = next((run.id for run in ledger.store.runs() if run.set_fingerprint == suite.fingerprint), "")

    def is_in_use(run: Run) -> bool:
        if (tested := run.tested) is None:
            return False
        return bool(on_disk and on_disk.is_still(tested)) or any(one.agent.is_same_as(tested) for one in sign_offs[-1:])

    def why(run: Run) -> str:
        if run.outcome is None and ledger.store.is_being_worked_on(run):
            return "still going"
        if run.set_files and run.id == first_on_this_set:
            return "that first saw the files which the checks read"
        if (run.id, run.shared) in in_history:
            return ""
        if run.cleared or any(past_failure(run, failure).key not in forgiven for failure in run.failures):
            return "with a failure that stays, or that cleared one"
        if run.id in signed:
            return "that a sign-off rests on"
        if run.id in committed and not is_in_use(run):
            return "of the agent that is committed"
        return "of the agent on disk or the one last signed" if run.was_whole and is_in_use(run) else ""

    return why
