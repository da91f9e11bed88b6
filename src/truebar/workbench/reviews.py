"""What needs a second person: edits of a frozen set, and a worse baseline."""

from typing import Any

from truebar.curation.edits import Edit
from truebar.curation.lock import Lock
from truebar.errors import TruebarError
from truebar.reporting.edit_words import diff_lines, edit_rows, part_in_words
from truebar.reporting.results.runs import RunSummary
from truebar.reporting.steps import readable
from truebar.store.record import RecordFolder
from truebar.suite.catalogue import Catalogue
from truebar.workbench.base import ScreenHandler, SeeOther
from truebar.workbench.cases import STYLE
from truebar.workflows.amend import amend, history
from truebar.workflows.promotion_preview import PromotionPreview, preview_promotion
from truebar.workflows.refuse import can_put_back, put_back, refusal_of, refusals, refuse_baseline, refuse_edits

_IN_RECORD = "It is saved in record/, which is to be committed."
_WORDS = {"rows_of": edit_rows, "lines_of": diff_lines, "part_of": part_in_words}


class _Reviewing(ScreenHandler):
    section = "reviews"

    def review(self) -> dict[str, str]:
        review = {name: self.field(name) for name in ("by", "reviewer", "reason")}
        if not all(review.values()):
            raise TruebarError("To accept, give both names and say why.")
        return review


class Amendments(_Reviewing):
    def show(self, *parts: str) -> str:
        return self._page()

    def save(self, *parts: str) -> SeeOther | str:
        try:
            return SeeOther("reviews", self._decide())
        except TruebarError as error:
            self.set_status(400)
            return self._page(f"Nothing was saved. {error}")

    def _decide(self) -> str:
        suite, decision, shown = self.workbench.suite, self.field("decision"), self.field("shown")
        if decision == "freeze":
            return f"The set is frozen as version {self.workbench.command('freeze')['version']}. {_IN_RECORD}"
        if decision == "accept" and shown:
            accepted = self.workbench.command("amend", shown=shown, **self.review())
            trouble = accepted["why_not_regraded"]
            regrading = f" Earlier runs were not graded again: {trouble}" if trouble else ""
            return f"Accepted as version {accepted['version']}. {_IN_RECORD}{regrading}"
        if decision == "refuse":
            refuse_edits(suite, shown, self.field("reviewer"), self.field("reason"))
            return f"Refused. {_IN_RECORD} The changes are still in the files, until they are put back."
        put_back(suite, self.field("put_back"), shown)
        return f"{self.field('put_back')} is as it was. The refused change stays on record, below."

    def _page(self, problem: str = "") -> str:
        suite = self.workbench.suite
        is_frozen, refused = bool(Lock(RecordFolder(suite.parent)).heads), refusals(suite)
        values: dict[str, Any] = {"pending": None, "trouble": "", "versions": [], "inputs": {}}
        try:
            if is_frozen:
                values["versions"] = history(suite).versions[::-1]
                values["pending"] = pending = amend(suite)
                values["inputs"] = self._inputs(pending.edits)
        except TruebarError as error:
            values["trouble"] = str(error)
        values |= {"is_frozen": is_frozen, "refusals": refused, "refusal_of": refusal_of, "can_put_back": can_put_back}
        return self.page("reviews.html", STYLE, problem=problem, **values, **_WORDS)

    def _inputs(self, edits: list[Edit]) -> dict[str, str]:
        """An edit has only what differs, and a reviewer needs to know what the case is about."""
        names = {edit.name for edit in edits if edit.kind == "changed" and "input" not in (edit.after or {})}
        entries = Catalogue(self.workbench.suite).entries if names else []
        return {one.id: readable(one.data.get("input", "")) for one in entries if one.id in names}


class BaselinePage(_Reviewing):
    def show(self, *parts: str) -> str:
        return self._page(preview_promotion(self.workbench.suite, self.field("run")))

    def save(self, *parts: str) -> SeeOther | str:
        preview = preview_promotion(self.workbench.suite, self.field("run"))
        run, decision = preview.evaluation.run.id, self.field("decision")
        try:
            if self.field("shown") != preview.fingerprint:
                raise TruebarError("The baseline has changed since this page was shown. Look at it again.")
            if decision == "refuse":
                refuse_baseline(self.workbench.suite, run, self.field("reviewer"), self.field("reason"))
                return SeeOther("reviews", f"Refused, so the baseline stays as it is. {_IN_RECORD}")
            self.workbench.command("baseline", run, **(self.review() if decision == "accept" else {}))
        except TruebarError as error:
            self.set_status(400)
            # Graded by today's set, a run can be worse than the stored grades show.
            why, is_for_review, _ = str(error).partition(" To promote run ")
            return self._page(preview, f"Nothing was saved. {why}", bool(is_for_review) or decision != "promote")
        return SeeOther("reviews", f"Run {run} is now the baseline. {_IN_RECORD}")

    def _page(self, preview: PromotionPreview, problem: str = "", needs_review: bool = False) -> str:
        run = preview.evaluation.run
        return self.page(
            "baseline.html",
            STYLE,
            problem=problem,
            preview=preview,
            run=RunSummary.of(run),
            needs_review=needs_review or bool(preview.worse),
            refusals=[one for one in refusals(self.workbench.suite) if one.run == run.id],
        )


ROUTES: dict[str, type[ScreenHandler]] = {"reviews": Amendments, "reviews/baseline": BaselinePage}
