"""Paying less for identical evidence, without making a judge that wavers look steady.

One verdict for ten identical trials would turn a single slip into ten, which reads as a broken case or a sound one.
"""

import asyncio
from collections.abc import Awaitable, Callable

from msgspec.structs import replace

from truebar.types import Judgement, Usage

_AGREEING = 3
_MOST_KEPT_FOR_A_CASE = 4


class _Asked:
    def __init__(self) -> None:
        self.begun = self.ended = 0
        self.first: Judgement | None = None
        self.agreeing = 0
        self.all_ended = asyncio.Event()


class SharedVerdicts:
    """Identical evidence shares a verdict that the judge gave three times, until it first contradicts itself."""

    def __init__(self) -> None:
        self._wavers = False
        self._by_case: dict[str, dict[str, _Asked]] = {}

    async def get(self, case: str, key: str, ask: Callable[[], Awaitable[Judgement]]) -> Judgement:
        known = self._by_case.setdefault(case, {})
        if self._wavers or (key not in known and len(known) >= _MOST_KEPT_FOR_A_CASE):
            return await ask()
        asked = known.setdefault(key, _Asked())
        if asked.begun >= _AGREEING:
            await asked.all_ended.wait()
        if asked.first and asked.agreeing >= _AGREEING and not self._wavers:
            unpaid = (Usage(usage.model, usage.role, 0, 0, 0, 0.0) for usage in asked.first.usage)
            return replace(asked.first, usage=tuple(unpaid))
        asked.begun += 1
        try:
            judgement = await ask()
            if not judgement.error:
                asked.first = asked.first or judgement
                asked.agreeing += 1
                self._wavers = self._wavers or _verdicts(judgement) != _verdicts(asked.first)
            return judgement
        finally:
            asked.ended += 1
            if asked.ended >= _AGREEING:
                asked.all_ended.set()


def _verdicts(judgement: Judgement) -> dict[str, str]:
    return {name: answer.verdict for name, answer in judgement.answers.items()}
