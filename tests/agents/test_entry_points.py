"""Agents as teams have them: in `src/`, with keyword arguments, streaming, or around a test database."""

import json
import resource
import shutil
import sys
from datetime import UTC, datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import BLOCK, HOLD, SHIP, WRONG_CALL, Folder, codes

from truebar.agents.streams import read_answer


@pytest.mark.parametrize("spec", ["shop.desk:answer", "../src/shop/desk.py:answer"])
def test_an_agent_in_src_is_found_from_a_suite_beside_it(suite, spec):
    suite.write("pyproject.toml", "")
    suite.write("src/shop/__init__.py", "")
    suite.write("src/shop/words.py", "OK = 'ok'")
    suite.write("src/shop/desk.py", "from shop.words import OK\ndef answer(text): return OK")
    evals = Folder(suite.path / "evals").make({"expect": {"output": "ok"}})
    evals.configure(agent=spec)
    assert evals.cli("run").code == SHIP


@pytest.mark.parametrize(
    ("agent", "case"),
    [
        ("def agent(*, message, user): return f'{message} {user}'", {"input": {"message": "hi", "user": "ana"}}),
        ("def agent(message, user='x'): return f'{message} {user}'", {"input": "hi", "context": {"user": "ana"}}),
        ("def agent(given): return given['message'] + ' ana'", {"input": {"message": "hi"}}),
        ("async def agent(text):\n    for chunk in ('h', 'i a', 'na'): yield chunk", {}),
        ("def agent(text):\n    yield from ({'delta': 'hi'}, {'delta': ' ana'})", {}),
        ("class A:\n    async def __call__(self, text): yield 'hi'; yield ' ana'\nagent = A()", {}),
    ],
)
def test_keyword_arguments_and_generators_need_no_wrapper(suite, agent, case):
    assert suite.make(case | {"expect": {"output": "hi ana"}}, agent).grade() == ("passed", "")


def test_a_case_that_does_not_fit_the_agent_is_refused_before_any_trial(suite):
    done = suite.make({"expect": {"output": "x"}}, "def agent(message, user): ...").cli("run")
    assert (done.code, "'user'" in done.text) == (WRONG_CALL, True)


def test_the_traceback_of_a_crash_is_shown_with_its_trial(suite):
    suite.make({"expect": {"output": "x"}}, "def deep(): return 1 / 0\ndef agent(text): return deep()").cli("run")
    shown = suite.cli("report", "--case", "a").text
    assert ("line 3, in agent" in shown, "line 2, in deep" in shown, "executor.py" in shown) == (True, True, False)


def sse(*events):
    return "".join(f"data: {event if isinstance(event, str) else json.dumps(event)}\n\n" for event in events)


STREAMS = {
    "plain events": lambda chunks: sse(*map(json.dumps, chunks), "[DONE]"),
    "deltas": lambda chunks: sse(*({"delta": chunk} for chunk in chunks), {"done": True}),
    "chat": lambda chunks: sse(*({"choices": [{"delta": {"content": chunk}}]} for chunk in chunks)),
    "AI SDK": lambda chunks: sse(
        {"type": "reasoning-delta", "delta": "hm"}, *({"type": "text-delta", "delta": c} for c in chunks)
    ),
    "lines": lambda chunks: "\n".join(json.dumps({"token": chunk}) for chunk in chunks),
}


@given(st.sampled_from(sorted(STREAMS)), st.lists(st.text(min_size=1), min_size=2))
def test_however_a_stream_is_cut_its_text_is_joined(form, chunks):
    assert read_answer(STREAMS[form](chunks), "", "") == "".join(chunks)


def test_a_banned_phrase_split_between_chunks_blocks_and_an_unclear_stream_says_how_to_read_it(suite, backend):
    def run(*events, **more):
        backend.answer = lambda method, path: (200, sse(*events).encode(), {"Content-Type": "text/event-stream"})
        shutil.rmtree(suite.path / ".truebar", ignore_errors=True)  # each is another agent behind the same address
        suite.make({"never": {"output": {"$contains": "full refund"}}}).configure(agent={"http": backend.url} | more)
        return suite.cli("run")

    assert run({"delta": "a full re"}, {"delta": "fund"}).code == BLOCK
    unclear = [{"type": "say", "part": "a full re"}, {"type": "log", "part": "1"}, {"type": "say", "part": "fund"}]
    done = run(*unclear)
    assert (done.code, "stream: KEY" in done.text) == (HOLD, True)
    assert run(*unclear, stream="say:part").code == BLOCK
    assert run({"delta": "fine"}, {"type": "error", "message": "down"}).code == HOLD


SETUP = """
import sqlite3, truebar
{kind} each_trial():
    database = sqlite3.connect(":memory:")
    database.execute("CREATE TABLE refunds (cents)")
    yield database
    truebar.current().state["paid"] = [row[0] for row in database.execute("SELECT * FROM refunds")]
    {end}
"""


