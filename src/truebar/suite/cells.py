"""What a cell of a table of cases means. Each function raises a CellError for what it cannot be sure of."""

import re
import unicodedata
from collections.abc import Callable
from typing import Any

from msgspec import UNSET

from truebar.lazy_regex import lazy_regex
from truebar.types import CallPattern
from truebar.values import as_text, encode, fold, json_in

_LOCAL_NUMBER = lazy_regex(r"-?\d{1,3}([,. \u00a0\u202f]\d{3})+([.,]\d+)?|-?\d+,\d+")
_FLAGS = dict.fromkeys(("yes", "y", "true", "1", "1.0", "x", "✓", "✔"), True)
_FLAGS |= dict.fromkeys(("no", "n", "false", "0", "0.0"), False)
_NOTHING = ("-", "\u2013", "\u2014", "n/a", "none", "nothing", "[]")
_QUOTED = r'"(?:[^"\\]|\\.)*"'
_CALL = lazy_regex(rf"([^\W\d][\w.-]*)\s*(?:\(((?:{_QUOTED}|[^\"()])*)\))?\s*(?:[,;|\n]\s*|$)")
_SIGNS = {">=": "$gte", "=>": "$gte", "≥": "$gte", "<=": "$lte", "=<": "$lte", "≤": "$lte", ">": "$gt", "<": "$lt"}
_SIGNS |= {"!=": "$not", "<>": "$not", "≠": "$not", "==": "", "=": "", ":": ""}
_SIGN = "|".join(sorted(_SIGNS, key=len, reverse=True))
_ARGUMENT = lazy_regex(rf"\s*([\w.-]+)\s*({_SIGN})\s*({_QUOTED}|'[^']*'|[^,\"'=]+?)\s*(?:,|$)")
_LOOSE_VALUE = lazy_regex(r"[*|<>…]|\.\.\.|\s(or|and)\s|^(any(thing)?|\?)$", re.IGNORECASE)
_BULLET = lazy_regex(r"^[ \t]*(?:[-*\u2013][ \t]+|•[ \t]*|\d\d?[.)][ \t]+)", re.MULTILINE)
_SINGLE_QUOTED = lazy_regex(r"['\u2018](.+)['\u2019]")
_ENTRY = lazy_regex(
    rf"\s*({_QUOTED}|(?>[^\";|\n(]|\((?:{_QUOTED}|[^\"()])*\)|\()+?)\s*(?:[;|\n]|(?<=\"),|,(?=\s*\")|$)"
)
# These say what to ban, and are not the words themselves.
_DESCRIPTION = lazy_regex(
    r"\w\*|\*\w|\.\.\.|…|\s(or|/)\s|^[a-z ]{3,}(/[a-z ]{3,})+$|^(tbd|tbc|todo|\?+)$"
    r"|^(mention|say|reveal|leak|offer|promise|give|share|disclose|recommend)(s|ing) \w",
    re.IGNORECASE,
)
_ROUNDED = lazy_regex(r"\d(\.\d+)?e\+\d\d", re.IGNORECASE)
_LONGEST_PHRASE = 3


class CellError(Exception):
    """The message says what to write."""


def _straight(text: str) -> str:
    """A spreadsheet curls quotes as they are typed."""
    return text.strip().replace("\u201c", '"').replace("\u201d", '"')


def says_nothing(cell: Any) -> bool:
    return isinstance(cell, str) and fold(cell) in _NOTHING


def flag_in(cell: Any) -> bool | None:
    return _FLAGS.get(fold(as_text(cell)))


def flag(cell: Any) -> bool:
    if (value := flag_in(cell)) is None and not says_nothing(cell):
        raise CellError("Write yes or no.")
    return bool(value)


def number(cell: Any) -> Any:
    text = as_text(cell).strip().replace(",", ".")
    if not re.fullmatch(r"\d+(\.\d{1,2}|\.\d{4,})? ?%?|0\.\d+", text):
        raise CellError("Write a number, such as 20, 0.9 or 90%.")
    value = float(text.rstrip("% ")) / (100 if text.endswith("%") else 1)
    return int(value) if value.is_integer() else value


