"""An agent that gives, as its answer, a reply of its model that is not whole."""

from typing import Any

from msgspec import UNSET

from truebar.llm.chat import ModelError
from truebar.llm.wire.base import Completion
from truebar.trial.recorder import Recorder
from truebar.types import Usage
from truebar.values import as_text, leaves
from truebar.wording import clip

_LONGEST_LABEL = 20


def check_whole(reply: Completion) -> None:
    # A classifier asks for a token or two, so its every reply stops at the limit.
    is_label = reply.is_at_limit and len(reply.text.split()) == 1 and len(reply.text.strip()) <= _LONGEST_LABEL
    if reply.flaw and not (reply.is_refusal or is_label):
        cause = f"the model's reply was cut off ({clip(reply.flaw, 40)}), and the agent gave it as its answer"
        raise ModelError(cause, "outage" if reply.is_broken else "agent")


def spoil_if_passed_on(trial: Recorder, output: Any) -> None:
    """An agent that coped without the last reply, and answered in words of its own, is graded."""
    last = trial.exchanges[-1]
    last.close()
    reply = Completion(list(last.exchange.reply), Usage(last.exchange.model), last.exchange.stop)
    if not reply.flaw or last.status >= 300:
        return
    said = reply.text.strip()
    texts = [as_text(leaf) for leaf in leaves(output)] if output is not UNSET else []
    if any(said in text for text in texts) if said else not any(texts):
        try:
            check_whole(reply)
        except ModelError as error:
            trial.spoil(str(error), blame=error.blame)
