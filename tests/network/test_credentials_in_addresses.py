"""Credentials in a query or a path reach no file, ids stay apart, and hiding changes no grade."""

import json
import sys

import pytest
from support import BLOCK, COVERED, HOLD, OK_CASE, SHIP, changed_since_signing, released

from truebar import redaction

HEX, MIXED = "9f8e7d60c1b25b4a39281706f5e4d3aa", "AAFtgFAKE0123456789abcdefghijklmnopq"
UUIDS = ["550e8400-e29b-41d4-a716-446655440000", "6fa459ea-ee8a-3ca4-894e-db77e160355e"]
ADDRESSES = [
    ("/weather?q=Oslo&appid={}", HEX),
    ("/blob?sv=2024&sig={}", "AbFAKEsig0123456789"),
    ("/blob?sv=2024&sig={}%2bq/Z%3D", MIXED),
    ("/bot123456789:{}/getChat", MIXED),
    ("/file/bot123456789%3A{}/a.png", MIXED),
    ("/api/run?code={}==", MIXED),
    ("/contacts?hapikey={}", UUIDS[0]),
    ("/db.json?auth={}", MIXED),
    ("/rest?wstoken={}", HEX),
    ("/a?AWSAccessKeyId={}", "AKIAFAKE0123456789AB"),
    ("/trigger/tea/with/key/{}", MIXED),
    ("/api/webhooks/123456789012345678/{}", MIXED),
    ("/v2/api_key/{}/rates", HEX),
]
FETCH = """
import json, pathlib, requests
def agent(text):
    paths = json.loads((pathlib.Path(__file__).parents[1] / "luck").read_text())
    answers = [requests.get(URL + path) for path in paths]
    for answer in answers:
        answer.raise_for_status()
    return "ok"
"""


def written(suite):
    files = [file for file in suite.path.rglob("*") if file.is_file()]
    return "\n".join(f"{file.name} {file.read_bytes()!r}" for file in files).lower()


def fetching(suite, backend, paths, **settings):
    suite.set_luck(json.dumps(paths))
    return suite.make(OK_CASE, f"URL = {backend.url!r}{FETCH}", retries=0, **settings)


def test_a_recording_holds_no_credential_and_is_found_with_another(suite, backend):
    fetching(suite, backend, [path.format(key) for path, key in ADDRESSES], recorded=[backend.address])
    assert suite.cli("record").code == suite.cli("run").code == SHIP
    assert [path for path, key in ADDRESSES if key[:12].lower() in written(suite)] == []
    for other in (lambda key: key[::-1], lambda key: "dummy", lambda key: "test-key-1"):
        done = suite.set_luck(json.dumps([path.format(other(key)) for path, key in ADDRESSES])).cli("run")
        assert done.code == SHIP, done.text


@pytest.mark.parametrize(("path", "key"), ADDRESSES)
def test_an_error_that_quotes_an_address_holds_no_credential(suite, backend, path, key):
    backend.answer = lambda method, path: (404, {}, {})
    done = fetching(suite, backend, [path.format(key)]).cli("run", "--html", "p.html", "--junit", "j.xml")
    assert ("[secret:" in suite.read("j.xml"), key[:12].lower() in written(suite) + done.text.lower()) == (True, False)


@pytest.mark.parametrize(
    "address",
    [
        f"https://mainnet.infura.io/v3/{HEX}",
        f"https://v6.exchangerate-api.com/v6/{HEX}/latest/USD",
        f"https://maps.example/geocode?q=a&key={HEX}",
    ],
)
def test_an_address_that_a_command_quotes_holds_no_credential(suite, address):
    suite.write("main.py", f"raise SystemExit('failed: ' + {address[::-1]!r}[::-1])")
    suite.make(OK_CASE, retries=0).configure(agent={"command": [sys.executable, "main.py"]})
    done = suite.cli("run")
    assert ("[secret:" in done.text, HEX in written(suite) + done.text) == (True, False)


def test_ordinary_ids_stay_readable_and_keep_calls_apart(suite, backend):
    ids = {
        "/orders/{}": [*UUIDS, HEX, MIXED, "ORD-2027-000000000123"],
        "/bots/{}": UUIDS,
        "/list?pageToken={}": [MIXED, HEX],
        "/list?syncToken={}": [MIXED, HEX],
        "/list?$skiptoken={}": [MIXED, HEX],
        "/commit?sha={}": [HEX, HEX[::-1]],
        "/steam?appid={}": ["440", "1245620", "com.example.shopping.app", *UUIDS],
        "/coupon?code={}": ["SUMMER2027", "WELCOME-BACK-2027-0000000001", *UUIDS, HEX],
        "/file?key={}": ["reports/2027/q1/summary.pdf", "reports/2027/q2/summary.pdf", "ORD-2027-000000000123"],
        "/row?partitionKey={}": UUIDS,
        "/price?token={}": [f"0x{HEX}01234567", f"0x{HEX}76543210"],
    }
    paths = [path.format(value) for path, values in ids.items() for value in values]
    done = fetching(suite, backend, paths, recorded=[backend.address]).cli("record", "--json")
    assert (len(done.data["recorded"]), suite.cli("run").code, "[secret" in written(suite)) == (len(paths), SHIP, False)


