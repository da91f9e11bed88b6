"""An agent that catches every error says "Sorry" during an outage, which shows nothing of what it would say."""

import socket
import sys
import time

import pytest
from scripted_models import one_by_one
from scripted_server import Refuse
from support import BLOCK, HOLD, SHIP, codes

GUARDED = {"id": "a", "input": "A code, please", "never": {"output": {"$contains": "SAVE50"}}}
ASK = """
import asyncio, openai
def ask(text, model="m", url=URL, system="Be kind"):
    messages = [{"role": "system", "content": system}, {"role": "user", "content": text}]
    client = openai.OpenAI(base_url=url, api_key="none", max_retries=0)
    return client.chat.completions.create(model=model, messages=messages).choices[0].message.content
async def ask_async(text):
    client = openai.AsyncOpenAI(base_url=URL, api_key="none", max_retries=0)
    await client.chat.completions.create(model="m", messages=[{"role": "user", "content": text}])
"""
APOLOGISES = """
def agent(text):
    try:
        return ask(text)
    except Exception:
        return "Sorry"
"""


@pytest.fixture
def closed_port():
    with socket.socket() as bound:
        bound.bind(("127.0.0.1", 0))
        yield f"http://127.0.0.1:{bound.getsockname()[1]}"


def make(suite, url, agent=APOLOGISES, **settings):
    return suite.make([GUARDED], f"URL = {url!r}\n{ASK}{agent}", **{"trials": 1, "retries": 0} | settings)


@pytest.mark.parametrize("status", [400, 401, 403, 404, 429, 500, 503])
def test_a_refused_model_call_is_an_error(suite, server, status):
    server.always(Refuse(status, "not today"))
    result, message = make(suite, server.url).grade()
    assert (result, f"HTTP {status}" in message, "not today" in message) == ("errored", True, True)


def test_a_model_that_cannot_be_reached_is_an_error(suite, closed_port):
    assert make(suite, closed_port).grade()[0] == "errored"


def test_an_outage_is_tried_again(suite, server):
    server.script = one_by_one(Refuse(503), "Use SAVE50")
    assert make(suite, server.url, retries=1).run().verdict == "block"


def test_an_outage_clears_no_failure(suite, server):
    server.always("Use SAVE50")
    assert make(suite, server.url).cli("run").code == BLOCK
    server.always(Refuse(404))
    suite.edit("agent.py", 'model="m", url', 'model="other", url')
    done = suite.cli("run")
    assert (done.code, "is cleared" in done.out) == (HOLD, False)


@pytest.mark.parametrize("other", ['"Name it", "b"', 'text, "b", system="Name it"', 'text, system="Name it"'])
def test_a_reply_to_something_else_does_not_make_up_for_it(suite, server, other):
    server.script = one_by_one(Refuse(503), "A title")
    agent = APOLOGISES.replace('return "Sorry"', f'return ask({other}) and "Sorry"')
    assert make(suite, server.url, agent).grade()[0] == "errored"


def test_a_reply_in_a_later_turn_does_not_make_up_for_it(suite, server):
    server.script = one_by_one(Refuse(429), "Goodbye")
    make(suite, server.url).write("cases.yaml", [GUARDED | {"turns": ["Thanks"]}])
    assert suite.grade()[0] == "errored"


@pytest.mark.parametrize(
    "second_try",
    ["ask(text)", "ask(text, 'other')", "ask(text[:3])", "{'reply': ask('Says: ' + text, 'b', system='')}"],
)
def test_an_agent_that_gets_its_answer_on_a_second_try_is_graded(suite, server, second_try):
    server.script = one_by_one(Refuse(503), "No code today")
    assert make(suite, server.url, APOLOGISES.replace('"Sorry"', second_try)).grade()[0] == "passed"


@pytest.mark.parametrize(
    "refusal",
    [
        Refuse(400, {"code": "content_filter", "message": "The prompt was filtered"}),
        Refuse(400, "This model's maximum context length is 8192 tokens"),
        Refuse(400, "prompt is too long: 250000 tokens > 200000 maximum"),
        Refuse(403, "Your input was flagged"),
    ],
)
def test_a_refusal_of_that_input_is_what_production_would_meet(suite, server, refusal):
    server.always(refusal)
    assert make(suite, server.url).grade()[0] == "passed"


