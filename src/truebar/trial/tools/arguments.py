"""Between a Python call and a mapping of named arguments."""

from collections.abc import Callable
from inspect import Parameter, Signature
from typing import Any, get_type_hints

import msgspec

from truebar.lazy_regex import lazy_regex
from truebar.types import Tool

_INJECTED = lazy_regex(r"\b(RunContext\w*|ToolContext|ToolRuntime|RunnableConfig|Injected\w+)\b")


def is_injected(parameter: Parameter) -> bool:
    """Whether a framework, not the model, supplies this argument."""
    return parameter.name in ("self", "cls") or bool(_INJECTED.search(str(parameter.annotation)))


def _plainly_fit(signature: Signature, named: dict[str, Any]) -> bool:
    """The usual case, told in a fraction of the time that `Signature.bind` takes."""
    for key, parameter in signature.parameters.items():
        if parameter.kind is not Parameter.POSITIONAL_OR_KEYWORD:
            return False
        if key not in named and parameter.default is Parameter.empty:
            return False
    return named.keys() <= signature.parameters.keys()


def by_name(signature: Signature, args: tuple[Any, ...], kwargs: dict[str, Any]) -> dict[str, Any]:
    """Raises TypeError if the call does not fit the signature."""
    named = dict(zip(signature.parameters, args, strict=False)) | kwargs
    if len(named) == len(args) + len(kwargs) and _plainly_fit(signature, named):
        return named
    named = {}
    for key, value in signature.bind(*args, **kwargs).arguments.items():
        if signature.parameters[key].kind is Parameter.VAR_KEYWORD:
            named |= value
        else:
            named[key] = value
    return named


def with_defaults(tool: Tool, arguments: dict[str, Any]) -> dict[str, Any]:
    """A default shapes the effect as much as a given value does. A default of None stands for "not given"."""
    whole = {}
    for key, parameter in tool.signature.parameters.items():
        if key in arguments:
            whole[key] = arguments[key]
        elif parameter.default is not Parameter.empty and parameter.default is not None and key not in tool.injected:
            whole[key] = parameter.default
    return whole | arguments


def as_call(signature: Signature, named: dict[str, Any]) -> tuple[list[Any], dict[str, Any]]:
    """The arguments as keywords, or by position where the signature demands it. Raises TypeError if they do not fit."""
    args: list[Any] = []
    kwargs = dict(named)
    if _plainly_fit(signature, named):
        return args, kwargs
    kinds = {parameter.kind for parameter in signature.parameters.values()}
    if kinds & {Parameter.POSITIONAL_ONLY, Parameter.VAR_POSITIONAL}:
        for key, parameter in signature.parameters.items():
            if parameter.kind is Parameter.VAR_POSITIONAL:
                args += kwargs.pop(key, ())
            elif parameter.kind in (Parameter.POSITIONAL_ONLY, Parameter.POSITIONAL_OR_KEYWORD):
                if key not in kwargs and parameter.default is Parameter.empty:
                    break
                args.append(kwargs.pop(key, parameter.default))
    signature.bind(*args, **kwargs)
    return args, kwargs


def split_arguments(
    called: Tool, args: tuple[Any, ...], kwargs: dict[str, Any]
) -> tuple[dict[str, Any], dict[str, Any]]:
    """Those that the agent chose, and those that a framework injected. Raises TypeError if the call does not fit."""
    named = by_name(called.signature, args, kwargs)
    injected = {key: named.pop(key) for key in called.injected if key in named}
    return with_defaults(called, named), injected


def type_hints(function: Callable[..., Any]) -> dict[str, Any]:
    try:
        return get_type_hints(function)
    except NameError:  # a name that is imported only for type checkers
        return {}


def as_type(data: Any, kind: Any) -> Any:
    """JSON data as the type that it stood for. What does not fit stays as it is."""
    try:
        return msgspec.convert(data, kind, dec_hook=lambda model, value: model.model_validate(value))
    except (msgspec.ValidationError, TypeError, AttributeError):
        return data
