"""An exception from users' code, as a message."""

import inspect
import traceback
from collections.abc import Callable
from pathlib import Path
from typing import Any

from truebar import redaction
from truebar.files.text import display_path
from truebar.identity.imports import is_users
from truebar.values import storable
from truebar.wording import clip

_LONGEST_TRACEBACK = 20_000


def describe(error: BaseException) -> str:
    """An exception on one line, with the last place in the user's own code that it passed."""
    redaction.watch()
    lines = traceback.format_exception_only(error)
    if isinstance(error, SyntaxError):
        text, places = lines[-1], [(error.filename or "", error.lineno)]
    else:
        frames = traceback.walk_tb(error.__traceback__)
        text = "".join(lines)
        places = [(frame.f_code.co_filename, line) for frame, line in frames if is_users(frame.f_code.co_filename)]
    redaction.learn_from_error(text)
    text = clip(storable(text.strip()), 2000)
    if not places:
        return text
    file, line = places[-1]
    return f"{text} (at {Path(file).name}:{line})"


def traceback_of(error: BaseException) -> str:
    """The whole traceback, less the frames in which Truebar called the agent."""
    start = error.__traceback__
    while start and start.tb_next and str(start.tb_frame.f_globals.get("__name__")).startswith("truebar."):
        start = start.tb_next
    text = storable("".join(traceback.format_exception(type(error), error, start)).strip())
    redaction.learn_from_error(text)
    text = redaction.hide(text)
    return text if len(text) <= _LONGEST_TRACEBACK else "…" + text[-_LONGEST_TRACEBACK:]


def place_of(function: Callable[..., Any]) -> str:
    code = inspect.unwrap(function).__code__
    return f"{display_path(Path(code.co_filename))}:{code.co_firstlineno}"
