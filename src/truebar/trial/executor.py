"""Making one attempt in this process: the agent, a fresh recorder, and whatever comes of it."""

from typing import Any

from truebar.llm.chat import ModelError
from truebar.llm.models import load_model
from truebar.trial.agents.loading import Agent
from truebar.trial.conversation import converse
from truebar.trial.recorder import Recorder, active
from truebar.types import Attempt, Case
from truebar.usercode.loading import LoadedSuite
from truebar.usercode.tracebacks import describe
from truebar.values import NOT_JSON, fresh, plain, storable


class LocalExecutor:
    def __init__(self, suite: LoadedSuite, agent: Agent) -> None:
        self.suite, self.agent, self.timeout = suite, agent, suite.config.timeout
        self.models = list(agent.models)
        self.simulator = None
        if suite.config.simulator and any(case.user for case in suite.cases):
            self.simulator = load_model(suite, suite.config.simulator)
            self.models.append(self.simulator)

    async def close(self) -> None:
        self.agent.close()
        for model in self.models:
            await model.close()

    def start(self, case: Case, number: int) -> Recorder:
        suite = self.suite
        return Recorder(case, number, suite.fixture(case), suite.tools, suite.read_only)

    async def attempt(self, case: Case, trial: Recorder) -> Attempt:
        """Never raises: whatever the agent does is part of the attempt."""
        token = active.set(trial)
        try:
            if case.turns or case.user:
                output = await converse(case, trial, self.agent.ask, self.simulator)
            else:
                output = await self.agent.ask(fresh(case.input))
        except GeneratorExit:
            raise
        except ModelError as error:
            attempt = trial.finish(error=str(error))
        except BaseException as error:
            attempt = trial.finish(error=f"the agent raised {describe(error)}")
        else:
            attempt = self._finish(trial, output)
        active.reset(token)
        return attempt

    def _finish(self, trial: Recorder, output: Any) -> Attempt:
        if trial.elapsed() > self.timeout:  # it kept the loop from stopping it on time
            return self.time_out(trial)
        try:
            return trial.finish(plain(output))
        except NOT_JSON as error:
            cause = storable(str(error))
            return trial.finish(error=f"the agent's output cannot be stored: {cause}. Return text or JSON data.")

    def time_out(self, trial: Recorder) -> Attempt:
        return trial.finish(error=f"the trial timed out after {self.timeout:g} s")
