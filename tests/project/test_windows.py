"""What differs on Windows, as far as Python's own Windows logic can be run elsewhere."""

import ntpath
import os
import shutil
import sys
from pathlib import PureWindowsPath
from types import SimpleNamespace

import pytest

from truebar import wording
from truebar.identity import worktree


@pytest.mark.skipif(sys.platform == "win32", reason="it plays Windows with a shell script")
def test_a_command_is_started_by_the_file_that_the_search_path_gives(suite, monkeypatch):
    program = suite.write("../bin/npx.cmd", "#!/bin/sh\necho ok")
    program.chmod(0o755)
    monkeypatch.setenv("PATH", f"{program.parent}{os.pathsep}{os.environ['PATH']}")
    which = shutil.which
    monkeypatch.setattr(shutil, "which", lambda name: which(f"{name}.cmd") or which(name))  # as PATHEXT has it
    suite.make({"expect": {"output": "ok"}}).configure(agent={"command": ["npx", "agent"]})
    assert suite.grade()[0] == "passed"


@pytest.mark.parametrize(
    ("file", "name"),
    [(r"D:\evals\a\b.py", "a/b.py"), (r"D:\app\b.py", "../app/b.py"), (r"C:\lib\b.py", "C:/lib/b.py")],
)
def test_a_file_on_another_drive_than_the_suite_has_a_name(monkeypatch, file, name):
    monkeypatch.setattr(worktree, "os", SimpleNamespace(sep="\\", path=ntpath))
    assert worktree.relative_name(file, PureWindowsPath(r"D:\evals")) == name


@pytest.mark.parametrize(
    ("word", "typed"),
    [
        (r"D:\evals\refunds", r"D:\evals\refunds"),
        (r"D:\my evals", r'"D:\my evals"'),
        ("a&b", '"a&b"'),
        ("it's", '"it\'s"'),
    ],
)
def test_a_hint_is_quoted_as_windows_shells_read_it(monkeypatch, word, typed):
    monkeypatch.setattr(wording, "sys", SimpleNamespace(platform="win32"))
    assert wording.quoted(word) == typed
