"""The turns of a conversation, which may have expectations of their own."""

from collections.abc import Iterator
from typing import Any

import msgspec
from msgspec import UNSET
from msgspec.structs import replace

from truebar.errors import nearest
from truebar.suite.schema import Requirements, Turn, WrittenCase


def has_turns_with_demands(case: WrittenCase) -> bool:
    """Whether its mappings are `Turn`s. Otherwise they are what the user says, for an agent that takes data."""
    own_keys = case.input if isinstance(case.input, dict) else {}
    keys = {key for turn in case.turns if isinstance(turn, dict) for key in turn if key not in own_keys}
    return "input" in keys or any(nearest(key, ("expect", "never"), 0.85) for key in keys)


def _as_turns(case: WrittenCase) -> list[Turn]:
    if not has_turns_with_demands(case):
        return [Turn(said) for said in case.turns]
    return [msgspec.convert(turn, Turn) if isinstance(turn, dict) else Turn(turn) for turn in case.turns]


def said_in(case: WrittenCase) -> tuple[Any, tuple[Any, ...]]:
    """What the user says first, and what after that."""
    if not case.turns:
        return case.input, ()
    said = tuple(turn.input for turn in _as_turns(case))
    return (said[0], said[1:]) if case.input is UNSET else (case.input, said)


def demands_of_turns(case: WrittenCase) -> Iterator[tuple[int, Requirements]]:
    """Each with its place in `turns`, and marked with the number of its turn."""
    for index, turn in enumerate(_as_turns(case) if case.turns else ()):
        number = index + (1 if case.input is UNSET else 2)
        if turn.expect or turn.never:
            expect = replace(turn.expect, turn=number) if turn.expect else None
            never = replace(turn.never, turn=number) if turn.never else None
            yield index, Requirements(expect=expect, never=never)
