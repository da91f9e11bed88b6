"""Watching a call to a model: it goes out as it is, and a copy becomes evidence."""

import json

from truebar.llm.prices import set_cost
from truebar.llm.wire.apis import ModelCall, read_reply
from truebar.llm.wire.base import UNREADABLE
from truebar.network.gateway import Sender
from truebar.network.messages import HttpRequest, HttpResponse, Tap
from truebar.trial.recorder import UntrackedCallError
from truebar.types import NoticeKind
from truebar.usercode.guard import in_a_child
from truebar.wording import clip


def watch_model_call(sender: Sender, call: ModelCall, request: HttpRequest) -> Tap | None:
    gateway, trial, api = sender.gateway, sender.trial, call.api
    for server in call.prompt.servers:
        _check_hosted_server(sender, server)
    if api is None:
        return None
    if trial and trial.ended and trial.error:
        raise UntrackedCallError("a model was called after its trial had ended, so the call was not sent")
    if trial is None or trial.ended or in_a_child():
        if gateway.has_begun and call.prompt.tools:  # what it asks for would belong to no trial
            advice = "Make the call from the agent's function, or from a task or a pool that it uses."
            gateway.notice(NoticeKind.UNTRACKED, f"{call.prompt.model} was offered tools outside any trial", advice)
        return None
    opened = trial.add_exchange(call.prompt)
    for tool in opened.exchange.tools or ():
        gateway.notice(NoticeKind.OFFERED, tool.name)

    def on_end(response: HttpResponse) -> None:
        if response.status >= 300:
            opened.exchange.stop = f"HTTP {response.status}"
            return
        try:
            completion = read_reply(api, response.body, response.headers.get("content-type", ""))
        except UNREADABLE as error:
            trial.spoil(_unreadable(call, response, error))
            return
        prices, usage = gateway.suite.config.prices, completion.usage
        price = prices.get(usage.model) or prices.get(call.prompt.model)
        set_cost(completion, api, call.prompt.model, request.url.partition("?")[0], price)
        opened.answered(completion, trial.elapsed())

    def on_status(status: int) -> None:
        opened.status = status

    tap = Tap(on_end, on_status)
    opened.close = tap.end
    return tap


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
