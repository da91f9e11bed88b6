"""Agents of other frameworks, as the function that a suite names.

Each adapter keeps a conversation's history, sends the agent's tools to the stand-ins of the same name, and answers
pauses for approval. Each takes the framework's agent, or a function that builds one inside each trial.
"""

from collections.abc import Callable
from typing import Any

from truebar.frameworks.common import AgentFunction


def pydantic_ai(agent: Any) -> AgentFunction:
    """The case's context, if it has one, is the run's `deps`."""
    from truebar.frameworks import for_pydantic_ai

    return for_pydantic_ai.adapt(agent)


def openai_agents(agent: Any, *, context: Callable[[], Any] | None = None) -> AgentFunction:
    """The run's `context` is what `context` makes in each trial, or else the case's."""
    from truebar.frameworks import for_openai_agents

    return for_openai_agents.adapt(agent, context)


def langgraph(graph: Any) -> AgentFunction:
    """For a graph whose state has `messages`. The case's context is `runtime.context`."""
    from truebar.frameworks import for_langgraph

    return for_langgraph.adapt(graph)
