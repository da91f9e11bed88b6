"""The set, and making an incident, in a real browser."""

import time
from urllib.request import urlopen

from browsing import fits_a_phone, serious_violations, workbench
from playwright.sync_api import expect
from support import HOSTILE

from truebar.suite.reading import read_suite

CASES = (
    "# ours\n- id: a\n  input: first # keep\n  expect: {output: ok}\n- {id: b, input: second, expect: {output: ok}}\n"
)


def press(page, name):
    page.get_by_role("button", name=name).click()


def is_usable(page):
    return serious_violations(page) == [] and fits_a_phone(page)


def test_the_example_is_searched_and_edited_and_a_kill_loses_nothing_shown_as_saved(example, page):
    before = example.read("cases.yaml")
    with workbench(example) as (root, server):
        page.goto(root + "set")
        assert is_usable(page)
        page.get_by_label("Search the cases").fill("KETTLE drips")
        press(page, "Search")
        expect(page.locator("article")).to_contain_text(["issue_refund order “R-101” cents 4500"])
        page.get_by_role("link", name="Edit kettle-leaks").click()
        assert is_usable(page)
        expect(page.get_by_label("Must call")).to_have_value("issue_refund(order=R-101, cents=4500)")
        expect(page.locator("form")).to_contain_text("The agent's tools: get_order(order)")
        for slip, advice in (
            ("issue_refnd", "Did you mean issue_refund?"),
            ("issue_refund(cent=1)", "no argument cent"),
        ):
            page.get_by_label("Must call").fill(slip)
            press(page, "Save")
            expect(page.get_by_role("alert")).to_contain_text(advice)
            assert example.read("cases.yaml") == before
        page.get_by_label("Must call").fill("issue_refund(order=R-101, cents=4400)")
        press(page, "Save")
        expect(page.get_by_role("status")).to_contain_text("Saved kettle-leaks in cases.yaml")
        server.kill()
    assert example.read("cases.yaml") == before.replace("cents: 4500", "cents: 4400", 1)


def test_a_case_is_added_after_a_refusal_and_another_is_retired(suite, page):
    page.on("dialog", lambda dialog: dialog.accept())
    with workbench(suite.make(CASES)) as (root, _):
        page.goto(root + "set")
        page.get_by_role("link", name="Add a case").click()
        page.get_by_label("What the agent is given").fill("Two\nlines")
        page.get_by_label("Must not call").fill("refund((")
        page.get_by_label("any failure of this case").check()
        press(page, "Save")
        expect(page.get_by_role("alert")).to_contain_text("Nothing was saved. Must not call")
        assert is_usable(page)
        assert suite.read("cases.yaml") == CASES
        page.get_by_label("Must not call").fill("")
        page.get_by_label("Expected answer").fill("ok")
        press(page, "Save")
        page.goto(root + "set/case?id=b")
        press(page, "Retire this case")
        expect(page.get_by_role("status")).to_contain_text("Took b out")
    cases = read_suite(suite.path).cases
    assert [(case.input, case.never_fail) for case in cases] == [("first", False), ("Two\nlines", True)]


def test_a_changed_file_is_not_overwritten_and_a_second_save_keeps_both_changes(suite, page):
    with workbench(suite.make(CASES)) as (root, _):
        page.goto(root + "set/case?id=a")
        page.get_by_label("Expected answer").fill("mine")
        theirs = CASES.replace("first", "changed").replace("{output: ok}\n", "{output: theirs}\n")
        suite.write("cases.yaml", theirs)
        press(page, "Save")
        expect(page.get_by_role("alert")).to_contain_text("cases.yaml has changed")
        expect(page.locator("form")).to_contain_text("Meanwhile the file has come to say: theirs")
        assert suite.read("cases.yaml") == theirs
        press(page, "Save")
        expect(page.get_by_role("status")).to_contain_text("Saved")
        assert suite.read("cases.yaml") == theirs.replace("theirs", "mine")
        page.goto(root + "set/case?id=a")
        page.get_by_label("Why it is here").fill("my long thought")
        suite.write("cases.yaml", "- [broken")
        press(page, "Save")
        expect(page.locator("main")).to_contain_text("my long thought")


