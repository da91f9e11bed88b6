"""Messages in OpenAI's or Anthropic's form, as plain turns and calls."""

from typing import Any

from msgspec import UNSET

from truebar.effects import settle
from truebar.errors import TruebarError
from truebar.importers.unknown import may_hide_a_call, unread_in_message
from truebar.llm.wire.messages import UnknownMessageError, read_message
from truebar.types import Call, Message, Role
from truebar.values import json_in, split_reasoning

_SPEAKERS: dict[str, Role] = {"system": "system", "developer": "system", "user": "user", "assistant": "assistant"}


class Transcript:
    """The messages and calls of one conversation, as they are read.

    `last_words` is the text of the agent's last turn that had any, or "" if it then fell silent. `ending` is why its
    last reply stopped, where the file says. `unread` names what was left out.
    """

    def __init__(self) -> None:
        self.messages: list[Message] = []
        self.calls: list[Call] = []
        self.last_words: Any = UNSET
        self.ending = ""
        self.unseen_calls = ""
        self.unread: set[str] = set()
        self._is_at_work = False
        self._open: list[tuple[Any, Call]] = []

    @property
    def last_reply(self) -> Any:
        """What the agent said on its way to a call is not its answer."""
        return UNSET if self._is_at_work else self.last_words

    @property
    def first_request(self) -> Any:
        return next((turn.content for turn in self.messages if turn.role == "user"), None)

    def say(self, role: str, text: str, *, before_calls: bool = False) -> None:
        if role not in _SPEAKERS:
            raise _unknown_role(role)
        if role == "assistant":
            text, self._is_at_work = split_reasoning(text)[1], False
            self.last_words = text or (self.last_words or "" if before_calls else "")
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
        self._is_at_work = True
        return call

    def answer(
        self, call_id: Any, result: Any, *, failed: bool = False, name: Any = None, is_the_providers: bool = False
    ) -> None:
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
        if is_the_providers:  # it ran within the reply, whose text is all there already
            self._is_at_work = bool(self._open)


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
    role, kind = item.get("role"), item.get("type")
    if len(item) == 2 and role in _SPEAKERS and type(item.get("content")) is str:  # most are no more than that
        transcript.ending = "" if role == "assistant" else transcript.ending
        transcript.say(role, item["content"])
        return
    if role not in (None, "model", "tool", "function", *_SPEAKERS):
        raise _unknown_role(str(role))
    if isinstance(item.get("content"), dict) and "type" in item["content"] and role not in ("tool", "function"):
        item = item | {"content": [item["content"]]}
    messages = read_message(item)
    if role or not kind:
        transcript.unread |= unread_in_message(item)
    elif kind in ("compaction", "item_reference"):
        transcript.unseen_calls = f"a part of the conversation is only there as a `{kind}`"
    is_reply = any(message.role == "assistant" for message in messages)
    if is_reply:
        transcript.ending = _ending(item) if role else ""
    for message in messages:
        if message.role == "tool":
            answers, name = message.answers or None, message.tool or None
            transcript.answer(answers, message.text, failed=message.failed, name=name, is_the_providers=is_reply)
            continue
        transcript.say(message.role, message.text or "", before_calls=bool(message.calls))
        for call in message.calls:
            transcript.call(call.id or None, call.name, call.arguments)


def _ending(reply: dict[str, Any]) -> str:
    reason = reply.get("stop_reason") or reply.get("finish_reason") or reply.get("status") or ""
    return "error" if reply.get("error") else str(reason)


def _unknown_role(role: str) -> TruebarError:
    return may_hide_a_call(f"a message's role or type `{role}`")
