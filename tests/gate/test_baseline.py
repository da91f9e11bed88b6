"""Baselines, comparison, pairwise judging and limits on cost and latency."""

import gzip
import itertools
import json
import re
import shutil
from math import prod

import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from statsmodels.stats.contingency_tables import mcnemar
from support import BLOCK, HOLD, SHIP, WRONG_CALL, codes, shared

import truebar
from truebar.stats import paired
from truebar.stats.paired import Pair
from truebar.suite.editing import require

LOW_FLOOR = {"min_pass_rate": 0.1}


def wrong_on(*numbers):
    """An agent that labels message n correctly, but for these numbers."""
    return lambda given: (
        "billing"
        if given["n"] in numbers and given["label"] == "urgent"
        else ("urgent" if given["n"] in numbers else given["label"])
    )


def triage(suite, trials=10):
    labels = ["urgent"] * 8 + ["billing"] * 32
    cases = [
        {"id": f"m{n}", "input": {"n": n, "label": label}, "expect": {"output": label}}
        for n, label in enumerate(labels)
    ]
    return suite.make(cases, "def agent(given): return given['label']", trials=trials, gate=LOW_FLOOR)


def promote(suite, agent):
    suite.run(agent=agent)
    assert suite.cli("baseline").code == 0


def test_accuracy_up_and_recall_on_urgent_down_is_blocked_with_the_class_named(suite):
    promote(triage(suite), wrong_on(*range(10, 18)))

    def relaxed(given):
        return "billing" if given["label"] == "urgent" and truebar.current().trial <= 3 else given["label"]

    report = suite.run(agent=relaxed)
    assert (report.verdict, codes(report)) == ("block", ["worse_than_baseline"])
    assert report["baseline"]["change"] == pytest.approx(0.14)
    assert "the pass rate of the slice expected=urgent fell from 100% to 70%" in report["reasons"][0]["message"]
    done = suite.cli("compare", "--json")
    assert (done.code, done.data["change"], len(done.data["fixed"])) == (0, pytest.approx(0.14), 8)
    assert done.data["labels"]["expected=urgent"] == {"recall": {"a": 1, "b": 0.7}, "precision": {"a": 0.5, "b": 1}}
    assert done.data["summary"].startswith("B is better overall, but the pass rate of the slice expected=urgent fell")


def test_one_broken_case_blocks_on_a_fresh_clone(suite):
    promote(triage(suite), wrong_on(20))
    shutil.rmtree(suite.path / ".truebar")
    report = suite.run(agent=wrong_on(21))
    assert (codes(report), report["reasons"][0]["cases"], report["baseline"]["change"]) == (
        ["worse_than_baseline"],
        ["m21"],
        0,
    )
    compared = truebar.compare(suite=suite.path)
    assert (compared["fixed"], compared["broken"]) == (["m20"], ["m21"])
    assert len(truebar.runs(suite=suite.path)["runs"]) == 1


@pytest.mark.parametrize(("broken", "verdict"), [(5, "ship"), (6, "block")])
def test_one_trial_a_case_is_mcnemar(suite, broken, verdict):
    promote(triage(suite, trials=1), wrong_on())
    report = suite.run(agent=wrong_on(*range(10, 10 + broken)))
    assert (report.verdict, report["baseline"]["p_value"]) == (verdict, pytest.approx(0.5**broken))
    suite.configure(gate=LOW_FLOOR | {"ignore_drop_under": 0.2})
    assert truebar.regrade(suite=suite.path).verdict == "ship"


def test_trial_counts_may_differ_and_errors_that_could_hide_a_drop_hold(suite):
    promote(triage(suite, trials=3), wrong_on())
    suite.configure(trials=12)
    assert codes(suite.run(agent=wrong_on(9))) == ["worse_than_baseline"]
    assert codes(suite.run(agent=lambda given: 1 / 0 if given["n"] == 9 else given["label"])) == ["errors"]


