"""The kinds of agent, each as one awaitable function of the case's input."""

import inspect
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import Any, NamedTuple

from truebar.errors import TruebarError
from truebar.identity.agents import agent_sources
from truebar.llm.chat import Model
from truebar.trial.agents.model import ModelAgent
from truebar.types import AgentSettings, AgentSpec
from truebar.usercode.loading import LoadedSuite
from truebar.usercode.threads import awaitable


class Agent(NamedTuple):
    """`models` are those that Truebar calls on its behalf."""

    ask: Callable[[Any], Awaitable[Any]]
    models: tuple[Model, ...] = ()
    close: Callable[[], None] = lambda: None


def load_agent(suite: LoadedSuite, chosen: AgentSpec | None = None) -> Agent:
    """The suite's agent, or the one `chosen` in its place."""
    spec = suite.agent_spec(chosen)
    try:
        if isinstance(spec, AgentSettings):
            return _from_settings(suite, spec)
        if isinstance(spec, str):
            return _from_function(suite.modules.function(spec))
        suite.modules.refuse_clashes(agent_sources(suite.folder, spec))
        return _from_function(spec)
    except TruebarError as error:
        raise TruebarError(f"{suite.where('agent') if chosen is None else '--agent'}: {error}") from None


def _from_function(function: Callable[..., Any]) -> Agent:
    with suppress(ValueError):  # some built-in functions have no signature
        try:
            inspect.signature(function).bind(None)
        except TypeError:
            raise TruebarError("the agent must take one argument, the case's input. Wrap it in a function.") from None
    return Agent(awaitable(function))


def _from_settings(suite: LoadedSuite, settings: AgentSettings) -> Agent:
    if sum(map(bool, (settings.model, settings.http, settings.command))) != 1:
        raise TruebarError("the agent needs one of `model`, `http` and `command`.")
    if settings.model:
        agent = ModelAgent(suite, settings)
        return Agent(agent.ask, (agent.model,))
    from truebar.trial.agents.outside import OutsideAgent, to_command, to_endpoint

    for script in (word for word in settings.command or () if word.endswith((".py", ".js", ".mjs", ".ts", ".sh"))):
        if " " not in script and script[0] != "-" and not (suite.folder / script).exists():
            raise TruebarError(f"the command names {script}, which is not in the suite's folder.")
    if settings.command:
        outside = OutsideAgent(suite, to_command(settings.command, suite.folder))
    else:
        outside = OutsideAgent(suite, to_endpoint(settings.http, settings.headers or {}, suite.config.timeout))
    return Agent(outside.ask, close=outside.close)
