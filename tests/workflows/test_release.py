"""The lock, amendments, bridges, incidents, the holdout and the sign-off."""

import json
import shutil

import pytest
from support import BLOCK, HOLD, LUCK, SHIP, WRONG_CALL, codes

import truebar

REVIEW = ["--by", "author", "--reviewer", "second", "--reason", "The policy changed."]


@pytest.fixture
def frozen(example):
    example.edit("truebar.yaml", "agent: agent.py:first_draft", "agent: agent.py:revised")
    example.edit("truebar.yaml", "# judge:", "judge:")
    truebar.calibrate(example.path / "labels.csv", suite=example.path)
    assert example.cli("freeze").code == 0
    return example


def clone(folder):
    shutil.rmtree(folder.path / ".truebar")
    return folder


@pytest.mark.parametrize(
    ("file", "old", "new"),
    [
        ("cases.yaml", "cents: 6800}}]", "cents: {$gte: 1}}}]"),
        ("fixtures/orders.json", "steel kettle", "copper kettle"),
        ("rubric.yaml", "accusations and of ", ""),
        ("truebar.yaml", "min_pass_rate: 0.85", "min_pass_rate: 0.5"),
        ("truebar.yaml", "trials: 10", "trials: 11"),
        ("truebar.yaml", "regressions: regressions.yaml", ""),
        ("truebar.yaml", "requires: [lock]", ""),
    ],
)
def test_an_edit_holds_the_gate_until_it_is_amended(frozen, file, old, new):
    frozen.edit(file, old, new)
    assert "unreviewed_change" in codes(frozen.run())
    assert frozen.cli("amend").code == HOLD
    assert frozen.cli("freeze").code == (0 if "requires" in old else WRONG_CALL)
    if "requires" not in old:
        assert frozen.cli("amend", *REVIEW).code == 0
    assert "unreviewed_change" not in codes(clone(frozen).run())


def test_comments_layout_and_new_regression_cases_need_no_review(frozen):
    frozen.edit("cases.yaml", "required: []", "required: [ ]  # nothing")
    frozen.edit("fixtures/orders.json", ", ", ",\r\n")
    frozen.edit("rubric.yaml", "criteria:", "criteria:\n\n")
    frozen.write("fixtures/more.yaml", frozen.read("fixtures/orders.json"))
    extra = (
        frozen.read("regressions.yaml").replace("double-refund", "again").replace("fixture: orders", "fixture: more")
    )
    frozen.write("regressions.yaml", frozen.read("regressions.yaml") + extra)
    assert (frozen.run().verdict, frozen.cli("freeze").code) == ("ship", 0)
    frozen.edit("regressions.yaml", extra, "")
    assert codes(frozen.run()) == ["unreviewed_change"]


def test_a_lost_lock_is_a_hold_and_cannot_be_frozen_over(frozen):
    shutil.rmtree(frozen.path / "record/lock")
    assert (codes(frozen.run()), frozen.cli("freeze").code) == (["missing_record"], WRONG_CALL)


def test_an_amendment_is_reviewed_is_loud_about_a_failing_case_and_regrades(frozen):
    blocked = frozen.run(agent="agent.py:first_draft").run.id
    frozen.edit("cases.yaml", "cents: 900}}]", "cents: {$any_of: [900, 3600]}}}]")
    frozen.run()
    shown = frozen.cli("amend").text
    assert "one-of-four has just FAILED (5 of 10 trials" in shown
    assert "- cents: 900 + cents:" in shown
    for wrong in (REVIEW[:4], ["--by", "Sam", "--reviewer", " SAM", "--reason", "x"], [*REVIEW[:5], " "]):
        assert frozen.cli("amend", *wrong).code == WRONG_CALL
    first, second = frozen.cli("amend", *REVIEW, "--json").data["regraded"]
    assert (first["before"]["run"], first["before"]["pass_rate"], first["after"]["pass_rate"]) == (blocked, 0.895, 0.92)
    assert (second["before"]["verdict"], second["after"]["verdict"]) == ("hold", "ship")
    assert frozen.cli("history", "--json").data["versions"][1]["failing"] == ["one-of-four"]
    assert frozen.cli("amend", *REVIEW).code == WRONG_CALL