def test_an_id_from_a_case_or_an_answer_is_no_credential_under_a_bare_key(suite, backend):
    backend.answer = lambda method, path: (200, {"ids": UUIDS} if HEX in path else {"last": path[-4:]}, {})
    agent = f"""
        import httpx
        def get(key): return httpx.get("{backend.url}/item", params={{"key": key}}).json()
        def agent(text): return [get(one)["last"] for one in get(text)["ids"]]
        """
    suite.make({"input": HEX, "expect": {"output": ["0000", "355e"]}}, agent, recorded=[backend.address])
    assert (suite.cli("record").code, suite.cli("run").code, len(backend.requests)) == (SHIP, SHIP, 3)


def test_computed_ids_under_a_bare_key_keep_their_own_answers(suite, backend):
    backend.answer = lambda method, path: (200, {"last": path[-4:]}, {})
    agent = f"""
        import hashlib, httpx
        def agent(text):
            keys = [hashlib.sha1(bytes(n)).hexdigest() for n in (1, 2, 3, 1)]
            return all(httpx.get("{backend.url}/cache?key=" + key).json()["last"] == key[-4:] for key in keys)
        """
    suite.make({"expect": {"output": True}}, agent, recorded=[backend.address])
    assert [suite.cli(command).code for command in ("record", "run", "record")] == [SHIP] * 3
    assert len(backend.requests) == 3


@pytest.mark.parametrize("other", ["/verify/status?appid=dummy", f"/verify/{MIXED}?appid=dummy&q=2"])
def test_a_hidden_part_does_not_stand_for_another_call(suite, backend, other):
    fetching(suite, backend, [f"/verify/{MIXED}?appid={HEX}"], recorded=[backend.address])
    assert suite.cli("record", env={"SHOP_TOKEN": MIXED}).code == SHIP
    assert suite.set_luck(json.dumps([other])).cli("run", env={"SHOP_TOKEN": MIXED}).code == HOLD


def test_an_earlier_recording_that_holds_a_credential_is_still_found(suite, backend):
    old = {"call": f"GET {backend.address}/bot1234567:{MIXED}/a", "arguments": {"appid": HEX}, "status": 200}
    suite.write("fixtures/recordings/old.yaml", old)
    assert fetching(suite, backend, [f"/bot1234567:{MIXED}/a?appid={HEX}"], recorded=[backend.address]).run()


@pytest.mark.parametrize("how", ["stand-in", "recorded", "live"])
@pytest.mark.parametrize("name", ["key", "sig", "api_key"])
def test_a_guard_sees_what_the_query_really_held(suite, backend, how, name):
    route = f"GET {backend.address}/a"
    tools = f"import truebar\n@truebar.tool(replaces={route!r}, read_only=True)\ndef look({name}): return 1"
    tool, settings = ("look", {"tools": tools}) if how == "stand-in" else (route, {how: [route]})
    fetching(suite, backend, [f"/a?{name}={MIXED}"], **settings)
    never = {"calls": [{tool: {name: {"$regex": "^AAF"}}}]}
    suite.write("cases.yaml", [{"id": "a", "input": "x", "never": never} | OK_CASE])
    suite.cli("record")
    assert [suite.cli(command).code for command in ("run", "regrade")] == [BLOCK, BLOCK]
    assert MIXED.lower() not in written(suite)


def test_every_one_of_many_signed_links_is_hidden():
    links = [f"https://files.example/{n}?sv=1&sig={MIXED}{n:04}" for n in range(1200)]
    assert MIXED.encode() not in redaction.encode(links)


def test_links_that_only_speak_of_keys_stay_as_they_are():
    links = ["/docs/api-key/How-To-Create-A-Key", "/v1/rates?apiKey=YOUR_API_KEY", "/books?author_key=OL23919A1"]
    assert json.loads(redaction.encode(links)) == links


def test_an_endpoint_with_a_credential_in_its_address_is_the_same_agent_later(suite, backend):
    backend.answer = lambda method, path: (200, "ok", {})
    suite.make(OK_CASE, **COVERED).configure(agent={"http": f"{backend.url}/run?sig={MIXED}&key={HEX}"})
    released(suite)
    assert (suite.cli("status").code, written(suite).count(HEX), written(suite).count(MIXED.lower())) == (SHIP, 1, 1)
    suite.edit("truebar.yaml", HEX, HEX[::-1])
    assert changed_since_signing(suite) != []
