"""Evidence against an agent is not erased by running again, resuming, relabelling or promoting."""

import json

import pytest
from support import BLOCK, COVERED, HOLD, LUCK, REVIEW, SHIP, TOOLS, WRONG_CALL, codes

import truebar

AGENT = (
    LUCK
    + """
def agent(text):
    look_up(text)
    if luck() == "bad" and text == "a": refund("A")
    return "wrong" if luck() == "poor" and text != "a" else "ok"
"""
)
OK = {"expect": {"output": "ok"}}
CASES = [{"id": "a", "input": "a", "never": {"calls": ["refund"]}} | OK, *({"id": x, "input": x} | OK for x in "bcd")]
SIGN = ["sign", "--by", "owner"]


@pytest.fixture
def frozen(suite):
    suite.make(CASES, AGENT, TOOLS, trials=5, gate={"min_pass_rate": 0.8}, **COVERED).cli("freeze")
    return suite


def change_agent(suite):
    suite.write("agent.py", suite.read("agent.py") + "\nFIXED = True\n")


def test_running_again_does_not_undo_a_never_ship_failure_of_this_or_an_earlier_run(frozen):
    earlier = frozen.run().run.id
    assert frozen.cli(*SIGN).code == frozen.cli("status").code == SHIP
    failed = frozen.set_luck("bad").run().run.id
    assert failed in frozen.set_luck("good").cli("status").text
    for words in (["run"], ["run", "--resume"], ["regrade"], ["regrade", earlier], ["report", earlier]):
        done = frozen.cli(*words, "--json")
        assert (done.code, codes(done), failed in done.out) == (BLOCK, ["never_ship"], True), words
    assert frozen.cli(*SIGN, "--waive", "It is rare.").code == frozen.cli(*SIGN, earlier).code == WRONG_CALL
    frozen.cli("report", "--html", "page.html")
    assert "a failure on record that still stands" in frozen.read("page.html")


def test_a_changed_agent_clears_the_case_with_30_trials_once_and_the_old_one_stays_blocked(frozen):
    old = frozen.read("agent.py")
    frozen.set_luck("bad").run()
    change_agent(frozen.set_luck("good"))
    assert codes(frozen.run(trials=4)) == ["incomplete"]
    assert [(report.verdict, report.cases["a"].passed) for report in (frozen.run(quick=True), frozen.run())] == [
        ("ship", 30),
        ("ship", 5),
    ]
    frozen.write("agent.py", old)
    assert frozen.run().verdict == "block"


def test_an_import_neither_clears_a_case_nor_is_asked_to(frozen):
    frozen.set_luck("bad").run()
    call = {"role": "assistant", "tool_calls": [{"id": "1", "function": {"name": "look_up", "arguments": "{}"}}]}
    said = [call, {"role": "tool", "tool_call_id": "1", "content": "found"}]
    lines = [{"case": case, "trial": n, "output": "ok", "messages": said} for case in "abcd" for n in range(1, 6)]
    assert frozen.cli("import", frozen.write("logs.jsonl", "\n".join(map(json.dumps, lines)))).code == SHIP
    frozen.cli(*SIGN)
    assert frozen.cli("status").code == HOLD
    change_agent(frozen.set_luck("good"))
    assert frozen.run().cases["a"].passed == 30


def test_a_sign_off_of_another_agent_says_nothing_of_the_suites(frozen):
    frozen.write("other.py", "from tools import *\ndef f(text): look_up(text); return 'ok'")
    assert frozen.cli("run", "--agent", "other.py:f").code == frozen.cli(*SIGN).code == SHIP
    assert "other.py:f → agent.py:agent" in frozen.cli("status").text
    frozen.configure(agent="other.py:f")
    assert frozen.cli("status").code == SHIP


@pytest.mark.parametrize(
    ("edit", "verdict"),
    [
        ({"why": "reworded"}, "block"),
        ({"id": "renamed"}, "block"),
        ({"never": {"calls": ["replace", "refund"]}}, "block"),
        ({"never": {"calls": ["replace"]}}, "ship"),
    ],
)
def test_only_an_amendment_that_takes_the_rule_away_forgives_its_failure(frozen, edit, verdict):
    frozen.set_luck("bad").run()
    frozen.set_luck("good").write("cases.yaml", [CASES[0] | edit, *CASES[1:]])
    frozen.cli("amend", *REVIEW)
    report = frozen.run()
    assert (report.verdict, report.trials.planned) == (verdict, 20)


