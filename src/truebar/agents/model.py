"""An agent that is a prompt and a model, with Truebar running the tool loop."""

from typing import Any

from truebar.agents.replaying import ask_or_replay
from truebar.files.text import read_text
from truebar.llm.chat import ModelError, ModelRequest, ToolResult, WireTurn
from truebar.llm.content import user_turn
from truebar.llm.models import load_model
from truebar.llm.wire.base import Completion
from truebar.media import Image, without_images
from truebar.trial.context import context_of, current_recorder
from truebar.trial.recorder import Recorder
from truebar.trial.tools.toolbox import Toolbox
from truebar.types import PROVIDERS, AgentSettings
from truebar.usercode.loading import LoadedSuite
from truebar.values import as_text

REFUSAL = "[The model refused to answer.]"


class ModelAgent:
    def __init__(self, suite: LoadedSuite, settings: AgentSettings) -> None:
        self.model = load_model(suite, settings)
        self.prompt = read_text(suite.folder / settings.prompt) if settings.prompt else ""
        self.max_steps = settings.max_steps
        self.toolbox = Toolbox(suite.tools)

    async def ask(self, given: Any) -> str:
        trial = current_recorder()
        context = context_of(trial)
        system = self.prompt
        if context.context is not None:
            system = f"{system.rstrip()}\n\nContext for this request:\n{as_text(context.context)}".lstrip()
        turns: list[WireTurn] = context.memory.setdefault("turns", [])
        turns += _opening(given)
        for _ in range(self.max_steps):
            reply = await self._ask(trial, ModelRequest(system, turns, self.toolbox.specs))
            if reply.is_refusal:
                turns.append({"role": "assistant", "content": _refusal_in(reply)})
                return _refusal_in(reply)
            if reply.flaw:
                raise ModelError(f"the model's reply was cut off or withheld ({reply.flaw})", "agent")
            turns += reply.turns
            if not (reply.calls or reply.paused):
                return reply.text
            if reply.text:
                trial.say("assistant", reply.text)
            results = []
            for request in reply.calls:
                result, failed = await self.toolbox.call(trial, request.name, request.arguments, request.id)
                results.append(ToolResult(request, as_text(result), failed))
            turns += self.model.turns_for(results)
        raise ModelError(f"the model was still calling tools after {self.max_steps} replies (`max_steps`)", "agent")

    async def _ask(self, trial: Recorder, request: ModelRequest) -> Completion:
        began, seen = trial.elapsed(), len(trial.exchanges)
        trial.awaits_model_since = began
        if self.model.settings.model.startswith(PROVIDERS):
            prompt, completion, waited = await ask_or_replay(trial, self.model, request, seen)
        else:  # a function is the agent's own code, which always runs
            prompt, completion, waited = await self.model.ask(request)
        trial.awaits_model_since, trial.waited = None, trial.waited + waited
        if len(trial.exchanges) == seen:  # a function in place of a model may have called one, which was recorded
            exchange = trial.add_exchange(prompt, began + waited)
            # A call that the provider ran itself reaches no stand-in, so only the reply tells of it.
            exchange.calls_are_the_agents = any(message.role == "tool" for message in completion.messages)
            exchange.answered(completion, trial.elapsed())
        return completion


def _refusal_in(reply: Completion) -> str:
    """Claude can be stopped in the middle of an answer, so its words alone would look like a whole one."""
    return f"{reply.text}\n\n{REFUSAL}".lstrip() if reply.flaw == "refusal" else reply.text or REFUSAL


def _opening(given: Any) -> list[WireTurn]:
    """An input that is already a list of messages is sent as one."""
    if isinstance(given, list) and given and all(isinstance(t, dict) and {"role", "content"} <= set(t) for t in given):
        return given
    images: list[Image] = []
    text = as_text(without_images(given, images))
    return [user_turn(text, images)]
