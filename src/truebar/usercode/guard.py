"""While a suite's code runs, no production tool may, in this process or a child; and no agent may end the process."""

import os
import tempfile
import threading
import weakref
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NoReturn

# Names the file in which a child process notes the calls that it refused.
_VARIABLE = "TRUEBAR_UNTRACKED_CALLS"
_MOST_NOTES = 20
_lock = threading.Lock()
_open: list["UntrackedCalls"] = []
_left_running: "weakref.WeakSet[threading.Thread]" = weakref.WeakSet()
_real_exit, _inherited = os._exit, os.environ.get(_VARIABLE)


class UntrackedCalls:
    """The calls that no trial could record."""

    def __init__(self) -> None:
        self.process = os.getpid()
        self.file = Path(tempfile.gettempdir(), f"truebar-{os.urandom(12).hex()}")
        self.own: dict[str, None] = {}

    def notes(self) -> list[str]:
        from_children = self.file.read_text(encoding="utf-8").splitlines() if self.file.exists() else []
        return list(dict.fromkeys([*self.own, *from_children]))[:_MOST_NOTES]


@contextmanager
def guarded() -> Iterator[UntrackedCalls]:
    untracked, before = UntrackedCalls(), set(threading.enumerate())
    with _lock:
        _open.append(untracked)
        os._exit, os.environ[_VARIABLE] = _exit_trial, str(untracked.file)
    try:
        yield untracked
    finally:
        with _lock:
            # A thread that an agent left behind must not reach a live system once the run is over.
            _left_running.update(set(threading.enumerate()) - before)
            _open.remove(untracked)
            os.environ.pop(_VARIABLE, None)
            if outer := str(_open[-1].file) if _open else _inherited:
                os.environ[_VARIABLE] = outer
            if not _open:
                os._exit = _real_exit
        untracked.file.unlink(missing_ok=True)


def in_a_child() -> bool:
    """Whether this process was started, or forked, by code that a run is running."""
    return _open[-1].process != os.getpid() if _open else _VARIABLE in os.environ


def in_force() -> bool:
    return bool(_open) or threading.current_thread() in _left_running


def note_untracked(note: str) -> None:
    if in_a_child():
        with suppress(OSError), open(os.environ.get(_VARIABLE, ""), "a", encoding="utf-8") as file:
            print(note, file=file)
        return
    with _lock:
        for untracked in _open:
            if len(untracked.own) < _MOST_NOTES:
                untracked.own[note] = None


def _exit_trial(status: int) -> NoReturn:
    # Exit code 0 means SHIP, so the agent does not get to choose it. A forked child may.
    if in_a_child():
        _real_exit(status)
    raise SystemExit(status)
