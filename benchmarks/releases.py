"""One simulated release: its cases, the baseline's results and the candidate's, put through Truebar's gate."""

from collections import deque
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from truebar.gate.decision import decide, rate_reasons
from truebar.gate.tally import FAILED, PASSED, Tally
from truebar.runner.quick import QuickSchedule
from truebar.runner.replay import ReplayingSchedule, Replies
from truebar.runner.schedule import whole_passes
from truebar.types import (
    AgentVersion,
    Attempt,
    Baseline,
    Case,
    Finding,
    Gate,
    Grade,
    Never,
    Pairing,
    Plan,
    Run,
    RunContext,
    Trial,
)

CRITICAL_SHARE, SLICES, IN_FLIGHT = 0.15, 12, 8
FAIL, PASS, NEVER = range(3)
FRESH, PAIRED, WHOLE = range(3)
WRONG = (Finding("output", "wrong"),)
AGENT, ATTEMPT = AgentVersion("simulated", ""), Attempt("")
# By how a trial was replayed, and then by its result.
GRADES = [
    [Grade("failed", failures=WRONG, pairing=p), Grade("passed", pairing=p), Grade("failed", never=WRONG, pairing=p)]
    for p in (None, Pairing("base", False), Pairing("base", True))
]


class Release(NamedTuple):
    """`results`, `replayed` and `live` are by case and trial. `live` is in trials' worth of model calls.

    `again` gives the result of a replayed trial that is made once more, for an agent with chance of its own.
    """

    plan: Plan
    baseline: Baseline | None
    results: np.ndarray
    replayed: np.ndarray | None = None
    live: np.ndarray | None = None
    again: object = None


class Verdicts(NamedTuple):
    """Whether the run of every trial blocks, whether the quick run does, and its share of a fresh run's calls."""

    full: bool
    quick: bool
    calls: float


def plan_of(cases, trials, floor):
    never, critical = (Never(output="x"),), round(CRITICAL_SHARE * cases)
    the_set = [
        Case(str(n), None, trials, "", never=never * (n < critical), slices=(f"part={n % SLICES}",))
        for n in range(cases)
    ]
    return Plan(the_set, Gate(min_pass_rate=max(float(floor), 0)), "")


def baseline_of(passes, trials, by_trial=None):
    counts = {str(n): (int(x), trials) for n, x in enumerate(passes)}
    rows = [] if by_trial is None else by_trial.tolist()
    results = {str(n): ("base", "".join("fp"[passed] for passed in row)) for n, row in enumerate(rows)}
    return Baseline("base", "", AGENT, "", "", "", counts, results=results)


class EveryTrial:
    forecast = None

    def __init__(self, plan):
        self.tally = Tally(plan)
        self._jobs = whole_passes(self.tally.graded)

    def next(self):
        return next(self._jobs, None)

    def record(self, trial):
        self.tally.add(trial.case, trial.number, trial.grade)


def carry_out(release, inner):
    """The decision on the trials that the schedule asks for, and their live calls."""
    schedule, flying, calls = inner, deque(), 0
    results = release.results.tolist()
    replayed = release.replayed.tolist() if release.replayed is not None else None
    if replayed:
        letters = {case: letters for case, (_, letters) in release.baseline.results.items()}
        schedule = ReplayingSchedule(inner, Replies([], 30, {}), letters, ())
    while True:
        while len(flying) < IN_FLIGHT and (job := schedule.next()):
            flying.append(job)
        if not flying:
            break
        job = flying.popleft()
        case, trial = int(job.case.id), job.number - 1
        result = release.again(case) if job.is_repeat and release.again else results[case][trial]
        grade = GRADES[replayed[case][trial] if replayed else FRESH][result]
        if job.is_repeat:
            grade = replace(grade, is_repeat=True, superseded=True)
        calls += release.live[case, trial] if replayed else 1
        schedule.record(Trial(job.case.id, job.number, grade, ATTEMPT))
    run = Run("", "", "", "run", "", "", forecast=schedule.forecast)
    return decide(inner.tally, run, RunContext(AGENT, "", baseline=release.baseline)), calls


def full_run_blocks(release):
    if release.replayed is not None:
        return carry_out(release, EveryTrial(release.plan))[0].verdict == "block"
    # With nothing replayed, the gate needs only the marks, which spares a million trials their scheduling.
    marks = np.where(release.results == PASS, PASSED, FAILED).astype(np.uint8)
    tally = Tally(release.plan).with_marks({str(n): bytearray(row) for n, row in enumerate(marks)})
    reasons, _ = rate_reasons(tally, RunContext(AGENT, "", baseline=release.baseline))
    return bool(reasons or (release.results == NEVER).any())


def verdicts(release):
    decision, calls = carry_out(release, QuickSchedule(release.plan, release.baseline))
    assert decision.verdict != "hold", decision
    return Verdicts(full_run_blocks(release), decision.verdict == "block", calls / release.results.size)
