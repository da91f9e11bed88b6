"""The test for a trend: against its definition, and by simulation."""

import numpy as np
import pytest
from drift_simulation import SETS, reported
from scipy import stats

from truebar.stats.trend import downward_trend


@pytest.mark.parametrize("seed", range(6))
def test_it_is_the_larger_of_mantels_p_and_the_slopes(seed):
    rng = np.random.default_rng(seed)
    passes = rng.binomial(5, np.linspace(0.8, 0.7, 12)[:, None] * rng.uniform(0.5, 1, 9))
    night = np.repeat(np.arange(12), 5)
    score = variance = 0
    for column in passes.T:
        results = (np.arange(5) < column[:, None]).ravel()
        score += np.cov(night, results, bias=True)[0, 1] * 60
        variance += night.var() * results.var() * 60**2 / 59
    slope = stats.linregress(np.arange(12), passes.sum(1), alternative="less").pvalue
    expected = max(stats.norm.cdf(score / variance**0.5), slope)
    assert downward_trend(passes.tolist(), [[5] * 9] * 12) == pytest.approx(expected)


def test_losing_the_easy_case_to_outages_is_no_trend():
    passes, trials = [[50 - 5 * night, 10] for night in range(10)], [[50 - 5 * night, 50] for night in range(10)]
    assert downward_trend(passes, trials) > 0.4


def test_one_bad_night_is_no_trend_however_large_the_set():
    assert downward_trend([[10_000]] * 29 + [[0]], [[10_000]] * 30) > 0.04


@pytest.mark.parametrize("passes", [[5, 5], [0, 0], [5, 0], [3, 2]])
def test_results_that_never_vary_are_no_trend(passes):
    assert downward_trend([passes] * 6, [[5, 5]] * 6) >= 0.5


@pytest.mark.parametrize("kind", SETS)
def test_a_slide_is_reported_by_the_last_night_and_a_steady_agent_on_hardly_any(kind):
    assert reported(kind, "slide", 100)[0] >= 0.9
    assert reported(kind, "steady", 150)[1] <= 0.05
