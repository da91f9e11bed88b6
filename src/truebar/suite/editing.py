"""Small changes to a suite's own files that keep their comments and layout."""

import json
from pathlib import Path
from typing import Any

import yaml

from truebar.errors import Problems, TruebarError
from truebar.files import yaml12
from truebar.files.text import display_path, read_text
from truebar.files.writing import write_whole


def require(path: Path, what: str) -> None:
    """Add to the suite's `requires`, so that a lost record/ is a HOLD."""
    requires = _parsed(read_text(path)).get("requires", [])
    if what not in requires:
        set_key(path, "requires", [*requires, what])


def set_key(path: Path, key: str, value: str | list[str]) -> None:
    text = read_text(path)
    root: Any = yaml.compose(text, yaml.SafeLoader)  # its marks count characters, which libyaml's do not always
    written = json.dumps(value)
    if not root.flow_style and _parsed(bare := written.replace('"', "")) == value:
        written = bare
    if found := [(name, node) for name, node in root.value if name.value == key]:
        name, node = found[0]
        last = node.value[-1] if isinstance(node, yaml.SequenceNode) and not node.flow_style else node
        edited = f"{text[: name.end_mark.index]}: {written}{text[last.end_mark.index :]}"
    elif root.flow_style:
        at = root.start_mark.index + 1
        edited = f'{text[:at]}"{key}": {written}, {text[at:]}'
    else:
        head, tail = text[: root.end_mark.index], text[root.end_mark.index :]
        newline = "\r\n" if "\r\n" in text else "\n"
        indent = " " * root.value[0][0].start_mark.column
        edited = f"{head}{'' if head.endswith(newline[-1]) else newline}{indent}{key}: {written}{newline}{tail}"
    if _parsed(edited) != _parsed(text) | {key: value}:
        raise TruebarError(f"{display_path(path)} could not be edited safely. Add `{key}: {written}` to it yourself.")
    write_whole(path, edited)


def _parsed(text: str) -> Any:
    try:
        return yaml12.parse(text, "", Problems())
    except TruebarError:
        return None
