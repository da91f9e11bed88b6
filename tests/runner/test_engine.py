"""The engine's timeouts and its way out of a blocked loop, on a clock that the test moves."""

import asyncio
import threading

import pytest

from truebar.runner.engine import BLOCKED_SECONDS, Engine
from truebar.runner.schedule import FixedSchedule, Job
from truebar.suite.fixtures import NO_FIXTURE
from truebar.trial.recorder import Recorder, UntrackedCallError
from truebar.types import Attempt, Call, Case, Grade, Trial

TIMEOUT = 100


class Bench:
    """An engine whose agent does as each case's id says: answer, hang or block."""

    def __init__(self):
        self.now = 0.0
        self.started = {}
        self.cancelled = []
        self.stalls = []
        self.trials = {}
        self.blocking, self.release = threading.Event(), threading.Event()

    def begin(self, *jobs, concurrency=8, executor=True):
        self.engine = Engine(
            FixedSchedule(jobs),
            self if executor else None,
            self.grade,
            concurrency=concurrency,
            timeout=TIMEOUT,
            clock=lambda: self.now,
        )
        self.batches = self.engine.batches()

    def start(self, case, number):
        self.started[case.id] = Recorder(case, number, NO_FIXTURE, {}, frozenset())
        return self.started[case.id]

    async def attempt(self, case, trial):
        if case.id == "blocks":
            self.block()
        if case.id == "hangs":
            trial.add_call(Call("refund", {}, True))
            try:
                await asyncio.Event().wait()
            finally:
                self.cancelled.append(case.id)
        return trial.finish("answered")

    def block(self):
        self.blocking.set()
        self.release.wait(60)

    def time_out(self, trial):
        trial.spoil("timed out")
        return trial.finish()

    async def grade(self, job, attempt):
        if job.case.id == "blocks its grading":
            self.stalls.append(job.stalls)
            if not job.stalls:
                self.block()
        if job.case.id == "breaks its grading":
            raise ZeroDivisionError
        return Trial(job.case.id, job.number, Grade("errored" if attempt.error else "passed"), attempt)

    def tick(self, times=3):
        for _ in range(times):
            self.keep(next(self.batches))

    def tick_until(self, condition):
        for _ in range(500):
            if condition():
                return
            self.tick(1)
        pytest.fail("it never happened")

    def finish(self):
        for batch in self.batches:
            self.keep(batch)
        return {case: trial.attempt.error or trial.attempt.output for case, trial in self.trials.items()}

    def keep(self, batch):
        for trial in batch:
            assert trial.case not in self.trials, "a trial was given twice"
            self.trials[trial.case] = trial


@pytest.fixture
def bench():
    made = Bench()
    yield made
    made.release.set()
    made.batches.close()


def job(name, attempt=None):
    return Job(Case(name, "", 1, ""), 1, attempt)


def test_a_trial_times_out_just_after_its_deadline_and_keeps_its_calls(bench):
    bench.begin(job("hangs"), job("answers"))
    bench.tick_until(lambda: "answers" in bench.trials)
    bench.now = TIMEOUT
    bench.tick()
    assert list(bench.trials) == ["answers"]
    bench.now = TIMEOUT + 0.001
    assert bench.finish() == {"answers": "answered", "hangs": "timed out"}
    assert [call.tool for call in bench.trials["hangs"].attempt.calls] == ["refund"]
    assert bench.cancelled == ["hangs"]
    with pytest.raises(UntrackedCallError):
        bench.started["hangs"].add_call(Call("refund", {}, True))


def test_time_spent_in_the_queue_does_not_count(bench):
    bench.begin(job("hangs"), job("answers"), concurrency=1)
    bench.tick_until(lambda: bench.started)
    bench.tick()
    bench.now = TIMEOUT + 0.5
    assert bench.finish() == {"hangs": "timed out", "answers": "answered"}


def test_a_blocked_loop_is_left_and_the_jobs_behind_it_run_on_a_new_one(bench):
    bench.begin(job("blocks"), job("waits behind it"), job("comes later"), concurrency=2)
    bench.tick_until(bench.blocking.is_set)
    bench.now = TIMEOUT + 0.001
    bench.tick()
    assert (bench.trials, list(bench.started)) == ({}, ["blocks"])
    bench.now += BLOCKED_SECONDS
    assert bench.finish() == {"blocks": "timed out", "waits behind it": "answered", "comes later": "answered"}


def test_a_loop_that_frees_itself_in_time_is_kept_and_the_late_answer_is_dropped(bench):
    bench.begin(job("blocks"), job("hangs"), concurrency=1)
    bench.tick_until(bench.blocking.is_set)
    bench.now = TIMEOUT + 0.001
    bench.tick()
    bench.release.set()
    bench.tick_until(lambda: "hangs" in bench.started)
    bench.now += 2 * BLOCKED_SECONDS
    bench.tick()
    assert {case: trial.attempt.error for case, trial in bench.trials.items()} == {"blocks": "timed out"}
    assert bench.cancelled == []


def test_grading_that_blocks_is_started_again_and_told_so_even_with_no_agent(bench):
    bench.begin(job("blocks its grading", Attempt("", "stored")), executor=False)
    bench.tick_until(bench.blocking.is_set)
    bench.now = TIMEOUT + BLOCKED_SECONDS + 0.001
    assert (bench.finish(), bench.stalls) == ({"blocks its grading": "stored"}, [0, 1])


def test_abandoning_ends_the_trials_under_way(bench):
    bench.begin(job("hangs"))
    bench.tick_until(lambda: bench.started)
    bench.engine.abandon()
    assert (bench.finish(), bench.cancelled) == ({}, ["hangs"])
    with pytest.raises(UntrackedCallError):
        bench.started["hangs"].add_call(Call("refund", {}, True))


def test_a_fault_in_grading_comes_out_after_the_trials_that_had_finished(bench):
    bench.begin(job("answers"), job("breaks its grading"), concurrency=1)
    with pytest.raises(ZeroDivisionError):
        bench.finish()
    assert list(bench.trials) == ["answers"]
