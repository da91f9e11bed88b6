"""What becomes of an HTTP request: it is answered here, let out, or refused."""

import re
import sys
from functools import partial
from typing import Any

from truebar import redaction
from truebar.identity.imports import is_users
from truebar.llm.wire.apis import model_call
from truebar.network.advice import advice_for_request
from truebar.network.gateway import Forwarding, Gateway, Sender
from truebar.network.markers import fit_to_grade, secrets_in_fields, without_secrets
from truebar.network.messages import Answer, HttpRequest, HttpResponse, Tap
from truebar.network.models import model_call_plan
from truebar.network.routes import answer_from_stand_in, response_to_error
from truebar.suite.entries import Entry
from truebar.trial.results import Response
from truebar.trial.tools.dispatch import dispatch
from truebar.types import Call, NoticeKind, ToolCall
from truebar.usercode.origin import callers, module_of
from truebar.values import snapshot

_OTLP_PATH = re.compile(r"/v1/(traces|metrics|logs)/?$")
_OTHER_TRACE_PATH = re.compile(r"/(v1/traces/ingest|api/public/ingestion)/?$")
_MCP_METHOD = re.compile(
    r"initialize|ping|server/discover|(notifications|resources|prompts|completion|logging|subscriptions)/.*|tools/list"
)
_UNAVAILABLE = (408, 429, 502, 503, 504)  # not 500, which a request of the agent's own making can cause
_REDIRECTS = (301, 302, 303, 307, 308)
_CARRIERS = {*sys.stdlib_module_names, "truebar", "httpx", "httpx2", "requests", "urllib3", "aiohttp"}
_NOTHING = Answer.of(HttpResponse.of({}))


def route(sender: Sender, request: HttpRequest) -> Answer | Forwarding:
    """Raises if the request is refused."""
    _note_secrets(sender, request.address_credentials)
    plan = _plan_for(sender, request)
    if isinstance(plan, Forwarding):  # a real server is about to see them, so they are real
        redaction.learn(request.header_credentials)
    return plan


def _note_secrets(sender: Sender, secrets: list[tuple[str, str]]) -> None:
    redaction.learn(secrets)
    if trial := sender.trial:
        with trial.lock:
            trial.secrets += tuple(secrets)


def _plan_for(sender: Sender, request: HttpRequest) -> Answer | Forwarding:
    gateway = sender.gateway
    for entry, stand_in in gateway.routes:
        if (parameters := request.match(entry)) is not None:
            return answer_from_stand_in(sender, stand_in, request, parameters)
    # A bare host cannot vouch that a POST to it only reads.
    recorded = request.first_match(entry for entry in gateway.recorded if entry.method or request.is_read)
    if recorded and not request.surely_writes:
        return _recorded(sender, recorded, request)
    if request.first_match(gateway.silenced):
        return _NOTHING
    if request.method == "POST" and request.body and (call := model_call(request.path, request.body)):
        gateway.prompts.note_request(call.prompt)
        return model_call_plan(sender, call, request)
    if _is_mcp_that_may_pass(gateway, request):
        return Forwarding(sender)
    if live := request.first_match(gateway.live):
        return _live(sender, live, request)
    if _is_trace_upload(request):
        return Answer.of(HttpResponse.of(b"")) if "protobuf" in request.headers.get("content-type", "") else _NOTHING
    if request.is_read or (sender.is_said_to_read and not request.surely_writes):
        gateway.notice(NoticeKind.LIVE_READ, request.address)
        return _live_read(sender, request)
    raise sender.refusal(*advice_for_request(request, has_tools=bool(gateway.suite.config.tools)))


