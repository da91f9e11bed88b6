"""How often drift is reported, by seeded simulation through Truebar's own test.

    python benchmarks/drift_simulation.py [--months 2000]

A month is 30 nights of 40 cases by 5 trials, and drift is tested after each night. The agent starts at 92%.
"""

import argparse

import numpy as np

from truebar.gate.drift import MOST_RUNS, RunCounts, drift_over
from truebar.types import Run

NIGHTS, CASES, TRIALS, START, END = 30, 40, 5, 0.92, 0.83
IDS = [f"case-{number}" for number in range(CASES)]
SETS = ("typical", "every case flaky")
AGENTS = (
    "steady",
    "steady, with wobble",
    "steady, with outages",
    "slide",
    "slide in a few cases",
    "slide, with wobble",
    "steady, and the set grows",
    "slide, and the set grows",
)


def true_rates(rng, kind):
    """In a typical set most cases nearly always pass, and a fifth are flaky."""
    if kind == "every case flaky":
        return np.full(CASES, START)
    failing = np.where(np.arange(CASES) < CASES // 5, rng.uniform(0.1, 0.65, CASES), rng.uniform(0, 0.01, CASES))
    return 1 - failing * (1 - START) / failing.mean()


def month(rng, kind, agent, nights=NIGHTS):
    rates, lost = true_rates(rng, kind), np.linspace(0, START - END, nights)[:, None]
    if agent.startswith("steady"):
        rates = np.tile(rates, (nights, 1))
    elif agent == "slide in a few cases":
        few = rng.permutation(CASES) < CASES // 5
        rates = rates * (1 - few * lost * CASES / rates[few].sum())
    else:
        rates = rates * (1 - lost / START)
    if "wobble" in agent:  # the provider has good nights and bad ones, which move the rate by about 2 points
        rates = 1 - (1 - rates) * (1 + rng.normal(0, 0.02, (nights, 1)) / (1 - rates.mean(1, keepdims=True)))
    trials = np.full((nights, CASES), TRIALS)
    if "outages" in agent:  # one night in five loses half of its trials
        trials = rng.binomial(trials, np.where(rng.random((nights, 1)) < 0.2, 0.5, 1))
    passes = rng.binomial(trials, rates.clip(0, 1))
    lacked = [[] for _ in range(nights)]
    if "grows" in agent:  # ten of the cases come one at a time, on every second night
        lacked = [list(range(CASES - 10 + night // 2, CASES)) for night in range(nights)]
    for night, places in enumerate(lacked):
        passes[night, places] = trials[night, places] = 0
    return [
        (
            Run(str(night), "", "", "run", "", ""),
            RunCounts(IDS, passes[night].tolist(), trials[night].tolist(), lacked=lacked[night]),
        )
        for night in range(nights)
    ]


def on_first(cases, counts):
    """The cases that have not come yet are the last."""
    lacked = [place for place in counts.lacked if place < cases]
    return RunCounts(IDS[:cases], counts.passes[:cases], counts.trials[:cases], lacked=lacked)


def is_reported(runs):
    cases = CASES - len(runs[-1][1].lacked)
    drift = drift_over([(run, on_first(cases, counts)) for run, counts in runs[-MOST_RUNS:]])
    return bool(drift and drift.sliding)


def reported(kind, agent, months, nights=NIGHTS):
    """The share of months in which it is reported on the last night, and on any."""
    rng = np.random.default_rng([SETS.index(kind), AGENTS.index(agent), nights])
    last = ever = 0
    for _ in range(months):
        runs = month(rng, kind, agent, nights)
        last += is_reported(runs)
        ever += any(is_reported(runs[:night]) for night in range(nights, 0, -1))
    return last / months, ever / months


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("--months", type=int, default=2000)
    months = parser.parse_args().months
    print("| set | agent | nights | reported on the last night | on any night |\n|---|---|---|---|---|")
    rows = [(kind, agent, months, NIGHTS) for kind in SETS for agent in AGENTS]
    for kind, agent, times, nights in [*rows, ("typical", "steady", months // 5, 365)]:
        last, ever = reported(kind, agent, times, nights)
        print(f"| {kind} | {agent} | {nights} | {last:.1%} | {ever:.1%} |", flush=True)


if __name__ == "__main__":
    main()
