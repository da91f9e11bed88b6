"""Azure, Gemini, Vertex and Bedrock. Every address is on loopback, and every key is made up."""

import os
import socket

import pytest
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import rsa
from scripted_models import OK, chat, converse, model_suite, one_by_one
from scripted_server import Refuse, Say, reply_body, verdicts
from support import TOOLS, codes

import truebar

CLAUDE_ON_AWS = "us.anthropic.claude-sonnet-4-5-20250929-v1:0"
PLACE = "/v1/projects/shop/locations/global"
# The model, where its request goes, and how its Authorization header starts.
PROVIDERS = {
    "azure:gpt-4o": ("/openai/v1/chat/completions", "Bearer azure-key-0123"),
    "gemini:gemini-2.5-flash": ("/chat/completions", "Bearer gemini-key-0123"),
    "vertex:gemini-2.5-flash": (f"{PLACE}/endpoints/openapi/chat/completions", "Bearer google-token-0123"),
    "vertex:claude-sonnet-4-5@20250929": (
        f"{PLACE}/publishers/anthropic/models/claude-sonnet-4-5@20250929:rawPredict",
        "Bearer google-token-0123",
    ),
    f"bedrock:{CLAUDE_ON_AWS}": (
        f"/model/{CLAUDE_ON_AWS.replace(':', '%3A')}/converse",
        "AWS4-HMAC-SHA256 Credential=MADEUPKEYID/",
    ),
}


@pytest.fixture(scope="module")
def private_key():
    form = serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    return rsa.generate_private_key(65537, 2048).private_bytes(*form).decode()


@pytest.fixture(autouse=True)
def accounts(monkeypatch, suite, backend, private_key):
    """`backend` is where Google's library signs in."""
    for name in [name for name in os.environ if name.startswith(("AWS_", "AZURE_", "GOOGLE_", "GEMINI_"))]:
        monkeypatch.delenv(name)
    backend.answer = lambda method, path: (200, {"access_token": "google-token-0123", "expires_in": 3600}, {})
    account = {"type": "service_account", "project_id": "shop", "client_email": "test@example.invalid"}
    file = suite.write("../google.json", account | {"private_key": private_key, "token_uri": backend.url + "/token"})
    variables = {
        "AZURE_OPENAI_API_KEY": "azure-key-0123",
        "GEMINI_API_KEY": "gemini-key-0123",
        "GOOGLE_APPLICATION_CREDENTIALS": str(file),
        "GOOGLE_CLOUD_PROJECT": "shop",
        "AWS_ACCESS_KEY_ID": "MADEUPKEYID",
        "AWS_SECRET_ACCESS_KEY": "made-up-secret-0123",
        "AWS_EC2_METADATA_DISABLED": "true",
        "AWS_CONFIG_FILE": os.devnull,
        "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
        "AWS_REGION": "eu-west-1",
        "OPENAI_API_KEY": "openai-key-0123",
        "OPENAI_ORG_ID": "openai-org-0123",
    }
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    look_up = socket.getaddrinfo

    def only_loopback(host, *rest, **options):
        assert host == "127.0.0.1"
        return look_up(host, *rest, **options)

    monkeypatch.setattr(socket, "getaddrinfo", only_loopback)


def in_its_form(request, say):
    if request.path.endswith("/converse"):
        uses = [{"toolUse": {"toolUseId": "t1", "name": name, "input": given}} for name, given in say.calls]
        return converse(*uses, reason="tool_use") if uses else converse({"text": say.text})
    if request.path.endswith(":rawPredict"):
        return reply_body("/messages", say, "claude-sonnet-4-5-20250929", 1)
    return say


def named(suite, server, model, case=OK, tools=None, settings=None, **more):
    own = {"model": model, "base_url": server.root} | (settings or {})
    return model_suite(suite, server, case, tools=tools, model=own, **more)


@pytest.mark.parametrize("model", PROVIDERS)
def test_as_an_agent_that_calls_a_tool(suite, server, model):
    says = one_by_one(Say("", [("refund", {"order": "A", "cents": 5})]), Say("ok"))
    server.script = lambda request: in_its_form(request, says(request))
    case = {"expect": {"output": "ok", "required": [{"refund": {"cents": 5}}]}}
    settings = {"max_tokens": 77, "headers": {"x-team": "returns"}}
    report = named(suite, server, model, case, TOOLS, settings).run()
    assert (report.verdict, report["cost"]["agent"] > 0) == ("ship", True)
    first, second = server.seen
    path, authorization = PROVIDERS[model]
    assert (first.path, first.headers["x-team"]) == (path, "returns")
    assert first.headers["authorization"].startswith(authorization)
    assert "openai-key-0123" not in str(first.headers) and "openai-org-0123" not in str(first.headers)
    assert all(part in first.text for part in ("Be brief.", "Pay back.")) and "done" in second.text.split("\n")
    assert str(first.body).count(": 77") == 1


@pytest.mark.parametrize("model", PROVIDERS)
def test_as_a_judge(suite, server, model):
    server.script = lambda request: in_its_form(request, Say(verdicts(sound="fail")))
    suite.write("rubric.yaml", "criteria: [{id: sound, question: Is it sound}]")
    suite.make({}, judge={"model": model, "base_url": server.root, "rubric": "rubric.yaml"})
    status, message = suite.grade()
    assert (status, "It is a fail." in message) == ("failed", True)
    assert [request.path for request in server.seen] == [PROVIDERS[model][0]]


DATED = "?api-version=2025-04-01-preview"