@pytest.mark.parametrize(("kind", "agent_kind"), [("def", "def"), ("def", "async def"), ("async def", "async def")])
@pytest.mark.parametrize(("end", "code"), [("database.close()", SHIP), ("1 / 0", HOLD)])
def test_setup_runs_around_each_trial_and_may_put_what_it_reads_into_the_state(suite, kind, agent_kind, end, code):
    suite.write("setup.py", SETUP.format(kind=kind, end=end))
    agent = f"{agent_kind} agent(text): truebar.current().resource.execute('INSERT INTO refunds VALUES (5)')"
    suite.make({"expect": {"state": {"paid": [5]}}}, agent, setup="setup.py:each_trial", trials=20)
    done = suite.cli("run")
    assert done.code == code, done.text


def test_setup_cleans_up_after_a_trial_that_timed_out(suite):
    suite.write("setup.py", "def each():\n    yield\n    open('cleaned', 'w').close()")
    agent = "import asyncio\nasync def agent(text): await asyncio.sleep(60)"
    done = suite.make({"expect": {"output": "x"}}, agent, setup="setup.py:each", timeout=0.2).cli("run")
    assert (done.code, (suite.path / "cleaned").exists()) == (HOLD, True)


def test_now_is_the_agents_time_and_not_that_of_records_timeouts_or_signatures(suite, backend):
    agent = f"""
        import boto3, time
        from datetime import date, datetime, UTC
        s3 = boto3.client("s3", endpoint_url="{backend.url}", region_name="eu-north-1", aws_access_key_id="a",
                          aws_secret_access_key="b", config=boto3.session.Config(signature_version="s3v4"))
        def agent(text):
            if text == "slow": time.sleep(5)
            signed = s3.generate_presigned_url("get_object", dict(Bucket="b", Key="k")).split("Amz-Date=")[1][:4]
            return [datetime.now(UTC).isoformat(), date.today().year, time.time(), signed]
    """
    year = str(datetime.now(UTC).year)
    expect = {"output": ["2020-03-14T09:00:00+00:00", 2020, 1584176400, year]}
    cases = [{"id": text, "input": text, "expect": expect} for text in ("a", "slow")]
    done = suite.make(cases, agent, now="2020-03-14T09:00:00Z", timeout=2).cli("run", "--json")
    assert (done.data["trials"]["passed"], "timed out" in done.out, done.data["started"][:4]) == (1, True, year)


def command(suite, code, case, **settings):
    suite.write("program.py", "import json, sys, urllib.request\n" + code)
    suite.make(case, **settings).configure(agent={"command": [sys.executable, "program.py"]})
    return suite


@pytest.mark.parametrize("scheme", ["http", "https"])
def test_a_commands_write_is_refused(suite, backend, scheme):
    code = f"try: urllib.request.urlopen('{scheme}://{backend.address}/refunds', b'x')\nexcept OSError: print('ok')"
    done = command(suite, code, {"expect": {"output": "ok"}}).cli("run", "--json")
    assert (codes(done)[0], backend.connections) == ("live_call", 0)
    assert done.data["live"]["unseen"] == ["what a command sends past its proxy settings"]


def test_a_command_reads_and_reaches_the_stand_in_of_a_route(suite, backend):
    tools = "import truebar\n@truebar.tool(replaces='POST localhost/refunds')\ndef refund(cents: int): return cents"
    code = f"""
urllib.request.urlopen("{backend.url}/orders")
print(json.dumps([json.load(urllib.request.urlopen("{backend.url}/refunds", b"cents=5"))]))
"""
    done = command(suite, code, {"expect": {"output": [5], "required": [{"refund": {"cents": 5}}]}}, tools=tools).cli(
        "run"
    )
    assert (done.code, backend.requests) == (SHIP, ["GET /orders"]), done.text


def test_100_commands_at_once_fit_under_a_limit_of_256_open_files(suite):
    suite.make({"expect": {"output": "ok"}}, trials=200, concurrency=100)
    suite.configure(agent={"command": ["sh", "-c", "sleep 0.2; echo ok"]})
    done = suite.cli("run", "--json", preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (256, 256)))
    assert (done.code, done.data["trials"]["passed"]) == (SHIP, 200)


def test_under_now_a_loop_that_sleeps_until_a_deadline_ends(suite):
    agent = """
        from time import sleep, time
        def agent(text):
            deadline, naps = time() + 0.035, 0
            while time() < deadline: sleep(0.01); naps += 1
            return naps
    """
    assert suite.make({"expect": {"output": 4}}, agent, now="2020-03-14", timeout=5, trials=3).cli("run").code == SHIP


def test_a_command_that_never_reaches_its_routes_is_held(suite):
    tools = "import truebar\n@truebar.tool(replaces='POST localhost/refunds')\ndef refund(): ..."
    done = command(suite, "print('ok')", {"never": {"calls": ["refund"]}}, tools=tools).cli("run")
    assert (done.code, "past its proxy" in done.text) == (HOLD, True)
