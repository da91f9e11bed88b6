"""Where each value of a YAML or JSON text starts and ends."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import yaml

from truebar.errors import Problems
from truebar.files.yaml12 import ValueBuilder
from truebar.values import KeyPath

_YAML_BREAK = re.compile("\r\n|[\r\n\x85\u2028\u2029]")
_UP_TO_A_DASH = re.compile(r"(?:\s|#[^\r\n]*|[&!]\S*)*")
_JSON_GAP = re.compile(r"[\s,:]*")
_json_at = json.JSONDecoder().raw_decode


@dataclass
class TextSpan:
    """`head` is where its key or its dash starts, and `head_end` where that ends. A scalar or alias has no `parts`."""

    start: int
    head: int
    head_end: int
    end: int = 0
    value: Any = None
    key: str | None = None
    parts: list["TextSpan"] = field(default_factory=list)
    is_flow: bool = True
    is_merge: bool = False
    anchor: str = ""
    aliases: list["TextSpan"] = field(default_factory=list)

    def walk(self) -> Iterator["TextSpan"]:
        yield self
        for part in self.parts:
            yield from part.walk()


def yaml_spans(text: str) -> TextSpan | None:
    """None if the text holds no value."""
    builder = _SpanBuilder(text)
    builder.document()
    return next((span for span in builder.open[0].parts if span.value is not None), None)


class _SpanBuilder(ValueBuilder):
    def __init__(self, text: str) -> None:
        super().__init__(text, "", Problems(), typed_keys=False, lines=None)
        self.text = text
        # By line and column, since libyaml's own index does not always count characters.
        self.line_starts = [0, *(found.end() for found in _YAML_BREAK.finditer(text)), len(text)]
        self.open = [TextSpan(0, 0, 0)]
        self.anchored: dict[str, TextSpan] = {}
        self.previous: Any = None
        self.latest: Any = None
        self.read, self.next = self.next, self._noted

    def _noted(self) -> Any:
        self.previous, self.latest = self.latest, self.read()
        return self.latest

    def _at(self, mark: Any) -> int:
        return int(self.line_starts[mark.line] + mark.column)

    def value(self, event: Any, path: KeyPath) -> Any:
        span = self._begun(event, path)
        self.open[-1].parts.append(span)
        self.open.append(span)
        span.value = super().value(event, path)
        self.open.pop()
        span.end = self._at(self.latest.end_mark) if span.is_flow else span.parts[-1].end
        if getattr(event, "style", "") in ("|", ">"):  # it takes in the blank lines after it
            span.end = span.start + len(self.text[span.start : span.end].rstrip("\r\n "))
        if isinstance(event, yaml.AliasEvent):
            self.anchored[str(event.anchor)].aliases.append(span)
        elif event.anchor:
            span.anchor, self.anchored[event.anchor] = event.anchor, span
        return span.value

    def _begun(self, event: Any, path: KeyPath) -> TextSpan:
        parent, start = self.open[-1], self._at(event.start_mark)
        span = TextSpan(start, start, start, is_flow=bool(getattr(event, "flow_style", True)))
        if path and isinstance(path[-1], str):
            span.key, span.is_merge = path[-1], path[-1] == "<<" and not self.previous.style
            span.head, span.head_end = self._at(self.previous.start_mark), self._at(self.previous.end_mark)
        elif not parent.is_flow:
            gap = _UP_TO_A_DASH.match(self.text, parent.parts[-1].end if parent.parts else parent.start)
            assert gap
            span.head, span.head_end = gap.end(), gap.end() + 1
        return span


def json_spans(text: str, at: int = 0) -> TextSpan:
    """The text must be valid JSON."""
    start = _after_gap(text, at)
    value, end = _json_at(text, start)
    span = TextSpan(start, start, start, end, value)
    at = start + 1
    for key in value if isinstance(value, dict | list) else ():
        if isinstance(value, dict):
            head = _after_gap(text, at)
            part = json_spans(text, head_end := _json_at(text, head)[1])
            part.key, part.head, part.head_end = key, head, head_end
        else:
            part = json_spans(text, at)
        span.parts.append(part)
        at = part.end
    return span


def _after_gap(text: str, at: int) -> int:
    gap = _JSON_GAP.match(text, at)
    return gap.end() if gap else at