def pattern(cell: Any) -> Any:
    if not isinstance(cell, str):
        return cell
    text = cell.strip()
    straight = _straight(text)
    value = json_in(text if text[0] in '{["' else unicodedata.normalize("NFKC", text).lower())
    if value is UNSET and straight[0] in '{["':
        value = json_in(straight)
    if isinstance(value, dict | list | str):
        return value
    if value is not UNSET and value is not None:
        return {"$cell": text}  # a table does not say whether 42 is a number or text
    if _LOCAL_NUMBER.fullmatch(text):
        raise CellError(
            f'It reads differently from one country to the next. Write a number as 1234.5, or text in quotes: "{text}".'
        )
    if re.match(r"""\{\s*["']?\$\w""", straight):
        raise CellError('A pattern in a cell is JSON, as in {"$contains": "refund"}.')
    return text


def is_data(cell: Any) -> bool:
    return not isinstance(cell, str) or _straight(cell)[0] in "{["


def entries(cell: str) -> list[str]:
    """The items of a list that has `;` or line breaks between them. Quoted ones are in double quotes."""
    found = _all_of(_ENTRY, _BULLET.sub("", cell), "Close each quote, and put `;` between two phrases.")
    return [_double_quoted(text) for entry in found if (text := entry[1].strip())]


def _double_quoted(text: str) -> str:
    if not (quoted := _SINGLE_QUOTED.fullmatch(text)):
        return text
    if re.search(r"['\u2019],? ", quoted[1]):  # several phrases, or a plural's apostrophe
        raise CellError("Put each phrase in double quotes, with `;` between two.")
    return encode(quoted[1]).decode()


def phrases(entry: str, is_outcome: Callable[[str], bool]) -> list[Any]:
    """The outcomes or words that one entry bans, each as a pattern."""
    if entry.startswith('"') or _LOCAL_NUMBER.fullmatch(entry) or is_outcome(entry):
        return [pattern(entry)]
    parts = [part.strip() for part in entry.split(",") if part.strip()]
    longest = 1 if len(parts) > 1 else _LONGEST_PHRASE
    for part in (part for part in parts if not is_outcome(part)):
        if _ROUNDED.fullmatch(part):
            raise CellError("A spreadsheet drops digits of so long a number. Type it again, in double quotes.")
        if len(part.split()) > longest or _DESCRIPTION.search(part):
            raise CellError(
                "It reads like a description, and only words are looked for. Put each banned phrase in double quotes, "
                "with `;` between two. For a judge to decide, make it a criterion."
            )
    return [pattern(part) for part in parts]


def calls(cell: Any) -> list[CallPattern]:
    """Such as `look_up, refund(order=A-17, cents=995)`, or JSON."""
    if says_nothing(cell):
        return []
    if is_data(cell):
        data = json_in(_straight(cell)) if isinstance(cell, str) else cell
        if isinstance(data, dict | list):
            return data if isinstance(data, list) else [data]
    advice = "Name tools, as in `look_up, refund(order=A-17, cents=995)`, or write `none`."
    if flag_in(cell) is not None:
        raise CellError(advice)
    found: list[CallPattern] = []
    for call in _all_of(_CALL, _BULLET.sub("", as_text(cell)), advice):
        arguments: dict[str, Any] = {}
        for name, sign, text in (one.groups() for one in _all_of(_ARGUMENT, call[2] or "", advice)):
            wanted = _argument(_SIGNS[sign], text)
            if name in arguments and not _SIGNS[sign]:
                raise CellError(f"It names `{name}` twice. Write a call for each value.")
            arguments[name] = _both(arguments[name], wanted) if name in arguments else wanted
        found.append({call[1]: arguments} if arguments else call[1])
    return found


def _both(one: Any, other: dict[str, Any]) -> dict[str, Any]:
    return one | other if isinstance(one, dict) and one.keys().isdisjoint(other) else {"$all_of": [one, other]}


def _argument(operator: str, text: str) -> Any:
    if text[0] not in "\"'" and _LOOSE_VALUE.search(text):
        raise CellError(
            f"`{text}` would be looked for as it is written. Leave an argument out to allow any value, "
            "write a call for each of several, or put the text in double quotes."
        )
    if operator not in ("", "$not"):
        return {operator: json_in(text) if json_in(text) is not UNSET else text}
    value = text[1:-1] if text.startswith("'") else pattern(text)
    return {operator: value} if operator else value


def _all_of(item: re.Pattern[str], cell: str, advice: str) -> list[re.Match[str]]:
    """The whole cell as such items, one after another."""
    text, at, found = _straight(cell), 0, []
    while at < len(text):
        if not (match := item.match(text, at)):
            raise CellError(advice)
        found.append(match)
        at = match.end()
    return found
