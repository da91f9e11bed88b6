"""A suite whose code is loaded behind its gateway."""

import sys
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from truebar.network.gateway import Gateway
from truebar.network.hooks import enforcing, guard_what_is_open
from truebar.suite.reading import SuiteReader
from truebar.types import StrPath
from truebar.usercode.loading import LoadedSuite, load_suite


@contextmanager
def guarded_suite(
    place: StrPath,
    rubric: StrPath | None = None,
    roots: Iterable[Path] = (),
    own_threads: Iterable[threading.Thread] = (),
    *,
    is_recording: bool = False,
) -> Iterator[tuple[LoadedSuite, Gateway]]:
    """The gateway comes first, since an agent's modules may send something as they are imported."""
    reader = SuiteReader(place, rubric)
    gateway = Gateway(reader.suite, is_recording)
    gateway.own_threads.update(own_threads)
    with enforcing(gateway):
        if _has_a_caller() and not gateway.own_threads:
            guard_what_is_open()
        with load_suite(reader, roots, gateway.outside) as suite:
            gateway.use_stand_ins(suite)
            yield suite, gateway


def _has_a_caller() -> bool:
    """Whether someone else's program has this process, and may have opened connections in it."""
    return "truebar.cli.main" not in sys.modules or "pytest" in sys.modules
