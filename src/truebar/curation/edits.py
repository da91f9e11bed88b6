"""How a set differs from the version that was last reviewed."""

from collections import Counter
from collections.abc import Iterator, Mapping
from typing import Any, Literal

from truebar import redaction
from truebar.suite.schema import CaseSet
from truebar.suite.vocabulary import function_of
from truebar.types import Case, Stored, Verbatim
from truebar.values import as_data, as_text, digest

NOT_SHOWN = "(held out)"


class Edit(Stored):
    """`before` and `after` hold only the keys that differ, or the whole of what came or went.

    They mix the suite's keys with users' values, so their secrets are hidden while their types are still known.
    """

    part: Verbatim[str]
    name: str
    kind: Literal["added", "changed", "removed"]
    before: Verbatim[Any] = None
    after: Verbatim[Any] = None

    def __str__(self) -> str:
        verb = "retired" if self.kind == "removed" and self.part.endswith("case") else self.kind
        return " ".join(filter(None, (self.part, self.name, verb)))


def pending_edits(old: CaseSet, new: CaseSet, held_out: Mapping[str, str]) -> list[Edit]:
    """What needs review. A new regression case needs none, nor does a fixture or check that comes with it.

    `held_out` has the name that reports give to each held-out case.
    """
    edits = [
        *_between("case", old.cases, new.cases),
        *(edit for edit in _between("regression case", old.regressions, new.regressions) if edit.kind != "added"),
        *_between("criterion", {one.id: one for one in old.rubric}, {one.id: one for one in new.rubric}),
    ]
    # Whatever starts or stops using a fixture or a check is itself an edit, so only changes of content count.
    for part, before, after in (("fixture", old.fixtures, new.fixtures), ("check", old.checks, new.checks)):
        edits += [Edit(part, name, "changed") for name in before if after.get(name, before[name]) != before[name]]
    for part in ("stand_ins", "setup", "recordings"):
        if getattr(old, part) != getattr(new, part):
            edits.append(Edit(part.replace("_", "-"), "", "changed"))
    for key in ("rules", "gate", "trials", "read_only", "live", "recorded", "silenced", "now", "unwatch"):
        was, now = getattr(old, key), getattr(new, key)
        if digest(was) != digest(now):
            edits.append(Edit("setting", key, "changed", {key: _shown(was)}, {key: _shown(now)}))
    return [_without_content(edit, held_out) if edit.part.endswith("case") else edit for edit in edits]


def _without_content(edit: Edit, held_out: Mapping[str, str]) -> Edit:
    """Of a held-out case, only the keys that changed are shown, and its tags."""
    sides = edit.before or {}, edit.after or {}
    if edit.name not in held_out and not any(side.get("holdout") for side in sides):
        return edit
    before, after = ({key: side[key] if key in ("tags", "holdout") else NOT_SHOWN for key in side} for side in sides)
    return Edit(edit.part, held_out.get(edit.name, edit.name), edit.kind, before or None, after or None)


def _between(part: str, old: Mapping[str, Any], new: Mapping[str, Any]) -> Iterator[Edit]:
    for name in {**old, **new}:
        if name not in new:
            yield Edit(part, name, "removed", before=_shown(old[name]))
        elif name not in old:
            yield Edit(part, name, "added", after=_shown(new[name]))
        elif digest(old[name]) != digest(new[name]):
            before, after = _shown(old[name]), _shown(new[name])
            same = {key for key in before if key in after and digest(before[key]) == digest(after[key])}
            yield Edit(part, name, "changed", _without(same, before), _without(same, after))


def _shown(record: Any) -> Any:
    return as_data(redaction.hidden(record))


def _without(keys: set[str], mapping: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in mapping.items() if key not in keys}


def replacements_owed(edits: list[Edit]) -> dict[str, int]:
    """By class, how many more graded cases were retired than added. The class is the tag `class`, or else `kind`."""
    owed: Counter[str] = Counter()
    for edit in edits:
        if edit.part == "case" and edit.kind != "changed":
            tags = (edit.before or edit.after).get("tags", {})
            name = next((f"{key}={as_text(tags[key])}" for key in ("class", "kind") if key in tags), "the same class")
            owed[name] += 1 if edit.kind == "removed" else -1
    return dict(+owed)


def cases_asked_otherwise(old: list[Case], today: Mapping[str, Case], edits: list[Edit]) -> set[str]:
    """The old cases that are gone, or whose stimulus, expectations, criteria or checks have changed."""

    def asked(case: Case) -> str:
        bars = [case.expect, case.never, case.never_fail, case.criteria, case.min_pass_rate, case.trials]
        return digest([case.stimulus, bars])

    def graded_by(case: Case) -> set[str]:
        check_files = {function_of(check).rpartition(":")[0] for expect in case.expect for check in expect.checks}
        return {*case.criteria, *check_files}

    rewritten = {edit.name for edit in edits if edit.part in ("criterion", "check")}
    return {
        case.id
        for case in old
        if case.id not in today or asked(case) != asked(today[case.id]) or rewritten & graded_by(case)
    }
