"""Making one attempt in this process: the agent, a fresh recorder, and whatever comes of it."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import Any, NoReturn

from msgspec import UNSET

from truebar.agents.blame import blame_for, blame_for_timeout
from truebar.agents.conversation import converse
from truebar.agents.cut_off import spoil_if_passed_on
from truebar.agents.loading import Agent, load_agent
from truebar.agents.outages import spoil_if_unanswered
from truebar.agents.pauses import HOW_TO_ANSWER, not_paused
from truebar.agents.replacing import replacing, tracking_raw_tools
from truebar.agents.setup import Setup
from truebar.agents.wiring import StandInState, note_wiring
from truebar.errors import TruebarError
from truebar.identity.agents import agent_sources
from truebar.llm.chat import ModelError
from truebar.llm.models import load_model
from truebar.network.gateway import Gateway, Sender
from truebar.network.hooks import flush_traces
from truebar.trial.recorder import Recorder, active
from truebar.types import AgentSpec, Attempt, Case
from truebar.usercode.background import GRACE_SECONDS, is_idle, name_of, wait_for_background
from truebar.usercode.guard import note_untracked
from truebar.usercode.loading import LoadedSuite
from truebar.usercode.origin import background_work, origin, run_exit_hooks
from truebar.usercode.tracebacks import describe, traceback_of
from truebar.values import NOT_JSON, fresh, plain, storable


@contextmanager
def local_executor(suite: LoadedSuite, gateway: Gateway, chosen: AgentSpec | None = None) -> Iterator["LocalExecutor"]:
    """The suite's agent, or the one `chosen` in its place, with the stand-ins in its way."""
    with ExitStack() as stack:
        if moment := suite.now:
            from truebar.usercode.clock import showing_time

            stack.enter_context(showing_time(moment, _trial_if_any))
        try:
            if suite.config.setup:  # first, since it may set what the agent reads as it is imported
                suite.modules.module(suite.config.setup.rpartition(":")[0] or suite.config.setup)
            for source in agent_sources(suite.folder, suite.agent_spec(chosen)):
                suite.sightings.look_around(source)
            stack.enter_context(replacing(suite, gateway))
            agent = load_agent(suite, chosen)
        except TruebarError:
            if not suite.notices.halted:
                raise
            agent = Agent(_refused_on_import)  # the run is held, and says what to add
        stack.enter_context(tracking_raw_tools(suite))
        note_wiring(suite, gateway, chosen)
        stack.callback(flush_traces, gateway)
        gateway.has_begun = True
        yield LocalExecutor(suite, gateway, agent)


async def _refused_on_import(given: Any) -> NoReturn:
    raise ModelError("the agent made a live call as it was imported")


def _trial_if_any() -> Recorder | None:
    who = origin.get()
    return active.get() or (who.trial if isinstance(who, Sender) else None)


class LocalExecutor:
    def __init__(self, suite: LoadedSuite, gateway: Gateway, agent: Agent) -> None:
        config = suite.config
        self.suite, self.gateway, self.agent, self.timeout = suite, gateway, agent, config.timeout
        self.concurrency = min(config.concurrency, agent.most_at_once)
        self.models = list(agent.models)
        self.simulator = None
        if config.simulator and any(case.user for case in suite.cases):
            self.simulator = load_model(suite, config.simulator)
            self.models.append(self.simulator)
        self._setup = Setup(suite, agent.is_async) if config.setup else None
        self._has_entries = bool(config.entries)
        self._stand_in_state = StandInState(suite) if suite.tools else None
        self._finished = 0

    async def close(self) -> None:
        run_exit_hooks()
        if self._stand_in_state:
            self._stand_in_state.check()
        self.agent.close()
        for model in self.models:
            await model.close()

    def start(self, case: Case, number: int) -> Recorder:
        suite = self.suite
        return Recorder(case, number, suite.fixture(case), suite.tools, suite.read_only)

    async def attempt(self, case: Case, trial: Recorder) -> Attempt:
        """Never raises: whatever the agent does is part of the attempt."""
        sender = Sender(self.gateway, trial)
        work: list[Any] = []
        if self._has_entries:
            trial.passthrough = sender.passthrough
        tokens = active.set(trial), origin.set(sender), background_work.set(work)
        if self._setup:
            output = await self._setup.around(trial, partial(self._play, case, trial, work))
        else:
            output = await self._play(case, trial, work)
        active.reset(tokens[0])
        origin.reset(tokens[1])
        background_work.reset(tokens[2])
        return self._finish(trial, output)

    async def _play(self, case: Case, trial: Recorder, work: list[Any]) -> Any:
        output: Any = UNSET
        try:
            if case.turns or case.user:
                output = await converse(case, trial, self.agent.ask, self.simulator)
            else:
                output = not_paused(trial, await self.agent.ask(fresh(case.input)))
        except GeneratorExit:
            raise
        except ModelError as error:
            trial.spoil(str(error), blame=error.blame)
        except BaseException as error:
            trial.spoil(f"the agent raised {describe(error)}", traceback_of(error), blame_for(trial, error))
        trial.replied_after = trial.elapsed()
        if work and not trial.ended:
            await self._wait_for(work, trial)
        return output

    async def _wait_for(self, work: list[Any], trial: Recorder) -> None:
        """A task may call a banned tool just after the reply."""
        for left in await wait_for_background(work, GRACE_SECONDS):
            if not is_idle(left):
                advice = "Wait for it before the agent returns, or start it once, on import or in `setup`"
                trial.spoil(
                    f"{name_of(left)} was still running {GRACE_SECONDS:g} s after the reply. {advice}", blame="agent"
                )
            elif left in trial.callers:
                advice = "Have each trial start its own, or hand it the work through a ThreadPoolExecutor."
                note_untracked(f"{name_of(left)} makes calls and outlives its trial, so they may be another's", advice)

    def _finish(self, trial: Recorder, output: Any) -> Attempt:
        if trial.seconds_as_if_live > self.timeout:  # it kept the loop from stopping it on time, or was replayed
            return self.time_out(trial)
        try:
            output = UNSET if output is UNSET else plain(output)
        except NOT_JSON as error:
            output = UNSET
            trial.spoil(
                f"the agent's output cannot be stored: {storable(str(error))}. Return text or JSON data.", blame="agent"
            )
        if (trial.exchanges or trial.reads) and not trial.error:
            spoil_if_unanswered(trial, output)
        if trial.exchanges and not trial.error:
            spoil_if_passed_on(trial, output)
        attempt = trial.finish(output)
        if attempt.exchanges and attempt.output in (None, "") and not attempt.error:
            waiting = [call.tool for call in attempt.calls or () if call.from_traffic and call.took_effect is None]
            if waiting:
                attempt.error = f"the agent stopped with no output, as if `{waiting[0]}` waited. {HOW_TO_ANSWER}"
        if self._stand_in_state and not self._setup:
            self._finished += 1
            if self._finished.bit_count() == 1:  # now and then, in case the run is killed before its end
                self._stand_in_state.check()
        return attempt

    def time_out(self, trial: Recorder) -> Attempt:
        trial.spoil(f"the trial timed out after {self.timeout:g} s", blame=blame_for_timeout(trial, self.timeout))
        return trial.finish()
