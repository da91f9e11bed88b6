"""Naming what went wrong so that trials which went wrong alike have one name."""

from typing import Any

from truebar.grading.mismatch import Mismatch
from truebar.pattern_words import in_words
from truebar.suite.slices import LABEL, LONGEST_LABEL, label_text
from truebar.types import Case
from truebar.wording import clip, dotted


def cause_of_miss(part: str, miss: Mismatch, case: Case) -> str:
    labels = case.expected_labels or {}
    expected = labels.get(".".join([LABEL, *map(str, miss.path)])) if part == "output" else None
    if expected and isinstance(miss.got, str | int | float) and len(given := label_text(miss.got)) <= LONGEST_LABEL:
        return f"It gave “{given}” where “{expected}” was expected" + "".join(f" as {key}" for key in miss.path[-1:])
    if part == "output" and not miss.path:
        return "The answer is not the expected one"
    # A key with a digit is an id, and differs from case to case.
    path = ("*" if isinstance(step, int) or any(map(str.isdigit, step)) else step for step in miss.path)
    return f"The value at {dotted(part, path)} is wrong"


def cause_of_ban(part: str, pattern: Any) -> str:
    return f"It {'answered' if part == 'output' else 'left'} what is banned: {clip(in_words(pattern), 90)}"
