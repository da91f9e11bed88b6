"""Drift over nightly runs of a scripted stand-in agent."""

import json
import re
import shutil

import pytest
from browsing import fits_a_phone, opened, workbench
from playwright.sync_api import expect
from support import HOSTILE, LUCK, SHIP, Folder

import truebar
from truebar.store.runs import RunStore

# Its luck is the number of trials that go wrong, the model, and how they go wrong.
AGENT = (
    LUCK
    + """
def agent(case):
    wrong, model, how = luck().split()
    truebar.current().report_usage(model, input_tokens=1, output_tokens=1)
    if case * 5 + truebar.current().trial > int(wrong):
        return "ok"
    if how != "fail":
        raise {"outage": ConnectionError, "crash": KeyError}[how]("no")
    return "no"
"""
)


def make(suite, first=None, **settings):
    cases = [{"id": f"c{n}", "input": n, "expect": {"output": "ok"}} for n in range(10)]
    cases[0] |= first or {}
    return suite.make(cases, AGENT, trials=5, gate={"min_pass_rate": 0.5}, retries=0, **settings)


def night(suite, wrong, model="m-1", how="fail", **options):
    return suite.set_luck(f"{wrong} {model} {how}").run(**options)


def slide(suite, **options):
    """Gives the runs' ids."""
    return [night(suite, wrong, **options).run.id for wrong in range(0, 18, 3)]


def drift(suite):
    return truebar.runs(suite=suite.path).drift


def words(text):
    return " ".join(text.split())


def test_a_slide_is_told_with_its_changes_and_cases_and_still_ships(suite):
    make(suite)
    ids = [night(suite, wrong).run.id for wrong in (0, 3, 6)]
    suite.write("agent.py", suite.read("agent.py") + "\nTONE = 'brisk'\n")
    ids += [night(suite, 9).run.id, night(suite, 12, "m-2").run.id]
    suite.set_luck("15 m-2 fail")
    done = suite.cli("run", "--markdown", "night.md")
    assert done.code == SHIP
    for text in map(words, (done.out, suite.read("night.md"), suite.cli("report", "--list").out)):
        assert "sliding over the last 6 full runs: 97% in the first third, and 73% in the last." in text
        assert f"the agent at run {ids[3]} (agent.py); the model at run {ids[4]} (m-1 → m-2)" in text
        assert "Slid most: c1 100% → 0%, c0 70% → 0%, c2 100% → 30%." in text
        assert "changes no verdict, and looking after every run raises its false alarms" in text
    found = suite.cli("report", "--list", "--json").data["drift"]
    assert (found["sliding"], found["runs"][:5], found["cases"][0]) == (
        True,
        ids,
        {"case": "c1", "before": 1, "after": 0},
    )
    assert [(one["run"], one["kind"]) for one in found["changes"]] == [(ids[3], "agent"), (ids[4], "model")]
    assert suite.cli("report", "--json").data["drift"] == found
    assert truebar.report(ids[3], suite=suite.path).drift is None


def test_a_steady_agent_gets_no_note_and_four_runs_no_test(suite):
    make(suite)
    for wrong in (3, 5, 2, 4):
        night(suite, wrong)
    assert suite.cli("report", "--list", "--json").data["drift"] is None
    assert night(suite, 4).notes == []
    assert "No downward trend shows over the last 5 full runs." in suite.cli("report", "--list").out


def test_only_full_fresh_runs_of_the_suites_agent_count_and_each_once(suite):
    ids = slide(make(suite, variants={"other": {"env": {"TONE": "brisk"}}}))
    for options in ({"only": "c0"}, {"trials": 2}, {"quick": True}, {"variant": "other"}, {"agent": "agent.py:agent"}):
        night(suite, 0, **options)
    assert drift(suite).runs == ids
    ids[2] = truebar.regrade(ids[2], suite=suite.path).run.id
    assert drift(suite).runs == ids