def test_only_a_whole_run_is_promoted_and_never_by_itself(suite):
    triage(suite).run()
    assert not (suite.path / "record").exists()
    for options in ({"trials": 2}, {"agent": lambda given: given[0]}, {"quick": True}):
        suite.run(**options)
        assert suite.cli("baseline").code == WRONG_CALL


def test_a_baseline_is_regraded_when_grading_changes_and_mismatched_when_a_stimulus_does(suite):
    promote(triage(suite), None)
    shutil.rmtree(suite.path / ".truebar")
    cases = json.loads(suite.read("cases.yaml"))
    cases[0]["expect"]["output"] = "billing"
    suite.write("cases.yaml", cases)
    for _ in range(2):
        report = suite.run()
        assert (report.verdict, report["baseline"]["change"], report["baseline"]["regraded"]) == ("ship", 0, True)
    cases[1]["input"]["n"] = 99
    suite.write("cases.yaml", [*cases, cases[2] | {"id": "new"}])
    report = suite.run()
    assert (codes(report), report["reasons"][0]["cases"]) == (["baseline_mismatch"], ["m1"])
    assert report["baseline"]["not_compared"] == ["m1", "new"]
    first = truebar.runs(suite=suite.path)["runs"][-1]["run"]
    compared = truebar.compare(first, suite=suite.path)
    assert (sorted(compared["left_out"].values()), list(compared["differences"])) == ([["m1"], ["new"]], ["set"])
    assert suite.cli("baseline").code == suite.cli("run").code == SHIP
    assert len(list((suite.path / "record").rglob("*.gz"))) == 2


def test_a_lost_or_damaged_baseline_never_ships(suite):
    promote(triage(suite), None)
    trials = next((suite.path / "record").rglob("*.gz"))
    trials.write_bytes(trials.read_bytes()[:-9])
    assert suite.cli("run").code == WRONG_CALL
    trials.unlink()
    assert codes(suite.run()) == ["missing_record"]
    shutil.rmtree(suite.path / "record")
    assert codes(suite.run()) == ["missing_record"]


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("# é\ncases: c  # why", "# é\ncases: c  # why\nrequires: [baseline]\n"),
        ("cases: c\r\n", "cases: c\r\nrequires: [baseline]\r\n"),
        ("requires: [lock]  # é\ncases: c\n", "requires: [lock, baseline]  # é\ncases: c\n"),
        ("requires:\n- lock\n# kept\ncases: c\n", "requires: [lock, baseline]\n# kept\ncases: c\n"),
        ('{"cases": "c"}', '{"requires": ["baseline"], "cases": "c"}'),
    ],
)
def test_requires_is_added_and_all_else_is_kept(tmp_path, before, after):
    (file := tmp_path / "truebar.yaml").write_bytes(before.encode())
    require(file, "baseline")
    assert file.read_bytes().decode() == after


@pytest.mark.parametrize(
    ("body", "gate", "code"),
    [
        ("use('m', cost=0.02)", {"max_cost_per_trial": 0.02}, SHIP),
        ("use('m', cost=0.03)", {"max_cost_per_trial": 0.02}, BLOCK),
        ("use('unpriced', input_tokens=1, output_tokens=1)", {"max_cost_per_trial": 0.02}, HOLD),
        ("truebar.current().trial == 1 and use('m', cost=0)", {"max_cost_per_trial": 0.02}, HOLD),
        ("time.sleep(0.05)", {"max_p95_seconds": 0.01}, BLOCK),
        ("pass", {"max_p95_seconds": 60}, SHIP),
    ],
)
def test_limits_on_cost_and_latency(suite, body, gate, code):
    agent = f"import time\ndef agent(text): use = truebar.current().report_usage; {body}; return text"
    assert suite.make({"expect": {"output": "x"}}, agent, trials=3, gate=gate).run().exit_code == code


COUNT = st.integers(1, 5).flatmap(lambda trials: st.tuples(st.integers(0, trials), st.just(trials)))


