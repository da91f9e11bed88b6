"""The list of runs, and reading one."""

from contextlib import suppress
from typing import Any

from tornado.web import HTTPError

from truebar.errors import TruebarError
from truebar.gate.evaluation import Evaluation
from truebar.gate.tally import MISSING
from truebar.reporting import charts, drift
from truebar.reporting.reader import BASELINE, CaseView, worst_first
from truebar.reporting.results.runs import RunSummary
from truebar.reporting.run_page import READER, run_values
from truebar.reporting.steps import readable
from truebar.store.record import SIGN_OFFS
from truebar.types import Case, Run, SignOff
from truebar.workbench.base import ScreenHandler, SeeOther, Workbench
from truebar.workflows.drift import latest_drift
from truebar.workflows.evidence import baseline_trials
from truebar.workflows.ledger import Ledger, open_ledger
from truebar.workflows.pages import evidence_today
from truebar.workflows.stored_runs import evaluation_today, stored_tally

_RUNS_A_PAGE = 50


def read_ahead(workbench: Workbench) -> None:
    """The latest run and its baseline are what most people open first."""
    workbench.enter()
    with suppress(TruebarError, OSError), open_ledger(workbench.suite) as ledger:
        for run in ledger.runs()[-1:]:
            evidence_today(ledger, evaluation_today(ledger, ledger.find(run.id), workbench.suite))


class Home(ScreenHandler):
    def show(self, *parts: str) -> SeeOther:
        return SeeOther("runs")


class RunListScreen(ScreenHandler):
    section = "runs"

    def show(self, *parts: str) -> str:
        start = int(self.field("from")) if self.field("from").isdecimal() else 0
        with open_ledger(self.workbench.suite) as ledger:
            every = ledger.runs()
            shown = every[::-1][start : start + _RUNS_A_PAGE]
            going = {run.id: found for run in shown if not run.outcome and (found := _progress(ledger, run))}
            signed = {one.run: one for one in ledger.record.entries(SIGN_OFFS, SignOff)}
            notes = [hold.seen for hold in ledger.holds]
            trend, ended = latest_drift(ledger, every)
        return self.page(
            "runs.html",
            runs=list(map(RunSummary.of, shown)),
            going=going,
            signed=signed,
            notes=[*notes, *([drift.ended(ended)] if ended else [])],
            trend=charts.trend_chart(every, trend),
            drift=drift.lines(trend) if trend else [],
            is_sliding=bool(trend and trend.sliding),
            newer=max(start - _RUNS_A_PAGE, 0) if start else None,
            older=start + _RUNS_A_PAGE if start + _RUNS_A_PAGE < len(every) else None,
        )


def _progress(ledger: Ledger, run: Run) -> tuple[int, int] | None:
    """The trials made and planned, if a process is making them now."""
    if not (ledger.store.get(run.id) and ledger.store.is_being_worked_on(run)):
        return None
    tally = stored_tally(ledger.store, run)
    return tally.planned - tally.marks[MISSING], tally.planned


class RunPage(ScreenHandler):
    section = "runs"

    def show(self, *parts: str) -> str:
        return self.run_page(parts[0])

    def run_page(self, name: str, problem: str = "") -> str:
        with open_ledger(self.workbench.suite) as ledger:
            evaluation = evaluation_today(ledger, ledger.find(name), self.workbench.suite)
            evidence = evidence_today(ledger, evaluation)
            going = None if evaluation.run.outcome else _progress(ledger, evaluation.run)
        self.workbench.kept["run"] = evaluation, evidence.baseline_run
        values = run_values(evidence, worst_first(evaluation), [])
        values["data"] |= {"address": f"{self.root}runs/{evaluation.run.id}/"}
        return self.page("run_screen.html", READER, going=going, problem=problem, **values)


class _RunData(ScreenHandler):
    """What the reader asks for as someone reads."""

    def opened(self, ledger: Ledger, name: str) -> tuple[Evaluation, Run | None]:
        kept: tuple[Evaluation, Run | None] | None = self.workbench.kept.get("run")
        if kept is None or kept[0].run.id != name:
            evaluation = evaluation_today(ledger, ledger.find(name), self.workbench.suite)
            kept = self.workbench.kept["run"] = evaluation, evidence_today(ledger, evaluation).baseline_run
        return kept


class CaseData(_RunData):
    def show(self, *parts: str) -> CaseView:
        with open_ledger(self.workbench.suite) as ledger:
            evaluation, baseline = self.opened(ledger, parts[0])
            one = evaluation.tally.cases.get(self.request.arguments.get("id", [b""])[0].decode(errors="replace"))
            if one is None or one.case.holdout:
                raise HTTPError(404)
            case, view = one.case, CaseView.of(one.case)
            for number in {int(text) for text in self.get_arguments("trial") if text.isdecimal()}:
                for trial in ledger.store.trials(evaluation.run, numbers={case.id: number}):
                    view.add(case, trial)
            for trial in (
                baseline_trials(ledger, baseline, {case.id}) if BASELINE in self.get_arguments("trial") else ()
            ):
                view.add(case, trial, BASELINE)
            return view


class Search(_RunData):
    def show(self, *parts: str) -> Any:
        wanted, found = self.field("for").lower(), set[str]()
        with open_ledger(self.workbench.suite) as ledger:
            evaluation = self.opened(ledger, parts[0])[0]
            cases: dict[str, Case] = {case.id: case for case in evaluation.plan.cases if not case.holdout}
            likely = ledger.store.cases_that_may_hold(evaluation.run, wanted)
            likely |= {name for name, case in cases.items() if wanted in _own_text(case)}
            read = ledger.store.reader(evaluation.run)
            for name in likely & cases.keys():
                trials = (read(name, number) for number in range(1, cases[name].trials + 1))
                if any(trial and CaseView.of(cases[name], [trial]).has_text(wanted) for trial in trials):
                    found.add(name)
        return sorted(found)


def _own_text(case: Case) -> str:
    return readable([case.input, case.context, case.why, case.source, case.endorsed_by]).lower()


ROUTES: dict[str, type[ScreenHandler]] = {
    "": Home,
    "runs": RunListScreen,
    r"runs/([\w-]+)": RunPage,
    r"runs/([\w-]+)/case": CaseData,
    r"runs/([\w-]+)/search": Search,
}
