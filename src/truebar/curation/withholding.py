"""What somebody said in production stays in the case's own file, so that taking a detail out there is enough.

`record/` is only ever added to. So it gets a seal in place of those words, which is enough to notice an edit.
"""

import re
from collections.abc import Iterable
from typing import Any, TypeVar

from msgspec import UNSET
from msgspec.structs import replace

from truebar.curation.edits import Edit
from truebar.curation.personal import details_in, fits, outline
from truebar.redaction import each_text
from truebar.suite.keys import is_from_production
from truebar.suite.schema import CaseSet, WrittenCase
from truebar.types import Case, Reason, ReasonCode
from truebar.values import as_text, digest
from truebar.wording import clip, some

T = TypeVar("T")

WITHHELD = "(kept out of the record)"
_TOO_SHORT = 12
_NAMES = ("id", "source", "added", "fixture")
_SAID = ("input", "turns")
_NOT_KEPT = {"input": WITHHELD, "turns": [WITHHELD]}
_QUOTING = (ReasonCode.NEVER_SHIP, ReasonCode.REGRESSION_CASE, ReasonCode.ERRORS)
_OTHER_FIELDS = [name for name in WrittenCase.__struct_fields__ if name not in (*_NAMES, *_SAID)]


def texts_of(case: WrittenCase | Case) -> str:
    """All in it that may have come from a person. Its names have dates, which look like numbers of theirs."""
    texts: list[str] = []

    def keep(text: str) -> str:
        texts.append(text)
        return text

    for name in ("input", "turns", "context", "expect", "never", "why"):
        each_text(getattr(case, name), keep)
    return "\n".join(texts)


def withheld(case_set: CaseSet) -> CaseSet:
    """The set as the record keeps it.

    Not every detail is noticed, so an incident's words are always sealed. A graded case's are needed to run an earlier
    version, so they are sealed only while they seem to have one.
    """

    def kept(cases: dict[str, WrittenCase], *, always: bool) -> dict[str, WrittenCase]:
        return {
            name: _sealed(case) if is_from_production(case.source) and (always or details_in(texts_of(case))) else case
            for name, case in cases.items()
        }

    return replace(
        case_set, cases=kept(case_set.cases, always=False), regressions=kept(case_set.regressions, always=True)
    )


def restored(case_set: CaseSet, today: CaseSet) -> CaseSet:
    """A set from the record, with today's words wherever they are those that were sealed, or those less details."""

    def opened(cases: dict[str, WrittenCase], todays: dict[str, WrittenCase]) -> dict[str, WrittenCase]:
        return {
            name: _opened(case, todays[name]) if is_sealed(case) and name in todays else case
            for name, case in cases.items()
        }

    return replace(
        case_set, cases=opened(case_set.cases, today.cases), regressions=opened(case_set.regressions, today.regressions)
    )


def is_sealed(case: WrittenCase) -> bool:
    return isinstance(case.input, str) and case.input.startswith(WITHHELD)


def _said(case: WrittenCase) -> list[Any]:
    return [None if case.input is UNSET else case.input, *case.turns]


def _seal(said: Any) -> str:
    return f"{WITHHELD} {outline(said) or digest(said)}"


def _is_behind(seal: str, said: Any) -> bool:
    fingerprint = seal.removeprefix(f"{WITHHELD} ")
    return fits(said, fingerprint) if "/" in fingerprint else fingerprint == digest(said)


def _without_details(value: T) -> T:
    """Outside what was said, a detail may be what a rule turns on, so any change of one is an edit."""
    changed: T = each_text(value, lambda text: f"{WITHHELD} {digest(text)}" if details_in(text) else text)
    return changed


def _sealed(case: WrittenCase) -> WrittenCase:
    others = {name: _without_details(getattr(case, name)) for name in _OTHER_FIELDS}
    others["why"] = _seal(case.why) if details_in(case.why) else case.why
    return replace(case, input=_seal(_said(case)), turns=(), **others)


def _opened(case: WrittenCase, today: WrittenCase) -> WrittenCase:
    same = [name for name in _OTHER_FIELDS if _without_details(getattr(today, name)) == getattr(case, name)]
    if case.why.startswith(WITHHELD) and _is_behind(case.why, today.why):
        same.append("why")
    if _is_behind(case.input, _said(today)):
        same += _SAID
    return replace(case, **{name: getattr(today, name) for name in same})


def withheld_edits(edits: list[Edit], kept: Iterable[CaseSet]) -> list[Edit]:
    """The edits as the record keeps them. `kept` are the sets before and after, each `withheld`."""
    sealed = {name for one in kept for name, case in (one.cases | one.regressions).items() if is_sealed(case)}

    def side(shown: dict[str, Any] | None) -> dict[str, Any] | None:
        return shown and {
            key: value if key in _NAMES else _NOT_KEPT.get(key) or _without_details(value)
            for key, value in shown.items()
        }

    return [
        replace(edit, before=side(edit.before), after=side(edit.after))
        if edit.part.endswith("case") and edit.name in sealed
        else edit
        for edit in edits
    ]


def without_causes(reasons: Iterable[Reason], cases: Iterable[Case]) -> tuple[Reason, ...]:
    """What was seen of a case from production may quote it."""
    own = {case.id for case in cases if is_from_production(case.source)}
    return tuple(
        replace(one, seen=f"In {some(one.cases)} {WITHHELD}.", brief="", lines="")
        if one.code in _QUOTING and own.intersection(one.cases)
        else one
        for one in reasons
    )


def without_quotes(record: T, cases: Iterable[Case]) -> T:
    """What is told of a run, less its quotes of the cases from production and of how they failed."""
    if not (cases := [case for case in cases if is_from_production(case.source)]):
        return record
    details = sorted({one for case in cases for one in details_in(texts_of(case))}, key=len, reverse=True)
    # A shorter one has no room for a detail, and may be one of Truebar's own words too.
    inputs = [said for case in cases if len(said := as_text(case.input)) > _TOO_SHORT]
    ids = "|".join(re.escape(case.id) for case in cases)
    how_it_failed = re.compile(rf"(?<![\w-])((?:{ids}), in trial \d+ of run \S+: ).*", re.S)

    def hide(text: str) -> str:
        if text in inputs or (text.endswith("…") and any(text == clip(said, len(text)) for said in inputs)):
            return WITHHELD
        text = how_it_failed.sub(rf"\1{WITHHELD}", text)
        for detail in details:
            text = text.replace(detail, WITHHELD)
        return text

    changed: T = each_text(record, hide)
    return changed