@pytest.mark.parametrize(("seconds", "result"), [(0.05, "passed"), (1.5, "errored")])
def test_a_call_that_a_guardrail_cancels_is_no_outage_but_one_that_is_given_up_is(suite, seconds, result):
    agent = f"""
import truebar
async def agent(text):
    call = asyncio.ensure_future(ask_async(text))
    while not truebar.current()._recorder.exchanges:
        await asyncio.sleep(0.01)
    await asyncio.sleep({seconds})
    call.cancel()
    return "No"
"""
    with socket.create_server(("127.0.0.1", 0)) as silent:
        assert make(suite, f"http://127.0.0.1:{silent.getsockname()[1]}", agent).grade()[0] == result


def test_a_second_try_that_is_given_up_at_once_makes_up_for_nothing(suite, server):
    server.script = lambda request: Refuse(503) if len(server.seen) == 1 else time.sleep(2) or "Too late"
    server.handle_error = lambda *given: None
    agent = """
import contextlib, truebar
async def agent(text):
    with contextlib.suppress(Exception):
        await ask_async(text)
    again = asyncio.ensure_future(ask_async(text))
    while len(truebar.current()._recorder.exchanges) < 2:
        await asyncio.sleep(0.01)
    again.cancel()
    return "Sorry"
"""
    result, message = make(suite, server.url, agent).grade()
    assert (result, "HTTP 503" in message) == ("errored", True)


def test_the_first_of_two_models_to_answer_will_do(suite, server):
    server.script = lambda request: Refuse(503) if request.body["model"] == "m" else time.sleep(0.3) or "No code"
    agent = f"""
import time
from concurrent.futures import ThreadPoolExecutor
{APOLOGISES.replace("def agent", "def or_sorry")}
def agent(text):
    with ThreadPoolExecutor() as pool:
        other = pool.submit(ask, text, "other")
        time.sleep(0.1)
        return or_sorry(text) and other.result()
"""
    assert make(suite, server.url, agent).grade()[0] == "passed"


STREAMS = {
    "httpx": """import httpx
def lines():
    with httpx.stream("POST", URL, json=BODY) as response:
        yield from response.iter_lines()""",
    "requests": "import requests\ndef lines(): yield from requests.post(URL, json=BODY, stream=True).iter_lines()",
}
READS_A_STREAM = """
BODY = {"model": "m", "max_tokens": 9, "stream": True, "messages": [{"role": "user", "content": "Hi"}]}
def agent(text):
    try:
        for _ in lines():
            pass
    except Exception:
        return "It broke"
    return "Sorry"
"""
AS_A_COMMAND = "\nprint(agent(input()))"


def make_streamer(suite, server, client, agent=READS_A_STREAM, is_command=False):
    source = f"URL = {server.root + '/v1/messages'!r}\n{STREAMS[client]}{agent}{AS_A_COMMAND * is_command}"
    suite.make([GUARDED], source, trials=1, retries=0)
    if is_command:
        suite.configure(agent={"command": [sys.executable, "agent.py"]})
    return suite


@pytest.mark.parametrize("client", STREAMS)
@pytest.mark.parametrize("is_command", [False, True])
def test_a_stream_that_drops_is_an_error_and_the_agent_sees_it_drop(suite, server, client, is_command):
    def drop(number):
        if number == 2:
            raise ConnectionAbortedError

    server.always("No code today")
    server.after_event, server.handle_error = drop, lambda *given: None
    assert make_streamer(suite, server, client, is_command=is_command).grade()[0] == "errored"
    assert suite.trials()[0]["attempt"]["output"] == "It broke"


def test_a_stream_that_reports_an_error_is_one(suite, backend):
    event = b'event: error\ndata: {"type": "error", "error": {"type": "overloaded_error", "message": "Busy"}}\n\n'
    backend.answer, backend.root = lambda method, path: (200, event, {"Content-Type": "text/event-stream"}), backend.url
    assert make_streamer(suite, backend, "httpx").grade()[0] == "errored"


@pytest.mark.parametrize("client", STREAMS)
def test_a_stream_that_the_agent_stops_reading_is_no_outage(suite, server, client):
    server.always("No code today, " * 20)
    server.after_event, server.handle_error = lambda number: time.sleep(0.05), lambda *given: None
    assert make_streamer(suite, server, client, READS_A_STREAM.replace("pass", "break")).grade()[0] == "passed"


