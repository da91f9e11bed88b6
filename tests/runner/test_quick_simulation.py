"""The figures of docs/quick.md, on fewer releases."""

import numpy as np
import pytest
from quick_simulation import fresh, narrow, pool_of, pull_requests, sized, tools_of
from support import shared


@pytest.fixture(scope="module")
def typical():
    return fresh(releases=400)


def test_the_typical_set(typical):
    assert max(typical["none"]["full"], typical["none"]["quick"]) <= 0.05
    assert min(typical["worse by 3"]["full"], typical["worse by 3"]["quick"]) >= 0.9
    assert typical["the mix"]["same"] >= 0.99
    assert typical["the mix"]["calls"] <= 1 / 2.5
    assert typical["one slice loses 20%"]["quick"] >= 0.85 * typical["one slice loses 20%"]["full"]


@pytest.mark.parametrize("name", ["gpt-4-0613", "gpt-4-0613+cot"])
def test_real_per_task_rates(name):
    found = fresh(pool_of(shared(f"data/cruxeval/{name}_temp0.8_output.json.gz")), releases=400)
    assert found["none"]["full"] <= 0.05
    assert found["the mix"]["same"] >= 0.99
    assert found["the mix"]["calls"] <= 1 / 2.5


def test_the_mix_of_pull_requests(typical):
    tools = tools_of(shared("data/tau-bench-airline/gpt-4o-airline.json.gz"))
    assert np.mean([calls[..., 0].sum() / calls[..., 1].sum() for calls in tools]) == pytest.approx(0.17, abs=0.005)
    found = pull_requests(tools, typical["the mix"], releases=40)
    assert found["all pull requests"]["calls"] <= 1 / 7
    assert found["no request"]["calls"] == found["no request"]["quick"] == 0
    assert max(found["one tool, none"]["quick"], found["no request, a random agent"]["quick"]) <= 0.05


def test_a_change_that_reaches_a_tenth_of_the_cases():
    found = narrow(releases=40)
    for reach in ("a tenth", "a tenth from halfway"):
        assert found[f"{reach}, none"]["quick"] <= 0.05
        assert found[f"{reach}, lose 20%"]["quick"] >= 0.85


@pytest.mark.parametrize(("cases", "trials", "releases"), [(20, 3, 200), (20, 1000, 60), (120, 100, 100)])
def test_an_unchanged_agent_whose_cases_are_all_flaky(cases, trials, releases):
    assert sized(cases, trials, is_flaky=True, is_worse=False, releases=releases)["quick"] <= 0.05


def test_a_drop_is_still_caught_at_many_trials():
    found = sized(20, 300, is_flaky=True, is_worse=True, releases=60)
    assert found["quick"] >= 0.75 * found["full"]
