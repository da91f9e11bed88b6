"""The kinds of agent, each as one awaitable function of the case's input."""

from collections.abc import Awaitable, Callable
from typing import Any, NamedTuple

from truebar import limits
from truebar.agents.functions import ask_function, is_async_agent
from truebar.errors import TruebarError
from truebar.identity.agents import agent_sources
from truebar.llm.chat import Model
from truebar.types import AgentSettings, AgentSpec
from truebar.usercode.loading import LoadedSuite


class Agent(NamedTuple):
    """`models` are those that Truebar calls on its behalf."""

    ask: Callable[[Any], Awaitable[Any]]
    models: tuple[Model, ...] = ()
    close: Callable[[], None] = lambda: None
    is_async: bool = True
    most_at_once: int = limits.CONCURRENCY


def load_agent(suite: LoadedSuite, chosen: AgentSpec | None = None) -> Agent:
    """The suite's agent, or the one `chosen` in its place."""
    spec = suite.agent_spec(chosen)
    try:
        if isinstance(spec, AgentSettings):
            return _from_settings(suite, spec)
        if isinstance(spec, str):
            return _from_function(suite, suite.modules.function(spec))
        suite.modules.refuse_clashes(agent_sources(suite.folder, spec))
        return _from_function(suite, spec)
    except TruebarError as error:
        raise TruebarError(f"{suite.where('agent') if chosen is None else '--agent'}: {error}") from None


def _from_function(suite: LoadedSuite, function: Callable[..., Any]) -> Agent:
    return Agent(ask_function(function, suite.cases), is_async=is_async_agent(function))


def _from_settings(suite: LoadedSuite, settings: AgentSettings) -> Agent:
    if sum(map(bool, (settings.model, settings.http, settings.command))) != 1:
        raise TruebarError("the agent needs one of `model`, `http` and `command`.")
    if settings.model:
        from truebar.agents.model import ModelAgent

        agent = ModelAgent(suite, settings)
        return Agent(agent.ask, (agent.model,))
    from truebar.agents.outside import OutsideAgent

    outside = OutsideAgent(suite, settings)
    return Agent(outside.ask, close=outside.close, most_at_once=outside.most_at_once)
