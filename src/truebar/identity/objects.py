"""The fingerprint of an agent that is given as a Python object: its code, and the values that it can reach."""

import logging
import os
import re
import sys
from collections import deque
from collections.abc import Collection, Iterator
from contextlib import suppress
from datetime import date
from decimal import Decimal
from enum import Enum
from functools import partial
from hashlib import sha256
from pathlib import PurePath
from types import (
    BuiltinMethodType,
    CodeType,
    FunctionType,
    MappingProxyType,
    MemberDescriptorType,
    MethodType,
    MethodWrapperType,
    ModuleType,
)
from typing import Any, NamedTuple

from truebar import redaction
from truebar.identity.imports import is_users

_MOST_VALUES = 1_000_000
# A framework's agent keeps its prompt and model near the top. Further down are connections and locks.
_LIBRARY_DEPTH = 4
_PLAIN = (type(None), bool, int, float, complex, Decimal, PurePath, Enum, date, logging.Logger)


class _Opened(NamedTuple):
    """What a value is, and the values inside it."""

    label: str
    parts: list[Any]
    from_library: bool = False


def object_fingerprint(root: object, library_depth: int = _LIBRARY_DEPTH) -> str:
    hasher = sha256()
    for label, _ in _walk(root, library_depth):
        hasher.update(f"{label}\n".encode(errors="backslashreplace"))
    return hasher.hexdigest()[:16]


def object_sources(root: object) -> list[str]:
    """The files of the user's own that define the functions which the object can reach."""
    functions = (value for _, value in _walk(root) if isinstance(value, FunctionType) and _is_users(value))
    return list(dict.fromkeys(function.__code__.co_filename for function in functions))


def _walk(root: object, library_depth: int = _LIBRARY_DEPTH) -> Iterator[tuple[str, object]]:
    seen: dict[int, tuple[int, object]] = {}  # each object is kept, so that its id is not used again
    waiting = deque([(root, 0)])
    for _ in range(_MOST_VALUES):
        if not waiting:
            return
        value, depth = waiting.popleft()
        if isinstance(value, str):
            yield ascii(redaction.hide(value)), value
        elif isinstance(value, _PLAIN):
            yield ascii(value), value
        elif id(value) in seen:
            yield f"the same as {seen[id(value)][0]}", None
        else:
            seen[id(value)] = len(seen), value
            opened = _open(value)
            if opened.from_library:
                depth += 1
            if depth > library_depth:
                del seen[id(value)]
                yield ascii(None), None
                continue
            waiting.extend((part, depth) for part in opened.parts)
            yield f"{opened.label} of {len(opened.parts)}", value
    # Too large to read whole, so only this very object is known to be the same.
    yield f"object {id(root)} of process {os.getpid()}", None


def _open(value: Any) -> _Opened:
    kind = type(value)
    if isinstance(value, Collection) and (items := _items(value)) is not None:
        return _Opened(kind.__qualname__, [*items, kind, _attributes(value)] if _is_users(kind) else items)
    if isinstance(value, CodeType):
        return _Opened(value.co_code.hex(), [value.co_consts, value.co_names])
    if isinstance(value, FunctionType):
        return _Opened(value.__qualname__, _held_by_function(value))
    if isinstance(value, MethodType):
        return _Opened("method", [value.__func__, value.__self__])
    if isinstance(value, BuiltinMethodType | MethodWrapperType):
        return _Opened(value.__qualname__, [value.__self__])
    if isinstance(value, re.Pattern):
        return _Opened("regex", [value.pattern, value.flags])
    if isinstance(value, ModuleType):
        return _Opened(value.__name__, [])
    if isinstance(value, type):
        return _Opened(value.__qualname__, _held_by_class(value))
    with suppress(TypeError, ValueError, BufferError):  # bytes and arrays
        return _Opened(sha256(memoryview(value).tobytes()).hexdigest(), [])
    return _Opened(kind.__qualname__, [kind, _attributes(value)], not (_is_users(kind) or kind is partial))


def _items(value: Collection[Any]) -> list[Any] | None:
    if isinstance(value, dict | MappingProxyType):
        return [part for item in list(value.items()) for part in item]
    if isinstance(value, set | frozenset):
        return sorted(value, key=repr)
    return list(value) if isinstance(value, list | tuple | deque) else None


def _held_by_function(function: FunctionType) -> list[Any]:
    held: list[Any] = [function.__defaults__, function.__kwdefaults__]
    for cell in function.__closure__ or ():
        with suppress(ValueError):  # the variable has no value yet
            held.append(cell.cell_contents)
    if not _is_users(function):
        return held
    names = _names_in(function.__code__)
    held += [function.__globals__[name] for name in names if name in function.__globals__]
    for value in held:  # the list grows, so that `package.settings.PROMPT` is followed to its end
        if isinstance(value, ModuleType) and is_users(vars(value).get("__file__") or "<built in>"):
            known = set(map(id, held))
            held += [
                vars(value)[name]
                for name in names
                if name in vars(value) and not _is_module_in(vars(value)[name], known)
            ]
    return [function.__code__, *held]


def _is_module_in(value: object, ids: set[int]) -> bool:
    return isinstance(value, ModuleType) and id(value) in ids


def _names_in(code: CodeType) -> list[str]:
    inner = [name for constant in code.co_consts if isinstance(constant, CodeType) for name in _names_in(constant)]
    return [*code.co_names, *inner]


def _held_by_class(kind: type) -> list[Any]:
    if not _is_users(kind):
        return []
    members = {name: member for name, member in vars(kind).items() if name == "__call__" or name[:2] != "__"}
    return [members, kind.__bases__]


def _attributes(value: Any) -> dict[str, Any]:
    """Read from the object's own storage, so that no property runs."""
    found: dict[str, Any] = {}
    with suppress(AttributeError):
        found |= object.__getattribute__(value, "__dict__")
    for kind in type(value).__mro__:
        for name, member in vars(kind).items():
            if isinstance(member, MemberDescriptorType):
                with suppress(AttributeError):
                    found[name] = member.__get__(value)
    return found


def _is_users(definition: type | FunctionType) -> bool:
    if isinstance(definition, FunctionType):
        module_name = definition.__globals__.get("__name__", "")  # functools.wraps copies `__module__`
    else:
        module_name = definition.__module__
    file = getattr(sys.modules.get(module_name), "__file__", None)
    if file is None:  # a notebook has no file
        return module_name not in sys.stdlib_module_names
    return is_users(file)
