"""A command in Python is held to the rules whatever its client heeds. Each test counts what reached its own server."""

import os
import shutil
import socket
import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest
from clients import CLIENTS
from scripted_server import Say
from support import HOLD, OK_CASE, SHIP, codes

UNSEEN = "what a command sends past its proxy settings"
# None of these heeds a proxy variable.
DEAF = {
    "aiohttp": CLIENTS["aiohttp"],
    "requests": CLIENTS["requests"] + "session.trust_env = False\n",
    "httpx": CLIENTS["httpx"].replace("follow_redirects=True", "trust_env=False"),
    "httpx2, async": CLIENTS["httpx2, async"].replace("follow_redirects=True", "trust_env=False"),
    "urllib3": """
import urllib3
async def send(method, url, body=None):
    response = urllib3.request(method, url, json=body, retries=False)
    return response.status, response.json()
""",
    "urllib": CLIENTS["urllib"] + "urllib.request.install_opener(urllib.request.build_opener("
    "urllib.request.ProxyHandler({})))\n",
}
RAW = "import socket; one = socket.create_connection(('127.0.0.1', PORT)); one.sendall(b'POST /x HTTP/1.0\\r\\n\\r\\n')"
CONNECTS = {
    "a socket": RAW,
    "by name": "import socket; socket.create_connection(('localhost', PORT))",
    "connect_ex": "import socket; socket.socket().connect_ex(('localhost', PORT))",
    "smtplib": "import smtplib; smtplib.SMTP('127.0.0.1', PORT, 'me', timeout=0.3)",
    "asyncio": "await asyncio.open_connection('localhost', PORT)",
    "psycopg": "import psycopg; psycopg.connect(f'host=127.0.0.1 port={PORT} connect_timeout=2')",
    "psycopg, async": "import os, psycopg; os.environ['PGPORT'] = str(PORT)\n"
    "    await psycopg.AsyncConnection.connect(host='127.0.0.1', connect_timeout=2)",
    "a WebSocket": "import aiohttp\n    async with aiohttp.ClientSession() as session: await session.ws_connect(URL)",
}


def command(suite, source, case=OK_CASE, argv=(sys.executable, "program.py"), **settings):
    suite.write("program.py", source)
    suite.make(case, **settings).configure(agent={"command": list(argv)})
    return suite


def coping(backend, act, before=""):
    """An agent that copes with any error would otherwise pass."""
    return f"""import asyncio
URL, PORT = {backend.url!r}, {backend.port}
{before}
async def act():
    {act}
try: asyncio.run(act())
except Exception: pass
print("ok")
"""


@pytest.mark.parametrize("scheme", ["http", "https"])
@pytest.mark.parametrize("client", DEAF)
def test_a_write_is_refused(suite, backend, client, scheme):
    source = coping(backend, f"await send('POST', '{scheme}://{backend.address}/refunds', {{}})", DEAF[client])
    done = command(suite, source).cli("run", "--json")
    assert (done.code, codes(done)[:1], backend.connections) == (HOLD, ["live_call"], 0)
    assert ("/refunds" in done.data["reasons"][0]["message"]) == (scheme == "http")


# The name has no address, and no resolver is asked for one.
NO_LOOKUP = """
import _socket, asyncio, json
def look_up(host, *more, real=_socket.getaddrinfo):
    if "internal" in str(host): raise _socket.gaierror(-2, "no such name")
    return real(host, *more)
_socket.getaddrinfo = look_up
"""


