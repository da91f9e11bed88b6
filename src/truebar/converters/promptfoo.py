"""promptfoo's tests, from a config or from a table."""

import itertools
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from truebar.converters.base import Conversion, Draft, all_of, as_list, is_filled
from truebar.converters.javascript import NoTwinError
from truebar.converters.promptfoo_assertions import translate
from truebar.converters.promptfoo_files import DATA_FILES, FILE, FoundTest, TestFinder, data_in_files
from truebar.converters.promptfoo_variables import (
    LOADED,
    asked_by,
    combinations,
    may_be_the_answer,
    names_in_templates,
    rendered,
    values_of,
)
from truebar.errors import TruebarError, nearest
from truebar.files.documents import Document, read_document
from truebar.files.tables import TABLES
from truebar.files.text import display_path, extension, read_text
from truebar.values import as_text

Test = dict[str, Any]

_READ_IN_A_CONFIG = ("tests", "defaultTest", "scenarios", "assertionTemplates", "description", "$schema")
_READ_IN_A_TEST = ("vars", "assert", "metadata", "options", "description")
_READ_OPTIONS = ("disableVarExpansion", "disableDefaultAsserts")
_IDLE_OPTIONS = ("provider", "timeout", "runSerially", "repeat")
_IDLE_IN_AN_ASSERTION = ("metric", "description", "weight", "provider")


def promptfoo(path: Path, conversion: Conversion) -> Iterator[Draft]:
    is_table = extension(path) in TABLES
    document = Document(display_path(path), [], len) if is_table else read_document(path, conversion.problems)
    reader = _ConfigReader(document, conversion)
    drafts = []
    for test, source, place in reader.finder.in_table(path) if is_table else reader.tests():
        with conversion.reading_at(source, *place):
            whole = reader.with_defaults(test)
            drafts += [reader.draft(whole, variables) for variables in combinations(whole, path.parent)]
    # The agent gets one shape of input in every case.
    if len({tuple(draft.input) for draft in drafts}) == 1 and len(drafts[0].input) == 1:
        for draft in drafts:
            (draft.input,) = draft.input.values()
    return iter(drafts)


