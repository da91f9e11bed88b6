"""Two runs side by side."""

from collections import Counter
from typing import NamedTuple

from msgspec import Struct

from truebar.gate.scores import Score, case_scores, check_scores
from truebar.gate.strata import strata_of
from truebar.gate.summary import confusion_of, slices_of
from truebar.gate.tally import ERRORED, FAILED, CaseTally, Tally
from truebar.gate.worse import Drop, certain_loss, drops, overfitting, p_of
from truebar.stats import paired
from truebar.stats.intervals import Estimate
from truebar.stats.paired import Pair
from truebar.types import Baseline

_CLEAR_CHANGE, _CLEAR_P = 0.5, 0.05


class SliceChange(Struct):
    cases: int
    before: float
    after: float
    p_value: float


class LabelChange(NamedTuple):
    """Each is (before, after). Precision is None where the label was never given."""

    recall: tuple[float, float]
    precision: tuple[float | None, float | None]


class Comparison(NamedTuple):
    """Errors count as failures. `left_out` lists cases by the reason that they could not be paired.

    `lost_by_code` counts the passes that are gone although the model's replies were the same.
    """

    pairs: dict[str, Pair]
    before: float
    after: float
    change: Estimate
    p_worse: float
    p_better: float
    smallest_drop: float
    drops: list[Drop]
    fixed: list[str]
    broken: list[str]
    slices: dict[str, SliceChange]
    labels: dict[str, LabelChange]
    left_out: dict[str, list[str]]
    notes: list[str]
    scores: dict[str, Score]
    lost_by_code: int


def pair_up(a: Tally, b: Tally) -> tuple[dict[str, Pair], dict[str, list[str]]]:
    old, new = ({one.case.id: one for one in tally.graded} for tally in (a, b))
    pairs: dict[str, Pair] = {}
    left_out: dict[str, list[str]] = {}
    for case in old | new:
        if case not in old or case not in new:
            why = f"only in {'A' if case in old else 'B'}"
        elif old[case].case.stimulus != new[case].case.stimulus:
            why = "given another input, context, fixture, fault or tools"
        elif not (old[case].ran and new[case].ran):
            why = f"not run in {'B' if old[case].ran else 'A'}"
        else:
            pairs[case] = Pair(old[case].passed, old[case].ran, new[case].passed, new[case].ran)
            continue
        left_out.setdefault(why, []).append(case)
    return pairs, left_out


def compare_tallies(a: Tally, b: Tally, baseline: Baseline | None = None) -> Comparison | None:
    """None if the runs share no case. If A is B's `baseline`, replayed trials are tested as the gate tests them."""
    pairs, left_out = pair_up(a, b)
    if not pairs:
        return None
    old, new = ([tally.cases[case] for case in pairs] for tally in (a, b))
    every = list(pairs.values())
    before, after = paired.rates(every)
    by_change = sorted((case for case in pairs if not b.cases[case].case.holdout), key=lambda case: pairs[case].change)
    strata, lost = _replayed(b, pairs, baseline) if baseline else ({}, {})
    return Comparison(
        pairs=pairs,
        before=before,
        after=after,
        change=paired.change_interval(every),
        p_worse=p_of(pairs, pairs, strata),
        p_better=paired.p_worse(one.swapped for case in pairs for one in strata.get(case, (pairs[case],))),
        smallest_drop=paired.smallest_drop_caught(every),
        drops=drops(new, pairs, 0, strata=strata),
        fixed=[case for case in reversed(by_change) if strata.get(case) != [] and _clearly_fell(pairs[case].swapped)],
        broken=[case for case in by_change if case in lost or (strata.get(case) != [] and _clearly_fell(pairs[case]))],
        slices={name: _slice([pairs[one.case.id] for one in members]) for name, members in slices_of(new).items()},
        labels=_labels(old, new),
        left_out=left_out,
        notes=overfitting(b, pairs),
        scores=check_scores(b, case_scores(a, pairs)),
        lost_by_code=-sum(lost.values()),
    )


def _replayed(b: Tally, pairs: dict[str, Pair], baseline: Baseline) -> tuple[dict[str, list[Pair]], dict[str, int]]:
    """The strata of the cases that the baseline has from A, and the passes that B's code lost for certain."""
    from_a = [b.cases[case] for case, pair in pairs.items() if baseline.counts.get(case) == (pair.x, pair.kx)]
    lost = certain_loss(b, baseline, (FAILED,)) if b.replay.is_steady else {}
    return strata_of(from_a, baseline, (FAILED, ERRORED), in_hand=True), lost


def _clearly_fell(pair: Pair) -> bool:
    return pair.change < 0 and (pair.change <= -_CLEAR_CHANGE + 1e-12 or paired.fisher(pair) <= _CLEAR_P)


def _slice(pairs: list[Pair]) -> SliceChange:
    before, after = paired.rates(pairs)
    return SliceChange(len(pairs), before, after, paired.p_worse(pairs))


def _labels(old: list[CaseTally], new: list[CaseTally]) -> dict[str, LabelChange]:
    before, after = _recall_and_precision(old), _recall_and_precision(new)
    return {
        name: LabelChange((before[name][0], recall), (before[name][1], precision))
        for name, (recall, precision) in sorted(after.items())
        if name in before
    }


def _recall_and_precision(cases: list[CaseTally]) -> dict[str, tuple[float, float | None]]:
    trials: Counter[tuple[str, str]] = Counter()
    for one in cases:
        trials.update(dict.fromkeys((one.case.expected_labels or {}).items(), one.ran))
    matrices = confusion_of(cases)
    given: Counter[tuple[str, str]] = Counter()
    for key, matrix in matrices.items():
        for (_, label), times in matrix.items():
            given[key, label] += times
    right = {(key, label): matrices[key][label, label] for key, label in trials}
    return {"=".join(k): (right[k] / trials[k], right[k] / given[k] if given[k] else None) for k in trials}