def counting_suite(suite, calls):
    agent = f"def agent(n):\n    open({str(calls)!r}, 'a').write('.')\n    return n + truebar.current().state[7]"
    suite.write("fixtures/one.yaml", "7: 0")
    suite.write("checks.py", "def small(trial): return trial.output < 3")
    cases = [
        {"id": n, "input": n, "fixture": "one", "tags": {"class": "c"}, "expect": {"checks": ["checks.py:small"]}}
        for n in range(4)
    ]
    suite.make(cases, agent, trials=2, gate={"min_pass_rate": 0.5})
    truebar.freeze(suite.path)
    return cases


def test_a_retired_case_stays_in_the_history_and_a_bridge_works_on_a_fresh_clone(suite, tmp_path):
    cases = counting_suite(suite, calls := tmp_path / "calls")
    suite.write("fixtures/two.yaml", "7: 1")
    suite.write("cases.yaml", [*cases[:2], cases[2] | {"fixture": "two"}])
    suite.write("checks.py", "def small(trial): return trial.output < 9")
    assert "add 1 case from class=c" in suite.cli("amend", *REVIEW).text
    history = suite.cli("history", "--json").data
    retired = next(edit for edit in history["versions"][1]["edits"] if edit["kind"] == "removed")
    assert (retired["before"]["input"], history["replacements_owed"]) == (3, {"class=c": 1})
    data = clone(suite).cli("bridge", "--json").data
    assert (data["previous"]["pass_rate"]["value"], data["current"]["pass_rate"]["value"]) == (0.75, 1)
    assert (data["reused"], len(calls.read_text())) == (4, 10)
    suite.cli("report", "--html", "page.html")
    assert "scored 75% on version 1 and 100% on version 2" in suite.read("page.html")


def test_a_bridge_reuses_what_the_same_agent_did_on_the_old_version(suite, tmp_path):
    cases = counting_suite(suite, calls := tmp_path / "calls")
    suite.run()
    suite.write("cases.yaml", [*cases[:3], cases[0] | {"id": "new"}])
    suite.cli("amend", *REVIEW)
    assert (truebar.bridge(suite.path)["reused"], len(calls.read_text())) == (8, 10)


def test_a_failed_trial_becomes_a_regression_case_with_its_own_fixture(frozen):
    frozen.run(agent="agent.py:first_draft")
    assert frozen.cli("incident", "kettle-leaks", "--why", "x").code == WRONG_CALL
    done = frozen.cli("incident", "lost-parcel", "--id", "unpaid", "--why", "Said refunded, paid nothing.", "--json")
    assert done.data["catches_the_incident"]
    assert "trial 1 of lost-parcel" in done.data["case"]["source"]
    assert "Said refunded" in frozen.read("regression-cases/unpaid.yaml")
    assert (frozen.path / "fixtures/unpaid.yaml").exists()
    assert codes(frozen.run(agent="agent.py:first_draft")) == ["never_ship", "regression_case"]
    assert frozen.run().verdict == "ship"


def test_a_production_transcript_becomes_a_regression_case(suite):
    suite.make({"expect": {"output": "x"}})
    chat = suite.write("chat.json", [{"role": "user", "content": "no"}, {"role": "assistant", "content": "yes"}])
    settings = suite.read("truebar.yaml")
    for words in ([], ["--expect", "{outptu: no}"]):
        assert suite.cli("incident", chat, "--why", "It agreed.", *words).code == WRONG_CALL
    assert (suite.read("truebar.yaml"), list(suite.path.glob("regression-cases/*"))) == (settings, [])
    state = suite.write("state.json", {"a": 1})
    done = suite.cli(
        "incident", chat, "--why", "It agreed.", "--expect", "{output: no, state: {a: 1}}", "--fixture", state
    )
    assert "Catches" in done.out
    assert [case["passed"] for case in suite.run()["regressions"].values()] == [1]


def test_a_holdout_keeps_its_details_and_warns_when_only_the_visible_cases_improve(suite):
    cases = [
        {"id": f"c{n}", "input": "private" if n < 2 else "open", "holdout": n < 2, "expect": {"output": "y"}}
        for n in range(6)
    ]
    suite.make(cases, trials=5, gate={"min_pass_rate": 0}).run()
    truebar.baseline(suite=suite.path)
    suite.write("agent.py", "def agent(text): return 'y' if text == 'open' else text")
    done = suite.cli("run", "--html", "a.html", "--junit", "a.xml", "--markdown", "a.md")
    assert "visible cases gained 100.0 points and the holdout 0.0" in done.text
    printed = [
        suite.cli(*words).text for words in (["report", "--json"], ["report", "--case", "c0"], ["compare"], ["audit"])
    ]
    assert "private" not in "".join([done.text, *printed, *map(suite.read, ("a.html", "a.xml", "a.md"))])
    assert "private" in suite.cli("report", "--case", "c0", "--holdout").text


