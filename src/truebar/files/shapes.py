"""Data to a typed model, with every mistake named at once."""

from collections.abc import Iterator
from contextlib import contextmanager
from types import UnionType
from typing import Annotated, Any, TypeVar, Union, get_args, get_origin

import msgspec

from truebar.errors import Problems, TruebarError, suggest
from truebar.files.documents import Document
from truebar.values import KeyPath
from truebar.wording import dotted, show

T = TypeVar("T")


def to_model(data: Any, kind: type[T], document: Document, problems: Problems, path: KeyPath = ()) -> T | None:
    """`data`, which stands at `path` in the document, as a `kind`; or None, with its mistakes in `problems`."""
    try:
        return msgspec.convert(data, kind)
    except msgspec.ValidationError:
        for place, message in _mistakes(data, kind, path):
            problems.add(document.where(*place), message)
        return None


def as_model(data: Any, kind: type[T]) -> T:
    """The same for data that stands by itself, with all its mistakes in one error."""
    try:
        return msgspec.convert(data, kind)
    except msgspec.ValidationError:
        raise TruebarError(" ".join(message for _, message in _mistakes(data, kind, ()))) from None


def _mistakes(data: Any, kind: Any, path: KeyPath) -> Iterator[tuple[KeyPath, str]]:
    # msgspec stops at the first mistake, so ask it about each part in turn.
    try:
        msgspec.convert(data, kind)
    except msgspec.ValidationError:
        inner = [mistake for option in _options(kind) for mistake in _inside(data, option, path)]
        yield from inner or [(path, _describe(data, kind, path))]


def _options(kind: Any) -> list[Any]:
    if get_origin(kind) is Annotated:
        return _options(get_args(kind)[0])
    if get_origin(kind) in (Union, UnionType):
        return [option for member in get_args(kind) for option in _options(member)]
    return [kind]


def _inside(data: Any, kind: Any, path: KeyPath) -> Iterator[tuple[KeyPath, str]]:
    origin = get_origin(kind)
    if origin in (list, tuple) and isinstance(data, list):
        for index, item in enumerate(data):
            yield from _mistakes(item, get_args(kind)[0], (*path, index))
    elif origin is dict and isinstance(data, dict):
        for key, item in data.items():
            yield from _mistakes(item, get_args(kind)[1], (*path, key))
    elif origin is None and isinstance(data, dict) and issubclass(kind, msgspec.Struct):
        fields = {field.encode_name: field for field in msgspec.structs.fields(kind)}
        for key, item in data.items():
            if key in fields:
                yield from _mistakes(item, fields[key].type, (*path, key))
            elif kind.__struct_config__.forbid_unknown_fields:
                yield (*path, key), f"unknown key `{key}`. {_home_of(key, fields) or suggest(key, fields)}"
        for key, field in fields.items():
            if field.required and key not in data:
                yield path, f"the key `{key}` is missing. Add it."


def _structs(kind: Any) -> list[Any]:
    return [option for option in _options(kind) if hasattr(option, "__struct_fields__")]


def _home_of(key: str, fields: dict[str, Any]) -> str:
    homes = (name for name, field in fields.items() for inner in _structs(field.type) if key in inner.__struct_fields__)
    return next((f"Does it belong under `{name}`?" for name in homes), "")


def _describe(data: Any, kind: Any, path: KeyPath) -> str:
    keys = [index for index, step in enumerate(path) if isinstance(step, str)]
    name = f"`{dotted('', path[keys[-1] :])}`" if keys else "this"
    info = msgspec.inspect.type_info(kind)
    options = info.types if isinstance(info, msgspec.inspect.UnionType) else (info,)
    options = tuple(_without_metadata(one) for one in options if not isinstance(one, msgspec.inspect.NoneType))
    wanted = " or ".join(dict.fromkeys(map(_in_words, options)))
    given = "empty" if data is None else show(data, 50)
    return f"{name} must be {wanted}, but it is {given}. {_hint(data, options)}".rstrip()


def _without_metadata(info: msgspec.inspect.Type) -> msgspec.inspect.Type:
    return info.type if isinstance(info, msgspec.inspect.Metadata) else info


def _in_words(info: msgspec.inspect.Type) -> str:
    match info:
        case msgspec.inspect.LiteralType():
            return " or ".join(f"`{word}`" for word in info.values)
        case msgspec.inspect.BoolType():
            return "true or false"
        case msgspec.inspect.IntType():
            return f"a whole number{_bounds(info)}"
        case msgspec.inspect.FloatType():
            return f"a number{_bounds(info)}"
        case msgspec.inspect.StrType():
            return "text that is not empty" if info.min_length else "text"
        case msgspec.inspect.CollectionType():
            return "a list that is not empty" if info.min_length else "a list"
        case msgspec.inspect.DictType(max_length=1):
            return "a mapping with one key"
    return "a mapping"


def _bounds(info: msgspec.inspect.IntType | msgspec.inspect.FloatType) -> str:
    if info.ge is not None and info.le is not None:
        return f" from {info.ge:,g} to {info.le:,g}"
    bounds = {"over": info.gt, "of at least": info.ge, "under": info.lt}
    return " and".join(f" {words} {bound:,g}" for words, bound in bounds.items() if bound is not None)


def _hint(data: Any, options: tuple[msgspec.inspect.Type, ...]) -> str:
    for option in options:
        match option:
            case msgspec.inspect.StrType() if isinstance(data, int | float):
                return "Put it in quotes."
            case msgspec.inspect.FloatType(le=1):
                return "Write a rate as a fraction: 0.85, not 85%."
            case msgspec.inspect.StructType():
                first = next((field for field in option.fields if field.required), option.fields[0])
                return f"Write it as {{{first.encode_name}: ...}}."
            case msgspec.inspect.DictType() if len(options) == 1:
                return "Write it as {KEY: VALUE}."
    return ""


@contextmanager
def of_shape(name: str, what: str) -> Iterator[None]:
    """Reading another tool's file as if it had the right shape, with a message for when it has not."""
    try:
        yield
    except (LookupError, TypeError, AttributeError, ValueError) as error:
        cause = f"it lacks {error}" if isinstance(error, KeyError) else "a part of it has another shape"
        raise TruebarError(f"{name}: this is not {what}: {cause}. Check the file and --format.") from None
