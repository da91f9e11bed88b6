"""A second person's review, which an amendment and a worse baseline both need."""

from truebar.errors import TruebarError
from truebar.types import Review
from truebar.values import fold


def review_of(by: str, reviewer: str, reason: str) -> Review | None:
    """None if no part of one is given."""
    by, reviewer, reason = (" ".join(text.split()) for text in (by, reviewer, reason))
    if not (by or reviewer or reason):
        return None
    if not (by and reviewer and reason):
        raise TruebarError("A review needs all of --by, --reviewer and --reason.")
    if fold(by) == fold(reviewer):
        raise TruebarError("The reviewer must be someone other than the author. Ask a second person.")
    return Review(by, reviewer, reason)
