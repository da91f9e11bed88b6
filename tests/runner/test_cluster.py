"""Real Dask processes on loopback."""

import json
import subprocess
import sys
from contextlib import ExitStack

import pytest
from support import HOLD, SHIP, TOOLS, WRONG_CALL, codes, wait_until

import truebar

SLOW = """
import os, time
from helpers import pause
def agent(n):
    time.sleep(pause)
    refund("A", int(open("cents.txt").read()))
    return {"pid": os.getpid(), "right": (n + truebar.current().trial) % 7 > 0}
"""


@pytest.fixture
def cluster(tmp_path):
    """The scheduler's address and two workers, all started in a folder of their own."""
    (elsewhere := tmp_path / "elsewhere").mkdir()
    with ExitStack() as stack:

        def start(*words):
            command = [sys.executable, "-m", "dask", *words, "--scheduler-file", "cluster.json", "--host", "127.0.0.1"]
            command += ["--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
            process = stack.enter_context(subprocess.Popen(command, cwd=elsewhere, stderr=subprocess.DEVNULL))
            stack.callback(process.kill)
            return process

        start("scheduler", "--port", "0")
        workers = [start("worker", "--no-nanny", "--nthreads", "2") for _ in range(2)]
        file = elsewhere / "cluster.json"
        wait_until(lambda: file.exists() and file.read_text().endswith("}"), 60)
        yield json.loads(file.read_text())["address"], workers


def test_with_a_worker_killed_midway_each_trial_counts_once_and_the_verdict_is_the_local_one(suite, cluster):
    address, workers = cluster
    suite.write("helpers.py", "pause = 0.08")
    suite.write("cents.txt", "995")
    suite.write("fixtures/shop.json", {"refunds": [1]})
    expect = {"output": {"right": True}, "state": {"refunds": [1, 995]}}
    suite.make([{"id": n, "input": n, "fixture": "shop", "expect": expect} for n in range(12)], SLOW, TOOLS, trials=10)
    local = suite.cli("run", "--json").data

    def pids():
        if truebar.report(suite=suite.path).run.id == local["run"]:
            return set()
        return {trial["attempt"]["output"]["pid"] for case in "012345" for trial in suite.trials(case)}

    with suite.start("run", "--cluster", address, "--json") as process:
        wait_until(lambda: pids() == {worker.pid for worker in workers}, 60)
        workers[0].kill()
        assert truebar.report(suite=suite.path)["trials"]["passed"] < local["trials"]["passed"]
        remote = json.loads(process.communicate(timeout=120)[0])
    assert [remote[key] for key in ("verdict", "cases")] == [local[key] for key in ("verdict", "cases")]
    assert [sorted(trial["number"] for trial in suite.trials(case)) for case in remote["cases"]] == [
        list(range(1, 11))
    ] * 12

    suite.write("helpers.py", "import not_on_the_workers")
    held = suite.cli("run", "--cluster", address)
    assert (held.code, "not_on_the_workers" in held.text) == (HOLD, True)


def test_a_trial_that_kills_its_worker_errors_and_its_bystanders_do_not(suite):
    agent = """
        import os, time
        def agent(text):
            time.sleep(0.3)
            return {"kill": lambda: os.kill(os.getpid(), 9), "hang": lambda: time.sleep(600)}.get(text, lambda: "x")()
    """
    suite.make(
        [{"id": n, "input": text, "expect": {"output": "x"}} for n, text in enumerate(["kill", *"aaaaaa", "hang"])],
        agent,
        timeout=2,
    )
    done = suite.cli("run", "--cluster", "local", "--json")
    assert [case["errored"] for case in done.data["cases"].values()] == [1, 0, 0, 0, 0, 0, 0, 1]
    assert codes(done) == ["errors"]


def test_quick_and_resume_work_on_a_cluster(suite):
    suite.make([{"input": n, "expect": {"output": n}} for n in range(30)], trials=5, gate={"min_pass_rate": 0.5})
    quick = suite.cli("run", "--cluster", "local", "--quick", "--json")
    assert (quick.code, quick.data["quick"]["calls"] < 100) == (SHIP, True)
    assert suite.cli("run", "--cluster", "local", "--resume", "--json").data["trials"]["passed"] == 150
    assert suite.cli("run", "--cluster", "not an address").code == WRONG_CALL
