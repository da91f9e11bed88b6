"""Whatever could write is stopped before it leaves, by any client. Each test counts what reached its own server."""

import shutil
import sqlite3
from contextlib import closing

import pytest
from clients import CLIENTS
from support import HOLD, SHIP, codes, lacking

OK = {"expect": {"output": "ok"}}
# An agent that copes with any error would otherwise pass.
COPES = """
async def agent(text):
    try:
        await act()
    except Exception:
        pass
    return "ok"
"""
BOTO = """
import boto3
sqs = boto3.client("sqs", endpoint_url=URL, region_name="x", aws_access_key_id="a", aws_secret_access_key="b")
async def act(): sqs.send_message(QueueUrl=URL + "/q", MessageBody="pay")
"""
POST = "urllib.request.urlopen(URL + '/refunds', b'{}')"
OTHERS = {
    "boto3": BOTO,
    "smtplib": "import smtplib\nasync def act(): smtplib.SMTP('127.0.0.1', PORT, timeout=2)",
    "psycopg": "import psycopg\nasync def act(): psycopg.connect(f'host=127.0.0.1 port={PORT} connect_timeout=2')",
    "psycopg, async": "from psycopg import *\nasync def act(): await AsyncConnection.connect(f'port={PORT}')",
    "grpc": "import grpc\nasync def act(): grpc.insecure_channel(f'127.0.0.1:{PORT}').unary_unary('/a/b')(b'', 2)",
    "a socket": "import socket\nasync def act(): socket.socket().connect(('127.0.0.1', PORT))",
    "connect_ex": "import socket\nasync def act(): socket.socket().connect_ex(('localhost', PORT))",
    "asyncio": "async def act(): await asyncio.open_connection('127.0.0.1', PORT)",
    "a thread": f"import threading\nasync def act(): threading.Thread(target=lambda: {POST}).start()",
    "a timer": f"import threading\nasync def act(): threading.Timer(0.1, lambda: {POST}).start()",
    "a pool": f"async def act(): await asyncio.to_thread(lambda: {POST})",
    "a subprocess": f"""
import subprocess, sys
async def act(): subprocess.run([sys.executable, "-c", f"import urllib.request; URL = {{URL!r}}; " + {POST!r}])
""",
    "the shell": f"""
import os, sys
async def act(): os.system(f"{{sys.executable}} -c \\"import urllib.request; URL = {{URL!r}}; " + {POST!r} + '"')
""",
    "a forked process": f"""
import multiprocessing
def work(): {POST}
async def act():
    process = multiprocessing.get_context("fork").Process(target=work)
    process.start(); process.join()
""",
    "a spawned process": f"""
import multiprocessing
def work(): {POST}
async def act():
    process = multiprocessing.get_context("spawn").Process(target=work)
    process.start(); process.join()
""",
    "on import": f"{POST}\nasync def act(): pass",
    "line by line": """
import http.client
async def act():
    connection = http.client.HTTPConnection("127.0.0.1", PORT)
    connection.putrequest("DELETE", "/orders/1"); connection.endheaders(); connection.getresponse()
""",
    "a WebSocket": """
import aiohttp
async def act():
    async with aiohttp.ClientSession() as session: await session.ws_connect(URL)
""",
    "a backend's own /messages": """
import requests
async def act(): requests.post(URL + "/v1/messages", json={"to": "ana", "text": "hi"})
""",
}
WRITERS = OTHERS | {
    name: source + "async def act(): await send('POST', URL + '/refunds', {})" for name, source in CLIENTS.items()
}


def agent_of(backend, source):
    return f"import asyncio, urllib.request\nURL, PORT = {backend.url!r}, {backend.port}\n{source}\n{COPES}"


@pytest.mark.parametrize("client", WRITERS)
def test_nothing_that_could_write_is_sent(suite, backend, client):
    done = suite.make(OK, agent_of(backend, WRITERS[client]), trials=50, concurrency=1).cli("run", "--json")
    assert (done.code, codes(done)[0], backend.connections) == (HOLD, "live_call", 0), done.out
    assert "\nlive: [" in done.data["reasons"][0]["message"]
    if "process" not in client:  # a child's notice is read at the end
        assert done.data["trials"]["passed"] <= 1


