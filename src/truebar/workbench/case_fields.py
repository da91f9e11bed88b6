"""What the form of a case calls each field, and which of them someone changed."""

from collections.abc import Callable, Mapping
from typing import NamedTuple

from truebar.suite.forms import REST, FormField
from truebar.suite.row_forms import OTHER_COLUMN
from truebar.values import digest

ASKED, EXPECTED, NEVER, ABOUT, FOLDED = "The situation", "What should happen", "What must never happen", "About it", ""
_CALLS = "One a line, such as `refund(order=A-17, cents=995)`."
_YAML = "In YAML, as in the file: such as `trials: 20`, or `expect:` with a `state`."
# By role: the group, the label, a hint, and how many lines it takes.
_WORDING = {
    "input": (ASKED, "What the agent is given", "", 3),
    "context": (ASKED, "Context", "", 1),
    "fixture": (ASKED, "Starts from", "The name of the data that the tools work on.", 1),
    "expected": (EXPECTED, "Expected answer", "Leave it empty if any answer will do.", 1),
    "required": (EXPECTED, "Must call", f"{_CALLS} Write `none` if it must change nothing.", 2),
    "forbidden": (EXPECTED, "Must not call", "One a line. A tool's name alone means any call of it.", 2),
    "reference": (EXPECTED, "Reference answer", "A good answer, to compare the agent's with. It needs a judge.", 2),
    "never_calls": (NEVER, "Must never call", "One a line, such as `refund`.", 2),
    "never_says": (NEVER, "Must never answer or say", 'Answers or "quoted phrases", with `;` between them.', 2),
    "critical": (NEVER, "Or: any failure of this case blocks the release", "", 0),
    "never_ship": (NEVER, "Never ship", 'Calls, answers or "quoted phrases". Or `yes`, if any failure blocks.', 1),
    "why": (ABOUT, "Why it is here", "What would go unnoticed without it.", 2),
    "tags": (ABOUT, "Tags", "One a line, such as `kind=edge`.", 2),
    "endorsed_by": (ABOUT, "Endorsed by", "Who agrees that this is the right outcome.", 1),
    "id": (ABOUT, "Name", "Short, and its own. Left empty, it is made from the input.", 1),
    REST: (FOLDED, "Anything else", _YAML, 6),
}
_WIDE = ("input", "expected", "reference", "never_ship", REST)


class ShownField(NamedTuple):
    """`was` stands for the file's text. `meanwhile` is that text, if it has changed under what was typed."""

    name: str
    label: str
    hint: str
    lines: int
    is_wide: bool
    text: str
    was: str
    choices: list[str]
    meanwhile: str | None


def mark_of(text: str) -> str:
    """The same for a text and for what a browser sends back of it."""
    return digest(text.replace("\r\n", "\n").replace("\r", "\n").replace("\0", "\ufffd").strip())


def changes_in(names: list[str], sent: Callable[[str], str]) -> dict[str, str]:
    """Of a form's arguments, the fields whose text is not what they were shown with."""
    fields = [name.removeprefix("was:") for name in names if name.startswith("was:")]
    return {name: sent(f"is:{name}") for name in fields if mark_of(sent(f"is:{name}")) != sent(f"was:{name}")}


def label_of(name: str) -> str:
    role, _, key = name.partition(".")
    if role not in _WORDING:
        return name.removeprefix(OTHER_COLUMN).replace("_", " ").capitalize()
    return _WORDING[role][1] + (f": {key}" if key else "")


def shown_fields(
    fields: Mapping[str, FormField], changes: Mapping[str, str], sent: Callable[[str], str]
) -> dict[str, list[ShownField]]:
    """By group. What was typed stands in place of the file's text."""
    groups: dict[str, list[ShownField]] = {group: [] for group in (ASKED, EXPECTED, NEVER, ABOUT, FOLDED)}
    places = {role: place for place, role in enumerate(_WORDING)}
    for name in sorted(fields, key=lambda name: places.get(name.partition(".")[0], len(places))):
        field, role = fields[name], name.partition(".")[0]
        group, _, hint, lines = _WORDING.get(role, (FOLDED, "", "", 1))
        text, was = changes.get(name, field.text), mark_of(field.text)
        lines = lines and min(max(lines, text.count("\n") + 1 + ("\r" in text)), 16)
        meanwhile = field.text if name in changes and sent(f"was:{name}") != was else None
        about = label_of(name), hint, lines, role in _WIDE
        groups[group].append(ShownField(name, *about, text, was, list(field.choices), meanwhile))
    return groups
