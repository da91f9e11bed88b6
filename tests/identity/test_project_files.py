"""Which files and folders of a project are part of its agent."""

import json
import shutil
import sys

import pytest
from support import COVERED, OK_CASE, changed_since_signing, released

AGENT = "def agent(text): return 'ok'"
PROJECT = {
    "pyproject.toml": '[project]\nversion = "0.1.0"\ndependencies = ["a==1"]\n[tool.ruff]\nline-length = 80\n'
    '[tool.uv.sources]\na = {path = "x"}\n[tool.shop]\nlimit = 5\n',
    "setup.cfg": "[metadata]\nversion = 0.1.0\n[options]\ninstall_requires = a==1\n[flake8]\nmax-line-length = 80\n",
    "uv.lock": '[[package]]\nname = "shop"\nversion = "0.1.0"\nsource = { editable = "." }\n\n'
    '[[package]]\nname = "a"\nversion = "a==1"\nsource = { registry = "r" }\n',
    "package.json": json.dumps({"version": "0.1.0", "dependencies": {"a": "a==1"}, "scripts": {"start": "limit = 5"}}),
    "package-lock.json": json.dumps({"version": "0.1.0", "packages": {"": {"version": "0.1.0"}, "a": {"v": "a==1"}}}),
}


@pytest.fixture(autouse=True)
def in_the_suites_folder(suite, monkeypatch):
    monkeypatch.chdir(suite.path)


def changed_by(suite, name, old, new):
    suite.edit(name, old, new)
    found = changed_since_signing(suite)
    suite.write(name, PROJECT[name])
    return " ".join(found)


@pytest.mark.parametrize("is_command", [False, True])
def test_dependencies_count_and_a_version_bump_or_a_linters_settings_do_not(suite, is_command):
    for name, text in PROJECT.items():
        suite.write(name, text)
    suite.make(OK_CASE, AGENT, **COVERED)
    if is_command:
        suite.configure(agent={"command": [sys.executable, "-c", "print('ok')"]})
    released(suite)
    for name in PROJECT:
        assert changed_by(suite, name, "0.1.0", "0.1.1") == ""
        assert name in changed_by(suite, name, "a==1", "a==2")
    assert changed_by(suite, "pyproject.toml", "80", "99") == changed_by(suite, "setup.cfg", "80", "99") == ""
    assert "pyproject.toml" in changed_by(suite, "pyproject.toml", '"x"', '"y"')
    assert "pyproject.toml" in changed_by(suite, "pyproject.toml", "[project]", "[broken")
    for name in ("pyproject.toml", "package.json"):  # a command may read these unseen
        assert (name in changed_by(suite, name, "limit = 5", "limit = 6")) == is_command


def test_a_manifest_that_the_agent_reads_counts_whole(suite):
    suite.write("pyproject.toml", PROJECT["pyproject.toml"])
    released(suite.make(OK_CASE, f"open('pyproject.toml').close()\n{AGENT}", **COVERED))
    assert changed_by(suite, "pyproject.toml", "limit = 5", "limit = 6") == "the agent: pyproject.toml"


def test_unwatch_takes_a_manifest_out(suite):
    suite.write("pyproject.toml", PROJECT["pyproject.toml"])
    released(suite.make(OK_CASE, AGENT, unwatch=["pyproject.toml"], **COVERED))
    assert changed_by(suite, "pyproject.toml", "a==1", "a==2") == ""


@pytest.mark.parametrize(
    "making",
    [
        "os.makedirs('logs', exist_ok=True)",
        "os.makedirs('logs/today', exist_ok=True)",
        "os.path.exists('logs') or os.mkdir('logs')",
        "pathlib.Path('logs').mkdir(exist_ok=True)",
    ],
)
def test_a_folder_that_the_agent_makes_is_no_part_of_it(suite, making):
    agent = f"import os, pathlib\ndef agent(text): os.listdir(); {making}; open('logs/a.log', 'w').close(); return 'ok'"
    suite.make(OK_CASE, agent, **COVERED)
    for words in (["freeze"], ["run"], ["sign", "--by", "owner"]):
        suite.cli(*words)
    shutil.rmtree(suite.path / "logs")
    assert (suite.cli("status").code, changed_since_signing(suite)) == (0, [])
    suite.write("skill.md", "")
    assert changed_since_signing(suite) == ["the agent: *"]


@pytest.mark.parametrize(
    ("file", "setup"),
    [
        ("each.py", "def each(): agent.prompt(); yield"),
        ("each.py", "async def each(): agent.prompt(); yield"),
        ("each.py", "agent.prompt()\ndef each(): yield"),
        ("each.py", "def each(): concurrent.futures.ThreadPoolExecutor().submit(agent.prompt).result(); yield"),
        ("each.py", "def each(): agent.prompt = open('prompt.txt').read; yield"),
        ("tools.py", "@truebar.tool\ndef look(): ...\ndef each(): agent.prompt(); yield"),
    ],
)
def test_what_is_first_read_through_setup_counts(suite, file, setup):
    agent = "import functools\n@functools.cache\ndef prompt(): return open('prompt.txt').read()\n"
    suite.write("prompt.txt", "ok")
    suite.write(file, f"import concurrent.futures, truebar, agent\n{setup}")
    suite.make(OK_CASE, f"{agent}def agent(text): return prompt()", setup=f"{file}:each", **COVERED)
    if file == "tools.py":
        suite.configure(tools=file)
    released(suite).write("prompt.txt", "no")
    assert changed_since_signing(suite)[0] == "the agent: prompt.txt"


def test_check_refuses_a_glob_that_matches_nothing_and_says_where_globs_start(suite):
    suite.write("pyproject.toml", "")
    suite.write("prompts/system.j2", "")
    evals = type(suite)(suite.path / "evals").make(OK_CASE, watch=["prompts/*.j2"])
    refusal = evals.refusal()
    assert "truebar.yaml:1: `watch: prompts/*.j2` matches no file. Globs start from the suite's folder" in refusal
    assert "Write `../prompts/*.j2`." in refusal
    evals.configure(watch=["none/*"])
    assert "Correct or remove it." in evals.refusal()
