"""Whether the stand-ins are really in the agent's way, and really start each trial alike."""

import ast
import inspect
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from truebar.files.text import display_path
from truebar.identity.imports import import_root
from truebar.identity.objects import object_fingerprint
from truebar.identity.sources import words_in
from truebar.network.gateway import Gateway
from truebar.types import AgentSpec, NoticeKind
from truebar.usercode.guard import note_untracked
from truebar.usercode.loading import LoadedSuite
from truebar.wording import some


def note_wiring(suite: LoadedSuite, gateway: Gateway, chosen: AgentSpec | None) -> None:
    """What the agent's source says of the tools. The verdict holds it against what the run then sees."""
    by_name_only = {tool.name for tool in suite.tools.values() if not tool.replaces}
    if not (by_name_only or suite.plan.other_tools):
        return
    files = suite.agent_code(chosen)
    for name in words_in(files).intersection(suite.plan.other_tools):
        gateway.notice(NoticeKind.IN_SOURCE, name)
    for file in sorted(files):
        for qualname, name in _own_functions(file, by_name_only):
            module = ".".join(file.relative_to(import_root(file)).with_suffix("").parts).removesuffix(".__init__")
            line = f'@truebar.tool(replaces="{module}:{qualname}")'
            gateway.notice(NoticeKind.NAMESAKE, name, f"{display_path(file)} has its own `{qualname}`", line)


def _own_functions(file: Path, names: set[str]) -> Iterator[tuple[str, str]]:
    """The functions with one of these names that neither are @truebar.tool nor pass the call on to one."""

    def search(node: ast.AST, prefix: str) -> Iterator[tuple[str, str]]:
        for child in ast.iter_child_nodes(node):
            if isinstance(child, ast.FunctionDef | ast.AsyncFunctionDef):
                if child.name in names and not _is_tracked(child) and not _names_itself(child):
                    yield prefix + child.name, child.name
                yield from search(child, f"{prefix}{child.name}.<locals>.")
            else:
                yield from search(child, f"{prefix}{child.name}." if isinstance(child, ast.ClassDef) else prefix)

    source = file.read_bytes()
    if source.isascii() and not any(name.encode() in source for name in names):  # as in most of a large project
        return
    with suppress(SyntaxError, ValueError):
        yield from search(ast.parse(source), "")


def _is_tracked(function: ast.FunctionDef | ast.AsyncFunctionDef) -> bool:
    return any(re.match(r"(truebar\.)?tool\b", ast.unparse(decorator)) for decorator in function.decorator_list)


def _names_itself(function: ast.FunctionDef | ast.AsyncFunctionDef) -> bool:
    body = " ".join(map(ast.unparse, function.body))
    return bool(re.search(rf"\btools(\.|\[')({re.escape(function.name)})\b", body))


class StandInState:
    """What the stand-ins keep outside `state`, such as a set at the top of their file."""

    def __init__(self, suite: LoadedSuite) -> None:
        self._functions = [tool.function for tool in suite.tools.values()]
        self._at_start, self._variables = _held_by(self._functions), self._variable_fingerprints()

    def check(self) -> None:
        if _held_by(self._functions) == self._at_start:
            return
        now = self._variable_fingerprints()
        variables = [f"`{name}`" for name in now if now[name] != self._variables.get(name)]
        note_untracked(
            f"the stand-ins keep {some(variables) or 'something'} from one trial to the next",
            "Keep it in `truebar.current().state`, which starts afresh in each trial.",
        )

    def _variable_fingerprints(self) -> dict[str, str]:
        namespace = getattr(inspect.unwrap(self._functions[0]), "__globals__", {})
        variables = {name: value for name, value in namespace.items() if name[:2] != "__" and not callable(value)}
        return {name: _held_by(value) for name, value in variables.items()}


def _held_by(value: object) -> str:
    """A client that is made on first use is no memory of a trial, so libraries' objects do not count."""
    return object_fingerprint(value, library_depth=0)
