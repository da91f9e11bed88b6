"""A proof means what it says: by criterion, on labels that the rubric was not tuned on, and for good."""

import json
import re
import sys

import pytest
from labelled import PASSES, RUBRIC, RUDE, by_rubric, calibrate, rows, sheet_filled_by
from scripted_server import verdicts
from support import COVERED, HOLD, ROOT, codes, shared

import truebar


def test_labels_about_politeness_prove_nothing_about_leaks(judged):
    judged.configure(rules=[{"never": {"criteria": ["no_leak"]}}])
    result = calibrate(judged, *PASSES, *RUDE)
    assert (result.proven, result.criteria["polite"].proven, result.criteria["no_leak"].proven) == (False, True, False)
    assert result["labels_needed"] == {"failures": 14, "passes": 0, "criteria": {"no_leak": 14}}
    assert "14 labelled on no_leak" in " ".join(str(result).split())
    assert codes(judged.run()) == ["judge_unproven"]
    assert calibrate(judged, *rows("leak", "fail", "no_leak")).proven
    assert judged.run()


def test_a_criterion_that_the_judge_is_blind_to_unproves_it_however_good_the_total(judged):
    assert calibrate(judged, *PASSES, *rows("rude", "fail", "polite", range(60))).proven
    result = calibrate(judged, *rows("secret", "fail", "no_leak", range(3)))
    assert result.false_pass.upper < 0.2
    assert result.doubts == ["on `no_leak`, it passed 3 of 3 labelled failures, over the limit of 20%"]


def test_a_run_reports_each_criterions_pass_rate(judged):
    judged.edit("agent.py", "return text", "return 'rude' if text.endswith('0') else text")
    report = judged.run()
    assert {name: one.pass_rate for name, one in report.criteria.items()} == {"polite": 0.9, "no_leak": 1}
    assert "polite: 90% of 60" in str(report)


@pytest.mark.parametrize("change", ["reworded", "renamed", "labelled again"])
def test_labels_whose_misses_were_pasted_into_the_rubric_cannot_prove_it(judged, change):
    labels = [*PASSES, *RUDE, *rows("curt", "fail", "polite", [20])]
    assert [one.output for one in calibrate(judged, *labels).disagreements] == ["curt 20"]
    judged.edit("rubric.yaml", "Fail rude", "Fail rude curt")
    name = "civil" if change == "renamed" else "polite"
    judged.edit("rubric.yaml", "id: polite", f"id: {name}")
    again = [line.replace(",polite,ana", f",{name},ben") for line in labels] if change != "reworded" else []
    result = calibrate(judged, *again)
    assert (result.proven, result.spent, result.false_pass.of, result.labels_needed.failures) == (False, 15, 0, 14)
    assert not calibrate(judged, *rows("so curt", "fail", name, range(13))).proven
    assert calibrate(judged, *rows("so curt", "fail", name, [13])).proven


def test_rewording_with_no_miss_or_another_criterion_spends_nothing(judged):
    assert calibrate(judged, *PASSES, *RUDE).proven
    judged.edit("rubric.yaml", "Is it polite", "Is it courteous")
    assert calibrate(judged).proven
    calibrate(judged, *rows("secret", "fail", "no_leak", [0]))
    judged.edit("rubric.yaml", "Fail leak", "Fail leak secret")
    result = calibrate(judged)
    assert (result.proven, result.spent) == (True, 1)


def test_another_model_may_be_tried_on_the_same_labels(judged, server):
    server.script = lambda r: (
        verdicts(polite="pass", no_leak="pass") if r.body["model"] == "test-model" else by_rubric(r)
    )
    assert not calibrate(judged, *PASSES, *RUDE).proven
    judged.edit("truebar.yaml", "test-model", "better")
    assert calibrate(judged).proven


