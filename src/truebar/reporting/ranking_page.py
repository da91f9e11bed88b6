"""The page of several runs: their table, and quality against cost."""

from typing import Any

from truebar.reporting.frontier import PlottedRun, frontier_plot
from truebar.reporting.html import render
from truebar.reporting.results.ranking import RankResult

RANKING = ("ranking.css", "ranking.js")


def ranking_page(result: RankResult) -> str:
    return render("ranking_page.html", RANKING, **ranking_values(result))


def ranking_values(result: RankResult) -> dict[str, Any]:
    plotted, unplotted = [], []
    for run in result.in_order:
        if run.cost_per_trial is None or run.pass_rate is None or run.low is None or run.high is None:
            unplotted.append(run.name)
        else:
            competes = not run.ruled_out and result.best is not None
            kind = "ruled-out" if run.ruled_out else run.verdict
            plotted.append(PlottedRun(run.name, run.cost_per_trial, run.pass_rate, run.low, run.high, competes, kind))
    heading, *rows = result.table()
    in_order = list(zip(result.in_order, rows, strict=True))
    return {
        "result": result,
        "columns": heading,
        "rows": in_order,
        "plot": frontier_plot(plotted),
        "unplotted": unplotted,
    }
