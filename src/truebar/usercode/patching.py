"""Changing other libraries' functions, for as long as the process lives. Each wrapper does nothing outside a run."""

import inspect
import sys
from collections.abc import Callable
from functools import partial, wraps
from importlib.machinery import ModuleSpec
from types import CodeType, FunctionType
from typing import Any

from truebar.identity.imports import is_users

_waiting: dict[str, list[Callable[[Any], None]]] = {}


def wrap(owner: Any, name: str) -> Callable[[Callable[..., Any]], None]:
    """Put the decorated function in place of `owner.name`. It is given the real one as its first argument."""

    def decorate(wrapper: Callable[..., Any]) -> None:
        is_classmethod = isinstance(inspect.getattr_static(owner, name), classmethod)
        real = getattr(owner, name).__func__ if is_classmethod else getattr(owner, name)

        def plain(*args: Any, **kwargs: Any) -> Any:
            return wrapper(real, *args, **kwargs)

        async def awaiting(*args: Any, **kwargs: Any) -> Any:
            return await wrapper(real, *args, **kwargs)

        wrapped = wraps(real)(awaiting if inspect.iscoroutinefunction(wrapper) else plain)
        setattr(owner, name, classmethod(wrapped) if is_classmethod else wrapped)

    return decorate


def after_import(name: str, hook: Callable[[Any], None]) -> None:
    """Call `hook` with the module: now if it is loaded, or else as soon as it is. Nothing is imported for its sake."""
    if name in sys.modules and _is_librarys(sys.modules[name]):
        hook(sys.modules[name])
        return
    if not any(isinstance(finder, _Finder) for finder in sys.meta_path):
        sys.meta_path.insert(0, _Finder())
    _waiting.setdefault(name, []).append(hook)


def _is_librarys(module: Any) -> bool:
    """A user's file may have a library's name."""
    file = getattr(module, "__file__", None)
    return bool(file) and (not is_users(str(file)) or hasattr(module, "__version__"))


class _Finder:
    def find_spec(self, name: str, path: Any, target: Any = None) -> ModuleSpec | None:
        if name not in _waiting:
            return None
        specs = (finder.find_spec(name, path, target) for finder in sys.meta_path if finder is not self)
        spec = next(filter(None, specs), None)
        if spec and spec.loader:
            spec.loader = _HookedLoader(spec.loader)  # type: ignore[assignment]
        return spec


class _HookedLoader:
    def __init__(self, loader: Any) -> None:
        self._loader = loader

    def __getattr__(self, name: str) -> Any:
        return getattr(self._loader, name)

    def exec_module(self, module: Any) -> None:
        module.__loader__ = module.__spec__.loader = self._loader
        self._loader.exec_module(module)
        if _is_librarys(module):
            for hook in _waiting.pop(module.__name__, ()):
                hook(module)


class Redirect:
    """Sends every call of one function to `handler`, whoever holds the function, by giving it other code.

    The handler is given a copy of the function as it was, and the call's arguments.
    """

    def __init__(self, function: FunctionType, handler: Callable[..., Any]) -> None:
        self._function, self._code = function, function.__code__
        self._attributes = dict(vars(function))
        code = function.__code__
        self.original = FunctionType(code, function.__globals__, None, function.__defaults__, function.__closure__)
        self.original.__kwdefaults__ = function.__kwdefaults__
        function.__signature__ = inspect.signature(function)  # type: ignore[attr-defined]
        function.__code__ = _forwarding_code(code, partial(handler, self.original))

    def undo(self) -> None:
        self._function.__code__ = self._code
        self._function.__dict__ = self._attributes


def _forwarding_code(like: CodeType, target: Callable[..., Any]) -> CodeType:
    """A function's code can be swapped only for code with as many free variables, so these are declared."""
    names = [f"free_{number}" for number in range(len(like.co_freevars))]
    prefix, wait = ("async ", "await ") if like.co_flags & inspect.CO_COROUTINE else ("", "")
    source = (
        f"def outer({', '.join(names)}):\n"
        f"    {prefix}def forward(*args, **kwargs):\n"
        f"        if False: [{', '.join(names)}]\n"
        f"        target = 'TARGET'\n"
        f"        return {wait}target(args, kwargs)\n"
        f"    return forward"
    )
    namespace: dict[str, Any] = {}
    exec(source, namespace)
    code: CodeType = namespace["outer"](*names).__code__
    return code.replace(
        co_consts=tuple(target if constant == "TARGET" else constant for constant in code.co_consts),
        co_name=like.co_name,
        co_qualname=like.co_qualname,
        co_filename=like.co_filename,
        co_firstlineno=like.co_firstlineno,
    )
