"""An agent that goes on without its model or its backend. Its apology would pass any guard, and shows nothing."""

from typing import Any

from msgspec import UNSET

from truebar.agents.blame import blame_for_statuses
from truebar.trial.recorder import Recorder
from truebar.trial.traffic import OpenExchange
from truebar.values import leaves

_PATIENCE_SECONDS = 1  # a guardrail cancels a call sooner than this, and a timeout later


def spoil_if_unanswered(trial: Recorder, output: Any) -> None:
    for call in trial.exchanges:
        call.close()
    for at, call in enumerate(trial.exchanges):
        if not (trouble := _trouble_of(call, trial)):
            continue
        is_tried_again = any(_is_second_try(call, later) for later in trial.exchanges[at + 1 :])
        if not (is_tried_again or _has_another_answer(call, trial, output)):
            cause = f"the agent answered without its model: {call.asked} gave {trouble}"
            trial.spoil(cause, blame=blame_for_statuses({call.status}) if call.status >= 400 else "outage")
    for address, trouble in list((trial.reads or {}).items()):
        if trouble:
            advice = "Run again when it is up, or list it under `recorded:` or `silenced:`"
            trial.spoil(f"the agent answered without {address}, which gave {trouble}. {advice}", blame="outage")


def _trouble_of(call: OpenExchange, trial: Recorder) -> str:
    if call.trouble or call.status or call.exchange.usage:
        return call.trouble
    has_waited = (trial.replied_after or 0) - (call.exchange.at or 0) > _PATIENCE_SECONDS
    return "no answer in time" if has_waited and not _answered_since(call, trial) else ""


def _answered_since(call: OpenExchange, trial: Recorder) -> list[OpenExchange]:
    """The calls that got a reply after this one began."""
    answered = (one for one in trial.exchanges if one.exchange.reply and not one.trouble)
    return [one for one in answered if (one.exchange.at or 0) + (one.exchange.seconds or 0) > (call.exchange.at or 0)]


def _is_second_try(failed: OpenExchange, later: OpenExchange) -> bool:
    """With the same model or another. If it fails too, it is held against the trial itself."""
    if not (later.status or later.trouble or later.exchange.usage):  # it was given up before it had any result
        return False
    is_same_job = (later.turn, later.system) == (failed.turn, failed.system)
    return is_same_job and (later.asked == failed.asked or later.question == failed.question)


def _has_another_answer(failed: OpenExchange, trial: Recorder, output: Any) -> bool:
    """Whether what the agent told the user came from a model all the same. That cannot stand in for a search."""
    if failed.is_embedding:
        return False
    told = [output, *(turn.content for turn in trial.turns if turn.role == "assistant")]
    words = [leaf.strip() for one in told if one is not UNSET for leaf in leaves(one) if isinstance(leaf, str)]
    others = (one for one in _answered_since(failed, trial) if one.turn == failed.turn)
    replies = [text for one in others for message in one.exchange.reply if (text := (message.text or "").strip())]
    return any(reply in said or said in reply for reply in replies for said in words if said)
