"""Running jobs side by side.

Trials run on the shared event loop, in another thread. The calling thread only watches the clock and hands finished
trials on, so that no agent, however it hangs, can keep a timeout or a commit from happening.
"""

import asyncio
import threading
from collections.abc import Awaitable, Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from time import monotonic
from typing import Protocol

from msgspec.structs import replace

from truebar.runner.budget import Haltable
from truebar.runner.schedule import Job, Schedule
from truebar.trial.recorder import Recorder
from truebar.types import Attempt, Case, Trial
from truebar.usercode.loop import abandon_loop, shared_loop

TICK_SECONDS = 0.04
BLOCKED_SECONDS = 1.0
_MOST_UNSTORED = 4000

GradeJob = Callable[[Job, Attempt], Awaitable[Trial]]


class Executor(Protocol):
    """Makes attempts, in this process or on a cluster."""

    timeout: float
    concurrency: int

    @property
    def models(self) -> Sequence[Haltable]: ...
    async def close(self) -> None: ...
    def start(self, case: Case, number: int) -> Recorder: ...
    async def attempt(self, case: Case, trial: Recorder) -> Attempt: ...
    def time_out(self, trial: Recorder) -> Attempt: ...


class _ActiveJob:
    """A job under way. `trial` and `deadline` are set while the agent has it."""

    __slots__ = ("deadline", "job", "task", "trial")

    def __init__(self, job: Job) -> None:
        self.job = job
        self.trial: Recorder | None = None
        self.deadline = 0.0
        self.task: asyncio.Task[None] | None = None


