"""An agent that goes on without its model or its backend. Its apology would pass any guard, and shows nothing."""

from truebar.agents.blame import blame_for_statuses
from truebar.trial.recorder import Recorder
from truebar.trial.traffic import OpenExchange

_PATIENCE_SECONDS = 2  # a guardrail cancels a call sooner than this, and a timeout later


def spoil_if_unanswered(trial: Recorder) -> None:
    for at, call in enumerate(trial.exchanges):
        trouble = "" if call.exchange.usage else _trouble_of(call, trial)
        if trouble and not any(_makes_up_for(call, later) for later in trial.exchanges[at + 1 :]):
            cause = f"the agent answered without its model: {call.asked} gave {trouble}"
            trial.spoil(cause, blame=blame_for_statuses({call.status}) if call.status else "outage")
    for address, trouble in list((trial.reads or {}).items()):
        if trouble:
            advice = "Run again when it is up, or list it under `recorded:` or `silenced:`"
            trial.spoil(f"the agent answered without {address}, which gave {trouble}. {advice}", blame="outage")


def _trouble_of(call: OpenExchange, trial: Recorder) -> str:
    if call.status >= 400:
        call.close()  # so that what it says has been read
    if call.status or call.trouble:
        return call.trouble
    began = call.exchange.at or 0
    has_waited = (trial.replied_after or 0) - began > _PATIENCE_SECONDS
    lost_a_race = any(one.exchange.reply and _end_of(one) > began for one in trial.exchanges)
    return "no answer in time" if has_waited and not lost_a_race else ""


def _end_of(call: OpenExchange) -> float:
    return (call.exchange.at or 0) + (call.exchange.seconds or 0)


def _makes_up_for(failed: OpenExchange, later: OpenExchange) -> bool:
    """A second try, or the same question to another model. If that fails too, it is held against the trial itself."""
    is_second_try = (later.asked, later.system) == (failed.asked, failed.system)
    return later.turn == failed.turn and (is_second_try or later.question == failed.question)
