"""Saved OpenAI and Anthropic conversations: lists of messages, requests with their replies, or recorded HTTP."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from msgspec import UNSET

from truebar.errors import Problems, TruebarError
from truebar.files.shapes import of_shape
from truebar.importers.base import ImportedTrial, attempt_of, conversations_in, reading
from truebar.importers.transcripts import Transcript, read_messages
from truebar.importers.unknown import refuse_unread_reply, unread_keys
from truebar.llm.prices import set_cost
from truebar.llm.wire.anthropic import MESSAGES
from truebar.llm.wire.apis import api_of_stream
from truebar.llm.wire.base import Body, Completion, ModelApi
from truebar.llm.wire.openai import CHAT, RESPONSES
from truebar.llm.wire.streams import events_in, is_event_stream
from truebar.types import Usage
from truebar.values import as_text, json_in
from truebar.wording import show

_SHAPE = "a list of messages, or of mappings that have `messages`"
_API_BY_KEY = {"choices": CHAT, "output": RESPONSES, "content": MESSAGES}
_RECORD_KEYS = {
    *("case", "trial", "passed", "error", "request", "response", "interactions", "version"),
    *("messages", "input", "system", "instructions", "previous_response_id", "conversation", "model"),
    *("tools", "functions", "tool_choice", "function_call", "parallel_tool_calls", "max_tool_calls"),
}


def read(path: Path, problems: Problems) -> Iterator[ImportedTrial]:
    for where, record in conversations_in(path, problems):
        with reading(where, problems), of_shape(where, _SHAPE):
            yield _trial(where, record)


def _trial(where: str, record: Body) -> ImportedTrial:
    passed, case, number = record.get("passed"), record.get("case"), record.get("trial")
    if not isinstance(passed, bool | None):
        raise TruebarError(f"`passed` is {show(passed)}. Write true or false.")
    omitted = unread_keys(record, _RECORD_KEYS, "the key")
    exchanges = record.get("interactions", [record])
    to_models = [one for one in exchanges if _is_to_a_model(one)]
    if len(to_models) < len(exchanges):
        omitted.add("requests that hold no conversation")
    # Each request repeats the conversation, so the last one has it all.
    *earlier, last = (_Exchange(one) for one in to_models or exchanges)
    if omitted:
        refuse_unread_reply(record, _RECORD_KEYS, last.transcript.messages)
    error = as_text(record["error"]) if record.get("error") else last.error
    usage = [one.usage for one in (*earlier, last) if one.usage]
    attempt = attempt_of(last.transcript, passed=passed, error=error, usage=usage)
    attempt.unseen_calls = attempt.unseen_calls or _calls_left_out(earlier, last.transcript)
    draft, omitted = {"input": last.transcript.first_request}, omitted | last.transcript.unread
    name = "" if case is None else str(case)
    return ImportedTrial(where, name, number or 0, attempt, draft, unread=omitted, offered=last.offered)


def _is_to_a_model(exchange: Body) -> bool:
    request = _body(exchange.get("request", exchange))
    if not isinstance(request, dict) or request.keys().isdisjoint(("messages", "input")):
        return False
    reply = _body(exchange.get("response") or {})
    is_embedding = "messages" not in request and isinstance(reply, dict) and "data" in reply
    return not is_embedding


class _Exchange:
    """A request and its reply. Without either, the record is the whole conversation."""

    def __init__(self, record: Body) -> None:
        request = _body(record.get("request", record))
        self.usage: Usage | None = None
        self.offered = request.get("tools")
        self.error = _failure(record.get("response") or {})
        messages, completion = _messages_of(request), None
        if record.get("response") and not self.error:
            api, reply = _reply(_body(record["response"]))
            completion = api.completion_of(reply)
            set_cost(completion, api, str(request.get("model") or ""), "", None)
            messages, self.usage = [*messages, *completion.turns], completion.usage
        self.transcript = transcript = read_messages(messages)
        if completion:
            transcript.ending = _ending(completion)
            transcript.unread |= {"the choices after the first"} if len(reply.get("choices") or ()) > 1 else set()
        elif "request" in record or transcript.last_words is UNSET:
            self.error = self.error or "the model's reply was not recorded"
        if request.get("previous_response_id") or request.get("conversation"):
            transcript.unseen_calls = "the request continues a conversation that the provider keeps"


def _messages_of(request: Body) -> list[Any]:
    asked = request["input"] if "input" in request and "messages" not in request else request["messages"]
    messages = [{"role": "user", "content": asked}] if isinstance(asked, str) else list(asked)
    system = request.get("system") or request.get("instructions")
    return [{"role": "system", "content": system}, *messages] if system else messages


def _failure(response: Any) -> str:
    if isinstance(body := _body(response), dict) and body.get("error"):
        return f"the last request failed: {show(body['error'], 200)}"
    status = response.get("status_code", response.get("status")) if isinstance(response, dict) else None
    code = status.get("code") if isinstance(status, dict) else status
    return f"the last request failed with HTTP {code}" if isinstance(code, int) and code >= 400 else ""


def _reply(body: Any) -> tuple[ModelApi, Body]:
    if isinstance(body, str) and is_event_stream(body.encode(), ""):
        body = events_in(body.encode(), "")
    if isinstance(body, list) and (api := api_of_stream(body)):
        return api, _joined(api, body)
    for key, api in _API_BY_KEY.items():
        if isinstance(body, dict) and isinstance(body.get(key), list):
            return api, body
    raise TruebarError(f"its response is in neither OpenAI's form nor Anthropic's: {show(body)}. Save the whole body.")


def _joined(api: ModelApi, events: list[Body]) -> Body:
    """A stream that ran to its end says why it stopped."""
    body = api.join(events)
    if api is CHAT:
        body["choices"][0]["finish_reason"] = body["choices"][0].get("finish_reason") or "unfinished"
    return body | {"stop_reason": body.get("stop_reason") or "unfinished"} if api is MESSAGES else body


def _ending(completion: Completion) -> str:
    return "pause_turn" if completion.paused and not completion.flaw else completion.flaw


def _calls_left_out(earlier: list[_Exchange], transcript: Transcript) -> str:
    """A cassette may hold other conversations before the last, such as a sub-agent's."""
    known = [(call.id, call.tool, call.args) for call in transcript.calls]
    for call in (call for exchange in earlier for call in exchange.transcript.calls):
        if (call.id, call.tool, call.args) not in known:
            return f"an earlier request calls {call.tool}, and the last one does not show it"
    return ""


def _body(side: Any) -> Any:
    body = (side.get("parsed_body") or side.get("body") or side) if isinstance(side, dict) else side
    body = body.get("string", body) if isinstance(body, dict) else body
    return data if isinstance(body, str) and (data := json_in(body)) is not UNSET else body
