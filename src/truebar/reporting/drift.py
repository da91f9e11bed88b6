"""Drift in words, shared by every format."""

from heapq import nlargest

from truebar.types import Drift, DriftChange
from truebar.wording import clip, count, percent

CAUTION = "This changes no verdict, and looking after every run raises its false alarms."


def headline(drift: Drift) -> str:
    runs = f"the last {len(drift.runs)} full runs" + (f" on {clip(drift.branch, 30)}" if drift.branch else "")
    if not drift.sliding:
        return f"No downward trend shows over {runs}."
    rates = f"{percent(drift.before)} in the first third, and {percent(drift.after)} in the last"
    return f"The pass rate is sliding over {runs}: {rates}."


def slid_most(drift: Drift, most: int) -> str:
    return ", ".join(f"{clip(c.case, 40)} {percent(c.before, 0)} → {percent(c.after, 0)}" for c in drift.cases[:most])


def changes(drift: Drift, most: int) -> str:
    """Of many, those that best part the good runs from the bad."""

    def fall(change: DriftChange) -> float:
        before = drift.runs.index(change.run)
        return (change.before - change.after) * float((before * (len(drift.runs) - before)) ** 0.5)

    # A provider's change is in no commit, so nothing else would tell of it.
    chosen = nlargest(most, drift.changes, key=lambda change: (change.kind == "model", fall(change)))
    told = [f"the {one.kind} at run {one.run} ({clip(one.what, 70)})" for one in drift.changes if one in chosen]
    if others := len(drift.changes) - len(told):
        told.append(f"and {count(others, 'other change')}")
    return "; ".join(told) or "neither the agent nor the model that replied, as far as Truebar can see"


def lines(drift: Drift, changed: int = 3, cases: int = 5) -> list[str]:
    if not drift.sliding:
        return [
            headline(drift),
            *_of_the_set(drift),
            *([f"Changed: {changes(drift, changed)}."] if drift.changes else []),
        ]
    slid = [f"Slid most: {slid_most(drift, cases)}."] if drift.cases else []
    return [headline(drift), CAUTION, f"Changed: {changes(drift, changed)}.", *slid, *_of_the_set(drift)]


def _of_the_set(drift: Drift) -> list[str]:
    edits = [f"{count(n, 'case')} {what}" for n, what in ((drift.added, "added"), (drift.retired, "retired")) if n]
    told = f"The set changed within these runs ({', '.join(edits)}), so each remaining case is held against itself."
    return [told] if edits else []


def ended(slide: Drift) -> str:
    """An edit of the set has taken this slide out of the test."""
    rates = f"from {percent(slide.before)} to {percent(slide.after)} over {len(slide.runs)} full runs"
    slid = f" Slid most: {slid_most(slide, 3)}." if slide.cases else ""
    return (
        f"The pass rate was sliding up to run {slide.runs[-1]}, {rates}. Then the set changed, and those results no "
        f"longer compare. That is no sign of a fix.{slid}"
    )


def note(drift: Drift) -> str:
    """Short enough for one cell of the Markdown report."""
    return " ".join(lines(drift, changed=2, cases=3))