@pytest.mark.parametrize(
    ("file", "old", "new", "wanted"),
    [
        ("agent.py", "20_000", "30_000", "the agent: agent.py"),
        (
            "truebar.yaml",
            "agent: agent.py:revised",
            "agent: {model: 'openai:other'}",
            "agent.py:revised → openai:other",
        ),
        ("cases.yaml", "cents: 6800}}]", "cents: 1}}]", "the set: case wrong-size changed"),
        ("truebar.yaml", '"judge.py:stand_in", rubric', '"openai:other", rubric', "the judge"),
    ],
)
def test_a_sign_off_lapses_and_says_what_changed(frozen, file, old, new, wanted):
    assert frozen.cli("status").code == HOLD
    assert frozen.cli("run", "--html", "page.html").code == SHIP
    signed = frozen.cli("sign", "--by", "owner", "--json").data["sign_off"]
    assert (signed["by"], len(signed["answers"]), signed["set_version"]) == ("owner", 5, 1)
    frozen.git("init")
    frozen.git("add", ".")
    assert frozen.cli("baseline").code == clone(frozen).cli("status").code == 0
    frozen.edit(file, old, new)
    done = frozen.cli("status")
    assert (done.code, wanted in done.text, "must run again" in done.text) == (HOLD, True, True), done.text


def test_a_sign_off_lapses_when_another_model_replies(suite):
    agent = LUCK + "def agent(text): truebar.current().report_usage(luck(), cost=0); return text"
    suite.make({"expect": {"output": "x"}}, agent, coverage={"not_tested": ["much"]}).set_luck("m-1").cli("run")
    assert [suite.cli(*words).code for words in (["freeze"], ["sign", "--by", "owner"], ["status"])] == [0, 0, 0]
    suite.set_luck("m-2").cli("run")
    assert "m-2 has replied since" in suite.cli("status").text


def test_what_a_release_needs(suite):
    def refusal():
        done = suite.cli("sign", "--by", "owner", "--waive", "Please.")
        assert done.code == WRONG_CALL
        return done.err

    suite.make({"expect": {"output": "x"}}, trials=2).run()
    assert "not frozen" in refusal()
    suite.cli("freeze")
    assert "leaves untested" in refusal()
    suite.configure(coverage={"not_tested": ["much"]})
    suite.write("agent.py", suite.read("agent.py") + "\n")
    assert "not the one that ran" in refusal()
    suite.run(trials=1)
    assert "needs them all" in refusal()
    suite.run()
    suite.configure(requires=["lock", "baseline"])
    assert "record has changed" in refusal()
    assert not (suite.path / "record/sign-offs.jsonl").exists()


@pytest.mark.parametrize("case", [{"never": "fail"}, {"regression": True}, {}])
def test_only_some_failures_can_be_waived_and_the_reason_shows_on_the_page(suite, case):
    failing = {"id": "b", "input": "x", "expect": {"output": "y"}}
    suite.write("past.yaml", [failing] if "regression" in case else [])
    cases = [{"id": "a", "input": "x", "expect": {"output": "x"}}] if "regression" in case else [failing | case]
    suite.make(cases, regressions="past.yaml", coverage={"not_tested": ["much"]}).cli("freeze")
    assert (suite.cli("run").code, suite.cli("sign", "--by", "owner").code) == (BLOCK, WRONG_CALL)
    assert suite.cli("sign", "--by", "owner", "--waive", "The launch cannot move.").code == (WRONG_CALL if case else 0)
    suite.cli("report", "--html", "page.html")
    assert ("The launch cannot move." in suite.read("page.html")) == (suite.cli("status").code == 0) == (not case)
    assert suite.cli("sign", "--by", "owner", "--reject", "On reflection.").code == suite.cli("status").code == HOLD
    assert json.loads(suite.in_record("sign-offs")[-1].read_text())["decision"] == "reject"
