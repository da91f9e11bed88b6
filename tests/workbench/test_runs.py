"""The workbench's guard, its list of runs, and signing."""

import http.client
import json
import re
from contextlib import closing
from urllib.parse import urlsplit

import pytest
from browsing import fits_a_phone, serious_violations, workbench
from playwright.sync_api import expect
from support import COVERED, wait_until

import truebar
from truebar.workbench.server import ROUTES


@pytest.fixture
def shipping(suite):
    suite.make({"expect": {"output": "x"}}, name="shop-of-secrets", **COVERED)
    truebar.freeze(suite=suite.path)
    suite.run()
    return suite


def test_strangers_change_and_learn_nothing_at_any_address(shipping):
    run = truebar.report(suite=shipping.path).run.id
    with workbench(shipping) as (root, _):
        address = urlsplit(root)

        def answer(method, path, **headers):
            with closing(http.client.HTTPConnection(address.hostname, address.port)) as connection:
                form = {"Content-Type": "application/x-www-form-urlencoded"}
                connection.request(
                    method, path, "by=eve&decision=release" if method == "POST" else None, form | headers
                )
                response = connection.getresponse()
                return response.status, response.read().decode()

        for route in (*ROUTES, "nothing"):
            path = re.sub(r"\(.*?\)", run, route)
            for method in ("GET", "POST"):
                tries = [answer(method, f"{start}{path}") for start in ("/", "//", "/wrong/")]
                strangers = {"Origin": "http://other.invalid"}, {"Origin": "null"}, {"Host": "other.invalid"}
                tries += (answer(method, address.path + path, **headers) for headers in strangers)
                assert set(tries) == {(403, "Open the address that Truebar printed.")}, path
        assert not shipping.in_record("sign-offs")
        assert answer("POST", f"{address.path}runs/{run}/sign")[0] == 303
    assert truebar.status(shipping.path)


def decide(page, name, reason, button):
    page.get_by_label("Your name").fill(name)
    page.get_by_label("Why, if you").fill(reason)
    page.once("dialog", lambda dialog: dialog.accept())
    page.get_by_role("button", name=button, exact=True).click()


def test_an_owner_finds_a_run_releases_it_and_rejects_it(page, shipping):
    with workbench(shipping) as (root, _):
        page.goto(root)
        assert (serious_violations(page), fits_a_phone(page)) == ([], True)
        page.locator("tbody a").click()
        page.get_by_label("Your name").fill("ana")
        page.keyboard.press("Enter")
        page.get_by_role("button", name="Release").click()  # the question is dismissed
        assert not shipping.in_record("sign-offs")
        decide(page, "ana", "", "Release")
        expect(page.locator(".stamp")).to_have_text("RELEASED")
        assert truebar.status(shipping.path)
        decide(page, "ana", "--waive=no", "Reject")
        expect(page.locator(".verdict")).to_contain_text("Rejected by ana")
        assert truebar.status(shipping.path).sign_off.reason == "--waive=no"


def test_it_signs_nothing_that_the_command_would_refuse_and_runs_no_code_itself(chromium, suite):
    suite.make(
        {"never": {"output": "x"}},
        tools="import os, truebar\nopen('../pids', 'a').write(f'{os.getpid()} ')\n@truebar.tool\ndef pay(): pass",
    )
    suite.cli("run")
    with workbench(suite) as (root, process), chromium.new_page() as page:
        page.goto(root)
        page.locator("tbody a").click()
        decide(page, "ana", "It is late", "Release with a waiver")
        expect(page.get_by_role("alert")).to_contain_text("A never-ship failure or a failed regression case cannot")
        expect(page.get_by_label("Why, if you")).to_have_value("It is late")
        assert not suite.in_record("sign-offs")
        assert str(process.pid) not in (suite.path.parent / "pids").read_text().split()


def test_a_run_in_progress_is_followed_to_its_end(page, suite):
    agent = (
        "import os, time\ndef agent(n):\n    while n and not os.path.exists('../go'): time.sleep(0.05)\n    return 1"
    )
    suite.make([{"input": n, "expect": {"output": 1}} for n in range(2)], agent)
    with suite.start("run") as running, workbench(suite) as (root, _):
        wait_until(lambda: json.loads(suite.cli("report", "--json").out).get("trials", {}).get("passed"))
        page.goto(root)
        expect(page.locator("progress")).to_have_attribute("value", "1")
        (suite.path.parent / "go").touch()
        expect(page.locator("tbody .pill")).to_have_text("SHIP", timeout=30_000)
        assert running.wait() == 0


def test_two_or_more_runs_are_compared(page, suite):
    cases = [{"id": f"c{n}", "input": n, "expect": {"output": 1}} for n in range(12)]
    for name, passing in (("first", 12), ("second", 11), ("third", 2)):
        suite.make(cases, f"def agent(n): return int(n < {passing})", gate={"min_pass_rate": 0.5}).run(name=name)
    with workbench(suite) as (root, _):
        page.goto(root)
        for box in page.get_by_role("checkbox").all():
            box.check()
        page.get_by_role("button", name="Compare").click()
        expect(page.locator(".answer")).to_contain_text("Cannot be told from it: second. Worse: third.")
        page.go_back()
        for box, is_wanted in zip(page.get_by_role("checkbox").all(), (False, True, True), strict=True):
            box.set_checked(is_wanted)
        page.get_by_role("button", name="Compare").click()
        assert (serious_violations(page), fits_a_phone(page)) == ([], True)
        page.locator("#moved").get_by_role("link", name="0 of 1").click()
        expect(page.locator("#trial-title")).to_have_text("c11 · Trial 1: failed")


def test_a_run_that_was_resumed_meanwhile_is_shown_as_it_is_now(page, suite):
    agent = """
        import os
        def agent(n):
            if n and not os.path.exists('../go'): raise ConnectionError('down')
            return n
    """
    suite.make([{"input": n, "expect": {"output": 0}} for n in range(2)], agent, retries=0)
    run = suite.run().run.id
    with workbench(suite) as (root, _):
        page.goto(f"{root}runs/{run}")
        expect(page.locator(".stamp")).to_have_text("HOLD")
        (suite.path.parent / "go").touch()
        assert suite.cli("run", "--resume").code == 1
        page.reload()
        expect(page.locator(".stamp")).to_have_text("BLOCK")
        expect(page.locator("#grid .failed")).to_have_count(1)
