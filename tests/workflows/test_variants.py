"""A run of each variant, each with its own variables and its own identity."""

import os
import signal
import sys

import pytest
from support import BLOCK, COVERED, HOLD, SHIP, WRONG_CALL, released, wait_until

import truebar

CASE = {"expect": {"output": {"$contains": "ok"}}, "never": {"output": {"$contains": "leak"}}}
HELPER = "import os\nREPLY = os.environ.get('REPLY', 'ok')"
AGENT = """
import helper
def agent(text): return helper.REPLY
def careful(text): return "ok, carefully"
"""


def varied(suite, variants, agent=AGENT, **settings):
    suite.write("helper.py", HELPER)
    return suite.make(CASE, agent, variants=variants, **COVERED, **settings)


def replying(**replies):
    return {name: {"env": {"REPLY": reply}} for name, reply in replies.items()}


def run_variants(suite, **options):
    return truebar.run_variants(suite.path, progress=False, **options)


def output_of(suite, run):
    return truebar.transcripts("a", run, suite=suite.path).transcripts[0].attempt.output


def test_a_variable_reaches_a_module_that_the_caller_holds_and_no_other_variant(suite, monkeypatch):
    varied(suite, replying(small="ok, small") | {"own": {}, "careful": {"agent": "agent.py:careful"}})
    monkeypatch.syspath_prepend(suite.path)
    monkeypatch.setitem(sys.modules, "helper", __import__("helper"))
    try:
        result = run_variants(suite)
    finally:
        monkeypatch.undo()
        del sys.modules["helper"]
    assert [output_of(suite, run.name) for run in result.runs] == ["ok, small", "ok", "ok, carefully"]
    assert (result.exit_code, "REPLY" in os.environ, result.notes) == (SHIP, False, [])


def test_a_variable_reaches_a_command_and_a_variant_may_be_one(suite):
    suite.write("say.py", "import os; print(os.environ['REPLY'], os.environ['SIZE'], os.environ['FAST'])")
    env = {"REPLY": "ok", "SIZE": 3, "FAST": True}
    varied(suite, {"shell": {"agent": {"command": [sys.executable, "say.py"]}, "env": env}})
    assert suite.run(variant="shell")
    assert output_of(suite, "shell").strip() == "ok 3 true"


def test_a_variant_is_not_signed_as_the_suites_agent_and_its_failure_is_its_own(suite, monkeypatch):
    others = {"careful": {"agent": "agent.py:careful"}, "unseen": {"env": {"OF_A_LIBRARY": "1"}}}
    released(varied(suite, others | replying(leaky="ok, leak")))
    result = run_variants(suite)
    assert (result.exit_code, [run.verdict for run in result.runs]) == (BLOCK, ["ship", "ship", "block"])
    assert "unseen sets $OF_A_LIBRARY" in result.notes[0]
    for name in others:
        with pytest.raises(truebar.TruebarError, match=f"It is of the variant `{name}`"):
            truebar.sign(name, by="owner", suite=suite.path)
    truebar.sign("leaky", by="owner", reject="It leaks.", suite=suite.path)
    assert truebar.status(suite.path)
    assert suite.run()
    monkeypatch.setenv("REPLY", "ok, leak")  # now it is the suite's agent
    assert suite.run().evaluation.run_context.standing


def test_a_variant_does_not_clear_the_failure_of_the_suites_agent(suite):
    varied(suite, {"careful": {"agent": "agent.py:careful"}}, AGENT.replace("helper.REPLY", "'leak'"))
    suite.run()
    assert suite.run(variant="careful")
    with pytest.raises(truebar.TruebarError, match="Name the run to promote"):
        truebar.baseline(suite=suite.path)
    suite.edit("agent.py", "'leak'", "'ok'")
    assert suite.run().evaluation.plan.clearing == ("a",)


def test_a_variants_run_is_resumed_as_that_variant(suite):
    varied(suite, replying(small="ok //localhost:8001"), trials=2)
    first = run_variants(suite, trials=1)
    assert (first.exit_code, first.best, first.runs[0].ruled_out) == (HOLD, None, "1 trial did not run")
    suite.edit("truebar.yaml", "8001", "8002")
    with pytest.raises(truebar.TruebarError, match=r"the agent has changed: \$REPLY"):
        suite.run(resume=True)
    suite.edit("truebar.yaml", "8002", "8001")
    assert suite.run(resume="small").run.id == first.runs[0].run
    assert {trial["attempt"]["output"] for trial in suite.trials()} == {"ok //localhost:8001"}
    assert run_variants(suite, resume=True).runs[0].run == first.runs[0].run


def test_an_agent_that_overrides_the_variable_is_refused(suite):
    varied(suite, replying(small="ok, small"), "import os; os.environ['REPLY'] = 'ok'" + AGENT)
    with pytest.raises(truebar.TruebarError, match="sets REPLY itself"):
        run_variants(suite)


