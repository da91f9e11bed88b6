"""`compare`: two runs side by side, or more in one table."""

from typing import overload

from truebar.errors import TruebarError
from truebar.gate.comparison import compare_tallies, pair_up
from truebar.gate.evaluation import Evaluation
from truebar.judge.judging import Judge
from truebar.judge.pairwise import PairwiseVerdict, compare_pair
from truebar.reporting.progress import showing_progress
from truebar.reporting.results.comparison import CompareResult
from truebar.reporting.results.ranking import RankResult
from truebar.runner.gathering import gather
from truebar.store.baselines import baselines_in_force, restore_baseline
from truebar.store.runs import RunStore
from truebar.types import JudgeInput, Run, StrPath
from truebar.wording import quoted
from truebar.workflows.baseline import baseline_run
from truebar.workflows.ledger import Ledger, open_ledger
from truebar.workflows.session import open_session
from truebar.workflows.stored_runs import evaluation_today, stored_evaluation


@overload
def compare(
    a: str = ..., b: str = ..., *, suite: StrPath = ..., pairwise: bool = ..., pairs: int = ..., progress: bool = ...
) -> CompareResult: ...


@overload
def compare(a: str, b: str, c: str, /, *more: str, suite: StrPath = ..., progress: bool = ...) -> RankResult: ...


def compare(
    a: str = "baseline",
    b: str = "latest",
    *more: str,
    suite: StrPath = ".",
    pairwise: bool = False,
    pairs: int = 1,
    progress: bool = True,
) -> CompareResult | RankResult:
    """What changed from run `a` to run `b`. Each is a name, an id, "baseline" or "latest". With `more`, `rank`.

    With `pairwise`, the suite's judge also picks between their replies, in both orders, on `pairs` trials a case.
    """
    if pairs < 1:
        raise TruebarError(f"--pairs must be at least 1, but it is {pairs}.")
    if more and pairwise:
        raise TruebarError(f"--pairwise is for two runs, and there are {2 + len(more)}. Name two.")
    if more:
        return rank(a, b, *more, suite=suite, progress=progress)
    with open_ledger(suite) as ledger:
        store = ledger.store
        old = stored_evaluation(store, _find(ledger, suite, a, other=b, progress=progress))
        new = stored_evaluation(store, _find(ledger, suite, b, other=a, progress=progress))
        if (found := compare_tallies(old.tally, new.tally, new.baseline_if_it_is(old.run))) is None:
            why = "; ".join(f"{len(ids):,} {why}" for why, ids in pair_up(old.tally, new.tally)[1].items())
            raise TruebarError(f"The runs share no case that can be compared: {why}. Run both on the same set.")
        found.notes.extend(ledger.notes_on_latest("compare", quoted(old.run.id if a == "latest" else a)))
        seen = {case for case in found.pairs if not new.tally.cases[case].case.holdout}
        verdicts = _pairwise_verdicts(store, suite, old, new, seen, pairs, progress) if pairwise else None
    return CompareResult.of(old, new, found, verdicts)


def rank(*runs: str, suite: StrPath = ".", progress: bool = True) -> RankResult:
    """One table of the runs, which says which is best and which cannot be told from it."""
    if not runs:
        raise TruebarError("Name the runs to rank. `truebar report --list` has them.")
    other = next((name for name in reversed(runs) if name != "baseline"), "baseline")
    with open_ledger(suite) as ledger:
        found: dict[str, Evaluation] = {}
        for name in runs:
            run = _find(ledger, suite, name, other, progress)
            if run.id in found:
                raise TruebarError(f"`{name}` is run {run.title}, which is named twice. Leave one out.")
            found[run.id] = evaluation_today(ledger, run, suite)
        return RankResult.of(list(found.values()), ledger.store.suite_folder)


def _find(ledger: Ledger, suite: StrPath, name: str, other: str, progress: bool) -> Run:
    if name != "baseline":
        return ledger.find(name)
    if not (in_force := [one for one in baselines_in_force(ledger.record) if not one.fills_in]):
        raise TruebarError("There is no baseline. Promote a run with `truebar baseline`, or name two runs.")
    against = None if other == "baseline" else ledger.find(other)
    used = ledger.store.run_context(against).baseline if against else None
    promoted = next((one for one in in_force if used and one.run == used.run), in_force[-1])
    if against is None or ledger.store.plan(against).grading == promoted.grading:
        return restore_baseline(ledger.record, ledger.store, promoted)
    with open_session(suite, progress) as session:  # the two were graded by other rules
        return baseline_run(session, ledger, promoted)


def _pairwise_verdicts(
    store: RunStore, suite: StrPath, old: Evaluation, new: Evaluation, cases: set[str], most: int, progress: bool
) -> list[PairwiseVerdict]:
    def judge_inputs(evaluation: Evaluation) -> dict[tuple[str, int], JudgeInput | None]:
        trials = (t for t in store.trials(evaluation.run, cases) if t.number <= most and not t.grade.superseded)
        return {
            (t.case, t.number): None
            if t.attempt.error
            else JudgeInput.of(evaluation.tally.cases[t.case].case, t.attempt)
            for t in trials
        }

    before, after = judge_inputs(old), judge_inputs(new)
    slots = sorted(before.keys() & after.keys())
    with open_session(suite) as session, showing_progress("Pairs", progress) as update:
        judge = Judge(session.suite)

        async def one(slot: tuple[str, int]) -> PairwiseVerdict:
            first, second = before[slot], after[slot]
            if first is None or second is None:
                return PairwiseVerdict(slot[0], "error", False, reason="the agent gave no reply")
            return await compare_pair(judge, slot[0], first, second)

        return gather(one, slots, session.suite.config.concurrency, judge.close, update)
