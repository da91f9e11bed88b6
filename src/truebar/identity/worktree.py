"""The files around an agent, and their hashes."""

import glob
import os
import re
import subprocess
from collections.abc import Iterator
from hashlib import sha1
from pathlib import Path
from typing import NamedTuple

from truebar.errors import TruebarError
from truebar.values import storable

SUITE_FILE = "truebar.yaml"
RECORD = "record"
STORE_FOLDER = ".truebar"
_CACHE = re.compile(
    r"(^|/)(\.git|\.truebar|__pycache__|node_modules|\.\w+_cache|\.cache|\.hypothesis|\.tox|\.ipynb_checkpoints"
    r"|\.DS_Store|\.coverage|~\$[^/]*)(/|$)|\.(pyc|log|swp|part)$"
)
# How Truebar's reports, drafts, sheets and label tables begin, so that saving one changes no fingerprint.
_OWN_OUTPUT = re.compile(
    rb'(<!doctype html>\s+|<\?xml[^>]*>\s+)?<!-- truebar -->|\{\s*"truebar": ?"\d'
    rb"|(SHIP|BLOCK|HOLD)  .* run \d{8}-\d{6}-|# Drafts cannot run|\W{0,4}sample\W+item\W+what happened"
    rb"|(?i:\W{0,4}case\W+output\W+label\b)|%PDF-(?s:.*)/Title \((SHIP|BLOCK|HOLD): "
)


class Workspace(NamedTuple):
    """Where a suite lives. `set_files` are the files and folders of its set, which are no part of the agent."""

    suite_file: Path
    watch: tuple[str, ...]
    set_files: tuple[str, ...]

    @property
    def folder(self) -> Path:
        return self.suite_file.parent


def files_around(workspace: Workspace) -> dict[str, str]:
    """The files that may shape the agent, each with git's hash of it if that is known."""
    if workspace.watch:
        known = dict.fromkeys(_watched(workspace), "")
    else:
        known = _tracked(workspace.folder)
        if str(workspace.suite_file) not in known:  # outside git, or not added yet
            known = dict.fromkeys(walk(workspace.folder), "") | known
    records = [os.path.join(os.path.dirname(file), RECORD) for file in known if file.endswith(SUITE_FILE)]
    left_out = (*workspace.set_files, str(workspace.folder / RECORD), *records)
    inside = tuple(path + os.sep for path in left_out)
    return {
        file: content
        for file, content in known.items()
        if file not in left_out and not file.startswith(inside)
        if not _CACHE.search(relative_name(file, workspace.folder))
    }


def relative_name(file: str, folder: Path) -> str:
    prefix = f"{folder}{os.sep}"
    relative = file.removeprefix(prefix) if file.startswith(prefix) else os.path.relpath(file, folder)
    return storable(relative.replace(os.sep, "/"))


def _watched(workspace: Workspace) -> Iterator[str]:
    for pattern in workspace.watch:
        found = glob.glob(pattern, root_dir=workspace.folder, recursive=True, include_hidden=True)
        if not found:
            raise TruebarError(
                f"{workspace.suite_file.name}: `watch: {pattern}` matches no file. Correct or remove it."
            )
        for path in (Path(os.path.normpath(workspace.folder / name)) for name in found):
            yield from walk(path) if path.is_dir() else [str(path)]


def walk(folder: Path) -> Iterator[str]:
    seen = set()
    for parent, folders, names in os.walk(folder, followlinks=True):
        is_environment = "pyvenv.cfg" in names or "conda-meta" in folders
        if (real := os.path.realpath(parent)) in seen or (is_environment and parent != str(folder)):
            folders.clear()
            continue
        seen.add(real)
        folders[:] = [name for name in sorted(folders) if not _CACHE.search(name)]
        yield from (os.path.join(parent, name) for name in names)


def _tracked(folder: Path) -> dict[str, str]:
    """Each file that git tracks, with git's own hash where the working tree has not changed it."""
    top = next((parent for parent in (folder, *folder.parents) if (parent / ".git").exists()), None)
    if top is None:
        return {}

    def git(*words: str) -> list[str]:
        try:
            done = subprocess.run(["git", "-C", top, *words, "-z"], capture_output=True, check=True)
        except (OSError, subprocess.CalledProcessError) as error:
            cause = os.fsdecode(getattr(error, "stderr", b"")).strip() or str(error)
            raise TruebarError(
                f"git could not list the files of {top}: {cause}\nFix that, or list the agent's files under `watch:`."
            ) from None
        return os.fsdecode(done.stdout).split("\0")[:-1]

    changed = set(git("diff-files", "--name-only"))
    files: dict[str, str] = {}
    for entry in git("ls-files", "--stage", "-v"):
        details, _, name = entry.partition("\t")
        flag, mode, content, _ = details.split()
        path = os.path.normpath(f"{top}/{name}")
        if mode == "160000" and os.path.exists(f"{path}/.git"):
            files |= _tracked(Path(path))
        elif mode == "120000" and os.path.isdir(path) and not Path(path).resolve().is_relative_to(top):
            files |= dict.fromkeys(walk(Path(path)), "")
        else:
            files[path] = content if flag == "H" and mode.startswith("100") and name not in changed else ""
    return files


def content_hash(file: str, known: str = "") -> str:
    """Git's hash of the content; nothing for a file that is gone, empty or Truebar's own output."""
    if known and not file.endswith((".html", ".xml", ".md", ".json", ".txt", ".csv", ".pdf", ".yaml")):
        return "" if known.startswith("e69de29bb2d1") else known[:12]
    try:
        if not os.path.isfile(file) or not (size := os.path.getsize(file)):
            return ""
        with open(file, "rb") as content:
            if _OWN_OUTPUT.match(start := content.read(300)):
                return ""
            if known:
                return known[:12]
            hasher = sha1(b"blob %d\0" % size + start, usedforsecurity=False)
            while block := content.read(1 << 20):
                hasher.update(block)
    except OSError:
        return "unreadable"
    return hasher.hexdigest()[:12]
