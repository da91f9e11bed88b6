"""A suite whose code may run."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

from truebar.agents.guarded import guarded_suite
from truebar.network.gateway import Gateway
from truebar.store.record import RecordFolder
from truebar.types import StrPath
from truebar.usercode.loading import LoadedSuite
from truebar.usercode.process import taking_turn

if TYPE_CHECKING:
    from truebar.judge.judging import Judge


@dataclass
class Session:
    suite: LoadedSuite
    gateway: Gateway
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
def open_session(
    place: StrPath, progress: bool = False, rubric: StrPath | None = None, *, is_recording: bool = False
) -> Iterator[Session]:
    with taking_turn(), guarded_suite(place, rubric, is_recording=is_recording) as (suite, gateway):
        yield Session(suite, gateway, progress)
