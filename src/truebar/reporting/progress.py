"""Progress and notes on stderr: a live bar in a terminal, and a line now and then in a log."""

import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from time import monotonic

from truebar.gate.tally import ERRORED, FAILED, PASSED, Tally
from truebar.reporting.screen import visible

_BAR_AFTER_SECONDS = 0.3
_LINE_EVERY_SECONDS = 10

Update = Callable[[int, int, str], None]


def show_note(note: str) -> None:
    print(f"Note: {visible(note)}", file=sys.stderr)


@contextmanager
def showing_progress(title: str, wanted: bool) -> Iterator[Update]:
    """Yields a function of (done, total, note). Short work shows nothing and imports nothing."""
    stream = sys.stderr
    is_terminal = wanted and stream.isatty()
    due = monotonic() + (_BAR_AFTER_SECONDS if is_terminal else _LINE_EVERY_SECONDS / 2)
    bar: list[Update] = []

    with ExitStack() as stack:

        def update(done: int, total: int, note: str) -> None:
            nonlocal due
            if not wanted or monotonic() < due:
                return
            if not is_terminal:
                due = monotonic() + _LINE_EVERY_SECONDS
                print(f"{title}: {done:,} of {total:,}{note and ', '}{note}", file=stream, flush=True)
                return
            if not bar:
                bar.append(stack.enter_context(_bar(title)))
            bar[0](done, total, note)

        yield update


@contextmanager
def _bar(title: str) -> Iterator[Update]:
    from rich.console import Console
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeRemainingColumn

    columns = (title, BarColumn(20), MofNCompleteColumn(), TimeRemainingColumn(), TextColumn("{task.description}"))
    with Progress(*columns, console=Console(stderr=True), transient=True) as progress:
        task = progress.add_task("")
        yield lambda done, total, note: progress.update(task, completed=done, total=total, description=note)


def announce(text: str) -> None:
    """Something that the user must know while the work goes on."""
    print(text, file=sys.stderr, flush=True)


def counts_so_far(tally: Tally) -> str:
    counts = {"passed": tally.marks[PASSED], "failed": tally.marks[FAILED], "errored": tally.marks[ERRORED]}
    counts["never-ship"] = tally.never_ship
    return ", ".join(f"{trials:,} {name}" for name, trials in counts.items() if trials)
