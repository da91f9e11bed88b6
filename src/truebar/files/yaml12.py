"""YAML 1.2 values, built from libyaml's events.

Building from events gives the core schema's scalars, a line for every key, and limits on nesting and
aliases that apply before the work is done.
"""

from typing import Any

import yaml

from truebar import limits
from truebar.errors import Problems, TruebarError
from truebar.lazy_regex import lazy_regex
from truebar.values import KeyPath, fresh

_Loader = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
_WORDS = {
    **dict.fromkeys(("", "~", "null", "Null", "NULL")),
    **dict.fromkeys(("true", "True", "TRUE"), True),
    **dict.fromkeys(("false", "False", "FALSE"), False),
}
_PASTED = {
    "\t": "Indent with spaces, not tabs.",
    "\u00a0": "There is a no-break space here, as in text copied from a page. Type an ordinary one.",
    "```": "Remove the code fence.",
}
_NUMBER = lazy_regex(
    r"(?P<whole>[-+]?[0-9]{1,400})|(?P<based>0o[0-7]{1,400}|0x[0-9a-fA-F]{1,300})"
    r"|(?P<real>[-+]?(\.[0-9]+|[0-9]+(\.[0-9]*)?)([eE][-+]?[0-9]+)?)"
)
_TOO_DEEP = f"this nests deeper than the limit of {limits.NESTING} levels. Flatten it."
_CORE_TAGS = {f"tag:yaml.org,2002:{kind}" for kind in ("str", "int", "float", "bool", "null", "map", "seq")} | {"!"}


def parse(
    text: str, name: str, problems: Problems, *, typed_keys: bool = False, lines: dict[KeyPath, int] | None = None
) -> Any:
    """The text's one document. Keys are text unless `typed_keys`. Fills `lines` if it is given."""
    try:
        return ValueBuilder(text, name, problems, typed_keys, lines).document()
    except yaml.MarkedYAMLError as error:
        mark = error.problem_mark or error.context_mark
        line = mark.line + 1 if mark else 1
        if "nesting depth" in str(error.problem):  # libyaml reads ahead, and can meet its own limit first
            raise TruebarError(f"{name}:{line}: {_TOO_DEEP}") from None
        start = f" (it starts on line {error.context_mark.line + 1})" if error.context_mark else ""
        hint = "Put quotes around text that holds `: `, `#` or brackets, and check the indentation."
        nearby = "".join(text.split("\n")[max(line - 2, 0) : line])
        hint = next((advice for sign, advice in _PASTED.items() if sign in nearby), hint)
        cause = " ".join(filter(None, (error.problem, error.context)))
        raise TruebarError(f"{name}:{line}: this is not valid YAML: {cause}{start}. {hint}") from None
    except yaml.reader.ReaderError as error:
        line = text.encode().count(b"\n", 0, error.position) + 1
        raise TruebarError(f"{name}:{line}: YAML allows no control character. Remove or escape it.") from None


def _line(event: Any) -> int:
    return int(event.start_mark.line) + 1


def _scalar(text: str) -> Any:
    if text in _WORDS:
        return _WORDS[text]
    if text[0] not in "+-.0123456789" or not (number := _NUMBER.fullmatch(text)):
        return text
    if number["real"]:
        return text if abs(float(text)) == float("inf") else float(text)
    return int(text, 0 if number["based"] else 10)


