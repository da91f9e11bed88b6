"""What git knows of a folder."""

import os
import subprocess
from pathlib import Path

from truebar.errors import TruebarError


def repository_of(folder: Path) -> Path | None:
    return next((parent for parent in (folder, *folder.parents) if (parent / ".git").exists()), None)


def git(folder: Path, *words: str) -> bytes:
    try:
        return subprocess.run(["git", "-C", folder, *words], capture_output=True, check=True).stdout
    except (OSError, subprocess.CalledProcessError) as error:
        cause = os.fsdecode(getattr(error, "stderr", b"")).strip() or str(error)
        raise TruebarError(f"`git {words[0]}` failed in {folder}: {cause}") from None


def listed_files(top: Path, *options: str) -> list[str]:
    names = os.fsdecode(git(top, "ls-files", "-z", *options)).split("\0")[:-1]
    return [os.path.normpath(f"{top}/{name}") for name in names]


def checkout_of(folder: Path) -> tuple[str, str, str]:
    """The commit, the branch and who is at work.

    In CI the checkout has no branch and no name, so its variables count.
    """
    commit = branch = ""
    by = os.environ.get("GITHUB_ACTOR") or os.environ.get("GITLAB_USER_LOGIN")
    if repository_of(folder):
        commit, _, branch = _said(folder, "rev-parse", "HEAD", "--abbrev-ref", "HEAD").partition("\n")
        by = by or _said(folder, "config", "user.name")
    if branch in ("", "HEAD"):
        names = ("GITHUB_HEAD_REF", "GITHUB_REF_NAME", "CI_COMMIT_REF_NAME")
        branch = next(filter(None, map(os.environ.get, names)), "")
    return commit, branch, by or os.environ.get("USER") or os.environ.get("USERNAME") or ""


def _said(folder: Path, *words: str) -> str:
    try:
        return git(folder, *words).decode(errors="replace").strip()
    except TruebarError:  # there is no commit yet, or no name
        return ""
