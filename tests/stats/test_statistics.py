"""The statistics, held against scipy and statsmodels and against seeded simulation."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from statsmodels.stats.proportion import proportion_confint

from truebar.stats import intervals, repeats
from truebar.wording import percent

COUNT = st.integers(1, 12).flatmap(lambda trials: st.tuples(st.integers(0, trials), st.just(trials)))


@given(COUNT)
def test_one_trial_a_case_is_wilson(count):
    passes, cases = count
    counts = [(1, 1)] * passes + [(0, 1)] * (cases - passes)
    wanted = proportion_confint(passes, cases, method="wilson")
    assert intervals.frozen_set(counts)[1:] == pytest.approx(wanted)
    assert intervals.similar_cases(counts)[1:] == pytest.approx(wanted)


@given(st.lists(st.integers(0, 10), min_size=1, max_size=30))
def test_equal_trials_give_the_stated_formula(passes):
    x, size = np.array(passes), 10 * len(passes) + 2
    half = stats.norm.ppf(0.975) * np.sqrt((x * (10 - x) / 9).sum() + 1.5) / size
    wanted = np.clip([(x.sum() + 1) / size - half, (x.sum() + 1) / size + half], 0, 1)
    assert intervals.frozen_set([(one, 10) for one in passes])[1:] == pytest.approx(wanted)


@given(st.lists(COUNT, min_size=1, max_size=8))
def test_pass_all_and_pass_any_are_hypergeometric(counts):
    for tries, (every, some) in enumerate(zip(repeats.pass_all(counts), repeats.pass_any(counts), strict=True), 1):
        assert every == pytest.approx(np.mean([stats.hypergeom.pmf(tries, k, x, tries) for x, k in counts]))
        assert some == pytest.approx(np.mean([stats.hypergeom.sf(0, k, x, tries) for x, k in counts]))


@given(st.lists(st.floats(0, 1), min_size=1, max_size=45))
def test_p50_and_p10(rates):
    assert repeats.median(rates) == pytest.approx(np.median(rates))
    assert repeats.p10(rates) == (sorted(rates)[(len(rates) + 9) // 10 - 1] if len(rates) >= 10 else None)


def test_what_a_zero_rules_out():
    for trials in (10, 29, 59):
        assert intervals.unseen_rate_bound(trials) == pytest.approx(stats.beta.ppf(0.95, 1, trials))


def test_no_rounding_reaches_zero_or_a_hundred():
    assert [percent(rate) for rate in (0, 1e-5, 0.5, 0.99999, 1)] == ["0%", "<0.1%", "50%", ">99.9%", "100%"]


def typical(rng, shape):
    kind, u = rng.random(shape), rng.random(shape)
    return np.where(kind < 0.8, u ** (1 / 200), np.where(kind < 0.85, 1 - u ** (1 / 50), 0.2 + 0.7 * u))


WORLDS = {
    "typical": (typical, 0.8 * 200 / 201 + 0.05 / 51 + 0.15 * 0.55),
    "hard": (lambda rng, shape: rng.beta(0.54, 0.36, shape), 0.6),
}


@pytest.mark.parametrize("world", WORLDS)
@pytest.mark.parametrize(("cases", "trials"), [(20, [3]), (20, [10]), (120, [10]), (40, [1]), (40, [1, 4, 10, 30])])
def test_the_intervals_cover_at_least_93_percent(world, cases, trials):
    rng = np.random.default_rng(1)
    draw, population = WORLDS[world]
    sizes = np.resize(trials, cases)
    frozen, similar = [], []
    for rates in draw(rng, (3000, cases)):
        counts = list(zip(rng.binomial(sizes, rates).tolist(), sizes.tolist(), strict=True))
        _, low, high = intervals.frozen_set(counts)
        frozen.append(low <= rates.mean() <= high)
        _, low, high = intervals.similar_cases(counts)
        similar.append(low <= population <= high)
    print(f"coverage {np.mean(frozen):.3f} {np.mean(similar):.3f}")
    assert min(np.mean(frozen), np.mean(similar)) >= 0.93
