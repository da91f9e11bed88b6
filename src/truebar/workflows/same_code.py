"""Failures of the same code under another identity, as when a laptop has a .env file and CI has none."""

from collections.abc import Iterator

from truebar.gate.standing import on_todays_cases, seen_of
from truebar.identity.agents import AgentOnDisk
from truebar.identity.git import checkout_of
from truebar.identity.manifests import file_of
from truebar.suite.model import Suite
from truebar.wording import some
from truebar.workflows.ledger import Ledger
from truebar.workflows.past import past_of


def failures_of_same_code(suite: Suite, ledger: Ledger, on_disk: AgentOnDisk) -> Iterator[str]:
    """Their agent differs only in variables or, at this commit, in files that git does not track."""
    failures = on_todays_cases(past_of(ledger), suite.cases, suite.graders(()))
    if not failures:
        return
    commit = checkout_of(suite.folder)[0]
    at_this_commit = {run.id for run in (*ledger.store.runs(), *ledger.alerts) if commit and run.commit == commit}
    tracked = set(suite.workspace.tracked) if at_this_commit else set()
    found: dict[str, list[str]] = {}
    for one, case in failures:
        if one.agent.imported or one.agent.settings != on_disk.settings:
            continue
        names = on_disk.changed_names(one.agent)
        files = {file_of(name) for name in names if name[0] != "$"}
        if names and (not files or (one.run in at_this_commit and tracked.isdisjoint(files))):
            found.setdefault(some(names, 5), []).append(seen_of(one, case))
    for what, seen in found.items():
        step = "That is another agent, so it does not count here. Check which of the two you deploy."
        yield f"The same code failed with another {what}: {some(seen, 2, separator='; ').rstrip('.')}. {step}"
