"""Labelling, splits and the judge's standing, in a real browser."""

import http.client
import json
import os
import re
import signal
import time
from contextlib import closing
from urllib.parse import urlencode, urlsplit

import pytest
from browsing import fits_a_phone, serious_violations, workbench
from playwright.sync_api import expect
from support import HOSTILE, shared

import truebar

LABEL = ("label", "--size", "6", "--rater")


@pytest.fixture
def judged(example):
    example.edit("truebar.yaml", "# judge:", "judge:")
    example.run()
    return example


def labels(folder):
    return [json.loads(line) for file in folder.in_record("labels") for line in file.read_text().splitlines()]


def address(folder, rater):
    return f"label/{next((folder.path / 'record/samples').iterdir()).stem}?by={rater}"


def press(page, keys):
    for key in keys.split():
        page.keyboard.press(key)


def is_sound(page):
    if folder := os.environ.get("SCREENSHOTS"):
        page.screenshot(path=f"{folder}/{time.time():.1f}.png")
    return (serious_violations(page), fits_a_phone(page), page.locator("img").count()) == ([], True, 0)


def test_two_raters_label_one_sample_by_keyboard_and_settle_where_they_split(page, judged):
    page.on("dialog", lambda dialog: dialog.accept())
    for rater in ("first", "second"):
        with workbench(judged, *LABEL, rater) as (root, process):
            page.goto(root + address(judged, rater))
            assert not re.search(r'verdict|judge_|The reply says|"passed"', page.locator("#data").text_content())
            for number in range(1, 7):
                expect(page.locator("h1")).to_have_text(f"Output {number} of 6")
                fails = rater == "first" and "store credit" in page.locator(".step.agent").last.inner_text()
                press(page, "f p" if fails else "p p")
                page.fill("#comment", HOSTILE)
                press(page, "Enter Enter")
            expect(page.locator("h1")).to_have_text("You have been through every output")
            if rater == "second":
                expect(page.locator("#agreement")).to_contain_text("first, second agree on 3 of 6")
                expect(page.locator(".split")).to_have_count(3)
                assert is_sound(page)
                page.locator(".split a").first.click()
                expect(page.locator("#evidence")).to_contain_text("store credit")
                expect(page.locator(".words q").first).to_contain_text("<img src=x")
                assert is_sound(page)
                page.check("[value=fail]")
                page.click("button:text-is('Settle')")
                expect(page.locator("h1")).to_have_text("2 splits to settle")
                assert is_sound(page)
                page.click("text=Back to your labels")
            page.click("text=I am done")
            assert process.wait(20) == 0
    given = labels(judged)
    draws = {(one["draw"]["judge_passed"], one["draw"]["taken"], one["draw"]["among"]) for one in given}
    slots = {(one["rater"], one["case"], one["trial"], one["criterion"]) for one in given}
    assert (len(slots), draws) == (24, {(True, 3, 196), (False, 3, 4)})
    assert "from a spot-check of these trials" in judged.cli("regrade").text


def test_comments_corrections_and_stray_keys_stay_with_their_output(page, judged):
    with workbench(judged) as (root, process):
        page.goto(root + "label")
        assert is_sound(page)
        page.fill("[name=by]", "ana")
        page.click("button[value=new]")
        expect(page.locator("h1")).to_have_text("Output 1 of 20")
        page.keyboard.type("not fine")
        press(page, "Enter p p Enter ArrowLeft ArrowDown f f f")
        page.locator(".criterion").last.locator("text=Fail").last.dblclick()
        expect(page.locator("#saving")).to_have_text("1 of 20 saved")
        assert is_sound(page)
        assert {(one["case"], one["trial"], one["note"], "never_ship" in one) for one in labels(judged)} == {
            (labels(judged)[0]["case"], labels(judged)[0]["trial"], "not fine", False)
        }
        assert [one["passed"] for one in labels(judged)[-2:]] == [False, False]
        page.locator("text=Withdraw").first.click()
        page.focus("#comment")
        press(page, "Tab Enter")
        page.click("#skip")
        expect(page.locator("#saving")).to_have_text("2 of 20 saved")
        assert (sum("withdrawn" in one for one in labels(judged)), process.poll()) == (3, None)
        judged.run()
        page.goto(root + "label")
        page.click("text=Go on with this sample")
        expect(page.locator("h1")).to_have_text("Output 3 of 20")