class ValueBuilder:
    def __init__(
        self, text: str, name: str, problems: Problems, typed_keys: bool, lines: dict[KeyPath, int] | None
    ) -> None:
        self.next = _Loader(text).get_event
        self.name, self.problems, self.typed_keys, self.lines = name, problems, typed_keys, lines
        self.anchors: dict[str, tuple[Any, int, int]] = {}  # value, weight, height
        self.weight = self.aliased_weight = self.deepest = 0

    def document(self) -> Any:
        self.next()
        documents = []
        while isinstance(start := self.next(), yaml.DocumentStartEvent):
            if (value := self.value(self.next(), ())) is not None:
                documents.append(value)
            if len(documents) > 1:
                raise self.refusal(start, "a second document starts here. Remove the `---` line.")
            self.next()
        return documents[0] if documents else None

    def refusal(self, event: Any, message: str) -> TruebarError:
        return TruebarError(f"{self.name}:{_line(event)}: {message}")

    def value(self, event: Any, path: KeyPath) -> Any:
        if self.lines is not None:
            self.lines.setdefault(path, _line(event))
        if type(event) is yaml.AliasEvent:
            return self.alias(event, path)
        if event.tag and event.tag not in _CORE_TAGS:
            raise self.refusal(event, f"the tag `{event.tag}` is not supported. If this is text, put it in quotes.")
        if not event.anchor:
            return self.content(event, path)
        weight, deepest, self.deepest = self.weight, self.deepest, len(path)
        value = self.content(event, path)
        self.anchors[event.anchor] = value, self.weight - weight, self.deepest - len(path)
        self.deepest = max(deepest, self.deepest)
        return value

    def content(self, event: Any, path: KeyPath) -> Any:
        if type(event) is yaml.ScalarEvent:
            self.weight += 1 + len(event.value) // 50
            is_text = event.tag.endswith(("str", "!")) if event.tag else event.style
            return event.value if is_text else _scalar(event.value)
        self.weight += 1
        self.reach(event, len(path) + 1)
        if type(event) is yaml.MappingStartEvent:
            return self.mapping(path)
        items: list[Any] = []
        while type(event := self.next()) is not yaml.SequenceEndEvent:
            items.append(self.value(event, (*path, len(items))))
        return items

    def reach(self, event: Any, depth: int) -> None:
        if depth > self.deepest:
            self.deepest = depth
            if depth > limits.NESTING:
                raise self.refusal(event, _TOO_DEEP)

    def alias(self, event: Any, path: KeyPath) -> Any:
        if event.anchor not in self.anchors:
            raise self.refusal(event, f"`*{event.anchor}` has no finished anchor above it. If it is text, quote it.")
        value, weight, height = self.anchors[event.anchor]
        self.weight += weight
        self.aliased_weight += weight
        self.reach(event, len(path) + height)
        if self.aliased_weight > limits.YAML_ALIAS_VALUES:
            raise self.refusal(
                event, f"aliases expand past the limit of {limits.YAML_ALIAS_VALUES:,} values. Use a fixture or a rule."
            )
        return fresh(value)

    def mapping(self, path: KeyPath) -> dict[Any, Any]:
        own: dict[Any, Any] = {}
        first_lines: dict[Any, int] = {}
        merged: dict[Any, Any] = {}
        event: Any
        while type(event := self.next()) is not yaml.MappingEndEvent:
            if type(event) is not yaml.ScalarEvent:
                raise self.refusal(event, "a key must be plain text. If this is text that starts with `{`, quote it.")
            key: Any = event.value
            line = _line(event)
            if self.typed_keys and not event.style and type(number := _scalar(key)) is int:
                key = number
            if key in first_lines:
                self.problems.add(
                    f"{self.name}:{line}", f"the key `{key}` is also on line {first_lines[key]}. Keep one of them."
                )
            first_lines[key] = line
            if self.lines is not None:
                self.lines[(*path, key)] = line
            value = self.value(self.next(), (*path, key))
            if key != "<<" or event.style:
                own[key] = value
                continue
            for source in reversed(value if isinstance(value, list) else [value]):
                if not isinstance(source, dict):
                    raise self.refusal(event, "`<<` takes a mapping or a list of mappings, such as `<<: *defaults`.")
                merged.update(source)
        return merged | own if merged else own


def is_plain_text(text: str) -> bool:
    """Whether the text, left unquoted, reads back as text."""
    return isinstance(_scalar(text), str)
