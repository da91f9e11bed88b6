"""Messages in OpenAI's or Anthropic's form, as plain turns and calls."""

from typing import Any

from msgspec import UNSET

from truebar.effects import settle
from truebar.errors import TruebarError
from truebar.llm.wire.messages import UnknownMessageError, read_message
from truebar.types import Call, Message, Role
from truebar.values import json_in, split_reasoning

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
            raise _unknown_role(role)
        if text := split_reasoning(text)[1] if role == "assistant" else text:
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
        settle(call, result, failed)


def read_messages(messages: Any) -> Transcript:
    if not isinstance(messages, list) or not all(isinstance(message, dict) for message in messages):
        raise TruebarError("`messages` must be a list of mappings, each with a `role`.")
    transcript = Transcript()
    for position, message in enumerate(messages, 1):
        try:
            _read(message, transcript)
        except UnknownMessageError as error:
            raise _unknown_role(str(error)) from None
        except (AttributeError, TypeError, KeyError):
            raise TruebarError(f"message {position} is in neither OpenAI's form nor Anthropic's.") from None
    return transcript


def _read(item: dict[str, Any], transcript: Transcript) -> None:
    for message in read_message(item):
        if message.role == "tool":
            transcript.answer(message.answers or None, message.text, failed=message.failed, name=message.tool or None)
            continue
        transcript.say(message.role, message.text or "")
        for call in message.calls:
            transcript.call(call.id or None, call.name, call.arguments)


def _unknown_role(role: str) -> TruebarError:
    return TruebarError(f"a message has the role or type `{role}`, which Truebar does not know. It may hide a call.")
