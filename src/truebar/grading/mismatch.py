"""Where a value and its pattern part, and how sure that is."""

from collections.abc import Iterable
from typing import Any, NamedTuple

from msgspec import UNSET

from truebar.values import KeyPath
from truebar.wording import contrast, dotted, show


class Mismatch(NamedTuple):
    """`unclear` means that the pattern does not apply to such a value, or that it comes too `near` to tell."""

    path: KeyPath
    wanted: Any
    got: Any
    unclear: bool = False
    note: str = ""
    near: bool = False

    @classmethod
    def near_hit(cls, path: KeyPath, wanted: Any, got: Any, note: str) -> "Mismatch":
        return cls(path, wanted, got, unclear=True, note=note, near=True)

    def describe(self, root: str) -> str:
        got = "missing" if self.got is UNSET else show(self.got)
        if self.near:
            return f"{dotted(root, self.path)} is {got}, and the guard has {show(self.wanted)}. {self.note}"
        note = f" ({self.note})" if self.note else ""
        got, wanted = (got, show(self.wanted)) if self.got is UNSET else contrast(self.got, self.wanted)
        return f"{dotted(root, self.path)} is {got}, expected {wanted}{note}"


def worst(found: Iterable[Mismatch | None]) -> Mismatch | None:
    """Of parts that must all match. No clear miss may hide one of the wrong kind, but it does settle a near hit."""
    return max(filter(None, found), key=lambda miss: (miss.unclear and not miss.near, not miss.unclear), default=None)


def best(found: Iterable[Mismatch | None], otherwise: Mismatch) -> Mismatch | None:
    """Of candidates, of which one must match."""
    unclear = None
    for miss in found:
        if miss is None:
            return None
        if miss.unclear and unclear is None:
            unclear = miss
    if unclear is None:
        return otherwise
    return unclear if unclear.near else otherwise._replace(unclear=True)