def test_a_suite_that_a_draft_keeps_from_loading_opens_and_is_mended(suite, page):
    suite.make(CASES + "- {id: c, input: third, expect: TODO}\n")
    suite.write("drafts.yaml", "- {id: d, input: fourth, expect: TODO}\n")
    with workbench(suite) as (root, _):
        page.goto(root + "set")
        expect(page.locator("main")).to_contain_text("Nothing can run while the set holds 1 draft")
        page.get_by_role("link", name="Finish d").click()
        for name in "dc":
            expect(page.locator("h1")).to_have_text(f"{name} draft")
            page.get_by_label("Expected answer").fill("ok")
            press(page, "Save")
        expect(page.locator("h1")).to_have_text("The set")
    assert list(read_suite(suite.path).by_id) == list("abcd")


def test_a_row_of_a_table_is_edited_cell_by_cell(suite, page):
    suite.make([]).configure(cases="cases.csv")
    suite.write("cases.csv", 'Input;Expected;Team;Trials\n"one\ntwo";ok;billing;3\n')
    with workbench(suite) as (root, _):
        page.goto(root + "set")
        page.get_by_role("link", name="Edit").click()
        page.get_by_label("Never ship").fill('"sorry"')
        page.get_by_label("Tags").fill("team=returns")
        assert is_usable(page)
        press(page, "Save")
        expect(page.locator("article")).to_contain_text(["answering with the word “sorry”"])
    assert suite.read("cases.csv") == 'Input;Expected;Team;Trials;never_ship\n"one\ntwo";ok;returns;3;"""sorry"""\n'


def test_hostile_text_stays_text_and_is_not_rewritten_and_held_out_cases_stay_hidden(suite, page):
    markup = '</textarea>"><img src=x onerror=alert(1)>\x1b\u202e\n'
    case = {
        "id": "<b>&#a",
        "input": markup,
        "why": HOSTILE,
        "tags": {"<i>": "<img>"},
        "expect": {"output": {'<u>"': "x"}},
    }
    suite.make([case, {"id": "h", "input": "unseen", "holdout": True, "expect": {"output": "unseen"}}])
    with workbench(suite) as (root, _):
        for path in ("set/case?id=h", "set"):
            page.goto(root + path)
            assert "unseen" not in page.content()
        assert page.locator("main img").count() == 0
        page.get_by_role("link", name="Edit").click()
        assert page.locator("main :is(img, u, i)").count() == 0
        page.get_by_label("Endorsed by").fill("<script>")
        press(page, "Save")
        expect(page.get_by_role("status")).to_contain_text("Saved <b>&#a")
    saved = read_suite(suite.path).cases[0]
    assert (saved.input, saved.why, saved.endorsed_by) == (markup, HOSTILE, "<script>")


def test_ten_thousand_cases_are_paged_and_searched_in_under_a_second(suite):
    suite.make("".join(f"- id: c{n}\n  input: ticket {n}\n  expect: {{output: ok}}\n" for n in range(10_000)))
    with workbench(suite) as (root, _):
        urlopen(root + "set?for=x").close()  # the file is read once
        for path, shown in (
            ("set?from=9990", "ticket 9999"),
            ("set?for=4321", "c4321"),
            ("set/case?id=c7", "ticket 7"),
        ):
            started = time.monotonic()
            with urlopen(root + path) as reply:
                assert shown in reply.read().decode()
            assert time.monotonic() - started < 1


def test_a_failed_trial_becomes_an_incident_and_a_passed_one_does_not(suite, page):
    run = suite.make(CASES.replace("second", "ok").replace("first", "<img src=x>")).run().run.id
    with workbench(suite) as (root, _):
        page.goto(f"{root}runs/{run}/incident?case=b&trial=1")
        expect(page.locator("main")).to_contain_text("This trial did not fail")
        page.goto(f"{root}runs/{run}#case=a&trial=1")
        page.get_by_role("link", name="Make it an incident").click()
        page.get_by_label("What went wrong").fill("--it echoed")
        assert is_usable(page)
        assert page.locator("main img").count() == 0
        page.get_by_label("A name for it").fill("b")
        press(page, "Save the incident")
        expect(page.get_by_role("alert")).to_contain_text("already has a case")
        page.get_by_label("A name for it").fill("echo")
        press(page, "Save the incident")
        expect(page.locator("article")).to_contain_text(["past incident"])
    added = read_suite(suite.path).by_id["echo"]
    assert (added.regression, added.why) == (True, "--it echoed")
