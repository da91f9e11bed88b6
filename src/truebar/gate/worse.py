"""Worse than the baseline? Asked of the set, of each slice and of each case."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from math import fsum
from types import MappingProxyType
from typing import Literal, NamedTuple

from msgspec import Struct

from truebar.gate.strata import changed_by_code, paired_trials, strata_of
from truebar.gate.summary import slices_of
from truebar.gate.tally import AT_BEST, ERRORED, FAILED, CaseTally, Tally
from truebar.stats import paired
from truebar.stats.intervals import Count, Estimate
from truebar.stats.paired import Pair
from truebar.types import Baseline, Reason, ReasonCode
from truebar.wording import count, percent, some

_CLEAR_GAIN_P = 0.05
_STEP = "`truebar compare` shows what broke. If that is meant, promote a whole run with `truebar baseline`."

ByCase = Mapping[str, Sequence[Pair]]
_NONE: ByCase = MappingProxyType({})


class Drop(Struct):
    level: Literal["set", "slice", "case"]
    name: str
    before: float
    after: float
    p: float
    cases: list[str]

    @property
    def brief(self) -> str:
        what = "the pass rate" if self.level == "set" else f"the pass rate of the {self.level} {self.name}"
        return f"{what} fell from {percent(self.before)} to {percent(self.after)}"

    def __str__(self) -> str:
        return f"{self.brief} ({p_text(self.p)})"


def p_text(p: float) -> str:
    """How often an unchanged agent would show so large a change."""
    if p < 0.0001:
        return "chance alone does that less than once in 10,000 runs"
    if p < 0.15:
        return f"chance alone does that about once in {float(f'{1 / p:.2g}'):,.0f} runs"
    return f"chance alone does that in {'most' if p > 0.5 else f'about {p * 10:.0f} of 10'} runs"


def supposing(cases: list[CaseTally], before: Mapping[str, Count], against: tuple[int, ...]) -> dict[str, Pair]:
    """The finished run in which only these marks are failures."""
    return {
        one.case.id: Pair(*before[one.case.id], len(one.marks) - sum(map(one.marks.count, against)), len(one.marks))
        for one in cases
        if one.case.id in before
    }


def drops(
    cases: list[CaseTally], pairs: dict[str, Pair], ignored: float, unsure: Collection[str] = (), strata: ByCase = _NONE
) -> list[Drop]:
    """Each drop that is too large for chance. The totals of `unsure` cases are not relied on to explain one away.

    A case that has `strata` is tested on those.
    """
    slices = {
        name: ids
        for name, members in slices_of(cases).items()
        if (ids := [one.case.id for one in members if one.case.id in pairs])
        if any(strata.get(case) != [] for case in ids)  # a slice that the change did not reach cannot raise an alarm
    }
    found = list(_pooled("set", "", list(pairs), pairs, strata, paired.SET_ALPHA))
    for name, ids in slices.items():
        found += _pooled("slice", name, ids, pairs, strata, paired.SLICES_ALPHA / len(slices))
    found += case_drops(pairs, unsure, strata)
    return [drop for drop in found if not ignored or drop.before - drop.after >= ignored - 1e-12]


def p_of(cases: Iterable[str], pairs: Mapping[str, Pair], strata: ByCase) -> float:
    return paired.p_worse(stratum for case in cases for stratum in strata.get(case, (pairs[case],)))


def _pooled(
    level: Literal["set", "slice"], name: str, ids: list[str], pairs: dict[str, Pair], strata: ByCase, alpha: float
) -> Iterator[Drop]:
    fallen = [case for case in ids if pairs[case].change < 0]
    if fallen and (p := p_of(ids, pairs, strata)) <= alpha:
        before, after = paired.rates([pairs[case] for case in ids])
        yield Drop(level, name, before, after, p, sorted(fallen, key=lambda case: pairs[case].change))


def case_drops(pairs: dict[str, Pair], unsure: Collection[str] = (), strata: ByCase = _NONE) -> list[Drop]:
    fallen = {case: paired.p_of_case(strata.get(case, (pair,))) for case, pair in pairs.items() if pair.change < 0}
    extreme = {case: p for case, p in fallen.items() if p <= paired.CASES_ALPHA}
    sure = [strata.get(case, (pair,)) for case, pair in pairs.items() if case not in unsure] if extreme else []
    adjusted = {p: max(p, paired.expected_by_chance(sure, p)) for p in set(extreme.values())}
    return [
        Drop("case", case, pairs[case].x / pairs[case].kx, pairs[case].y / pairs[case].ky, adjusted[p], [case])
        for case, p in sorted(extreme.items(), key=lambda item: item[1])
        if adjusted[p] <= paired.CASES_ALPHA
    ]


def against_baseline(tally: Tally, baseline: Baseline) -> tuple[list[Reason], bool]:
    """The reason to block, if there is one; and whether errors could hide one."""

    def drops_if(against: tuple[int, ...], unsure: Collection[str] = ()) -> list[Drop]:
        pairs, strata = supposing(tally.graded, baseline.counts, against), strata_of(tally.graded, baseline, against)
        return drops(tally.graded, pairs, tally.plan.gate.ignore_drop_under, unsure, strata)

    if tally.replay.is_steady and (lost := certain_loss(tally, baseline, (FAILED,))):
        trials = count(-sum(lost.values()), "trial")
        seen = f"On the very replies that the baseline had, the code now fails {trials} that passed: {some(lost, 6)}."
        return [Reason(ReasonCode.WORSE_THAN_BASELINE, seen, _STEP, tuple(lost))], False
    if found := drops_if((FAILED,)):
        at_best = AT_BEST if any(one.errored or one.missing for one in tally.graded) else ""
        seen = f"Against the baseline{at_best}, {some(map(str, found), 4, '; ')}."
        brief = f"Against the baseline{at_best}, {some((drop.brief for drop in found), 4, '; ')}."
        cases = tuple(dict.fromkeys(case for drop in reversed(found) for case in drop.cases))
        return [Reason(ReasonCode.WORSE_THAN_BASELINE, seen, _STEP, cases, brief)], False
    if not (errored := {one.case.id for one in tally.graded if one.errored} if tally.marks[ERRORED] else set()):
        return [], False
    could_be_certain = not tally.replay.is_random and certain_loss(tally, baseline, (FAILED, ERRORED))
    return [], bool(could_be_certain or drops_if((FAILED, ERRORED), errored))


def certain_loss(tally: Tally, baseline: Baseline, against: tuple[int, ...], spare: int = 0) -> dict[str, int]:
    """The cases that lost passes on unchanged replies, if neither other such trials nor the rest make up for them.

    Nor may `spare` passes more.
    """
    changes = changed_by_code(tally.graded, baseline, against)
    if sum(changes.values()) + spare >= 0:
        return {}
    strata, pairs = (
        strata_of(tally.graded, baseline, against, in_hand=True),
        pairs_with(tally, baseline.counts, against),
    )
    net = fsum(one.change * one.ky for case, pair in pairs.items() for one in strata.get(case, (pair,)))
    drop = -(net + spare) / sum(len(one.marks) for one in tally.graded)
    if drop <= 0 or drop < tally.plan.gate.ignore_drop_under - 1e-12:
        return {}
    return dict(sorted(((case, change) for case, change in changes.items() if change < 0), key=lambda one: one[1]))


class BaselineChange(NamedTuple):
    before: float
    change: Estimate
    p_value: float
    smallest_drop: float


def in_hand(
    tally: Tally, baseline: Baseline, against: tuple[int, ...]
) -> tuple[dict[str, Pair], dict[str, list[Pair]]]:
    """The pairs and strata of the trials that ran, where only these marks are failures."""
    pairs = pairs_with(tally, baseline.counts, against)
    strata = strata_of(tally.graded, baseline, against, in_hand=True)
    for case in strata:
        trials = list(paired_trials(tally.cases[case], baseline))
        if len(trials) == pairs[case].ky:  # a trial is held against its own, so an unchanged one shows no change
            pairs[case] = pairs[case]._replace(x=sum(trial.passed_before for trial in trials), kx=len(trials))
    return pairs, strata


def change_from(tally: Tally, baseline: Baseline) -> BaselineChange | None:
    pairs, strata = in_hand(tally, baseline, (FAILED, ERRORED))
    if not pairs:
        return None
    listed, own = list(pairs.values()), [strata.get(case) for case in pairs]
    change, smallest = paired.change_interval(listed, own), paired.smallest_drop_caught(listed, own)
    return BaselineChange(paired.rates(listed)[0], change, p_of(pairs, pairs, strata), smallest)


def pairs_with(
    tally: Tally, before: Mapping[str, Count], against: tuple[int, ...] = (FAILED, ERRORED)
) -> dict[str, Pair]:
    """On the trials that ran, where only these marks are failures."""
    ran = (one for one in tally.graded if one.ran and one.case.id in before)
    return {
        one.case.id: Pair(*before[one.case.id], one.ran - sum(map(one.marks.count, against)), one.ran) for one in ran
    }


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