@pytest.mark.parametrize(
    ("model", "api", "given", "path"),
    [
        ("azure:mine", "chat", "/openai/", "/openai/v1/chat/completions"),
        ("azure:mine", "responses", "/openai/v1/", "/openai/v1/responses"),
        ("azure:mine", "chat", f"/{DATED}", f"/openai/deployments/mine/chat/completions{DATED}"),
        ("azure:mine", "responses", DATED, f"/openai/responses{DATED}"),
        ("azure:mine", "responses", f"/openai/responses{DATED}", f"/openai/responses{DATED}"),
        ("openai:m", "chat", f"/openai/deployments/d/chat/completions{DATED}", None),
        ("azure:m", "chat", f"/openai/deployments/d/chat/completions{DATED}", None),
    ],
)
def test_azures_addresses(suite, server, model, api, given, path):
    server.always("ok")
    settings = {"base_url": server.root + given, "api": api, "api_key_env": "AZURE_OPENAI_API_KEY"}
    assert named(suite, server, model, settings=settings).run().verdict == "ship"
    assert (server.seen[0].path, server.seen[0].headers["api-key"]) == (path or given, "azure-key-0123")


def test_geminis_thought_signature_goes_back_with_its_call(suite, server):
    call = {"id": "", "type": "function", "function": {"name": "look_up", "arguments": '{"order": "A"}'}}
    call["extra_content"] = {"google": {"thought_signature": "c2ln"}}
    server.script = one_by_one(chat("stop", tool_calls=[call]), "ok")
    assert named(suite, server, "gemini:gemini-2.5-flash", tools=TOOLS).run().verdict == "ship"
    assert server.seen[1].body["messages"][2]["tool_calls"] == [call]


def test_vertex_signs_in_once_and_words_each_body_as_its_model_wants(suite, server, backend):
    server.script = lambda request: in_its_form(request, Say("ok"))
    named(suite, server, "vertex:gemini-2.5-flash", trials=3).run()
    assert (backend.requests, server.seen[0].body["model"]) == (["POST /token"], "google/gemini-2.5-flash")
    named(suite, server, "vertex:claude-sonnet-4-5").run()
    assert (server.seen[-1].body["anthropic_version"], "model" in server.seen[-1].body) == ("vertex-2023-10-16", False)


def test_a_login_that_google_refuses_stops_the_run(suite, server, backend):
    backend.answer = lambda method, path: (400, {"error": "invalid_grant"}, {})
    report = named(suite, server, "vertex:gemini-2.5-flash", trials=5, concurrency=1).run()
    assert ("incomplete" in codes(report), server.seen) == (True, [])
    assert "check your Google credentials" in str(report["reasons"])


@pytest.mark.parametrize("settings", [{}, {"api_key_env": "GEMINI_API_KEY"}])
def test_bedrock_takes_an_api_key_in_place_of_a_signature(suite, server, monkeypatch, settings):
    monkeypatch.setenv("AWS_BEARER_TOKEN_BEDROCK", "bedrock-key-0123")
    server.always(converse({"text": "ok"}))
    assert named(suite, server, "bedrock:m", settings=settings).run().verdict == "ship"
    assert server.seen[0].headers["authorization"] == f"Bearer {'gemini' if settings else 'bedrock'}-key-0123"


@pytest.mark.parametrize(
    ("status", "body", "requests", "wanted"),
    [
        (403, {"message": "The security token included in the request is invalid."}, 1, "check your AWS credentials"),
        (400, {"message": "The provided model identifier is invalid."}, 1, "check `model`"),
        (429, {"message": "Too many requests"}, 4, "HTTP 429"),
        (424, {"message": "The model produced an invalid sequence"}, 4, "HTTP 424"),
        (200, converse({"hologram": {"of": "ok"}}), 4, "not known"),
        (200, {"output": {"message": {"content": [{}]}}}, 4, "unknown shape"),
        (200, {"output": "ok"}, 4, "unknown shape"),
        (200, converse({"text": "ok"}, reason="malformed_tool_use"), 4, "malformed_tool_use"),
    ],
)
def test_bedrocks_errors(suite, server, backend, status, body, requests, wanted):
    backend.answer = lambda method, path: (status, body, {})
    settings = {"base_url": backend.url, "retries": 1}
    report = named(suite, server, "bedrock:m", settings=settings, trials=2, concurrency=1).run()
    assert (report.verdict, len(backend.requests), wanted in str(report["reasons"])) == ("hold", requests, True)


def test_a_key_that_gemini_refuses_with_a_400_stops_the_run(suite, server):
    server.always(Refuse(400, "API key not valid. Please pass a valid API key."))
    report = named(suite, server, "gemini:m", trials=5, concurrency=1).run()
    assert (len(server.seen), "check GEMINI_API_KEY" in str(report["reasons"])) == (1, True)


@pytest.mark.parametrize(
    ("model", "variable"),
    [("azure:m", "AZURE_OPENAI_API_KEY"), ("vertex:m", "GOOGLE_CLOUD_PROJECT"), ("bedrock:m", "AWS_REGION")],
)
def test_a_missing_setting_is_named(suite, server, monkeypatch, model, variable):
    monkeypatch.delenv(variable)
    with pytest.raises(truebar.TruebarError, match=f"Set the environment variable {variable}"):
        named(suite, server, model).run()


def test_an_aws_profile_that_does_not_exist_is_named(suite, server, monkeypatch):
    monkeypatch.setenv("AWS_PROFILE", "nobody")
    with pytest.raises(truebar.TruebarError, match="nobody"):
        named(suite, server, "bedrock:m").run()
