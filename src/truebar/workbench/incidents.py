"""Turning a failed trial into a case that stays for good."""

from urllib.parse import urlencode

from tornado.web import HTTPError

from truebar.errors import TruebarError
from truebar.reporting.plain_words import expectations
from truebar.reporting.steps import readable
from truebar.workbench.base import ScreenHandler, SeeOther
from truebar.workbench.cases import STYLE
from truebar.workflows.ledger import open_ledger


class IncidentPage(ScreenHandler):
    section = "runs"

    def show(self, *parts: str) -> str:
        return self._form(parts[0])

    def save(self, *parts: str) -> SeeOther | str:
        self._form(parts[0])  # the command also takes the name of a file, and this must be a case of the run
        try:
            if not self.field("why"):
                raise TruebarError("Say what went wrong. It is what keeps the case from being deleted later.")
            options = {"run": parts[0], "trial": self.field("trial"), "why": self.field("why"), "id": self.field("id")}
            added = self.workbench.command("incident", self.field("case"), **options)
        except TruebarError as error:
            self.set_status(400)
            return self._form(parts[0], f"Nothing was saved. {error}")
        name = added["case"]["id"]
        done = f"Saved as the past incident {name}. From now on, one failure of it blocks a release."
        if not (added["catches_the_incident"] or added["is_judged"]):
            done += " As it stands it would not catch this trial, so open it and say what should happen."
        return SeeOther(f"set?{urlencode({'for': name})}", done)

    def _form(self, name: str, problem: str = "") -> str:
        number = self.field("trial")
        with open_ledger(self.workbench.suite) as ledger:
            run = ledger.find(name)
            case = next((one for one in ledger.store.plan(run).cases if one.id == self.field("case")), None)
            if case is None or case.holdout or not number.isdecimal() or len(number) > 9:
                raise HTTPError(404)
            grades = [trial.grade for trial in ledger.store.trials(run, numbers={case.id: int(number)})]
        failed = [grade for grade in grades if grade.never or grade.status == "failed"]
        return self.page(
            "incident.html",
            STYLE,
            problem=problem,
            case=case,
            given=readable(case.input),
            expected=expectations(case),
            failures=list(dict.fromkeys(one.message for grade in failed for one in grade.never + grade.failures)),
            trial=f"runs/{run.id}#{urlencode({'case': case.id, 'trial': number})}",
        )


ROUTES: dict[str, type[ScreenHandler]] = {r"runs/([\w-]+)/incident": IncidentPage}