def test_a_new_set_starts_again_and_regrades_carry_runs_over(suite):
    ids = slide(make(suite))
    make(suite, {"expect": {"output": {"$contains": "o"}}})
    assert night(suite, 18).drift is None
    regraded = [truebar.regrade(run, suite=suite.path).run.id for run in reversed(ids)]
    assert drift(suite).runs[:-1] == regraded[::-1]


@pytest.mark.parametrize(("how", "is_sliding"), [("outage", False), ("crash", True)])
def test_a_crash_is_a_failure_and_an_outage_is_not(suite, how, is_sliding):
    slide(make(suite), how=how)
    assert drift(suite).sliding is is_sliding


def test_a_run_lost_to_an_outage_counts_once_it_is_resumed(suite):
    ids = slide(make(suite))
    lost = night(suite, 50, how="outage").run.id
    assert drift(suite).runs == ids
    assert night(suite, 18, resume=True).drift.runs == drift(suite).runs == [*ids, lost]


def test_another_branchs_runs_stay_apart(suite, monkeypatch):
    monkeypatch.setenv("GITHUB_HEAD_REF", "main")
    ids = slide(make(suite))
    monkeypatch.setenv("GITHUB_HEAD_REF", "idea")
    assert (night(suite, 0).drift, drift(suite).runs) == (None, ids)
    for _ in range(4):
        night(suite, 0)
    assert (drift(suite).branch, drift(suite).sliding) == ("idea", False)
    monkeypatch.setenv("GITHUB_HEAD_REF", "third")
    assert drift(suite).runs == ids


def test_machines_that_start_empty_see_it_in_the_history_and_name_no_held_out_case(suite):
    make(suite, {"holdout": True}, history="../history")
    for wrong in range(0, 18, 3):
        report = night(suite, wrong)
        shutil.rmtree(suite.path / ".truebar")
    assert report.drift == drift(suite) == truebar.report(report.run.id, suite=suite.path).drift
    assert (report.drift.sliding, [one.case for one in report.drift.cases]) == (True, ["c1", "c2"])


def test_damaged_scores_in_the_history_are_told_and_change_no_verdict(suite):
    night(make(suite, history="../history"), 0)
    Folder(suite.path.with_name("history")).write("scores/20200101-000000-abcdef.00000001.json.gz", b"torn")
    report = night(suite, 0)
    assert report.verdict == "ship"
    assert re.match(r"Drift could not be tested over every run\. .* is damaged", report.notes[0])


def test_pruned_runs_still_count_and_no_grade_is_read_again(suite, monkeypatch):
    slide(make(suite))
    before = drift(suite)
    suite.write("agent.py", "def agent(case): return 'ok'")
    assert truebar.prune(suite.path, keep=2).removed
    monkeypatch.setattr(RunStore, "grades", lambda *_: pytest.fail("it read a run's grades"))
    assert drift(suite) == before


def test_the_page_and_the_workbench_mark_it(page, suite):
    make(suite, {"id": HOSTILE})
    for number in range(7):
        suite.write("agent.py", suite.read("agent.py") + f"\nEDIT = {number}\n")
        night(suite, 3 * number, "m-1" if number < 4 else "m-2")
    versions = opened(page, suite).locator(".question.warning", has_text="Versions")
    expect(versions).to_contain_text("sliding over the last 7 full runs: 97% in the first third, and 67% in the last")
    page.get_by_role("link", name="See what changed and what slid").click()
    expect(page.locator("#drift")).to_be_in_viewport()
    expect(page.locator("#drift")).to_contain_text(re.compile(r"false alarms.*agent.py.*m-1 → m-2.*Slid most", re.S))
    assert (versions.locator(".change.agent").count(), versions.locator(".change.model").count()) == (6, 1)
    assert fits_a_phone(page)
    page.evaluate("document.querySelectorAll('#overview > :not(.sheet)').forEach(part => part.hidden = true)")
    assert len(re.findall(rb"/Type /Page\b", page.pdf(format="Letter"))) == 1
    with workbench(suite) as (root, _):
        page.goto(f"{root}runs")
        expect(page.locator("#drift.warning")).to_contain_text(
            re.compile(r"is sliding.*m-1 → m-2.*4 other changes", re.S)
        )
        assert (page.locator("polyline.sliding").count(), page.locator(".change").count()) == (1, 7)
        assert page.locator("img").count() == 0


