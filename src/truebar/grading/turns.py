"""A conversation as one attempt for each turn."""

from itertools import pairwise
from typing import Any

from msgspec import UNSET
from msgspec.structs import replace

from truebar.types import Attempt, Call, Message


def attempts_by_turn(attempt: Attempt) -> list[Attempt]:
    """Each has the reply to one message of the user's, and the calls that were made for it."""
    spoken: list[list[Message]] = []
    for message in attempt.messages:
        if message.role == "user" and not (spoken and spoken[-1][-1].role == "user"):
            spoken.append([message])
        elif spoken:
            spoken[-1].append(message)
    if len(spoken) < 2:
        return [attempt]
    turns = [_turn(attempt, messages) for messages in spoken]
    if attempt.error or turns[-1].output is not UNSET:
        turns[-1].error = attempt.error
        return turns
    return turns if len(spoken[-1]) > 1 else turns[:-1]  # the user had the last word


def earlier_replies(attempt: Attempt) -> list[tuple[Any, tuple[Call, ...]]]:
    """What the agent told the user before its last turn, each with the calls that may have been made by then."""
    calls, are_marked = attempt.calls or (), _are_marked(attempt)
    replies, made = [], []
    for message, after in pairwise(attempt.messages):
        if message.role == "call" and are_marked:
            made.append(calls[message.index])
        elif (message.role, after.role) == ("assistant", "user"):
            replies.append((message.content, tuple(made) if are_marked else calls))
    return replies


def other_words(attempt: Attempt) -> list[tuple[Any, bool]]:
    """What else the agent said, beside its output and earlier replies, and whether that was on its way to a call."""
    words, is_before_call, following = [], False, ""
    for message in reversed(attempt.messages):
        is_the_output = not attempt.error and message.content == attempt.output
        if message.role in ("call", "user"):
            is_before_call = message.role == "call"
        elif message.role == "assistant" and following != "user" and not is_the_output:
            words.append((message.content, is_before_call))
        following = message.role
    return words


def _are_marked(attempt: Attempt) -> bool:
    """Whether the transcript says where each call was made."""
    return sum(message.role == "call" for message in attempt.messages) == len(attempt.calls or ())


def _turn(whole: Attempt, messages: list[Message]) -> Attempt:
    replies = [message.content for message in messages if message.role == "assistant"]
    marks = [message.index for message in messages if message.role == "call"]
    calls = tuple(whole.calls[index] for index in marks) if whole.calls is not None and _are_marked(whole) else None
    said = tuple(message for message in messages if message.role != "call")
    output = replies[-1] if replies else UNSET
    return replace(whole, output=output, error="", calls=calls, messages=said, unfired=(), broke_off="")
