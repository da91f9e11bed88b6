"""Programs that the agent starts."""

import os
import re
import shlex
from contextlib import suppress
from typing import Any

from truebar.network.advice import advice_for_other
from truebar.network.gateway import current_sender
from truebar.suite.entries import Entry
from truebar.types import NoticeKind
from truebar.usercode.origin import callers, module_of
from truebar.usercode.sightings import Sightings

# Modules that run a program for their own sake, and not the agent's.
_SELF_SERVING = ("platform", "uuid", "ctypes.util", "_osx_support", "truebar.identity.git")
_PLUMBING = ("subprocess", "os", "truebar.network.programs", "truebar.network.hooks")
_SHELLS = ("sh", "bash", "cmd.exe")


def on_program(words: Any) -> None:
    """For the audit events that start a program. `words` are its arguments, or a line for the shell."""
    if (sender := current_sender()) is None or sender.is_said_to_read:
        return
    modules = [module_of(frame) for frame in callers()]
    if next(module for module in modules if module not in _PLUMBING) in _SELF_SERVING:
        return
    if "multiprocessing.util" in modules or "multiprocessing.popen_spawn_win32" in modules:
        return  # the child is given a gateway of its own
    if "subprocess" in modules and "_posix_spawn" in (frame.f_code.co_name for frame in callers()):
        return  # it was decided as Popen began
    arguments = _arguments(words)
    if Sightings.current:
        Sightings.current.note_program(arguments)
    if "mcp.client.stdio" in modules:  # each call of one of its tools is decided in the client
        sender.gateway.notice(NoticeKind.UNSEEN, "what an MCP server does by itself")
        return
    names = arguments[0], os.path.basename(arguments[0]).removesuffix(".exe")

    def listed(entries: list[Entry]) -> Entry | None:
        return next((entry for entry in entries if any(map(entry.matches_name, names))), None)

    if listed(sender.gateway.silenced):
        raise FileNotFoundError(f"{names[1]} is silenced")
    if (entry := listed(sender.gateway.live)) is None:
        raise sender.refusal(*advice_for_other(f"the program {names[1]}", names[1]))
    sender.record_live(entry, {"arguments": arguments[1:]})


def _arguments(words: Any) -> list[str]:
    """A line for the shell stands for its program only if it can start no other."""
    if isinstance(words, str | bytes | os.PathLike):
        words = ["sh", "-c", words]
    arguments = [os.fsdecode(word) for word in words]
    if (
        len(arguments) == 3
        and os.path.basename(arguments[0]) in _SHELLS
        and not re.search(r"[|&;<>`$(\n]", arguments[2])
    ):
        with suppress(ValueError):
            return shlex.split(arguments[2]) or arguments
    return arguments
