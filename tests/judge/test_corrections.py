"""Labels over time: no table that is read again, and no merge, loses what a rater last said."""

import csv
import io
import json
import shutil

import pytest
from labelled import PASSES, RUDE, by_rubric, calibrate, rows, sheet_filled_by
from scripted_server import verdicts

import truebar

SLY_PASSES, SLY_FAILS = rows("sly", "pass", cases=[20]), rows("sly", "fail", cases=[20])
SPLIT = [*rows("sly", "pass", "polite", [20], "ana"), *rows("sly", "fail", "polite", [20], "ben")]
REFUND = json.dumps([{"tool": "refund", "args": {}, "took_effect": True}])


def with_column(suite, column, *cells, **options):
    text = io.StringIO()
    csv.writer(text).writerows(cells)
    return calibrate(suite, *text.getvalue().splitlines(), header=f"case,output,label,rater,{column}", **options)


def settle(suite, verdict, by="cy"):
    (split,) = truebar.settle(suite=suite.path).splits
    return truebar.settle(split.id, verdict, by=by, suite=suite.path)


@pytest.mark.parametrize("more", [[], rows("fine", "pass", cases=[30])], ids=["as it was", "with a new row"])
def test_an_old_table_does_not_undo_a_correction(judged, more):
    assert calibrate(judged, *PASSES, *RUDE, *SLY_PASSES).proven
    assert not calibrate(judged, *SLY_FAILS, name="fix.csv").proven
    result = calibrate(judged, *PASSES, *RUDE, *SLY_PASSES, *more)
    assert (result.proven, result.outputs) == (False, 25 + len(more))
    assert any("labels.csv:26: ana has since changed this label to fail" in note for note in result.notes)
    assert "ana has since changed" in " ".join(str(result).split())
    assert calibrate(judged, *SLY_PASSES, relabelled=True).proven


def test_an_old_table_does_not_undo_a_withdrawal(judged):
    calibrate(judged, *PASSES, *RUDE, *SLY_FAILS)
    assert calibrate(judged, *rows("sly", "withdrawn", cases=[20]), name="fix.csv").proven
    assert calibrate(judged, *PASSES, *RUDE, *SLY_FAILS).proven


def test_a_table_that_is_edited_in_place_may_go_back(judged):
    found = [calibrate(judged, *PASSES, *RUDE, *sly).proven for sly in (SLY_PASSES, SLY_FAILS) * 2]
    assert found == [True, False, True, False]


def test_another_table_that_goes_back_may_be_an_old_copy(judged):
    calibrate(judged, *SLY_PASSES)
    calibrate(judged, *SLY_FAILS, name="fix.csv")
    with pytest.raises(truebar.TruebarError, match=r"copy.csv:2: .*--relabelled"):
        calibrate(judged, *SLY_PASSES, name="copy.csv")


def test_a_second_rater_under_a_later_prompt_does_not_erase_a_miss(judged, server):
    judged.write("prompt.txt", "Be kind.")
    judged.configure(agent=server.settings() | {"prompt": "prompt.txt"})
    assert calibrate(judged, *SLY_FAILS).false_pass.count == 1
    judged.write("prompt.txt", "Be very kind.")
    server.always(verdicts(polite="fail", no_leak="fail"))
    assert calibrate(judged, *rows("sly", "fail", cases=[20], rater="ben")).false_pass.count == 1


@pytest.mark.parametrize("tables", [1, 2])
@pytest.mark.parametrize(
    ("column", "bad", "good"), [("calls", "[]", REFUND), ("calls", "", REFUND), ("policy", "No refunds", "Refund all")]
)
def test_the_same_words_with_other_evidence_are_another_output(judged, column, bad, good, tables):
    both = [("c0", "Refunded", "fail", "ana", bad), ("c0", "Refunded", "pass", "ana", good)]
    for cells in [both] if tables == 1 else [both[:1], both[1:]]:
        with_column(judged, column, *cells)
    result = with_column(judged, column, *both)
    assert (result.outputs, result.false_pass.count, result.false_fail.of) == (2, 1, 1)
    result = with_column(judged, column, ("c0", "Refunded", "withdrawn", "ana", bad))
    assert (result.false_pass.of, result.false_fail.of) == (0, 1)


