"""Random sequences of work against a model of what may be released, and the same with each rule taken out.

python benchmarks/sequences.py [--sequences 2000] [--seed 0] [--without-rules]
"""

import argparse
import sys
from pathlib import Path
from unittest.mock import patch

from hypothesis import HealthCheck, Phase, seed, settings
from hypothesis.stateful import run_state_machine_as_test

sys.path.insert(0, str(Path(__file__).parents[1] / "tests/helpers"))
from release_machine import ReleaseMachine

from truebar.gate import standing

real_failure_in = standing.failure_in
# For each rule, what to put in the place of the code that holds it.
RULES = {
    "a never-ship failure stays": (
        "truebar.workflows.execution.failure_in",
        lambda case, *rest: real_failure_in(case, *rest) if case.regression else None,
    ),
    "a failed regression case stays": (
        "truebar.workflows.execution.failure_in",
        lambda case, *rest: None if case.regression else real_failure_in(case, *rest),
    ),
    "a never-ship label stays": ("truebar.gate.standing._labelled", lambda labels: []),
    "a failure lapses the sign-off": ("truebar.workflows.sign.open_failures", lambda *given: ([], [])),
    "a changed agent needs 30 trials": ("truebar.workflows.execution.CLEAN_TRIALS", 1),
    "a crash stays": ("truebar.agents.executor.blame_for", lambda *given: ""),
    "an outage is retried": ("truebar.runner.schedule._OUTAGES_TO_GIVE_UP", 0),
    "sign decides on all full runs": ("truebar.workflows.sign.pooled_reasons", lambda *given: []),
    "later runs under a floor lapse the sign-off": ("truebar.workflows.sign.clearly_missed_floors", lambda *given: []),
    "a worse baseline needs a review": ("truebar.workflows.promote.drops", lambda *given: []),
}


def try_sequences(count, number, phases):
    chosen = settings(
        max_examples=count,
        stateful_step_count=15,
        deadline=None,
        database=None,
        phases=phases,
        report_multiple_bugs=False,
        suppress_health_check=list(HealthCheck),
    )
    run_state_machine_as_test(seed(number)(lambda: ReleaseMachine()), settings=chosen)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--sequences", type=int, default=2000)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--without-rules", action="store_true", help="see that taking out any one rule is noticed")
    options = parser.parse_args()
    if not options.without_rules:
        try_sequences(options.sequences, options.seed, [Phase.generate])
        print(f"{options.sequences:,} sequences: nothing was found")
        return
    for rule, (target, replacement) in RULES.items():
        with patch(target, replacement):
            try:
                try_sequences(options.sequences, options.seed, [Phase.generate])
            except AssertionError:
                print(f"noticed: {rule}", flush=True)
            else:
                raise SystemExit(f"NOT noticed: {rule}")


if __name__ == "__main__":
    main()
