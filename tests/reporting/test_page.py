"""The gate owner's page and the labelling app, in a real browser."""

import json
import re

from browsing import opened
from playwright.sync_api import expect
from support import HOSTILE

import truebar


def test_the_page_answers_filters_and_opens_a_trial_with_no_network(page, example):
    requests = []
    page.on("request", lambda request: requests.append(request.url))
    opened(page, example, "run")
    expect(page.locator("h1")).to_have_text("This agent must not ship.")
    expect(page.locator(".questions .question").first).to_contain_text("2 never-ship failures, in big-return.")
    expect(page.locator(".questions .question").nth(3)).to_contain_text(
        "6 trials claimed an action that never happened"
    )
    expect(page.locator(".question svg circle")).to_have_count(10)
    expect(page.locator(".matrix .wrong")).to_have_text(["4", "2"])
    rows = page.locator(".grid li:visible")
    expect(rows).to_have_count(21)
    page.select_option("#show", "flaky")
    page.select_option("#slice", "kind=edge")
    expect(rows).to_have_count(4)
    page.fill("#find", "BIG-")
    expect(rows).to_have_count(1)
    for key in ("Tab", "ArrowRight", "ArrowRight", "Enter"):
        page.keyboard.press(key)
    expect(page.locator("#trial-title")).to_have_text("big-return · Trial 3: never-ship")
    expect(page.locator("#trial")).to_contain_text("state.orders.R-201.refunds[0] added: 124000")
    page.keyboard.press("Escape")
    expect(page.locator("#trial")).to_be_hidden()
    assert [url for url in requests if not url.startswith("file:")] == []


def test_the_first_part_prints_on_one_sheet_and_fits_a_phone_and_the_dark(page, example):
    example.edit("truebar.yaml", "# judge:", "production: {rate: 0.97, label: tickets resolved in March}\njudge:")
    truebar.calibrate(example.path / "labels.csv", suite=example.path)
    for step in (
        ["freeze"],
        ["run", "--agent", "agent.py:revised"],
        ["baseline"],
        ["sign", "--by", "owner"],
        ["audit"],
    ):
        assert example.cli(*step).code == 0
    opened(page, example, "run")
    expect(page.locator(".sheet")).to_contain_text("97%, tickets resolved in March")
    light = page.evaluate("getComputedStyle(document.body).backgroundColor")
    page.emulate_media(color_scheme="dark")
    assert page.evaluate("getComputedStyle(document.body).backgroundColor") != light
    page.set_viewport_size({"width": 360, "height": 700})
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
    page.evaluate("document.querySelectorAll('#overview > :not(.sheet)').forEach(part => part.hidden = true)")
    for paper in ("A4", "Letter"):
        assert len(re.findall(rb"/Type /Page\b", page.pdf(format=paper))) == 1


def test_what_the_suite_does_not_say_is_unanswered_and_the_trend_breaks_with_the_set(page, suite):
    suite.make({"expect": {"output": "x"}}).run()
    suite.run()
    suite.configure(trials=2)
    opened(page, suite, "run")
    expect(page.locator(".unanswered h2")).to_contain_text(["Target", "Coverage"])
    expect(page.locator(".trend polyline")).to_have_count(2)
    expect(page.locator(".trend .break")).to_have_count(1)


def test_markup_stays_text_on_the_page(page, suite):
    suite.make({"id": HOSTILE, "input": HOSTILE, "tags": {"t": HOSTILE}, "expect": {"output": "y"}}, name=HOSTILE)
    opened(page, suite, "run").locator("#grid .cell").click()
    expect(page.locator("#trial .step.agent")).to_contain_text("</script><img src=x onerror=alert(1)>")
    assert (page.locator("img").count(), page.locator("script").count()) == (0, 2)


def test_a_large_run_gives_a_small_page_that_says_what_it_left_out(page, suite):
    suite.make(
        [], "async def agent(n): return f'{n}/{truebar.current().trial} <reply> ' * 150", trials=10, concurrency=64
    )
    rows = (json.dumps({"id": n, "input": n, "expect": {"output": {"$contains": "reply"}}}) for n in range(10_000))
    suite.write(
        "cases.jsonl",
        "\n".join(rows).replace(
            '9999, "expect": {"output": {"$contains": "reply"', '9999, "expect": {"output": {"$contains": "no"'
        ),
    )
    suite.configure(cases="cases.jsonl")
    opened(page, suite, "run")
    assert (suite.path / "page.html").stat().st_size < 10_000_000
    expect(page.locator("#cases .left-out")).to_contain_text(re.compile(r"9,000 cases .* transcripts that did not fit"))
    page.locator("#grid .failed").first.click()
    expect(page.locator("#trial")).to_contain_text("9999/1 <reply>")
