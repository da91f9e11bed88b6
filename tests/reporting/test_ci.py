"""JUnit, Markdown, the terminal and the pytest plugin."""

import os
import pty
import re
import subprocess
import sys
from contextlib import suppress
from xml.etree import ElementTree

import pytest
from markdown_it import MarkdownIt
from support import BLOCK, HOLD, HOSTILE, WRONG_CALL


def test_junit_has_one_test_a_case_with_every_reason(example):
    example.edit("truebar.yaml", "# judge:", "judge:")
    assert example.cli("run", "--junit", "out/junit.xml").code == BLOCK
    tests = {
        test.get("name"): test.find("failure")
        for test in ElementTree.parse(example.path / "out/junit.xml").iter("testcase")
    }
    assert (len(tests), tests["kettle-leaks"]) == (21, None)
    assert "Never ship" in tests["big-return"].get("message")
    assert "called issue_refund" in tests["big-return"].text
    assert "The reply says 'store credit'" in tests["long-past-window"].text


def test_a_run_that_cannot_ship_is_never_all_green_and_a_failed_command_leaves_no_old_report(suite):
    suite.make({"expect": {"output": "x"}}, requires=["baseline"])
    assert suite.cli("run", "--junit", "junit.xml").code == HOLD
    assert "missing_record" in ElementTree.parse(suite.path / "junit.xml").find(".//error").text
    suite.write("cases.yaml", "[")
    assert suite.cli("run", "--junit", "junit.xml").code == WRONG_CALL
    assert not (suite.path / "junit.xml").exists()


def test_markdown_goes_to_the_step_summary_too(example, tmp_path):
    (summary := tmp_path / "summary").write_text("earlier\n")
    example.cli("run", "--markdown", "pr.md", env={"GITHUB_STEP_SUMMARY": str(summary)})
    assert summary.read_text() == "earlier\n\n" + example.read("pr.md")
    assert "BLOCK: refunds" in example.read("pr.md")
    assert example.cli("run", "--resume").code == BLOCK


def in_a_terminal(folder, *words):
    leader, follower = pty.openpty()
    with folder.start(*words, stdout=follower, stderr=follower, env={"TERM": "xterm"}):
        os.close(follower)
        screen = b""
        with suppress(OSError), open(leader, "rb", buffering=0) as terminal:
            while chunk := terminal.read(4096):
                screen += chunk
    return screen.decode()


def test_markup_and_control_characters_stay_text(suite):
    suite.make({"id": HOSTILE, "input": "[bold]" + HOSTILE, "never": {"output": {"$contains": "img"}}}, name=HOSTILE)
    log = suite.cli("run", "--junit", "junit.xml", "--markdown", "pr.md").out
    assert not re.search(r"^\s*::", log, re.MULTILINE)
    screen = in_a_terminal(suite, "report")
    assert "[bold]" in screen
    for text in (log, re.sub(r"\x1b\[[\d;]*m", "", screen), suite.read("junit.xml"), suite.read("pr.md")):
        assert not re.search("[\x00\x1b\u202e]", text)
    assert "<img src=x" in ElementTree.parse(suite.path / "junit.xml").find(".//testcase").get("name")
    rendered = MarkdownIt("commonmark").enable("table").render(suite.read("pr.md"))
    assert not re.search("<img|<a |</script|<code>b|@team", rendered)


def test_a_terminal_shows_live_progress(suite):
    suite.make(
        {"expect": {"output": "x"}},
        "import time\ndef agent(text): time.sleep(0.1); return text",
        trials=15,
        concurrency=1,
    )
    assert len(set(re.findall(r"(\d+)/15", in_a_terminal(suite, "run")))) > 1


def pytest_in(folder, *words):
    command = [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", *words]
    return subprocess.run(command, cwd=folder.path, capture_output=True, text=True, check=False)


@pytest.mark.parametrize("words", [[], ["-n", "2"]])
def test_the_plugin_shows_cases_and_the_gate_from_one_run(example, words):
    done = pytest_in(example, "--truebar", ".", *words)
    assert (done.returncode, "2 failed, 16 passed, 4 xfailed" in done.stdout) == (1, True), done.stdout
    assert len(example.cli("report", "--list", "--json").data["runs"]) == 1
    example.edit("truebar.yaml", "agent: agent.py:first_draft", "agent: agent.py:revised")
    assert pytest_in(example, "--truebar", ".", *words).returncode == 0


def test_the_plugin_loads_nothing_when_unused(suite):
    suite.write(
        "test_it.py",
        "import sys\ndef test(): assert [m for m in sys.modules if 'truebar.' in m] == ['truebar.pytest_plugin']",
    )
    assert pytest_in(suite).returncode == 0
