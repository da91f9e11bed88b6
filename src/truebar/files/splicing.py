"""Giving a YAML or JSON text another value by changing as few of its characters as will do."""

import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, NamedTuple

from truebar.errors import Problems, TruebarError
from truebar.files import yaml12
from truebar.files.spans import TextSpan, json_spans, yaml_spans
from truebar.files.yaml_text import after_key, as_json, in_block, in_flow
from truebar.values import digest

_REST_OF_LINE = re.compile(r"[^\r\n]*")
_COMMA = re.compile(r"\s*,\s*")
_THEN_A_GAP = re.compile(r"(\r?\n){2}|\s*\Z")
_BLANK_LINE = re.compile(r"[ \t]*(\r\n|\r|\n)")


class _Cut(NamedTuple):
    """`within` is the value that it changes."""

    start: int
    end: int
    text: str
    within: TextSpan


def newline_of(text: str) -> str:
    found = re.search(r"\r\n|\r|\n", text)
    return found[0] if found else "\n"


def spliced_json(text: str, value: Any) -> str:
    return _applied(text, list(_Splicer(text, is_json=True).cuts(json_spans(text), value, in_a_flow=True)))


def spliced_yaml(text: str, items: list[Any]) -> str:
    """The text is a list, or is empty."""
    if (root := yaml_spans(text)) is None:
        newline = newline_of(text)
        return text + newline * bool(text and text[-1] not in "\r\n") + newline.join([*in_block(items), ""])
    # A literal block swallows an indented comment that follows it, so the second try writes on one line.
    for is_compact in (False, True):
        edited = _with_anchors_handed_on(text, root, items, is_compact)
        with suppress(TruebarError):
            if digest(yaml12.parse(edited, "", Problems()) or []) == digest(items):
                return edited
    raise TruebarError("Its layout at this place is one that cannot be changed safely. Edit the file itself.")


def _with_anchors_handed_on(text: str, root: TextSpan, items: list[Any], is_compact: bool) -> str:
    """An anchor on something that changes or goes moves, with its old value, to the first place that uses it."""
    while True:
        is_json = bool(re.match(r'\s*\[\s*\{\s*"', text))
        cuts = list(_Splicer(text, is_json, is_compact).cuts(root, items, in_a_flow=False, is_root=True))
        shared = next((span for span in root.walk() if span.aliases and any(_alters(cut, span) for cut in cuts)), None)
        if shared is None:
            return _applied(text, cuts)
        anchor = re.compile(rf"&{re.escape(shared.anchor)}[ \t]*").search(text, shared.start)
        heir = shared.aliases[0]
        assert anchor
        moved = f"&{shared.anchor} " * (len(shared.aliases) > 1) + in_flow(shared.value)
        text = _applied(text, [_Cut(*anchor.span(), "", shared), _Cut(heir.start, heir.end, moved, heir)])
        root = yaml_spans(text) or root


def _alters(cut: _Cut, span: TextSpan) -> bool:
    return cut.start <= span.start < cut.end or any(part is cut.within for part in span.walk())


def _applied(text: str, cuts: list[_Cut]) -> str:
    pieces, at = [], 0
    for cut in sorted(cuts, key=lambda cut: (cut.start, cut.end)):
        pieces += [text[at : cut.start], cut.text]
        at = max(at, cut.end)
    return "".join(pieces) + text[at:]


