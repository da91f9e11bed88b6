"""A run: its plan, its context, and how it ended."""

from typing import Any, Literal

from truebar.types.base import Stored, Verbatim, Verdict
from truebar.types.cases import Case, Coverage, Criterion, Gate, Production
from truebar.types.labels import Proof
from truebar.types.notices import Notice, NoticeKind
from truebar.types.reasons import Reason


class Plan(Stored):
    """What the suite asked of a run. `grading` fingerprints all that a trial's grade depends on.

    `tools` are the stand-ins, and `other_tools` are the names in its rules that are not.
    """

    cases: list[Case]
    gate: Gate
    grading: Verbatim[str]
    coverage: Coverage | None = None
    tools: tuple[str, ...] = ()
    rubric: tuple[Criterion, ...] = ()
    production: Production | None = None
    other_tools: tuple[str, ...] = ()


class AgentVersion(Stored):
    """The agent's settings, and a fingerprint of each file that may shape it."""

    name: str
    fingerprint: Verbatim[str]
    settings: Any = None
    files: dict[str, str] = {}
    imported: bool = False

    def changes_since(self, old: "AgentVersion") -> list[str]:
        """What makes the two fingerprints differ: the settings first, then the names of files."""
        changes = []
        if old.settings != self.settings:
            changes.append("its settings" if old.name == self.name else f"{old.name} → {self.name}")
        names = sorted(old.files | self.files)
        return changes + [name for name in names if old.files.get(name) != self.files.get(name)]


class Baseline(Stored):
    """A promoted run. `counts` has each graded case's (passes, trials); `trials_file` names its trials in `record/`.

    In a run's context, `graded_as` is the regrade that gave the counts, if the grading had changed.
    """

    run: Verbatim[str]
    promoted: Verbatim[str]
    agent: AgentVersion
    set_fingerprint: Verbatim[str]
    grading: Verbatim[str]
    trials_file: Verbatim[str]
    counts: dict[str, tuple[int, int]]
    models: tuple[str, ...] = ()
    rubric: Verbatim[str] = ""
    set_version: int = 0
    suite_file: str = ""
    graded_as: Verbatim[str] = ""


class RunContext(Stored):
    """All that a verdict rests on besides the plan and the trials."""

    agent: AgentVersion
    set_fingerprint: Verbatim[str]
    set_version: int = 0
    holds: tuple[Reason, ...] = ()
    notes: tuple[str, ...] = ()
    judge: Proof | None = None
    baseline: Baseline | None = None


class Decision(Stored):
    verdict: Verdict
    reasons: tuple[Reason, ...] = ()


class Outcome(Stored):
    """How a run ended. `attempts` counts its stored rows, so that a loss shows."""

    decision: Decision
    attempts: int
    pass_rate: float | None
    models: tuple[str, ...] = ()


class Forecast(Stored):
    """How a quick run ended: the range in which the full run's pass rate would land, or why it saved nothing."""

    reasons: tuple[Reason, ...] = ()
    low: float | None = None
    high: float | None = None
    unsaved: str = ""


class Run(Stored):
    """`chosen_agent` and `trials` are set where the call overrode the suite.

    A regrade is `copied` once it holds every trial of its `parent`. `agent_at_end` is the fingerprint that an
    agent given as a function had when the run ended, since it may change what it holds as it works.
    """

    id: Verbatim[str]
    suite: str
    started: Verbatim[str]
    kind: Literal["run", "import", "regrade"]
    agent: str
    set_fingerprint: Verbatim[str]
    parent: Verbatim[str] = ""
    chosen_agent: str = ""
    trials: int = 0
    copied: bool = False
    untracked: tuple[str, ...] = ()
    stopped: str = ""
    forecast: Forecast | None = None
    set_version: int = 0
    outcome: Outcome | None = None
    agent_at_end: Verbatim[str] = ""
    notices: tuple[Notice, ...] = ()

    def noticed(self, kind: NoticeKind) -> list[Notice]:
        found = [notice for notice in self.notices if notice.kind is kind]
        if kind is NoticeKind.UNTRACKED:  # the first format has them as plain text
            found += (Notice(kind, text) for text in self.untracked)
        return found
