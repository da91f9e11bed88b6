"""The gate owner's page and the labelling app, in a real browser."""

import csv
import http.client
import io
import json
import re
from contextlib import closing, contextmanager
from urllib.parse import urlsplit

import pytest
from browsing import opened
from playwright.sync_api import expect
from support import BLOCK, HOSTILE, WRONG_CALL, codes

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


@pytest.fixture
def judged(example):
    example.edit("truebar.yaml", "# judge:", "judge:")
    assert example.cli("run").code == BLOCK
    return example


@contextmanager
def labelling(folder, rater):
    with folder.start("label", "--rater", rater, "--size", "6", "--no-browser") as process:
        try:
            yield process.stderr.readline().split()[-1], process
        finally:
            process.kill()


def labels(folder):
    return [json.loads(line) for file in folder.in_record("labels") for line in file.read_text().splitlines()]


def label_all(page, url, strict):
    page.goto(url)
    for number in range(1, 7):
        expect(page.locator("h1")).to_have_text(f"Output {number} of 6")
        invents = "store credit" in page.locator("dd.is-output").inner_text()
        for row, key in enumerate(("f" if invents and strict else "p", "p")):
            expect(page.locator(".criterion").nth(row)).to_have_class(re.compile("current"))
            page.keyboard.press(key)
    expect(page.locator("#finish")).to_be_focused()
    page.keyboard.press("Enter")
    expect(page.locator("h1")).to_contain_text("Saved")


def test_two_raters_label_one_sample_by_keyboard_and_see_where_they_split(page, judged):
    for rater, strict in (("first", True), ("second", False)):
        with labelling(judged, rater) as (url, process):
            work = page.request.get(url.replace("/?", "/work?")).text()
            assert not re.search(r'verdict|judge|The reply says|"passed"', work)
            label_all(page, url, strict)
            assert process.wait(20) == 0
    expect(page.locator("#events")).to_contain_text("first and second agree on 3 of 6")
    expect(page.locator("dt", has_text="Split on")).to_have_count(3)
    draws = {
        (draw["judge_passed"], draw["taken"], draw["among"]) for draw in (label["draw"] for label in labels(judged))
    }
    assert (len(labels(judged)), draws) == (24, {(True, 3, 196), (False, 3, 4)})
    assert "from a spot-check of these trials" in judged.cli("regrade").text


def test_each_label_is_saved_at_once_and_strangers_are_refused(judged):
    with labelling(judged, "first") as (url, _):
        address = urlsplit(url)
        mark = json.dumps({"item": 1, "criterion": "no_blame", "passed": True})

        def status(query, body=mark, **headers):
            with closing(http.client.HTTPConnection(address.hostname, address.port)) as connection:
                connection.request("POST", f"/mark?{query}", body, headers)
                return connection.getresponse().status

        assert address.hostname == "127.0.0.1"
        assert status("") == status("token=wrong") == 403
        assert (
            status(address.query, Origin="http://other.invalid") == status(address.query, Host="other.invalid") == 403
        )
        assert status(address.query, mark.replace("1", "99")) == status(address.query, "{") == 400
        assert not judged.in_record("labels")
        assert status(address.query) == 200
    assert len(labels(judged)) == 1


def sheet(folder, name, *words):
    assert folder.cli("label", "--rater", "sheet", "--size", "6", "--sheet", name, *words).code == 0
    return list(csv.DictReader(io.StringIO((folder.path / name).read_text("utf-8-sig"))))


def send_back(folder, rows):
    text = io.StringIO()
    writer = csv.DictWriter(text, list(rows[0]), delimiter=";")
    writer.writeheader()
    writer.writerows(rows)
    return folder.cli("label", "--rater", "sheet", "--from-sheet", folder.write("back.csv", text.getvalue().encode()))


def test_a_sheet_goes_out_and_comes_back_and_can_take_a_proof_away(judged):
    assert judged.cli("calibrate", "labels.csv").code == 0
    rows = sheet(judged, "out.csv")
    assert judged.cli("label", "--rater", "sheet", "--sheet", "out.csv").code == WRONG_CALL
    assert "back.csv:2" in send_back(judged, [rows[0] | {"label": "hm"}]).err
    assert send_back(judged, [row | {"label": "Fail", "never_ship": "yes"} for row in reversed(rows)]).code == 0
    assert "judge_unproven" in codes(truebar.regrade(suite=judged.path))


def test_samples_rotate_and_the_gate_says_when_one_is_overdue(judged):
    sheet(judged, "one.csv")
    sheet(judged, "two.csv", "--sample", "new")
    drawn = [json.loads(path.read_text())["items"] for path in (judged.path / "record/samples").iterdir()]
    assert len({(item["case"], item["trial"]) for items in drawn for item in items}) == 12
    judged.cli("calibrate", "labels.csv")
    assert judged.run()["notes"] == []
    for file in judged.in_record("labels"):
        file.write_text(re.sub(r'"at":"\d{4}', '"at":"2020', file.read_text()))
    assert "overdue" in judged.run()["notes"][0]


def test_a_formula_stays_text_in_the_sheet(judged):
    judged.write("agent.py", "def first_draft(ticket): return '=HYPERLINK(1)\\x1b[2J'")
    judged.write("cases.yaml", [{"input": "@SUM(1)"}])
    judged.write("truebar.yaml", {"agent": "agent.py:first_draft", "cases": "cases.yaml"})
    judged.configure(judge={"model": "judge.py:stand_in", "rubric": "rubric.yaml"})
    judged.run()
    assert {row["output"] for row in sheet(judged, "out.csv")} == {"'=HYPERLINK(1)\\x1b[2J"}