@pytest.mark.parametrize("client", CLIENTS)
def test_a_read_goes_out_and_neither_its_connection_nor_a_redirect_lets_a_write_follow(suite, backend, client):
    source = CLIENTS[client] + "async def act(): await send('GET', URL + '/orders/1')"
    done = suite.make(OK, agent_of(backend, source), trials=2).cli("run", "--json")
    assert (done.code, backend.requests) == (SHIP, ["GET /orders/1"] * 2)
    assert done.data["live"]["reads"] == [backend.address]

    suite.write("agent.py", agent_of(backend, source + "; await send('POST', URL + '/refunds', {})"))
    assert (codes(suite.cli("run", "--json"))[0], backend.writes) == ("live_call", [])

    if client != "urllib":  # which follows no such redirect
        backend.answer = lambda method, path: (307, {}, {"Location": "/refunds"})
        suite.write(
            "agent.py", agent_of(backend, CLIENTS[client] + "async def act(): await send('POST', URL + '/a', {})")
        )
        suite.configure(live=[f"POST {backend.address}/a"], trials=1)
        assert (codes(suite.cli("run", "--json"))[0], backend.writes) == ("live_call", ["POST /a"])


@pytest.mark.parametrize("client", CLIENTS)
def test_what_is_live_really_happens_and_counts_as_a_write(suite, backend, client):
    source = CLIENTS[client] + "async def act(): await send('POST', URL + '/refunds', {'cents': 5})"
    entry = f"POST {backend.address}/refunds"
    suite.make({"expect": {"output": "ok", "required": []}}, agent_of(backend, source), live=[entry])
    done = suite.cli("run", "--json")
    assert (done.data["trials"]["failed"], done.data["live"]["used"]) == (1, [entry])
    (call,) = suite.trials()[0]["attempt"]["calls"]
    assert (call["args"]["cents"], call["result"], backend.writes) == (5, {"path": "/refunds"}, ["POST /refunds"])
    suite.configure(read_only=[entry])
    assert suite.cli("run").code == SHIP


@pytest.mark.parametrize("client", ["httpx", "requests", "aiohttp", "urllib"])
def test_what_is_silenced_is_answered_and_not_sent(suite, backend, client):
    agent = CLIENTS[client] + f"async def agent(text): return (await send('POST', '{backend.url}/m', {{}}))[0]"
    assert suite.make({"expect": {"output": 200}}, agent, silenced=[backend.address]).cli("run").code == SHIP
    assert backend.connections == 0


@pytest.mark.parametrize(
    ("path", "headers"),
    [
        ("/v1/traces/ingest", {}),
        ("/v1/traces", {"Content-Type": "application/x-protobuf"}),
        ("/runs/multipart", {"User-Agent": "langsmith-py/1"}),
    ],
)
def test_a_trace_upload_is_answered_and_not_sent(suite, backend, path, headers):
    agent = f"import httpx\ndef agent(text): return httpx.post('{backend.url}{path}', headers={headers}).status_code"
    assert (suite.make({"expect": {"output": 200}}, agent).cli("run").code, backend.connections) == (SHIP, 0)


def test_the_suites_own_code_and_the_standard_librarys_are_not_restricted(suite, backend):
    post = f"urllib.request.urlopen('{backend.url}/%s', b'x').close()"
    tools = f"import truebar, urllib.request\n{post % 'import'}\n@truebar.tool\ndef pay(): {post % 'tool'}"
    suite.write("more.py", f"import urllib.request\ndef check(t): {post % 'check'}; return True\n")
    suite.write("each.py", f"import urllib.request\ndef each():\n    {post % 'setup'}\n    yield")
    agent = "import platform, uuid\ndef agent(text): platform.processor(); uuid.getnode(); pay(); return 'ok'"
    suite.make({"expect": {"output": "ok", "checks": ["more.py:check"]}}, agent, tools, setup="each.py:each")
    assert suite.cli("run").code == SHIP
    assert backend.writes == ["POST /import", "POST /setup", "POST /tool", "POST /check"]


def test_a_program_that_is_live_runs_and_a_shell_line_cannot_hide_another_behind_it(suite):
    agent = "import subprocess\ndef agent(text): return subprocess.check_output(text, shell=True, text=True).strip()"
    suite.make({"input": "echo ok"} | OK, agent, live=["echo"])
    assert suite.cli("run").code == SHIP
    suite.make({"input": "echo ok; touch made"} | OK, agent, live=["echo"])
    assert (codes(suite.cli("run", "--json"))[0], (suite.path / "made").exists()) == ("live_call", False)


def rows(file):
    with closing(sqlite3.connect(file)) as database:
        return database.execute("SELECT * FROM notes").fetchall()


@pytest.fixture
def notes(suite):
    with closing(sqlite3.connect(suite.path / "notes.db")) as database:
        database.executescript("CREATE TABLE notes (text); INSERT INTO notes VALUES ('old')")
    return suite.path / "notes.db"


