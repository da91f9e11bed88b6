"""What a trial changed in its fixture. Only the changes are stored, and grading replays them."""

from collections.abc import Iterable, Iterator
from typing import Any

from msgspec import UNSET

from truebar.types import StateChange
from truebar.values import NOT_JSON, KeyPath, as_text, encode, snapshot


class Differ:
    """Compares states with one fixture, whose parts it encodes only once."""

    def __init__(self, fixture: Any) -> None:
        self._fixture = fixture
        self._encoded: dict[int, bytes] = {}
        self._parts: dict[int, dict[Any, bytes]] = {}

    def changes(self, state: Any) -> tuple[StateChange, ...]:
        return tuple(self._between(self._fixture, state, ()))

    def _between(self, before: Any, after: Any, path: KeyPath) -> Iterator[StateChange]:
        if isinstance(before, dict) and isinstance(after, dict):
            parts = self._parts_of(before)
            for key, value in after.items():
                if key not in before:
                    yield StateChange((*path, as_text(snapshot(key))), after=snapshot(value))
                elif not _encodes_as(value, parts[key]):
                    yield from self._between(before[key], value, (*path, as_text(key)))
            for key in before:
                if key not in after:
                    yield StateChange((*path, as_text(key)), before=snapshot(before[key]))
        elif isinstance(before, list) and isinstance(after, list):
            yield from self._items(before, after, path)
        elif not self._same(before, after):
            yield StateChange(path, snapshot(before), snapshot(after))

    def _items(self, before: list[Any], after: list[Any], path: KeyPath) -> Iterator[StateChange]:
        """Items that left are named, so that a long list is not stored for the loss of one."""
        kept, spare = 0, max(len(before) - len(after), 0)
        originals = set(map(self._encode, before)) if spare else set()
        for value in before:
            if kept < len(after) and self._same(value, after[kept]):
                kept += 1
            elif spare and (kept == len(after) or encode(snapshot(after[kept])) in originals):
                spare -= 1
                yield StateChange((*path, kept), before=snapshot(value))
            else:
                yield from self._between(value, after[kept], (*path, kept))
                kept += 1
        for index in range(kept, len(after)):
            yield StateChange((*path, index), after=snapshot(after[index]))

    def _encode(self, original: Any) -> bytes:
        if (known := self._encoded.get(id(original))) is None:
            known = self._encoded[id(original)] = encode(original)
        return known

    def _parts_of(self, original: dict[Any, Any]) -> dict[Any, bytes]:
        if (known := self._parts.get(id(original))) is None:
            known = self._parts[id(original)] = {key: encode(value) for key, value in original.items()}
        return known

    def _same(self, before: Any, after: Any) -> bool:
        return _encodes_as(after, self._encode(before))


def _encodes_as(value: Any, encoded: bytes) -> bool:
    # Compared as JSON, because to Python True is 1.
    try:
        return encode(value) == encoded
    except NOT_JSON:
        return False


def state_after(fixture: Any, changes: Iterable[StateChange]) -> Any:
    """The state at the end. It shares all that did not change with `fixture`, which stays as it is."""
    root = [fixture]
    copied: set[int] = set()
    for change in changes:
        parent: Any = root
        *steps, last = 0, *change.path
        for step in steps:
            if id(parent[step]) not in copied:
                parent[step] = parent[step].copy()
                copied.add(id(parent[step]))
            parent = parent[step]
        if change.after is UNSET:
            del parent[last]
        elif change.before is UNSET and isinstance(parent, list):
            parent.append(change.after)
        else:
            parent[last] = change.after
    return root[0]
