"""A report or an export replaces an earlier one, and never someone's work."""

import pytest
from support import OK_CASE, SHIP, TOOLS, WRONG_CALL

import truebar

AGENT = "import helper\ndef agent(text): return 'ok'"
REPORTS = ["--html", "out/p.html", "--junit", "out/j.xml", "--markdown", "out/m.md"]


@pytest.fixture
def shop(suite):
    suite.write("helper.py", "")
    suite.write("fixtures/start.yaml", "{}")
    suite.write("NOTES.md", "Reports start with <!-- truebar -->.")
    suite.write("index.html", "<!doctype html><p>Mine")
    return suite.make(OK_CASE, AGENT, TOOLS)


def is_refused(suite, file, *words):
    before = (suite.path / file).read_bytes()
    done = suite.cli(*words, file)
    return (done.code, "Name another file" in done.text, (suite.path / file).read_bytes()) == (WRONG_CALL, True, before)


@pytest.mark.parametrize(
    "file", ["truebar.yaml", "cases.yaml", "agent.py", "helper.py", "tools.py", "fixtures/start.yaml", "link.xml"]
)
def test_a_file_of_the_suite_is_refused_before_any_trial_with_or_without_git(shop, file):
    (shop.path / "link.xml").symlink_to("cases.yaml")
    assert is_refused(shop, file, "run", "--junit")
    assert not (shop.path / ".truebar/runs.db").exists()


def test_every_option_refuses_a_tracked_file_and_the_record(shop):
    assert [shop.cli(*words).code for words in (["run"], ["baseline"], ["run", *REPORTS])] == [SHIP] * 3
    shop.clone("first")
    for words in (["run", "--markdown"], ["report", "--html"], ["regrade", "--junit"], ["compare", "--markdown"]):
        assert is_refused(shop, "NOTES.md", *words)
    assert is_refused(shop, "index.html", "run", "--html")
    assert is_refused(shop, "out/p.html", "report", "--junit")
    baseline = next(shop.path.glob("record/**/*.gz"))
    for file in ("cases.yaml", "NOTES.md", ".truebar/runs.db", baseline):
        assert is_refused(shop, file, "export", "latest")
    with pytest.raises(truebar.TruebarError, match="Name another file"):
        truebar.publish(truebar.report(suite=shop.path), markdown=shop.path / "NOTES.md")


def test_a_report_that_someone_wrote_over_is_theirs(shop):
    shop.cli("run", *REPORTS)
    shop.write("out/m.md", "Mine now")
    shop.clone("first")
    assert is_refused(shop, "out/m.md", "run", "--html", "out/p.html", "--markdown")
    assert not (shop.path / "out/p.html").exists()  # no green report is left by a command that failed


def test_a_suite_that_cannot_be_read_keeps_its_files(shop):
    shop.cli("run")
    shop.write("cases.yaml", "- {id: a, inptu: [")
    assert is_refused(shop, "cases.yaml", "export", "latest")
    shop.write("old.jsonl", "left over")
    assert shop.cli("export", "latest", "old.jsonl").code == SHIP


def test_the_file_that_is_imported_is_not_replaced(shop):
    shop.write("trials.jsonl", {"case": "a", "output": "ok"})
    assert is_refused(shop, "trials.jsonl", "import", "trials.jsonl", "--junit")


def test_the_same_outputs_are_written_again_in_a_fresh_clone(shop):
    commands = [["run", "--name", "a", *REPORTS], ["export", "a", "out/r.jsonl"], ["export", "a", "out/r.jsonl.gz"]]
    commands += [["run", "--name", "b"], ["compare", "a", "b", "--html", "out/t.html", "--markdown", "out/t.md"]]
    assert [shop.cli(*words).code for words in commands] == [SHIP] * 5
    clone = shop.clone("ci", "--config", "core.autocrlf=true")
    assert [clone.cli(*words).code for words in commands] == [SHIP] * 5


def test_an_empty_file_a_leftover_and_a_stream_are_written(shop, tmp_path):
    shop.write("empty.md", "")
    shop.clone("first")
    shop.write("left[1].md", "left over")
    (summary := tmp_path / "summary").write_text("An earlier step")
    for file in ("empty.md", "left[1].md", summary):
        assert shop.cli("run", "--markdown", file, env={"GITHUB_STEP_SUMMARY": str(summary)}).code == SHIP
        assert "SHIP" in shop.read(file)
    assert "<testsuites" in shop.cli("run", "--junit", "/dev/stdout").text