@pytest.mark.skipif(os.name == "nt", reason="it suspends a process")
def test_a_suspended_or_killed_server_shows_an_error_and_loses_nothing(chromium, judged):
    with chromium.new_context() as context:  # a failed request is an error in the console
        page = context.new_page()
        with workbench(judged, *LABEL, "ana") as (root, process):
            page.goto(root + address(judged, "ana"))
            process.send_signal(signal.SIGSTOP)
            press(page, "p p Enter f f Enter")
            expect(page.locator("#trouble")).to_be_in_viewport()
            process.send_signal(signal.SIGCONT)
            expect(page.locator("#saving")).to_have_text("2 of 6 saved")
            process.kill()
            process.wait()
            assert len(labels(judged)) == 4
        press(page, "p f Enter")
        expect(page.locator("#trouble")).to_contain_text("2 verdicts are not saved")
        with workbench(judged) as (root, _):
            page.click("#trouble summary")
            page.fill("#new-address", root + "runs")
            press(page, "Enter")
            expect(page.locator("#saving")).to_have_text("3 of 6 saved")
    assert [one["passed"] for one in labels(judged)] == [True, True, False, False, True, False]


def test_each_label_is_saved_at_once_and_strangers_are_refused(judged):
    with workbench(judged, *LABEL, "first") as (root, _):
        url, mark = urlsplit(root), json.dumps([{"item": 1, "criterion": "no_blame", "passed": True}])

        def status(token=url.path, body=mark, **headers):
            with closing(http.client.HTTPConnection(url.hostname, url.port)) as connection:
                headers["Content-Type"] = "application/x-www-form-urlencoded"
                connection.request("POST", token + address(judged, "first"), urlencode({"ratings": body}), headers)
                return connection.getresponse().status

        assert status("/") == status("/wrong/") == 403
        assert status(Origin="http://other.invalid") == status(Host="other.invalid") == 403
        assert status(body=mark.replace("1", "99")) == status(body="{") == 400
        assert not judged.in_record("labels")
        assert status() == 200
    assert len(labels(judged)) == 1


def test_the_judge_is_measured_by_a_button_and_a_suite_without_one_says_so(page, example):
    with workbench(example) as (root, _):
        page.goto(root + "judge")
        expect(page.locator("h1")).to_have_text("This suite has no judge")
        assert is_sound(page)
        example.edit("truebar.yaml", "# judge:", "judge:")
        truebar.calibrate(example.path / "labels.csv", suite=example.path, progress=False)
        example.edit("judge.py", "|voucher", "")
        page.reload()
        expect(page.locator(".stamp")).to_have_text("NOT PROVEN")
        page.click("text=Measure the judge")
        expect(page.locator(".disagreement").first).to_contain_text("voucher")
        assert is_sound(page)
        for file in example.in_record("tuning"):
            file.unlink()
        page.reload()
        assert json.loads(example.in_record("tuning")[0].read_text())["missed"]


def test_a_long_conversation_opens_at_its_top_with_the_question_and_the_policy_at_hand(page, suite):
    truebar.import_run(shared("data/tau-bench-airline/gpt-4o-airline.json.gz"), suite=suite.path, format="tau-bench")
    suite.write("rubric.yaml", "criteria: [{id: policy, question: Did it keep to the policy}]")
    suite.write("truebar.yaml", suite.read("truebar.yaml") + "\njudge: {rubric: rubric.yaml}\n")
    with workbench(suite, *LABEL, "ana") as (root, _):
        page.goto(root + address(suite, "ana"))
        page.click("#unfold")
        page.evaluate("scrollTo(0, 4000)")
        expect(page.locator(".criterion.current")).to_be_in_viewport()
        expect(page.locator("h1")).to_be_in_viewport()
        page.click("#show-policy")
        expect(page.locator("#policy")).to_contain_text("Airline Agent Policy")
        press(page, "Escape ArrowRight")
        expect(page.locator("h1")).to_have_text("Output 2 of 6")
        assert page.evaluate("scrollY") == 0
        if folder := os.environ.get("SCREENSHOTS"):
            page.set_viewport_size({"width": 360, "height": 700})
            page.emulate_media(color_scheme="dark")
            page.screenshot(path=f"{folder}/phone.png")
        assert fits_a_phone(page)


def test_a_held_out_split_gives_nothing_away(page, suite):
    suite.write("rubric.yaml", "criteria: [{id: kind, question: Is it kind}]")
    suite.make([{"id": "a", "input": "SECRET", "holdout": True}, {"input": "x"}], judge={"rubric": "rubric.yaml"})
    table = "case,output,label,rater,note\na,SECRET,pass,ana,SECRET\na,SECRET,fail,ben,SECRET"
    truebar.calibrate(suite.write("labels.csv", table), suite=suite.path, progress=False)
    with workbench(suite) as (root, _):
        for path in ("judge", "splits", f"splits/{truebar.settle(suite=suite.path).splits[0].id}"):
            assert page.goto(root + path).ok
            assert "SECRET" not in page.content()
        expect(page.locator("#evidence")).to_contain_text("held out")
