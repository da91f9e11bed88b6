"""Importing a suite's own Python as it is on disk now, and leaving no trace of it for the next suite."""

import gc
import importlib
import importlib.util
import inspect
import os
import sys
from collections import Counter
from collections.abc import Callable, Collection, Iterable
from contextlib import suppress
from importlib.machinery import EXTENSION_SUFFIXES, ExtensionFileLoader, FileFinder, SourceFileLoader
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any, cast

from truebar.errors import TruebarError, suggest
from truebar.files.text import display_path
from truebar.identity.imports import (
    import_root,
    is_users,
    late_imports,
    module_files,
    project_root,
    source_roots,
    with_imports,
)
from truebar.identity.sources import source_of
from truebar.usercode.origin import acting_as
from truebar.usercode.tracebacks import describe
from truebar.values import digest


class _FromSource(SourceFileLoader):
    """Skips the bytecode cache, which misses an edit of the same size within one second."""

    def get_code(self, fullname: str) -> CodeType:
        return self.source_to_code(self.get_data(self.path), self.path)


class ModuleLoader:
    """Imports for the suite in `folder`. `close` puts `sys.modules` and `sys.path` back as the caller had them."""

    def __init__(self, folder: Path, more_roots: Iterable[Path] = (), origin: Any = None) -> None:
        """`origin` is whose doing it is, when a module sends something as it is imported."""
        self.folder, self._origin = folder, origin
        self._path_before = list(sys.path)
        self._inherited = dict(sys.modules)  # the caller's modules that the suite sees too
        self._hidden: dict[str, ModuleType] = {}  # the caller's modules that it must not see
        self._roots: list[str] = []
        self._modules: dict[str, ModuleType] = {}
        importlib.invalidate_caches()
        sys.path[:0] = map(str, more_roots)

    def close(self) -> None:
        self._unload_since(self._inherited)
        for name, module in sorted(self._hidden.items()):
            sys.modules[name] = module
        # A library that extended the path stays imported, and still needs its entry.
        added = [entry for entry in sys.path if entry not in self._path_before and not is_users(str(entry))]
        sys.path[:] = self._path_before + added
        for root in self._roots:
            sys.path_importer_cache.pop(root, None)

    def _unload_since(self, before: Collection[str]) -> None:
        for name, module in list(sys.modules.items()):
            if name not in before and self._is_the_suites(name, module):
                _unload(name)

    def _is_the_suites(self, name: str, module: ModuleType) -> bool:
        file = _file_of(module)
        if not file.endswith(".py") or not is_users(file):
            return False
        # A part of a package that the caller holds stays with that package.
        return name.partition(".")[0] not in self._inherited or file.startswith(tuple(r + os.sep for r in self._roots))

    def function(self, spec: str) -> Callable[..., Any]:
        """What `file.py:function` or `package.module:function` names."""
        place, _, name = spec.rpartition(":")
        if not place or not name:
            raise TruebarError(f"`{spec}` does not name a function. Write it as file.py:function.")
        found: Any = self.module(place)
        for part in name.split("."):
            if not hasattr(found, part):
                public = [key for key in dir(found) if key[0] != "_" and callable(getattr(found, key, None))]
                raise TruebarError(f"{place} has no `{name}`. {suggest(part, public)}")
            found = getattr(found, part)
        if not callable(found):
            raise TruebarError(f"`{spec}` is a {type(found).__name__}, not a function. Wrap it in one.")
        function: Callable[..., Any] = found
        return function

    def definitions(self, spec: str) -> list[FunctionType]:
        """What `module:function` or `module:Class.method` defines, in the suite's module and in the caller's copy."""
        module = self.module(spec.rpartition(":")[0])
        found, file = [_definition(module, spec)], os.path.realpath(_file_of(module))
        for other in (*self._hidden.values(), sys.modules["__main__"]):
            if other is not module and os.path.realpath(_file_of(other)) == file:
                with suppress(TruebarError):  # the caller's is from before an edit
                    found.append(_definition(other, spec))
        return found

    def module(self, place: str) -> ModuleType:
        """What `file.py` or `package.module` names."""
        if place not in self._modules:
            for root in reversed(source_roots(self.folder)):
                self._search_in(root)
            if (project := project_root(self.folder)) and str(project) not in sys.path:
                sys.path.append(str(project))
            path = source_of(self.folder, place)
            if path is None and place.endswith(".py"):
                missing = display_path(self.folder / place)
                raise TruebarError(f"there is no file {missing}. Paths start at the suite's folder.")
            if path and place.endswith(".py"):
                self._search_in(self._root_of(path))
            self._hide(self._unfit(path))
            before = set(sys.modules)
            module = self._import(place, path)
            if unfit := self._unfit(path):  # the file has put a folder of its own on the path
                self._unload_since(before)
                self._hide(unfit)
                module = self._import(place, path)
            self._modules[place] = module
        return self._modules[place]

    def _import(self, place: str, path: Path | None) -> ModuleType:
        try:
            with acting_as(self._origin):
                return self._from_file(path) if path and place.endswith(".py") else importlib.import_module(place)
        except (Exception, SystemExit) as error:
            raise TruebarError(f"{place} cannot be imported: {describe(error)}. Fix it and run again.") from None

    def _root_of(self, path: Path) -> Path:
        root = path.parent
        while (root / "__init__.py").exists() and root != self.folder:
            root = root.parent
        return root

    def _from_file(self, path: Path) -> ModuleType:
        # The name that the user's own imports would give it, so that there is one copy of the module.
        name = ".".join(path.relative_to(self._root_of(path)).with_suffix("").parts)
        if not self._is_free_for(name, path):
            name = f"{name}_{digest(str(path))}"
        if name in self._inherited:
            self._hide([name])
        if name in sys.modules:
            return sys.modules[name]
        spec = importlib.util.spec_from_file_location(name, path, loader=_FromSource(name, str(path)))
        assert spec and spec.loader
        module = sys.modules[name] = importlib.util.module_from_spec(spec)
        try:
            spec.loader.exec_module(module)
        except BaseException:
            del sys.modules[name]
            raise
        return module

    @staticmethod
    def _is_free_for(name: str, path: Path) -> bool:
        if name in sys.modules:
            return _file_of(sys.modules[name]) == str(path)
        return name not in sys.stdlib_module_names

    def _search_in(self, folder: Path) -> None:
        root = str(folder)
        if root in self._roots:
            return
        sys.path.insert(sys.path.index(str(self.folder)) + 1 if str(self.folder) in self._roots else 0, root)
        self._roots.append(root)
        loaders = (ExtensionFileLoader, EXTENSION_SUFFIXES), (_FromSource, [".py"])
        sys.path_importer_cache[root] = FileFinder(root, *loaders)

    def _inherited_files(self) -> dict[str, str]:
        """The file of each module of the user's own that was imported before."""
        files = {name: _file_of(module) for name, module in self._inherited.items() if name != "__main__"}
        return {name: file for name, file in files.items() if file and is_users(file)}

    def inherits_any(self, files: Iterable[Path]) -> bool:
        """Whether the caller imported one of these, so that what it opened as it was imported went unseen."""
        held = {
            os.path.realpath(file) for file in (*self._inherited_files().values(), _file_of(sys.modules["__main__"]))
        }
        return not held.isdisjoint(map(str, files))

    def _unfit(self, path: Path | None) -> list[str]:
        """The caller's modules that the suite must import for itself. The rest stay, with any patches on them."""
        held = self._inherited_files()
        if not held:
            return []
        packages = {name.partition(".")[0] for name, file in held.items() if self._namesake(name, file)}
        unfit = [name for name in self._inherited if name.partition(".")[0] in packages]
        roots = {import_root(Path(file)) for file in held.values()}
        used = set(map(str, with_imports(path, self.folder, more_roots=roots))) if path else set()
        held = {name: file for name, file in held.items() if file in used and name not in unfit}
        if held and _edited_since_start(held.values()):
            unfit += held
        return unfit

    def _namesake(self, name: str, file: str) -> Path | None:
        """The suite's own module of this name, if it has one and `file` is another."""
        added = Counter(sys.path) - Counter(self._path_before)
        for entry in (entry for entry in sys.path if entry in added):
            if own := list(module_files(Path(entry), name)):
                return None if Path(file).resolve().is_relative_to(own[0].parent) else own[0]
        return None

    def refuse_clashes(self, sources: Iterable[Path]) -> None:
        """An agent of the caller's that imports a module only when it runs would get the suite's namesake."""
        for file in {file for source in sources for file in with_imports(source, source.parent)}:
            for name in late_imports(file):
                for meant in module_files(import_root(file), name):
                    if other := self._namesake(name, str(meant)):
                        raise TruebarError(
                            f"{display_path(file)} imports `{name}` as it runs, which could be {display_path(meant)} "
                            f"or {display_path(other)}. Rename one, or import it at the top of the file."
                        )

    def _hide(self, names: Iterable[str]) -> None:
        for name in names:
            self._hidden[name] = self._inherited.pop(name)
            sys.modules.pop(name, None)


