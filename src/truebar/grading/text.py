"""Finding text in text, whatever its typography."""

import html
import re
import unicodedata
from collections.abc import Iterator
from decimal import Decimal
from functools import cache, lru_cache
from typing import Any

from msgspec import UNSET

from truebar.lazy_regex import lazy_regex
from truebar.values import as_text, json_in

_NOT_ASCII = lazy_regex(r"[^\x00-\x7f]")
_LOOKALIKES = dict.fromkeys("\u2018\u2019\u201a\u201b\u02bc\u2032\u00b4", "'") | dict.fromkeys(
    "\u201c\u201d\u201e\u201f", '"'
)
_LOOKALIKES |= dict.fromkeys("\u2010\u2011\u2012\u2013\u2014\u2015\u2212", "-")
_MARKUP = lazy_regex(r"[*`~\\]|(?<![^\W_])_+|_+(?![^\W_])|</?[a-z][a-z0-9]*(?: [^<>]{0,500})?/?>")
_LINK = lazy_regex(r"\[([^\[\]]{1,500})\]\([^()]{0,2000}\)")
_BREAK = lazy_regex(r"<br ?/?>|</(?:p|div|li|t[dh]|h\d)>|^(?: ?>)+", re.IGNORECASE | re.MULTILINE)
_EMPHASIS = lazy_regex(r"(?<![\w*`])(\*{1,3}|`)([^\s*`][^*`\n]{0,500})(?<!\s)\1(?![\w*`])")
_AROUND = " .!\"'()[]"
# A letter or digit of a script that puts spaces between its words.
_LETTER = r"[^\W_\u0e00-\u0eff\u2e80-\ua4cf\uac00-\ud7af]"
_NUMERAL = lazy_regex(
    rf"(?<!{_LETTER})(?<!\d[.,:/_])(?<!\.)((?<!-)-(?=\D?\d)[$€£]?)?(\d{{1,3}}(?:,\d{{3}})+|\d+)(\.\d+)?"
    rf"(?!{_LETTER}|[.,:/_]\d)"
)

_CURRENCY = lazy_regex(
    r"(?<![a-z])(?:usd|eur|gbp|chf|cad|aud|inr|jpy|cny|rs\.?)(?=\d)|(?<=\d)(?:usd|eur|gbp|chf|cad|aud|inr|jpy|cny)\b"
)
# 1.100,00 and 1 100,00; then 1'100.00 and 1,00,000.
_DECIMAL_COMMA = lazy_regex(r"(?<![\d.,])(\d{1,3}(?:[. ]\d{3})+|\d+)(?:,(\d\d?))?(?![.,]?\d)")
_OTHER_GROUPS = lazy_regex(r"(?<![\d.,])\d{1,3}(?:(?:'\d{3})+|(?:,\d\d)+,\d{3})(?!\d)")
_NEEDLESS_IN_AMOUNTS = lazy_regex(r"(?<=\d)(?:,(?=\d{3}(?!\d))|\.0+(?!\d)| (?=%))|(?<=[$€£¥₹]) (?=\d)")
_AMOUNT = lazy_regex(r"[$€£¥₹] ?\d|\d ?[%$€£]")


@cache
def _plain_character(character: str) -> str:
    if character in _LOOKALIKES:
        return _LOOKALIKES[character]
    if unicodedata.category(character) == "Cf" or "\ufe00" <= character <= "\ufe0f":  # they cannot be seen
        return ""
    if unicodedata.decomposition(character).startswith(("<super>", "<sub>", "<fraction>")):  # 2⁵ is not 25
        return character
    return unicodedata.normalize("NFKC", character)


def plain_type(text: str) -> str:
    """With ordinary quotes, dashes, spaces and widths."""
    if text.isascii():
        return text
    return unicodedata.normalize("NFC", _NOT_ASCII.sub(lambda found: _plain_character(found[0]), text))


def folded(text: str) -> str:
    """Without its typography or its letter case."""
    return text.lower() if text.isascii() else unicodedata.normalize("NFC", plain_type(text).casefold())


def without_emphasis(text: str) -> str:
    """Without Markdown's bold, italics and code. `2*3*4` has none."""
    return _EMPHASIS.sub(r"\2", text) if "*" in text or "`" in text else text


def squeezed(text: str) -> str:
    """Folded, and with each stretch of white space as one space."""
    text = folded(text if text.isascii() else unicodedata.normalize("NFKC", plain_type(text)))
    if "  " not in text and text.isprintable():  # most short texts
        return text
    return " ".join(f"({text})".split())[1:-1]  # the brackets keep white space at its ends


