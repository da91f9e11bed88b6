"""What runs in a Dask worker: the same executor and engine as a local run, fed one trial at a time."""

import io
import os
import tempfile
import threading
import zipfile
from collections import deque
from concurrent.futures import Future
from contextlib import ExitStack
from contextvars import copy_context
from pathlib import Path
from typing import Any, NamedTuple

import msgspec
from distributed import WorkerPlugin, get_worker

from truebar import __version__, limits, redaction
from truebar.agents.executor import local_executor
from truebar.agents.guarded import guarded_suite
from truebar.errors import TruebarError
from truebar.runner.engine import Engine
from truebar.runner.schedule import Earlier, Job
from truebar.types import AgentSettings, Attempt, Forecast, Grade, Notice, Offer, Stored, Trial, Verbatim
from truebar.usercode.process import in_folder
from truebar.usercode.sightings import Reader


class RunSpec(NamedTuple):
    """How to set up for one run. With an `archive`, the paths are inside it."""

    key: str
    version: str
    suite: str
    cwd: str
    import_roots: list[str]
    agent: str | AgentSettings | None
    archive: bytes | None


class WorkerReply(Stored):
    attempt: Attempt
    notices: list[Notice]
    halted: str
    sightings: Verbatim[dict[Reader, list[str]]]


class RunPlugin(WorkerPlugin):
    """Brings the spec to every worker, also to one that joins or restarts later."""

    def __init__(self, spec: RunSpec) -> None:
        self.spec, self.name = spec, f"truebar-{spec.key}"

    def teardown(self, worker: Any) -> None:
        _process.release(self.spec.key)


class _LoadedRun:
    """One run's suite, loaded in this process."""

    forecast: Forecast | None = None

    def __init__(self, spec: RunSpec) -> None:
        if spec.version != __version__:
            raise TruebarError(f"it has Truebar {__version__}, and this machine {spec.version}. Install the same.")
        self.key = spec.key
        self._context = copy_context()  # it is opened in one of the worker's threads, and closed in another
        self._context.run(self._open, spec)

    def _open(self, spec: RunSpec) -> None:
        self._jobs: deque[Job] = deque()
        self._waiting: dict[tuple[str, int], deque[Future[Attempt]]] = {}
        with ExitStack() as stack:
            root = Path()
            if spec.archive is not None:
                root = Path(
                    stack.enter_context(tempfile.TemporaryDirectory(prefix="truebar-", ignore_cleanup_errors=True))
                )
                _unpack(spec.archive, root)
                stack.enter_context(in_folder(root / spec.cwd))
            roots = [root / name for name in spec.import_roots]
            dasks_threads = set(threading.enumerate())
            self.suite, gateway = stack.enter_context(guarded_suite(root / spec.suite, None, roots, dasks_threads))
            self.executor = stack.enter_context(local_executor(self.suite, gateway, spec.agent))
            self._engine = Engine(
                self,
                self.executor,
                self._hand_back,
                concurrency=limits.CONCURRENCY,
                timeout=self.executor.timeout,
                on_close=self.executor.close,
                endless=True,
            )
            driver = threading.Thread(target=self._watch_the_clock, daemon=True)
            driver.start()
            stack.callback(driver.join, 5)
            stack.callback(self._engine.abandon)
            self._close = stack.pop_all().close

    def close(self) -> None:
        self._context.run(self._close)

    def _watch_the_clock(self) -> None:
        for _ in self._engine.batches():
            pass  # `record` has handed each trial on already

    def next(self) -> Job | None:
        return self._jobs.popleft() if self._jobs else None

    def record(self, trial: Trial) -> None:
        waiting = self._waiting[trial.case, trial.number]
        waiting.popleft().set_result(trial.attempt)
        if not waiting:
            del self._waiting[trial.case, trial.number]

    async def _hand_back(self, job: Job, attempt: Attempt) -> Trial:
        return Trial(job.case.id, job.number, Grade("errored"), attempt)  # the coordinator grades

    def attempt(self, case: str, number: int, offers: tuple[Offer, ...]) -> Attempt:
        done: Future[Attempt] = Future()
        self._waiting.setdefault((case, number), deque()).append(done)
        self._jobs.append(Job(self.suite.by_id[case], number, earlier=Earlier(offers, (), (), (), {})))
        self._engine.poke()
        return done.result(self.executor.timeout + 30)


def _unpack(archive: bytes, root: Path) -> None:
    with zipfile.ZipFile(io.BytesIO(archive)) as files:
        for member in files.infolist():
            os.chmod(files.extract(member, root), member.external_attr >> 16 & 0o777 | 0o600)


class _WorkerProcess:
    """A process has one set of modules and one folder, so two runs take turns in it."""

    def __init__(self) -> None:
        self._loaded: _LoadedRun | None = None
        self._users = 0
        self._turn = threading.Condition()

    def attempt(self, spec: RunSpec, case: str, number: int, offers: tuple[Offer, ...]) -> WorkerReply:
        with self._turn:
            self._turn.wait_for(lambda: not self._users or (self._loaded is not None and self._loaded.key == spec.key))
            if self._loaded and self._loaded.key != spec.key:
                self.release(self._loaded.key)
            loaded = self._loaded = self._loaded or _LoadedRun(spec)
            self._users += 1
        try:
            attempt = loaded.attempt(case, number, offers)
            return WorkerReply(
                attempt,
                loaded.suite.notices.notices(),
                next((m.halted for m in loaded.executor.models if m.halted), ""),
                {reader: sorted(loaded.suite.sightings.names(reader)) for reader in ("agent", "set")},
            )
        finally:
            with self._turn:
                self._users -= 1
                self._turn.notify_all()

    def release(self, key: str) -> None:
        with self._turn:
            if self._loaded and self._loaded.key == key:
                loaded, self._loaded = self._loaded, None
                loaded.close()


_process = _WorkerProcess()


def attempt_here(key: str, case: str, number: int, offers: bytes) -> bytes:
    """The task. Only names and JSON go out, and only JSON comes back, with this machine's secrets hidden."""
    plugin: Any = get_worker().plugins[f"truebar-{key}"]
    offered = msgspec.json.decode(offers, type=tuple[Offer, ...])
    return redaction.encode(_process.attempt(plugin.spec, case, number, offered))
