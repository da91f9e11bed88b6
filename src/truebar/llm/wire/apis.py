"""Telling a call to a model from any other request, by its path and its body together."""

import re
from contextlib import suppress
from typing import NamedTuple
from urllib.parse import unquote

import msgspec

from truebar.llm.wire.anthropic import MESSAGES
from truebar.llm.wire.base import UNFINISHED, UNREADABLE, Body, Completion, ModelApi, Prompt
from truebar.llm.wire.bedrock import CONVERSE
from truebar.llm.wire.gemini import GENERATE_CONTENT
from truebar.llm.wire.ollama import OLLAMA
from truebar.llm.wire.openai import CHAT, EMBEDDINGS, RESPONSES
from truebar.llm.wire.streams import events_in, is_marked_done

_AZURE = r"/deployments/(?P<model>[^/]+)"
_GOOGLE = r"/(?:models|endpoints|tunedModels)/(?P<model>[^/:]+)"
_BEDROCK = r"/model/(?P<model>.+)"
_INVOKE = _BEDROCK + r"/invoke(-with-response-stream)?"

# How the path ends, the keys that the body must have, and the format. None is a lookup that runs no model.
_APIS: list[tuple[str, set[str], ModelApi | None]] = [
    (_AZURE + r"/chat/completions", {"messages"}, CHAT),
    (_AZURE + r"/embeddings", {"input"}, EMBEDDINGS),
    (r"/chat/completions", {"messages"}, CHAT),
    (r"/completions", {"model", "prompt"}, CHAT),
    (r"/responses", {"model", "input"}, RESPONSES),
    (r"/v1/responses", {"input"}, RESPONSES),
    (r"/v1/responses", {"model"}, RESPONSES),
    (r"/embeddings", {"model", "input"}, EMBEDDINGS),
    (r"/rerank", {"model", "query", "documents"}, EMBEDDINGS),
    (r"/messages", {"model", "messages", "max_tokens"}, MESSAGES),
    (_GOOGLE + r":(streamG|g)enerateContent", {"contents"}, GENERATE_CONTENT),
    (_GOOGLE + r":(streamR|r)awPredict", {"anthropic_version", "messages"}, MESSAGES),
    (_GOOGLE + r":(embedContent|batchEmbedContents)", set(), EMBEDDINGS),
    (r"/publishers/google" + _GOOGLE + r":predict", {"instances"}, EMBEDDINGS),
    (_BEDROCK + r"/converse(-stream)?", {"messages"}, CONVERSE),
    (_INVOKE, {"anthropic_version", "messages"}, MESSAGES),
    (_INVOKE, {"inputText"}, EMBEDDINGS),
    (_INVOKE, {"texts", "input_type"}, EMBEDDINGS),
    (r"/api/chat", {"model", "messages"}, OLLAMA),
    (r"/api/generate", {"model", "prompt"}, OLLAMA),
    (r"/api/embed(dings)?", {"model"}, EMBEDDINGS),
    (r"/api/show", {"model"}, None),
    (r"/v1/moderations", {"input"}, None),
    (r"/(messages/count_tokens|responses/input_tokens)", {"model"}, None),
    (_GOOGLE + r":countTokens", set(), None),
]
_PATTERNS = [(re.compile(f"{ending}/?$"), keys, api) for ending, keys, api in _APIS]


class ModelCall(NamedTuple):
    """`api` is None for a lookup, such as counting tokens."""

    api: ModelApi | None
    prompt: Prompt
    body: Body


def model_call(path: str, body: bytes) -> ModelCall | None:
    """None if the request is anything else."""
    fitting = [(found, keys, api) for pattern, keys, api in _PATTERNS if (found := pattern.search(path))]
    with suppress(*UNREADABLE):
        data = msgspec.json.decode(body, type=dict) if fitting else {}
        for found, keys, api in fitting:
            if keys <= data.keys():
                prompt = api.read_prompt(data) if api else Prompt("", "", [])
                in_path = unquote(found.groupdict().get("model", ""))
                return ModelCall(api, prompt._replace(model=prompt.model or in_path), data)
    return None


def read_reply(api: ModelApi, body: bytes, content_type: str) -> Completion:
    events = events_in(body, content_type)
    if not isinstance(events, list):
        return api.completion_of(events)
    completion = api.completion_of_stream(events)
    # Some servers give no reason, and only mark the end.
    return completion._replace(flaw="") if completion.flaw == UNFINISHED and is_marked_done(body) else completion


def api_of_stream(events: list[Body]) -> ModelApi | None:
    """For a stream that comes with no request."""
    for event in events:
        kind = str(event.get("type"))
        if "choices" in event:
            return CHAT
        if kind.startswith("response."):
            return RESPONSES
        if kind == "message_start":
            return MESSAGES
    return None
