"""How two versions of an agent differ, in words."""

from truebar.types import AgentVersion
from truebar.wording import some

NOT_SET = " (not set here)"
WATCH_HINT = "What does not shape the agent can be listed under `unwatch:`."


def describe_change(old: AgentVersion, new: AgentVersion) -> str:
    return some(new.changes_since(old), 5)