def edit_cases(suite, change):
    suite.write("cases.yaml", change(json.loads(suite.read("cases.yaml"))))


@pytest.mark.parametrize("is_frozen", [False, True])
def test_an_incident_leaves_the_series_going(suite, is_frozen):
    make(suite, history="../history")
    if is_frozen:
        truebar.freeze(suite.path)
    ids = slide(suite)
    truebar.incident("c1", why="It came back.", suite=suite.path)
    shutil.rmtree(suite.path / ".truebar")
    report = night(suite, 18)
    assert (report.drift.sliding, report.drift.runs, report.ended_slide) == (True, [*ids, report.run.id], None)
    assert (drift(suite), "The set changed" in str(report)) == (report.drift, False)


@pytest.mark.parametrize(
    ("change", "added", "retired"),
    [
        (lambda cases: [*cases, {"id": "new", "input": 50, "expect": {"output": "ok"}}], 1, 0),
        (lambda cases: [case | {"id": f"{9 - case['input']}"} for case in cases], 0, 0),
        (lambda cases: cases[:-1], 0, 1),
    ],
)
def test_a_case_that_is_new_renamed_or_retired_leaves_the_series_going(suite, change, added, retired):
    ids = slide(make(suite))
    edit_cases(suite, change)
    found = night(suite, 18).drift
    assert (found.sliding, found.runs[:-1], found.added, found.retired) == (True, ids, added, retired)
    assert ("The set changed within these runs" in suite.cli("report", "--list").text) == bool(added or retired)


def test_new_cases_that_fail_are_no_slide_and_a_slide_in_them_alone_is(suite):
    make(suite)
    for _ in range(5):
        night(suite, 0)
    edit_cases(suite, lambda cases: cases + [{"id": f"n{n}", "input": -n, "expect": {"output": "ok"}} for n in (1, 2)])
    steady = [night(suite, 0) for _ in range(5)][-1]
    assert (steady.drift.sliding, len(steady.drift.runs), steady.drift.before) == (False, 10, steady.drift.after)
    edit_cases(suite, lambda cases: cases + [{"id": f"m{n}", "input": n, "expect": {"output": "ok"}} for n in (-8, -9)])
    found = [night(suite, wrong) for wrong in range(-45, -34)][-1].drift
    assert (found.sliding, {one.case for one in found.cases}) == (True, {"m-8", "m-9"})


@pytest.mark.parametrize(
    "change",
    [lambda cases: cases[4:], lambda cases: [cases[0] | {"expect": {"output": {"$contains": "k"}}}, *cases[1:]]],
)
def test_a_slide_that_an_edit_of_the_set_ends_is_told_until_the_new_set_has_five_runs(suite, change):
    ids = slide(make(suite))
    edit_cases(suite, change)
    suite.set_luck("15 m-1 fail")
    done = suite.cli("run", "--markdown", "night.md")
    for text in map(words, (done.out, suite.read("night.md"))):
        assert f"was sliding up to run {ids[-1]}" in text
    assert "sliding" in suite.cli("report", "--list").text
    assert suite.cli("report", "--json").data["ended_slide"]["runs"] == ids
    assert [bool(night(suite, 15).ended_slide) for _ in range(4)] == [True, True, True, False]


def test_an_edit_after_a_steady_series_gets_no_note(suite):
    make(suite)
    for wrong in (3, 5, 2, 4, 4):
        night(suite, wrong)
    make(suite, {"expect": {"output": {"$contains": "o"}}})
    assert night(suite, 4).notes == []