class Engine:
    def __init__(
        self,
        schedule: Schedule,
        executor: Executor | None,
        grade: GradeJob,
        *,
        concurrency: int,
        timeout: float,
        on_close: Callable[[], Awaitable[None]] | None = None,
        endless: bool = False,
        clock: Callable[[], float] = monotonic,
    ) -> None:
        """Without an `executor`, every job must bring its attempt.

        `on_close` runs on the loop at the end, to close what was opened on it. An `endless` engine does not end when
        the schedule runs dry, and waits to be poked.
        """
        self._schedule, self._executor, self._grade = schedule, executor, grade
        self._concurrency, self._timeout = concurrency, timeout
        self._on_close, self._endless, self._clock = on_close, endless, clock
        self._lock = threading.Lock()
        self._active: set[_ActiveJob] = set()
        self._done: list[Trial] = []
        self._wake = threading.Event()
        self._context = copy_context()
        self._failure: BaseException | None = None
        self._over = False
        self._loop = shared_loop()
        self._answer_due = clock() + timeout  # a loop that has not run a poke by then is taken for blocked

    def batches(self) -> Iterator[list[Trial]]:
        """Finished trials, every tick, until none is left."""
        self.poke()
        try:
            while not self._over:
                self._wake.wait(TICK_SECONDS)
                self._wake.clear()
                with self._lock:
                    self._time_out_late_trials()
                    self._leave_a_blocked_loop()
                yield self._take()
                self.poke()
            yield self._take()
            if self._failure:
                raise self._failure
        finally:
            self._close()

    def poke(self) -> None:
        """Have the loop look for jobs."""
        self._loop.call_soon_threadsafe(self._fill, self._loop)

    def abandon(self) -> None:
        """Stop now. Safe in a signal handler."""
        self._over = True

    def _take(self) -> list[Trial]:
        with self._lock:
            done, self._done = self._done, []
        return done

    def _fill(self, loop: asyncio.AbstractEventLoop) -> None:
        """Runs on `loop`, which is passed along because asking asyncio for it costs a system call."""
        if loop is not self._loop:  # one that was given up as blocked
            return
        with self._lock:
            self._answer_due = self._clock() + self._timeout
            try:
                while len(self._active) < self._concurrency and len(self._done) < _MOST_UNSTORED:
                    if self._over or (job := self._schedule.next()) is None:
                        if not (self._active or self._endless):
                            self._end()
                        return
                    self._active.add(work := _ActiveJob(job))
                    self._launch(work, loop)
            except Exception as error:
                self._end(error)
            if len(self._done) >= _MOST_UNSTORED:
                self._wake.set()

    def _end(self, failure: BaseException | None = None) -> None:
        self._failure = self._failure or failure
        self.abandon()
        self._wake.set()

    def _launch(self, work: _ActiveJob, loop: asyncio.AbstractEventLoop) -> None:
        # A task and a context each, so that nothing one trial sets can reach the next.
        work.task = asyncio.Task(self._run_job(work, loop), loop=loop, name="trial", context=self._context.copy())

    async def _run_job(self, work: _ActiveJob, loop: asyncio.AbstractEventLoop) -> None:
        """A job that has left `_active` has been timed out or moved to a new loop, and its result is dropped."""
        job = work.job
        try:
            if (attempt := job.attempt) is None:
                assert self._executor
                if job.wait:
                    await asyncio.sleep(job.wait)
                with self._lock:
                    if work not in self._active:
                        return
                    recorder = work.trial = self._executor.start(job.case, job.number)
                    work.deadline = self._clock() + self._timeout
                if job.earlier:
                    recorder.offer(job.earlier.offers)
                attempt = await self._executor.attempt(job.case, recorder)
                with self._lock:
                    if work not in self._active:
                        return
                    work.trial, work.job = None, replace(job, attempt=attempt)
            trial = await self._grade(job, attempt)
            with self._lock:
                if work not in self._active:
                    return
                self._active.remove(work)
                self._done.append(trial)
                self._schedule.record(trial)
        except asyncio.CancelledError:
            with self._lock:
                if work in self._active and not self._over:  # by an agent that cancels every task it sees
                    self._restart(work, work.job)
            return
        except GeneratorExit:
            raise
        except BaseException as error:
            self._end(error)
        self._fill(loop)

    def _time_out_late_trials(self) -> None:
        now = self._clock()
        for work in list(self._active):
            if self._executor and work.trial and now > work.deadline:
                self._restart(work, replace(work.job, attempt=self._executor.time_out(work.trial)))
                self._answer_due = min(self._answer_due, now)

    def _leave_a_blocked_loop(self) -> None:
        """Trials that an agent holds on it will time out, and the other jobs move to a new loop."""
        if self._clock() <= self._answer_due + BLOCKED_SECONDS:
            return
        abandon_loop()
        self._loop = shared_loop()
        self._answer_due = self._clock() + self._timeout
        for work in [work for work in self._active if work.trial is None]:
            job = work.job
            if job.attempt:
                job = replace(job, stalls=job.stalls + 1)
            self._restart(work, job)

    def _restart(self, work: _ActiveJob, job: Job) -> None:
        self._active.remove(work)
        if work.task:
            work.task.get_loop().call_soon_threadsafe(work.task.cancel)
        self._active.add(successor := _ActiveJob(job))
        self._loop.call_soon_threadsafe(self._launch, successor, self._loop)

    def _close(self) -> None:
        self.abandon()
        with self._lock:
            for work in self._active:
                if work.trial and self._executor:
                    self._executor.time_out(work.trial)  # so that its tools refuse from now on
            self._active.clear()
        closed = asyncio.run_coroutine_threadsafe(self._wind_down(), self._loop)
        try:
            closed.result(2 * BLOCKED_SECONDS)
        except TimeoutError:
            abandon_loop()

    async def _wind_down(self) -> None:
        if others := asyncio.all_tasks() - {asyncio.current_task()}:
            for task in others:
                task.cancel()
            await asyncio.wait(others, timeout=BLOCKED_SECONDS / 2)
        # The loop serves the next run too, which must not wait behind threads that this one left hanging.
        self._loop.set_default_executor(ThreadPoolExecutor(thread_name_prefix="asyncio"))
        if self._on_close:
            await self._on_close()
