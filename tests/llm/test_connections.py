"""Reaching a provider from inside a company: proxies, its own certificates and redirects. Everything is on loopback."""

import ssl
import subprocess

import pytest
from scripted_models import model_suite, one_by_one
from scripted_server import Refuse, Server

WIRES = ["chat", "messages"]


@pytest.fixture
def proxy():
    with Server() as running:
        running.always("ok")
        yield running
        running.shutdown()


@pytest.fixture
def tls_server(tmp_path):
    key, certificate = tmp_path / "key.pem", tmp_path / "certificate.pem"
    request = "req -x509 -newkey rsa:2048 -nodes -days 2 -subj /CN=test -addext subjectAltName=IP:127.0.0.1"
    subprocess.run(["openssl", *request.split(), "-keyout", key, "-out", certificate], check=True, capture_output=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate, key)
    with Server(context) as running:
        running.certificate = certificate
        running.always("ok")
        yield running
        running.shutdown()


@pytest.mark.parametrize("wire", WIRES)
@pytest.mark.parametrize(
    ("variable", "start"), [("HTTP_PROXY", "http://"), ("http_proxy", ""), ("ALL_PROXY", "http://")]
)
def test_a_proxy_is_used(suite, server, proxy, monkeypatch, wire, variable, start):
    monkeypatch.setenv(variable, f"{start}127.0.0.1:{proxy.server_port}")
    assert model_suite(suite, server, wire=wire).run().verdict == "ship"
    assert (server.seen, proxy.seen[0].path.startswith(server.url)) == ([], True)


def test_a_proxy_gets_its_password(suite, server, proxy, monkeypatch):
    monkeypatch.setenv("HTTP_PROXY", f"http://ada:open@127.0.0.1:{proxy.server_port}")
    assert model_suite(suite, server).run().verdict == "ship"
    assert proxy.seen[0].headers["proxy-authorization"] == "Basic YWRhOm9wZW4="


@pytest.mark.parametrize("wire", WIRES)
def test_a_host_that_is_excepted_is_reached_without_the_proxy(suite, server, proxy, monkeypatch, wire):
    monkeypatch.setenv("HTTP_PROXY", proxy.root)
    monkeypatch.setenv("NO_PROXY", "localhost, 127.0.0.1")
    server.always("ok")
    assert model_suite(suite, server, wire=wire).run().verdict == "ship"
    assert proxy.seen == []


def test_a_proxy_that_refuses_a_tunnel_is_an_error_without_its_password(suite, tls_server, proxy, monkeypatch):
    monkeypatch.setenv("HTTPS_PROXY", f"http://ada:open@127.0.0.1:{proxy.server_port}")
    status, message = model_suite(suite, tls_server, model={"retries": 0}, retries=0).grade()
    assert (status, "501" in message, tls_server.seen) == ("errored", True, [])
    assert "YWRhOm9wZW4" not in message
    assert ":open" not in message


@pytest.mark.parametrize("wire", WIRES)
def test_a_certificate_must_be_trusted(suite, tls_server, monkeypatch, wire):
    status, message = model_suite(suite, tls_server, wire=wire, model={"retries": 0}, retries=0).grade()
    assert (status, "certificate" in message.lower(), tls_server.seen) == ("errored", True, [])
    monkeypatch.setenv("SSL_CERT_FILE", str(tls_server.certificate))
    assert suite.run().verdict == "ship"


@pytest.mark.parametrize("wire", WIRES)
def test_a_redirect_is_followed(suite, server, wire):
    moved = "/eu/v1/messages" if wire == "messages" else "/eu/v1/chat/completions"
    server.script = one_by_one(Refuse(307, headers={"Location": moved}), "ok")
    assert model_suite(suite, server, wire=wire).run().verdict == "ship"
    assert (server.seen[1].path, server.seen[1].body) == (moved, server.seen[0].body)


@pytest.mark.parametrize("wire", WIRES)
def test_a_reply_that_breaks_off_is_asked_for_again(suite, server, wire):
    server.script = one_by_one(Refuse(200, headers={"Content-Length": 9999}), "ok")
    assert (model_suite(suite, server, wire=wire).run().verdict, len(server.seen)) == ("ship", 2)


def test_the_usual_server_gets_what_the_environment_holds_for_it(suite, server, monkeypatch):
    variables = {"BASE_URL": server.url, "API_KEY": "key-0123", "ORG_ID": "org-1", "PROJECT_ID": "proj-1"}
    for name, value in (variables | {"CUSTOM_HEADERS": "x-team: returns\nX-Desk: 7"}).items():
        monkeypatch.setenv(f"OPENAI_{name}", value)
    server.always("ok")
    assert model_suite(suite, server, model={"base_url": "", "headers": {"x-desk": "8"}}).run().verdict == "ship"
    wanted = {"authorization": "Bearer key-0123", "openai-organization": "org-1", "openai-project": "proj-1"}
    wanted |= {"x-team": "returns", "x-desk": "8", "content-type": "application/json"}
    assert {name: server.seen[0].headers[name] for name in wanted} == wanted


def test_a_login_in_the_address_that_the_environment_gives(suite, server, monkeypatch):
    monkeypatch.setenv("OPENAI_BASE_URL", server.url.replace("//", "//ada:open@"))
    server.always("ok")
    assert model_suite(suite, server, model={"base_url": ""}).run().verdict == "ship"
    assert server.seen[0].headers["authorization"] == "Basic YWRhOm9wZW4="
