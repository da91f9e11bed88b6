"""`truebar record`, and runs that are answered from what it kept."""

import gzip

import pytest
from clients import CLIENTS
from support import HOLD, SHIP, WRONG_CALL, codes

SECRET = "sk-live-0123456789abcdefghij"


def kept(suite):
    return {file.name: file.read_text() for file in (suite.path / "fixtures/recordings").glob("*")}


def reading(suite, backend, client="httpx", inputs=("1",), **settings):
    agent = CLIENTS[client] + (
        "async def agent(text):\n"
        f"    found = await send('POST', '{backend.url}/search?api_key={SECRET}', {{'query': text}})\n"
        f"    return [found[0], *await send('GET', '{backend.url}/orders/' + text)]"
    )
    cases = [
        {"id": text, "input": text, "expect": {"output": [200, 200, {"path": f"/orders/{text}"}], "required": []}}
        for text in inputs
    ]
    recorded = [f"GET {backend.address}/*", f"POST {backend.address}/search"]
    return suite.make(cases, agent, **{"recorded": recorded, "trials": 2} | settings)


@pytest.mark.parametrize("client", CLIENTS)
def test_a_read_is_recorded_once_without_secrets_and_then_nothing_goes_out(suite, backend, client):
    done = reading(suite, backend, client).cli("run")
    assert (done.code, "truebar record" in done.text, backend.connections) == (HOLD, True, 0)
    done = suite.cli("record", "--json")
    assert (done.code, len(done.data["recorded"]), len(backend.requests)) == (SHIP, 2, 2), done.out
    assert ("path: /orders/1" in "".join(kept(suite).values()), SECRET in str(kept(suite))) == (True, False)
    assert (suite.cli("run").code, len(backend.requests)) == (SHIP, 2)


def test_recording_fills_gaps_only_unless_told_to_start_again(suite, backend):
    reading(suite, backend, inputs=["1", "2"]).cli("record")
    done = reading(suite, backend, inputs=["2", "3"]).cli("record", "--json")
    assert (len(done.data["recorded"]), done.data["kept"], len(backend.requests)) == (2, 4, 6)
    done = suite.cli("record", "--again", "--json")
    assert (len(done.data["recorded"]), done.data["removed"], len(kept(suite))) == (4, 2, 4)


@pytest.mark.parametrize("how", ["unlisted", "live", "by its host alone"])
def test_recording_never_sends_a_write(suite, backend, how):
    recorded = [backend.address if how == "by its host alone" else f"GET {backend.address}/*"]
    done = reading(suite, backend, recorded=recorded, live=[backend.address] * (how == "live")).cli("record")
    assert (done.code, backend.writes) == (HOLD, [])


@pytest.mark.parametrize("status", [429, 503])
def test_a_passing_trouble_is_not_recorded(suite, backend, status):
    backend.answer = lambda method, path: (status, {}, {})
    done = reading(suite, backend).cli("record")
    assert (done.code, f"HTTP {status}" in done.text, kept(suite)) == (HOLD, True, {})


@pytest.mark.parametrize("client", ["httpx", "requests", "aiohttp"])
def test_a_packed_answer_is_kept_as_text(suite, backend, client):
    packed = gzip.compress(b'{"path": "/orders/1"}')
    backend.answer = lambda method, path: (200, packed, {"Content-Encoding": "gzip", "Set-Cookie": SECRET})
    assert (reading(suite, backend, client).cli("record").code, suite.cli("run").code) == (SHIP, SHIP)
    assert ("path: /orders/1" in str(kept(suite)), SECRET in str(kept(suite))) == (True, False)


def test_a_function_is_recorded_and_comes_back_as_the_type_that_it_returns(suite, backend):
    suite.write(
        "rag.py",
        f"""
        import dataclasses, httpx
        @dataclasses.dataclass
        class Hit: text: str
        def retrieve(query: str, k: int = 2) -> list[Hit]:
            return [Hit(httpx.post("{backend.url}/" + query).json()["path"])]
        """,
    )
    case = {"expect": {"output": "/x", "required": [{"retrieve": {"query": "x"}}]}}
    suite.make(case, "import rag\ndef agent(text): return rag.retrieve(text)[0].text", recorded=["rag:retrieve"])
    assert suite.cli("record").code == SHIP
    done = suite.cli("run")
    assert (done.code, backend.requests) == (SHIP, ["POST /x"]), done.text


@pytest.mark.parametrize("change", ["recording", "live", "silenced"])
def test_what_may_leave_and_what_was_recorded_are_part_of_the_frozen_set(suite, backend, change):
    reading(suite, backend).cli("record")
    assert (suite.cli("freeze").code, suite.cli("run").code) == (SHIP, SHIP)
    if change == "recording":
        name = next(name for name in kept(suite) if name.startswith("post"))
        suite.edit(f"fixtures/recordings/{name}", "path: ", "path: x")
    else:
        suite.configure(**{change: ["other.internal"]})
    assert codes(suite.cli("run", "--json")) == ["unreviewed_change"]


def test_with_nothing_to_record_the_message_says_what_to_add(suite):
    done = suite.make({"expect": {"output": "x"}}).cli("record")
    assert (done.code, "recorded:" in done.err) == (WRONG_CALL, True)


@pytest.mark.parametrize(
    ("call", "recorded"),
    [
        ("httpx.post(URL, json={'query': 'mutation Pay { refund }'})", "POST 127.0.0.1/graphql"),
        ("httpx.put(URL)", "PUT 127.0.0.1/graphql"),
        ("httpx.put(URL)", "rag:retrieve"),
    ],
)
def test_what_surely_writes_is_not_sent_though_it_is_listed_as_a_read(suite, backend, call, recorded):
    suite.write("rag.py", f"import httpx\nURL = '{backend.url}/graphql'\ndef retrieve(): {call}")
    suite.make({"expect": {"required": []}}, "import rag\ndef agent(text): rag.retrieve()", recorded=[recorded])
    assert (suite.cli("record").code, backend.connections) == (HOLD, 0)


def test_a_key_in_the_path_and_a_signed_link_are_kept_out_and_the_recording_is_still_found(suite, backend):
    backend.answer = lambda method, path: (200, {"link": f"https://files.example/a?X-Amz-Signature={SECRET}9"}, {})
    agent = f"import httpx\ndef agent(text): return httpx.get('{backend.url}/{SECRET}/a?key={SECRET}').status_code"
    suite.make({"expect": {"output": 200}}, agent, recorded=[backend.address]).cli("record")
    assert (suite.cli("run").code, SECRET in str(kept(suite)), len(backend.requests)) == (SHIP, False, 1)


@pytest.mark.parametrize("client", ["httpx", "requests"])
def test_recording_another_case_does_not_make_it_another_agent(suite, backend, client):
    reading(suite, backend, client).cli("record")
    before = suite.run()["versions"]["agent_fingerprint"]
    reading(suite, backend, client, inputs=["1", "2"]).cli("record")
    assert suite.run()["versions"]["agent_fingerprint"] == before
