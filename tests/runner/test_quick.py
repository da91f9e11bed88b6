import json
import re

import pytest
from support import SHIP, WRONG_CALL, codes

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


def with_new_cases(sixty, how_many):
    sixty.run()
    truebar.baseline(suite=sixty.path)
    new = [
        {"id": n, "input": n, "tags": {"part": n % 4}, "expect": {"output": "right"}} for n in range(60, 60 + how_many)
    ]
    sixty.write("cases.yaml", json.loads(sixty.read("cases.yaml")) + new)


@pytest.mark.parametrize("how_many", [1, 4, 200])
def test_only_the_cases_that_the_baseline_lacks_need_every_trial(sixty, how_many):
    with_new_cases(sixty, how_many)
    report = sixty.run(quick=True)
    passed = [report["cases"][str(n)]["passed"] for n in range(60 + how_many)]
    assert (report.verdict, passed[60:]) == ("ship", [10] * how_many)
    assert sum(passed[:60]) < 0.6 * 600


@pytest.mark.parametrize(("broken", "reason"), [({30}, "worse_than_baseline"), (range(60, 90), "floor")])
def test_a_new_case_hides_no_drop(sixty, broken, reason):
    with_new_cases(sixty, 30)
    report = sixty.run(agent=lambda n: "wrong" if n in broken else "right", quick=True)
    assert (codes(report), report["quick"]["calls"] < 600) == ([reason], True)


def test_an_early_block_gives_the_figures_of_the_trials_in_hand(sixty):
    sixty.configure(gate={"min_pass_rate": 0.2})
    sixty.edit("agent.py", 'return "right"', 'return "right" if (n + now.trial) % 5 else "wrong"')
    sixty.run()
    truebar.baseline(suite=sixty.path)
    report = sixty.run(agent=lambda n: "right" if (n + truebar.current().trial) % 2 else "wrong", quick=True)
    (reason,) = report["reasons"]
    after = re.search(r"on the trials so far, the pass rate fell from 80% to ([\d.]+)% \(chance", reason["message"])
    assert float(after[1]) == pytest.approx(report["pass_rate"]["value"] * 100, abs=0.05)
    assert report["quick"]["calls"] < 200