class _Splicer:
    def __init__(self, text: str, is_json: bool, is_compact: bool = False) -> None:
        self.text, self.newline = text, newline_of(text)
        self.is_json, self.is_compact = is_json, is_compact
        self.flow = as_json if is_json else in_flow

    def cuts(self, span: TextSpan, new: Any, in_a_flow: bool, is_root: bool = False) -> Iterator[_Cut]:
        if digest(span.value) == digest(new):
            return
        if not span.parts or type(span.value) is not type(new):
            yield from self._replace(span, new, in_a_flow or is_root)
            return
        kept, gone, added = _keys_paired(span, new) if isinstance(new, dict) else _items_paired(span, new)
        if len(gone) == len(span.parts) and (span.is_flow or not is_root):
            yield from self._replace(span, new, in_a_flow or is_root)
            return
        for part, value in kept:
            yield from self.cuts(part, value, span.is_flow)
        for part in gone:
            yield self._remove_from_flow(span, part, gone) if span.is_flow else self._remove_lines(span, part)
        if added:
            yield self._add_to_flow(span, added) if span.is_flow else self._add_lines(span, added)

    def _line_start(self, at: int) -> int:
        return self.text.rfind("\r" if self.newline == "\r" else "\n", 0, at) + 1

    def _line_end(self, at: int) -> int:
        rest = _REST_OF_LINE.match(self.text, at)
        return rest.end() if rest else at

    def _before(self, span: TextSpan) -> str:
        return self.text[self._line_start(span.head) : span.head]

    def _lines(self, lines: list[str], like: TextSpan) -> str:
        indent = " " * len(self._before(like))
        return "".join(self.newline + (line and indent + line) for line in lines)

    def _replace(self, span: TextSpan, new: Any, in_a_flow: bool) -> Iterator[_Cut]:
        if in_a_flow:
            yield _Cut(span.start, span.end, self.flow(new), span)
            return
        first, *rest = [f" {in_flow(new)}"] if self.is_compact else after_key(span.key, new)
        # Such as the one after `|`, or after a key whose value is on the next line.
        opening = self.text[span.head_end : min(self._line_end(span.head_end), span.end)]
        comment = re.fullmatch(r":?\s*(?:[|>][\d+-]*)?(\s+#.*)", opening)
        yield _Cut(
            span.head_end, span.end, ":" * (span.key is not None) + first + (comment[1] if comment else ""), span
        )
        end = self._line_end(span.end)
        yield _Cut(end, end, self._lines(rest, span), span)

    def _remove_lines(self, parent: TextSpan, part: TextSpan) -> _Cut:
        start, end = self._line_start(part.head), self._line_end(part.end)
        if self._before(part).strip():  # the dash of its parent stays
            return _Cut(part.head, end, "", parent)
        if not start:
            after = _BLANK_LINE.match(self.text, end)
            return _Cut(0, after.end() if after else end, "", parent)
        # With the line break before it, and with the blank line that set it apart.
        lead = re.search(r"(\r\n|\r|\n)([ \t]*(\r\n|\r|\n))?\Z", self.text[max(start - 200, 0) : start])
        assert lead
        is_set_apart = _THEN_A_GAP.match(self.text, end)
        return _Cut(start - len(lead[0] if is_set_apart else lead[3] or lead[1]), end, "", parent)

    def _add_lines(self, parent: TextSpan, added: Any) -> _Cut:
        last = parent.parts[-1]
        lines = in_block(added)
        if self.is_compact:
            entries = added.items() if isinstance(added, dict) else [(None, item) for item in added]
            lines = [f"{'-' if key is None else in_flow(key) + ':'} {in_flow(value)}" for key, value in entries]
        gap = self.text[parent.parts[-2].end : last.head] if len(parent.parts) > 1 else ""
        is_spaced = isinstance(added, list) and re.search(r"\n[ \t]*\r?\n", gap)
        end = self._line_end(last.end)
        return _Cut(end, end, self._lines([""] * bool(is_spaced) + lines, last), parent)

    def _remove_from_flow(self, parent: TextSpan, part: TextSpan, gone: list[TextSpan]) -> _Cut:
        going = set(map(id, gone))
        last_kept = next(one for one in reversed(parent.parts) if id(one) not in going)
        earlier = [one for one in parent.parts if one.end <= part.head]
        if part.head > last_kept.head and _COMMA.fullmatch(self.text, earlier[-1].end, part.head):
            return _Cut(earlier[-1].end, part.end, "", parent)
        comma = _COMMA.match(self.text, part.end)
        return _Cut(part.head, comma.end() if comma else part.end, "", parent)

    def _add_to_flow(self, parent: TextSpan, added: Any) -> _Cut:
        last = parent.parts[-1]
        indent = self._before(last)
        gap = " " if indent.strip() else self.newline + indent
        if isinstance(added, dict):
            entries = [f"{self.flow(key)}: {self.flow(value)}" for key, value in added.items()]
        elif self.is_json and last.parts and not (indent + self._before(last.parts[0])).strip():
            step = self._before(last.parts[0]).removeprefix(indent)
            entries = [as_json(item, step).replace("\n", gap) for item in added]
        else:
            entries = list(map(self.flow, added))
        return _Cut(last.end, last.end, "".join(f",{gap}{entry}" for entry in entries), parent)


_Pairing = tuple[list[tuple[TextSpan, Any]], list[TextSpan], Any]


def _keys_paired(span: TextSpan, new: dict[str, Any]) -> _Pairing:
    """The parts that stay with their new values, those that go, and what is to be added."""
    own = {part.key: part for part in span.parts if not part.is_merge}
    merges = [part for part in span.parts if part.is_merge]
    sources = [one for part in merges for one in (part.value if isinstance(part.value, list) else [part.value])]
    inherited = {key: value for source in reversed(sources) for key, value in source.items()}
    gone = [part for key, part in own.items() if key not in new]
    if inherited.keys() - new.keys() or "<<" in new:  # YAML cannot merge all but one key
        gone, inherited = gone + merges, {}
    added = {
        key: value
        for key, value in new.items()
        if key not in own and not (key in inherited and digest(inherited[key]) == digest(value))
    }
    return [(part, new[key]) for key, part in own.items() if key in new], gone, added


def _items_paired(span: TextSpan, new: list[Any]) -> _Pairing:
    parts, spare = span.parts, len(span.parts) - len(new)
    if spare <= 0:
        return list(zip(parts, new, strict=False)), [], new[len(parts) :]
    first = next((at for at, item in enumerate(new) if digest(item) != digest(parts[at].value)), len(new))
    kept = parts[:first] + parts[first + spare :]
    return list(zip(kept, new, strict=True)), parts[first : first + spare], []
