"""A call to a model: it goes out as it is or is replayed, and a copy becomes evidence."""

import json
import re
from typing import Any

from truebar.llm.prices import set_cost
from truebar.llm.refusals import is_about_the_input
from truebar.llm.wire.apis import ModelCall, read_reply
from truebar.llm.wire.base import UNFINISHED, UNREADABLE, Completion
from truebar.llm.wire.openai import EMBEDDINGS
from truebar.network.gateway import Forwarding, Sender
from truebar.network.messages import Answer, HttpRequest, HttpResponse, Tap
from truebar.trial.recorder import Recorder, UntrackedCallError
from truebar.trial.tape import RequestKey
from truebar.types import NoticeKind, Reply
from truebar.usercode.guard import in_a_child
from truebar.values import digest
from truebar.wording import clip

_PUBLIC_HEADERS = ("anthropic-beta", "anthropic-version", "openai-beta")
# A gateway can take the model, the prompt or a guardrail from any header. So all count, except those that only carry
# the request, sign it, or say who is asking.
_BOOKKEEPING_HEADER = re.compile(
    r"(host|connection|te|expect|via|origin|pragma|priority|keep-alive|transfer-encoding|cache-control|x-title)$"
    r"|(accept|content|proxy|sec|x-stainless|x-amz|amz-sdk|x-goog|x-ms|x-datadog|x-forwarded|helicone-property)(-|$)"
    r"|(.*[-_])?(auth|authorization|key|apikey|token|secret|signature|cookie|organization|project|user|referer|metadata"
    r"|date|time|timestamp|nonce|retry|session|trace\w*|span\w*|b3|baggage|newrelic|correlation|idempotency"
    r"|(request|call|run|thread|conversation|message|interaction)[-_]?id)([-_]|$)"
)
_LOOPBACK = ("127.0.0.1", "localhost", "::1")
_FIRST_FREE_PORT = 32768  # systems hand out ports from here up, and a server has another on each start
_TIMEOUT_HEADERS = ("x-stainless-read-timeout", "x-stainless-timeout")  # as OpenAI's and Anthropic's SDKs send it


def model_call_plan(sender: Sender, call: ModelCall, request: HttpRequest) -> Answer | Forwarding:
    gateway, trial = sender.gateway, sender.trial
    for server in call.prompt.servers:
        _check_hosted_server(sender, server)
    if call.api and trial and trial.ended and trial.error:
        raise UntrackedCallError("a model was called after its trial had ended, so the call was not sent")
    if trial is None or trial.ended or in_a_child():
        if gateway.has_begun and call.prompt.tools:  # what it asks for would belong to no trial
            advice = "Make the call from the agent's function, or from a task or a pool that it uses."
            gateway.notice(NoticeKind.UNTRACKED, f"{call.prompt.model} was offered tools outside any trial", advice)
        return Forwarding(sender)
    watch = _Watch(sender, trial, call, request)
    if served := trial.tape.serve(watch.key, watch.index):
        return Answer.of(watch.replayed(*served))
    return Forwarding(sender, watch.tap(), on_lost=watch.on_lost)


