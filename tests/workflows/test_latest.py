"""The latest run of a laptop need not be the team's latest."""

import shutil

import pytest
from support import BLOCK, COVERED, LUCK, SHIP

import truebar

AGENT = LUCK + "def agent(text): return luck() or 'ok'"


@pytest.fixture
def laptop(suite):
    cases = [{"id": f"c{n}", "input": n, "expect": {"output": "ok"}} for n in range(10)]
    suite.make(cases, AGENT, trials=3, history="../history", **COVERED)
    truebar.freeze(suite.path)
    suite.run()
    truebar.baseline(suite=suite.path)
    return suite


def nightly(laptop, **options):
    return laptop.clone("ci").set_luck("no").run(**options)


@pytest.mark.parametrize(
    "words",
    [["report"], ["report", "latest"], ["report", "--case", "c0"], ["compare"], ["export", "latest", "out.jsonl.gz"],
     ["regrade"], ["baseline"], ["sign", "--by", "ana"], ["incident", "c0", "--why", "x"]],
)  # fmt: skip
def test_a_command_that_takes_the_latest_run_tells_of_a_newer_one(laptop, words):
    newer = nightly(laptop).run.id
    text = laptop.cli(*words).text
    assert (text.count("has a newer full run"), "BLOCK" in text, f"`truebar report {newer}`" in text) == (1, True, True)


def test_it_is_in_the_json_and_stays_after_the_newer_run_was_read(laptop):
    own, newer = truebar.report(suite=laptop.path).run.id, nightly(laptop).run.id
    assert laptop.cli("report", newer).code == BLOCK
    assert newer in laptop.cli("report", "--json").data["notes"][0]
    assert f"`truebar compare baseline {newer} --suite " in truebar.compare(suite=laptop.path).notes[-1]
    assert truebar.report(own, suite=laptop.path).notes == []


@pytest.mark.parametrize("options", [{"only": "c0"}, {"quick": True}, {"trials": 1}])
def test_a_newer_run_that_is_not_full_and_an_older_one_are_not_told(laptop, options):
    nightly(laptop, **options)
    assert truebar.report(suite=laptop.path).notes == []
    laptop.set_luck("").run(only="c1")
    assert truebar.report(suite=laptop.path).notes == []


def test_a_history_out_of_reach_fails_no_report(laptop):
    shutil.rmtree(laptop.path.with_name("history"))
    done = laptop.cli("report")
    assert (done.code, "may have a newer run" in done.text) == (SHIP, True)


def test_a_runs_advice_names_that_run(laptop):
    report = nightly(laptop)
    truebar.publish(report, html=laptop.path / "page.html", markdown=laptop.path / "page.md")
    advice = f"truebar compare baseline {report.run.id}"
    for text in (" ".join(str(report).split()), report.as_json(), laptop.read("page.html"), laptop.read("page.md")):
        assert (advice in text, f"truebar baseline {report.run.id}" in text) == (True, True)
    assert laptop.cli(*advice.split()[1:], "--json").data["b"] == report.run.id