def _definition(module: ModuleType, spec: str) -> FunctionType:
    """The Python function under any decorators."""
    place, _, name = spec.rpartition(":")
    found: Any = module
    for part in name.split("."):
        if not hasattr(found, part):
            raise TruebarError(f"{place} has no `{name}`. {suggest(part, [k for k in dir(found) if k[0] != '_'])}")
        found = getattr(found, part)
    found = inspect.unwrap(getattr(found, "__func__", found))
    if isinstance(found, FunctionType) and found.__code__.co_name == name.rpartition(".")[2]:
        return found
    # A framework's decorator has put an object of its own there, and holds the function somewhere inside.
    for function in gc.get_objects():
        is_in_module = type(function) is FunctionType and function.__globals__ is vars(module)
        if is_in_module and function.__code__.co_qualname == name:
            return cast("FunctionType", function)
    if isinstance(found, FunctionType):
        return found
    raise TruebarError(f"`{spec}` is not a function written in Python. Name one that calls it.")


def _edited_since_start(files: Iterable[str]) -> bool:
    """A notebook may hold a module from before an edit."""
    import psutil

    return bool(max(map(os.path.getmtime, files)) >= psutil.Process().create_time())


def _file_of(module: object) -> str:
    # From its namespace, since asking a lazy module for an attribute may load it.
    file = getattr(module, "__dict__", {}).get("__file__")
    return file if isinstance(file, str) else ""


def _unload(name: str) -> None:
    module = sys.modules.pop(name)
    parent, _, last = name.rpartition(".")
    namespace = getattr(sys.modules.get(parent), "__dict__", {})
    if namespace.get(last) is module:  # or `from package import module` would still find it
        del namespace[last]
