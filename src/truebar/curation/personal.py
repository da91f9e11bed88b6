"""Likely personal details in a text, and telling an edit that only takes them out from any other."""

import re
from collections.abc import Iterator
from itertools import groupby
from typing import Any

from truebar.lazy_regex import lazy_regex
from truebar.values import digest

_PERSONAL = {
    "an email address": r"(?<![\w.+-])[\w.+-]+@[\w-]+(?:\.[\w-]+)+",
    "a card or account number": r"(?<!\d)(\d[ -]?){13,19}(?!\d)|\b[A-Z]{2}\d\d( ?[A-Z0-9]{4}){3,7}\b",
    "a phone number": r"(?<![\w-])(?<!\d )(?!\d{4}-\d\d-\d\d)\+?\(?\d(?:[ ().-]{0,2}\d){8,11}(?![\d-]| \d)",
    "a street address": r"\b\d{1,5} (?:[A-Z]\w{1,20} ){1,3}(?:St|Street|Rd|Road|Ave|Avenue|Lane|Drive|Way|Close)\b",
    "a name": r"\b(?:[Mm]y name is|[Rr]egards,|Mr\.?|Mrs\.?|Ms\.?|Dr\.?)\s{1,4}[A-Z][a-z]+(?: [A-Z][a-z]+)?",
    "a date of birth": r"(?i:\b(?:date of birth|born on|dob)\b)(?:\W{1,3}(?:is )?\d{1,4}[./-]\d\d?[./-]\d{1,4})?",
}
_ANY = lazy_regex("|".join(f"(?:{expression})" for expression in _PERSONAL.values()))
_WORD = lazy_regex(r"-?\d+(?:[.,]\d+)*|[^\W_]+|[^\w\s.,;:!()\[\]<>{}*#'’\"…/-]")
# The words that bring a detail in, or stand in its place. None of them asks for anything.
_BESIDE_A_DETAIL = lazy_regex(
    r"x+|-?0{4,}|i|m|am|my|me|is|s|it|and|or|at|on|the|a|an|e|mail|email|address|card|credit|account|iban|number|"
    r"phone|tel|mobile|name|date|of|birth|dob|reach|contact|customer|redacted|removed|hidden"
)
_DETAIL = "<detail>"


def personal_details(text: str) -> list[str]:
    return [what for what, expression in _PERSONAL.items() if re.search(expression, text)]


def details_in(text: str) -> set[str]:
    """Each one as it is spelt."""
    return {found[0].strip(" -") for found in _ANY.finditer(text)}


def outline(said: Any) -> str:
    """A fingerprint of all but the details and the words beside them, and where those were. With none, it is empty."""
    kept: list[str] = []
    gaps = []
    for may_go, run in groupby(_words(said), _may_go):
        words = list(run)
        if may_go and _DETAIL in words:
            gaps.append(len(kept))
        else:
            kept += words
    return "/".join([digest(kept), *map(str, gaps)]) if gaps else ""


def fits(said: Any, earlier: str) -> bool:
    """Whether this is what the `earlier` outline was made of, with at most its details taken out or replaced."""
    fingerprint, *gaps = earlier.split("/")
    kept: list[str] = []
    for word in _words(said):
        if not (_may_go(word) and str(len(kept)) in gaps):
            kept.append(word)
    return digest(kept) == fingerprint


def _may_go(word: str) -> bool:
    return word == _DETAIL or bool(_BESIDE_A_DETAIL.fullmatch(word))


def _words(said: Any) -> Iterator[str]:
    """Whatever is not text stands as one word, and so does what a turn demands."""
    if isinstance(said, str):
        at = 0
        for found in _ANY.finditer(said):
            yield from (*_WORD.findall(said[at : found.start()].casefold()), _DETAIL)
            at = found.end()
        yield from _WORD.findall(said[at:].casefold())
    elif isinstance(said, dict):
        for key in sorted(said, key=str):
            yield f"<key {key}>"
            yield from [digest(said[key])] if key in ("expect", "never") else _words(said[key])
    elif isinstance(said, list | tuple):
        for part in said:
            yield "<next>"
            yield from _words(part)
    else:
        yield f"<{said!r}>"
