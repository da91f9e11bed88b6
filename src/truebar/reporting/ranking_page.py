"""The page of several runs: their table, and quality against cost."""

from truebar.reporting.frontier import PlottedRun, frontier_plot
from truebar.reporting.html import render
from truebar.reporting.results.ranking import RankResult


def ranking_page(result: RankResult) -> str:
    plotted, unplotted = [], []
    for run in result.in_order:
        if run.cost_per_trial is None or run.pass_rate is None or run.low is None or run.high is None:
            unplotted.append(run.name)
        else:
            competes = not run.ruled_out and result.best is not None
            kind = "ruled-out" if run.ruled_out else run.verdict
            plotted.append(PlottedRun(run.name, run.cost_per_trial, run.pass_rate, run.low, run.high, competes, kind))
    heading, *rows = result.table()
    return render(
        "ranking.html",
        ["ranking.css", "ranking.js"],
        result=result,
        heading=heading,
        rows=list(zip(result.in_order, rows, strict=True)),
        plot=frontier_plot(plotted),
        unplotted=unplotted,
    )
