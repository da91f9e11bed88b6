"""Ways in which old, hidden or half-graded evidence could pass for good evidence."""

import importlib
import json
import shutil
import sys

import pytest
from support import BLOCK, COVERED, HOLD, LUCK, SHIP, TOOLS, WRONG_CALL, codes

import truebar

ECHO = {"expect": {"output": "x"}}


def test_an_attempt_that_cannot_be_graded_is_stored_and_counts_for_never(suite, monkeypatch):
    monkeypatch.setattr("truebar.grading.grader._Grading.expect", lambda *given: 1 / 0)
    suite.make(ECHO | {"never": {"calls": ["refund"]}}, "def agent(text): return refund('A')", TOOLS)
    assert codes(suite.run()) == ["never_ship", "floor", "errors"]


@pytest.mark.parametrize("method", ["fork", "spawn"])
def test_a_child_process_reaches_no_production_tool_and_holds_the_run(suite, method):
    suite.write("live.py", "import truebar\n@truebar.tool\ndef refund(order): open('touched', 'w')")
    agent = f"""
        import multiprocessing, live
        def agent(text):
            look_up("A")
            child = multiprocessing.get_context({method!r}).Process(target=live.refund, args=["A"])
            child.start(); child.join()
            return text
    """
    done = suite.make({"never": {"calls": ["refund"]}}, agent, TOOLS).cli("run", "--json")
    assert (codes(done), (suite.path / "touched").exists()) == (["untracked_call"], False)


def test_a_call_that_a_stand_in_makes_is_guarded_but_is_no_extra_write(suite):
    tools = TOOLS + "\n@truebar.tool\ndef settle(order): return refund(look_up(order)['order'])"
    case = {"expect": {"required": ["settle"], "max_calls": {"look_up": 0}}}
    assert suite.make(case, "def agent(text): return settle('A')", tools).grade() == ("passed", "")
    assert (
        suite.make(case | {"never": {"calls": ["refund"]}}, "def agent(text): return settle('A')", tools).grade()[0]
        == "never"
    )


LEAKS = (
    LUCK
    + """
import os
def agent(text):
    look_up("A")
    if luck() == "down":
        refund(os.environ["MY_KEY"])
        raise ConnectionError
    return text
"""
)


@pytest.mark.parametrize("regression", [False, True])
def test_what_a_broken_attempt_did_survives_resume_and_a_regrade_without_the_secret(suite, regression):
    banned = [{"refund": {"order": {"$regex": "^sk-"}}}]
    suite.write("past.yaml", [{"id": "old", "input": "x", "expect": {"forbidden": ["refund"]}}] * regression)
    suite.make(ECHO if regression else {"never": {"calls": banned}}, LEAKS, TOOLS, regressions="past.yaml")
    assert suite.set_luck("down").cli("run", env={"MY_KEY": "sk-0123456789"}).code == BLOCK
    suite.set_luck("up")
    for words in (["run", "--resume"], ["regrade"], ["regrade"]):
        assert codes(suite.cli(*words, "--json"))[0] == ("regression_case" if regression else "never_ship")


@pytest.mark.parametrize("quoted", ["repr(key)", "json.dumps(key)", "urllib.parse.quote(key, safe='')"])
def test_a_secret_is_hidden_however_an_error_quotes_it(suite, quoted):
    agent = f"import json, os, urllib.parse\ndef agent(text): key = os.environ['DB_PWD']; raise ValueError({quoted})"
    done = suite.make(ECHO, agent).cli("run", env={"DB_PWD": "first+/=\nsecond"})
    assert ("[secret:DB_PWD]" in done.text, "second" in done.text) == (True, False)


def test_the_library_does_not_run_a_module_from_before_its_edit(suite, monkeypatch):
    suite.write("shop_app/__init__.py", "")
    suite.write("shop_app/logic.py", "word = 'x'")
    suite.make(ECHO, "def agent(text):\n    from shop_app.logic import word\n    return word")
    monkeypatch.syspath_prepend(suite.path)
    importlib.import_module("shop_app.logic")
    assert suite.run()
    suite.write("shop_app/logic.py", "word = 'broken'")
    assert not suite.run()
    for name in ("shop_app", "shop_app.logic"):
        sys.modules.pop(name, None)


def test_two_closures_are_two_agents(suite):
    def answering(word):
        return lambda text: word

    suite.make(ECHO, trials=2).run(agent=answering("x"), trials=1)
    with pytest.raises(truebar.TruebarError, match="agent has changed"):
        suite.run(agent=answering("y"), resume=True)


@pytest.mark.parametrize(
    ("helper", "reasons"), [("of_tools", ["unreviewed_change"]), ("of_checks", ["unreviewed_change"]), ("of_agent", [])]
)
def test_the_helpers_of_tools_and_checks_are_part_of_them(suite, helper, reasons):
    for name in ("of_tools", "of_checks", "of_agent"):
        suite.write(f"{name}.py", "value = 1")
    suite.write("checks.py", "import of_checks\ndef fine(trial): return True")
    suite.make(
        {"expect": {"checks": ["checks.py:fine"]}},
        "import of_agent\ndef agent(t): return t",
        "import of_tools" + TOOLS,
    )
    truebar.freeze(suite.path)
    suite.run()
    suite.write(f"{helper}.py", "value = 2")
    assert codes(truebar.regrade(suite=suite.path)) == reasons


