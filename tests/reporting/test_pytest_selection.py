"""The plugin under pytest's own ways of choosing tests."""

import pytest
from support import LUCK, Folder

AGENT = (
    LUCK
    + """
def agent(text):
    with open(pathlib.Path(__file__).parents[1] / "asked", "a") as log:
        print(text, file=log)
    return "wrong" if text in luck() else "ok"
"""
)
CASES = [{"id": name, "input": name, "expect": {"output": "ok"}} for name in ("early", "late", "lost")]


@pytest.fixture
def run(suite):
    """pytest's exit code, its output, and what the agent was asked."""
    suite.make(CASES, AGENT)
    log = suite.path.with_name("asked")

    def run(*words):
        log.write_text("")
        done = Folder(suite.path.parent).python("-m", "pytest", "-q", "--truebar", "suite", *words)
        return done.code, done.text, sorted(log.read_text().split())

    return run


def test_collecting_lists_the_cases_and_runs_nothing(run):
    code, text, asked = run("--collect-only")
    listed = [word.partition("::")[2] for word in text.split() if "::" in word]
    assert (code, listed, asked) == (0, ["case[early]", "case[late]", "case[lost]", "gate"], [])


@pytest.mark.parametrize("words", [["-k", "late"], ["suite/truebar.yaml::case[late]"]])
def test_a_chosen_case_runs_alone(run, suite, words):
    code, text, asked = run(*words)
    assert (code, "1 passed" in text, asked) == (0, True, ["late"]), text
    suite.set_luck("late")
    code, text, asked = run(*words)
    assert (code, "1 failed" in text, asked) == (1, True, ["late"]), text


def test_last_failed_runs_the_failed_case_and_the_gate_which_needs_them_all(run, suite):
    suite.set_luck("late")
    assert "2 failed, 2 passed" in run()[1]
    code, text, asked = run("--lf", "-k", "not gate")
    assert (code, "1 failed" in text, asked) == (1, True, ["late"]), text
    code, text, asked = run("--lf")
    assert (code, "2 failed" in text, "passed in" in text, asked) == (1, True, False, ["early", "late", "lost"]), text


def test_the_suite_runs_once_beside_other_tests_though_its_folder_is_named_too(run, suite):
    suite.write("test_other.py", "def test(): assert 1 + 1 == 2")
    code, text, asked = run("suite")
    assert (code, "5 passed" in text, asked) == (0, True, ["early", "late", "lost"]), text


def test_a_chosen_case_that_errors_fails(run, suite):
    suite.make(CASES, "def agent(text): raise ValueError('broken')")
    code, text, _ = run("-k", "late")
    assert (code, "broken" in text) == (1, True), text


def test_a_suite_that_cannot_be_read_is_an_error_of_collection(run, suite):
    suite.write("cases.yaml", "[")
    code, text, _ = run()
    assert (code, "cases.yaml" in text, "Traceback" in text) == (2, True, False), text


def test_a_suite_outside_pytests_root_has_ids_of_its_own(run, suite):
    suite.write("../app/pytest.ini", "")
    assert "../suite/truebar.yaml::case[late]" in run("--collect-only", "-c", "app/pytest.ini")[1]
