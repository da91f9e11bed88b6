"""Files that were there before the run. The agent may change them, and a copy of each is kept first.

Refusing would stop every agent that has a log, a counter or a cache.
"""

import hashlib
import os
import shutil
import tempfile
import threading
from pathlib import Path
from typing import Any

from truebar import limits
from truebar.identity.imports import is_users
from truebar.identity.worktree import ORIGINALS, is_cache, own_folder
from truebar.network.advice import advice_for_other
from truebar.network.databases import is_new
from truebar.network.gateway import Sender, current_sender
from truebar.types import NoticeKind
from truebar.usercode.origin import unrestricted

_lock = threading.Lock()


def on_open_to_write(path: Any, flags: int) -> None:
    if flags & (os.O_WRONLY | os.O_RDWR):
        before_change(path, only_adds=bool(flags & os.O_APPEND) and not flags & os.O_TRUNC)


def on_remove(path: Any, folder_descriptor: int | None) -> None:
    if folder_descriptor in (-1, None) and not os.path.islink(path):  # else it is rmtree's, which was seen whole
        before_change(path)


def on_remove_tree(path: Any) -> None:
    for folder, _, names in os.walk(path) if current_sender() else ():
        for name in names:
            on_remove(os.path.join(folder, name), None)


def before_change(path: Any, only_adds: bool = False) -> None:
    if isinstance(path, int) or (sender := current_sender()) is None:
        return
    gateway, file = sender.gateway, os.path.realpath(os.fsdecode(path))
    if file in gateway.copied or is_new(file) or not _is_the_users(file, gateway.suite.workspace.root):
        return
    name = gateway.suite.workspace.name_of(file)
    if is_cache(name):
        return
    if not (only_adds or any(entry.matches_file(file, gateway.suite.folder) for entry in gateway.live)):
        with _lock:  # not around the checks, since finding the temporary folder writes a file
            if file not in gateway.copied:
                _copy(sender, file, name)
                gateway.copied.add(file)
    gateway.notice(NoticeKind.CHANGED_FILE, name)


def _is_the_users(file: str, project: Path) -> bool:
    is_temporary = Path(file).is_relative_to(os.path.realpath(tempfile.gettempdir()))
    is_elsewhere = is_temporary and not Path(file).is_relative_to(project)
    return not is_elsewhere and is_users(file) and os.path.isfile(file) and os.path.getsize(file) > 0


def _copy(sender: Sender, file: str, name: str) -> None:
    """Under a hash of its content, so that no later run replaces it."""
    if os.path.getsize(file) > limits.FILE_BYTES:
        raise sender.refusal(*advice_for_other(f"a write to {name}, which is too large to keep a copy of", name))
    with unrestricted(), open(file, "rb") as original:
        content = hashlib.file_digest(original, "sha256").hexdigest()[:12]
        inside = name.replace("../", "").replace(":", "")
        copy = own_folder(sender.gateway.suite.folder).parent / ORIGINALS / content / inside
        copy.parent.mkdir(parents=True, exist_ok=True)
        if not copy.exists():
            shutil.copy2(file, copy)
