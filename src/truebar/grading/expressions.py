"""Users' regular expressions, within a time limit."""

from itertools import islice

from truebar import limits
from truebar.wording import show

# An expression that has run out of time once gets far less from then on, or each trial would pay in full.
_slow: set[str] = set()


class RegexTooSlowError(Exception):
    pass


def find_all(expression: str, text: str, *, ignore_case: bool, most: int | None = None) -> list[str]:
    """What each match's first group holds, or the whole match if it has no group."""
    import regex

    flags = regex.IGNORECASE if ignore_case else 0
    seconds = limits.REGEX_SECONDS / (50 if expression in _slow else 1)
    try:
        matches = islice(regex.finditer(expression, text, flags, timeout=seconds), most)
        return [match[1] or "" if match.re.groups else match[0] for match in matches]
    except TimeoutError:
        _slow.add(expression)
        raise RegexTooSlowError(
            f"`$regex` {show(expression)} ran past the limit of {limits.REGEX_SECONDS:g} s. Simplify it."
        ) from None
