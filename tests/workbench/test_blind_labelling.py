"""What the labelling screens keep from a rater, and that what they show stays text."""

import pytest
from browsing import workbench
from playwright.sync_api import expect

from truebar.labelling.session import Rating
from truebar.suite.reading import read_suite
from truebar.workflows.samples import Samples

MARKUP = '</script><img src=x onerror="document.title=1"><!--<script>'
JUDGE = """
import json
def stand_in(messages):
    return json.dumps({"kind": {"reason": "Scripted.", "verdict": "pass"}})
"""


def sampled(suite, inputs, question="Is it kind", agent="def agent(text): return text"):
    suite.write("rubric.yaml", {"criteria": [{"id": "kind", "question": question}]})
    suite.write("judge.py", JUDGE)
    cases = [{"id": f"c{number}", "input": text} for number, text in enumerate(inputs)]
    suite.make(cases, agent, judge={"model": "judge.py:stand_in", "rubric": "rubric.yaml"}).run()
    return Samples(read_suite(suite.path)).for_rater("ana", None, len(inputs), "new")


def label_all(suite, sample, rater, passed, note=""):
    ratings = [Rating(number, "kind", passed, note=note) for number in range(1, len(sample.items) + 1)]
    Samples(read_suite(suite.path)).session(sample, rater).add(ratings)


def test_markup_in_an_input_an_output_a_criterion_and_a_note_stays_text(page, suite):
    agent = f"def agent(text): return {'output ' + MARKUP!r}"
    sample = sampled(suite, [f"input {MARKUP}"], f"question {MARKUP}", agent)
    label_all(suite, sample, "ana", True, f"note {MARKUP}")
    label_all(suite, sample, "ben", False)

    def shows_as_text(*parts):
        for part in parts:
            expect(page.locator("main")).to_contain_text(f"{part} {MARKUP}")
        assert page.locator("img").count() == 0

    with workbench(suite) as (root, _):
        page.goto(f"{root}label/{sample.id}?by=ana")
        shows_as_text("input", "output", "question")
        expect(page.locator("#comment")).to_have_value(f"note {MARKUP}")
        for path in (f"label/{sample.id}/done?by=ana", "splits"):
            page.goto(root + path)
            shows_as_text("question", "note")
        page.click(".split a")
        shows_as_text("input", "output", "question", "note")
        page.goto(root + "judge")
        shows_as_text("output", "question")


@pytest.mark.parametrize("meanwhile", ["nothing", "ben looks", "ben is done"])
def test_a_rater_is_shown_no_split_on_a_case_that_they_have_yet_to_label(page, suite, meanwhile):
    sample = sampled(suite, ["one", "two", "three"])
    label_all(suite, sample, "ana", True)
    label_all(suite, sample, "ben", False, "THEIR VIEW")
    other = page.context.new_page()
    with workbench(suite) as (root, _):
        other.goto(root + "splits")
        splits = [link.get_attribute("href").split("/")[-1] for link in other.locator(".split a").all()]
        page.goto(f"{root}label/{sample.id}?by=cy")
        if meanwhile == "ben looks":
            other.goto(f"{root}label/{sample.id}?by=ben")
        page.keyboard.press("p")
        expect(page.locator("#saving")).to_have_text("1 of 3 saved")
        if meanwhile == "ben is done":
            other.goto(f"{root}label/{sample.id}/done?by=ben")
            other.click("button:text-is('I am done')")
        other.goto(root + "splits")
        expect(other.locator(".split b").first).to_have_text(sample.items[0].case)
        expect(other.locator(".split")).to_have_count(1)
        expect(other.locator("main")).to_contain_text("2 splits cannot be shown yet, because cy")
        assert sum("The verdict that stands" in other.goto(f"{root}splits/{one}").text() for one in splits) == 1
        assert "THEIR VIEW" not in other.goto(f"{root}label/{sample.id}/done?by=cy").text()


def test_a_case_that_was_held_out_after_the_draw_is_not_shown(page, suite):
    sample = sampled(suite, ["SECRET", "open"])
    suite.edit("cases.yaml", '"SECRET"', '"SECRET", "holdout": true')
    number = [item.case for item in sample.items].index("c0") + 1
    with workbench(suite) as (root, _):
        assert "SECRET" not in page.goto(f"{root}label/{sample.id}?by=ana#{number}").text()
        expect(page.locator("#evidence")).to_contain_text("held out")
        page.click("#skip")
        page.goto(f"{root}label/{sample.id}?by=ana#{3 - number}")
        expect(page.locator("#evidence")).to_contain_text("open")


def test_nor_is_it_written_to_a_sheet(suite):
    sampled(suite, ["SECRET", "open"])
    suite.edit("cases.yaml", '"SECRET"', '"SECRET", "holdout": true')
    assert suite.cli("label", "--rater", "ana", "--sheet", "late.csv").code == 0
    assert ("SECRET" in suite.read("late.csv"), "open" in suite.read("late.csv")) == (False, True)
    assert suite.cli("label", "--rater", "ana", "--from-sheet", "late.csv").code == 0
