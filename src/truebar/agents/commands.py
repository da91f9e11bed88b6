"""Running a command for one trial, and ending whatever it has started."""

import asyncio
import os
import signal
import tempfile
from contextlib import suppress
from pathlib import Path
from typing import IO

from truebar import limits, redaction
from truebar.agents.blame import blame_for
from truebar.llm.chat import ModelError
from truebar.trial.context import current_recorder

_MARK = "TRUEBAR_TRIAL"
TOO_LARGE = f"the agent's output is larger than the limit of {limits.OUTPUT_BYTES // limits.MEGABYTE} MB"


async def run_command(argv: list[str], folder: Path, body: bytes, variables: dict[str, str]) -> bytes:
    """Files stand in for pipes, which a process that the command left behind could hold open."""
    mark = os.urandom(8).hex()
    with tempfile.TemporaryFile() as stdin, tempfile.TemporaryFile() as out, tempfile.TemporaryFile() as err:
        stdin.write(body + b"\n")
        stdin.seek(0)
        process = await asyncio.create_subprocess_exec(
            *argv,
            cwd=folder,
            env=os.environ | variables | {_MARK: mark},
            stdin=stdin,
            stdout=out,
            stderr=err,
            start_new_session=True,
        )
        ended = asyncio.ensure_future(process.wait())
        try:
            while not ended.done() and _size(out) <= limits.OUTPUT_BYTES and _size(err) <= limits.FILE_BYTES:
                await asyncio.wait([ended], timeout=0.05)
        finally:
            _end_tree(process.pid, "" if process.returncode == 0 else mark)
        if not ended.done() or _size(out) > limits.OUTPUT_BYTES:
            raise ModelError(TOO_LARGE, "agent")
        if process.returncode:
            err.seek(max(_size(err) - 4000, 0))
            redaction.learn_from_error(said := err.read().decode(errors="replace"))
            last_words = redaction.hide(said)[-500:]
            cause = f"the agent exited with code {process.returncode}: {' '.join(last_words.split())}"
            raise ModelError(cause, blame_for(current_recorder()))
        out.seek(0)
        return out.read()


def _size(file: IO[bytes]) -> int:
    return os.fstat(file.fileno()).st_size


def _end_tree(pid: int, mark: str) -> None:
    """The command's process group; and, given its mark, whatever it started that has left the group."""
    strays = []
    if mark:
        import psutil

        strays = [one for one in psutil.process_iter(["environ"]) if (one.info["environ"] or {}).get(_MARK) == mark]
        with suppress(psutil.Error):
            strays += [child for one in list(strays) for child in one.children(recursive=True)]
    if hasattr(os, "killpg"):
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(pid, signal.SIGKILL)
    for stray in strays:
        with suppress(psutil.Error):
            stray.kill()
