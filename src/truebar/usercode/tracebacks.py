"""An exception from users' code, as a message."""

import traceback
from pathlib import Path

from truebar import redaction
from truebar.identity.imports import is_users
from truebar.values import storable
from truebar.wording import clip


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
    text = clip(storable(text.strip()), 2000)
    if not places:
        return text
    file, line = places[-1]
    return f"{text} (at {Path(file).name}:{line})"
