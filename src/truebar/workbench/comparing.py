"""Two or more runs, compared."""

from truebar.errors import TruebarError
from truebar.gate.comparison import compare_tallies
from truebar.reporting import comparison
from truebar.reporting.ranking_page import RANKING, ranking_values
from truebar.reporting.results.ranking import RankResult
from truebar.reporting.run_page import address
from truebar.workbench.base import ScreenHandler
from truebar.workflows.ledger import open_ledger
from truebar.workflows.stored_runs import evaluation_today

_MOST_RUNS, _MOST_CASES = 12, 100


class CompareScreen(ScreenHandler):
    section = "runs"

    def show(self, *parts: str) -> str:
        names = list(dict.fromkeys(self.get_arguments("run")))[::-1]  # the list has the latest first
        if not 2 <= len(names) <= _MOST_RUNS:
            raise TruebarError(f"Tick at least two runs to compare, and at most {_MOST_RUNS}.")
        with open_ledger(self.workbench.suite) as ledger:
            runs = [evaluation_today(ledger, ledger.find(name), self.workbench.suite) for name in names]
            values = ranking_values(RankResult.of(runs, ledger.store.suite_folder))
        old, new = runs[0], runs[-1]
        found = compare_tallies(old.tally, new.tally, new.baseline_if_it_is(old.run)) if len(runs) == 2 else None
        moved = [(case, pair) for case, pair in found.pairs.items() if pair.change] if found else []
        shown = [(case, pair) for case, pair in moved if not new.tally.cases[case].case.holdout]
        return self.page(
            "compare.html",
            RANKING,
            old=old.run,
            new=new.run,
            sentence=found and comparison.plain_sentence(found, "the earlier run", "The later run"),
            changed=comparison.differences(old, new) if found else {},
            figures=comparison.comparison_rows(found) if found else {},
            moved=sorted(shown, key=lambda one: one[1].change)[:_MOST_CASES],
            address=address,
            **values,
        )


ROUTES: dict[str, type[ScreenHandler]] = {"compare": CompareScreen}
