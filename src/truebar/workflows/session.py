"""A suite whose code may run."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

from truebar.store.record import RecordFolder
from truebar.types import StrPath
from truebar.usercode.loading import LoadedSuite, load_suite
from truebar.usercode.process import taking_turn

if TYPE_CHECKING:
    from truebar.judge.judging import Judge


@dataclass
class Session:
    suite: LoadedSuite
    progress: bool

    @cached_property
    def judge(self) -> "Judge | None":
        """The judge, if any case needs it."""
        if not self.suite.needs_judge:
            return None
        from truebar.judge.judging import Judge

        return Judge(self.suite)

    @property
    def record(self) -> RecordFolder:
        return RecordFolder(self.suite.folder)


@contextmanager
def open_session(place: StrPath, progress: bool = False, rubric: StrPath | None = None) -> Iterator[Session]:
    with taking_turn(), load_suite(place, rubric) as suite:
        yield Session(suite, progress)
