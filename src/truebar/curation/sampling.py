"""Drawing tickets to quotas, which distort the production mix on purpose."""

import random
import re
from collections import Counter, deque
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from truebar.curation.similarity import NearDuplicates, words_of
from truebar.errors import TruebarError, suggest
from truebar.values import fold
from truebar.wording import count

_DEFAULT_SIZE = 40


class Ticket(NamedTuple):
    line: int
    text: str
    group: str
    strata: tuple[str, ...]


class DrawnTickets(NamedTuple):
    tickets: list[Ticket]
    near_duplicates: int


def shares(mix: Counter[str], quotas: Mapping[str, str | int], size: int | None) -> dict[str, int]:
    """How many to draw of each class. What the quotas leave over follows the production mix of the other classes."""
    names = {fold(name): name for name in mix}
    in_percent = any(str(quota).strip().endswith("%") for quota in quotas.values())
    exact: dict[str, float] = {}
    for name, quota in quotas.items():
        if fold(name) not in names:
            raise TruebarError(f"--quota: the queue has no class `{name}`. {suggest(name, mix)}")
        if not (number := re.fullmatch(r"(\d{1,9})|(\d{1,3}(?:\.\d+)?)%", str(quota).strip())):
            raise TruebarError(f"--quota: write `{name}` as a count or a share, such as {name}=30 or {name}=25%.")
        exact[names[fold(name)]] = int(number[1]) if number[1] else float(number[2]) / 100 * (size or _DEFAULT_SIZE)
    size = size or (_DEFAULT_SIZE if in_percent or not quotas else round(sum(exact.values())))
    others, spare = {name: tickets for name, tickets in mix.items() if name not in exact}, size - sum(exact.values())
    if spare < -1e-6 or (spare > 1e-6 and not others):
        raise TruebarError(f"The quotas add up to {size - spare:g}, and --size is {size}. Make them agree.")
    total = sum(others.values())
    exact |= {name: max(spare, 0) * tickets / total for name, tickets in others.items()}
    whole = {name: int(share + 1e-9) for name, share in exact.items()}
    for name in sorted(exact, key=lambda name: (whole[name] - exact[name], name))[: size - sum(whole.values())]:
        whole[name] += 1
    return {name: number for name, number in whole.items() if number}


def draw(tickets: list[Ticket], wanted: dict[str, int], seed: int, already: Iterable[str]) -> DrawnTickets:
    """Strata take turns inside each class. No ticket is nearly another one drawn, or one `already` in the set."""
    pools: dict[str, dict[tuple[str, ...], list[Ticket]]] = {name: {} for name in wanted}
    for ticket in tickets:
        if ticket.group in pools:
            pools[ticket.group].setdefault(ticket.strata, []).append(ticket)
    seen = NearDuplicates(words_of(ticket.text) for ticket in tickets[:: max(len(tickets) // 2000, 1)])
    for text in already:
        seen.twin_or_add(words_of(text), "")
    drawn, dropped = [], 0
    for name in sorted(wanted):
        rng = random.Random(f"{seed}/{name}")  # its own stream, so that another class's quota does not move it
        strata = [sorted(pool, key=lambda ticket: ticket.text) for _, pool in sorted(pools[name].items())]
        for pool in strata:
            rng.shuffle(pool)
        rng.shuffle(strata)
        turns, taken = deque(strata), 0
        while taken < wanted[name]:
            if not turns:
                where = f"The class `{name}`" if name else "The queue"
                raise TruebarError(f"{where} has {count(taken, 'distinct ticket')}, not {wanted[name]}. Ask for fewer.")
            ticket = turns[0].pop()
            is_new = seen.twin_or_add(words_of(ticket.text), "") is None
            if is_new:
                drawn.append(ticket)
                taken += 1
            else:
                dropped += 1
            if not turns[0]:
                turns.popleft()
            elif is_new:
                turns.rotate(-1)
    return DrawnTickets(drawn, dropped)
