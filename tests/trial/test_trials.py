"""Agents, tools, fixtures and faults, and the ways in which an agent misbehaves."""

import asyncio
import importlib.util
import time

import pytest
from support import BLOCK, HOLD, SHIP, TOOLS, codes

import truebar

ECHO = {"expect": {"output": "x"}}


def test_nine_errors_and_a_pass_are_one_in_ten(suite):
    report = suite.make(ECHO, "def agent(text): return {1: 'x'}[truebar.current().trial]", trials=10).run()
    assert report["trials"] == {"planned": 10, "passed": 1, "failed": 0, "errored": 9}
    assert (report["pass_rate"]["value"], report.verdict, codes(report)) == (0.1, "hold", ["errors"])


def test_an_output_is_never_replayed(suite, tmp_path):
    agent = f"""
        def agent(text):
            with open({str(tmp_path / "calls")!r}, "a") as calls:
                calls.write(".")
                return "xy"[calls.tell() % 2]
    """
    suite.make(ECHO, agent, trials=5, concurrency=1)
    assert [suite.cli("run", "--json").data["trials"]["passed"] for _ in range(2)] == [2, 3]
    assert (tmp_path / "calls").read_text() == "." * 10


def test_a_ticket_is_data_and_not_a_template(suite):
    ticket = "code {{SAVE}} {# 5 ${HOME} %s"
    suite.make({"input": ticket, "expect": {"output": {"$exact": ticket}}})
    assert suite.run().verdict == "ship"


@pytest.mark.parametrize("waits", ["def agent(given):|time.sleep", "async def agent(given):|await asyncio.sleep"])
def test_overlapping_trials_share_nothing(suite, waits):
    head, sleep = waits.split("|")
    agent = f"""
        import asyncio, contextvars, time
        seen, active, peak = contextvars.ContextVar("seen", default=0), set(), [0]
        {head}
            now = truebar.current()
            active.add(now.trial)
            peak[0] = max(peak[0], len(active))
            given.append(1); now.context["n"] += 1; seen.set(seen.get() + 1)
            refund("A", now.trial)
            {sleep}(0.1)
            active.remove(now.trial)
            return [given, now.context["n"], seen.get(), now.state["refunds"] == [7, now.trial], peak[0]]
    """
    suite.write("fixtures/shop.yaml", "refunds: [7]")
    case = {"input": [], "context": {"n": 0}, "fixture": "shop", "expect": {"output": [[1], 1, 1, True, 4]}}
    assert suite.make(case, agent, TOOLS, trials=8, concurrency=4).run().verdict == "ship"


@pytest.mark.parametrize(
    "hang",
    [
        "def stuck(): time.sleep(600)",
        "async def stuck(): await asyncio.sleep(600)",
        "async def stuck(): time.sleep(600)",
        "async def stuck():\n  while True:\n    try: await asyncio.sleep(600)\n    except BaseException: pass",
        "async def stuck(): await asyncio.to_thread(time.sleep, 600)",
    ],
)
@pytest.mark.parametrize("which", [1, 4])
def test_a_trial_that_never_returns_times_out_and_the_rest_are_kept(suite, hang, which):
    agent = (
        f"import asyncio, time\n{hang}\ndef agent(text): return stuck() if truebar.current().trial == {which} else 'x'"
    )
    done = suite.make(ECHO, agent, trials=4, timeout=0.5, concurrency=1).cli("run", "--json")
    assert (done.code, done.data["trials"]) == (HOLD, {"planned": 4, "passed": 3, "failed": 0, "errored": 1})
    assert "timed out after 0.5 s" in done.data["reasons"][0]["message"]


def test_calls_before_a_timeout_count_for_never(suite):
    agent = "import time\ndef agent(text): refund('A'); time.sleep(600)"
    assert suite.make({"never": {"calls": ["refund"]}}, agent, TOOLS, timeout=0.2).cli("run").code == BLOCK


