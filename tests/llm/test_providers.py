"""The model agent and the providers, against a scripted server on loopback."""

import socket
import threading
import time

import pytest
from scripted_models import OK, model_suite
from scripted_server import Refuse, Say
from support import HOLD, SHIP, TOOLS, WRONG_CALL, codes

WIRES = ["chat", "responses", "messages"]
NOW = {"Retry-After": "0"}


@pytest.mark.parametrize("wire", WIRES)
def test_the_tool_loop_in_each_wire_format(suite, server, wire):
    calls = [("look_up", {"order": "A"}), ("refund", {"order": "A", "cents": "995"})]
    server.script = lambda request: Say("ok", model="test-model-0102") if request.tool_results else Say("", calls)
    case = {"context": {"order": "A-17"}, "expect": {"output": "ok", "required": [{"refund": {"cents": 995}}]}}
    report = model_suite(suite, server, case, wire, TOOLS).run()
    first, second = server.seen
    assert (report.verdict, second.tool_results) == ("ship", ['{"order":"A"}', "done"])
    assert all(part in first.text for part in ("{{not a template}}", "A-17", "Pay back."))
    assert "temperature" not in first.body
    assert first.body.get("store") is (False if wire == "responses" else None)
    assert report["versions"]["models"] == ["test-model", "test-model-0102"]
    assert [(usage["input_tokens"], usage["cost"]) for usage in report["usage"]] == [(100, None)] * 2


@pytest.mark.parametrize(
    ("call", "status", "told"),
    [
        (("refund", "{broken"), "errored", "not a JSON object"),
        (("refund", {"order": "A", "cents": 500, "rush": True}), "never", "rush"),
        (("wipe", {}), "passed", "no tool wipe"),
    ],
)
def test_a_call_that_cannot_be_made_is_told_to_the_model_and_still_counts(suite, server, call, status, told):
    server.script = lambda request: "ok" if request.tool_results else Say("", [call])
    model_suite(suite, server, OK | {"never": {"calls": [{"refund": {"cents": 500}}]}}, tools=TOOLS)
    assert suite.grade()[0] == status
    assert told in server.seen[1].tool_results[0]


def test_the_tool_loop_is_bounded(suite, server):
    server.always(Say("", [("look_up", {"order": "A"})]))
    assert "max_steps" in model_suite(suite, server, tools=TOOLS, model={"max_steps": 3}).grade()[1]
    assert len(server.seen) == 3


@pytest.mark.parametrize("wire", WIRES)
def test_a_cut_off_reply_is_an_error_and_its_calls_are_not_run(suite, server, wire):
    server.always(Say("ok", [("refund", {"order": "A"})], cut_off=True))
    assert model_suite(suite, server, wire=wire, tools=TOOLS).grade()[0] == "errored"
    assert "calls" not in suite.trials()[0]["attempt"]


def test_retry_after_is_honoured_and_retries_are_capped(suite, server):
    server.script = lambda request: Refuse(429, headers={"Retry-After": "1"} if len(server.seen) == 1 else NOW)
    status, message = model_suite(suite, server).grade()
    assert (status, len(server.seen), "HTTP 429" in message) == ("errored", 4, True)
    assert server.seen[1].at - server.seen[0].at >= 1


@pytest.mark.parametrize("trouble", [Refuse(529, headers=NOW), Refuse(500, headers=NOW), {"choices": None}])
def test_a_passing_fault_is_retried(suite, server, trouble):
    server.script = lambda request: trouble if len(server.seen) == 1 else "ok"
    assert model_suite(suite, server).run().verdict == "ship"


def test_fewer_calls_go_at_once_under_a_rate_limit(suite, server):
    room = threading.Semaphore(2)

    def two_at_a_time(request):
        if not room.acquire(blocking=False):
            return Refuse(429, headers={"retry-after-ms": "100"})
        time.sleep(0.03)
        room.release()
        return "ok"

    server.script = two_at_a_time
    assert model_suite(suite, server, trials=60, concurrency=16).run().verdict == "ship"
    assert len(server.seen) < 130


@pytest.mark.parametrize(
    ("wire", "refusal", "wanted"),
    [
        ("chat", Refuse(401, "Incorrect API key provided: key-0123456789"), "check SHOP_LOGIN"),
        ("chat", Refuse(429, {"type": "insufficient_quota", "message": "Out"}), "no quota left"),
        ("responses", Refuse(429, {"code": "project_spend_limit_exceeded"}), "no quota left"),
        ("messages", Refuse(429, {"details": {"error_code": "enforced_spend_limit_reached"}}), "no quota left"),
        ("chat", Refuse(404, "no such model"), "check `model`"),
        ("messages", Refuse(429, headers={"Retry-After": "3600"}), "wait of 3600 s"),
    ],
)
def test_a_bad_key_or_a_spent_quota_stops_the_run_at_once(suite, server, wire, refusal, wanted):
    server.always(refusal)
    model_suite(suite, server, wire=wire, model={"api_key_env": "SHOP_LOGIN"}, trials=50, concurrency=1)
    done = suite.cli("run", env={"SHOP_LOGIN": "key-0123456789"})
    assert (done.code, len(server.seen), wanted in done.text) == (HOLD, 1, True)
    assert "key-0123456789" in str(server.seen[0].headers)
    stored = b"".join(path.read_bytes() for path in (suite.path / ".truebar").glob("runs.db*"))
    assert "key-0123456789" not in done.text + stored.decode("latin-1")


def test_a_server_that_is_down_ends_the_run_early(suite, server):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        model = {"base_url": f"http://127.0.0.1:{unused.getsockname()[1]}/v1", "retries": 0}
        report = model_suite(suite, server, model=model, trials=100, concurrency=1).run()
    assert (codes(report), report["trials"]["errored"]) == (["errors", "incomplete"], 8)


def test_a_missing_key_is_named_before_anything_runs(suite, server):
    done = model_suite(suite, server, model={"api_key_env": "NOT_SET_HERE"}).cli("run")
    assert (done.code, "NOT_SET_HERE" in done.err, server.seen) == (WRONG_CALL, True, [])


def test_a_spending_cap_ends_the_run_as_incomplete(suite, server):
    server.always("ok")
    model_suite(suite, server, model={"price": {"input": 2000, "output": 5000}}, trials=10, concurrency=1, max_cost=1)
    report = suite.run()
    assert (codes(report), report["trials"]["passed"], report["cost"]["agent"]) == (["incomplete"], 4, 1)
    assert suite.cli("run", "--resume").code == HOLD
    assert (suite.cli("run", "--resume", "--max-cost", "3").code, len(server.seen)) == (SHIP, 10)


def test_an_unknown_cost_is_not_zero_under_a_cap(suite, server):
    server.always("ok")
    report = model_suite(suite, server, trials=10, concurrency=1, max_cost=1).run()
    assert (len(server.seen), "is unknown" in report["reasons"][0]["message"]) == (1, True)


def test_a_function_agent_reports_its_own_usage(suite):
    agent = """
        def agent(text):
            truebar.current().report_usage("gpt-4o-mini", input_tokens=1_000_000, output_tokens=0)
            truebar.current().report_usage("own", cost=0.5)
            return "ok"
    """
    assert suite.make(OK, agent, trials=2).run()["cost"] == {"agent": pytest.approx(1.3), "judge": None}


def test_a_function_can_be_the_model(suite):
    suite.write("prompt.md", "o")
    suite.make(OK | {"input": "k"}, "def model(messages): return ''.join(turn['content'] for turn in messages)")
    suite.configure(agent={"model": "agent.py:model", "prompt": "prompt.md"})
    assert suite.run().verdict == "ship"