@given(st.lists(st.tuples(COUNT, COUNT).map(lambda both: Pair(*both[0], *both[1])), min_size=1, max_size=4))
def test_the_exact_test_is_a_sum_of_hypergeometrics(pairs):
    laws = [stats.hypergeom.pmf(range(p.ky + 1), p.kx + p.ky, p.x + p.y, p.ky) for p in pairs]
    outcomes = itertools.product(*(enumerate(law) for law in laws))
    wanted = sum(
        prod(chance for _, chance in one) for one in outcomes if sum(y for y, _ in one) <= sum(p.y for p in pairs)
    )
    assert paired.p_worse(pairs) == pytest.approx(wanted)
    x, kx, y, ky = pairs[0]
    assert paired.fisher(pairs[0]) == pytest.approx(stats.fisher_exact([[y, ky - y], [x, kx - x]], "less").pvalue)


@pytest.mark.parametrize(("broken", "fixed"), [(9, 2), (700, 400), (5200, 5000)])
def test_large_sets_agree_with_mcnemar(broken, fixed):
    pairs = [Pair(1, 1, 0, 1)] * broken + [Pair(0, 1, 1, 1)] * fixed + [Pair(1, 1, 1, 1)] * 50
    assert paired.p_worse(pairs) == pytest.approx(mcnemar([[50, broken], [fixed, 0]]).pvalue / 2, rel=1e-6, abs=0)


def replay(suite, server, pairs):
    """Each pair is (input, old reply, new reply, the winner old-first, the winner new-first), a winner being 1 or 2."""
    suite.write(
        "cases.json", [{"id": n, "input": pair[0], "expect": {"recorded": True}} for n, pair in enumerate(pairs)]
    )
    suite.write("truebar.yaml", {"cases": "cases.json", "trials": 1, "judge": server.settings()})
    runs = []
    for side in (1, 2):
        rows = (
            json.dumps({"case": n, "trial": 1, "output": pair[side], "passed": True}) for n, pair in enumerate(pairs)
        )
        runs.append(truebar.import_run(suite.write("trials.jsonl", "\n".join(rows)), suite=suite.path).run.id)

    def recorded_choice(request):
        parts = {name: text for name, _, text in re.findall(r"<([\w-]+)-(\w+)>\n(.*?)\n</\1-\2>", request.text, re.S)}
        _, old, _, old_first, new_first = next(pair for pair in pairs if pair[0] == parts["input"])
        swapped = parts["first-output"] != old
        winner = new_first if swapped else old_first
        return winner and json.dumps(
            {"reason": "As recorded.", "winner": "first" if (winner == "1") != swapped else "second"}
        )

    server.script = recorded_choice
    return suite.cli("compare", *runs, "--pairwise", "--json").data["pairwise"]


def test_a_winner_that_follows_the_order_is_a_tie_and_a_broken_judge_is_no_tie(suite, server):
    winners = [("2", "2"), ("2", "2"), ("1", "1"), ("1", "2"), ("2", "")]
    found = replay(suite, server, [(f"q{n}", "old", "new", *both) for n, both in enumerate(winners)])
    assert [found[key] for key in ("wins", "losses", "ties", "errors", "followed_order_rate")] == [2, 1, 1, 1, 0.25]


@pytest.mark.parametrize(("model", "same_verdict"), [("GPT-4", 95), ("ChatGPT", 71)])
def test_llmbar_gives_its_published_counts(suite, server, model, same_verdict):
    rows = json.loads(gzip.decompress(shared(f"data/llmbar/{model}.result.json.gz").read_bytes()))
    pairs = [
        (
            row["input"],
            row["output_1"],
            row["output_2"],
            *(row["results"][0][f"swap = {s}"]["winner"] for s in (False, True)),
        )
        for row in rows
    ]
    found = replay(suite, server, pairs)
    assert (found["same_verdict"], found["followed_order"]) == (same_verdict, 100 - same_verdict)
