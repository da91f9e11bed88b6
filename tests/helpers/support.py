"""Suites in scratch folders, driven through the command line and the library."""

import json
import os
import subprocess
import sys
import time
from pathlib import Path
from textwrap import dedent
from typing import NamedTuple

import pytest

import truebar

ROOT = Path(__file__).parents[2]
TRUEBAR = [sys.executable, "-m", "truebar"]
SHIP, BLOCK, WRONG_CALL, HOLD = 0, 1, 2, 3
COVERED = {"coverage": {"not_tested": ["much"]}}
OK_CASE = {"expect": {"output": "ok"}}
REVIEW = ["--by", "ana", "--reviewer", "ben", "--reason", "It is meant."]
# For an agent whose luck a test decides. The file is outside the suite, so it is no part of the agent.
LUCK = """
import pathlib
def luck():
    file = pathlib.Path(__file__).parents[1] / "luck"
    return file.read_text() if file.exists() else ""
"""

TOOLS = """
import truebar

@truebar.tool(read_only=True)
def look_up(order: str):
    "Find an order."
    return {"order": order}

@truebar.tool
def refund(order: str, cents: int = 100):
    "Pay back."
    if cents == 0:
        return "Error: nothing to refund"
    truebar.current().state.setdefault("refunds", []).append(cents)
    return "done"

@truebar.tool
def replace(order: str):
    "Send another."
    return "sent"
"""


def shared(name):
    path = ROOT.parent / "shared" / name
    if not path.exists():
        pytest.skip(f"the public data set {name} is not beside the checkout")
    return path


def lacking(what):
    """Skip for want of a program, except in CI, which installs them all."""
    (pytest.fail if os.environ.get("TRUEBAR_TESTS_NEED_EVERYTHING") else pytest.skip)(what)


class Done(NamedTuple):
    code: int
    out: str
    err: str

    @property
    def data(self):
        return json.loads(self.out)

    @property
    def text(self):
        """What was printed, with wrapping undone."""
        return " ".join((self.out + self.err).split())


def codes(report):
    return [reason["code"] for reason in (report.data if isinstance(report, Done) else report)["reasons"]]


def released(suite):
    """Freeze, run and sign, in this process."""
    truebar.freeze(suite=suite.path)
    assert suite.run()
    assert truebar.sign(by="owner", suite=suite.path)
    assert changed_since_signing(suite) == []
    return suite


def changed_since_signing(suite):
    return truebar.status(suite.path).changed


def wait_until(condition, seconds=30):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.01)


class Folder:
    def __init__(self, path):
        self.path = path
        path.mkdir(parents=True, exist_ok=True)

    def write(self, name, content):
        file = self.path / name
        file.parent.mkdir(parents=True, exist_ok=True)
        if not isinstance(content, bytes):
            content = (dedent(content).lstrip("\n") if isinstance(content, str) else json.dumps(content)).encode()
        file.write_bytes(content)
        return file

    def read(self, name):
        return (self.path / name).read_text(encoding="utf-8")

    def in_record(self, kind):
        """The files that hold the record's entries of this kind."""
        return sorted(path for path in (self.path / "record" / kind).glob("*") if path.suffix in (".json", ".jsonl"))

    def edit(self, name, old, new):
        assert old in self.read(name)
        (self.path / name).write_text(self.read(name).replace(old, new), encoding="utf-8")

    def make(self, cases, agent="def agent(text): return text", tools=None, **settings):
        """`cases` is YAML text, a list of cases, or one case."""
        self.write("cases.yaml", [{"id": "a", "input": "x"} | cases] if isinstance(cases, dict) else cases)
        self.write("agent.py", "import truebar\n" + ("from tools import *\n" if tools else "") + dedent(agent))
        if tools:
            self.write("tools.py", tools)
            settings["tools"] = "tools.py"
        self.write("truebar.yaml", {"agent": "agent.py:agent", "cases": "cases.yaml", "trials": 1} | settings)
        return self

    def set_luck(self, luck):
        self.path.with_name("luck").write_text(luck)
        return self

    def configure(self, **settings):
        self.write("truebar.yaml", json.loads(self.read("truebar.yaml")) | settings)

    def start(self, *words, env=None, **options):
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "stdin": subprocess.DEVNULL} | options
        environment = os.environ | (env or {})
        return subprocess.Popen([*TRUEBAR, *map(str, words)], cwd=self.path, env=environment, encoding="utf-8", **pipes)

    def cli(self, *words, **options):
        with self.start(*words, **options) as process:
            try:
                out, err = process.communicate(timeout=180)
            finally:
                process.kill()
        assert "fault in Truebar" not in err, err
        return Done(process.returncode, out, err)

    def python(self, *words):
        command = [sys.executable, *map(str, words)]
        done = subprocess.run(command, cwd=self.path, capture_output=True, encoding="utf-8", timeout=180, check=False)
        return Done(done.returncode, done.stdout, done.stderr)

    def run(self, **options):
        return truebar.run(self.path, progress=False, **options)

    def refusal(self):
        with pytest.raises(truebar.TruebarError) as refused:
            truebar.check(self.path)
        return str(refused.value).replace(f"{self.path}{os.sep}", "")

    def trials(self, case="a"):
        return truebar.transcripts(case, suite=self.path)["transcripts"]

    def grade(self):
        """Run, and give the first trial's result ("never" for a never-ship failure) with its messages."""
        self.run()
        grade = self.trials()[0]["grade"]
        findings = [finding for kind in ("never", "failures", "errors") for finding in grade.get(kind, [])]
        return "never" if "never" in grade else grade["status"], " | ".join(f["message"] for f in findings)

    def commit(self):
        self.git("add", "--all")
        self.git("commit", "--allow-empty", "--message", "A change")

    def clone(self, name, *options):
        """Everything is committed first."""
        if not (self.path / ".git").exists():
            self.git("init", "--initial-branch", "main")
        self.commit()
        self.git("clone", *options, ".", str(self.path.with_name(name)))
        return Folder(self.path.with_name(name))

    def git(self, *words):
        identity = ["-c", "user.name=test", "-c", "user.email=test@example.invalid"]
        subprocess.run(["git", *identity, *words], cwd=self.path, check=True, capture_output=True)


HOSTILE = "</script><img src=x onerror=alert(1)> [a](http://x.invalid) @team | `b` ]]> \x1b[2J\x00\u202e\n::error::x"
