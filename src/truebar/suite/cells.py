"""What a cell of a table of cases means. Each function raises a CellError for what it cannot be sure of."""

import re
import unicodedata
from typing import Any

from msgspec import UNSET

from truebar.types import CallPattern
from truebar.values import as_text, fold, json_in

_LOCAL_NUMBER = re.compile(r"-?\d{1,3}([,. \u00a0\u202f]\d{3})+([.,]\d+)?|-?\d+,\d+")
_FLAGS = dict.fromkeys(("yes", "y", "true", "1", "1.0", "x", "✓", "✔"), True)
_FLAGS |= dict.fromkeys(("no", "n", "false", "0", "0.0"), False)
_NOTHING = ("-", "\u2013", "\u2014", "n/a", "none", "nothing", "[]")
_QUOTED = r'"(?:[^"\\]|\\.)*"'
_CALL = re.compile(rf"([^\W\d][\w.-]*)\s*(?:\(((?:{_QUOTED}|[^\"()])*)\))?\s*(?:[,;|\n]\s*|$)")
_ARGUMENT = re.compile(rf"\s*([\w.-]+)\s*(>=|<=|=|:)\s*({_QUOTED}|'[^']*'|[^,\"'=]+?)\s*(?:,|$)")
_PHRASE = re.compile(rf"\s*({_QUOTED}|[^\";|\n]+?)\s*(?:[;|\n]|(?<=\"),|$)")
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


def phrases(cell: Any) -> list[Any]:
    """Outcomes or words to ban, each as a pattern."""
    if not isinstance(cell, str) or _straight(cell)[0] in "{[":
        value = pattern(cell)
        return value if isinstance(value, list) else [value]
    found: list[Any] = []
    for part in _all_of(_PHRASE, cell, "Close each quote, and put `;` between two phrases."):
        text = part[1].strip()
        if text.startswith('"') or _LOCAL_NUMBER.fullmatch(text):
            found.append(pattern(text))
        elif all(len(word.split()) == 1 for word in text.split(",")):
            found += map(pattern, text.split(","))
        elif "," in text or len(text.split()) > _LONGEST_PHRASE:
            raise CellError(
                "It reads like a description, and only words are looked for. Put each banned phrase in double quotes. "
                "For a judge to decide, make it a criterion."
            )
        elif text:
            found.append(text)
    return found


def calls(cell: Any) -> list[CallPattern]:
    """Such as `look_up, refund(order=A-17, cents=995)`, or JSON."""
    if says_nothing(cell):
        return []
    if not isinstance(cell, str) or _straight(cell)[0] in "{[":
        data = json_in(_straight(cell)) if isinstance(cell, str) else cell
        if isinstance(data, dict | list):
            return data if isinstance(data, list) else [data]
    advice = "Name tools, as in `look_up, refund(order=A-17, cents=995)`, or write `none`."
    if flag_in(cell) is not None:
        raise CellError(advice)
    found: list[CallPattern] = []
    for call in _all_of(_CALL, as_text(cell), advice):
        arguments = {one[1]: _argument(one[2], one[3]) for one in _all_of(_ARGUMENT, call[2] or "", advice)}
        found.append({call[1]: arguments} if arguments else call[1])
    return found


def _argument(sign: str, text: str) -> Any:
    if sign in ("=", ":"):
        return text[1:-1] if text.startswith("'") else pattern(text)
    return {"$gte" if sign == ">=" else "$lte": json_in(text) if json_in(text) is not UNSET else text}


def _all_of(item: re.Pattern[str], cell: str, advice: str) -> list[re.Match[str]]:
    """The whole cell as such items, one after another."""
    text, at, found = _straight(cell), 0, []
    while at < len(text):
        if not (match := item.match(text, at)):
            raise CellError(advice)
        found.append(match)
        at = match.end()
    return found