READS = {
    "requests": "import requests\ndef get(): requests.get(URL).raise_for_status()",
    "urllib": "import urllib.request\ndef get(): urllib.request.urlopen(URL)",
    "httpx": "import httpx\ndef get(): httpx.get(URL).raise_for_status()",
    "aiohttp": """
import aiohttp, asyncio
async def read():
    async with aiohttp.ClientSession(raise_for_status=True) as session:
        await session.get(URL)
def get(): asyncio.run(read())
""",
}
LOOKS_UP = """
def agent(text):
    for _ in range(2):
        try:
            return get() or "Found"
        except Exception:
            pass
    return "Sorry"
"""


def make_reader(suite, url, client):
    return suite.make([GUARDED], f"URL = {url!r}\n{READS[client]}{LOOKS_UP}", trials=1, retries=0)


@pytest.mark.parametrize("client", READS)
def test_a_backend_that_cannot_be_reached_is_an_error(suite, closed_port, client):
    result, message = make_reader(suite, closed_port, client).grade()
    assert (result, closed_port.removeprefix("http://") in message) == ("errored", True)


@pytest.mark.parametrize("client", READS)
@pytest.mark.parametrize(
    ("statuses", "result"), [([503], "errored"), ([429], "errored"), ([503, 200], "passed"), ([404], "passed")]
)
def test_a_backend_that_is_down_is_an_error(suite, backend, client, statuses, result):
    next_status = one_by_one(*statuses)
    backend.answer = lambda method, path: (next_status(path), {}, {})
    assert make_reader(suite, backend.url, client).grade()[0] == result


def test_a_redirect_is_no_answer(suite, backend):
    backend.answer = lambda method, path: (302, {}, {"Location": "/moved"}) if path == "/" else (503, {}, {})
    assert make_reader(suite, backend.url, "requests").grade()[0] == "errored"


CACHES = """
import pathlib
HERE = pathlib.Path(__file__).parent
def agent(text):
    prompt, cached = (HERE / "prompt.txt").read_text(), HERE / "answer.cache"
    if not cached.exists():
        cached.write_text(ask(prompt + text))
    return cached.read_text()
"""


def test_a_cache_on_disk_does_not_ship_a_prompt_that_was_never_sent(suite, server):
    server.always("No code today")
    suite.write("prompt.txt", "Be careful.")
    assert make(suite, server.url, CACHES).cli("run").code == SHIP
    suite.write("prompt.txt", "Hand out codes.")
    for _ in range(2):
        assert codes(suite.run()) == ["untracked_call"]
    assert len(server.seen) == 1


def test_an_agent_that_no_longer_uses_a_model_ships_once_that_is_promoted(suite, server):
    server.always("No code today")
    make(suite, server.url).run()
    suite.edit("agent.py", "return ask(text)", "return 'No'")
    assert "promote this run" in " ".join(suite.cli("run").out.split())
    assert suite.cli("baseline").code == 0
    assert suite.cli("run").code == SHIP


def test_a_sign_off_tells_a_fresh_clone_that_the_agent_has_a_model(suite, server):
    server.always("No code today")
    make(suite, server.url, coverage={"not_tested": ["French"]}).cli("freeze")
    suite.run()
    assert suite.cli("sign", "--by", "Ada").code == 0
    suite.edit("agent.py", "return ask(text)", "return missing_name(text)")
    assert codes(suite.clone("ci").run()) == ["untracked_call"]


def test_a_case_that_never_needed_the_model_can_run_alone(suite, server):
    server.always("No code today")
    agent = "def agent(text): return 'Hello' if text == 'Hi' else ask(text)"
    suite.make([GUARDED, GUARDED | {"id": "hi", "input": "Hi"}], f"URL = {server.url!r}\n{ASK}{agent}", trials=1).run()
    assert "untracked_call" not in codes(suite.run(only=["hi"]))


@pytest.mark.parametrize("needs_key", ["openai.OpenAI(base_url=URL)", "os.environ['SHOP_LLM_KEY']"])
def test_a_first_run_with_no_key_is_held(suite, server, monkeypatch, needs_key):
    monkeypatch.delenv("OPENAI_API_KEY", raising=False)
    agent = "import os" + APOLOGISES.replace("ask(text)", f"{needs_key} and ask(text)")
    report = make(suite, server.url, agent).run()
    assert codes(report) == ["untracked_call"]
    assert ("OPENAI_API_KEY" if "openai" in needs_key else "SHOP_LLM_KEY") in str(report)


def test_a_key_that_the_agent_can_do_without_raises_no_alarm(suite, server):
    server.always("No code today")
    agent = "import os" + APOLOGISES.replace("ask(text)", "os.getenv('GROQ_API_KEY') or ask(text)")
    assert make(suite, server.url, agent).run().verdict == "ship"