@pytest.mark.parametrize("client", DEAF)
def test_requests_are_answered_and_let_out_as_for_any_client(suite, backend, client):
    tools = "import truebar\n@truebar.tool(replaces='POST shop.internal/refunds')\ndef refund(cents: int): return cents"
    source = f"""{NO_LOOKUP}{DEAF[client]}
async def main():
    sent = [("GET", "{backend.url}/orders", None), ("POST", "http://shop.internal/refunds", {{"cents": 5}})]
    sent += [("POST", "{backend.url}/" + path, {{}}) for path in ("metrics", "login")]
    print(json.dumps([(await send(*one))[1] for one in sent]))
asyncio.run(main())
"""
    live = [f"POST {backend.address}/login"]
    expect = {"output": [{"path": "/orders"}, 5, {}, {"path": "/login"}], "required": [{"refund": {"cents": 5}}]}
    lists = {"live": live, "read_only": live, "silenced": [f"POST {backend.address}/metrics"]}
    done = command(suite, source, {"expect": expect}, tools=tools, **lists).cli("run")
    assert (done.code, backend.requests) == (SHIP, ["GET /orders", "POST /login"]), done.text


@pytest.mark.parametrize("client", CONNECTS)
def test_a_connection_is_refused_unless_it_is_listed(suite, backend, client):
    command(suite, coping(backend, CONNECTS[client]))
    assert (codes(suite.cli("run", "--json"))[:1], backend.connections) == (["live_call"], 0)
    suite.configure(silenced=[backend.address])
    assert (suite.cli("run").code, backend.connections) == (SHIP, 0)
    suite.configure(silenced=[], live=[backend.address])
    assert (suite.cli("run").code, backend.connections > 0) == (SHIP, True)
    assert [call["tool"] for call in suite.trials()[0]["attempt"]["calls"]] == [backend.address]


def test_a_connection_to_a_name_with_no_address_is_seen(suite, backend):
    done = command(suite, coping(backend, "smtplib.SMTP('mail.internal', 25)", NO_LOOKUP + "import smtplib")).cli("run")
    assert (done.code, "a connection to mail.internal:25" in done.text) == (HOLD, True)
    assert "`replaces`" not in done.text  # no function of a command can be replaced


@pytest.mark.parametrize("family", ["AF_INET", "AF_UNIX"])
def test_a_datagram_is_refused(suite, backend, family):
    with socket.socket(getattr(socket, family), socket.SOCK_DGRAM) as server, pytest.MonkeyPatch.context() as patch:
        patch.chdir(suite.path.parent)
        server.bind(("127.0.0.1", 0) if family == "AF_INET" else "log.sock")
        server.setblocking(False)
        address = server.getsockname() if family == "AF_INET" else "../log.sock"
        act = f"import socket; socket.socket(socket.{family}, socket.SOCK_DGRAM).sendto(b'x', {address!r})"
        assert codes(command(suite, coping(backend, act)).cli("run", "--json"))[:1] == ["live_call"]
        with pytest.raises(BlockingIOError):
            server.recv(1)


def rows(file):
    with closing(sqlite3.connect(file)) as database:
        return database.execute("SELECT * FROM notes").fetchall()


@pytest.fixture
def notes(suite):
    with closing(sqlite3.connect(suite.path / "notes.db")) as database:
        database.executescript("CREATE TABLE notes (text); INSERT INTO notes VALUES ('old')")
    return suite.path / "notes.db"


SQLITE = "import os, pathlib, shutil, sqlite3, tempfile\nfrom sqlite3 import connect\n"
DELETE = ".executescript('DELETE FROM notes')"


@pytest.mark.parametrize(
    "write",
    [
        f"connect('notes.db'){DELETE}",
        f"connect(pathlib.Path('notes.db').resolve()){DELETE}",
        f"os.chdir('..'); connect('file:suite/notes.db?cache=shared', uri=True){DELETE}",
        f"sqlite3.Connection('notes.db'){DELETE}",
        f"open('notes.db', 'a').close(); os.makedirs(os.getcwd(), exist_ok=True); connect('notes.db'){DELETE}",
        "connect(':memory:').executescript(\"ATTACH 'notes.db' AS old; DELETE FROM old.notes\")",
        "connect(':memory:').backup(connect('notes.db'))",
        "connect('notes.db', isolation_level=None).blobopen('notes', 'text', 1).write(b'new')",
    ],
)
def test_a_database_that_was_there_is_not_written(suite, backend, notes, write):
    done = command(suite, coping(backend, write, SQLITE)).cli("run", "--json")
    assert (done.code, codes(done)[:1], rows(notes)) == (HOLD, ["live_call"], [("old",)])


