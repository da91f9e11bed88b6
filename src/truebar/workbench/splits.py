"""Splits between raters: reading each with its evidence, and settling it. The judge's verdict is never shown."""

from typing import Any

from truebar.errors import TruebarError
from truebar.reporting.steps import evidence_steps
from truebar.suite.reading import read_suite
from truebar.workbench.base import ScreenHandler, SeeOther
from truebar.workbench.labelling import STYLE
from truebar.workbench.sittings import address_of
from truebar.workflows.judge_standing import OpenSplit, open_splits
from truebar.workflows.settle import VERDICTS, settle


class BesideLabelling(ScreenHandler):
    """A screen that a rater may come to from a sample, and that shows what others said."""

    def sitting(self) -> dict[str, Any] | None:
        session = self.workbench.sittings.current
        return {"rater": session.rater, "summary": address_of(session, "/done")} if session else None


class _OfSplits(BesideLabelling):
    section = "label"

    def splits(self) -> tuple[list[OpenSplit], int]:
        """Those that may be shown, and how many are kept from the rater who is at work."""
        every, blind = open_splits(read_suite(self.workbench.suite)), self.workbench.sittings.blind_cases()
        shown = [split for split in every if split.case not in blind]
        return shown, len(every) - len(shown)

    def listing(self, problem: str = "") -> str:
        splits, withheld = self.splits()
        return self.page(
            "splits.html", STYLE, splits=splits, withheld=withheld, sitting=self.sitting(), problem=problem
        )


class SplitList(_OfSplits):
    def show(self, *parts: str) -> str:
        return self.listing()


class Settling(_OfSplits):
    def show(self, *parts: str) -> str:
        return self._split_page(parts[0])

    def _split_page(self, name: str, problem: str = "") -> str:
        split = next((split for split in self.splits()[0] if split.id == name), None)
        if split is None:
            return self.listing(problem or "That split is not open. Somebody may have settled it.")
        steps = evidence_steps(split.evidence) if split.evidence else []
        parts = ("steps.css", "steps.js", "split.js", *STYLE)
        return self.page("split.html", parts, split=split, steps=steps, problem=problem)

    def save(self, *parts: str) -> SeeOther | str:
        verdict, by, note = self.field("verdict"), self.field("by"), self.field("note")
        try:
            if verdict not in VERDICTS or not by:
                raise TruebarError("Choose the verdict that stands, and give your name.")
            settle(parts[0], verdict, by=by, note=note, suite=self.workbench.suite)
        except TruebarError as error:
            self.set_status(400)
            return self._split_page(parts[0], f"Nothing was settled. {error}")
        return SeeOther("splits", f"Settled as {verdict} by {by}. It is saved in record/, which is to be committed.")


ROUTES: dict[str, type[ScreenHandler]] = {"splits": SplitList, r"splits/(\w+)": Settling}
