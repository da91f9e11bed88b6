"""What a guard does not match, and yet may have been meant to. Such a trial is an error, and never a pass."""

import re
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from truebar.grading.mismatch import Mismatch
from truebar.grading.text import has_word, readings, squeezed, texts_in
from truebar.values import KeyPath, as_text

_SHORTEST_SLIP = 4


class Known(NamedTuple):
    """What shows that a near hit is meant to pass: a value that the case expects, or a key that the suite has."""

    is_expected: Callable[[Any], bool] = lambda _: False
    is_key: Callable[[str], bool] = lambda _: False


def inside_longer_text(pattern: str, value: str, path: KeyPath, known: Known) -> Mismatch | None:
    if not (word := squeezed(pattern).strip()):
        return None
    found = (reading for text in texts_in(value) for reading in readings(text))
    # In an id or a label, such as A-17 or not_spam, the parts are not words.
    if any(has_word(text, word, in_compounds=" " in text) for text in found) and not known.is_expected(value):
        advice = "Write `$contains` or `$word` to ban it anywhere, or `$exact` to ban only the whole"
        return Mismatch.near_hit(path, pattern, value, advice)
    return None


def misspelt_key(key: str, data: dict[str, Any], named: dict[str, Any], path: KeyPath, known: Known) -> Mismatch | None:
    if re.search(r"\d", key) or known.is_key(key):  # ids are alike by nature
        return None
    real = next((other for other in data if other not in named and _is_slip(key, other)), None)
    if real is None:
        return None
    return Mismatch.near_hit((*path, real), {key: named[key]}, data[real], f"Did you mean `{real}`?")


def _is_slip(written: str, real: str) -> bool:
    """Whether they differ only in letter case, in separators, or by one letter."""
    from difflib import SequenceMatcher

    one, other = (re.sub(r"[\W_]", "", key.casefold()) for key in (written, real))
    if one == other or min(len(one), len(other)) < _SHORTEST_SLIP or abs(len(one) - len(other)) > 1:
        return one == other
    shared = sum(block.size for block in SequenceMatcher(None, one, other).get_matching_blocks())
    return max(len(one), len(other)) - shared <= 1


def values_in(value: Any, path: KeyPath = ()) -> Iterator[tuple[KeyPath, Any]]:
    """A value, and every value inside it."""
    yield path, value
    if isinstance(value, dict | list):
        for key, inner in value.items() if isinstance(value, dict) else enumerate(value):
            yield from values_in(inner, (*path, key))


def is_part_of(value: Any, whole: Any) -> bool:
    text = squeezed(as_text(value)).strip()
    return any(squeezed(as_text(part)).strip() == text for _, part in values_in(whole))