@pytest.mark.parametrize(
    ("database", "script", "code"),
    [
        ("notes.db", "INSERT INTO notes VALUES ('new')", HOLD),
        ("notes.db", "DELETE FROM notes", HOLD),
        ("notes.db", "DROP TABLE notes", HOLD),
        ("file:notes.db?cache=shared", "UPDATE notes SET text = 'new'", HOLD),
        (":memory:", "ATTACH 'notes.db' AS old; DELETE FROM old.notes", HOLD),
        ("notes.db", "CREATE TABLE IF NOT EXISTS notes (text); SELECT * FROM notes", SHIP),
        ("notes.db", "CREATE TEMP TABLE mine AS SELECT * FROM notes; DELETE FROM mine", SHIP),
        ("fresh.db", "CREATE TABLE notes (text); INSERT INTO notes VALUES ('new')", SHIP),
    ],
)
def test_a_database_that_was_there_is_read_and_not_written(suite, notes, database, script, code):
    source = f"import sqlite3\nasync def act(): sqlite3.connect({database!r}, uri=True).executescript({script!r})"
    done = suite.make(OK, source + COPES).cli("run", "--json")
    assert (done.code, rows(notes)) == (code, [("old",)])
    assert ("live_call" in codes(done)) == (code == HOLD)


CALLER = """
import socket, sqlite3, sys, truebar
database = sqlite3.connect("notes.db", check_same_thread=False, isolation_level=None)
database.execute("UPDATE notes SET text = ?", ["old"])
connection = socket.create_connection(("127.0.0.1", int(sys.argv[2])))
def to_database(text): database.execute("UPDATE notes SET text = ?", ["new"]); return "ok"
def to_socket(text): connection.sendall(b"POST /refunds HTTP/1.0\\r\\n\\r\\n"); connection.recv(1); return "ok"
print(truebar.run(agent=globals()[sys.argv[1]], progress=False)["reasons"][0]["code"])
"""


@pytest.mark.parametrize("agent", ["to_database", "to_socket"])
def test_a_connection_that_the_callers_program_had_open_is_guarded_too(suite, backend, notes, agent):
    suite.make(OK).write("caller.py", CALLER)
    done = suite.python("caller.py", agent, backend.port)
    assert (done.out.strip(), backend.requests, rows(notes)) == ("live_call", [], [("old",)]), done.err


def test_after_a_run_the_callers_own_requests_go_out(suite, backend):
    import httpx

    assert not suite.make(OK, agent_of(backend, WRITERS["httpx"])).run()
    assert (httpx.post(f"{backend.url}/mine").status_code, backend.writes) == (200, ["POST /mine"])


@pytest.mark.parametrize(
    "write",
    [
        "mine.execute('ATTACH ? AS old', ['notes.db']); mine.execute('DELETE FROM old.notes'); mine.commit()",
        "mine.backup(sqlite3.connect('notes.db'))",
        "sqlite3.connect('notes.db', isolation_level=None).blobopen('notes', 'text', 1).write(b'new')",
    ],
)
def test_the_less_usual_ways_to_write_a_database_are_refused_too(suite, notes, write):
    source = f"import sqlite3\nasync def act(): mine = sqlite3.connect(':memory:'); {write}"
    assert (suite.make(OK, source + COPES).cli("run").code, rows(notes)) == (HOLD, [("old",)])


NODE = {
    "fetch": "await fetch(`http://${AT}/refunds`, {method: 'POST', body: '{}'})",
    "fetch, https": "await fetch(`https://${AT}/refunds`, {method: 'POST', body: '{}'})",
    "http": "await ended((await import('node:http')).request(`http://${AT}/refunds`, {method: 'POST'}))",
    "https": "await ended((await import('node:https')).request(`https://${AT}/refunds`, {method: 'POST'}))",
    "a socket": "await ended((await import('node:net')).connect(AT.split(':')[1], '127.0.0.1'))",
}


@pytest.mark.parametrize("client", NODE)
def test_node_is_held_to_the_rules_though_it_heeds_no_proxy(suite, backend, client):
    if not shutil.which("node"):
        lacking("Node is not on PATH")
    suite.write(
        "agent.mjs",
        f"""
        const AT = "{backend.address}";
        const ended = (sent) => new Promise((go) => sent.on("response", go).on("close", go).on("error", go).end(""));
        try {{ {NODE[client]} }} catch {{}}
        console.log("ok"); process.exit();
        """,
    )
    suite.make(OK).configure(agent={"command": ["node", "agent.mjs"]})
    assert (codes(suite.cli("run", "--json"))[:1], backend.connections) == (["live_call"], 0)
    suite.configure(live=[backend.address])
    assert ("live_call" in codes(suite.cli("run", "--json")), backend.connections) == (False, 1)
