"""The labels that `calibrate` asks for give a proof, and one fewer does not."""

import pytest
from labelled import PASSES, RUDE, calibrate, rows, sheet_filled_by


def test_with_several_failures_on_each_case(judged):
    caught = [row for n in range(4) for row in rows(f"rude v{n}", "fail", "polite", range(5))]
    needed = calibrate(judged, *PASSES, *caught, *rows("curt", "fail", "polite", range(2))).labels_needed.failures
    assert not calibrate(judged, *rows("rude", "fail", "polite", range(5, 4 + needed))).proven
    assert calibrate(judged, *rows("rude", "fail", "polite", [4 + needed])).proven


def test_with_one_criterion_over_the_limit(judged):
    labels = [*PASSES, *rows("rude", "fail", "polite", range(40)), *rows("secret", "fail", "no_leak", [0])]
    needed = calibrate(judged, *labels).labels_needed
    assert (needed.failures, needed.criteria) == (4, {"no_leak": 4})
    assert not calibrate(judged, *rows("leak", "fail", "no_leak", range(40, 43))).proven
    assert calibrate(judged, *rows("leak", "fail", "no_leak", [43])).proven


@pytest.mark.parametrize(("passed", "needed"), [(6, 4), (0, 10)])
def test_with_too_many_false_fails(judged, passed, needed):
    labels = [*RUDE, *PASSES[:passed], *rows("not rude", "pass", cases=range(4))]
    assert calibrate(judged, *labels).labels_needed.passes == needed
    assert not calibrate(judged, *rows("good", "pass", cases=range(needed - 1))).proven
    assert calibrate(judged, *rows("good", "pass", cases=[needed])).proven


def test_no_labels_make_up_for_a_never_ship_miss(judged):
    result = calibrate(judged, *PASSES, *RUDE, *rows("sly", "fail", cases=[20], never_ship="yes"))
    assert (result.labels_needed.failures, "no number of labels" in str(result)) == (None, True)


def test_labels_count_before_there_is_a_judge(judged):
    judged.configure(judge={"rubric": "rubric.yaml"})
    needed = calibrate(judged, *PASSES[:7], *RUDE[:9]).labels_needed
    assert (needed.failures, needed.passes) == (5, 3)


@pytest.mark.parametrize(("never", "said"), [([], "Add 9 cases."), (["no_leak"], "Add 9 cases that are asked")])
def test_a_suite_with_too_few_cases_for_a_proof_is_told_so(judged, server, never, said):
    cases = [{"id": f"c{n}", "input": f"good {n}"} for n in range(5)]
    rules = {"rules": [{"never": {"criteria": never}}]} if never else {}
    judged.make(cases, judge=server.settings() | {"rubric": "rubric.yaml"}, **rules)
    (note,) = calibrate(judged, *rows("leak", "fail", "no_leak", range(3))).notes
    assert said in note


def test_a_second_rater_is_asked_for_only_until_there_is_one(judged):
    judged.run()
    assert "A second rater" in sheet_filled_by(judged, "ana", 0).text
    assert "A second rater" not in sheet_filled_by(judged, "ben", 0).text
