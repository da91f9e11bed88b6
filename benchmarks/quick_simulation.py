"""False alarms, power and calls saved, by seeded simulation through Truebar's own gate and schedulers.

    python benchmarks/quick_simulation.py [fresh] [replay] [sizes] [--rates FILE ...] [--conversations FILE]

`fresh` is for a change that reaches every request, and `replay` adds those that reach few or none. Their releases are
120 cases of 10 trials, with a floor 5 points under the baseline's true rate. `sizes` is for other numbers of each.
`--rates` adds a set drawn from a CRUXEval results file. `--conversations` is a file of tau-bench trajectories, which
says how far a change to one tool's result reaches.
"""

import argparse
import gzip
import json
from functools import partial
from itertools import product
from pathlib import Path

import numpy as np
from releases import CRITICAL_SHARE, FRESH, NEVER, PAIRED, SLICES, WHOLE, Release, baseline_of, plan_of, verdicts

from truebar.stats import paired

CASES, TRIALS = 120, 10
MIX = {"none": 0.5, "better by 4": 0.2, "worse by 3": 0.1, "worse by 10": 0.1, "never-ship": 0.1}
CHANGES = [*MIX, "one slice loses 20%"]
PULL_REQUESTS = {"no request": 0.4, "one tool, the mix": 0.3, "every request, the mix": 0.3}
SIZES = list(product((20, 120, 1000), (3, 10, 30, 100, 1000)))


def true_rates(rng, pool, cases=CASES):
    """From the pool, or else typical: 80% of cases nearly always pass, 5% nearly never, and 15% are flaky."""
    if pool is not None:
        return rng.choice(pool, cases, replace=False)
    kind, u = rng.random((2, cases))
    return np.select([kind < 0.8, kind < 0.85], [u ** (1 / 200), 1 - u ** (1 / 50)], 0.2 + 0.7 * u)


def changed(rng, rates, change):
    if change == "better by 4":
        return 1 - (1 - rates) * max(1 - 0.04 / (1 - rates.mean()), 0)
    if change == "one slice loses 20%":
        return rates * np.where(np.arange(CASES) % SLICES == 0, 0.8, 1)
    if change.startswith("lose"):
        return rates * (1 - int(change.split()[-1].rstrip("%")) / 100)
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


def results_of(rng, luck, rates, change):
    results = (luck < changed(rng, rates, change)[:, None]).astype(int)
    if change == "never-ship":
        results[rng.integers(round(CRITICAL_SHARE * CASES)), rng.random(TRIALS) < 0.2] = NEVER
    return results


def fresh_release(rng, pool, change, with_baseline=True):
    rates = true_rates(rng, pool)
    baseline = baseline_of(rng.binomial(TRIALS, rates), TRIALS) if with_baseline else None
    results = results_of(rng, rng.random((CASES, TRIALS)), rates, change)
    return Release(plan_of(CASES, TRIALS, rates.mean() - 0.05), baseline, results)


def replayed_release(rng, pool, change, reach):
    """`reach` gives each trial's live calls and all its calls. The change acts on the trials with a live call.

    A trial keeps the baseline's luck as often as the share of its calls that were replayed.
    """
    rates, (luck, new_luck, keeps) = true_rates(rng, pool), rng.random((3, CASES, TRIALS))
    live, calls = reach(rng)
    before = (luck < rates[:, None]).astype(int)
    after = results_of(rng, np.where(keeps < live / calls, new_luck, luck), rates, change)
    replayed = np.select([live == 0, live < calls], [WHOLE, PAIRED], FRESH)
    plan, baseline = plan_of(CASES, TRIALS, rates.mean() - 0.05), baseline_of(before.sum(1), TRIALS, before)
    return Release(plan, baseline, np.where(live > 0, after, before), replayed, live / calls.mean())


def no_request(rng):
    return np.zeros((CASES, TRIALS)), np.ones((CASES, TRIALS))


def a_tenth(rng, live=1.0):
    reached = rng.permutation(CASES) < CASES // 10
    return np.outer(reached, np.full(TRIALS, live)), np.ones((CASES, TRIALS))


def one_tool(rng, tools):
    """Each case is one of the recorded tasks, and each of its trials one of that task's conversations."""
    calls = tools[rng.integers(len(tools))]
    drawn = calls[rng.integers(calls.shape[0], size=(CASES, 1)), rng.integers(calls.shape[1], size=(CASES, TRIALS))]
    return drawn[..., 0], drawn[..., 1]


def random_agent(rng, pool):
    """No request changes, but the agent's own chance decides every result anew."""
    release, rates = replayed_release(rng, pool, "none", no_request), true_rates(rng, pool)
    before, after = (rng.random((2, CASES, TRIALS)) < rates[:, None]).astype(int)
    return release._replace(
        plan=plan_of(CASES, TRIALS, rates.mean() - 0.05),
        baseline=baseline_of(before.sum(1), TRIALS, before),
        results=after,
        again=lambda case: int(rng.random() < rates[case]),
    )


def sized_release(rng, cases, trials, is_flaky, is_worse):
    """The floor is five standard errors under the true rate. The drop is what a full run catches 4 times in 5."""
    rates = rng.uniform(0.2, 0.9, cases) if is_flaky else true_rates(rng, None, cases)
    passes, error = rng.binomial(trials, rates), np.sqrt((rates * (1 - rates)).sum() / trials) / cases
    drop = is_worse * paired.smallest_drop_caught([paired.Pair(x, trials, x, trials) for x in passes.tolist()])
    results = (rng.random((cases, trials)) < rates[:, None] * (1 - drop / rates.mean())).astype(int)
    return Release(plan_of(cases, trials, rates.mean() - 5 * error), baseline_of(passes, trials), results)


