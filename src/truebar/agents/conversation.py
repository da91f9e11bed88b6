"""Cases with more than one turn: a script of what the user says next, or a user played by a model."""

from collections.abc import Awaitable, Callable
from typing import Any

from truebar.agents.pauses import not_paused
from truebar.llm.chat import Model, ModelError, ModelRequest
from truebar.trial.recorder import Recorder
from truebar.types import Case, SimulatedUser
from truebar.usercode.origin import unrestricted
from truebar.values import as_text, fresh, plain, split_reasoning

DONE = "[DONE]"
_TRIES = 3
_ROLE = f"""\
You play a person who is talking to a support agent, and you have already written the first message. Write only that \
person's next message, briefly and in their own voice. Say only what they would know, and never act as the agent. \
When their goal is met, or plainly cannot be, answer with just {DONE}.

Their goal:
"""


async def converse(case: Case, trial: Recorder, ask: Callable[[Any], Awaitable[Any]], simulator: Model | None) -> Any:
    """The agent is asked once a turn, and its last reply is the output."""

    async def turn(said: Any) -> Any:
        trial.say("user", said)
        reply = plain(not_paused(trial, await ask(fresh(said))))
        trial.say("assistant", reply)
        return reply

    for said in (case.input, *case.turns):
        reply = await turn(said)
    if case.user and simulator:
        for _ in range(case.user.max_turns - 1):
            said = await _next_from(simulator, case.user, trial)
            if said is None:
                break
            reply = await turn(said)
    return reply


async def _next_from(simulator: Model, user: SimulatedUser, trial: Recorder) -> str | None:
    # To the model that plays the user, the roles are the other way round.
    turns = [{"role": "user", "content": "How can I help?"}]
    for turn in trial.turns:
        said = as_text(turn.content)
        turns.append({"role": "assistant" if turn.role == "user" else "user", "content": split_reasoning(said)[1]})
    trial.awaits_model_since = began = trial.elapsed()
    try:
        with unrestricted():
            text = await _whole_turn(simulator, ModelRequest(_ROLE + user.goal, turns), trial)
    except ModelError as error:
        raise ModelError(f"the simulated user broke: {error}") from None
    trial.awaits_model_since, trial.waited = None, trial.waited + trial.elapsed() - began
    # Words before the marker, such as a last "yes, go ahead", still have to reach the agent.
    return text.replace(DONE, "").strip() or None


async def _whole_turn(simulator: Model, request: ModelRequest, trial: Recorder) -> str:
    from truebar.agents.replaying import ask_or_replay  # brings the reader of every wire format

    for _ in range(_TRIES):
        reply = (await ask_or_replay(trial, simulator, request, None)).completion
        reply.usage.role = "user"
        trial.usage.append(reply.usage)
        if reply.text.strip() and not (reply.flaw or reply.paused):
            return reply.text
    raise ModelError(f"its reply was {'cut off' if reply.text.strip() else 'empty'} {_TRIES} times")
