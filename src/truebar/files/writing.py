"""Writing files so that a kill leaves the old content or the new, never a part."""

import os
from pathlib import Path
from typing import Any

import yaml

from truebar.errors import TruebarError
from truebar.files.text import display_path
from truebar.files.yaml12 import is_plain_text
from truebar.values import as_data


def write_whole(path: Path, content: str | bytes) -> None:
    data = content.encode() if isinstance(content, str) else content
    if path.exists() and not path.is_file() and not path.is_dir():  # such as /dev/stdout
        path.write_bytes(data)
        return
    path = path.resolve()
    draft = path.with_name(f".{path.name}.{os.getpid()}.part")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with draft.open("wb") as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        if path.is_file():
            draft.chmod(path.stat().st_mode)
        draft.replace(path)
    except OSError as error:
        if draft.exists():
            draft.unlink()
        raise TruebarError(
            f"{display_path(path)} cannot be written: {error.strerror}. Free some space, or make the folder writable."
        ) from None


class _Dumper(getattr(yaml, "CSafeDumper", yaml.SafeDumper)):  # type: ignore[misc]
    def ignore_aliases(self, data: Any) -> bool:
        return True

    def text(self, text: str) -> Any:
        # PyYAML quotes by the rules of YAML 1.1, which leave 1e3 and 0o7 bare.
        style = None
        if "\n" in text:
            style = "|"
        elif not is_plain_text(text):
            style = "'"
        return self.represent_scalar("tag:yaml.org,2002:str", text, style)


_Dumper.add_representer(str, _Dumper.text)


def as_yaml(value: Any, *, as_is: bool = False) -> str:
    """`as_is` is for plain data whose keys may be numbers."""
    return str(
        yaml.dump(value if as_is else as_data(value), Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=110)
    )
