"""Scans of production, and the transcripts that they kept."""

from typing import cast

from truebar.curation.personal import personal_details
from truebar.errors import TruebarError
from truebar.reporting.reader import CaseView
from truebar.reporting.results.curation import personal_warning
from truebar.reporting.results.scans import gap_title, production_rate, scan_standing
from truebar.store.runs import now
from truebar.store.scans import ScanStore
from truebar.types import HitLabel, HitVerdict
from truebar.workbench.base import ScreenHandler, SeeOther
from truebar.workflows.hits import draft

_MOST_SCANS = 30
VERDICTS = {"pass": "It is fine", "fail": "It is wrong", "never-ship": "It must never happen"}


class _Production(ScreenHandler):
    section = "production"

    @property
    def store(self) -> ScanStore:
        return ScanStore(self.workbench.suite.parent)


class ScanScreen(_Production):
    def show(self, *parts: str) -> str:
        names = self.store.names()[:_MOST_SCANS]
        scan = self.store.get(parts[0] if parts else "latest") if names else None
        return self.page(
            "scan.html",
            ("production.css",),
            scan=scan,
            others=[name for name in names if scan and name != scan.id],
            standing=scan and scan_standing(scan),
            rate=scan and production_rate(scan),
            gap_title=gap_title,
            labelled={label.hit: label.verdict for label in self.store.labels(scan)} if scan else {},
        )


class HitScreen(_Production):
    def show(self, *parts: str) -> str:
        return self._hit_page("/".join(parts))

    def _hit_page(self, name: str, problem: str = "") -> str:
        scan, hit = self.store.hit(name)
        view = CaseView.of(hit.case, [hit.trial])
        steps = view.trials[str(hit.number)][0].steps
        alike = next((group.hits for group in scan.causes if hit.number in group.hits), [])
        return self.page(
            "hit.html",
            ("steps.css", "production.css", "steps.js", "hit.js"),
            scan=scan,
            hit=hit,
            steps=steps,
            personal=personal_details("\n".join(step.text for step in steps if step.kind == "user")),
            labels=[label for label in self.store.labels(scan) if label.hit == hit.number],
            following=next(iter(alike[alike.index(hit.number) + 1 :]), None) if alike else None,
            verdicts=VERDICTS,
            problem=problem,
        )

    def save(self, *parts: str) -> SeeOther | str:
        name = "/".join(parts)
        try:
            return SeeOther(f"production/{name}", self._act(name, self.field("action"), self.field("why")))
        except TruebarError as error:
            self.set_status(400)
            return self._hit_page(name, f"Nothing was saved. {error}")

    def _act(self, name: str, action: str, why: str) -> str:
        if action == "incident":
            added = self.workbench.command("incident", name, why=why)
            warning = (
                "" if added["catches_the_incident"] else " No rule fails this transcript yet, so add what it expects."
            )
            done = f"It is now the regression case {added['case']['id']}.{warning}"
            return " ".join([done, *personal_warning(added["personal_details"], added["file"])])
        if action == "draft":
            made = draft(name, why=why, suite=self.workbench.suite)
            done = f"It is now the draft {made.case}, under The set."
            return " ".join([done, *personal_warning(made.personal_details, made.file)])
        if action not in VERDICTS or not self.field("by"):
            raise TruebarError("Give your name, and choose a label.")
        scan, hit = self.store.hit(name)
        verdict = cast("HitVerdict", action)
        self.store.add_label(scan, HitLabel(hit.number, verdict, self.field("by"), why, now()))
        return "Your label is saved."


ROUTES: dict[str, type[ScreenHandler]] = {
    "production": ScanScreen,
    r"production/([\w-]+)": ScanScreen,
    r"production/([\w-]+)/(\d+)": HitScreen,
}