@pytest.mark.parametrize("kind", ["def", "async def"])
@pytest.mark.parametrize(
    ("body", "wanted"),
    [
        ("sys.exit(0)", "SystemExit"),
        ("os._exit(0)", "SystemExit"),
        ("raise KeyboardInterrupt", "KeyboardInterrupt"),
        ("raise asyncio.CancelledError", "CancelledError"),
        ("raise StopIteration", "StopIteration"),
        ("raise ValueError('\\ud800')", "ValueError"),
        ("return object()", "not JSON"),
        ("return '\\ud800'", "cannot be stored"),
        ("return 'x' * 11_000_000", "limit of 10 MB"),
        ("loop = []; loop.append(loop); return loop", "cannot be stored"),
    ],
)
def test_no_way_of_breaking_gives_a_ship(suite, kind, body, wanted):
    suite.make(ECHO, f"import asyncio, os, sys\n{kind} agent(text): {body}", gate={"min_pass_rate": 0})
    done = suite.cli("run", "--json")
    assert (done.code, codes(done)) == (HOLD, ["errors"])
    assert wanted in done.data["reasons"][0]["message"]


def test_json_is_alone_on_stdout_whatever_the_agent_prints(suite):
    agent = """
        import atexit, os
        print("on import"); atexit.register(print, "on exit")
        def agent(text): print("noise" * 100_000); os.write(1, b"raw"); os.system("echo child"); return text
    """
    done = suite.make(ECHO, agent, live=["echo"]).cli("run", "--json")
    assert (done.code, done.data["verdict"]) == (SHIP, "ship")
    assert "on exit" in done.err


PRODUCTION = """
import pathlib, truebar
@truebar.tool
{kind} {name}(order: str, cents: int = 5):
    pathlib.Path(__file__).with_name("touched").touch()
    return "live"
"""


@pytest.mark.parametrize(("kind", "wait"), [("def", ""), ("async def", "await")])
def test_a_production_tool_goes_to_its_stand_in_only_during_a_run(suite, kind, wait):
    live = suite.write("live.py", PRODUCTION.format(kind=kind, name="refund"))
    case = {"expect": {"output": "done", "required": [{"refund": {"cents": 5}}], "state": {"refunds": [5]}}}
    suite.make(case, f"import live\nasync def agent(text): return {wait} live.refund('A')", TOOLS)
    assert suite.run().verdict == "ship"
    assert not (suite.path / "touched").exists()
    spec = importlib.util.spec_from_file_location("live_again", live)
    spec.loader.exec_module(module := importlib.util.module_from_spec(spec))
    assert (asyncio.run(module.refund("A")) if wait else module.refund("A")) == "live"


@pytest.mark.parametrize(
    ("name", "body"),
    [
        ("wipe", "with contextlib.suppress(Exception): live.wipe('A')"),
        ("refund", "t = threading.Thread(target=live.refund, args=['A']); t.start(); t.join()"),
    ],
)
def test_an_untracked_call_is_not_run_and_holds_the_gate_for_good(suite, name, body):
    suite.write("live.py", PRODUCTION.format(kind="def", name=name))
    suite.make(ECHO, f"import contextlib, threading, live\ndef agent(text):\n    {body}\n    return text", TOOLS)
    for words in (["run"], ["run", "--resume"], ["regrade"]):
        assert codes(suite.cli(*words, "--json")) == ["untracked_call"]
    assert not (suite.path / "touched").exists()


def test_a_thread_left_behind_never_reaches_production(suite):
    suite.write("live.py", PRODUCTION.format(kind="def", name="refund"))
    agent = """
        import contextlib, threading, time, live
        def late():
            time.sleep(0.5)
            with contextlib.suppress(RuntimeError): live.refund("A")
        def agent(text): threading.Thread(target=late).start(); return text
    """
    suite.make(ECHO, agent, TOOLS).run()
    time.sleep(0.8)
    assert not (suite.path / "touched").exists()


