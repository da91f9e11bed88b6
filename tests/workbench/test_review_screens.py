"""Freezing, amendments and baselines, in a real browser."""

import pytest
from browsing import fits_a_phone, serious_violations, workbench
from playwright.sync_api import expect
from support import LUCK

import truebar
from truebar.store.baselines import baselines_in_force
from truebar.store.record import RecordFolder

CASES = "- id: a\n  input: <img src=x>\n  expect: {output: ok} # agreed\n"


@pytest.fixture(autouse=True)
def confirming(page):
    page.on("dialog", lambda dialog: dialog.accept())


def decide(page, button, by="Ana", reviewer="Ben"):
    page.locator("[name=by]").fill(by)
    page.get_by_label("Reviewer").fill(reviewer)
    page.get_by_label("Why you accept or refuse").fill("<img src=y> It is so.")
    page.get_by_role("button", name=button).click()


def test_a_set_is_frozen_and_only_the_amendment_that_was_shown_is_accepted(suite, page):
    with workbench(suite.make(CASES)) as (root, server):
        page.goto(root + "reviews")
        page.get_by_role("button", name="Freeze the set").click()
        expect(page.locator("main")).to_contain_text("Nothing waits for a review")
        suite.run()
        suite.edit("cases.yaml", "output: ok", "output: bent")
        page.reload()
        expect(page.get_by_role("note")).to_contain_text("a has just failed")
        expect(page.locator(".sides p")).to_have_text(["Before“ok”", "After“bent”"])
        assert serious_violations(page) == []
        assert fits_a_phone(page)
        suite.edit("cases.yaml", "bent", "unseen")
        decide(page, "Accept")
        expect(page.get_by_role("alert")).to_contain_text("changed since they were shown")
        expect(page.get_by_label("Reviewer")).to_have_value("Ben")
        decide(page, "Accept", reviewer="ana")
        expect(page.get_by_role("alert")).to_contain_text("someone other than the author")
        assert truebar.amend(suite.path).version == 1
        decide(page, "Accept")
        expect(page.locator("#history")).to_contain_text("by Ana, reviewed by Ben")
        assert page.locator("main img").count() == 0
        server.kill()
    assert [edit.after for edit in truebar.history(suite.path).versions[1].edits] == [{"expect": {"output": "unseen"}}]


def test_a_refused_amendment_still_holds_the_gate_until_it_is_put_back(suite, page):
    held_out = "- {id: h, input: x, holdout: true, expect: {output: unseen}}\n"
    truebar.freeze(suite.make(CASES + held_out).path)
    suite.edit("cases.yaml", "output: ok", "output: bent")
    suite.edit("cases.yaml", "unseen", "unseen too")
    with workbench(suite) as (root, _):
        page.goto(root + "reviews")
        decide(page, "Refuse", by="")
        expect(page.locator("#refusals")).to_contain_text("Refused by Ben")
        assert len(truebar.amend(suite.path).edits) == 2
        assert "unseen" not in page.content()
        expect(page.locator("article").last).to_contain_text("What should happen")
        assert serious_violations(page) == []
        page.get_by_role("button", name="Put it back").click()
        expect(page.get_by_role("status")).to_contain_text("a is as it was")
    assert suite.read("cases.yaml").startswith(CASES)


def test_a_baseline_is_promoted_and_a_worse_one_needs_a_review(suite, page):
    suite.make(CASES, LUCK + "def agent(text): return luck()", trials=20)
    good, bad = (suite.set_luck(luck).run().run.id for luck in ("ok", "no"))

    def in_force():
        return [(one.run, one.review and one.review.reviewer) for one in baselines_in_force(RecordFolder(suite.path))]

    with workbench(suite) as (root, _):
        page.goto(f"{root}runs/{good}")
        page.get_by_role("link", name="Make this run the baseline").click()
        page.get_by_role("button", name="Make it the baseline").click()
        expect(page.get_by_role("status")).to_contain_text("is now the baseline")
        page.goto(f"{root}reviews/baseline?run={bad}")
        expect(page.locator("tbody tr")).to_have_text(["a20 of 200 of 20"])
        assert serious_violations(page) == []
        assert fits_a_phone(page)
        decide(page, "Refuse")
        expect(page.locator("#refusals")).to_contain_text(bad)
        assert in_force() == [(good, None)]
        page.goto(f"{root}reviews/baseline?run={bad}")
        decide(page, "Accept the worse baseline")
        expect(page.get_by_role("status")).to_contain_text("is now the baseline")
    assert in_force() == [(bad, "Ben")]
