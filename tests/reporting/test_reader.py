"""Reading a run, in the page and the workbench: from the verdict to a cause, a case and the step that went wrong."""

import re
from contextlib import ExitStack

import pytest
from browsing import fits_a_phone, opened, serious_violations, workbench
from playwright.sync_api import expect
from support import COVERED, Folder, shared

import truebar


@pytest.fixture(scope="module")
def blocked(tmp_path_factory):
    """The example's first draft, against a baseline of the revised agent."""
    folder = Folder(tmp_path_factory.mktemp("blocked"))
    truebar.init(folder.path)
    folder.run(agent="agent.py:revised")
    truebar.baseline(suite=folder.path)
    folder.run()
    return folder


@pytest.fixture(scope="module")
def airline(tmp_path_factory):
    folder, file = Folder(tmp_path_factory.mktemp("airline")), "data/tau-bench-airline/gpt-4o-airline.json.gz"
    truebar.import_run(shared(file), format="tau-bench", suite=folder.path, progress=False)
    return folder


@pytest.fixture(params=["page", "workbench"])
def read(request, page):
    """Opens a folder's latest run in either."""
    with ExitStack() as stack:

        def go(folder):
            report = truebar.report(suite=folder.path)
            if request.param == "page":
                truebar.publish(report, html=folder.path / "page.html")
                page.goto((folder.path / "page.html").as_uri())
            else:
                page.goto(f"{stack.enter_context(workbench(folder))[0]}runs/{report.run.id}")
            return page

        yield go


def test_the_top_leads_to_the_worst_failure_in_words_and_to_what_fell(read, blocked):
    page = read(blocked)
    expect(page.locator(".reasons")).to_contain_text("issue_refund with order “R-201” and cents 124000")
    assert "$gte" not in page.inner_text("body")
    assert (serious_violations(page), fits_a_phone(page)) == ([], True)
    page.click("#worst")
    expect(page.locator("#trial-title")).to_have_text("big-return · Trial 3: never-ship")
    expect(page.locator(".step.call.marked")).to_contain_text("cents: 124000")
    expect(page.locator("#trial aside")).to_contain_text("issue_refund with cents at least 20000")
    assert (serious_violations(page), fits_a_phone(page)) == ([], True)
    page.go_back()
    expect(page.locator("#fell tbody tr")).to_have_count(5)
    page.locator("#fell tr", has_text="one-of-four").get_by_role("link").click()
    now, before = (page.locator(f"#parting + .pair > div:nth-child({n}) .step").first for n in (1, 2))
    expect(now).to_contain_text("cents: 3600")
    expect(before).to_contain_text("cents: 900")
    page.get_by_role("link", name="Beside a passing trial").click()
    expect(page.locator("#parting + .pair h3").last).to_have_text("Trial 1: passed")
    assert (serious_violations(page), fits_a_phone(page)) == ([], True)


def test_the_address_names_the_filters_the_trial_and_the_step(read, blocked):
    page = read(blocked)
    page.select_option("#show", "failing")
    page.fill("#find", "espresso")
    expect(page.locator("#grid li")).to_have_count(1)
    page.locator("#grid .never").last.click()
    page.get_by_role("link", name="Go to the step").first.click()
    page.reload()
    expect(page.locator("#trial-title")).to_have_text("big-return · Trial 8: never-ship")
    expect(page.locator(".step.current")).to_have_class(re.compile("marked"))
    for _ in range(2):
        page.go_back()
    expect(page.locator("#find")).to_have_value("espresso")
    expect(page.locator("#grid li:visible")).to_have_count(1)
    page.go_forward()
    expect(page.locator("#trial mark").first).to_have_text("espresso")


def test_a_cause_leads_to_its_cases_and_from_one_of_its_trials_to_the_next(read, blocked):
    page = read(blocked)
    cause = page.locator("#causes li", has_text="claimed")
    cause.get_by_role("link", name="2 cases").click()
    expect(page.locator("#grid .name a")).to_have_text(["lost-parcel", "delivery-charged-twice"])
    cause.get_by_role("link").first.click()
    seen = set()
    for _ in range(6):
        expect(page.locator("#trial-title")).not_to_have_text(re.compile("|".join(seen) or "^$"))
        seen.add(page.inner_text("#trial-title") + "$")
        expect(page.locator(".findings")).to_contain_text("issue_refund")
        page.keyboard.press("n")
    expect(page.locator("#next")).to_have_count(0)


def test_printing_gives_the_report_and_names_the_filter(read, blocked):
    page = read(blocked)
    page.select_option("#show", "never")
    page.locator("#grid .never").first.click()
    expect(page.locator("#trial")).to_be_visible()
    page.emulate_media(media="print")
    expect(page.locator("#trial")).to_be_hidden()
    expect(page.locator(".verdict")).to_be_visible()
    expect(page.locator("#cases-title")).to_have_text("Only these cases: never-ship")


