"""Labelling: choosing a sample, grading its outputs, and finishing."""

from collections import Counter
from typing import Any

import msgspec

from truebar.errors import TruebarError
from truebar.labelling.session import LabelSession, Rating
from truebar.reporting.steps import evidence_steps
from truebar.suite.reading import read_suite
from truebar.values import NOT_JSON
from truebar.workbench.base import ScreenHandler, SeeOther
from truebar.workbench.sittings import address_of
from truebar.workflows.judge_standing import held_out_ids, open_splits
from truebar.workflows.samples import Samples

STYLE = ("labelling.css",)
_LARGEST_SAMPLE = 500
_NAME_NEEDED = "Give your name, so that your labels are kept apart from other people's."


class SampleChoice(ScreenHandler):
    section = "label"

    def show(self, *parts: str) -> str:
        return self._choice()

    def _choice(self, problem: str = "") -> str:
        suite = read_suite(self.workbench.suite)
        if suite.config.judge is None:
            return self.page("no_judge.html", STYLE)
        values = {"samples": Samples(suite).stored()[::-1], "splits": len(open_splits(suite)), "most": _LARGEST_SAMPLE}
        return self.page("label_start.html", STYLE, problem=problem, **values)

    def save(self, *parts: str) -> SeeOther | str:
        rater, name, size = self.field("by"), self.field("sample"), self.field("size")
        try:
            if not rater:
                raise TruebarError(_NAME_NEEDED)
            samples = Samples(read_suite(self.workbench.suite))
            if name != "new":
                sample = samples.named(name)
            elif size.isdecimal() and 1 <= float(size) <= _LARGEST_SAMPLE:
                sample = samples.for_rater(rater, None, int(size), name)
            else:
                raise TruebarError(f"A sample has from 1 to {_LARGEST_SAMPLE} outputs.")
        except TruebarError as error:
            self.set_status(400)
            return self._choice(str(error))
        return SeeOther(address_of(samples.session(sample, rater)))


class _OfASample(ScreenHandler):
    section = "label"

    def session(self, sample: str, rubric: str = "") -> LabelSession:
        if not self.field("by"):
            raise TruebarError(_NAME_NEEDED)
        samples = Samples(read_suite(self.workbench.suite))
        return samples.session(samples.named(sample), self.field("by"), rubric)


class Grading(_OfASample):
    def show(self, *parts: str) -> str:
        session = self.workbench.sittings.begin(self.session(parts[0]))
        self.workbench.name = session.rater
        held_out = held_out_ids(read_suite(self.workbench.suite))
        # Neither the case's id nor how the output was drawn is sent: both could give a verdict away.
        outputs = [
            {
                "steps": [] if item.case in held_out else evidence_steps(item.judge_input),
                "questions": list(item.questions.items()),
                "ratings": list(ratings.values()),
            }
            for item, ratings in zip(session.spot_check.items, session.ratings(), strict=True)
        ]
        data = {"outputs": outputs, "rubric": session.rubric, "summary": self.root + address_of(session, "/done")}
        scripts = ("steps.css", "steps.js", "outbox.js", "labelling.js")
        return self.page("label.html", (*scripts, *STYLE), data=data, session=session)

    def save(self, *parts: str) -> dict[str, Any]:
        """The answer leaves only when the labels are on disk. `rubric` is the wording that the page showed."""
        try:
            ratings = msgspec.json.decode(self.field("ratings"), type=list[Rating])
        except NOT_JSON as error:
            raise TruebarError(f"The labels could not be read: {error}.") from None
        rubric = self.field("rubric")
        session = self.workbench.sittings.begun(parts[0], self.field("by"), rubric) or self.session(parts[0], rubric)
        self.workbench.sittings.resume(session)
        session.add(ratings)
        return {"saved": len(ratings)}


class Finishing(_OfASample):
    def show(self, *parts: str) -> str:
        session = self.session(parts[0])
        result = session.result()
        own = {split.id for split in result.splits}
        ratings = [rating for of_output in session.ratings() for rating in of_output.values()]
        return self.page(
            "label_done.html",
            STYLE,
            result=result,
            verdicts=Counter(map(_verdict_of, ratings)),
            splits=[split for split in open_splits(read_suite(self.workbench.suite)) if split.id in own],
            back=address_of(session),
            here=address_of(session, "/done"),
            closes=self.workbench.ends_with_labelling,
        )

    def save(self, *parts: str) -> SeeOther | str:
        self.workbench.sittings.end(self.field("by"))
        if not self.workbench.ends_with_labelling:
            return SeeOther("label", "Thank you. Your labels are saved in record/, which is to be committed.")
        page = self.page("label_closed.html", STYLE, sections={})
        self.workbench.finished.set()
        return page


def _verdict_of(rating: Rating) -> str:
    if rating.withdrawn:
        return "skipped"
    return "never-ship" if rating.never_ship else "pass" if rating.passed else "fail"


ROUTES: dict[str, type[ScreenHandler]] = {
    "label": SampleChoice,
    r"label/([\w-]+)": Grading,
    r"label/([\w-]+)/done": Finishing,
}