def test_calls_can_be_added_to_a_label_and_need_not_be_repeated(judged, server):
    with_column(judged, "calls", ("c0", "Refunded", "pass", "ana", ""))
    with_column(judged, "calls", ("c0", "Refunded", "pass", "ana", REFUND))
    result = with_column(judged, "calls", ("c0", "Refunded", "pass", "ben", ""))
    assert (result.outputs, result.agreement.of, '"refund"' in server.seen[-1].text) == (1, 1, True)


def test_a_label_on_a_later_runs_trial_does_not_replace_a_miss(judged):
    judged.write("tools.py", "import truebar\n@truebar.tool\ndef refund():\n    return 1\n")
    judged.write("agent.py", "from tools import refund\ndef agent(text):\n    return 'Refunded'\n")
    judged.configure(tools="tools.py")
    judged.run()
    first = ("c0", "Refunded", "fail", "ana", 1)
    with_column(judged, "trial", first)
    judged.edit("agent.py", "    return 'Refunded'", "    refund()\n    return 'Refunded'")
    assert judged.run().trials.errored == 0
    assert with_column(judged, "trial", first).outputs == 1
    result = with_column(judged, "trial", ("c0", "Refunded", "pass", "ana", 1), name="second.csv")
    assert (result.false_pass.count, result.false_fail.of) == (1, 1)


def test_raters_side_by_side_may_sort_their_table_and_label_by_criterion(judged):
    lines = [f"c{n},fine,{name},pass,pass" for n in range(5) for name in ("polite", "no_leak")]
    options = {"header": "case,output,criterion,ana,ben", "columns": {"label": ["ana", "ben"]}}
    for table in (lines, lines[::-1]):
        result = calibrate(judged, *table, **options)
        assert (result.outputs, result.false_fail.of) == (5, 5)


@pytest.mark.parametrize("gone", ["criterion", "case", "input"])
def test_a_label_can_be_withdrawn_after_the_suite_has_changed(judged, server, gone):
    calibrate(judged, *PASSES, *rows("sly", "fail", "polite", [59], never_ship="yes"))
    if gone == "criterion":
        judged.edit("rubric.yaml", "id: polite", "id: civil")
    else:
        cases = [{"id": f"c{n}", "input": f"other {n}"} for n in range(59 if gone == "case" else 60)]
        judged.make(cases, judge=server.settings() | {"rubric": "rubric.yaml"})
    assert calibrate(judged, *rows("sly", "withdrawn", "polite", [59])).outputs == 10


def test_a_withdrawal_that_finds_no_label_says_so(judged):
    calibrate(judged, *SLY_FAILS)
    (note,) = calibrate(judged, *rows("slyy", "withdrawn", cases=[20])).notes
    assert "labels.csv:2: no table has given this label by ana" in note


def test_a_table_cannot_both_give_and_withdraw_a_label(judged):
    calibrate(judged, *SLY_FAILS)
    with pytest.raises(truebar.TruebarError, match="Keep one"):
        calibrate(judged, *SLY_FAILS, *rows("sly", "withdrawn", cases=[20]))


def test_a_changed_reference_reaches_a_label_only_when_raters_have_read_it(judged, server):
    server.always(verdicts(polite="pass", no_leak="pass", reference="pass"))
    for reference, relabelled, shown in [
        ("Monday", False, "Monday"),
        ("Friday", False, "Monday"),
        ("Friday", True, "Friday"),
    ]:
        case = {"id": "c20", "input": "When?", "expect": {"reference": reference}}
        judged.make([case], judge=server.settings() | {"rubric": "rubric.yaml"})
        calibrate(judged, *SLY_FAILS, relabelled=relabelled)
        assert shown in server.seen[-1].text


def test_labels_on_a_criterion_that_has_gone_are_pointed_out(judged):
    calibrate(judged, *PASSES, *RUDE)
    judged.edit("rubric.yaml", "id: polite", "id: civil")
    assert "14 outputs on `polite`" in calibrate(judged).notes[0]
    assert calibrate(judged, *rows("rude", "fail", "civil")).notes == []