def _live_read(sender: Sender, request: HttpRequest) -> Forwarding:
    prompts, address = sender.gateway.prompts, request.address
    if (trial := sender.trial) is None:
        return Forwarding(sender, prompts.tap(request))

    def on_status(status: int) -> None:
        if status not in _REDIRECTS:
            trial.note_read(address, f"HTTP {status}" if status in _UNAVAILABLE else "")

    def on_lost(error: Exception) -> None:
        # Libraries probe for credentials and for newer files, and do without.
        asker = next((one for one in callers() if module_of(one).partition(".")[0] not in _CARRIERS), None)
        if asker and is_users(asker.f_code.co_filename):
            trial.note_read(address, f"no answer ({type(error).__name__})")

    return Forwarding(sender, prompts.tap(request, on_status), on_lost=on_lost)


def _arguments_of(sender: Sender, request: HttpRequest) -> dict[str, Any]:
    _note_secrets(sender, secrets_in_fields(request.fields))
    return dict(fit_to_grade(request.fields)) | {"method": request.method, "path": request.path}


def _note_response(call: Call, response: HttpResponse) -> None:
    call.result, call.took_effect = snapshot(response.data), response.status < 400
    call.error = "" if call.took_effect else f"HTTP {response.status}"


def _live(sender: Sender, entry: Entry, request: HttpRequest) -> Forwarding:
    call = sender.record_live(entry, _arguments_of(sender, request), reads=request.is_read)
    prompts = sender.gateway.prompts
    if call is None:
        return Forwarding(sender, prompts.tap(request))
    call.took_effect = None  # until it is answered

    def on_end(response: HttpResponse) -> None:
        _note_response(call, response)
        call.result = without_secrets(call.result)
        prompts.note_response(request, response)

    def on_status(status: int) -> None:  # the agent may never read the body
        call.took_effect = status < 400

    return Forwarding(sender, Tap(on_end, on_status=on_status))


def _recorded(sender: Sender, entry: Entry, request: HttpRequest) -> Answer | Forwarding:
    recordings, trial = sender.gateway.recordings, sender.trial
    response = recordings.find_response(trial, entry, request)
    if response is None:
        return Forwarding(sender, Tap(partial(recordings.keep_response, trial, entry, request), needs_all=True))
    if trial is None:
        return Answer.of(response)

    def answer() -> Response:
        return Response(response.data, response.status, response.headers)

    def get() -> HttpResponse:
        """Through `dispatch`, so that it is a call of the trial and can be given a fault."""
        call = ToolCall(entry.text, _arguments_of(sender, request), answer=answer, writes=False)
        try:
            result = dispatch(trial, call)
        except Exception as error:
            return response_to_error(error)
        return response if result == answer() else HttpResponse.of(result)

    async def get_async() -> HttpResponse:
        return get()

    return Answer(get, get_async)


def _is_mcp_that_may_pass(gateway: Gateway, request: HttpRequest) -> bool:
    """MCP lists and reads by POST. Whether a tool may be called has been decided in the MCP client."""
    if request.method == "DELETE":
        return "mcp-session-id" in request.headers
    message = request.data if request.body and b"jsonrpc" in request.body else None
    if not isinstance(message, dict) or message.get("jsonrpc") != "2.0":
        return False
    if message.get("method") == "tools/call":
        return (message.get("params") or {}).get("name") in gateway.mcp_tools_let_out
    if "method" not in message:  # an answer to the server
        return "mcp-protocol-version" in request.headers
    return bool(_MCP_METHOD.fullmatch(str(message["method"])))


def _is_trace_upload(request: HttpRequest) -> bool:
    headers = request.headers
    if _OTLP_PATH.search(request.path):  # a backend may have such a path too
        is_otlp = "protobuf" in headers.get("content-type", "") or "otlp" in headers.get("user-agent", "").lower()
        return is_otlp or (request.body or b"").lstrip(b"{ \n").startswith(b'"resource')
    if request.host.endswith("smith.langchain.com") or headers.get("user-agent", "").startswith("langsmith"):
        return bool(re.search(r"/(runs|info)\b", request.path))
    return bool(_OTHER_TRACE_PATH.search(request.path))