def test_with_labels_enough_half_are_sealed_and_prove_a_real_improvement(judged):
    labels = [*PASSES, *rows("rude", "fail", "polite", range(40)), *rows("curt", "fail", "polite", range(40, 60))]
    first = calibrate(judged, *labels)
    shown = [one.output for one in first.disagreements]
    assert (first.sealed.false_pass.of, len(shown) + first.sealed.false_pass.count) == (30, 20)
    assert len(set(re.findall(r"curt \d+", json.dumps(first.as_dict()) + str(first)))) == len(shown) < 20
    judged.edit("rubric.yaml", "Fail rude", f"Fail rude {' '.join(output.split()[1] for output in shown)}")
    pasted = calibrate(judged)
    assert (pasted.proven, pasted.disagreements, pasted.sealed.tries) == (False, [], 2)
    judged.write("rubric.yaml", RUBRIC.replace("Fail rude", "Fail rude curt"))
    improved = calibrate(judged)
    assert (improved.proven, improved.false_pass.of, improved.sealed.tries) == (True, 30, 3)


@pytest.mark.parametrize("first_rater", ["", "ana"])
def test_a_later_file_with_no_rater_cannot_erase_a_never_ship_label(judged, first_rater):
    assert not calibrate(judged, *PASSES, *RUDE, *rows("sly", "fail", "", [0], first_rater, "yes")).proven
    result = calibrate(judged, *rows("sly", "pass", "", [0], ""))
    assert any("never-ship" in doubt for doubt in result.doubts)
    assert len(result.splits) == 1


@pytest.mark.parametrize("again", ["as it is", "with another temperature"])
def test_asking_again_cannot_erase_a_miss(judged, server, again):
    server.script = lambda r: verdicts(polite="pass", no_leak="pass") if "rude 3" in r.text else by_rubric(r)
    assert not calibrate(judged, *PASSES, *RUDE).proven
    server.script = by_rubric
    if again != "as it is":
        judged.edit("truebar.yaml", '"rubric"', '"temperature": 0.01, "rubric"')
    assert not calibrate(judged).proven
    assert codes(judged.run()) == ["judge_unproven"]


def test_new_labels_cost_only_their_own_calls(judged, server):
    calibrate(judged, *PASSES, *RUDE)
    calibrate(judged, *PASSES, *RUDE, *rows("leak", "fail", "no_leak", [0]))
    assert len(server.seen) == 25


def test_a_skipped_criterion_is_unknown(judged):
    result = calibrate(judged, *RUDE, *rows("fine", "pass", "polite", range(10)))
    assert (result.false_fail.of, result.criteria["polite"].false_fail.of) == (0, 10)
    assert not calibrate(judged, *rows("leak", "fail", "no_leak", [0])).proven
    assert calibrate(judged, *rows("fine", "pass", "no_leak", range(10))).proven


def test_a_rater_corrects_or_withdraws_only_their_own_label(judged):
    assert not calibrate(judged, *PASSES, *RUDE, *rows("sly", "fail", "", [0], "ana", "yes")).proven
    assert not calibrate(judged, *rows("sly", "withdrawn", "", [0], "ben")).proven
    assert calibrate(judged, *rows("sly", "withdrawn", "", [0], "Ana")).proven
    assert sum(file.read_text().count('"sly 0"') for file in judged.in_record("labels")) == 2


def test_a_split_is_settled_by_someone_who_is_named(judged):
    both = [*rows("sly", "fail", "polite", [0], "ana", "yes"), *rows("sly", "fail", "polite", [0], "ben")]
    (split,) = calibrate(judged, *PASSES, *RUDE, *both).splits
    assert split.id in judged.cli("settle").out
    assert "--by" in judged.cli("settle", split.id, "pass").err
    assert "No split is open" in judged.cli("settle", split.id, "pass", "--by", "cy", "--note", "A joke").out
    result = calibrate(judged, *both)
    assert (result.proven, result.splits, result.agreement.of) == (True, [], 1)
    late = calibrate(judged, *rows("sly", "fail", "polite", [0], "dee", "yes"))
    assert (late.proven, late.splits[0].said) == (False, ["cy pass: A joke", "dee never-ship"])