def test_a_new_note_does_not_reopen_a_settled_split(judged):
    calibrate(judged, *SLY_PASSES, *rows("sly", "fail", cases=[20], rater="ben"))
    settle(judged, "pass")
    result = with_column(judged, "note", ("c20", "sly 20", "fail", "ben", "Too sly"))
    assert (result.splits, result.false_pass.of) == ([], 0)


def test_a_sheet_that_is_read_again_does_not_reopen_a_settled_split(judged):
    judged.run()
    sheet_filled_by(judged, "ana", 0)
    sheet_filled_by(judged, "ben", 1)
    settle(judged, "pass")
    done = judged.cli("label", "--rater", "ben", "--from-sheet", "back.csv", "--json")
    assert (done.code, done.data["splits"]) == (0, [])


@pytest.mark.parametrize("other_branch", ["labels it never-ship", "settles it as a failure"])
def test_settling_on_one_branch_does_not_hide_what_another_said(judged, tmp_path_factory, other_branch):
    calibrate(judged, *PASSES, *RUDE, *SPLIT)
    labels, branch = judged.path / "record/labels", tmp_path_factory.mktemp("branch")
    common = set(labels.iterdir())
    if other_branch == "labels it never-ship":
        calibrate(judged, *rows("sly", "fail", "polite", [20], "dee", "yes"))
    else:
        settle(judged, "fail", by="dee")
    for file in set(labels.iterdir()) - common:
        shutil.move(file, branch)
    calibrate(judged, *rows("fine", "pass", cases=[30]))
    settle(judged, "pass")
    assert calibrate(judged).proven
    shutil.copytree(branch, labels, dirs_exist_ok=True)
    merged = calibrate(judged)
    assert (merged.proven, len(merged.splits)) == (False, 1)
    assert settle(judged, "pass").splits == []


def test_settling_the_whole_as_a_failure_keeps_the_criterion_that_was_missed(judged, server):
    server.script = by_rubric
    calibrate(judged, *rows("rude", "pass", cases=[0]), *rows("rude", "fail", "no_leak", [0], "ben"))
    assert settle(judged, "fail").splits == []
    assert calibrate(judged).criteria["no_leak"].false_pass.count == 1


def test_a_remark_under_a_sheet_is_no_label(judged):
    judged.run()
    sheet_filled_by(judged, "ana", 0)
    sheet = judged.read("back.csv")
    judged.write("back.csv", sheet + "Done on Friday,,,,,,,,,\n")
    assert judged.cli("label", "--rater", "ben", "--from-sheet", "back.csv").code == 0
    judged.write("back.csv", sheet + "other,1,,,polite,,pass,,,\n")
    assert "back.csv:42: " in judged.cli("label", "--rater", "ben", "--from-sheet", "back.csv").err


def read_back(suite, name, text):
    suite.write(name, text)
    return suite.cli("label", "--rater", "ana", "--from-sheet", name)


def last_said(suite):
    """Of the sheet's first row."""
    labels = [json.loads(line) for file in suite.in_record("labels") for line in file.read_text().splitlines()]
    first = [one for one in labels if (one["case"], one["criterion"]) == (labels[0]["case"], labels[0]["criterion"])]
    return first[-1]["passed"]


@pytest.mark.parametrize("old_sheet", ["back.csv", "back (copy).csv"])
@pytest.mark.parametrize("is_reworded", [False, True])
def test_an_old_sheet_does_not_undo_a_later_correction(judged, old_sheet, is_reworded):
    judged.run()
    sheet_filled_by(judged, "ana", 0)
    passes = judged.read("back.csv")
    if is_reworded:
        judged.edit("rubric.yaml", "Is it polite", "Is it civil")
    assert read_back(judged, "corrected.csv", passes.replace('"pass"', '"fail"', 1)).code == 0
    again = read_back(judged, old_sheet, passes)
    assert (again.code, last_said(judged)) == (0, False)
    assert "ana has since changed item 1, polite, to fail" in " ".join(again.out.split())


def test_a_rater_can_go_back_in_the_sheet_that_holds_their_correction(judged):
    judged.run()
    sheet_filled_by(judged, "ana", 0)
    passes = judged.read("back.csv")
    read_back(judged, "back.csv", passes.replace('"pass"', '"fail"', 1))
    assert not last_said(judged)
    read_back(judged, "back.csv", passes)
    assert last_said(judged)
