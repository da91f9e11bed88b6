"""Small changes to a suite's own files that keep their comments and layout."""

import json
import re
import textwrap
from pathlib import Path
from typing import Any

import yaml

from truebar.errors import Problems, TruebarError
from truebar.files import yaml12
from truebar.files.documents import JSON_LINES, read_document
from truebar.files.text import display_path, extension, read_text
from truebar.files.writing import as_yaml, write_whole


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


def with_case_added(path: Path, case: dict[str, Any]) -> str:
    """The text of a file of cases, with one more at its end."""
    text = read_text(path) if path.exists() else ""
    if extension(path) in JSON_LINES:
        return f"{text.rstrip()}\n{json.dumps(case, ensure_ascii=False)}\n".lstrip()
    if extension(path) in (".json", ".yaml", ".yml"):
        wanted = [*((read_document(path, Problems()).data if text.strip() else None) or []), case]
        head, _, tail = text.rpartition("]")
        indent = found[1] if (found := re.search(r"^( *)- ", text, re.MULTILINE)) else ""
        as_block = f"{text.rstrip()}\n\n{textwrap.indent(as_yaml([case]), indent)}".lstrip("\n")
        comma = "," if len(wanted) > 1 else ""
        as_flow = f"{head.rstrip() or '['}{comma}\n{json.dumps(case, ensure_ascii=False)}\n]{tail}"
        if extension(path) == ".json":
            return as_flow
        for edited in (as_block, as_flow):
            if _parsed(edited) == wanted:
                return edited
    raise TruebarError(
        f"A case cannot be added to {display_path(path)} safely. Keep regression cases in a plain YAML list."
    )
