"""The variables of a promptfoo test: their values, and which of them the agent is given."""

import itertools
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from truebar.converters.base import Draft, as_list
from truebar.converters.javascript import NoTwinError, js_text
from truebar.converters.promptfoo_files import FILE, files_named
from truebar.errors import Problems
from truebar.files.documents import read_document
from truebar.files.text import extension, read_text
from truebar.values import as_text, leaves

LOADED = (FILE, "package:")
_CODE = re.compile(r"\.([cm]?[jt]s|py)(:\w+)?$", re.IGNORECASE)
_MEDIA = re.compile(
    r"\.(pdf|png|jpe?g|gif|webp|bmp|svg|avif|hei[cf]|mp[34]|m4[av]|wav|webm|mov|avi|wm[av]|mkv|ogg|flac|aac|aiff|opus)$",
    re.IGNORECASE,
)
_VARIABLE = re.compile(r"\{\{\s*(\w+)\s*\}\}")
_TEMPLATE = re.compile(r"\{\{.*?\}\}|\{%.*?%\}|\{#.*?#\}", re.DOTALL)
_AN_ANSWER = re.compile(r"_*(expect|reference|ground_?truth|ideal|gold|correct)", re.IGNORECASE)
_LIKE_AN_ANSWER = re.compile(r"(answer|label|target|output|solution|result|rubric|criteria)s?$", re.IGNORECASE)
_DEEPEST_TEMPLATE = 5


def names_in_templates(value: Any) -> set[str]:
    templates = (one for leaf in leaves(value) for one in _TEMPLATE.findall(as_text(leaf)))
    return {name for template in templates for name in re.findall(r"\w+", template)}


def asked_by(prompts: Any, folder: Path) -> set[str] | None:
    """The names that the prompts use, or None if some prompt is code or is kept elsewhere."""
    names: set[str] = set()
    for prompt in list(prompts) if isinstance(prompts, dict) else as_list(prompts):
        text = prompt.get("raw") or prompt.get("id") if isinstance(prompt, dict) else prompt
        if isinstance(text, str) and re.fullmatch(r"[^\s{]{1,250}", text) and not _CODE.search(text):
            text = [read_text(file) for file in files_named(text, folder) if file.is_file()]
        if not (used := names_in_templates(text)):
            return None
        names |= used
    return names or None


def may_be_the_answer(name: str, asked: set[str] | None, checked: set[str]) -> bool:
    """Such a variable is for the assertions, and an agent that was given it could pass by repeating it."""
    if asked is not None:
        return name not in asked and (name in checked or bool(_AN_ANSWER.match(name) or _LIKE_AN_ANSWER.search(name)))
    return bool(_AN_ANSWER.match(name) or (name in checked and _LIKE_AN_ANSWER.search(name)))


def combinations(test: dict[str, Any], folder: Path) -> Iterator[dict[str, Any]]:
    """A list of texts, or a pattern of files, makes one test for each."""
    if test["options"].get("disableVarExpansion"):
        return iter([test["vars"]])
    choices = {name: _choices(value, folder) for name, value in test["vars"].items()}
    return (dict(zip(choices, chosen, strict=True)) for chosen in itertools.product(*choices.values()))


def _choices(value: Any, folder: Path) -> list[Any]:
    if isinstance(value, str) and value.startswith(FILE):
        return [f"{FILE}{file.absolute()}" for file in files_named(value, folder)]
    return value if isinstance(value, list) and value and isinstance(value[0], str) else [value]


def values_of(written: dict[str, Any], folder: Path, draft: Draft, problems: Problems) -> dict[str, Any]:
    """With files read, and with one variable filled into another."""
    values = {name: _loaded(name, value, folder, draft, problems) for name, value in written.items()}
    texts = [name for name, value in values.items() if isinstance(value, str)]
    for name in texts:
        values[name] = values[name].removesuffix("\n")
    for name in texts:
        try:
            values[name] = _filled_in(values[name], values)
        except NoTwinError:
            draft.untranslated.append(f"vars.{name} is a template")
    return values


def _loaded(name: str, value: Any, folder: Path, draft: Draft, problems: Problems) -> Any:
    if not isinstance(value, str) or not value.startswith(LOADED):
        if any(isinstance(leaf, str) and leaf.startswith(FILE) for leaf in leaves(value)):
            draft.untranslated.append(f"vars.{name} names a file inside a list or a mapping")
        return value
    path = folder / value.removeprefix(FILE)
    if _CODE.search(value) and path.is_file():  # it may as well be code for the agent to read
        draft.untranslated.append(f"vars.{name}: promptfoo would run {path.name}, and the input has its text")
    elif _CODE.search(value) or _MEDIA.search(value) or not value.startswith(FILE):
        draft.untranslated.append(f"vars.{name}: promptfoo would load {path.name}, and the input has only its name")
        return path.name
    is_yaml = extension(path) in (".yaml", ".yml")
    return as_text(read_document(path, problems).data) if is_yaml else read_text(path).strip()


def _filled_in(text: str, values: dict[str, Any]) -> str:
    for _ in range(_DEEPEST_TEMPLATE):
        names = _VARIABLE.findall(text)
        if not _TEMPLATE.search(text) or (names and values.keys().isdisjoint(names)):
            return text  # promptfoo leaves a text that names an unknown variable as it is
        text = rendered(text, values)
    raise NoTwinError


def rendered(template: str, values: dict[str, Any]) -> str:
    """Only plain `{{name}}` is filled in. No template is ever run."""
    if re.search(r"\{[{%#]", _VARIABLE.sub("", template)):
        raise NoTwinError
    return _VARIABLE.sub(lambda found: js_text(values.get(found[1])), template)
