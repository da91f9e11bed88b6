"""While a suite's code runs, no production tool may, in this process or a child; and no agent may end the process."""

import os
import tempfile
import threading
import weakref
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NoReturn

import msgspec

from truebar import redaction
from truebar.types import Notice, NoticeKind

# Names the file in which a child process leaves its notices.
_VARIABLE = "TRUEBAR_NOTICES"
_MOST_OF_A_KIND = dict.fromkeys((NoticeKind.OFFERED, NoticeKind.WIRED, NoticeKind.IN_SOURCE, NoticeKind.PROMPT), 2000)
_MOST_OF_ANY_KIND = 50
_lock = threading.Lock()
_open: list["NoticeBoard"] = []
_left_running: "weakref.WeakSet[threading.Thread]" = weakref.WeakSet()
_real_exit, _inherited = os._exit, os.environ.get(_VARIABLE)


class NoticeBoard:
    """What a run sees that belongs to no one trial. `halted` says why no more trials should start."""

    def __init__(self) -> None:
        self.is_forked = False
        self.file = Path(tempfile.gettempdir(), f"truebar-{os.urandom(12).hex()}")
        self.halted = ""
        self._notices: dict[NoticeKind, dict[str, Notice]] = {}

    def add(self, notice: Notice) -> None:
        with _lock:
            same_kind = self._notices.setdefault(notice.kind, {})
            if len(same_kind) < _MOST_OF_A_KIND.get(notice.kind, _MOST_OF_ANY_KIND):
                same_kind.setdefault(notice.text, notice)
        if notice.kind is NoticeKind.REFUSED:
            self.halted = "a live call was refused"

    def notices(self) -> list[Notice]:
        for line in self.file.read_bytes().split(b"\n")[:-1] if self.file.exists() else ():
            self.add(msgspec.json.decode(line, type=Notice))
        with _lock:
            return [notice for same_kind in self._notices.values() for notice in same_kind.values()]


@contextmanager
def guarded() -> Iterator[NoticeBoard]:
    board, before = NoticeBoard(), set(threading.enumerate())
    with _lock:
        _open.append(board)
        os._exit, os.environ[_VARIABLE] = _exit_trial, str(board.file)
    try:
        yield board
    finally:
        with _lock:
            # A thread that an agent left behind must not reach a live system once the run is over.
            _left_running.update(set(threading.enumerate()) - before)
            _open.remove(board)
            os.environ.pop(_VARIABLE, None)
            if outer := str(_open[-1].file) if _open else _inherited:
                os.environ[_VARIABLE] = outer
            if not _open:
                os._exit = _real_exit
        board.file.unlink(missing_ok=True)


def _note_fork() -> None:
    for board in _open:
        board.is_forked = True


if hasattr(os, "register_at_fork"):  # asking for the process's id at each call would be a system call
    os.register_at_fork(after_in_child=_note_fork)


def in_a_child() -> bool:
    """Whether this process was started, or forked, by code that a run is running."""
    return _open[-1].is_forked if _open else _VARIABLE in os.environ


def in_force() -> bool:
    return bool(_open) or threading.current_thread() in _left_running


def post_notice(notice: Notice) -> None:
    if in_a_child():
        with suppress(OSError), open(os.environ.get(_VARIABLE, ""), "ab") as file:
            file.write(redaction.encode(notice) + b"\n")
        return
    for board in list(_open):
        board.add(notice)


def note_untracked(text: str, advice: str = "") -> None:
    post_notice(Notice(NoticeKind.UNTRACKED, text, advice))


def _exit_trial(status: int) -> NoReturn:
    # Exit code 0 means SHIP, so the agent does not get to choose it. A forked child may.
    if in_a_child():
        _real_exit(status)
    raise SystemExit(status)
