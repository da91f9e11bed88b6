"""An agent that is a Python function: how the input reaches it, and how its answer is taken."""

import inspect
from collections.abc import AsyncIterable, Awaitable, Callable, Iterable, Iterator
from contextlib import suppress
from functools import partial
from inspect import Parameter, Signature
from typing import Any

from truebar.errors import TruebarError
from truebar.trial.context import current
from truebar.trial.tools.arguments import as_call
from truebar.types import Case
from truebar.usercode.threads import in_thread


def ask_function(function: Callable[..., Any], cases: Iterable[Case]) -> Callable[[Any], Awaitable[Any]]:
    try:
        signature = inspect.signature(function)
    except ValueError:  # some built-in functions have none
        signature = None
    takes_only_the_input = signature is None or _takes_only_the_input(signature)
    if signature and not takes_only_the_input:
        _check_cases_fit(signature, cases)
    is_async = is_async_agent(function)

    async def ask(given: Any) -> Any:
        if signature is None or takes_only_the_input:
            call = partial(function, given)
        else:
            args, kwargs = _arguments(signature, given, current().context)
            call = partial(function, *args, **kwargs)
        answer = call() if is_async else await in_thread(lambda: _drained(call()))
        if inspect.isawaitable(answer):
            answer = await answer
        if type(answer) is str:
            return answer
        if isinstance(answer, AsyncIterable):
            return _joined([chunk async for chunk in answer])
        return await in_thread(lambda: _drained(answer)) if isinstance(answer, Iterator) else answer

    return ask


def is_async_agent(function: Callable[..., Any]) -> bool:
    return inspect.iscoroutinefunction(function) or inspect.isasyncgenfunction(function)


def _drained(answer: Any) -> Any:
    return _joined(list(answer)) if isinstance(answer, Iterator) else answer


def _joined(chunks: list[Any]) -> Any:
    if len(chunks) == 1 and not isinstance(chunks[0], bytes):
        return chunks[0]
    from truebar.agents.streams import join_chunks

    return join_chunks(chunks)


def _takes_only_the_input(signature: Signature) -> bool:
    kinds = [parameter.kind for parameter in signature.parameters.values()]
    return len(kinds) == 1 and kinds[0] not in (Parameter.KEYWORD_ONLY, Parameter.VAR_KEYWORD)


def _arguments(signature: Signature, given: Any, context: Any) -> tuple[list[Any], dict[str, Any]]:
    """An input that names the parameters is spread over them, and any other is the first. `context` fills the rest."""
    parameters = signature.parameters
    first = next(iter(parameters.values()), None)
    takes_any = any(parameter.kind is Parameter.VAR_KEYWORD for parameter in parameters.values())
    named = {}
    if isinstance(context, dict):
        named = {key: value for key, value in context.items() if key in parameters and (not first or key != first.name)}
    if isinstance(given, dict) and (takes_any or set(given) <= set(parameters)):
        with suppress(TypeError):
            if first is None or first.kind is not Parameter.VAR_POSITIONAL:
                return as_call(signature, named | given)
    if first and first.kind is Parameter.KEYWORD_ONLY:
        return as_call(signature, named | {first.name: given})
    signature.bind(given, **named)
    return [given], named


def _check_cases_fit(signature: Signature, cases: Iterable[Case]) -> None:
    for case in cases:
        try:
            _arguments(signature, case.input, case.context)
        except TypeError as mismatch:
            raise TruebarError(
                f"the agent takes ({', '.join(signature.parameters)}), which the case `{case.id}` does not fit: "
                f"{mismatch}. Give it one argument, or name each in the case's `input` or `context`."
            ) from None
