from browsing import fits_a_phone, serious_violations, workbench
from playwright.sync_api import expect
from support import HOSTILE, TOOLS
from transcripts import GUARD, day, talk

import truebar


def test_a_hit_is_read_labelled_and_made_a_case(page, suite):
    suite.make({}, tools=TOOLS, rules=[GUARD])
    too_much = ("refund", {"cents": 9000})
    talks = talk(HOSTILE, too_much, asked="I am ana@example.invalid"), talk("Done", too_much, ("transfer", {}))
    truebar.freeze(suite.path)
    with workbench(suite) as (root, _):
        page.goto(f"{root}production")
        expect(page.locator("main")).to_contain_text("Nothing has been scanned")
        truebar.scan(day(suite, *talks), suite=suite.path)
        page.reload()
        expect(page.locator(".verdict")).to_contain_text("2 conversations did what must never happen")
        expect(page.locator("#gaps")).to_contain_text("the tool transfer")
        assert (serious_violations(page), fits_a_phone(page)) == ([], True)
        page.locator("#causes a").first.click()
        expect(page.locator(".step.marked")).to_contain_text("cents: 9000")
        expect(page.locator("form")).to_contain_text("may hold an email address")
        assert (serious_violations(page), fits_a_phone(page), page.locator("img").count()) == ([], True, 0)
        page.get_by_label("Your name").fill("ana")
        page.get_by_role("button", name="It must never happen").click()
        expect(page.locator("form")).to_contain_text("ana: It must never happen.")
        page.get_by_label("What happened here").fill("It paid too much")
        page.get_by_role("button", name="An incident").click()
        expect(page.get_by_role("status")).to_contain_text("It is now the regression case", timeout=30_000)
        expect(page.get_by_role("status")).to_contain_text("Take that out of")
        assert not any("ana@" in file.read_text() for file in (suite.path / "record").rglob("*.json"))
        page.get_by_role("link", name="Next with this cause").click()
        page.get_by_role("button", name="A draft").click()
        expect(page.get_by_role("status")).to_contain_text("It is now the draft")
    assert (len(suite.run().regressions), "TODO" in suite.read("drafts.yaml")) == (1, True)
