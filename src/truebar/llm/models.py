"""From a suite's settings to a model that can be asked."""

import asyncio
from collections.abc import Sequence

from truebar.errors import TruebarError
from truebar.identity.code import model_fingerprint
from truebar.llm.chat import Model, ModelError, ModelReply, ModelRequest, ToolResult, WireTurn
from truebar.llm.wire.base import Completion, prompt_of
from truebar.types import PROVIDERS, ModelMessage, ModelSettings, Price, Usage
from truebar.usercode.loading import LoadedSuite
from truebar.usercode.threads import awaitable
from truebar.usercode.tracebacks import describe
from truebar.values import as_text, fresh, snapshot, split_reasoning, storable
from truebar.wording import some


def load_model(suite: LoadedSuite, settings: ModelSettings) -> Model:
    if settings.model.startswith(PROVIDERS):
        from truebar.llm.providers import Provider

        return Provider(settings, suite.config.timeout)
    try:
        return FunctionModel(suite, settings)
    except TruebarError as error:
        hint = "" if ".py:" in settings.model else f" A model is file.py:function, or starts with {some(PROVIDERS, 6)}"
        raise TruebarError(f"{error}{hint}") from None


class FunctionModel:
    """A function that takes a list of `{role, content}` messages and returns text."""

    halted = ""

    def __init__(self, suite: LoadedSuite, settings: ModelSettings) -> None:
        self.settings, self.spec, self.timeout = settings, settings.model, suite.config.timeout
        self.function = awaitable(suite.modules.function(self.spec))
        self.source = model_fingerprint(suite.folder, settings)
        # It reports no tokens, so only a price of nothing gives a known cost.
        self.cost = 0.0 if settings.price == Price(0, 0) else None

    async def ask(self, request: ModelRequest) -> ModelReply:
        try:
            async with asyncio.timeout(self.timeout):
                text = await self.function(fresh(request.with_system_turn()))
        except (asyncio.CancelledError, GeneratorExit):
            raise
        except BaseException as error:
            raise ModelError(f"{self.spec} raised {describe(error)}") from None
        if isinstance(text, dict):
            text = as_text(snapshot(text))
        if not isinstance(text, str):
            raise ModelError(f"{self.spec} returned a {type(text).__name__}, not text")
        reasoning, answer = split_reasoning(storable(text))
        said = [ModelMessage("assistant", answer, reasoning=reasoning)]
        completion = Completion(said, Usage(self.spec, cost=self.cost), turns=[{"role": "assistant", "content": text}])
        return ModelReply(prompt_of(self.spec, request.system, request.turns), completion)

    def turns_for(self, results: Sequence[ToolResult]) -> list[WireTurn]:
        return []

    async def close(self) -> None:
        pass