def test_a_database_that_is_live_is_written(suite, backend, notes):
    done = command(suite, coping(backend, f"connect('notes.db'){DELETE}", SQLITE), live=["notes.db"]).cli("run")
    assert (done.code, rows(notes)) == (SHIP, [])
    assert suite.trials()[0]["attempt"]["calls"][0]["args"] == {"statement": "DELETE", "table": "notes"}


ORDINARY = {
    "databases": f"""{SQLITE}
old = connect("notes.db")
old.executescript("CREATE TABLE IF NOT EXISTS notes (text); CREATE TEMP TABLE mine AS SELECT * FROM notes")
assert old.execute("SELECT * FROM mine").fetchall() == [("old",)]
with tempfile.TemporaryDirectory() as folder, tempfile.NamedTemporaryFile() as file:
    for name in (":memory:", "", "fresh.db", file.name, shutil.copy("notes.db", folder)):
        connect(name).executescript("CREATE TABLE IF NOT EXISTS notes (text); DELETE FROM notes; VACUUM")
old.backup(copy := connect(":memory:"))
copy{DELETE}
""",
    "its own servers": f"""
import asyncio, socket, urllib.request
{DEAF["aiohttp"]}
from aiohttp import web
async def main():
    socket.socketpair()
    async def answer(request): return web.json_response(1)
    runner = web.ServerRunner(web.Server(answer))
    await runner.setup()
    await web.TCPSite(runner, "127.0.0.1", 0).start()
    port = runner.addresses[0][1]
    assert await send("POST", f"http://localhost:{{port}}/x", {{}}) == (200, 1)
    await asyncio.to_thread(urllib.request.urlopen, f"http://127.0.0.1:{{port}}/x", b"x")
    await asyncio.open_connection("localhost", port)
asyncio.run(main())
with socket.socket(type=socket.SOCK_DGRAM) as own:
    own.bind(("127.0.0.1", 0)); own.sendto(b"x", own.getsockname()); own.recv(1)
""",
    "waiting for a child's server": """
import socket, subprocess, sys, time
with socket.socket() as free:
    free.bind(("127.0.0.1", 0)); port = free.getsockname()[1]
subprocess.Popen([sys.executable, "-m", "http.server", "-b", "127.0.0.1", str(port)], stdout=subprocess.DEVNULL)
while socket.socket().connect_ex(("127.0.0.1", port)): time.sleep(0.01)
""",
    "multiprocessing": """
import multiprocessing, sys
if __name__ != "__main__": print = len
else:
    for method in multiprocessing.get_all_start_methods():
        context = multiprocessing.get_context(method)
        with context.Pool(1) as pool, context.Manager() as manager:
            assert pool.map(abs, manager.list([-1])) == [1]
""",
}


@pytest.mark.parametrize("work", ORDINARY)
def test_ordinary_work_raises_no_alarm(suite, notes, work):
    done = command(suite, ORDINARY[work] + "print('ok')", trials=2, concurrency=1).cli("run", "--json")
    assert (done.code, rows(notes)) == (SHIP, [("old",)]), done.out
    assert (done.data["live"]["unseen"], done.data["live"]["reads"]) == ([UNSEEN], [])


def test_a_port_that_the_command_has_only_for_datagrams_is_not_its_own(suite, backend):
    before = "import socket; own = socket.socket(type=socket.SOCK_DGRAM); own.bind(('127.0.0.1', PORT))"
    done = command(suite, coping(backend, RAW, before)).cli("run", "--json")
    assert (codes(done)[:1], backend.connections) == (["live_call"], 0)


