"""Several runs: which is best, and which cannot be told from it."""

from math import inf
from typing import NamedTuple

from truebar.errors import TruebarError
from truebar.gate.evaluation import Evaluation
from truebar.gate.summary import observed, total_cost
from truebar.gate.tally import ERRORED, MISSING
from truebar.gate.worse import pairs_with
from truebar.stats import paired, repeats
from truebar.stats.intervals import Estimate, frozen_set
from truebar.suite.keys import grading_key
from truebar.types import ReasonCode
from truebar.wording import count, some

_RULED_OUT_BY = {
    ReasonCode.NEVER_SHIP: "a never-ship failure",
    ReasonCode.REGRESSION_CASE: "a past incident is back",
    ReasonCode.LIVE_CALL: "a call was refused",
    ReasonCode.UNTRACKED_CALL: "calls were not seen",
}


class Entrant(NamedTuple):
    """A run's figures on the shared cases, with errors as failures. `ruled_out` says why it cannot be the best."""

    evaluation: Evaluation
    pass_rate: Estimate | None
    pass_all: float | None
    cost_per_trial: float | None
    ruled_out: str

    @property
    def may_yet_be_best(self) -> bool:
        """The better a run is, the sooner --quick stops it."""
        run = self.evaluation
        return bool(run.run.forecast and run.verdict == "ship" and run.tally.marks[MISSING])

    @property
    def cost_per_success(self) -> float | None:
        if self.cost_per_trial is None or not (self.pass_rate and self.pass_rate.value):
            return None
        return self.cost_per_trial / self.pass_rate.value


class Ranking(NamedTuple):
    """`entrants` are in the order given. `p_values` has, by run, the corrected p that it is worse than the best.

    `tries` is the k of pass^k. `graded_apart` names what the checks or the judge read, and read differently.
    """

    entrants: list[Entrant]
    best: Entrant | None
    p_values: dict[str, float]
    cases: list[str]
    left_out: list[str]
    tries: int
    graded_apart: list[str]


def rank_runs(runs: list[Evaluation]) -> Ranking:
    every = list(dict.fromkeys(one.case.id for run in runs for one in run.tally.graded))
    is_one_set = len({run.plan.grading for run in runs}) == 1
    cases = [case for case in every if _is_in_all(case, runs) and (is_one_set or _is_graded_alike(case, runs))]
    if not cases:
        raise TruebarError(
            f"No case was asked and graded alike in all of {some((run.run.title for run in runs), 6)}. "
            "Use `truebar regrade RUN` on the older ones, or run them on the same set."
        )
    tries = min(run.tally.cases[case].case.trials for run in runs for case in cases)
    entrants = [_entrant(run, cases, tries) for run in runs]
    graded_apart = _read_differently(runs)
    is_open = graded_apart or any(one.may_yet_be_best for one in entrants)
    best = None if is_open else min((one for one in entrants if not one.ruled_out), key=_merit, default=None)
    p_values = _against(best, entrants, cases) if best else {}
    return Ranking(entrants, best, p_values, cases, sorted({*every} - {*cases}), tries, graded_apart)


def _is_in_all(case: str, runs: list[Evaluation]) -> bool:
    return all(case in run.tally.cases and not run.tally.cases[case].case.regression for run in runs)


def _is_graded_alike(case: str, runs: list[Evaluation]) -> bool:
    return len({grading_key(run.tally.cases[case].case, run.plan.graders) for run in runs}) == 1


def _read_differently(runs: list[Evaluation]) -> list[str]:
    contents: dict[str, set[str]] = {}
    for run in runs:
        for name, content in (run.run.set_files | run.run.judge_files).items():
            contents.setdefault(name, set()).add(content)
    return sorted(name for name, seen in contents.items() if len(seen) > 1)


def _entrant(run: Evaluation, cases: list[str], tries: int) -> Entrant:
    tally = run.tally
    counts = observed([tally.cases[case] for case in cases])
    all_pass = repeats.pass_all(counts) if len(counts) == len(cases) else []
    cost, ran = total_cost(tally, "agent"), tally.planned - tally.marks[MISSING]
    return Entrant(
        run,
        frozen_set(counts) if counts else None,
        all_pass[tries - 1] if len(all_pass) >= tries else None,
        cost / ran if cost is not None and ran else None,
        _ruled_out(run),
    )


def _ruled_out(run: Evaluation) -> str:
    codes = {reason.code for reason in run.reasons}
    if why := next((why for code, why in _RULED_OUT_BY.items() if code in codes), ""):
        return why
    if errored := run.tally.marks[ERRORED]:
        return f"{count(errored, 'trial')} errored"
    return f"{count(missing, 'trial')} did not run" if (missing := run.tally.marks[MISSING]) else ""


def _merit(one: Entrant) -> tuple[float, bool, float]:
    """Of two with one pass rate, the one that ships, and then the one known to be cheaper."""
    assert one.pass_rate
    cost = inf if one.cost_per_trial is None else one.cost_per_trial
    return -round(one.pass_rate.value, 12), one.evaluation.verdict != "ship", cost


def _against(best: Entrant, entrants: list[Entrant], cases: list[str]) -> dict[str, float]:
    counts = {case: (one.passed, one.ran) for case in cases if (one := best.evaluation.tally.cases[case])}
    others = [one.evaluation for one in entrants if one is not best and one.pass_rate]
    p_values = paired.holm([paired.p_worse(pairs_with(run.tally, counts).values()) for run in others])
    return {run.run.id: p for run, p in zip(others, p_values, strict=True)}
