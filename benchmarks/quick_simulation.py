"""False alarms, power and calls saved, by seeded simulation through Truebar's own gate and scheduler.

    python benchmarks/quick_simulation.py [--rates FILE ...] [--releases 1000]

A release is 120 cases of 10 trials, with 15% critical cases, 12 slices, a floor 5 points under the
baseline's true rate, and 8 trials in flight. `--rates` adds a set drawn from a CRUXEval results file.
"""

import argparse
import gzip
import json
from collections import deque
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np

from truebar.gate.decision import decide
from truebar.gate.tally import Tally
from truebar.runner.quick import QuickSchedule
from truebar.types import (
    AgentVersion,
    Attempt,
    Baseline,
    Case,
    Finding,
    Gate,
    Grade,
    Never,
    Plan,
    Run,
    RunContext,
    Trial,
)

CASES, TRIALS, CRITICAL, SLICES, IN_FLIGHT = 120, 10, 18, 12, 8
MIX = {"none": 0.5, "better by 4": 0.2, "worse by 3": 0.1, "worse by 10": 0.1, "never-ship": 0.1}
CHANGES = [*MIX, "one slice loses 20%"]
WRONG = (Finding("output", "wrong"),)
GRADES = [Grade("failed", failures=WRONG), Grade("passed"), Grade("failed", never=WRONG)]
AGENT, ATTEMPT = AgentVersion("simulated", ""), Attempt("")
THE_SET = [
    Case(str(n), None, TRIALS, "", never=(Never(output="x"),) * (n < CRITICAL), slices=(f"part={n % SLICES}",))
    for n in range(CASES)
]


def true_rates(rng, pool):
    """From the pool, or else typical: 80% of cases nearly always pass, 5% nearly never, and 15% are flaky."""
    if pool is not None:
        return rng.choice(pool, CASES, replace=False)
    kind, u = rng.random((2, CASES))
    return np.select([kind < 0.8, kind < 0.85], [u ** (1 / 200), 1 - u ** (1 / 50)], 0.2 + 0.7 * u)


def changed(rng, rates, change):
    if change == "better by 4":
        return 1 - (1 - rates) * max(1 - 0.04 / (1 - rates.mean()), 0)
    if change == "one slice loses 20%":
        return rates * np.where(np.arange(CASES) % SLICES == 0, 0.8, 1)
    if not change.startswith("worse"):
        return rates
    drop = int(change.split()[-1]) / 100
    if rng.random() < 0.5:  # every case slips a little
        return rates * (1 - drop / rates.mean())
    after, to_lose = rates.copy(), drop * CASES  # or a few lose 40% to 100% of their rate
    for index in rng.permutation(CASES):
        loss = min(rates[index] * rng.uniform(0.4, 1), to_lose)
        after[index], to_lose = rates[index] - loss, to_lose - loss
    return after


def release(rng, pool, change, with_baseline):
    """(the full run blocks, the quick run blocks, the quick run's calls), on the same trials."""
    rates = true_rates(rng, pool)
    counts = {str(n): (int(x), TRIALS) for n, x in enumerate(rng.binomial(TRIALS, rates))} if with_baseline else {}
    results = (rng.random((CASES, TRIALS)) < changed(rng, rates, change)[:, None]).astype(int)
    if change == "never-ship":
        results[rng.integers(CRITICAL), rng.random(TRIALS) < 0.2] = 2
    grades = [[GRADES[result] for result in row] for row in results.tolist()]
    plan = Plan(THE_SET, Gate(min_pass_rate=float(rates.mean()) - 0.05), "")
    run_context = RunContext(AGENT, "", baseline=Baseline("", "", AGENT, "", "", "", counts) if counts else None)
    run, full, part = Run("", "", "", "run", "", ""), Tally(plan), Tally(plan)
    for case, row in enumerate(grades):
        for number, grade in enumerate(row, 1):
            full.add(str(case), number, grade)
    full_verdict = decide(full, run, run_context).verdict

    quick, flying = QuickSchedule(plan, run_context.baseline), deque()
    while True:
        while len(flying) < IN_FLIGHT and (job := quick.next()):
            flying.append(job)
        if not flying:
            break
        job = flying.popleft()
        grade = grades[int(job.case.id)][job.number - 1]
        part.add(job.case.id, job.number, grade)
        quick.record(Trial(job.case.id, job.number, grade, ATTEMPT))
    run.forecast = quick.forecast
    verdicts = full_verdict, decide(part, run, run_context).verdict
    assert "hold" not in verdicts
    return *(verdict == "block" for verdict in verdicts), part.attempts


def simulate(pool=None, releases=1000, with_baseline=True, seed=0):
    by_change = {}
    for number, change in enumerate(CHANGES):
        rng = np.random.default_rng([seed, number])
        full, quick, calls = np.array([release(rng, pool, change, with_baseline) for _ in range(releases)]).T
        by_change[change] = {"full": full.mean(), "quick": quick.mean(), "same": (full == quick).mean()}
        by_change[change] |= {"calls": calls.mean(), "wrong ship": (full > quick).mean()}
    mixed = {key: sum(share * by_change[change][key] for change, share in MIX.items()) for key in by_change["none"]}
    return by_change | {"the mix": mixed}


def pool_of(file):
    scores = json.loads(gzip.decompress(Path(file).read_bytes()))["raw_scored_generations"]
    return np.array([np.mean(trials) for trials in scores.values()])


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--rates", nargs="*", default=[])
    parser.add_argument("--releases", type=int, default=1000, help="for each set and each change")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    sets = [("typical", None, True), *((Path(file).name, pool_of(file), True) for file in options.rates)]
    sets.append(("typical, no baseline", None, False))
    with ProcessPoolExecutor() as workers:
        tables = [workers.submit(simulate, pool, options.releases, base, options.seed) for _, pool, base in sets]
        for (name, *_), table in zip(sets, tables, strict=True):
            print(f"\n{name:44}full blocks  quick blocks  same verdict  wrong SHIP  fewer calls")
            for change, row in table.result().items():
                shares = "".join(f"{row[key]:13.1%}" for key in ("full", "quick", "same", "wrong ship"))
                print(f"  {change:40}{shares}{CASES * TRIALS / row['calls']:12.2f}x")


if __name__ == "__main__":
    main()
