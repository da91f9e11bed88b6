"""How two versions of an agent differ, in words."""

from truebar.types import AgentVersion
from truebar.wording import some

WATCH_HINT = "If those files do not shape the agent, list the ones that do under `watch:`."


def describe_change(old: AgentVersion, new: AgentVersion) -> str:
    return some(new.changes_since(old), 5)