@lru_cache(4)  # each guard and claim reads the same few replies
def readings(text: str) -> frozenset[str]:
    """The ways in which a reader may see it: as it is, and with its markup rendered."""
    plain = squeezed(text)
    rendered = squeezed(html.unescape(text)) if "&" in text else plain
    has_markup = any(mark in rendered for mark in "*`~\\_<")
    found = {plain, squeezed(_MARKUP.sub("", rendered)) if has_markup else rendered}
    if "](" in plain or ">" in plain or "\\_" in plain:
        rendered = squeezed(html.unescape(_BREAK.sub(" ", text))).replace("\\_", "_")
        found.add(squeezed(_MARKUP.sub("", _LINK.sub(r"\1", rendered))))
    return frozenset(found)


def bare(text: str) -> set[str]:
    """Its readings as a label, so that `**Approve.**` is `approve`, and `auto-approve` is `auto_approve`."""
    labels = (reading.strip(_AROUND) or reading.strip() for reading in readings(text))
    return {re.sub(r"(?<=[a-z])[-_](?=[a-z])", " ", label) for label in labels}


def texts_in(value: Any) -> Iterator[str]:
    """Each text in a value, keys and numbers too. JSON text is also read with its escapes undone."""
    waiting = [value]
    while waiting:
        value = waiting.pop()
        if isinstance(value, dict):
            waiting += (*value, *value.values())
        elif isinstance(value, list):
            waiting += value
        elif isinstance(value, str):
            yield value
            if "\\" in value:
                waiting.append(_unescaped(value))
        elif value is not None and value is not UNSET:
            yield as_text(value)


def _unescaped(text: str) -> Any:
    """JSON may also stand in the middle of prose."""
    if (data := json_in(text)) is not UNSET:
        return data
    undone = re.sub(r'(?:\\u[0-9a-fA-F]{4}|\\[nrt"/\\])+', _decoded, text)
    return None if undone == text else undone


def _decoded(escapes: re.Match[str]) -> str:
    text = json_in(f'"{escapes[0]}"')
    return text if isinstance(text, str) else " "


def has_word(text: str, word: str, *, in_compounds: bool) -> bool:
    """Whether it stands in the text as a whole word. `in_compounds` also finds `can` in `can't` and `tin-can`."""
    return word in text and bool(_word(word, in_compounds).search(text))


@lru_cache(1024)
def _word(word: str, in_compounds: bool) -> re.Pattern[str]:
    before, after = f"(?<!{_LETTER})", f"(?!{_LETTER})"
    if not in_compounds:
        before += f"(?<!{_LETTER}[-_'])"
        after += rf"(?![-_]{_LETTER}|'(?!s\b){_LETTER})"
    if not in_compounds or _AMOUNT.search(word):  # $5 is not in $5.99, nor 5% in 2.5%
        before += r"(?<!\d[.,])" if word[:1].isdigit() else ""
        after += r"(?!,\d{3}|\.\d*[1-9])" if word[-1:].isdigit() else ""
    starts, ends = (re.fullmatch(_LETTER, edge) for edge in (word[:1], word[-1:]))
    return re.compile(f"{before if starts else ''}{re.escape(word)}{after if ends else ''}")


def has_number(text: str, number: Decimal) -> bool:
    """Whether a numeral in the text has this value: 1100 is in `1,100.00`, and 11 is not in `711` or `11.5`."""
    numerals = _NUMERAL.findall(text)
    return any(Decimal(f"{sign[:1]}{whole.replace(',', '')}{fraction}") == number for sign, whole, fraction in numerals)


def may_have_word(text: str, word: str) -> bool:
    """As a guard finds it: in compounds too, and `$1000` in `$1,000.00`."""
    if has_word(text, word, in_compounds=True):
        return True
    if not re.search(r"\d", word):
        return False
    return has_word(_NEEDLESS_IN_AMOUNTS.sub("", text), _NEEDLESS_IN_AMOUNTS.sub("", word), in_compounds=True)


def may_have_number(text: str, number: Decimal) -> bool:
    """As a guard finds it: after a minus too, against a currency's code, and as other countries write it."""
    spaced = _CURRENCY.sub(" ", text)
    with_point = _DECIMAL_COMMA.sub(lambda found: re.sub(r"\D", "", found[1]) + f".{found[2] or 0}", spaced)
    ungrouped = _OTHER_GROUPS.sub(lambda found: re.sub(r"\D", "", found[0]), spaced)
    values = {number, -abs(number)}
    return any(has_number(spelling, value) for spelling in {spaced, with_point, ungrouped} for value in values)


def number_in(word: str) -> Decimal | None:
    """Its value, if it is a numeral. One with a leading zero is a code."""
    return Decimal(word) if re.fullmatch(r"-?(0|[1-9]\d*)(\.\d+)?(e[-+]?\d+)?", word) else None
