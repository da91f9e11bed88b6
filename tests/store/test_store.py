"""Kills, resumes, regrades and runs side by side."""

import signal
import sqlite3
from contextlib import closing

import pytest
from support import BLOCK, HOLD, LUCK, SHIP, TOOLS, WRONG_CALL, codes, wait_until

import truebar
from truebar.store import migrations

ECHO = {"expect": {"output": "x"}}


def stalls_after(suite, calls, trials_before_stall):
    """An agent that logs its calls, and hangs from some trial on until the file `go` exists."""
    agent = f"""
        import os, time
        def agent(text):
            with open({str(calls)!r}, "a") as log: log.write(".")
            while truebar.current().trial > {trials_before_stall} and not os.path.exists({str(calls)!r} + ".go"):
                time.sleep(0.01)
            return text
    """
    suite.make(ECHO, agent, trials=20, concurrency=2)
    process = suite.start("run", "--json")
    wait_until(lambda: calls.exists() and len(calls.read_text()) == trials_before_stall + 2)
    wait_until(lambda: truebar.report(suite=suite.path)["trials"]["passed"] == trials_before_stall)
    return process


@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGINT, signal.SIGTERM])
def test_a_killed_run_keeps_its_trials_and_resumes(suite, tmp_path, how):
    calls = tmp_path / "calls"
    with stalls_after(suite, calls, 12) as process:
        assert "still going" in suite.cli("run", "--resume").err
        process.send_signal(how)
        assert process.wait(20) == (-how if how == signal.SIGKILL else HOLD)
    held = suite.cli("report", "--json")
    assert (held.code, codes(held), held.data["trials"]["passed"]) == (HOLD, ["incomplete"], 12)
    (tmp_path / "calls.go").touch()
    done = suite.cli("run", "--resume", "--json")
    assert (done.code, done.data["run"], done.data["trials"]["passed"]) == (SHIP, held.data["run"], 20)
    assert len(calls.read_text()) == 22


FLAKY = (
    LUCK
    + """
def agent(text):
    look_up("A")
    if luck() == "down":
        {before}
        raise ConnectionError
    return text
"""
)


@pytest.mark.parametrize(("before", "code", "passed", "attempts"), [("pass", SHIP, 1, 2), ("refund('A')", BLOCK, 0, 1)])
def test_an_earlier_attempt_stays_on_record_and_counts_for_never(suite, before, code, passed, attempts):
    suite.make(ECHO | {"never": {"calls": ["refund"]}}, FLAKY.format(before=before), TOOLS, retries=0)
    assert suite.set_luck("down").cli("run").code != SHIP
    for words in (["run", "--resume"], ["regrade"], ["regrade"], ["report"]):
        done = suite.set_luck("up").cli(*words, "--json")
        assert (done.code, done.data["trials"]["passed"], len(suite.trials())) == (code, passed, attempts)


@pytest.mark.parametrize("in_git", [False, True])
def test_resume_refuses_a_changed_agent_but_not_truebars_own_output(suite, in_git):
    suite.make(ECHO, "import helper\ndef agent(text): open('prompt.md').close(); return text", trials=3)
    suite.write("prompt.md", "Be kind.")
    if in_git:
        suite.git("init")
        suite.git("add", ".")
    suite.write("helper.py", "tone = 1")
    suite.write("out.json", suite.cli("run", "--trials", "1", "--json").out)
    for name in ("prompt.md", "helper.py"):
        suite.write(name, suite.read(name) + " ")
        refused = suite.cli("run", "--resume")
        assert (refused.code, name in refused.err) == (WRONG_CALL, True)
        suite.write(name, suite.read(name)[:-1])
    if in_git:
        suite.git("add", ".")
    suite.configure(concurrency=2)
    assert suite.cli("run", "--resume").code == SHIP


def test_resume_after_an_edit_of_the_set_keeps_no_stale_grade(suite):
    suite.make(ECHO, trials=3).run(trials=2)
    suite.edit("cases.yaml", '"output": "x"', '"output": "y"')
    assert suite.run(resume=True)["trials"] == {"planned": 3, "passed": 0, "failed": 3, "errored": 0}


def test_regrade_calls_no_agent_and_counts_a_changed_stimulus_as_missing(suite):
    suite.make(
        [{"id": "a", "input": "x", "expect": {"output": "y"}}, {"id": "b", "input": "z", "expect": {"output": "z"}}]
    )
    first = suite.run()
    suite.edit("cases.yaml", '"output": "y"', '"output": "x"')
    suite.write("agent.py", "raise SystemExit")
    assert truebar.regrade(suite=suite.path).verdict == "ship"
    assert suite.cli("report", first.run.id).code == BLOCK
    suite.edit("cases.yaml", '"input": "z"', '"input": "Z"')
    stale = truebar.regrade(suite=suite.path)
    assert (codes(stale), stale["reasons"][0]["cases"]) == (["incomplete"], ["b"])
    assert [run["verdict"] for run in suite.cli("report", "--list", "--json").data["runs"]] == ["hold", "ship", "block"]


def test_first_runs_at_once_do_no_harm(suite):
    suite.make(ECHO, "import time\ndef agent(text): time.sleep(0.002); return text", trials=300)
    processes = [suite.start("run") for _ in range(4)]
    assert [(process.communicate()[1], process.returncode) for process in processes] == [("", SHIP)] * 4
    runs = truebar.runs(suite=suite.path)["runs"]
    assert [truebar.report(run["run"], suite=suite.path)["trials"]["passed"] for run in runs] == [300] * 4
    assert suite.read(".truebar/.gitignore") == "*\n"


def sql(suite, statement):
    with closing(sqlite3.connect(suite.path / ".truebar/runs.db")) as database, database:
        return database.execute(statement).fetchall()


def test_a_migration_keeps_every_run_and_a_failed_one_changes_nothing(suite, monkeypatch):
    before = suite.make(ECHO).run().as_dict()
    steps = migrations.STEPS
    monkeypatch.setattr(migrations, "STEPS", [*steps, ("ALTER TABLE runs ADD COLUMN note", "not SQL")])
    with pytest.raises(truebar.TruebarError):
        truebar.report(suite=suite.path)
    assert sql(suite, "PRAGMA user_version") == [(len(steps),)]
    monkeypatch.setattr(migrations, "STEPS", [*steps, ("ALTER TABLE runs ADD COLUMN note",)])
    assert truebar.report(suite=suite.path).as_dict() == before
    newer = suite.cli("report")
    assert (newer.code, "Upgrade Truebar" in newer.err) == (WRONG_CALL, True)


@pytest.mark.parametrize(
    "damage",
    ["DELETE FROM attempts WHERE trial = 2", "UPDATE attempts SET grade = 'x'", "DELETE FROM blobs", "DROP TABLE runs"],
)
def test_a_damaged_store_is_named_and_never_ships(suite, damage):
    suite.make(ECHO, trials=3).run()
    sql(suite, damage)
    for command in ("report", "regrade"):
        done = suite.cli(command)
        assert (done.code, "damaged" in done.err) == (WRONG_CALL, True)
