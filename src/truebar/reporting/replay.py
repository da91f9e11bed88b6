"""What replay saved, and the change as the model saw it."""

from msgspec import Struct

from truebar.gate.evaluation import Evaluation
from truebar.gate.replay import DifferenceCount
from truebar.wording import count, some


class ReplaySummary(Struct):
    """`replayed` and `live` count model calls. `cases_reached` counts the cases in which some request differed."""

    replayed: int
    live: int
    cases_reached: int
    differences: list[DifferenceCount]


def replay_summary(evaluation: Evaluation) -> ReplaySummary:
    tally = evaluation.tally
    differences = tally.replay.differences()
    return ReplaySummary(
        replayed=sum(usage.replayed for usage in tally.usage.values()),
        live=sum(usage.calls for usage in tally.paid.values()),
        cases_reached=len({case for one in differences for case in one.cases}),
        differences=differences,
    )


def replay_line(evaluation: Evaluation) -> str:
    found, tally = replay_summary(evaluation), evaluation.tally
    if not (found.replayed or found.differences):
        return ""
    line = f"{found.replayed:,} of {count(found.replayed + found.live, 'model call')} replayed, {found.live:,} live; "
    line += f"requests differ in {found.cases_reached:,} of {count(len(tally.cases), 'case')}"
    if tally.replay.is_random:
        line += ". The same replies gave other results, so the agent has chance of its own"
    return line


def heading_of(difference: DifferenceCount) -> str:
    place = f"{difference.part}, line {difference.line}" if difference.line else difference.part
    heading = f"{place} ({count(len(difference.cases), 'case')}: {some(difference.cases)})"
    if difference.varies:
        advice = "Fix the time with `now:`, or give the id from a stand-in"
        heading += f". This looks like a value that differs on every run, which leaves nothing to replay. {advice}"
    return heading