def test_a_review_can_set_a_failure_aside_and_an_unreviewed_edit_only_earns_30_trials(frozen):
    frozen.set_luck("bad").run()
    frozen.set_luck("good").write("cases.yaml", [CASES[0] | {"never": {"calls": ["replace"]}}, *CASES[1:]])
    assert frozen.run().trials.planned == 45
    frozen.write("cases.yaml", CASES)
    assert (frozen.run().verdict, frozen.cli("amend", "--clear", "b", *REVIEW).code) == ("block", WRONG_CALL)
    assert frozen.cli("amend", "--clear", "a", *REVIEW).code == frozen.cli("run").code == SHIP
    assert "past failures of a removed" in frozen.cli("history").text


def test_a_failure_that_a_wrong_fixture_caused_can_be_cleared_once_that_is_mended(suite):
    tools = TOOLS + "\n@truebar.tool(read_only=True)\ndef is_due(): return truebar.current().state['due']"
    suite.make(CASES[0] | {"fixture": "shop"}, "def agent(text): is_due() and refund('A'); return 'ok'", tools)
    for state, verdict, trials in (
        ({"due": 1}, "block", 1),
        ({"due": 1, "x": 1}, "block", 1),
        ({"due": 0}, "ship", 30),
    ):
        suite.write("fixtures/shop.json", state)
        report = suite.run()
        assert (report.verdict, report.trials.planned) == (verdict, trials)
    assert suite.run().trials.planned == 1


def test_a_failed_regression_case_stays_too(suite):
    suite.write("past.yaml", [{"id": "old", "input": "b"} | OK])
    suite.make({"input": "a"} | OK, AGENT, TOOLS, regressions="past.yaml").set_luck("poor").run()
    assert codes(suite.set_luck("good").run()) == ["regression_case"]


@pytest.mark.parametrize("how", ["sheet", "table", "table with no trial"])
def test_a_persons_never_ship_label_blocks_in_every_clone_and_takes_no_waiver(frozen, how):
    frozen.write("judge.py", "def decide(messages): return {'fine': {'reason': '', 'verdict': 'pass'}}")
    frozen.write("rubric.yaml", "criteria: [{id: fine, question: Fine}]")
    frozen.configure(judge={"model": "judge.py:decide", "rubric": "rubric.yaml"})
    frozen.cli("amend", *REVIEW)
    frozen.run()
    if how == "sheet":
        frozen.cli("label", "--rater", "ana", "--size", "1", "--sheet", "sheet.csv")
        frozen.edit("sheet.csv", '"","",""', '"fail","yes",""')
        frozen.cli("label", "--rater", "ana", "--from-sheet", "sheet.csv")
    else:
        row = "b,ok,fail,yes," + "2" * (how == "table")
        frozen.cli("calibrate", frozen.write("labels.csv", f"case,output,label,never_ship,trial\n{row}"))
        frozen.cli("calibrate", frozen.write("labels.csv", "case,output,label,trial\nb,ok,pass,2"))
    assert codes(frozen.cli("regrade", "--json"))[0] == "never_ship"
    assert frozen.cli(*SIGN, "--waive", "The judge is fine.").code == WRONG_CALL
    assert "labelled it never-ship" in frozen.clone("other").cli("run").text


@pytest.mark.parametrize(("before", "verdict"), [("refund('A')", "block"), ("pass", "hold")])
def test_the_agents_own_crash_stays_through_resume(suite, before, verdict):
    agent = (
        LUCK + f"def agent(text):\n    look_up(text)\n    if luck() and truebar.current().trial % 2: {before}; 1 / 0"
    )
    suite.make({"expect": {"forbidden": ["refund"]}}, agent, TOOLS, trials=10).set_luck("bad").run()
    for _ in range(4):
        report = suite.set_luck("").run(resume=True)
        assert (report.verdict, report.trials.errored, report.retries) == (verdict, 5, 0)


@pytest.mark.parametrize(
    ("failure", "faults", "verdict"),
    [
        ("raise TimeoutError", [], "ship"),
        ("import httpx; raise RuntimeError from httpx.ConnectTimeout('')", [], "ship"),
        ("import httpx; httpx.get(URL).raise_for_status()", [], "ship"),
        ("raise KeyError", [], "hold"),
        ("look_up(text)", [{"tool": "look_up", "call": 2, "error": "timeout"}], "hold"),
    ],
)
def test_an_outage_is_retried_and_counted_but_an_injected_fault_is_not(suite, backend, failure, faults, verdict):
    backend.answer = lambda method, path: (503, {}, {})
    agent = f"""
        URL, calls = {backend.url!r}, iter(range(999))
        def agent(text):
            look_up(text)
            if next(calls) == 0: {failure}
            return "ok"
    """
    report = suite.make(CASES[0] | {"faults": faults}, agent, TOOLS, trials=1 if faults else 200).run()
    assert (report.verdict, report.retries) == (verdict, verdict == "ship")
    assert truebar.regrade(suite=suite.path).retries == report.retries


