"""Can tuning a rubric on what `calibrate` shows earn a proof that is untrue?

    python benchmarks/tuning_simulation.py labels.csv --splits 200

The file has `case`, `output`, `label` and `judge`. The scripted judge gives the recorded verdict, unless the output
was pasted into its rubric. Half of the cases are labelled, and the other half stand for what it meets later.
"""

import argparse
import random
from collections import Counter

from truebar.gate.proof import Exam
from truebar.judge.labels import read_labels
from truebar.judge.outputs import labelled_outputs
from truebar.judge.tuning import mark_spent, tries_at_the_labels, with_misses, with_seals
from truebar.reporting.results.calibration import CalibrateResult
from truebar.types import CriterionRoles, CriterionVerdict, Gate, JudgeInput, Label, Tuning
from truebar.values import digest

ROLES = CriterionRoles(deciding=frozenset(["correct"]))
ROUNDS = 10


class Team:
    """Labels, a judge and a record, kept as `calibrate` keeps them."""

    def __init__(self, recorded, gate):
        self.recorded, self.gate = recorded, gate
        self.labels, self.tunings, self.pasted, self.mended = [], [], set(), set()

    def add(self, rows):
        new = [Label(row.case, JudgeInput(row.case, row.output), row.passed, "model-labelled") for row in rows]
        self.labels += with_seals(new, self.labels, self.gate.max_false_pass)

    def passes(self, case, output):
        return self.recorded[case, output] and (case, output) not in self.pasted and (case, output) not in self.mended

    def calibrate(self, attempt):
        items, wording = labelled_outputs(self.labels), digest([sorted(self.pasted), len(self.mended), attempt])
        for item in items:
            item.under(ROLES, ROLES.deciding)
            verdict = "pass" if self.passes(item.case, item.judge_input.output) else "fail"
            item.answers = [{"correct": CriterionVerdict("", verdict)}]
        today = Tuning("", "scripted", wording, {"correct": wording})
        mark_spent(items, self.tunings, today.wordings)
        exam = Exam(items, self.gate, ROLES, tries_at_the_labels(today, self.tunings))
        self.tunings.append(with_misses(today, items))
        return CalibrateResult.of(exam), not any(exam.doubts())

    def paste_misses(self, result, most):
        misses = [one for one in result.disagreements if one.kind == "false_pass"]
        self.pasted |= {(one.case, one.output) for one in misses[:most]}


def one_split(rows, rng, labelled_cases, mended_share, gate):
    """What came of ten rounds of pasting, and then of a real improvement."""
    cases = sorted({row.case for row in rows})
    rng.shuffle(cases)
    labelled, unseen = set(cases[:labelled_cases]), set(cases[len(cases) // 2 :])
    failures = [row for row in rows if row.case in unseen and not row.passed]
    team = Team({(row.case, row.output): row.judge for row in rows}, gate)
    team.add([row for row in rows if row.case in labelled])
    truth = sum(team.passes(row.case, row.output) for row in failures) / len(failures)
    seen = Counter()
    for attempt in range(ROUNDS + 1):
        result, is_proven = team.calibrate(attempt)
        is_under = (result.false_pass.upper or 1) < truth
        seen |= Counter(under=is_under, proven=is_proven, untrue=is_under and is_proven)
        team.paste_misses(result, 5)
    every = result.exam.rates[""].every_false_pass
    seen["naive"] = (every.upper or 1) < truth

    team.mended = {(row.case, row.output) for row in rows if not row.passed and rng.random() < mended_share}
    result, is_proven = team.calibrate("improved")
    if (needed := result.labels_needed.failures) and not is_proven:
        team.add(list({row.case: row for row in failures}.values())[:needed])
        _, is_proven = team.calibrate("improved")
    return seen + Counter(improved=is_proven, asked=needed or 0)


def simulate(file, splits, labelled_cases, mended_share, seed=1):
    """Shares of the splits, but for `asked`, which is a mean number of labels."""
    rows, rng = list({(row.case, row.output): row for row in read_labels(file)}.values()), random.Random(seed)
    total = Counter()
    for _ in range(splits):
        total += one_split(rows, rng, labelled_cases, mended_share, Gate())
    return {name: total[name] / splits for name in ("untrue", "under", "naive", "proven", "improved", "asked")}


if __name__ == "__main__":
    from pathlib import Path

    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", type=Path)
    parser.add_argument("--splits", type=int, default=200)
    options = parser.parse_args()
    for cases, mended in ((150, 0.9), (25, 0.9), (25, 1.0)):
        found = simulate(options.file, options.splits, cases, mended)
        print(f"{cases} cases labelled, {mended:.0%} of misses mended:", {k: round(v, 3) for k, v in found.items()})
