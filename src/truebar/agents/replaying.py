"""The models that Truebar itself asks in a trial: an agent that is only a prompt, and the simulated user."""

from typing import Any

import msgspec

from truebar.llm.chat import Model, ModelReply, ModelRequest
from truebar.llm.wire.base import Completion, prompt_of
from truebar.network.messages import HttpRequest
from truebar.network.models import address_fields
from truebar.trial.recorder import Recorder
from truebar.trial.tape import RequestKey
from truebar.values import as_data, encode

_SHAPING = ("model", "api", "temperature", "max_tokens", "options", "headers")


async def ask_or_replay(trial: Recorder, model: Model, request: ModelRequest, exchange: int | None) -> ModelReply:
    """`exchange` is the place that the call will have among the agent's, if it is one of those."""
    settings = model.settings
    shaping = {name: getattr(settings, name) for name in _SHAPING if getattr(settings, name) not in (None, "")}
    shaping |= address_fields(HttpRequest("POST", model.source, (), None))
    body: dict[str, Any] = {"system": request.system, "messages": list(request.turns), "tools": as_data(request.tools)}
    body["instructions"] = Completion._fields  # so that a reply which was kept in another shape is not served
    key, began = RequestKey.of(settings.model, body, shaping), trial.elapsed()
    if served := trial.tape.serve(key, exchange):
        completion = msgspec.json.decode(served[1], type=Completion)
        completion.usage.replayed = completion.usage.calls
        name = settings.model.partition(":")[2]
        return ModelReply(prompt_of(name, request.system, request.turns, request.tools), completion)
    reply = await model.ask(request)
    if not (completion := reply.completion).is_broken:
        at = began + reply.waited
        seconds = 0.0 if exchange is None else trial.elapsed() - at  # the user's time is not the agent's
        replied = completion.usage.model
        trial.tape.keep(key, replied, encode(completion), "application/json", at, seconds, completion.messages)
    return reply
