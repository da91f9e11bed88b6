"""The files around a suite, by the names that they have in every clone."""

import os
from collections.abc import Iterator
from hashlib import sha1
from pathlib import Path

from truebar.identity.git import listed_files
from truebar.lazy_regex import lazy_regex
from truebar.values import storable

SUITE_FILE = "truebar.yaml"
RECORD = "record"
STORE_FOLDER = ".truebar"
ORIGINALS = f"{STORE_FOLDER}/originals"
_CACHE = lazy_regex(
    r"(^|/)(\.git|\.truebar|__pycache__|node_modules|(site|dist)-packages|\.\w+_cache|\.cache|\.hypothesis|\.tox"
    r"|\.ipynb_checkpoints|\.DS_Store|\.coverage|~\$[^/]*|[^/]*\.egg-info)(/|$)|\.(pyc|log|swp|part)$"
)


def own_folder(suite_folder: Path) -> Path:
    folder = suite_folder / STORE_FOLDER
    folder.mkdir(exist_ok=True)
    if not (ignore := folder / ".gitignore").exists() or not ignore.stat().st_size:
        ignore.write_text("*\n", encoding="utf-8")
    return folder


def is_cache(name: str) -> bool:
    return bool(_CACHE.search(name))


def relative_name(file: str, folder: Path) -> str:
    prefix = f"{folder}{os.sep}"
    try:
        relative = file.removeprefix(prefix) if file.startswith(prefix) else os.path.relpath(file, folder)
    except ValueError:  # it is on another drive
        relative = file
    return storable(relative.replace(os.sep, "/"))


def walk(folder: Path) -> Iterator[str]:
    seen = set()
    for parent, folders, names in os.walk(folder, followlinks=True):
        is_environment = "pyvenv.cfg" in names or "conda-meta" in folders
        if (real := os.path.realpath(parent)) in seen or (is_environment and parent != str(folder)):
            folders.clear()
            continue
        seen.add(real)
        folders[:] = [name for name in sorted(folders) if not is_cache(name)]
        yield from (os.path.join(parent, name) for name in sorted(names) if not is_cache(name))


def tracked_files(top: Path) -> Iterator[str]:
    """With those of submodules, and of folders that a link brings in from outside."""
    for path in listed_files(top):
        if not os.path.isdir(path):
            yield path
        elif os.path.exists(f"{path}/.git"):
            yield from tracked_files(Path(path))
        elif not Path(path).resolve().is_relative_to(top):
            yield from walk(Path(path))


def content_hash(file: str) -> str:
    """Line endings change nothing. A file that is not there has no hash."""
    if not os.path.isfile(file):
        return "folder" if os.path.isdir(file) else ""
    hasher = sha1(usedforsecurity=False)
    try:
        with open(file, "rb") as content:
            while block := content.read(1 << 20):
                if block.endswith(b"\r"):
                    block += content.read(1)
                hasher.update(block.replace(b"\r\n", b"\n"))
    except OSError:
        return "unreadable"
    return hasher.hexdigest()[:12]
