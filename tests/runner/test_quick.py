import pytest
from quick_simulation import pool_of, simulate
from support import SHIP, WRONG_CALL, codes, shared

import truebar

AGENT = """
import asyncio
async def agent(n):
    now = truebar.current()
    now.report_usage("own", cost=0.01)
    await asyncio.sleep(0)
    return "right"
"""


@pytest.fixture
def sixty(suite):
    cases = [{"id": n, "input": n, "tags": {"part": n % 3}, "expect": {"output": "right"}} for n in range(60)]
    for case in cases[:5]:
        case["never"] = {"output": "banned"}
    return suite.make(cases, AGENT, trials=10, gate={"min_pass_rate": 0.8})


@pytest.mark.parametrize("with_baseline", [False, True])
def test_a_quick_ship_runs_every_critical_trial_and_can_be_finished(sixty, with_baseline):
    if with_baseline:
        sixty.run()
        truebar.baseline(suite=sixty.path)
    done = sixty.cli("run", "--quick", "--json")
    data, quick = done.data, done.data["quick"]
    assert (done.code, data["p10"], data["trials"]["planned"]) == (SHIP, None, 600)
    assert quick["calls"] == data["trials"]["passed"] < 450
    assert quick["money_saved"] == pytest.approx(quick["calls_saved"] / 100)
    assert [case["passed"] for case in data["cases"].values()][:5] == [10] * 5
    assert "x fewer" in sixty.cli("report").text
    assert codes(truebar.regrade(suite=sixty.path)) == ["incomplete"]
    finished = sixty.run(resume=data["run"])
    assert (finished.verdict, finished["trials"]["passed"], finished["quick"]) == ("ship", 600, None)


@pytest.mark.parametrize(
    ("agent", "reason"),
    [
        (lambda n: "banned" if (n, truebar.current().trial) == (2, 10) else "right", "never_ship"),
        (lambda n: "wrong" if n == 30 else "right", "worse_than_baseline"),
        (lambda n: "wrong" if n % 2 else "right", "floor"),
        (lambda n: 1 / 0 if n == 3 else "right", "errors"),
        (lambda n: 1 / 0 if n == 30 else "right", "errors"),
    ],
)
def test_quick_finds_what_the_full_run_finds(sixty, agent, reason):
    sixty.run()
    truebar.baseline(suite=sixty.path)
    quick, full = sixty.run(agent=agent, quick=True), sixty.run(agent=agent)
    assert (quick.verdict, codes(full)[0]) == (full.verdict, reason)
    assert set(codes(quick)) <= set(codes(full))
    assert reason == "errors" or quick["quick"]["calls"] < 300


@pytest.mark.parametrize(("gate", "why"), [({}, "100%"), ({"min_pass_rate": 0.5, "min_p10": 0.5}, "min_p10")])
def test_it_says_why_nothing_could_be_saved(sixty, gate, why):
    sixty.configure(gate=gate)
    quick = sixty.run(quick=True)["quick"]
    assert (quick["calls"], why in quick["why_none_saved"]) == (600, True)


def test_a_quick_run_that_is_cut_short_forecasts_nothing(sixty):
    assert codes(sixty.run(quick=True, max_cost=0.3)) == ["incomplete"]
    assert sixty.cli("run", "--quick", "--trials", "2").code == WRONG_CALL


def test_the_typical_set_in_simulation():
    found = simulate(releases=400)
    assert max(found["none"]["full"], found["none"]["quick"]) <= 0.05
    assert min(found["worse by 3"]["full"], found["worse by 3"]["quick"]) >= 0.9
    assert found["the mix"]["same"] >= 0.99
    assert found["the mix"]["calls"] <= 1200 / 2.5
    assert found["one slice loses 20%"]["quick"] >= 0.85 * found["one slice loses 20%"]["full"]


@pytest.mark.parametrize("name", ["gpt-4-0613", "gpt-4-0613+cot"])
def test_real_per_task_rates_in_simulation(name):
    found = simulate(pool_of(shared(f"data/cruxeval/{name}_temp0.8_output.json.gz")), releases=400)
    assert found["none"]["full"] <= 0.05
    assert found["the mix"]["same"] >= 0.99
    assert found["the mix"]["calls"] <= 1200 / 2.5
