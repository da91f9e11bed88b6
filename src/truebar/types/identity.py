"""What an agent, a judge or a check was seen to depend on."""

from typing import Any, Literal

from truebar.types.base import Stored, Verbatim

# A hash for each name: a file, `folder/*` for the names in a folder, or `$VARIABLE`. What is not there has "".
Dependencies = Verbatim[dict[str, str]]
# For each place that prompts were fetched from, their fingerprints. A place is an address, a space and a hash.
Prompts = Verbatim[dict[str, tuple[str, ...]]]
# Among the fingerprints of a place whose text differs from one request to the next.
VARIES = "varies"


class AgentVersion(Stored):
    """The agent's settings, and all that it depends on.

    `sight` is "inside" where Truebar saw what the agent opened, and "outside" where the tracked files stand for that.
    The files in `untracked` were there and did not count, so that adding them to git changes nothing.
    `env` has the variables that a variant set. They count whether or not the agent was seen to read them.
    """

    name: str
    fingerprint: Verbatim[str]
    settings: Any = None
    files: Dependencies = {}
    imported: bool = False
    sight: Literal["", "inside", "outside"] = ""
    untracked: Dependencies = {}
    env: Dependencies = {}

    def is_same_as(self, other: "AgentVersion") -> bool:
        if self.imported or other.imported:
            return self.fingerprint == other.fingerprint
        return not self.changes_since(other)

    def changes_since(self, old: "AgentVersion") -> list[str]:
        """The settings first, then the names. What only one of two runs happened to open is no change."""
        changes = []
        if old.settings != self.settings:
            changes.append("its settings" if old.name == self.name else f"{old.name} → {self.name}")
        elif self.imported and old.fingerprint != self.fingerprint:
            changes.append("other trials")
        both_whole = old.sight == self.sight == "outside"
        names = old.files.keys() | self.files.keys() if both_whole else old.files.keys() & self.files.keys()
        changed = {name for name in names if old.files.get(name, "") != self.files.get(name, "")}
        return changes + sorted(changed | {name for name, _ in old.env.items() ^ self.env.items()})
