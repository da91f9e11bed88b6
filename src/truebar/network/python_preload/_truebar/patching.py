"""Changing a library's functions once the command imports it. Truebar's own `patching` is out of reach here."""

from __future__ import annotations

import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Collection
    from typing import Any


def wrap(owner: Any, name: str) -> Callable[[Callable[..., Any]], None]:
    """Put the decorated function in place of `owner.name`. It is given the real one as its first argument."""
    from functools import wraps

    def decorate(wrapper: Callable[..., Any]) -> None:
        if not hasattr(owner, name):  # another version of the library, whose connections are still seen
            return
        is_classmethod = isinstance(vars(owner).get(name), classmethod)
        real = getattr(owner, name).__func__ if is_classmethod else getattr(owner, name)

        def plain(*args: Any, **kwargs: Any) -> Any:
            return wrapper(real, *args, **kwargs)

        async def awaiting(*args: Any, **kwargs: Any) -> Any:
            return await wrapper(real, *args, **kwargs)

        is_async = wrapper.__code__.co_flags & 0x80  # inspect.CO_COROUTINE
        wrapped = wraps(real)(awaiting if is_async else plain)
        setattr(owner, name, classmethod(wrapped) if is_classmethod else wrapped)

    return decorate


def after_imports(names: Collection[str], hook: Callable[[str, Any], None]) -> None:
    def run_hook(name: str, module: Any) -> None:
        try:
            hook(name, module)
        except AttributeError:  # a user's file may have a library's name
            return

    sys.meta_path.insert(0, _Finder(names, run_hook))
    for name in [name for name in names if name in sys.modules]:  # a .pth file has imported it
        run_hook(name, sys.modules[name])


class _Finder:
    def __init__(self, names: Collection[str], hook: Callable[[str, Any], None]) -> None:
        self._names, self._hook = names, hook
        self._finding: set[str] = set()  # another finder of this kind asks this one in turn

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> Any:
        if name not in self._names or name in self._finding:
            return None
        self._finding.add(name)
        try:
            specs = (finder.find_spec(name, path, target) for finder in sys.meta_path if hasattr(finder, "find_spec"))
            spec: Any = next(filter(None, specs), None)
        finally:
            self._finding.discard(name)
        if spec and spec.loader:
            spec.loader = _HookedLoader(spec.loader, self._hook)
        return spec


class _HookedLoader:
    def __init__(self, loader: Any, hook: Callable[[str, Any], None]) -> None:
        self._loader, self._hook = loader, hook

    def __getattr__(self, name: str) -> Any:
        return getattr(self._loader, name)

    def exec_module(self, module: Any) -> None:
        module.__loader__ = module.__spec__.loader = self._loader
        self._loader.exec_module(module)
        self._hook(module.__name__, module)
