"""Whether a stored trial would have gone the same with today's fixture and stand-ins: its calls are made again."""

from contextlib import ExitStack, suppress
from typing import Any, Self

from msgspec.structs import replace

from truebar import redaction
from truebar.agents.setup import Setup
from truebar.network.gateway import Gateway
from truebar.suite.keys import question_of
from truebar.trial.recorder import Recorder, active
from truebar.trial.tools.arguments import as_call, as_type, type_hints
from truebar.trial.tools.dispatch import dispatch_async
from truebar.types import Attempt, Call, Case, Plan, ToolCall
from truebar.usercode.loading import LoadedSuite
from truebar.usercode.threads import wait_for
from truebar.values import digest, fresh


class Reenactor:
    """`plan` is the one that the trials were made under."""

    def __init__(self, suite: LoadedSuite, gateway: Gateway, plan: Plan) -> None:
        self._suite, self._gateway, self._plan = suite, gateway, plan
        self._known: dict[str, Attempt | None] = {}
        self._stack = ExitStack()

    def __enter__(self) -> Self:
        if moment := self._suite.now:
            from truebar.usercode.clock import showing_time

            self._stack.enter_context(showing_time(moment, active.get))
        return self

    def __exit__(self, *error: object) -> None:
        self._stack.close()

    def as_it_would_be(self, old: Case, case: Case, stored: Attempt) -> Attempt | None:
        """None if the agent would have met something else. The state at the end may differ, since it never saw that."""
        if (question_of(old), old.surroundings) != (question_of(case), case.surroundings):
            return None
        if stored.imported or stored.calls is None:
            return stored
        if any(self._gateway.recordings.fingerprint_of(key) != was for key, was in stored.recordings.items()):
            return None
        # The first format did not say who read the state.
        read_state = stored.read_state or (not self._plan.graders and "state" in self._suite.agent_words)
        if read_state and old.fixture_content != case.fixture_content:
            return None
        if any(call.tool in self._suite.tools and call.tool not in self._plan.tools for call in stored.calls):
            return None
        attempt = redaction.restore(stored)[0]
        answered = [call for call in attempt.calls or () if self._was_answered(call)]
        key = digest([case.stimulus, list(map(_outline, answered))])
        if key not in self._known:
            self._known[key] = wait_for(self._made_again(case, answered))
        if (again := self._known[key]) is None:
            return None
        return stored if read_state or again.changes == attempt.changes else replace(attempt, changes=again.changes)

    def _was_answered(self, call: Call) -> bool:
        return (
            call.tool in self._plan.tools
            and not call.from_traffic
            and call.args is not None
            and call.approval != "deny"
        )

    async def _made_again(self, case: Case, calls: list[Call]) -> Attempt | None:
        suite = self._suite
        trial = Recorder(case, 1, suite.fixture(case), suite.tools, suite.read_only)
        asked = [self._asked(call) for call in calls if not call.inner]

        async def play() -> None:
            for call in filter(None, asked):
                with suppress(Exception):
                    await dispatch_async(trial, call)

        token = active.set(trial)
        await (Setup(suite, agent_is_async=True).around(trial, play) if suite.config.setup else play())
        active.reset(token)
        again = trial.finish()
        return again if list(map(_outline, again.calls or ())) == list(map(_outline, calls)) else None

    def _asked(self, call: Call) -> ToolCall | None:
        """None if no stand-in takes it any more."""
        if (tool := self._suite.tools.get(call.tool)) is None:
            return None
        given, hints = fresh(call.args), type_hints(tool.function)
        extra = {
            key: given.pop(key) for key in list(given) if tool.parameters is not None and key not in tool.parameters
        }
        try:
            as_call(tool.signature, dict.fromkeys(tool.injected) | given)
        except TypeError:
            return None
        return ToolCall(
            call.tool, {key: as_type(value, hints.get(key, Any)) for key, value in given.items()}, extra=extra
        )


def _outline(call: Call) -> Any:
    """What the agent was told, and what the rules see. A parameter that has been added with a default is neither."""
    return call.tool, call.result, call.error, call.took_effect, call.inner and call.args