class _Watch:
    """One call. A lookup, such as counting tokens, is replayed like any other and is no exchange."""

    def __init__(self, sender: Sender, trial: Recorder, call: ModelCall, request: HttpRequest) -> None:
        self._gateway, self._trial, self._call, self._request = sender.gateway, trial, call, request
        self._began, self._opened = trial.elapsed(), trial.add_exchange(call.prompt) if call.api else None
        self.index = trial.exchanges.index(self._opened) if self._opened else len(trial.exchanges)
        for tool in self._opened.exchange.tools or () if self._opened else ():
            sender.gateway.notice(NoticeKind.OFFERED, tool.name)
        self.key = _key_of(call, request)
        self._tap = Tap(self._on_end, self._on_status)

    def tap(self) -> Tap:
        if self._opened:
            self._opened.close, self._opened.is_embedding = self._tap.end, self._call.api is EMBEDDINGS
        return self._tap

    def replayed(self, reply: Reply, body: bytes) -> HttpResponse:
        response = HttpResponse(200, {"content-type": reply.content_type}, body)
        self._on_status(200)
        if self._opened and (completion := self._read(response)):
            completion.usage.replayed, self._opened.exchange.seconds = 1, reply.seconds
        return response

    def on_lost(self, error: Exception) -> None:
        if self._opened and not self._opened.status:
            self._opened.trouble = f"no answer ({type(error).__name__})"

    def _on_status(self, status: int) -> None:
        if self._opened:
            self._opened.status = status
            self._opened.trouble = f"HTTP {status}" if status >= 400 else ""

    def _on_end(self, response: HttpResponse) -> None:
        if response.status >= 300:
            if self._opened:
                self._opened.exchange.stop = stop = f"HTTP {response.status}"
                why = " ".join(response.body[:2000].decode(errors="replace").split())
                is_trouble = response.status >= 400 and not is_about_the_input(response.status, why)
                self._opened.trouble = f"{stop} ({clip(why, 200)})" if is_trouble else ""
            return
        completion = self._read(response)
        if self._opened and completion and completion.is_broken:
            has_dropped = completion.flaw == UNFINISHED and self._tap.ran_dry
            if has_dropped or re.search(r"error|fail", completion.flaw):
                self._opened.trouble = f"a reply that broke off ({clip(completion.flaw, 40)})"
        if self._opened is None or (completion and not completion.is_broken):
            model, kind = completion.usage.model if completion else "", response.headers.get("content-type", "")
            seconds, said = self._trial.elapsed() - self._began, completion.messages if completion else ()
            self._trial.tape.keep(self.key, model, response.body, kind, self._began, seconds, said)

    def _read(self, response: HttpResponse) -> Completion | None:
        call, trial = self._call, self._trial
        if call.api is None or self._opened is None:
            return None
        try:
            completion = read_reply(call.api, response.body, response.headers.get("content-type", ""))
        except UNREADABLE as error:
            trial.spoil(_unreadable(call, response, error))
            return None
        prices = self._gateway.suite.config.prices
        price = prices.get(completion.usage.model) or prices.get(call.prompt.model)
        set_cost(completion, call.api, call.prompt.model, self._request.url.partition("?")[0], price)
        self._opened.answered(completion, trial.elapsed())
        return completion


def address_fields(request: HttpRequest) -> dict[str, Any]:
    """The server, the path and the query, as far as they are the same on every machine."""
    is_any_free_port = request.host in _LOOPBACK and request.port >= _FIRST_FREE_PORT
    return {"address": ("loopback" if is_any_free_port else request.address) + request.path, **request.query_fields}


def _key_of(call: ModelCall, request: HttpRequest) -> RequestKey:
    headers = {
        name: value if name in _PUBLIC_HEADERS else f"(a header, {digest(value)[:8]})"  # any other may hold a secret
        for name, value in request.headers.items()
        if not _BOOKKEEPING_HEADER.match(name)
    }
    is_random = call.api not in (None, EMBEDDINGS)
    key = RequestKey.of(call.prompt.model, call.body, address_fields(request) | headers, is_random=is_random)
    timeout = next(filter(None, map(request.headers.get, _TIMEOUT_HEADERS)), "")
    if call.body.get("stream") or not re.fullmatch(r"\d+(\.\d+)?", timeout):  # a stream's is for each of its events
        return key
    return key._replace(timeout=float(timeout))


def _unreadable(call: ModelCall, response: HttpResponse, error: Exception) -> str:
    start = clip(response.body[:2000].decode(errors="replace"), 200)
    return f"a reply of {call.prompt.model} could not be read, so it may hide a call ({error!r}): {start}"


def _check_hosted_server(sender: Sender, url: str) -> None:
    """The provider would call this server's tools itself, where nothing can stop a write."""
    server = HttpRequest("POST", url if "://" in url else f"https://{url}", (), None)
    if (entry := server.first_match(sender.gateway.live)) is None:
        advice = "Connect to it with an MCP client instead, so that its tools can have stand-ins; or allow it:"
        what = f"the MCP server {server.address}, which the model's provider would call"
        raise sender.refusal(what, advice, f"live: {json.dumps([server.address])}")
    sender.allow(entry)
