"""What is sent to a provider, and what is not."""

import pytest
from scripted_models import chat, model_suite, one_by_one
from scripted_server import Refuse
from support import TOOLS

import truebar


@pytest.mark.parametrize("wire", ["chat", "messages"])
@pytest.mark.parametrize("custom", ["X-Pass: not-for-you", "authorization: not-for-you\nx-team: not-for-you"])
def test_a_suites_own_server_gets_only_what_the_suite_names(suite, server, monkeypatch, wire, custom):
    for name in ("ANTHROPIC_AUTH_TOKEN", "ANTHROPIC_API_KEY", "OPENAI_API_KEY", "OPENAI_ORG_ID", "OPENAI_PROJECT_ID"):
        monkeypatch.setenv(name, "not-for-you")
    monkeypatch.setenv("ANTHROPIC_CUSTOM_HEADERS", custom)
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", custom)
    monkeypatch.setenv("GATEWAY", "gateway-0123")
    monkeypatch.setenv("TEAM", "returns-0123")
    server.always("ok")
    model = {"api_key_env": "GATEWAY", "headers": {"x-team": "${TEAM}"}}
    assert model_suite(suite, server, wire=wire, model=model).run().verdict == "ship"
    headers = server.seen[0].headers
    assert (headers["authorization"], headers["x-team"]) == ("Bearer gateway-0123", "returns-0123")
    assert "not-for-you" not in str(headers)


@pytest.mark.parametrize("wire", ["chat", "messages"])
def test_a_header_of_the_suites_replaces_the_usual_one(suite, server, wire):
    server.always("ok")
    model_suite(suite, server, wire=wire, model={"headers": {"authorization": "Basic abc"}}).run()
    assert server.seen[0].headers["authorization"] == "Basic abc"


@pytest.mark.parametrize("is_in_the_suite", [True, False])
def test_a_gateway_with_only_an_auth_token(suite, server, monkeypatch, is_in_the_suite):
    monkeypatch.setenv("ANTHROPIC_AUTH_TOKEN", "gateway-0123")
    monkeypatch.setenv("ANTHROPIC_BASE_URL", server.root)
    server.always("ok")
    model_suite(suite, server, wire="messages", model={} if is_in_the_suite else {"base_url": ""}).run()
    headers = server.seen[0].headers
    assert (headers["authorization"], "x-api-key" in headers) == ("Bearer gateway-0123", False)


@pytest.mark.parametrize("wire", ["chat", "responses", "messages"])
def test_tools_among_the_options_join_the_suites(suite, server, wire):
    server.always("ok")
    model_suite(suite, server, wire=wire, tools=TOOLS, model={"options": {"tools": [{"name": "search"}]}}).run()
    assert server.seen[0].tools == ["look_up", "refund", "replace", "search"]


@pytest.mark.parametrize("options", [{"n": 2}, {"stream": True}, {"background": True}])
def test_an_option_that_gives_no_single_reply_is_refused(suite, server, options):
    with pytest.raises(truebar.TruebarError, match=f"Remove `options.{next(iter(options))}`"):
        model_suite(suite, server, model={"options": options}).run()


def test_an_empty_reasoning_content_goes_back(suite, server):
    call = {"id": "c1", "type": "function", "function": {"name": "look_up", "arguments": '{"order": "A"}'}}
    server.script = one_by_one(chat("tool_calls", reasoning_content="", tool_calls=[call]), "ok")
    model_suite(suite, server, tools=TOOLS).run()
    assert server.seen[1].body["messages"][2]["reasoning_content"] == ""


BOTH = ("max_completion_tokens", "max_tokens")


@pytest.mark.parametrize(
    ("takes", "complaint"),
    [
        (BOTH, ""),  # Ollama ignores the newer name
        (BOTH[1:], "Extra inputs are not permitted: max_completion_tokens, in {'max_tokens': 9}"),
        (BOTH[:1], "'max_tokens' is not supported with this model. Use 'max_completion_tokens' instead."),
    ],
)
def test_the_limit_is_sent_under_a_name_that_the_server_takes(suite, server, takes, complaint):
    def sent(request):
        return tuple(name for name in BOTH if request.body.get(name) == 9)

    server.script = lambda request: "ok" if sent(request) == takes else Refuse(400, complaint)
    assert model_suite(suite, server, model={"max_tokens": 9}, trials=8).run()["trials"]["passed"] == 8


def test_a_limit_that_is_too_large_is_not_dropped(suite, server):
    server.script = lambda request: Refuse(400, "max_tokens is too large") if "max_tokens" in request.body else "ok"
    assert "too large" in model_suite(suite, server, model={"max_tokens": 9}).grade()[1]
