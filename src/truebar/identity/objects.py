"""The fingerprint of an agent that is given as a Python object: its code, and every value that it holds."""

import os
import re
import sys
from collections import deque
from contextlib import suppress
from datetime import date
from decimal import Decimal
from enum import Enum
from functools import partial
from hashlib import sha256
from pathlib import PurePath
from types import CodeType, FunctionType, MappingProxyType, MemberDescriptorType, MethodType, ModuleType
from typing import Any

from truebar import redaction
from truebar.identity.imports import is_users
from truebar.values import digest

_MOST_VALUES = 1_000_000
# A framework's agent keeps its prompt and model near the top. Further down are connections and locks.
_LIBRARY_DEPTH = 4
_PLAIN = (type(None), bool, int, float, complex, Decimal, PurePath, Enum, date, re.Pattern)


def object_fingerprint(root: object) -> str:
    hasher = sha256()
    seen: dict[int, tuple[int, object]] = {}  # each object is kept, so that its id is not used again
    waiting = deque([(root, 0)])
    for _ in range(_MOST_VALUES):
        if not waiting:
            return hasher.hexdigest()[:16]
        value, depth = waiting.popleft()
        if isinstance(value, str):
            label = ascii(redaction.hide(value))
        elif isinstance(value, _PLAIN):
            label = ascii(value)
        elif id(value) in seen:
            label = f"the same as {seen[id(value)][0]}"
        else:
            seen[id(value)] = len(seen), value
            label, parts, is_librarys = _open(value)
            if depth + is_librarys <= _LIBRARY_DEPTH:
                waiting.extend((part, depth + is_librarys) for part in parts)
            label += f" of {len(parts)}"
        hasher.update(f"{label}\n".encode(errors="backslashreplace"))
    # Too large to read whole, so only this very object is known to be the same.
    return digest([hasher.hexdigest(), os.getpid(), id(root)])


def _open(value: Any) -> tuple[str, list[Any], bool]:
    """What the value is, the values inside it, and whether it is an object of a library's."""
    kind = type(value)
    if isinstance(value, dict | MappingProxyType):
        return "mapping", [part for item in list(value.items()) for part in item], False
    if isinstance(value, set | frozenset):
        return "set", sorted(value, key=repr), False
    if isinstance(value, list | tuple | deque):
        return "sequence", list(value), False
    if isinstance(value, CodeType):
        return value.co_code.hex(), [value.co_consts, value.co_names], False
    if isinstance(value, FunctionType):
        return value.__qualname__, _held_by_function(value), False
    if isinstance(value, MethodType):
        return "method", [value.__func__, value.__self__], False
    if isinstance(value, partial):
        return "partial", [value.func, value.args, value.keywords], False
    if isinstance(value, ModuleType):
        return value.__name__, [], False  # its file counts, among the agent's sources
    if isinstance(value, type):
        return value.__qualname__, _held_by_class(value), False
    with suppress(TypeError, ValueError, BufferError):  # bytes and arrays
        return sha256(memoryview(value).tobytes()).hexdigest(), [], False
    return kind.__qualname__, [kind, _attributes(value)], not _is_users(kind)


def _held_by_function(function: FunctionType) -> list[Any]:
    held: list[Any] = [function.__defaults__, function.__kwdefaults__]
    for cell in function.__closure__ or ():
        with suppress(ValueError):  # the variable has no value yet
            held.append(cell.cell_contents)
    if _is_users(function):
        names = _names_in(function.__code__)
        held += [
            function.__code__,
            {name: function.__globals__[name] for name in names if name in function.__globals__},
        ]
    return held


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
