"""The early stop where trials are replayed, through the real schedulers and gate, on results that are set out here."""

import numpy as np
import pytest
from releases import FAIL, FRESH, NEVER, PAIRED, PASS, WHOLE, Release, baseline_of, carry_out, plan_of

from truebar.runner.quick import QuickSchedule

CASES, TRIALS = 60, 10


class PullRequest:
    """It changes nothing until told to. The last six cases fail their even trials."""

    def __init__(self, baseline_trials=TRIALS):
        before = np.ones((CASES, max(baseline_trials, TRIALS)), int)
        before[-6:, 1::2] = FAIL
        self.baseline = baseline_of(before[:, :baseline_trials].sum(1), baseline_trials, before[:, :baseline_trials])
        self.results, self.replayed = before[:, :TRIALS].copy(), np.full((CASES, TRIALS), WHOLE)
        self.replayed[:, baseline_trials:] = FRESH

    def run(self, again=None, floor=0.5):
        plan = plan_of(CASES, TRIALS, floor)
        release = Release(plan, self.baseline, self.results, self.replayed, 1.0 * (self.replayed != WHOLE), again)
        decision, self.live = carry_out(release, schedule := QuickSchedule(plan, self.baseline))
        self.ran = [one.ran for one in schedule.tally.graded]
        self.seen = " ".join(reason.seen for reason in decision.reasons)
        return [reason.code.value for reason in decision.reasons]


@pytest.mark.parametrize("baseline_trials", [10, 30])
def test_with_no_request_changed_every_trial_runs_and_a_floor_that_is_just_met_holds(baseline_trials):
    change = PullRequest(baseline_trials)
    assert change.run(floor=0.95) == []
    assert (change.ran, change.live) == ([TRIALS] * CASES, 0)


def test_trials_beyond_the_baselines_are_not_run_for_a_test_that_cannot_use_them():
    change = PullRequest(baseline_trials=4)
    assert change.run() == []
    assert change.ran[20:50] == [5] * 30


@pytest.mark.parametrize("how", [FRESH, PAIRED])
def test_unreached_cases_get_every_trial_and_reached_ones_only_what_it_takes(how):
    change = PullRequest()
    change.replayed[10:50] = how
    assert change.run() == []
    assert change.ran[:10] + change.ran[50:] == [TRIALS] * 20
    assert change.live < 0.6 * 400


@pytest.mark.parametrize("how", [FRESH, PAIRED])
@pytest.mark.parametrize("first", [0, 1])
def test_one_reached_case_that_broke_blocks(how, first):
    change = PullRequest()
    change.replayed[30, first:], change.results[30, first:] = how, FAIL
    assert change.run() == ["worse_than_baseline"]


def test_the_last_trial_of_an_unreached_case_is_seen():
    change = PullRequest()
    change.replayed[10:30], change.results[40, -1] = FRESH, NEVER
    assert change.run()[0] == "never_ship"


def test_a_certain_loss_ends_the_run():
    change = PullRequest()
    change.results[10:50] = FAIL
    assert change.run(floor=0) == ["worse_than_baseline"]
    assert "the code now fails" in change.seen
    assert sum(change.ran) < 150


def test_a_small_loss_by_the_code_blocks_without_paying_for_every_reached_case():
    change = PullRequest()
    change.replayed[10:50], change.results[52, 3] = PAIRED, FAIL
    assert change.run() == ["worse_than_baseline"]
    assert change.live < 100


@pytest.mark.parametrize("how", [WHOLE, PAIRED])
def test_a_loss_that_later_trials_make_up_for_is_not_certain(how):
    change = PullRequest()
    change.results[10:13, 0] = FAIL
    change.replayed[-6:], change.results[-6:, -1] = how, PASS
    assert change.run() == []


def test_a_loss_that_does_not_repeat_neither_blocks_nor_ends_the_run():
    change, repeats = PullRequest(), iter([FAIL] * 3 + [PASS] * 9)
    change.baseline = baseline_of([TRIALS] * CASES, TRIALS, np.ones((CASES, TRIALS), int))
    change.results[:], change.results[20, 0] = PASS, FAIL
    assert change.run(again=lambda case: next(repeats)) == []
    assert change.ran == [TRIALS] * CASES
