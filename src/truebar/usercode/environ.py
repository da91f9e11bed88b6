"""Seeing which environment variables are read. Python has no audit event for that."""

import os
import sys
from collections.abc import Callable
from functools import partial
from types import CodeType, FrameType
from typing import Any, Protocol

from truebar.identity.imports import is_users
from truebar.usercode.origin import module_of
from truebar.usercode.patching import after_import, wrap

_ENVIRON_MODULES = ("os", "collections.abc", "_collections_abc")
# These look up whatever their caller's text names, as `expandvars` and `Template` do.
_GO_BETWEENS = ("string", "posixpath", "ntpath", "collections", "copy")
# These go through the environment for their own sake, or are followed in another way.
_SELF_SERVING = {*sys.stdlib_module_names, "truebar", "dotenv", "pydantic_settings"} - {*_GO_BETWEENS}
_OWN_PREFIXES = {"dynaconf": "DYNACONF_*", "flask": "FLASK_*"}


class Observer(Protocol):
    def note_variable(self, variable: str, value: str | None, by_library: bool = False) -> None: ...

    def note_whole_environment(self, any_case: bool) -> None: ...


def wrap_environ(current: Callable[[], Observer | None]) -> None:
    kind: Any = type(os.environ)
    real_get, real_iterate = kind.__getitem__, kind.__iter__
    copying: list[tuple[int, int]] = [(0, 0)]  # the place in the code that is copying the whole environment

    def iterate(environ: Any) -> Any:
        frame: FrameType | None = sys._getframe(1)
        while frame and module_of(frame) in _ENVIRON_MODULES:
            frame = frame.f_back
        copying[0] = (id(frame), frame.f_lasti) if frame else (0, 0)
        if frame and (observer := current()):
            _note_iteration(observer, frame)
        return real_iterate(environ)

    def get(environ: Any, key: Any) -> Any:
        value = None
        try:
            return (value := real_get(environ, key))
        finally:
            observer, frame = current(), _asker(sys._getframe(1))
            if observer and frame and isinstance(key, str) and copying[0] != (id(frame), frame.f_lasti):
                is_own = is_users(frame.f_code.co_filename) or module_of(frame) in _GO_BETWEENS
                if is_own or not module_of(frame).startswith("truebar."):
                    observer.note_variable(key, value, by_library=not is_own)

    kind.__getitem__, kind.__iter__ = get, iterate
    after_import("pydantic_settings", partial(_wrap_pydantic_settings, current))


def _asker(frame: FrameType | None) -> FrameType | None:
    while frame and module_of(frame) in _ENVIRON_MODULES:
        if frame.f_code.co_name in ("__iter__", "copy"):
            return None
        frame = frame.f_back
    return frame


def _note_iteration(observer: Observer, frame: FrameType) -> None:
    package = module_of(frame).partition(".")[0]
    if is_users(frame.f_code.co_filename):
        observer.note_whole_environment(_folds_every_name(frame.f_code))
    elif package not in _SELF_SERVING:
        observer.note_whole_environment(any_case=False)
        if package in _OWN_PREFIXES:
            observer.note_variable(_OWN_PREFIXES[package], None)


def _folds_every_name(code: CodeType) -> bool:
    comprehensions = (one for one in code.co_consts if isinstance(one, CodeType) and one.co_name[0] == "<")
    names = {name for one in (code, *comprehensions) for name in one.co_names}
    return bool(names & {"lower", "casefold"}) and "startswith" not in names


def _wrap_pydantic_settings(current: Callable[[], Observer | None], settings: Any) -> None:
    """It copies the whole environment, and then looks each field up in the copy."""

    @wrap(settings.EnvSettingsSource, "_extract_field_info")
    def field_info(real: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
        found = real(*args, **kwargs)
        if observer := current():
            for variable in {spelling for _, name, _ in found for spelling in (name, name.upper())}:
                observer.note_variable(variable, os.environ.get(variable))
        return found

    @wrap(settings.EnvSettingsSource, "explode_env_vars")
    def nested_fields(real: Callable[..., Any], source: Any, field_name: str, field: Any, *args: Any, **kw: Any) -> Any:
        if (observer := current()) and source.env_nested_delimiter:
            for _, name, _ in source._extract_field_info(field, field_name):
                observer.note_variable(f"{name}{source.env_nested_delimiter}*".upper(), None)
        return real(source, field_name, field, *args, **kw)
