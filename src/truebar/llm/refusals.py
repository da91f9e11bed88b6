"""What a provider's error says was wrong with a request."""

from truebar.lazy_regex import lazy_regex

FLAGGED = lazy_regex(r"(?i)flagged|moderation|content.?(filter|policy)|safety")
_TOO_LONG = lazy_regex(r"(?i)context.(length|window)|(prompt|input) is too long|input token count")


def is_about_the_input(status: int, text: str) -> bool:
    """Production would be told the same for this input, so what the agent makes of it is its real behaviour."""
    return status == 413 or (status in (400, 403, 422) and bool(FLAGGED.search(text) or _TOO_LONG.search(text)))
