"""`setup:`, a generator that runs around each trial as a pytest fixture does."""

import inspect
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from typing import Any

from msgspec import UNSET

from truebar.errors import TruebarError
from truebar.trial.context import context_of
from truebar.trial.recorder import Recorder
from truebar.usercode.loading import LoadedSuite
from truebar.usercode.origin import background_work, unrestricted
from truebar.usercode.threads import PinnedThread, in_thread
from truebar.usercode.tracebacks import describe, traceback_of

_END = object()


class Setup:
    def __init__(self, suite: LoadedSuite, agent_is_async: bool) -> None:
        self._spec, self._agent_is_async = suite.config.setup, agent_is_async
        try:
            self._function = suite.modules.function(self._spec)
        except TruebarError as error:
            raise TruebarError(f"{suite.where('setup')}: {error}") from None
        self._is_async = inspect.isasyncgenfunction(self._function)
        if not (self._is_async or inspect.isgeneratorfunction(self._function)):
            raise TruebarError(f"{suite.where('setup')}: `{self._spec}` has no `yield`. Put one where the trial runs.")
        self._takes_trial = bool(inspect.signature(self._function).parameters)

    async def around(self, trial: Recorder, play: Callable[[], Awaitable[Any]]) -> Any:
        """Blocking `setup` code runs on the agent's thread, since a SQLite connection serves only its own."""
        pinned = None if self._is_async or self._agent_is_async else PinnedThread()
        try:
            generator = self._function(context_of(trial)) if self._takes_trial else self._function()
            resource = await self._step(trial, generator, bool(pinned))
            if resource is _END:
                trial.spoil(f"{self._spec} ended before its `yield`")
                return UNSET
            trial.resource = resource
            trial.restart_clock()
            try:
                return await play()
            finally:
                if await self._step(trial, generator, bool(pinned)) is not _END:
                    trial.spoil(f"{self._spec} has a second `yield`")
        finally:
            if pinned:
                pinned.close()

    async def _step(self, trial: Recorder, generator: Any, is_pinned: bool) -> Any:
        def advance() -> Any:
            with _as_suite():
                return next(generator, _END)

        try:
            if not self._is_async:
                return await in_thread(advance) if is_pinned else advance()
            with _as_suite():
                return await anext(generator, _END)
        except Exception as error:
            trial.spoil(f"{self._spec} raised {describe(error)}", traceback_of(error))
            return _END


@contextmanager
def _as_suite() -> Iterator[None]:
    """What `setup` starts is its own to stop, and is not waited for."""
    token = background_work.set(None)
    with unrestricted():
        try:
            yield
        finally:
            background_work.reset(token)
