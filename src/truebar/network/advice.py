"""What to tell a user whose agent was stopped: the lines to add, filled in from what it sent."""

import json
import re
from pathlib import Path
from typing import Any, NamedTuple

from truebar.identity.imports import is_users
from truebar.network.messages import HttpRequest
from truebar.network.routes import python_name
from truebar.suite.entries import READ_METHODS
from truebar.usercode.origin import callers, module_of

_VERBS = {"POST": "create", "PUT": "update", "PATCH": "update", "DELETE": "delete"}
_MOST_PARAMETERS = 12


class Advice(NamedTuple):
    what: str
    next_step: str
    lines: str


def advice_for_request(request: HttpRequest, has_tools: bool) -> Advice:
    path, parameters, nouns = _as_template(request.path)
    route = f"{request.method} {request.address}{path}"
    glob = json.dumps([re.sub(r"\{\w+\}", "*", route)])
    if request.method in READ_METHODS:  # a WebSocket
        return advice_for_connection(request.address)
    name = f"{_VERBS.get(request.method, 'call')}_{nouns[-1] if nouns else 'request'}"
    fields = {python_name(key): value for key, value in request.fields.items()}
    arguments = [f"{key}: str" for key in parameters]
    arguments += [
        _parameter(key, value) for key, value in fields.items() if key not in parameters and key.isidentifier()
    ]
    read_only = ", read_only=True" if re.search(r"/(token|login|search|query)/?$", path) else ""
    lines = [
        *_file_heading(has_tools),
        f"@truebar.tool(replaces={json.dumps(route)}{read_only})",
        f"def {name}({', '.join(arguments[:_MOST_PARAMETERS])}) -> dict:",
        "    return {}  # what the real one answers",
        "",
        "# or else in truebar.yaml, one of:",
        f"recorded: {glob}  # it only reads; then `truebar record`",
        f"silenced: {glob}  # it does not matter",
        f"live: {glob}  # it may really happen",
    ]
    return Advice(route, "Give it a stand-in, and run again:", "\n".join(lines))


def advice_for_mcp_tool(name: str, arguments: dict[str, Any], has_tools: bool) -> Advice:
    function = python_name(name)
    parameters = [_parameter(key, value) for key, value in arguments.items() if key.isidentifier()]
    lines = [
        *_file_heading(has_tools),
        "@truebar.tool" if function == name else f"@truebar.tool(name={json.dumps(name)})",
        f"def {function}({', '.join(parameters)}) -> str:",
        '    return "done"  # what the real one answers',
        "",
        "# or else in truebar.yaml, one of:",
        f"recorded: {json.dumps([name])}  # it only reads; then `truebar record`",
        f"live: {json.dumps([name])}  # it may really happen",
    ]
    return Advice(f"the MCP tool {name}", "Give it a stand-in, and run again:", "\n".join(lines))


def advice_for_connection(address: str) -> Advice:
    return advice_for_other(f"a connection to {address}", address)


def advice_for_other(what: str, entry: str) -> Advice:
    """For what has no request to read, the function of the agent's that does it is the thing to replace."""
    lines = ["# in truebar.yaml, if it may really happen:", f"live: {json.dumps([entry])}"]
    if any(module_of(frame) == "truebar.network.proxy" for frame in callers()):  # no function of a command is in reach
        return Advice(what, "Point the command at a test system, and allow that:", "\n".join(lines))
    frame = next((frame for frame in callers() if is_users(frame.f_code.co_filename)), None)
    is_the_agent = frame and frame.f_back and module_of(frame.f_back).startswith("truebar.agents")
    if frame is None or is_the_agent or "<" in frame.f_code.co_qualname:
        place = f" (at {Path(frame.f_code.co_filename).name}:{frame.f_lineno})" if frame else ""
        return Advice(
            what + place, "Move it into a function that a stand-in `replaces`, or allow it:", "\n".join(lines)
        )
    code = frame.f_code
    names = code.co_varnames[: code.co_argcount + code.co_kwonlyargcount]
    parameters = ", ".join(name for name in names if name not in ("self", "cls"))
    stand_in = [
        "# in the suite's `tools` file:",
        f'@truebar.tool(replaces="{module_of(frame)}:{code.co_qualname}")',
        f"def {code.co_name}({parameters}):",
        "    return None  # what the real one returns",
        "",
    ]
    return Advice(what, "Give the function that does it a stand-in, and run again:", "\n".join(stand_in + lines))


def _file_heading(has_tools: bool) -> list[str]:
    if has_tools:
        return ["# in the suite's `tools` file:"]
    return ["# in stand_ins.py, with `tools: stand_ins.py` in truebar.yaml:", "import truebar", ""]


def _parameter(name: str, value: Any) -> str:
    return name if value is None else f"{name}: {type(value).__name__}"


def _as_template(path: str) -> tuple[str, list[str], list[str]]:
    """The path with a `{parameter}` for each part that looks like an id; those parameters; and the other parts."""
    parts: list[str] = []
    parameters: list[str] = []
    nouns: list[str] = []
    for part in path.split("/"):
        if re.fullmatch(r"v\d+(\w*)|([A-Za-z_.:-]{0,30})", part) and not (part.isupper() and nouns):
            parts.append(part)
            if part and not re.match(r"v\d", part):
                nouns.append(python_name(part.lower()).removesuffix("s"))
            continue
        name = python_name(nouns[-1]) if nouns else "id"
        parameters.append(name if name not in parameters else f"{name}_{len(parameters) + 1}")
        parts.append(f"{{{parameters[-1]}}}")
    return "/".join(parts), parameters, nouns