def test_the_sdks_and_the_tool_server_are_reached(suite, server):
    server.script = lambda request: Say("ok")
    source = f"""
import anthropic, asyncio, json, openai, socket, sys
{DEAF["aiohttp"]}
tools = json.load(sys.stdin)["tools"]["http"]
socket.create_connection(("127.0.0.1", int(tools.split(":")[2].split("/")[0])))
asked = dict(model="m", max_tokens=5, messages=[dict(role="user", content="hi")])
openai.OpenAI().chat.completions.create(**asked)
anthropic.Anthropic().messages.create(**asked)
async def main():
    await send("POST", "{server.env["OPENAI_BASE_URL"]}/chat/completions", asked)
    print((await send("POST", tools + "/pay", {{}}))[1]["result"])
asyncio.run(main())
"""
    command(suite, source, tools="import truebar\n@truebar.tool\ndef pay(): return 'ok'")
    done = suite.cli("run", "--json", env=server.env)
    assert (done.code, len(server.seen), len(suite.trials()[0]["attempt"]["exchanges"])) == (SHIP, 3, 3), done.out


def python_38():
    found = shutil.which("python3.8")
    if not found or subprocess.run([found, "-V"], capture_output=True, check=False).returncode:
        pytest.skip("Python 3.8 is not on PATH")
    return found


CHILD = "import subprocess, sys; subprocess.run([sys.executable, 'program.py'], env={'PYTHONPATH': 'lib'})"
STARTS = {
    "a shell": lambda: ["sh", "-c", f'"{sys.executable}" program.py'],
    "a child with its own variables": lambda: [sys.executable, "-c", CHILD],
    "uv": lambda: [
        shutil.which("uv") or pytest.skip("uv is not on PATH"),
        *("run", "--offline", "--no-project", "--python", sys.executable, "program.py"),
    ],
    "3.8": lambda: [python_38(), "program.py"],
}


@pytest.mark.parametrize("start", STARTS)
def test_however_python_is_started(suite, backend, notes, start):
    put = "one = http.client.HTTPConnection('127.0.0.1', PORT); one.request('PUT', '/a'); one.getresponse()"
    acts = [RAW, f"connect('notes.db'){DELETE}", put]
    source = coping(backend, "\n    ".join(f"with suppress(Exception): {act}" for act in acts))
    command(suite, f"{SQLITE}import http.client\nfrom contextlib import suppress\n{source}", argv=STARTS[start]())
    done = suite.cli("run", "--json")
    assert (len(done.data["live"]["refused"]), backend.connections, rows(notes)) == (3, 0, [("old",)]), done.out


def test_the_commands_own_sitecustomize_still_runs_and_nothing_heavy_is_imported(suite):
    suite.write("site/sitecustomize.py", "WORD = 'ok'")
    source = "import sys\nassert not {'socket', 'json', 'sqlite3'} & set(sys.modules)\n"
    command(suite, source + "print(sys.modules['sitecustomize'].WORD)", argv=[sys._base_executable, "program.py"])
    done = suite.cli("run", env={"PYTHONPATH": os.pathsep.join([str(suite.path / "site"), *sys.path])})
    assert done.code == SHIP, done.text


@pytest.mark.parametrize("line", ["{} -I", "{} -S", "{} -E", "PYTHONPATH=lib {}"])
def test_the_report_says_when_python_did_not_load_the_guard(suite, line):
    suite.write("start.sh", line.format(f'"{sys.executable}"') + " program.py")
    argv = ["sh", "start.sh"] if "=" in line else [sys.executable, line[-2:], "program.py"]
    unseen = command(suite, "print('ok')", argv=argv).cli("run", "--json").data["live"]["unseen"]
    assert (UNSEEN in unseen, "did not load Truebar's guard" in str(unseen)) == (True, True)


def test_a_command_in_another_language_has_no_such_note(suite):
    assert command(suite, "", argv=["echo", "ok"]).cli("run", "--json").data["live"]["unseen"] == [UNSEEN]
