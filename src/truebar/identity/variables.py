"""Environment variables as dependencies, and the .env files that set them."""

import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from truebar import redaction
from truebar.credentials import credentials_in_variable
from truebar.errors import TruebarError
from truebar.identity.worktree import relative_name
from truebar.lazy_regex import lazy_regex

# These say which machine this is, and nothing of the agent.
_OF_THE_MACHINE = lazy_regex(
    r"HOME|USER(NAME|PROFILE)?|LOGNAME|PATH|(OLD)?PWD|SHELL|TERM|TE?MP(DIR)?|HOSTNAME|COLUMNS|LINES|CI|NO_COLOR|\w+_PROXY"
    r"|VIRTUAL_ENV|(XDG|GITHUB|RUNNER|GITLAB|CI|SSH|CONDA|PYTEST|TRUEBAR)_\w+|PYTHON\w*",
    re.IGNORECASE,
)
_DOTENV = lazy_regex(r"\.env(\.[\w.-]+)?|[\w.-]+\.env")
# Its values are not in force, and must not stand in for those that are.
_TEMPLATE = lazy_regex(r"\b(example|sample|template|dist)\b")


def is_of_the_machine(variable: str) -> bool:
    return bool(_OF_THE_MACHINE.fullmatch(variable))


def is_dotenv(file: str) -> bool:
    name = os.path.basename(file)
    return bool(_DOTENV.fullmatch(name)) and not _TEMPLATE.search(name)


def dotenvs_in(folders: Iterable[str | Path]) -> Iterator[str]:
    for folder in filter(os.path.isdir, folders):
        yield from (os.path.join(folder, name) for name in os.listdir(folder) if is_dotenv(name))


def read_dotenv(file: Path) -> dict[str, str]:
    """Its secrets are hidden from then on."""
    if not file.is_file():
        return {}
    from dotenv.parser import parse_stream

    with file.open(encoding="utf-8-sig", errors="replace") as text:
        variables = {binding.key: binding.value for binding in parse_stream(text) if binding.key and binding.value}
    redaction.watch_file(variables)
    return variables


def comparable(variable: str, value: str, root: Path, is_setting: bool = False) -> str:
    """The value without what differs from one machine to the next: a secret, a place on disk, a port on loopback."""
    if not is_setting and redaction.is_secret(variable, value):
        return ""
    for secret in credentials_in_variable(value):
        value = value.replace(secret, "")
    if os.path.isabs(value):
        return relative_name(value, root) if Path(value).is_relative_to(root) else os.path.basename(value)
    return re.sub(r"(//localhost|//127\.0\.0\.1):\d+", r"\1", value)


_VARIABLE = lazy_regex(r"\$\{(\w+)\}")


def with_variables(text: str) -> str:
    """With the value of each `${NAME}`, which is then a secret."""
    names = _VARIABLE.findall(text)
    redaction.watch(*names)
    if unset := [name for name in names if not os.environ.get(name)]:
        raise TruebarError(f"the environment variable {unset[0]} is not set. Set it, and run again.")
    return _VARIABLE.sub(lambda found: os.environ[found[1]].strip(), text)
