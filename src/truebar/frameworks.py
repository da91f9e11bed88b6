"""Agents of other frameworks, as the function that a suite names.

Each keeps a conversation's history, reports tokens and model ids, and keeps the framework from uploading
traces. Each takes the framework's agent, or a function that builds one inside each trial.
"""

from collections.abc import Awaitable, Callable
from inspect import isfunction
from typing import Any

from truebar.trial.context import current
from truebar.values import as_text

AgentFunction = Callable[[Any], Awaitable[Any]]


def _built(agent: Any) -> Any:
    memory = current().memory
    if "agent" not in memory:
        memory["agent"] = agent() if isfunction(agent) else agent
    return memory["agent"]


def pydantic_ai(agent: Any) -> AgentFunction:
    """The case's context, if it has one, is the run's `deps`."""
    from pydantic_ai import capture_run_messages

    async def ask(given: Any) -> Any:
        trial = current()
        history = trial.memory.get("history", [])
        with capture_run_messages() as messages:
            try:
                result = await _built(agent).run(as_text(given), deps=trial.context, message_history=history)
            finally:  # a run that raises has still been paid for
                for reply in (message for message in messages[len(history) :] if message.kind == "response"):
                    used = reply.usage
                    trial.report_usage(
                        reply.model_name or "unknown", input_tokens=used.input_tokens, output_tokens=used.output_tokens
                    )
        trial.memory["history"] = result.all_messages()
        return result.output

    return ask


def openai_agents(agent: Any) -> AgentFunction:
    """The case's context is the run's `context`. The SDK gives the model id asked for, not the one that replied."""
    from agents import RunConfig, RunHooks, Runner

    class UsageHooks(RunHooks[Any]):
        async def on_llm_end(self, context: Any, agent: Any, response: Any) -> None:
            model, used = getattr(agent.model, "model", agent.model) or "default", response.usage
            current().report_usage(str(model), input_tokens=used.input_tokens, output_tokens=used.output_tokens)

    async def ask(given: Any) -> Any:
        trial = current()
        turns: list[Any] = [*trial.memory.get("history", []), {"role": "user", "content": as_text(given)}]
        quiet = RunConfig(tracing_disabled=True)
        result = await Runner.run(_built(agent), turns, context=trial.context, hooks=UsageHooks(), run_config=quiet)
        trial.memory |= {"history": result.to_input_list(), "agent": result.last_agent}
        return result.final_output

    return ask


def langgraph(graph: Any) -> AgentFunction:
    """For a graph whose state has `messages`. The case's context is `configurable["context"]`."""
    from uuid import uuid4

    from langchain_core.callbacks import AsyncCallbackHandler
    from langsmith import tracing_context

    class UsageCallback(AsyncCallbackHandler):
        async def on_llm_end(self, response: Any, **details: Any) -> None:
            message = getattr(response.generations[0][0], "message", None)
            used, about = getattr(message, "usage_metadata", None) or {}, getattr(message, "response_metadata", {})
            model = about.get("model_name") or about.get("model") or "unknown"
            current().report_usage(
                model, input_tokens=used.get("input_tokens"), output_tokens=used.get("output_tokens")
            )

    async def ask(given: Any) -> Any:
        trial = current()
        turns = [*trial.memory.get("history", []), {"role": "user", "content": as_text(given)}]
        # A thread of its own, so that a checkpointer cannot carry one trial into another.
        settings = {"thread_id": trial.memory.setdefault("thread", str(uuid4())), "context": trial.context}
        with tracing_context(enabled=False):
            state = await _built(graph).ainvoke(
                {"messages": turns}, {"configurable": settings, "callbacks": [UsageCallback()]}
            )
        trial.memory["history"] = state["messages"]
        return state.get("structured_response") or str(state["messages"][-1].text)

    return ask
