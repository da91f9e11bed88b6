import pytest
from support import BLOCK, HOLD, SHIP, WRONG_CALL, codes

# The input is the case's script: one letter a trial, to pass, fail, error or do what must never ship.
SCRIPTED = """
def agent(script):
    return {"p": "right", "f": "wrong", "n": "banned"}[script[truebar.current().trial - 1]]
"""


def scripted(suite, *scripts, **settings):
    cases = [{"input": script} if isinstance(script, str) else script for script in scripts]
    cases = [{"id": f"c{n}", "expect": {"output": "right"}} | case for n, case in enumerate(cases)]
    return suite.make(cases, SCRIPTED, trials=len(cases[0]["input"]), **settings)


CRITICAL = {"never": {"output": "banned"}}
EDGE = {"tags": {"kind": ["edge", "rare"]}}


@pytest.mark.parametrize(
    ("scripts", "gate", "verdict", "reasons"),
    [
        (["pppp"], {}, "ship", []),
        (["pppf"], {}, "block", ["floor"]),
        (["p" * 17 + "fff"], {"min_pass_rate": 0.85}, "ship", []),
        (["pppe"], {"min_pass_rate": 0.75}, "ship", []),
        (["ppfe"], {"min_pass_rate": 0.75}, "hold", ["errors"]),
        (["pffe"], {"min_pass_rate": 0.75}, "block", ["floor"]),
        ([{"input": "pppe"} | CRITICAL], {"min_pass_rate": 0.5}, "hold", ["errors"]),
        ([{"input": "ppne"} | CRITICAL], {"min_pass_rate": 0.5}, "block", ["never_ship", "errors"]),
        ([{"input": "pppf", "never": "fail"}], {"min_pass_rate": 0.5}, "block", ["never_ship"]),
        (["pp", {"input": "pf"} | EDGE], {"min_pass_rate": 0.5, "slices": {"kind=Rare": 0.6}}, "block", ["floor"]),
        (["pp", {"input": "pf", "min_pass_rate": 1}], {"min_pass_rate": 0.5}, "block", ["floor"]),
        (["p" * 9 + "f"] * 2, {"min_pass_rate": 0.5, "min_p10": 0.5}, "block", ["floor"]),
        (["p" * 9 + "f", "f" + "p" * 9], {"min_pass_rate": 0.5, "min_p10": 0.5}, "ship", []),
        (["p" * 9 + "f", "p" * 9 + "e"], {"min_pass_rate": 0.5, "min_p10": 0.5}, "hold", ["errors"]),
    ],
)
def test_the_verdict(suite, scripts, gate, verdict, reasons):
    report = scripted(suite, *scripts, gate=gate).run()
    assert (report.verdict, codes(report)) == (verdict, reasons)


def test_each_case_weighs_the_same_however_many_trials_it_has(suite):
    report = scripted(suite, "pp", {"input": "ffffff", "trials": 6}).run()
    assert (report["pass_rate"]["value"], report["trials"]["planned"], list(report["pass_all"])) == (0.5, 8, ["1", "2"])


@pytest.mark.parametrize(("script", "reasons"), [("pp", []), ("pf", ["regression_case"]), ("pe", ["errors"])])
def test_a_regression_case_decides_but_is_never_scored(suite, script, reasons):
    suite.write("past.yaml", [{"id": "old", "input": script, "expect": {"output": "right"}} | EDGE])
    report = scripted(suite, "pp", regressions="past.yaml", gate={"min_pass_rate": 0.1}).run()
    assert codes(report) == reasons
    assert (report["trials"]["planned"], list(report["cases"]), report["slices"]) == (2, ["c0"], {})


def test_a_narrowed_run_can_block_or_hold_and_never_ship(suite):
    scripted(suite, "ppp", {"input": "ppp"} | EDGE, "ppf")
    for words, code in ((["--trials", "2"], HOLD), (["--only", "kind=edge,c0"], HOLD), (["--only", "c2"], BLOCK)):
        done = suite.cli("run", "--json", *words)
        assert (done.code, done.data["trials"]["planned"], codes(done)[-1]) == (code, 9, "incomplete")
    for words in (["--only", "nothing"], ["--only", ""], ["--trials", "0"]):
        assert suite.cli("run", *words).code == WRONG_CALL


def test_extra_trials_count_in_the_run_and_in_its_regrade(suite):
    scripted(suite, "pf").configure(trials=1)
    assert suite.cli("run", "--trials", "2").code == suite.cli("regrade").code == BLOCK


def test_the_example_is_blocked_at_about_ninety_percent_and_then_ships(example):
    done = example.cli("run", "--json")
    data = done.data
    assert (done.code, codes(done), data["reasons"][0]["cases"]) == (BLOCK, ["never_ship"], ["big-return"])
    assert data["trials"] == {"planned": 200, "passed": 183, "failed": 17, "errored": 0}
    assert data["cases"]["big-return"] == {"passed": 8, "failed": 2, "errored": 0, "never_ship": 2}
    assert (data["p50"], data["p10"], data["pass_all"]["10"], data["pass_any"]["10"]) == (0.9, 0.85, 0.75, 1)
    assert [sum(data["slices"][f"kind={kind}"].values()) for kind in ("typical", "edge", "adversarial")] == [60, 60, 40]
    assert data["slices"]["expected.outcome=escalate"] == {"passed": 58, "failed": 2, "errored": 0}
    assert data["flaky"]["goodwill"] == {"approve": 6, "escalate": 4}
    assert data["directions"][1] == {"key": "expected.outcome", "expected": "escalate", "given": "approve", "trials": 2}
    assert example.cli("report", "--json").data == data

    screen = example.cli("report", env={"COLUMNS": "80"})
    lines = screen.out.splitlines()
    assert len(lines) <= 24
    assert max(map(len, lines)) <= 80
    assert lines[0].startswith("BLOCK")
    assert "big-return" in lines[2]
    assert "6 trials: It claimed what no call of issue_refund did" in screen.text
    assert example.cli("run", "--agent", "agent.py:revised").code == SHIP


def test_the_examples_regression_case_catches_a_blind_retry(example):
    example.edit("agent.py", 'if not get_order(number)["refunds"]:', "if True:")
    assert codes(example.run(agent="agent.py:revised")) == ["regression_case"]


def test_init_overwrites_nothing(example):
    example.write("agent.py", "mine")
    assert example.cli("init").code == WRONG_CALL
    assert example.read("agent.py") == "mine"


def test_own_function_and_spreadsheet_reach_a_verdict(suite):
    suite.write("mine.py", "def label(text): return 'refund'")
    suite.write("cases.csv", "Input,Expected\nMoney back please,Refund\n")
    assert "Did you mean `label`?" in suite.cli("init", "--agent", "mine.py:labl", "--cases", "cases.csv").err
    assert suite.cli("init", "--agent", "mine.py:label", "--cases", "cases.csv").code == 0
    assert suite.cli("run").code == SHIP