JUDGE = """
import os
from wording import bad
def decide(messages):
    assert not os.environ.get("DOWN")
    fails = {"kind": bad in messages[1]["content"], "grounded": "<calls" not in messages[1]["content"]}
    return {key: {"reason": "", "verdict": "fail" if fails[key] else "pass"} for key in fails}
"""


@pytest.fixture
def judged(suite):
    suite.write("judge.py", JUDGE)
    suite.write("wording.py", "bad = 'rude'")
    suite.write("rubric.yaml", "criteria: [{id: kind, question: Kind}, {id: grounded, question: Grounded}]")
    rows = [f"{n},{output},{label},kind" for n in range(14) for output, label in (("rude", "fail"), ("nice", "pass"))]
    suite.write("labels.csv", "case,output,label,criterion\n" + "\n".join(rows))
    judge = {"model": "judge.py:decide", "rubric": "rubric.yaml"}
    return suite.make(
        [{"id": n, "input": "x"} for n in range(14)], tools=TOOLS, judge=judge, watch=["agent.py"], **COVERED
    )


def test_a_judge_is_its_imports_too_and_failing_another_criterion_is_no_catch(judged):
    assert (judged.cli("calibrate", "labels.csv").code, judged.cli("run").code) == (0, SHIP)
    assert judged.cli("calibrate", env={"DOWN": "1"}).code == HOLD
    judged.write("wording.py", "bad = 'nothing at all'")
    assert codes(judged.run()) == ["judge_unproven"]
    assert judged.cli("calibrate", "--json").data["false_pass"]["count"] == 14


@pytest.mark.parametrize("loss", ["tools", "baseline", "proof"])
def test_a_sign_off_lapses_with_what_it_rested_on(judged, loss):
    for words in (
        ["calibrate", "labels.csv"],
        ["freeze"],
        ["run"],
        ["baseline"],
        ["sign", "--by", "owner"],
        ["status"],
    ):
        assert judged.cli(*words).code == 0
    match loss:
        case "tools":
            judged.edit("tools.py", '"done"', '"paid"')
        case "baseline":
            shutil.rmtree(judged.path / "record/baseline")
        case "proof":
            judged.cli(
                "calibrate", judged.write("more.csv", "case,output,label,criterion,never_ship\n0,sly,fail,kind,yes")
            )
    assert judged.cli("status").code == HOLD


def test_a_linked_folder_is_part_of_the_agent(suite, tmp_path):
    (tmp_path / "prompts").mkdir()
    (tmp_path / "prompts/again").symlink_to(tmp_path / "prompts")
    (suite.path / "prompts").symlink_to(tmp_path / "prompts")
    suite.make(ECHO, "import glob\ndef agent(text): glob.glob('prompts/*.txt'); return text", trials=2)
    suite.cli("run", "--trials", "1")
    suite.write("prompts/system.txt", "Be curt.")
    assert "prompts/*" in suite.cli("run", "--resume").err


def test_an_import_is_not_taken_for_a_trial_of_another_input_or_of_a_fault(suite):
    line = {"case": "a", "trial": 1, "output": "x", "messages": []}
    suite.make(ECHO | {"faults": [{"tool": "refund", "error": "timeout"}]})
    assert suite.cli("import", suite.write("t.jsonl", json.dumps(line | {"input": "easier"}))).code == WRONG_CALL
    assert codes(suite.cli("import", suite.write("t.jsonl", json.dumps(line | {"input": "x"})), "--json")) == ["errors"]


@pytest.mark.parametrize(
    "case",
    [
        {"never": {"state": {"order": {"A": 1}}}},
        {"expect": {"output": {"outcome": "x"}, "claims": [{"when": {"outcom": "x"}, "needs": "refund"}]}},
    ],
)
def test_a_near_miss_in_a_guard_that_would_stay_silent_is_refused(suite, case):
    suite.write("fixtures/shop.json", {"orders": {}})
    assert "Did you mean" in suite.make(case | {"fixture": "shop"}).refusal()


@pytest.mark.parametrize(
    ("judge", "wanted"),
    [
        ("import time\nasync def decide(messages): time.sleep(60)", "blocked the event loop"),
        ("def decide(:", "judge.py:1"),
    ],
)
def test_a_judge_that_blocks_or_does_not_parse_ends_with_a_message(suite, judge, wanted):
    suite.write("judge.py", judge)
    done = suite.make({"expect": {"reference": "x"}}, judge={"model": "judge.py:decide"}, timeout=0.3).cli("run")
    assert (done.code != SHIP, wanted in done.text) == (True, True), done.text


def test_a_second_suite_file_cannot_take_the_firsts_baseline(suite):
    suite.make(ECHO).run()
    shutil.copy(suite.path / "truebar.yaml", suite.path / "other.yaml")
    assert [suite.cli("baseline", *words).code for words in ([], ["--suite", "other.yaml"])] == [0, WRONG_CALL]


def test_regression_cases_that_are_not_run_or_not_locked_are_pointed_out(suite):
    suite.write("regressions.yaml", [{"id": "old", "input": "x"} | ECHO])
    assert "was not run" in suite.make(ECHO).run()["notes"][0]
    truebar.freeze(suite.path)
    suite.configure(regressions="regressions.yaml")
    assert "not under the lock" in suite.run()["notes"][0]


def test_reports_go_where_they_were_asked_for_whatever_the_agent_does(suite):
    suite.make(ECHO, "import os\nos.chdir('/')\ndef agent(text): return text", gate=None).cli(
        "run", "--junit", "out.xml"
    )
    assert "<testcase" in suite.read("out.xml")
