"""Attempts made on Dask workers. Scheduling, grading and storing stay on this machine."""

import asyncio
import io
import logging
import os
import time
import zipfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from math import ceil
from pathlib import Path
from typing import Any

import dask
import msgspec
from distributed import Client, KilledWorker, LocalCluster

from truebar import __version__, limits, redaction
from truebar.errors import TruebarError
from truebar.identity.agents import agent_sources, files_to_run
from truebar.identity.imports import import_root
from truebar.identity.sources import source_of
from truebar.runner.worker import RunPlugin, RunSpec, WorkerReply, attempt_here
from truebar.suite.fixtures import NO_FIXTURE
from truebar.trial.recorder import Recorder
from truebar.types import AgentSettings, Attempt, Blame, Case
from truebar.usercode.guard import post_notice
from truebar.usercode.loading import LoadedSuite
from truebar.usercode.threads import in_thread
from truebar.usercode.tracebacks import describe

_CONNECT_SECONDS = 15
_WITHOUT_WORKERS_SECONDS = 60


@contextmanager
def on_cluster(suite: LoadedSuite, agent: str | AgentSettings | None, address: str) -> Iterator["ClusterExecutor"]:
    with ExitStack() as stack:
        spec = _run_spec(suite, agent, packed=address != "local")
        target = stack.enter_context(_local(suite.config.concurrency)) if address == "local" else address
        try:
            client = stack.enter_context(Client(target, timeout=_CONNECT_SECONDS, set_as_default=False))  # type: ignore[no-untyped-call]
            client.register_plugin(plugin := RunPlugin(spec))
        except Exception as error:
            cause = str(error).partition("\n")[0] or type(error).__name__
            raise TruebarError(
                f"The Dask cluster at {address} cannot be used: {cause}. Check the address, and that the scheduler "
                "and each worker have this version of Truebar."
            ) from None
        try:
            yield ClusterExecutor(suite, client, spec.key)
        finally:
            with suppress(Exception):  # the cluster may be gone
                if client.status == "running":
                    client.unregister_worker_plugin(plugin.name)


def _local(concurrency: int) -> Any:
    workers = min(os.cpu_count() or 1, concurrency)
    with dask.config.set({"distributed.scheduler.allowed-failures": 0, "distributed.worker.daemon": False}):
        return LocalCluster(  # type: ignore[no-untyped-call]
            host="127.0.0.1",
            n_workers=workers,
            threads_per_worker=ceil(concurrency / workers),
            dashboard_address=None,
            scheduler_kwargs={"dashboard_address": "127.0.0.1:0", "dashboard": False},
            silence_logs=logging.CRITICAL,
        )


def _run_spec(suite: LoadedSuite, agent: str | AgentSettings | None, packed: bool) -> RunSpec:
    key, sources = os.urandom(8).hex(), agent_sources(suite.folder, suite.agent_spec(agent))
    if not packed:
        return RunSpec(key, __version__, str(suite.path), "", [], agent, None)
    places = suite.config.tools, suite.config.setup.rpartition(":")[0], *suite.case_set.checks
    code = [source_of(suite.folder, place) for place in places if place]
    files = files_to_run(suite.workspace, [*sources, *filter(None, code)])
    if sum(file.stat().st_size for file in files) > limits.FILE_BYTES:
        raise TruebarError(
            f"The agent's files are past the limit of {limits.FILE_BYTES // limits.MEGABYTE} MB for a cluster. "
            "List the ones that it does not need under `unwatch:`."
        )
    root = Path(os.path.commonpath([file.parent for file in files]))
    archive = io.BytesIO()
    with zipfile.ZipFile(archive, "w", zipfile.ZIP_DEFLATED, strict_timestamps=False) as packing:
        for file in files:
            packing.write(file, file.relative_to(root))

    def inside(path: Path) -> str:
        return (path if path.is_relative_to(root) else suite.folder).relative_to(root).as_posix()

    roots = [inside(import_root(source)) for source in sources if source in files and source.suffix == ".py"]
    return RunSpec(key, __version__, inside(suite.path), inside(Path.cwd()), roots, agent, archive.getvalue())


class ClusterExecutor:
    def __init__(self, suite: LoadedSuite, client: Any, key: str) -> None:
        self._client, self._key, self._sightings = client, key, suite.sightings
        # Workers keep each trial's own time. This is for a worker that has frozen, behind however long a queue.
        self.timeout = (suite.config.timeout + 30) * suite.config.concurrency + _WITHOUT_WORKERS_SECONDS
        self.concurrency = suite.config.concurrency
        self.halted = ""
        self.models = (self,)
        self._out = 0
        self._alone = asyncio.Lock()
        self._workers_seen_at = time.monotonic()

    def start(self, case: Case, number: int) -> Recorder:
        return Recorder(case, number, NO_FIXTURE, {}, frozenset())

    def time_out(self, trial: Recorder) -> Attempt:
        return _lost(trial, "no worker answered in time")

    async def close(self) -> None:
        pass

    async def attempt(self, case: Case, trial: Recorder) -> Attempt:
        try:
            try:
                async with self._alone:  # wait while another trial has the cluster to itself
                    pass
                packed = await self._remotely(case, trial)
            except KilledWorker:
                # It may only have stood beside the trial that did it, so it gets one try with the cluster to itself.
                async with self._alone:
                    while self._out:
                        await asyncio.sleep(0.02)
                    packed = await self._remotely(case, trial)
        except KilledWorker:
            return _lost(trial, "the trial killed its worker, even when run alone", "agent")
        except Exception as error:
            self.halted = (
                self.halted
                or f"the cluster cannot run the suite: {error if isinstance(error, TruebarError) else describe(error)}"
            )
            return _lost(trial, self.halted)
        reply = msgspec.json.decode(packed, type=WorkerReply)
        self.halted = self.halted or reply.halted
        for notice in reply.notices:
            post_notice(notice)
        for reader, names in reply.sightings.items():
            for name in names:
                self._sightings.add(reader, name)
        attempt, lacking = redaction.restore(reply.attempt)
        if attempt.stimulus != case.stimulus:
            return _lost(trial, "the worker's copy of the case differs: the suite changed during the run")
        if lacking and not attempt.error:
            attempt.error = f"the trial holds the worker's secret {lacking[0]}, which is needed here to grade it"
        return attempt

    async def _remotely(self, case: Case, trial: Recorder) -> bytes:
        offers = msgspec.json.encode(trial.tape.offers)
        self._out += 1
        try:
            # Not pure: equal tasks would otherwise collapse into one.
            future = self._client.submit(attempt_here, self._key, case.id, trial.number, offers, pure=False)
            done = asyncio.wrap_future(
                asyncio.run_coroutine_threadsafe(_result_of(future), self._client.loop.asyncio_loop)
            )
            while not (await asyncio.wait([done], timeout=5))[0]:
                if await in_thread(self._client.nthreads):
                    self._workers_seen_at = time.monotonic()
                elif time.monotonic() - self._workers_seen_at > _WITHOUT_WORKERS_SECONDS:
                    raise TruebarError(f"it has had no worker for {_WITHOUT_WORKERS_SECONDS} s")
            self._workers_seen_at = time.monotonic()
            if done.cancelled():
                raise TruebarError("the scheduler has gone")
            return done.result()
        finally:
            self._out -= 1


async def _result_of(future: Any) -> bytes:
    return bytes(await future)


def _lost(trial: Recorder, why: str, blame: Blame = "") -> Attempt:
    return Attempt(trial.stimulus, error=why, calls=None, changes=None, blame=blame)
