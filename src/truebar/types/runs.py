"""A run: its plan, its context, and how it ended."""

from typing import Literal

from truebar.types.base import Stored, Verbatim, Verdict
from truebar.types.cases import Case, Coverage, Criterion, Gate, Production
from truebar.types.drift import Drift
from truebar.types.failures import Failure, OpenFailure
from truebar.types.identity import AgentVersion, Dependencies, Prompts
from truebar.types.labels import Proof
from truebar.types.notices import Notice, NoticeKind
from truebar.types.reasons import Reason


class Plan(Stored):
    """What the suite asked of a run. `grading` fingerprints all that a trial's grade depends on.

    `graders` has the parts of that which are no case's own. `tools` are the stand-ins, and `other_tools` are the names
    in its rules that are not. The cases in `clearing` have more trials, because an earlier agent failed them.
    """

    cases: list[Case]
    gate: Gate
    grading: Verbatim[str]
    coverage: Coverage | None = None
    tools: tuple[str, ...] = ()
    rubric: tuple[Criterion, ...] = ()
    production: Production | None = None
    other_tools: tuple[str, ...] = ()
    graders: Verbatim[dict[str, str]] = {}
    clearing: Verbatim[tuple[str, ...]] = ()
    model_updates: str = ""


class Review(Stored):
    """Who asked for something, who else agreed, and why."""

    by: str
    reviewer: str
    reason: str


class Baseline(Stored):
    """A promoted run. `counts` has each graded case's (passes, trials); `trials_file` names its trials in `record/`.

    It `replaces` the baselines with those files. One that `fills_in` has only cases that the others lack. A `review`
    let it be worse than the one before, on the cases that `fell`.

    In a run's context, the counts are for today's cases, and `graded_as` is the regrade that gave them, if any.
    """

    run: Verbatim[str]
    promoted: Verbatim[str]
    agent: AgentVersion
    set_fingerprint: Verbatim[str]
    grading: Verbatim[str]
    trials_file: Verbatim[str]
    counts: Verbatim[dict[str, tuple[int, int]]]
    models: tuple[str, ...] = ()
    rubric: Verbatim[str] = ""
    set_version: int = 0
    suite_file: str = ""
    graded_as: Verbatim[str] = ""
    replaces: Verbatim[tuple[str, ...]] = ()
    fills_in: bool = False
    review: Review | None = None
    fell: Verbatim[tuple[str, ...]] = ()
    commit: Verbatim[str] = ""
    set_files: Dependencies = {}
    scores: Verbatim[dict[str, dict[str, float]]] = {}  # each case's mean, by the name of a check that gives a number
    # By case: the run that its counts come from, and a letter for each trial (p, f or -).
    results: Verbatim[dict[str, tuple[str, str]]] = {}


class RunContext(Stored):
    """All that a verdict rests on besides the plan and the trials.

    `standing` are this agent's failures in other runs, and `to_clear` are other agents' that no run has cleared.
    `earlier_models` replied when an agent of this name last ran whole, or was signed.
    `drift` is as it was when the run ended. Like the `notes`, it is only reported.
    """

    agent: AgentVersion
    set_fingerprint: Verbatim[str]
    set_version: int = 0
    holds: tuple[Reason, ...] = ()
    notes: tuple[str, ...] = ()
    judge: Proof | None = None
    baseline: Baseline | None = None
    standing: tuple[OpenFailure, ...] = ()
    to_clear: tuple[OpenFailure, ...] = ()
    drift: Drift | None = None
    earlier_models: tuple[str, ...] = ()
    ended_slide: Drift | None = None  # one that an edit of the set has lately cut short


class Decision(Stored):
    verdict: Verdict
    reasons: tuple[Reason, ...] = ()


class Outcome(Stored):
    """How a run ended. `attempts` counts its stored rows, so that a loss shows.

    It `is_plain` if each planned trial has one attempt, and that was graded.
    """

    decision: Decision
    attempts: int
    pass_rate: float | None
    models: tuple[str, ...] = ()
    is_plain: bool = False


class Forecast(Stored):
    """How a quick run ended: the range in which the full run's pass rate would land, or why it saved nothing."""

    reasons: tuple[Reason, ...] = ()
    low: float | None = None
    high: float | None = None
    unsaved: str = ""


class Run(Stored):
    """`chosen_agent` and `trials` are set where the call overrode the suite. `variant` is the suite's that it ran.

    A regrade is `copied` once it holds every trial of its `parent`, and its `root` is the run that made the trials.
    `agent_at_end` is the fingerprint that an agent given as a function had when the run ended, since it may change
    what it holds as it works. `clock` is when the trials began, in seconds since 1970.

    `set_files` and `judge_files` are what the suite's own code opened. `cleared` has the keys of the past failures
    that this run has cleared. `shared` counts the attempts that it had when it was written to the history.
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
    root: Verbatim[str] = ""
    clock: float = 0.0
    commit: Verbatim[str] = ""
    branch: str = ""
    by: str = ""
    tested: AgentVersion | None = None
    set_files: Dependencies = {}
    judge_files: Dependencies = {}
    failures: tuple[Failure, ...] = ()
    cleared: Verbatim[tuple[str, ...]] = ()
    shared: int | None = None
    was_whole: bool = False  # whether the run that made the trials made all that the suite asked for
    replayed: bool = False  # whether any of its model calls was answered from an earlier run
    replied: dict[str, tuple[str, ...]] = {}  # by the model that a live request named, the ids that replied
    name: str = ""
    variant: str = ""
    grading: Verbatim[str] = ""  # its plan's
    prompts: Prompts = {}

    @property
    def title(self) -> str:
        return f"{self.id} ({self.name})" if self.name else self.id

    @property
    def origin(self) -> str:
        return self.root or self.id

    @property
    def models(self) -> tuple[str, ...]:
        """Those that replied to the agent."""
        return self.outcome.models if self.outcome else ()

    def noticed(self, kind: NoticeKind) -> list[Notice]:
        found = [notice for notice in self.notices if notice.kind is kind]
        if kind is NoticeKind.UNTRACKED:  # the first format has them as plain text
            found += (Notice(kind, text) for text in self.untracked)
        return found


class Scores(Stored):
    """A run's results without its trials. Each case has the fingerprint of its grading, and a letter for each trial."""

    run: Run
    cases: Verbatim[dict[str, tuple[str, str]]] = {}
    held_out: Verbatim[tuple[str, ...]] = ()
