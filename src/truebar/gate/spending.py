"""The gate's limits on cost and latency."""

from collections.abc import Iterator
from math import inf, isnan

from truebar.gate.summary import total_cost
from truebar.gate.tally import ERRORED, FAILED, MISSING, PASSED, Tally
from truebar.stats.repeats import quantile
from truebar.types import Reason, ReasonCode
from truebar.wording import count


def over_limits(tally: Tally) -> Iterator[Reason]:
    if (limit := tally.plan.gate.max_cost_per_trial) is not None:
        yield from _cost(tally, limit)
    if (limit := tally.plan.gate.max_p95_seconds) is not None:
        yield from _latency(tally, limit)


def _cost(tally: Tally, limit: float) -> Iterator[Reason]:
    spent, graded = total_cost(tally, "agent"), tally.marks[PASSED] + tally.marks[FAILED]
    bound = limit * (1 + 1e-9)
    if spent is not None and spent / tally.planned > bound:
        seen = f"A trial costs ${spent / tally.planned:.4g} on average, over `max_cost_per_trial` of ${limit:g}."
        yield Reason(ReasonCode.FLOOR, seen, "Make the agent cheaper, or raise the limit.")
    elif graded and (spent is None or tally.without_usage):
        step = "Give the model a `price`, or call truebar.current().report_usage() in every trial."
        yield Reason(ReasonCode.INCOMPLETE, "The gate limits cost, and the cost of some trials is unknown.", step)
    elif spent and tally.marks[ERRORED] and spent > bound * (tally.planned - tally.marks[ERRORED]):
        yield _errors_hide("cost")


def _latency(tally: Tally, limit: float) -> Iterator[Reason]:
    marks = b"".join(one.marks for one in tally.cases.values())
    timed = [0.0 if isnan(seconds) else seconds for seconds in tally.seconds]
    untimed = sum(isnan(seconds) and mark != MISSING for seconds, mark in zip(tally.seconds, marks, strict=True))
    bound = limit * (1 + 1e-6)
    if (p95 := quantile(sorted(timed), 95)) > bound:
        yield Reason(
            ReasonCode.FLOOR, f"P95 latency is {p95:.3g} s, over `max_p95_seconds` of {limit:g}.", "Speed the agent up."
        )
    elif untimed:
        seen = f"The gate limits latency, and {count(untimed, 'trial')} had no time recorded."
        yield Reason(ReasonCode.INCOMPLETE, seen, "Add `seconds` to each imported trial.")
    elif quantile(sorted(inf if mark == ERRORED else s for s, mark in zip(timed, marks, strict=True)), 95) > bound:
        yield _errors_hide("latency")


def _errors_hide(what: str) -> Reason:
    return Reason(
        ReasonCode.ERRORS, f"Errored trials could put {what} over its limit.", "Fix them, then `truebar run --resume`."
    )
