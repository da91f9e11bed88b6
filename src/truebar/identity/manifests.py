"""A project's manifests and lock files, without what cannot shape its agent, such as its own version number."""

import json
import os
import re
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from truebar.identity.worktree import content_hash
from truebar.lazy_regex import lazy_regex
from truebar.values import digest

# After a manifest's name, these say how much of it counts. With neither, the agent was seen to read it, and all does.
DEPENDENCIES, SETTINGS = "#dependencies", "#settings"
# After the name of a file that the agent saves again, in a layout of its own: only what it says counts.
VALUES = "#values"

_DEPENDENCY_FILE = lazy_regex(
    r"pyproject\.toml|setup\.cfg|(requirements|constraints)[\w.-]*\.(txt|in)|(uv|poetry|pdm|Pipfile|yarn|bun)\.lock"
    r"|Pipfile|pylock\.toml|environment\.ya?ml|package(-lock)?\.json|pnpm-lock\.yaml"
)
# Both are for the dotted path of a key.
_IS_DEPENDENCY = lazy_regex(
    r"dependenc|^(project\.requires-python|tool\.(uv|poetry\.(source|extras)|pdm\.(source|resolution)|pixi))\b"
    r"|^options\.(install_requires|python_requires|extras_require)|^(overrides|resolutions|engines|workspaces|pnpm)\b",
    re.IGNORECASE,
)
_IS_FOR_DEVELOPERS = lazy_regex(
    r"^(project\.|tool\.poetry\.|metadata\.)?(version|description|readme|authors?|maintainers|license|keywords"
    r"|classifiers|urls|homepage|repository|bugs)(\.|$)"
    r"|^(tool[.:])?(ruff|black|isort|flake8|pylint|mypy|pyright|pytest|coverage|eslintConfig|prettier|jest)\b"
)
_OWN_VERSION_IN_UV_LOCK = lazy_regex(r'^version = ".*"\n(?=source = \{ (?:editable|virtual) )', re.MULTILINE)


def is_dependency_file(name: str) -> bool:
    return bool(_DEPENDENCY_FILE.fullmatch(name))


def part_of(name: str, part: str) -> str:
    """The name for that part of a manifest. Any other file keeps its name."""
    return name + part if os.path.basename(name) in _MANIFESTS else name


def file_of(name: str) -> str:
    return name.removesuffix(DEPENDENCIES).removesuffix(SETTINGS).removesuffix(VALUES)


def file_hash(name: str) -> str:
    """A file that cannot be parsed counts whole."""
    file = Path(file_of(name))
    with suppress(OSError, ValueError, AttributeError):
        if file.name in _LOCKS:
            return digest(_LOCKS[file.name](file.read_text(encoding="utf-8-sig")))[:12]
        if file.name in _MANIFESTS and name.endswith((DEPENDENCIES, SETTINGS)):
            values = _by_path(_MANIFESTS[file.name](file.read_text(encoding="utf-8-sig")))
            if name.endswith(DEPENDENCIES):
                kept = {path: value for path, value in values.items() if _IS_DEPENDENCY.search(path)}
            else:
                kept = {path: value for path, value in values.items() if not _IS_FOR_DEVELOPERS.search(path)}
            return digest(sorted(kept.items()))[:12] if kept else ""
    return content_hash(str(file))


def _by_path(table: dict[str, Any], prefix: str = "") -> dict[str, str]:
    values: dict[str, str] = {}
    for key, value in table.items():
        values |= _by_path(value, f"{prefix}{key}.") if isinstance(value, dict) else {prefix + key: ascii(value)}
    return values


def read_toml(text: str) -> dict[str, Any]:
    import tomllib

    return tomllib.loads(text)


def read_ini(text: str) -> dict[str, Any]:
    import configparser

    parser = configparser.ConfigParser(interpolation=None)
    try:
        parser.read_string(text)
    except configparser.Error as error:
        raise ValueError(error) from None
    return {name: dict(section) for name, section in parser.items()}


def _npm_lock(text: str) -> str:
    lock = json.loads(text)
    for own in (lock, lock.get("packages", {}).get("", {})):
        own.pop("version", None)
    return json.dumps(lock)


_MANIFESTS: dict[str, Callable[[str], Any]] = {
    "pyproject.toml": read_toml,
    "setup.cfg": read_ini,
    "package.json": json.loads,
}
_LOCKS: dict[str, Callable[[str], str]] = {
    "uv.lock": lambda text: _OWN_VERSION_IN_UV_LOCK.sub("", text),
    "package-lock.json": _npm_lock,
}
