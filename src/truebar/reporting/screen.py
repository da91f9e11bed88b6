"""Lines for a terminal. Whatever text goes in stays text: control characters are shown, not obeyed."""

import re
import shutil
import textwrap
from typing import IO

from truebar import redaction
from truebar.lazy_regex import lazy_regex
from truebar.wording import at_most

StyledText = tuple[str, str]
_CONTROL = lazy_regex("[\x00-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")
LABEL_WIDTH = 12


def visible(text: str, keep: str = "") -> str:
    """The text with each control character, but those in `keep`, written as an escape."""
    if (text := redaction.hide(text)).isprintable():
        return text
    return _CONTROL.sub(lambda found: found[0] if found[0] in keep else ascii(found[0])[1:-1], text)


def _one_line(text: str) -> str:
    # A CI runner obeys a line that starts with these, and wrapping can bring any word to the start of one.
    return re.sub(r"(?<!\S)(:(?=:)|#(?=#\w*\[))", r"\\\1", visible(text))


class Screen:
    def __init__(self) -> None:
        self.width = max(min(shutil.get_terminal_size((100, 24)).columns, 120), 50)
        self.lines: list[list[StyledText]] = []

    def line(self, *spans: StyledText | str) -> None:
        styled = [(span, "") if isinstance(span, str) else span for span in spans]
        self.lines.append([(_one_line(text), style) for text, style in styled])

    def gap(self) -> None:
        if self.lines and self.lines[-1]:
            self.lines.append([])

    def row(self, label: str, text: str, style: str = "", label_style: str = "bold", indent: int = LABEL_WIDTH) -> None:
        """Text that wraps beside a label."""
        wrapped = textwrap.wrap(_one_line(text), self.width - indent, break_on_hyphens=False) or [""]
        for part in wrapped:
            self.lines.append([(f"{_one_line(label):<{indent - 1}} " if indent else "", label_style), (part, style)])
            label = ""

    def rows(self, label: str, texts: list[str], most: int = 0, style: str = "", label_style: str = "bold") -> None:
        for text in at_most(texts, most) if most else texts:
            self.row(label, text, style, label_style)
            label = ""

    def code(self, text: str) -> None:
        """Lines to copy, which are not wrapped."""
        self.gap()
        for line in text.split("\n"):
            self.line((line, "dim" if line.startswith("#") else "cyan"))
        self.gap()

    def say(self, text: str, style: str = "") -> None:
        self.row("", text, style, indent=0)

    def table(self, rows: list[list[str]]) -> None:
        """The first row is the heading."""
        widths = [max(len(_one_line(row[column])) for row in rows) for column in range(len(rows[0]))]
        for number, row in enumerate(rows):
            cells = "  ".join(_one_line(cell).ljust(width) for cell, width in zip(row, widths, strict=True))
            self.lines.append([(cells.rstrip(), "" if number else "bold")])

    def __str__(self) -> str:
        return "\n".join("".join(text for text, _ in line).rstrip() for line in self.lines)

    def print(self, stream: IO[str]) -> None:
        if not stream.isatty():
            print(self, file=stream, flush=True)
            return
        from rich.console import Console
        from rich.text import Text

        Console(file=stream).print(Text("\n").join(Text.assemble(*line) for line in self.lines), soft_wrap=True)