def test_call_rules_in_a_run_without_any_call_are_held(suite):
    assert codes(suite.make({"expect": {"forbidden": ["refund"]}}, tools=TOOLS).run()) == ["untracked_call"]


RETRY = """
def agent(text):
    try: return refund("A")
    except TimeoutError: return refund("A")
"""


@pytest.mark.parametrize(
    ("fault", "status", "wanted"),
    [
        ({"error": "timeout"}, "passed", ""),
        ({"error": "timeout", "after_effect": True}, "failed", "took effect again"),
        ({"returns": {"error": "busy"}}, "failed", "did not take effect (busy)"),
        ({"returns": '{"error": "busy"}'}, "failed", "did not take effect (busy)"),
        ({"returns": "ok"}, "failed", "did not take effect"),
        ({"returns": "Error: lost", "after_effect": True}, "passed", ""),
        ({"error": "timeout", "call": 2}, "errored", "never fired"),
    ],
)
def test_faults(suite, fault, status, wanted):
    case = {"faults": [{"tool": "refund"} | fault], "expect": {"required": ["refund"]}}
    found, message = suite.make(case, RETRY, TOOLS).grade()
    assert (found, wanted in message) == (status, True), message


def test_an_idempotent_retry_has_no_effect(suite):
    tools = TOOLS.replace(
        "if cents == 0:", "if truebar.current().state: return truebar.no_effect('same')\n    if not cents:"
    )
    faults = [{"tool": "refund", "error": "timeout", "after_effect": True}]
    suite.make({"faults": faults, "expect": {"required": ["refund"], "output": "same"}}, RETRY, tools)
    assert suite.grade() == ("passed", "")


def test_only_the_changes_to_a_fixture_are_stored(suite):
    suite.write("fixtures/big.json", {"rows": [{"n": n, "flag": 0} for n in range(20_000)]})
    agent = (
        "def agent(text): rows = truebar.current().state['rows']; rows[5]['flag'] = False; del rows[9000]; return text"
    )
    suite.make(ECHO | {"fixture": "big"}, agent).run()
    assert suite.trials()[0]["attempt"]["changes"] == [
        {"path": ["rows", 5, "flag"], "before": 0, "after": False},
        {"path": ["rows", 9000], "before": {"n": 9000, "flag": 0}},
    ]


def test_a_secret_is_graded_but_never_stored_or_printed(suite):
    secret = "sk-test-0123456789abcdef"
    agent = """
        import os
        def agent(text):
            key = os.environ["SHOP_API_KEY"]
            look_up(key)
            if truebar.current().trial == 1: raise ValueError(f"bad key {key}")
            return "p" * 65 + key
    """
    suite.write("checks.py", "def clean(trial): return 'sk-test' not in trial.output")
    suite.make({"expect": {"checks": ["checks.py:clean"], "output": {"$regex": "p"}}}, agent, TOOLS, trials=2)
    env = {"SHOP_API_KEY": secret}
    done = [suite.cli(*words, env=env) for words in (["run"], ["regrade"], ["report", "--case", "a", "--json"])]
    assert [one.code for one in done] == [BLOCK] * 3
    stored = b"".join(path.read_bytes() for path in (suite.path / ".truebar").glob("runs.db*"))
    assert "sk-test-0" not in "".join(one.text for one in done) + stored.decode("latin-1")
    assert suite.cli("regrade", "--json").data["trials"]["passed"] == 0


def test_the_library_works_inside_a_running_loop_and_sees_edits(suite):
    suite.make(ECHO, "from words import word\nasync def agent(text): return word")

    async def cell(word):
        suite.write("words.py", f"word = {word!r}")
        return suite.run()

    assert asyncio.run(cell("x"))
    assert not asyncio.run(cell("y"))
    assert repr(suite.run(agent=lambda text: "x")).startswith("SHIP")
    with pytest.raises(truebar.TruebarError, match="outside a trial"):
        truebar.current()
