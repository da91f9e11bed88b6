"""Numbers, lists and values as they read in a message."""

import re
import shlex
import sys
from collections.abc import Iterable
from typing import Any

import msgspec

from truebar import redaction
from truebar.values import shared_start


def clip(text: str, width: int) -> str:
    # Hide first: a secret that is cut in two would no longer be recognised.
    text = redaction.hide(text)
    return text if len(text) <= width else text[: width - 1] + "…"


def show(value: Any, width: int = 80) -> str:
    """A value on one short line, for a message."""
    if isinstance(value, str):
        value = str(value)  # msgspec does not encode a subclass
    return clip(msgspec.json.format(redaction.encode(value), indent=0).decode(), width)


def contrast(one: Any, other: Any, width: int = 80) -> tuple[str, str]:
    """Two values on short lines, each from just before where they first differ."""
    texts = show(one, sys.maxsize), show(other, sys.maxsize)
    start = len(shared_start(*texts)) - width // 4
    is_cut_too_soon = start > width // 4 and max(map(len, texts)) > width
    first, second = (clip(f"…{text[start:]}" if is_cut_too_soon else text, width) for text in texts)
    return first, second


def dotted(root: str, path: Iterable[str | int]) -> str:
    return (root + "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in path)).lstrip(".")


def count(number: int, noun: str, plural: str = "") -> str:
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"


def some(names: Iterable[str], most: int = 3, separator: str = ", ") -> str:
    listed = list(names)
    rest = f" and {len(listed) - most:,} more" if len(listed) > most else ""
    return separator.join(listed[:most]) + rest


def at_most(lines: list[str], most: int) -> list[str]:
    """The first lines, and a last one that counts the rest."""
    if len(lines) <= most + 1:
        return lines
    return [*lines[:most], f"and {len(lines) - most:,} more"]


def percent(rate: float, digits: int = 1) -> str:
    """A rate as a percentage that never rounds to 0% or 100%."""
    step = 10.0**-digits
    if 0 < rate * 100 < step:
        return f"<{step:.{digits}f}%"
    if 100 - step < rate * 100 < 100:
        return f">{100 - step:.{digits}f}%"
    return f"{rate * 100:.{digits}f}".removesuffix(".0") + "%"


def quoted(word: str) -> str:
    """As one word of a command, for this machine's shell."""
    if sys.platform != "win32":
        return shlex.quote(word)
    return word if re.fullmatch(r"[\w.:/\\=+-]+", word) else '"' + word.replace('"', '""') + '"'