class _ConfigReader:
    def __init__(self, document: Document, conversion: Conversion) -> None:
        self.document, self.folder, self.conversion = document, Path(document.name).parent, conversion
        self.config = document.data if isinstance(document.data, dict) else {}
        providers = self.config.get("providers") or self.config.get("targets")
        providers = data_in_files(providers, self.folder, conversion.problems)
        asked = asked_by(self.config.get("prompts"), self.folder)
        self.asked = asked and asked | names_in_templates(providers)
        self.finder = TestFinder(conversion, sorted(asked or ()))
        self.of_all = [*self._unread(), *(f"the provider's transform: {one}" for one in _transforms(providers))]
        defaults = list(self.finder.under(self.config.get("defaultTest"), document, ("defaultTest",)))
        if len(defaults) > 1:
            raise TruebarError(f"{document.where('defaultTest')}: `defaultTest` holds several tests. Keep one.")
        self.default = defaults[0].test if defaults else {}

    def _unread(self) -> list[str]:
        """A hook can change any test, and so would a misspelt key if it were spelt right."""
        unread = {key: value for key, value in self.config.items() if key not in _READ_IN_A_CONFIG and value}
        bearing = [key for key in unread if key == "extensions" or nearest(key, _READ_IN_A_CONFIG[:3], 0.8)]
        others = self.conversion.the_rest(unread, bearing, idle=("targets",))
        return [f"{key}: {as_text(unread[key])}" for key in bearing] + others

    def tests(self) -> Iterator[FoundTest]:
        under, config = self.finder.under, self.config
        if not config:
            yield from under(self.document.data, self.document, ())
            return
        yield from under(config.get("tests") if config.get("scenarios") else config["tests"], self.document, ("tests",))
        for scenario, source, place in under(config.get("scenarios"), self.document, ("scenarios",)):
            with self.conversion.reading_at(source, *place):
                shared = list(under(scenario.pop("config"), source, (*place, "config")))
                own = list(under(scenario.pop("tests", None) or [{}], source, (*place, "tests")))
                for first, second in itertools.product(shared, own):
                    yield second._replace(test=_joined(_joined(scenario, first.test), second.test))

    def with_defaults(self, test: Test) -> Test:
        has_only_its_own = (test.get("options") or {}).get("disableDefaultAsserts") is True
        return _joined(self.default | {"assert": []} if has_only_its_own else self.default, test)

    def draft(self, test: Test, written: dict[str, Any]) -> Draft:
        draft = Draft(None, why=test.get("description"), tags=test["metadata"], untranslated=list(self.of_all))
        draft.untranslated += self._unknown(test, _READ_IN_A_TEST, ("metric",), "")
        draft.untranslated += self._unknown(test["options"], _READ_OPTIONS, _IDLE_OPTIONS, "options.")
        if "assert" in written:
            draft.untranslated.append("`assert` stands under `vars`, where it checks nothing")
        values = values_of(written, self.folder, draft, self.conversion.problems)
        if patterns := [one for assertion in test["assert"] for one in self._assertion(assertion, values, draft)]:
            draft.patterns.append({"$text": all_of(patterns)})
        checked = names_in_templates(test["assert"])
        withheld = [name for name in values if may_be_the_answer(name, self.asked, checked)]
        self.conversion.left_out.update(f"vars.{name}" for name in withheld)
        draft.input = {name: value for name, value in values.items() if name not in withheld}
        return draft

    def _unknown(self, part: Test, read: tuple[str, ...], idle: tuple[str, ...], inside: str) -> list[str]:
        """Unlike a data set's, a key of a test that is not known to be idle is taken to bear on its result."""
        self.conversion.left_out.update(inside + key for key in part if key in idle)
        unknown = {key: value for key, value in part.items() if key not in read + idle and is_filled(value)}
        return [f"{inside}{key}: {as_text(value)}" for key, value in unknown.items()]

    def _assertion(self, assertion: Any, values: dict[str, Any], draft: Draft) -> Iterator[Any]:
        if not isinstance(assertion, dict) or "type" not in assertion:
            draft.untranslated.append(as_text(assertion))
            return
        kind, value = assertion["type"], assertion.get("value")
        read = ("type", "assert" if kind == "assert-set" else "value")
        if self._unknown(assertion, read, _IDLE_IN_AN_ASSERTION, "assert.") or assertion.get("weight") == 0:
            draft.untranslated.append(as_text({key: one for key, one in assertion.items() if key != "description"}))
        elif kind == "assert-set":
            for inner in as_list(assertion["assert"]):
                yield from self._assertion(inner, values, draft)
        else:
            try:
                if (pattern := translate(kind, self._value(value, values), draft)) is not None:
                    yield pattern
            except NoTwinError:
                draft.untranslated.append(kind if value is None else f"{kind}: {as_text(value)}")

    def _value(self, value: Any, values: dict[str, Any]) -> Any:
        if isinstance(value, list):
            return [self._value(item, values) if isinstance(item, str) else item for item in value]
        if not isinstance(value, str) or not value.startswith(LOADED):
            return rendered(value, values) if isinstance(value, str) else value
        path = self.folder / value.removeprefix(FILE)
        if extension(path) == ".txt":
            return read_text(path).strip()
        if extension(path) not in DATA_FILES:
            raise NoTwinError
        return read_document(path, self.conversion.problems).data


def _transforms(providers: list[Any]) -> list[str]:
    """A provider is a name, its settings, or a mapping from its name to its settings."""
    mappings = [provider for provider in providers if isinstance(provider, dict)]
    mappings += [inner for one in mappings if "id" not in one for inner in one.values() if isinstance(inner, dict)]
    return [as_text(one["transform"]) for one in mappings if one.get("transform")]


def _joined(default: Test, test: Test) -> Test:
    merged = {key: (default.get(key) or {}) | (test.get(key) or {}) for key in ("vars", "options", "metadata")}
    return default | test | merged | {"assert": [*default.get("assert", ()), *test.get("assert", ())]}
