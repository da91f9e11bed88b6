"""Packages that are installed in editable style: their source is the user's, and each machine keeps it elsewhere."""

import importlib.util
import os
import sys
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cached_property
from importlib.machinery import ModuleSpec
from pathlib import Path

from truebar.identity.imports import import_roots, imported_packages, is_users, module_files, with_imports

# Before the name that a file has in the folder which its package is imported from.
PACKAGE = "package:"


class Packages:
    """What is installed in this Python. The rest of `sys.path` is left out, since `status` would not have it."""

    def name_of(self, file: str) -> str:
        """Empty if no installed package has the file."""
        parts, real = Path(file).parts, os.path.realpath(file)
        names = (PACKAGE + "/".join(parts[start:]) for start in range(len(parts) - 1, 0, -1))
        return next((name for name in names if os.path.realpath(self.file_of(name) or os.devnull) == real), "")

    def file_of(self, name: str) -> str:
        """Also where the package comes from a wheel, as it may in CI. Empty if it is not installed."""
        inside = name.removeprefix(PACKAGE)
        top = inside.partition("/")[0]
        folders = [*self._folders, *map(str, _redirected(top.removesuffix(".py")))]
        files = [os.path.join(folder, inside) for folder in folders if os.path.lexists(os.path.join(folder, top))]
        return next(filter(os.path.lexists, files), files[0] if files else "")

    @cached_property
    def _folders(self) -> list[str]:
        sites = [entry for entry in map(str, sys.path) if entry.endswith(("site-packages", "dist-packages"))]
        return [folder for site in sites for folder in (site, *_added_by(site))]


def _added_by(site: str) -> Iterator[str]:
    for file in sorted(Path(site).glob("*.pth")):
        with suppress(OSError):
            lines = map(str.rstrip, os.fsdecode(file.read_bytes()).splitlines())
            yield from (os.path.join(site, line) for line in lines if line and not line.startswith(("#", "import ")))


def _redirected(package: str) -> Iterator[Path]:
    """Some installers add a finder in place of a folder."""
    for finder in sys.meta_path if package.isidentifier() else ():
        if "editable" in getattr(finder, "__module__", ""):
            yield from _folders_around(finder.find_spec(package, None))


def _folders_around(spec: ModuleSpec | None) -> list[Path]:
    if spec is None:
        return []
    places = spec.submodule_search_locations or ([spec.origin] if spec.origin and spec.has_location else [])
    return [Path(place).parent for place in places if is_users(place)]


def imported_from_elsewhere(code: Iterable[Path], folder: Path) -> set[Path]:
    """The user's other files that these import, directly or not, by way of `sys.path` or an editable install."""
    known = set(code)
    found, waiting, asked = set(known), list(known), set(sys.stdlib_module_names)
    roots: dict[Path, None] = {}
    elsewhere: set[str] = set()
    while waiting:
        file = waiting.pop()
        for package in imported_packages(file) - asked:
            asked.add(package)
            near = import_roots(file, folder)
            if not any(any(module_files(root, package)) for root in near):
                with suppress(ImportError, ValueError):
                    around = _folders_around(importlib.util.find_spec(package))
                    if folders := [one for one in around if one not in near]:  # a namespace package may be near
                        roots |= dict.fromkeys(folders)
                        elsewhere.add(package)
        if not waiting and roots:
            for file in [file for file in found if imported_packages(file) & elsewhere]:
                waiting += (more := with_imports(file, folder, not_through=found, more_roots=roots) - found)
                found |= more
    return {file for file in found - known if is_users(str(file))}
