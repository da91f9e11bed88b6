"""promptfoo's tests, from a config or from a table."""

import itertools
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from truebar.converters.base import Conversion, Draft, all_of
from truebar.converters.promptfoo_assertions import NoTwinError, translate
from truebar.converters.promptfoo_files import DATA_FILES, FILE, Test, files_named, read_data, tests_in, tests_in_table
from truebar.errors import Problems
from truebar.files.documents import read_document
from truebar.files.tables import TABLES
from truebar.files.text import extension, read_text
from truebar.values import as_text

_READ_IN_A_CONFIG = ("tests", "defaultTest", "scenarios", "assertionTemplates", "description", "$schema")
_READ_IN_A_TEST = ("vars", "assert", "metadata", "options", "description")
_HARMLESS_OPTIONS = ("provider", "timeout", "runSerially", "disableVarExpansion", "disableDefaultAsserts")
_HARMLESS_IN_AN_ASSERTION = ("type", "value", "metric", "description", "weight", "provider")
_CODE_OR_MEDIA = re.compile(r"\.([cm]?[jt]s|py|rb|pdf|png|jpe?g|gif|webp|bmp|svg|mp[34]|wav|webm|mov)(:\w+)?$", re.I)
_VARIABLE = re.compile(r"\{\{\s*(\w+)\s*\}\}")


def promptfoo(path: Path, conversion: Conversion) -> Iterator[Draft]:
    problems = conversion.problems
    data = list(tests_in_table(path, problems)) if extension(path) in TABLES else read_data(path, problems)
    config = data if isinstance(data, dict) else {"tests": data}
    conversion.left_out.update(key for key, value in config.items() if value and key not in _READ_IN_A_CONFIG)
    reader = _ConfigReader(config, path.parent, conversion)
    for test in reader.tests():
        for variables in reader.combinations(test):
            yield reader.draft(test, variables)


