"""Importing a suite's own Python as it is on disk now, and leaving no trace of it for the next suite."""

import importlib
import importlib.util
import os
import sys
from collections.abc import Callable, Iterable
from importlib.machinery import EXTENSION_SUFFIXES, ExtensionFileLoader, FileFinder, SourceFileLoader
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any

from truebar.errors import TruebarError, suggest
from truebar.files.text import display_path
from truebar.identity.imports import is_users, module_files, with_imports
from truebar.identity.sources import source_of
from truebar.usercode.tracebacks import describe
from truebar.values import digest


class _FromSource(SourceFileLoader):
    """Skips the bytecode cache, which misses an edit of the same size within one second."""

    def get_code(self, fullname: str) -> CodeType:
        return self.source_to_code(self.get_data(self.path), self.path)


class ModuleLoader:
    """Imports for the suite in `folder`. `close` puts `sys.modules` and `sys.path` back as the caller had them."""

    def __init__(self, folder: Path, more_roots: Iterable[Path] = ()) -> None:
        self.folder = folder
        self._path_before = list(sys.path)
        self._callers = dict(sys.modules)  # what was imported before, and is still in place
        self._set_aside: dict[str, ModuleType] = {}
        self._roots: list[str] = []
        self._modules: dict[str, ModuleType] = {}
        importlib.invalidate_caches()
        sys.path[:0] = map(str, more_roots)

    def close(self) -> None:
        for name, module in list(sys.modules.items()):
            if name not in self._callers and self._is_the_suites(name, module):
                _unload(name)
        for name, module in sorted(self._set_aside.items()):
            sys.modules[name] = module
        # A library that extended the path stays imported, and still needs its entry.
        added = [entry for entry in sys.path if entry not in self._path_before and not is_users(str(entry))]
        sys.path[:] = self._path_before + added
        for root in self._roots:
            sys.path_importer_cache.pop(root, None)

    def _is_the_suites(self, name: str, module: ModuleType) -> bool:
        file = _file_of(module)
        if not file.endswith(".py") or not is_users(file):
            return False
        # A part of a package that the caller holds stays with that package.
        return name.partition(".")[0] not in self._callers or file.startswith(tuple(r + os.sep for r in self._roots))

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

    def module(self, place: str) -> ModuleType:
        """What `file.py` or `package.module` names."""
        if place not in self._modules:
            self._search_in(self.folder)
            path = source_of(self.folder, place)
            if path is None and place.endswith(".py"):
                missing = display_path(self.folder / place)
                raise TruebarError(f"there is no file {missing}. Paths start at the suite's folder.")
            if path:
                self._set_aside_edited(path)
            try:
                if path and place.endswith(".py"):
                    self._modules[place] = self._from_file(path)
                else:
                    self._modules[place] = importlib.import_module(place)
            except (Exception, SystemExit) as error:
                raise TruebarError(f"{place} cannot be imported: {describe(error)}. Fix it and run again.") from None
        return self._modules[place]

    def _from_file(self, path: Path) -> ModuleType:
        # The name that the user's own imports would give it, so that there is one copy of the module.
        root, parts = path.parent, [path.stem]
        while (root / "__init__.py").exists() and root != self.folder:
            root, parts = root.parent, [root.name, *parts]
        self._search_in(root)
        name = ".".join(parts)
        if not self._is_free_for(name, path):
            name = f"{name}_{digest(str(path))}"
        if name in self._callers:
            self._put_aside([name])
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
        sys.path.insert(1 if self._roots else 0, root)
        self._roots.append(root)
        loaders = (ExtensionFileLoader, EXTENSION_SUFFIXES), (_FromSource, [".py"])
        sys.path_importer_cache[root] = FileFinder(root, *loaders)
        self._set_aside_namesakes(folder)

    def _callers_files(self) -> dict[str, str]:
        """The file of each module of the user's own that was imported before."""
        files = {name: _file_of(module) for name, module in self._callers.items() if name != "__main__"}
        return {name: file for name, file in files.items() if file and is_users(file)}

    def _set_aside_namesakes(self, folder: Path) -> None:
        """The caller's own `helper` must not answer for the suite's."""
        packages = set()
        for name, file in self._callers_files().items():
            own = list(module_files(folder, name))
            if own and not Path(file).resolve().is_relative_to(own[0].parent):
                packages.add(name.partition(".")[0])
        if packages:
            self._put_aside([name for name in self._callers if name.partition(".")[0] in packages])

    def _set_aside_edited(self, path: Path) -> None:
        """A notebook may hold the agent's modules from before an edit. Unedited ones stay, with any patches on them."""
        held = self._callers_files()
        if not held:
            return
        used = set(map(str, with_imports(path, self.folder)))
        held = {name: file for name, file in held.items() if file in used}
        if held:
            import psutil

            if max(map(os.path.getmtime, held.values())) >= psutil.Process().create_time():
                self._put_aside(held)

    def _put_aside(self, names: Iterable[str]) -> None:
        for name in names:
            self._set_aside[name] = self._callers.pop(name)
            sys.modules.pop(name, None)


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