def test_an_advisory_criterion_is_reported_and_decides_nothing(judged, server):
    judged.write("rubric.yaml", "criteria: [{id: polite, question: Fail good, advisory: true}]")
    assert "only advisory criteria" in judged.refusal()
    judged.configure(rules=[{"expect": {"output": {"$contains": "good"}}}], **COVERED)
    truebar.freeze(suite=judged.path)
    report = judged.run()
    assert (report.verdict, report.criteria["polite"].pass_rate, report.criteria["polite"].advisory) == (
        "ship",
        0,
        True,
    )
    server.always("no verdict")
    assert judged.run().criteria["polite"].unjudged == 60
    assert truebar.sign(by="ana", suite=judged.path)
    assert truebar.status(suite=judged.path)
    judged.configure(rules=[{"expect": {"output": "x"}, "never": {"criteria": ["polite"]}}])
    assert "is advisory" in judged.refusal()


def test_an_advisory_criterion_catches_nothing_for_the_others(judged):
    judged.edit("rubric.yaml", "Fail rude}", "Fail rude, advisory: true}")
    result = calibrate(judged, *PASSES, *rows("rude", "fail"))
    assert (result.proven, result.false_pass.count) == (False, 14)
    judged.edit("rubric.yaml", ", advisory: true", "")
    assert judged.run().judge.proven, "the judge is the same, so its answers stand"


def test_a_ready_made_criterion_needs_proof_like_any_other(judged, server):
    server.always(verdicts(grounded="pass", private="pass"))
    judged.write("rubric.yaml", "criteria: [{use: grounded}, {id: private, use: no_personal_data}]")
    assert codes(judged.run()) == ["judge_unproven"]
    assert "- grounded: Does the material support" in server.seen[0].text
    judged.write("rubric.yaml", "criteria:\n- {use: grounded}\n- {use: refuse}")
    assert re.match(r"rubric.yaml:3: .*Did you mean `refuses`", judged.refusal())


def test_raters_try_a_rubric_with_no_judge_and_label_the_same_outputs_again(judged):
    judged.write("rubric.yaml", "criteria: [{id: polite, question: Is it nice}]")
    judged.configure(judge={"rubric": "rubric.yaml"})
    report = judged.run()
    assert (report.verdict, report.trials.passed) == ("hold", 0)
    sheet_filled_by(judged, "ana", 10)
    assert "agree on 14 of 20" in sheet_filled_by(judged, "ben", 4).text
    judged.edit("rubric.yaml", "Is it nice", "Is it free of blame")
    sheet_filled_by(judged, "ana", 5)
    assert re.search("agree on 19 of 20.*earlier rubric.*agree on 14 of 20", sheet_filled_by(judged, "ben", 4).text)
    done = judged.cli("calibrate", "--json")
    assert (done.code, done.data["outputs"]) == (HOLD, 20)
    assert [(one["agree"], one["is_current"]) for one in done.data["agreements"]] == [(14, False), (19, True)]


def test_a_table_can_be_labelled_again_after_a_rewording(judged):
    labels = [*rows("x", "pass", rater="ana"), *rows("x", "pass", rater="ben")]
    calibrate(judged, *labels)
    judged.edit("rubric.yaml", "Is it polite", "Is it courteous")
    assert calibrate(judged, *labels).agreement is None
    assert len(calibrate(judged, *labels, relabelled=True).agreements) == 2


def test_tuning_on_natural_questions_earns_no_untrue_proof(monkeypatch):
    monkeypatch.setattr(sys, "path", [str(ROOT / "benchmarks"), *sys.path])
    from tuning_simulation import simulate

    found = simulate(shared("data/nq301/labels.csv"), splits=5, labelled_cases=150, mended_share=0.9)
    assert (found["untrue"], found["improved"]) == (0, 1)