def measure(make, releases, seed):
    rng = np.random.default_rng(seed)
    full, quick, calls = np.array([verdicts(make(rng)) for _ in range(releases)]).T
    shares = {"full": full, "quick": quick, "same": full == quick, "wrong ship": full > quick, "calls": calls}
    return {key: float(values.mean()) for key, values in shares.items()}


def mixed(rows, shares):
    return {key: sum(share * rows[name][key] for name, share in shares.items()) for key in rows[next(iter(shares))]}


def fresh(pool=None, releases=1000, seed=0, with_baseline=True):
    rows = {
        change: measure(
            partial(fresh_release, pool=pool, change=change, with_baseline=with_baseline), releases, [seed, n]
        )
        for n, change in enumerate(CHANGES)
    }
    return rows | {"the mix": mixed(rows, MIX)}


def narrow(pool=None, releases=1000, seed=0):
    """A change that reaches a tenth of the cases, from their first request or from halfway."""
    reaches = {"a tenth": a_tenth, "a tenth from halfway": partial(a_tenth, live=0.5)}
    return {
        f"{name}, {change}": measure(
            partial(replayed_release, pool=pool, change=change, reach=reaches[name]), releases, [seed, 10 + n]
        )
        for n, (name, change) in enumerate(product(reaches, ("none", "lose 10%", "lose 20%")))
    }


def pull_requests(tools, every_request, pool=None, releases=1000, seed=0):
    """`every_request` is the row of the mix from `fresh`."""
    by_tool = partial(replayed_release, pool=pool, reach=partial(one_tool, tools=tools))
    rows = {change: measure(partial(by_tool, change=change), releases, [seed, 20 + n]) for n, change in enumerate(MIX)}
    rows = {f"one tool, {change}": row for change, row in (rows | {"the mix": mixed(rows, MIX)}).items()}
    unchanged = partial(replayed_release, pool=pool, change="none", reach=no_request)
    rows["no request"] = measure(unchanged, releases, [seed, 30])
    rows["no request, a random agent"] = measure(partial(random_agent, pool=pool), releases, [seed, 31])
    rows["every request, the mix"] = every_request
    return rows | {"all pull requests": mixed(rows, PULL_REQUESTS)}


def sized(cases, trials, is_flaky, is_worse, releases, seed=0):
    make = partial(sized_release, cases=cases, trials=trials, is_flaky=is_flaky, is_worse=is_worse)
    return measure(make, releases, [seed, cases, trials, is_flaky, is_worse])


def read(file):
    return json.loads(gzip.decompress(Path(file).read_bytes()))


def pool_of(file):
    return np.array([np.mean(trials) for trials in read(file)["raw_scored_generations"].values()])


def tools_of(file):
    """For each tool whose result a model reads, by task and trial: the calls after its first result, and all calls."""
    conversations, tools = read(file), {}
    shape = [1 + max(one[key] for one in conversations) for key in ("task_id", "trial")]
    for name in sorted({said["name"] for one in conversations for said in one["traj"] if said["role"] == "tool"}):
        calls = tools[name] = np.zeros((*shape, 2))
        for one in conversations:
            is_call = np.array([said["role"] == "assistant" for said in one["traj"]])
            is_after = np.cumsum([said["role"] == "tool" and said["name"] == name for said in one["traj"]]) > 0
            calls[one["task_id"], one["trial"]] = (is_call & is_after).sum(), is_call.sum()
    return [calls for calls in tools.values() if calls[..., 0].any()]


def show(title, rows):
    if title:
        print(f"\n{title:46}full blocks  quick blocks  same verdict  wrong SHIP  fewer calls")
    for name, row in rows.items():
        shares = "".join(f"{row[key]:13.1%}" for key in ("full", "quick", "same", "wrong ship"))
        saved = f"{1 / row['calls']:12.2f}x" if row["calls"] else f"{'no call':>13}"
        print(f"  {name:42}{shares}{saved}", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("tables", nargs="*", default=["fresh"])
    parser.add_argument("--rates", nargs="*", default=[])
    parser.add_argument("--conversations")
    parser.add_argument("--releases", type=int, default=1000, help="for each row")
    parser.add_argument("--replayed-releases", type=int, default=300, help="for each row of `replay`")
    parser.add_argument(
        "--most-trials", type=float, default=1e6, help="for each row of `sizes`, but 10 releases or more"
    )
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    if unknown := set(options.tables) - {"fresh", "replay", "sizes"}:
        parser.error(f"there is no table {min(unknown)}")
    if "replay" in options.tables and not options.conversations:
        parser.error("`replay` needs --conversations")
    seed, few = options.seed, options.replayed_releases
    sets = {"typical": None} | {Path(file).name: pool_of(file) for file in options.rates}
    for name, pool in sets.items() if {"fresh", "replay"} & set(options.tables) else ():
        show(name, rows := fresh(pool, options.releases, seed))
        if "replay" in options.tables:
            show("", pull_requests(tools_of(options.conversations), rows["the mix"], pool, few, seed))
            show("", narrow(pool, few, seed))
    if "fresh" in options.tables:
        show("typical, no baseline", fresh(None, options.releases, seed, with_baseline=False))
    for cases, trials in SIZES if "sizes" in options.tables else ():
        releases = int(np.clip(options.most_trials / (cases * trials), 10, options.releases))
        rows = {
            f"{'all flaky' if is_flaky else 'typical'}, {'worse' if is_worse else 'unchanged'}": sized(
                cases, trials, is_flaky, is_worse, releases // 2 if is_worse else releases, seed
            )
            for is_worse, is_flaky in product((False, True), repeat=2)
        }
        show(f"{cases} cases, {trials} trials, {releases} or {releases // 2} runs", rows)


if __name__ == "__main__":
    main()