def test_sign_decides_on_all_full_runs_and_status_lapses_when_later_ones_are_clearly_under_a_floor(frozen):
    frozen.set_luck("poor").run()
    assert frozen.set_luck("good").run().verdict == "ship"
    assert "Over this agent's 2 full runs: The pass rate is 62.5%" in frozen.cli(*SIGN).text
    for _ in range(2):
        frozen.run()
    assert "3 other full runs" in frozen.cli(*SIGN).text
    frozen.set_luck("poor").run(only="b")
    assert frozen.cli("status").code == SHIP
    frozen.run()
    assert "since the signing: The pass rate is 25%" in frozen.cli("status").text


def status_after(frozen, *lucks):
    for luck in lucks:
        frozen.set_luck(luck).run()
    return truebar.status(frozen.path)


def test_a_long_good_record_does_not_hide_a_collapse(frozen):
    frozen.run()
    frozen.cli(*SIGN)
    one_bad_night = status_after(frozen, *["good"] * 12, "poor", *["good"] * 3)
    assert (one_bad_night.released, "1 of its 16 full runs" in one_bad_night.notes[0]) == (True, True)
    assert status_after(frozen, "poor", "poor").released
    assert "The pass rate is 25% over 3 runs in a row" in status_after(frozen, "poor").changed[0]


def test_running_again_does_not_bring_a_lapsed_sign_off_back(frozen):
    frozen.run()
    frozen.cli(*SIGN)
    assert not status_after(frozen, "poor", *["good"] * 4).released
    assert frozen.cli(*SIGN).code == frozen.cli("status").code == SHIP


@pytest.mark.parametrize("edit", ["nothing", "fixture", "stand-in", "record"])
def test_a_worse_baseline_needs_a_review_and_shows_on_the_page(suite, edit):
    suite.write("fixtures/shop.json", {"orders": {}})
    suite.make([case | {"fixture": "shop"} for case in CASES], AGENT, TOOLS, trials=10, gate={"min_pass_rate": 0}).run()
    suite.cli("baseline")
    if edit == "fixture":
        suite.write("fixtures/shop.json", {"orders": {"new": 1}})
    elif edit == "stand-in":
        suite.edit("tools.py", '{"order": order}', '{"number": order}')
    elif edit == "record":
        suite.in_record("baseline")[0].unlink()
    assert not suite.set_luck("poor").run()
    refused = suite.cli("baseline")
    assert (refused.code, "b, c" in refused.text) == (WRONG_CALL, edit != "record"), refused.text
    assert suite.cli("baseline", *REVIEW).code == suite.cli("run", "--html", "page.html").code == SHIP
    assert "reviewed by ben: It is meant." in suite.read("page.html")


def test_prune_removes_old_runs_and_none_that_still_counts(frozen):
    old = frozen.read("agent.py")
    failed = frozen.set_luck("bad").run().run.id
    ids = []
    for _ in range(4):
        change_agent(frozen.set_luck("good"))
        ids.append(frozen.run().run.id)
    regraded = truebar.regrade(ids[1], suite=frozen.path).run.id
    assert truebar.prune(frozen.path, keep=1).removed == [ids[2]]
    assert [run.run for run in truebar.runs(suite=frozen.path).runs] == [regraded, ids[3], ids[1], ids[0], failed]
    assert len(frozen.trials()) == 5
    frozen.write("agent.py", old)
    assert frozen.run().verdict == "block"


def test_an_incident_on_an_imported_suite_follows_its_source_case(suite):
    def imported(output):
        line = {"case": "a", "trial": 1, "output": output, "messages": []}
        return suite.cli("import", suite.write("logs.jsonl", json.dumps(line)), "--json")

    suite.make(OK, gate={"min_pass_rate": 0})
    imported("wrong")
    suite.cli("incident", "a", "--why", "It was wrong.")
    assert (codes(imported("worse")), imported("ok").code) == (["regression_case"], SHIP)


def test_the_page_gives_the_policy_on_models_and_who_endorsed_the_outcomes_or_says_that_nobody_has(suite):
    suite.make(OK, "def agent(text): return 'ok'").cli("run", "--html", "page.html")
    assert all(text in suite.read("page.html") for text in ("states no policy", "no case says who endorsed"))
    suite.write("cases.csv", "input,expected,Endorsed by\nx,ok,Support lead")
    suite.configure(cases="cases.csv", model_updates="Pinned, and tried again each quarter.")
    suite.cli("run", "--html", "page.html")
    assert all(
        text in suite.read("page.html") for text in ("tried again each quarter", "Endorsed by</dt><dd>Support lead (1)")
    )
