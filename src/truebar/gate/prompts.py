"""Whether two runs fetched the same prompts."""

from collections.abc import Iterable

from truebar.types import Notice, Run
from truebar.types.identity import VARIES, Prompts


def prompts_in(notices: Iterable[Notice]) -> Prompts:
    found: dict[str, set[str]] = {}
    for notice in notices:
        place, _, fingerprint = notice.text.rpartition(" ")
        found.setdefault(place, set()).add(fingerprint)
    return {place: (VARIES,) if VARIES in seen else tuple(sorted(seen)) for place, seen in found.items()}


def other_prompts(known: Prompts, runs: Iterable[Run]) -> list[str]:
    """The addresses from which these runs had a prompt that is not the known one."""
    fetched = ((place, seen) for run in runs for place, seen in run.prompts.items() if place in known)
    places = (place for place, seen in fetched if VARIES not in known[place] and not set(seen) <= set(known[place]))
    return sorted({place.rpartition(" ")[0] for place in places})
