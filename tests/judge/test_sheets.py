"""Spot-checks in a spreadsheet."""

import csv
import io
import json
import re

import pytest
from support import BLOCK, WRONG_CALL, codes

import truebar


@pytest.fixture
def judged(example):
    example.edit("truebar.yaml", "# judge:", "judge:")
    assert example.cli("run").code == BLOCK
    return example


def sheet(folder, name, *words):
    assert folder.cli("label", "--rater", "sheet", "--size", "6", "--sheet", name, *words).code == 0
    return list(csv.DictReader(io.StringIO((folder.path / name).read_text("utf-8-sig"))))


def send_back(folder, rows):
    text = io.StringIO()
    writer = csv.DictWriter(text, list(rows[0]), delimiter=";")
    writer.writeheader()
    writer.writerows(rows)
    return folder.cli("label", "--rater", "sheet", "--from-sheet", folder.write("back.csv", text.getvalue().encode()))


def test_a_sheet_goes_out_and_comes_back_and_can_take_a_proof_away(judged):
    assert judged.cli("calibrate", "labels.csv").code == 0
    rows = sheet(judged, "out.csv")
    assert judged.cli("label", "--rater", "sheet", "--sheet", "out.csv").code == WRONG_CALL
    assert "back.csv:2" in send_back(judged, [rows[0] | {"label": "hm"}]).err
    assert send_back(judged, [row | {"label": "Fail", "never_ship": "yes"} for row in reversed(rows)]).code == 0
    assert "judge_unproven" in codes(truebar.regrade(suite=judged.path))


def test_samples_rotate_and_the_gate_says_when_one_is_overdue(judged):
    sheet(judged, "one.csv")
    sheet(judged, "two.csv", "--sample", "new")
    drawn = [json.loads(path.read_text())["items"] for path in (judged.path / "record/samples").iterdir()]
    assert len({(item["case"], item["trial"]) for items in drawn for item in items}) == 12
    judged.cli("calibrate", "labels.csv")
    assert judged.run()["notes"] == []
    for file in judged.in_record("labels"):
        file.write_text(re.sub(r'"at":"\d{4}', '"at":"2020', file.read_text()))
    assert "overdue" in judged.run()["notes"][0]


def test_a_formula_stays_text_in_the_sheet(judged):
    judged.write("agent.py", "def first_draft(ticket): return '=HYPERLINK(1)\\x1b[2J'")
    judged.write("cases.yaml", [{"input": "@SUM(1)"}])
    judged.write("truebar.yaml", {"agent": "agent.py:first_draft", "cases": "cases.yaml"})
    judged.configure(judge={"model": "judge.py:stand_in", "rubric": "rubric.yaml"})
    judged.run()
    assert {row["output"] for row in sheet(judged, "out.csv")} == {"'=HYPERLINK(1)\\x1b[2J"}
