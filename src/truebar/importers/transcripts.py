"""Messages in OpenAI's or Anthropic's form, as plain turns and calls."""

import re
from typing import Any

from msgspec import UNSET

from truebar.errors import TruebarError
from truebar.trial.tools.results import reported_error
from truebar.types import Call, Message, Role
from truebar.values import as_text, json_in

_TIMED_OUT = re.compile(r"time[d\s_-]*out|deadline[\s_]exceeded", re.IGNORECASE)
_BARE_TIMEOUT = re.compile(r"\W*(the )?(\w+ ){0,2}(timed out|timeout(error)?\b)", re.IGNORECASE)
_SPEAKERS: dict[str, Role] = {"system": "system", "developer": "system", "user": "user", "assistant": "assistant"}


class Transcript:
    """The messages and calls of one conversation, as they are read."""

    def __init__(self) -> None:
        self.messages: list[Message] = []
        self.calls: list[Call] = []
        self._open: list[tuple[Any, Call]] = []

    @property
    def last_reply(self) -> Any:
        return next((turn.content for turn in reversed(self.messages) if turn.role == "assistant"), UNSET)

    @property
    def first_request(self) -> Any:
        return next((turn.content for turn in self.messages if turn.role == "user"), None)

    def say(self, role: str, text: str) -> None:
        if role not in _SPEAKERS:
            raise TruebarError(f"a message has the role `{role}`, which Truebar does not know. It may hide a call.")
        if text:
            self.messages.append(Message(_SPEAKERS[role], text))

    def call(self, call_id: Any, name: Any, arguments: Any) -> Call:
        if not isinstance(name, str) or not name:
            raise TruebarError("a tool call has no name.")
        if isinstance(arguments, str):
            arguments = json_in(arguments) if arguments.strip() else {}
        call = Call(name, arguments if isinstance(arguments, dict) else None, None, id=str(call_id or ""))
        self.messages.append(Message("call", index=len(self.calls)))
        self.calls.append(call)
        self._open.append((call_id, call))
        return call

    def answer(self, call_id: Any, result: Any, *, failed: bool = False, name: Any = None) -> None:
        """Ids repeat in some logs, so a result belongs to the latest open call that has its id."""
        waiting = [
            index
            for index, (open_id, call) in enumerate(self._open)
            if (open_id == call_id if call_id is not None and open_id is not None else name in (None, call.tool))
        ]
        if not waiting:
            raise TruebarError(
                f"the tool result `{call_id or name}` answers no call, so calls are missing from the log."
            )
        _, call = self._open.pop(waiting[-1 if call_id is not None else 0])
        data = json_in(result) if isinstance(result, str) and result.lstrip()[:1] in ("{", "[", '"') else UNSET
        call.result = result if data is UNSET else data
        call.error = reported_error(call.result) or ((as_text(result) or "error") if failed else "")
        timed_out = _TIMED_OUT.search(call.error) or (isinstance(call.result, str) and _BARE_TIMEOUT.match(call.result))
        call.took_effect = None if timed_out or (result is None and not failed) else not call.error


def text_of(content: Any) -> str:
    if isinstance(content, list):
        parts = (part.get("text") or part.get("refusal") if isinstance(part, dict) else part for part in content)
        return "\n".join(part for part in parts if isinstance(part, str))
    return "" if content is None else as_text(content)


def read_messages(messages: Any) -> Transcript:
    if not isinstance(messages, list) or not all(isinstance(message, dict) for message in messages):
        raise TruebarError("`messages` must be a list of mappings, each with a `role`.")
    transcript = Transcript()
    for position, message in enumerate(messages, 1):
        try:
            _read(message, transcript)
        except (AttributeError, TypeError, KeyError):
            raise TruebarError(f"message {position} is in neither OpenAI's form nor Anthropic's.") from None
    return transcript


def _read(message: dict[str, Any], transcript: Transcript) -> None:
    role, kind, content = message.get("role"), message.get("type"), message.get("content")
    if kind in ("function_call", "custom_tool_call"):
        transcript.call(message.get("call_id"), message.get("name"), message.get("arguments"))
    elif kind in ("function_call_output", "custom_tool_call_output"):
        transcript.answer(message.get("call_id"), text_of(message.get("output")))
    elif role in ("tool", "function"):
        result = None if content is None else text_of(content)
        transcript.answer(message.get("tool_call_id"), result, name=message.get("name"))
    elif role in _SPEAKERS:
        _read_turn(str(role), message, transcript)
    elif kind != "reasoning":
        raise TruebarError(f"a message has the role `{role or kind}`, which Truebar does not know. It may hide a call.")


def _read_turn(role: str, message: dict[str, Any], transcript: Transcript) -> None:
    content = message.get("content")
    transcript.say(role, text_of(content) or text_of(message.get("refusal")))
    for block in content if isinstance(content, list) else ():
        kind = block.get("type", "") if isinstance(block, dict) else ""
        if kind.endswith("tool_use"):
            transcript.call(block.get("id"), block.get("name"), block.get("input"))
        elif kind.endswith("tool_result"):
            transcript.answer(
                block.get("tool_use_id"), text_of(block.get("content")), failed=bool(block.get("is_error"))
            )
    for call in message.get("tool_calls") or ():
        function = call.get("function") or call.get("custom") or call
        transcript.call(call.get("id"), function.get("name"), function.get("arguments"))
    if function := message.get("function_call"):
        transcript.call(None, function.get("name"), function.get("arguments"))