class _ConfigReader:
    def __init__(self, config: dict[str, Any], folder: Path, conversion: Conversion) -> None:
        self.config, self.folder, self.conversion = config, folder, conversion
        self.prompts = self._prompts()
        providers = config.get("providers") or config.get("targets") or ()
        self.transforms = [one["transform"] for one in providers if isinstance(one, dict) and one.get("transform")]

    def _listed(self, given: Any) -> list[Test]:
        found = list(tests_in(given or [], self.folder, self.conversion.problems))
        for test in found:
            if isinstance(names := test.get("vars"), str | list):
                files = [
                    self.folder / name.removeprefix(FILE) for name in ([names] if isinstance(names, str) else names)
                ]
                test["vars"] = {k: v for file in files for k, v in read_data(file, self.conversion.problems).items()}
        return found

    def tests(self) -> Iterator[Test]:
        default = next(iter(self._listed(self.config.get("defaultTest"))), {})
        scenarios = self._listed(self.config.get("scenarios"))
        for test in self._listed(self.config.get("tests") if scenarios else self.config["tests"]):
            yield _joined(default, test)
        for scenario in scenarios:
            for shared, test in itertools.product(self._listed(scenario["config"]), self._listed(scenario["tests"])):
                yield _joined(default, _joined(shared, test))

    def _prompts(self) -> str | None:
        """All of their text, or None if some of it cannot be read."""
        listed = self.config.get("prompts") or [None]
        texts = []
        for prompt in [listed] if isinstance(listed, str) else listed:
            text = prompt.get("raw") or prompt.get("id") if isinstance(prompt, dict) else prompt
            if isinstance(text, str) and "{{" not in text and not _CODE_OR_MEDIA.search(text):
                files = [file for file in files_named(text, self.folder) if "\n" not in text and file.is_file()]
                text = "".join(map(read_text, files)) or None
            if not isinstance(text, str) or "{{" not in text:
                return None
            texts.append(text)
        return "\n".join(texts)

    def combinations(self, test: Test) -> Iterator[dict[str, Any]]:
        choices = {name: self._choices(value, test["options"]) for name, value in test["vars"].items()}
        return (dict(zip(choices, chosen, strict=True)) for chosen in itertools.product(*choices.values()))

    def _choices(self, value: Any, options: dict[str, Any]) -> list[Any]:
        """A list of texts, or a pattern of files, makes one test for each."""
        if isinstance(value, str) and value.startswith(FILE):
            return [f"{FILE}{file.absolute()}" for file in files_named(value, self.folder)]
        is_several = isinstance(value, list) and value and isinstance(value[0], str)
        return value if is_several and not options.get("disableVarExpansion") else [value]

    def draft(self, test: Test, written: dict[str, Any]) -> Draft:
        draft = Draft(None, why=test.get("description") or "", tags=test["metadata"])
        draft.untranslated += [f"the provider's transform: {as_text(one)}" for one in self.transforms]
        for known, part in ((_READ_IN_A_TEST, test), (_HARMLESS_OPTIONS, test["options"])):
            draft.untranslated += [f"{key}: {as_text(value)}" for key, value in part.items() if key not in known]
        loaded = {name: self._variable(name, value, draft) for name, value in written.items()}
        variables = loaded | self._filled_in(written, loaded, draft)
        patterns = [one for assertion in test["assert"] for one in self._assertion(assertion, variables, draft)]
        draft.patterns += [{"$text": all_of(patterns)}] if patterns else []
        # A variable that only an assertion uses may be the answer, which the agent must not be given.
        checked = set(_VARIABLE.findall(as_text(test["assert"])))
        given = {name: value for name, value in variables.items() if name not in checked or self._is_asked(name)}
        draft.input = next(iter(given.values())) if len(given) == 1 else given
        return draft

    def _is_asked(self, name: str) -> bool:
        return self.prompts is None or bool(re.search(rf"\{{[{{%][^}}]*\b{name}\b", self.prompts))

    def _variable(self, name: str, value: Any, draft: Draft) -> Any:
        if not isinstance(value, str) or not value.startswith((FILE, "package:")):
            return value
        path = self.folder / value.removeprefix(FILE)
        if _CODE_OR_MEDIA.search(value) or not value.startswith(FILE):
            draft.untranslated.append(f"vars.{name}: {path.name} is run or decoded by promptfoo")
            return path.name
        is_yaml = extension(path) in (".yaml", ".yml")
        return as_text(read_data(path, self.conversion.problems)) if is_yaml else read_text(path).strip()

    def _filled_in(self, written: dict[str, Any], loaded: dict[str, Any], draft: Draft) -> dict[str, Any]:
        """The variables that are templates over the others."""
        found = {}
        for name in (name for name in written if isinstance(loaded[name], str)):
            try:
                found[name] = _rendered(loaded[name], loaded)
            except NoTwinError:
                draft.untranslated.append(f"vars.{name} is a template")
        return found

    def _assertion(self, assertion: dict[str, Any], variables: dict[str, Any], draft: Draft) -> Iterator[Any]:
        kind, value = assertion.get("type", ""), assertion.get("value")
        is_plain = all(key in _HARMLESS_IN_AN_ASSERTION for key in assertion) and assertion.get("weight") != 0
        if kind == "assert-set" and assertion.keys() <= {"type", "assert", "metric"}:
            for inner in assertion["assert"]:
                yield from self._assertion(inner, variables, draft)
            return
        try:
            if not is_plain:
                raise NoTwinError
            if (pattern := translate(kind, self._value(value, variables), draft)) is not None:
                yield pattern
        except NoTwinError:
            draft.untranslated.append(f"{kind}: {as_text(value)}" if is_plain else as_text(assertion))

    def _value(self, value: Any, variables: dict[str, Any]) -> Any:
        if isinstance(value, list):
            return [self._value(item, variables) if isinstance(item, str) else item for item in value]
        if not isinstance(value, str) or not value.startswith((FILE, "package:")):
            return _rendered(value, variables) if isinstance(value, str) else value
        path = self.folder / value.removeprefix(FILE)
        if extension(path) not in (".txt", *DATA_FILES):
            raise NoTwinError
        return read_text(path).strip() if extension(path) == ".txt" else read_document(path, Problems()).data


def _joined(default: Test, test: Test) -> Test:
    joined = (
        default
        | test
        | {key: (default.get(key) or {}) | (test.get(key) or {}) for key in ("vars", "options", "metadata")}
    )
    inherited = [] if joined["options"].get("disableDefaultAsserts") else default.get("assert") or []
    return joined | {"assert": [*inherited, *(test.get("assert") or ())]}


def _rendered(template: str, variables: dict[str, Any]) -> str:
    """Only plain `{{name}}` is filled in. No template is ever run."""
    names = _VARIABLE.findall(template)
    is_plain = all(isinstance(variables.get(name), str | int) for name in names)
    text = _VARIABLE.sub(lambda found: as_text(variables[found[1]]), template) if is_plain else template
    if re.search(r"\{[{%#]", text):
        raise NoTwinError
    return text
