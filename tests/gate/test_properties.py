"""Properties of the gate itself, over generated runs."""

from hypothesis import given, settings
from hypothesis import strategies as st

from truebar.gate.decision import decide
from truebar.gate.summary import summarise
from truebar.gate.tally import Tally
from truebar.types import AgentVersion, Baseline, Case, Finding, Gate, Grade, Never, Plan, Run, RunContext, Usage

WRONG, AGENT = (Finding("output", "wrong"),), AgentVersion("generated", "")
RATE = st.sampled_from([0, 0.3, 0.5, 0.8, 1])


def grade(letter, seconds=1.0):
    spent = (Usage("m", cost=seconds),)
    return {
        "p": Grade("passed", seconds, usage=spent),
        "f": Grade("failed", seconds, failures=WRONG, usage=spent),
        "n": Grade("failed", seconds, never=WRONG, usage=spent),
        "e": Grade("errored", 0.0, errors=WRONG),
    }[letter]


@st.composite
def runs(draw):
    cases, trials, counts = [], [], {}
    for number in range(draw(st.integers(1, 5))):
        role = (
            draw(st.sampled_from(["plain", "plain", "plain", "critical", "own floor", "regression"]))
            if number
            else "plain"
        )
        case = Case(str(number), None, draw(st.sampled_from([1, 3, 10])), "", slices=(f"part={number % 2}",))
        case.never, case.regression = (Never(output="x"),) * (role == "critical"), role == "regression"
        case.min_pass_rate = draw(RATE) if role == "own floor" else None
        letters = draw(st.sampled_from(["p", "p", "pppf", "pf", "fffp", "ppppe", "pppn" if case.never else "f"]))
        trials += [
            (case.id, n + 1, grade(draw(st.sampled_from(letters)), draw(st.sampled_from([1.0, 1.0, 3.0]))))
            for n in range(case.trials)
        ]
        cases.append(case)
        counts[case.id] = draw(st.sampled_from([(10, 10), (10, 10), (6, 10), (1, 1), (0, 3)]))
    gate = Gate(draw(RATE), draw(st.none() | RATE), draw(st.just({}) | st.fixed_dictionaries({"part=0": RATE})))
    gate.max_cost_per_trial, gate.max_p95_seconds = (draw(st.sampled_from([None, None, None, 2.0])) for _ in range(2))
    baseline = Baseline("", "", AGENT, "", "", "", counts) if draw(st.booleans()) else None
    return Plan(cases, gate, ""), RunContext(AGENT, "", baseline=baseline), trials


def decided(plan, run_context, trials):
    tally = Tally(plan)
    for trial in trials:
        tally.add(*trial)
    return decide(tally, Run("", "", "", "run", "", ""), run_context), summarise(tally)


@settings(max_examples=400)
@given(runs())
def test_losing_a_trial_or_turning_one_into_an_error_never_makes_a_ship(run):
    plan, run_context, trials = run
    shipped = decided(*run)[0].verdict == "ship"
    for index, (case, number, _) in enumerate(trials):
        others = trials[:index] + trials[index + 1 :]
        assert decided(plan, run_context, others)[0].verdict != "ship"
        assert shipped or decided(plan, run_context, [*others, (case, number, grade("e"))])[0].verdict != "ship"


@given(runs(), st.randoms(use_true_random=False))
def test_the_order_in_which_trials_finish_changes_nothing(run, rng):
    plan, run_context, trials = run
    (first, numbers), (second, again) = decided(*run), decided(plan, run_context, rng.sample(trials, len(trials)))
    assert (first, numbers.pass_rate, numbers.passes) == (second, again.pass_rate, again.passes)
