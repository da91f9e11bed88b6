"""Worse than the baseline? Asked of the set, of each slice and of each case."""

from collections.abc import Collection, Iterator, Mapping
from typing import Literal, NamedTuple

from msgspec import Struct

from truebar.gate.summary import slices_of
from truebar.gate.tally import AT_BEST, ERRORED, FAILED, CaseTally, Tally
from truebar.stats import paired
from truebar.stats.intervals import Count, Estimate
from truebar.stats.paired import Pair
from truebar.suite.slices import LABEL
from truebar.types import Reason, ReasonCode
from truebar.wording import percent, some

_CLEAR_GAIN_P = 0.05


class Drop(Struct):
    level: Literal["set", "slice", "case"]
    name: str
    before: float
    after: float
    p: float
    cases: list[str]

    @property
    def brief(self) -> str:
        what = "the pass rate" if self.level == "set" else f"the {self.level} {self.name}"
        if self.level == "slice" and self.name.partition("=")[0].partition(".")[0] == LABEL:
            what = f"recall on {self.name}"
        return f"{what} fell from {percent(self.before)} to {percent(self.after)}"

    def __str__(self) -> str:
        return f"{self.brief} ({p_text(self.p)})"


def p_text(p: float) -> str:
    return "p < 0.0001" if p < 0.0001 else f"p = {p:.2g}"


def supposing(cases: list[CaseTally], before: Mapping[str, Count], against: tuple[int, ...]) -> dict[str, Pair]:
    """The finished run in which only these marks are failures."""
    return {
        one.case.id: Pair(*before[one.case.id], len(one.marks) - sum(map(one.marks.count, against)), len(one.marks))
        for one in cases
        if one.case.id in before
    }


def drops(cases: list[CaseTally], pairs: dict[str, Pair], ignored: float, unsure: Collection[str] = ()) -> list[Drop]:
    """Each drop that is too large for chance. The totals of `unsure` cases are not relied on to explain one away."""
    slices = {
        name: ids
        for name, members in slices_of(cases).items()
        if (ids := [one.case.id for one in members if one.case.id in pairs])
    }
    found = list(_pooled("set", "", list(pairs), pairs, paired.SET_ALPHA))
    for name, ids in slices.items():
        found += _pooled("slice", name, ids, pairs, paired.SLICES_ALPHA / len(slices))
    return [
        drop for drop in found + case_drops(pairs, unsure) if not ignored or drop.before - drop.after >= ignored - 1e-12
    ]


def _pooled(
    level: Literal["set", "slice"], name: str, ids: list[str], pairs: dict[str, Pair], alpha: float
) -> Iterator[Drop]:
    own = [pairs[case] for case in ids]
    fallen = [case for case in ids if pairs[case].change < 0]
    if fallen and (p := paired.p_worse(own)) <= alpha:
        before, after = paired.rates(own)
        yield Drop(level, name, before, after, p, sorted(fallen, key=lambda case: pairs[case].change))


def case_drops(pairs: dict[str, Pair], unsure: Collection[str] = ()) -> list[Drop]:
    extreme = {
        case: p for case, pair in pairs.items() if pair.change < 0 and (p := paired.fisher(pair)) <= paired.CASES_ALPHA
    }
    sure = [pair for case, pair in pairs.items() if case not in unsure] if extreme else []
    adjusted = {p: max(p, paired.expected_by_chance(sure, p)) for p in set(extreme.values())}
    return [
        Drop("case", case, pairs[case].x / pairs[case].kx, pairs[case].y / pairs[case].ky, adjusted[p], [case])
        for case, p in sorted(extreme.items(), key=lambda item: item[1])
        if adjusted[p] <= paired.CASES_ALPHA
    ]


def against_baseline(tally: Tally, before: Mapping[str, Count]) -> tuple[list[Reason], bool]:
    """The reason to block, if there is one; and whether errors could hide one."""
    ignored = tally.plan.gate.ignore_drop_under
    if found := drops(tally.graded, supposing(tally.graded, before, (FAILED,)), ignored):
        at_best = AT_BEST if any(one.errored or one.missing for one in tally.graded) else ""
        seen = f"Against the baseline{at_best}, {some(map(str, found), 4, '; ')}."
        brief = f"Against the baseline{at_best}, {some((drop.brief for drop in found), 4, '; ')}."
        cases = tuple(dict.fromkeys(case for drop in reversed(found) for case in drop.cases))
        step = "`truebar compare` shows what broke. If that is meant, promote a whole run with `truebar baseline`."
        return [Reason(ReasonCode.WORSE_THAN_BASELINE, seen, step, cases, brief)], False
    errored = {one.case.id for one in tally.graded if one.errored} if tally.marks[ERRORED] else set()
    return [], bool(
        errored and drops(tally.graded, supposing(tally.graded, before, (FAILED, ERRORED)), ignored, errored)
    )


class BaselineChange(NamedTuple):
    before: float
    change: Estimate
    p_value: float
    smallest_drop: float


def change_from(tally: Tally, before: Mapping[str, Count]) -> BaselineChange | None:
    if not (pairs := list(pairs_with(tally, before).values())):
        return None
    old, _ = paired.rates(pairs)
    return BaselineChange(old, paired.change_interval(pairs), paired.p_worse(pairs), paired.smallest_drop_caught(pairs))


def pairs_with(tally: Tally, before: Mapping[str, Count]) -> dict[str, Pair]:
    """On the trials that ran, with errors as failures."""
    ran = (one for one in tally.graded if one.ran and one.case.id in before)
    return {one.case.id: Pair(*before[one.case.id], one.passed, one.ran) for one in ran}


def overfitting(tally: Tally, pairs: dict[str, Pair]) -> list[str]:
    """A warning if the visible cases clearly improved and the holdout, which had room to, did not."""
    held, seen = (
        [pair for case, pair in pairs.items() if tally.cases[case].case.holdout is side] for side in (True, False)
    )
    if not seen or all(pair.y == pair.ky for pair in held) or paired.change(held) > 0:
        return []
    if paired.p_worse(pair.swapped for pair in seen) > _CLEAR_GAIN_P:
        return []
    gain, lag = (paired.change(side) * 100 for side in (seen, held))
    return [
        f"The visible cases gained {gain:.1f} points and the holdout {lag:.1f}: the change may fit only what it saw."
    ]