def test_a_variant_that_kills_its_process_gives_no_verdict(suite):
    varied(suite, replying(small="ok"), "import os, signal\ndef agent(text): signal.raise_signal(signal.SIGKILL)")
    with pytest.raises(truebar.TruebarError, match=r"`small`: its process ended with code -9"):
        run_variants(suite)


def test_a_signal_ends_the_variants_process_and_starts_no_other(suite):
    agent = "import pathlib, time\ndef agent(text): pathlib.Path('../began').touch(); time.sleep(60)"
    varied(suite, replying(one="ok", two="ok"), agent)
    with suite.start("run", "--variants") as process:
        wait_until(suite.path.with_name("began").exists)
        process.send_signal(signal.SIGTERM)
        process.communicate(timeout=30)
    assert (process.returncode, [run.name for run in truebar.runs(suite=suite.path).runs]) == (HOLD, ["one"])


def test_quick_replays_only_for_a_variant_that_asks_the_same_server(suite, server):
    agent = f"""
    import os, httpx
    def agent(text):
        body = {{"model": "m", "messages": [{{"role": "user", "content": text}}]}}
        url = os.environ.get("SERVER", "{server.url}") + "/chat/completions"
        return httpx.post(url, json=body).json()["choices"][0]["message"]["content"]
    """
    server.script = lambda request: "ok"
    varied(suite, {"same": {}, "local": {"env": {"SERVER": server.url}}}, agent).run()
    truebar.baseline(suite=suite.path, progress=False)
    assert run_variants(suite, quick=True)
    assert [truebar.report(name, suite=suite.path).run.replayed for name in ("same", "local")] == [True, False]


def test_the_command_line(suite):
    varied(suite, replying(good="ok", bad="no"))
    done = suite.cli("run", "--variants", "--json", "--html", "page.html", "--markdown", "table.md")
    assert (done.code, done.data["best"], [run["pass_rate"] for run in done.data["runs"]]) == (BLOCK, "good", [1, 0])
    assert "| bad | BLOCK | 0% |" in suite.read("table.md")
    assert "the cost is unknown: good, bad" in suite.read("page.html")
    assert suite.cli("run", "--variants", "--name", "x", "--html", "page.html").code == WRONG_CALL
    assert not (suite.path / "page.html").exists()
    assert suite.cli("compare", "good", "bad", "--html", "page.html", "--json").data["change"] == -1
    assert "good has the best pass rate" in suite.read("page.html")


@pytest.mark.parametrize(
    ("variants", "said"),
    [
        ({"latest": {}}, "already stands for a run"),
        ({"a": {"agent": "gone.py:agent"}}, "there is no file gone.py"),
        ({"a": {"envs": {}}}, "`env`"),
        ({"a": {"env": {"A=B": "c"}}}, "cannot be an environment variable"),
        ({"a": {"agent": {"http": "http://127.0.0.1:1"}, "env": {"MODEL": "b"}}}, "cannot reach an `http` agent"),
    ],
)
def test_a_mistake_is_named_before_any_run(suite, variants, said):
    refusal = varied(suite, variants).refusal()
    assert (refusal.startswith("truebar.yaml:1"), said in refusal) == (True, True), refusal


def test_wrong_calls(suite):
    with pytest.raises(truebar.TruebarError, match="has no variants"):
        run_variants(varied(suite, {}))
    varied(suite, replying(small="ok")).run()
    for options, said in [
        ({"variant": "smal"}, "`small`"),
        ({"variant": "small", "agent": "agent.py:careful"}, "Leave out --agent"),
        ({"variant": "small", "resume": True}, "is not of the variant"),
        ({"variant": "small", "cluster": "tcp://127.0.0.1:1"}, "workers have their own"),
    ]:
        with pytest.raises(truebar.TruebarError, match=said):
            suite.run(**options)


def test_no_run_is_called_best_because_a_rival_stopped_early(suite):
    agent = "import os\ndef agent(n): return 'no' if n % 10 < int(os.environ['SLIPS']) else 'ok'"
    cases = [{"id": n, "input": n, "expect": {"output": "ok"}} for n in range(20)]
    variants = {"good": {"env": {"SLIPS": 0}}, "fair": {"env": {"SLIPS": 3}}}
    suite.make(cases, agent, variants=variants, trials=10, gate={"min_pass_rate": 0.6})
    suite.run(variant="good", quick=True)
    suite.run(variant="fair")
    table = truebar.rank("good", "fair", suite=suite.path, progress=False)
    assert (table.best, table.summary) == (None, "No run is called best: good stopped early, and may be.")
    suite.run(resume="good")
    assert truebar.rank("good", "fair", suite=suite.path, progress=False).best == "good"
