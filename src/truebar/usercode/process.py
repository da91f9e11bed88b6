"""The state of the process that a run changes, and puts back."""

import gc
import os
import signal
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import chdir, contextmanager, suppress
from contextvars import ContextVar
from pathlib import Path

from truebar.errors import TruebarError
from truebar.identity.imports import is_users

_turn = threading.Lock()
_has_the_turn = ContextVar("truebar_has_the_turn", default=False)


@contextmanager
def taking_turn() -> Iterator[None]:
    """A process has one set of modules, so suites in several threads take turns in it."""
    if _has_the_turn.get():
        raise TruebarError("A suite's own code cannot run another suite. Run that one in a process of its own.")
    with _turn:
        token = _has_the_turn.set(True)
        try:
            yield
        finally:
            _has_the_turn.reset(token)


@contextmanager
def room_for_copies(fixture_bytes: int) -> Iterator[None]:
    """A collection would walk all of a large fixture's copy and free none of it, so the collector waits longer."""
    young, *older = gc.get_threshold()
    room = min(fixture_bytes // 4, 1_000_000)
    if 0 < young < room:
        gc.set_threshold(room, *older)
    try:
        yield
    finally:
        gc.set_threshold(young, *older)


@contextmanager
def catching_signals(stop: Callable[[], None]) -> Iterator[threading.Event]:
    """Ctrl-C and SIGTERM call `stop` and set the event. An exception could land between a trial and its commit."""
    received = threading.Event()

    def handle(number: int, frame: object) -> None:
        received.set()
        stop()

    previous = {}
    if threading.current_thread() is threading.main_thread():
        previous = {number: signal.signal(number, handle) for number in (signal.SIGINT, signal.SIGTERM)}
    try:
        yield received
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)


@contextmanager
def in_folder(folder: Path) -> Iterator[None]:
    folder.mkdir(parents=True, exist_ok=True)
    with chdir(folder):
        yield


@contextmanager
def own_environment() -> Iterator[None]:
    """What a suite's code sets, as by loading a .env file, must not be there for the next suite."""
    before = dict(os.environ)
    try:
        yield
    finally:
        for name in os.environ.keys() - before.keys():
            del os.environ[name]
        os.environ.update({name: value for name, value in before.items() if os.environ.get(name) != value})


def most_open_files(wanted: int) -> int:
    """Raise the limit on open files to `wanted`, as far as it goes, and give the limit."""
    try:
        import resource
    except ImportError:  # Windows has no such limit
        return wanted
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    if soft == resource.RLIM_INFINITY or soft >= wanted:
        return wanted
    with suppress(ValueError, OSError):
        resource.setrlimit(
            resource.RLIMIT_NOFILE, (wanted if hard == resource.RLIM_INFINITY else min(wanted, hard), hard)
        )
    return resource.getrlimit(resource.RLIMIT_NOFILE)[0]


@contextmanager
def as_if_at(top: Path, clone: Path) -> Iterator[None]:
    """Work in a clone of the repository at `top`: from the same folder of it, and with its modules found first."""
    before, here = list(sys.path), Path.cwd()
    inside = [Path(entry).resolve() for entry in before if entry and is_users(entry)]
    sys.path[:0] = [str(clone / path.relative_to(top)) for path in inside if path.is_relative_to(top)]
    try:
        with in_folder(clone / here.relative_to(top) if here.is_relative_to(top) else here):
            yield
    finally:
        sys.path[:] = before
