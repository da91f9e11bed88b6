"""The numbers that checks gave, beside those of another run."""

from collections.abc import Collection, Mapping
from statistics import fmean

from msgspec import Struct

from truebar.gate.tally import Tally
from truebar.stats.scores import means, score_change

CaseScores = Mapping[str, Mapping[str, float]]


class Score(Struct):
    """`change` is from the mean `before`, on the cases that both runs scored, and lies between `low` and `high`."""

    mean: float
    trials: int
    before: float | None = None
    change: float | None = None
    low: float | None = None
    high: float | None = None


def case_scores(tally: Tally, cases: Collection[str]) -> dict[str, dict[str, float]]:
    """By the check's name, the mean of each of these cases."""
    return {
        name: {case: mean for case, mean in means(sums).items() if case in cases} for name, sums in tally.scores.items()
    }


def check_scores(tally: Tally, before: CaseScores) -> dict[str, Score]:
    found = {}
    for name, sums in sorted(tally.scores.items()):
        score = found[name] = Score(fmean(means(sums).values()), sum(one.trials for one in sums.values()))
        if change := score_change(before.get(name, {}), means(sums)):
            score.before, score.change = change.before, change.after - change.before
            if change.margin is not None:
                score.low, score.high = score.change - change.margin, score.change + change.margin
    return found