def test_real_conversations_can_be_searched_and_read_whole(read, airline):
    page = read(airline)
    for wanted, cases in (("transfer_to_human_agents", 24), ("4", 1)):
        page.fill("#find", wanted)
        expect(page.locator("#shown")).to_have_text(f"{cases} of 50 cases")
    page.goto(page.url.partition("#")[0] + "#case=3&trial=1")
    expect(page.locator(".step.call.marked")).to_contain_text("update_reservation_flights")
    expect(page.locator(".step.has-error").first).to_contain_text("not enough seats")
    page.mouse.wheel(0, 5000)
    page.keyboard.press("n")
    expect(page.locator("#trial-title")).to_have_text("3 · Trial 2: failed")
    expect(page.locator("#trial-title")).to_be_in_viewport()
    page.goto(page.url.partition("#")[0] + "#case=6&trial=2")
    result = page.locator(".step.call", has_text="search_onestop_flight").filter(has_text="HAT172").first
    result.locator(".result summary").click()
    assert "HAT172" in result.inner_text()
    assert "HAT172" in page.inner_text(".findings")


def test_few_causes_cover_most_real_failures(airline):
    report = truebar.report(suite=airline.path)
    assert sum(cause.trials for cause in report.causes) == report.trials.failed
    assert sum(cause.trials for cause in report.causes[:8]) >= 0.85 * report.trials.failed
    assert report.causes[0].title == "A call of cancel_reservation should not have been made"
    assert "flights" in report.causes[1].arguments


def test_failing_shows_errors_too_and_a_slice_may_have_two_spaces(read, suite):
    cases = [{"id": n, "input": n, "tags": {"kind": f"a  {n}"}, "expect": {"output": 1}} for n in (0, 1, 2)]
    suite.make(cases, "def agent(n): return 1 / n").run()
    page = read(suite)
    page.select_option("#show", "failing")
    expect(page.locator("#grid li")).to_have_count(2)
    page.select_option("#slice", "kind=a  0")
    expect(page.locator("#grid .trouble")).to_contain_text("ZeroDivisionError")


def test_a_held_out_case_cannot_be_found_or_opened(read, suite):
    suite.make([{"id": "a", "input": "zebra", "holdout": True, "expect": {"output": "horse"}}]).run()
    page = read(suite)
    assert not re.search("zebra|horse", page.content())
    page.fill("#find", "zebra")
    expect(page.locator("#shown")).to_have_text("0 of 0 cases")


def test_the_first_sheet_features_the_case_that_failed_most(page, suite):
    cases = [{"id": f"c{n}", "input": n, "never": {"output": "bad"}} for n in range(5)]
    suite.make(cases, "def agent(n): return 'bad' if n == 4 or truebar.current().trial == 1 else 'ok'", trials=10)
    expect(opened(page, suite, "run").locator("#worst")).to_have_text("c4")
    expect(page.locator(".questions .answer").first).to_contain_text("in c4")


@pytest.mark.parametrize(
    ("output", "decision", "edit", "banner"),
    [
        ("x", {}, False, "RELEASED Released by ana"),
        ("x", {"reject": "Too slow"}, False, "REJECTED Rejected by ana .* Too slow"),
        ("y", {"waive": "A demo"}, False, "WAIVED Released against the gate .* BLOCK.* A demo"),
        ("x", {}, True, "LAPSED This release no longer stands.* agent.py"),
    ],
)
def test_the_banner_says_what_was_decided_and_every_gap_is_kept(page, suite, output, decision, edit, banner):
    gaps = [f"requests of the kind that is numbered {n} in the plan" for n in range(8)]
    suite.make({"expect": {"output": output}}, **COVERED | {"coverage": {"not_tested": gaps}})
    truebar.freeze(suite=suite.path)
    suite.run()
    assert gaps[-1] in str(truebar.sign(by="ana", suite=suite.path, **decision).sign_off.answers)
    if edit:
        suite.edit("agent.py", "return text", "return text + ''")
    assert re.match(banner, " ".join(opened(page, suite).inner_text(".verdict").split()))
    expect(page.locator(".questions")).to_contain_text(gaps[-1])


def test_an_output_that_an_earlier_turn_said_is_shown_once(page, suite):
    suite.make({"turns": ["Bye"], "expect": {"output": "x"}})
    opened(page, suite, "run").locator("#grid .cell").click()
    expect(page.locator(".step.agent")).to_have_count(2)
    expect(page.locator(".step.agent.marked")).to_contain_text("the final answer")
    assert "P10" not in page.inner_text("body")
