"""What earlier runs and people's labels hold against an agent."""

import time
from collections.abc import Callable

from msgspec.structs import replace

from truebar.gate.standing import Past, past_failure
from truebar.store.record import LABELS, SIGN_OFFS
from truebar.suite.model import Suite
from truebar.types import AgentVersion, Baseline, Failure, Label, PastFailure, Run, SignOff
from truebar.wording import clip
from truebar.workflows.ledger import Ledger

IsThisAgent = Callable[[AgentVersion], bool]


def past_of(ledger: Ledger) -> Past:
    record, forgiven = ledger.record, set[str]()
    runs = [*ledger.store.runs(unlisted=True), *ledger.alerts]
    if not record.folder.exists():
        return Past.of(runs, [], forgiven)
    from truebar.curation.lock import Lock

    return Past.of(runs, record.entries(LABELS, Label), Lock(record).forgiven)


def earlier_models(ledger: Ledger, agent: str, baseline: Baseline | None, before: float) -> tuple[str, ...]:
    """Those that last replied to an agent of this name. Promoting a run that called none says that it needs none."""
    runs = (run for run in ledger.store.runs() if run.agent == agent and run.clock < before and not run.variant)
    seen = [(run.started, run.models) for run in runs if run.models and run.kind == "run"]
    if ledger.record.folder.exists():
        signed = (one for one in ledger.record.entries(SIGN_OFFS, SignOff) if one.agent.name == agent)
        seen += [(one.at, one.models) for one in signed if one.models and one.clock < before]
    when, models = max(seen, default=("", ()))
    return () if baseline and baseline.agent.name == agent and baseline.promoted >= when else models


def opened_by_set(suite: Suite, ledger: Ledger, seen_now: set[str] | None = None) -> dict[str, str]:
    """What the checks and the stand-ins have been seen to read, each as it was when it was first seen."""
    opened = suite.workspace.hashes(seen_now or ())
    for run in reversed(ledger.store.runs()):
        if run.set_fingerprint == suite.fingerprint:
            opened |= run.set_files
    return opened


def labelled_failure(run: Run, question: str, stimulus: str, trial: int, label: Label) -> PastFailure | None:
    """What stays on record, if the label says that this trial must never ship."""
    if not label.never_ship or run.tested is None:
        return None
    message = f"{label.rater or 'a rater'} labelled it never-ship{f' ({clip(label.note, 200)})' if label.note else ''}"
    failure = Failure(label.case, trial, message, question, stimulus)
    return replace(past_failure(run, failure, label.rater or "unnamed"), clock=time.time())
