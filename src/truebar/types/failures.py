"""Failures that stay on record after their run."""

from truebar.types.base import Stored, Verbatim
from truebar.types.identity import AgentVersion

CLEAN_TRIALS = 30  # an unchanged 20% rate gives ten clean trials 11% of the time, and thirty 0.1%


class Failure(Stored):
    """A case's never-ship failure, or a regression case's failure.

    `question` fingerprints what the case asked, whatever its id, and `guards` the rules that could have caught it.
    """

    case: Verbatim[str]
    trial: int
    message: str
    question: Verbatim[str]
    stimulus: Verbatim[str] = ""
    guards: Verbatim[tuple[str, ...]] = ()
    never_ship: bool = True


class PastFailure(Stored):
    """A failure with its run and its agent.

    `key` is the same for every regrade. `rater` is who labelled it, if anyone.
    """

    key: Verbatim[str]
    run: Verbatim[str]
    clock: float
    agent: AgentVersion
    failure: Failure
    rater: str = ""


class OpenFailure(Stored):
    """A past failure, on the case that today's set has for it."""

    case: Verbatim[str]
    key: Verbatim[str]
    run: Verbatim[str]
    seen: str
    never_ship: bool = True
