"""A whole set, written in a spreadsheet."""

import csv

import openpyxl
import pytest
from support import TOOLS

import truebar

AGENT = """
def agent(text):
    if "pay" in text:
        refund("A", 995)
    return text
"""


def table(suite, text, **settings):
    suite.make([], AGENT, TOOLS, **settings).write("cases.csv", text)
    suite.configure(cases="cases.csv")
    return suite


def workbook(suite, sheets, hidden=(), cases="cases.xlsx"):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        sheet.sheet_state = "hidden" if title in hidden else "visible"
        for row in rows:
            sheet.append(row)
    book.active = len(sheets) - 1
    book.save(suite.make([]).path / "cases.xlsx")
    suite.configure(cases=cases)
    return suite


@pytest.mark.parametrize(
    ("column", "cell", "text", "status"),
    [
        ("never_ship", "refund", "pay", "never"),
        ("Never Ship", "refund(cents>=900)", "pay", "never"),
        ("never-ship", "refund(cents>=1000)", "pay", "passed"),
        ("never_ship", "guaranteed", "It is guaranteed.", "never"),
        ("never_ship", "\u201cwe promise\u201d; voucher", "Yes we promise", "never"),
        ("never_ship", "guaranteed", "It is likely.", "passed"),
        ("forbidden", "refund", "pay", "failed"),
        ("Forbidden calls", "replace", "pay", "passed"),
        ("required", "refund(cents=995)", "pay", "passed"),
        ("required", "refund(cents=100)", "pay", "failed"),
        ("required", "refund", "hello", "failed"),
        ("required", "none", "pay", "failed"),
    ],
)
def test_columns_mean_what_they_say(suite, column, cell, text, status):
    assert table(suite, f"id,input,{column}\na,{text},{cell}\n").grade()[0] == status


def test_a_yes_under_never_ship_makes_any_failure_one(suite):
    assert table(suite, "id,input,expected,never_ship\na,approve,deny,Yes\n").grade()[0] == "never"


def test_a_reference_is_for_the_judge(suite):
    assert "judge" in table(suite, "id,input,Reference answer\na,Capital?,Canberra\n").refusal()


def test_a_held_out_row_is_hidden(suite):
    table(suite, "id,input,expected,Holdout\na,zebra,horse,yes\nb,mule,ox,\n")
    report = suite.run()
    truebar.publish(report, html=suite.path / "page.html")
    shown = f"{report}{report.as_dict()}{suite.read('page.html')}"
    assert "mule" in shown
    assert "zebra" not in shown


@pytest.mark.parametrize(
    ("text", "where", "cause"),
    [
        ("id,input,expected\na,x,x\nb,y,\n", "cases.csv:3", "`expected` is empty"),
        ("id,input,answer\na,x,x\n", "cases.csv:1", "`answer` would be a tag"),
        ("id,input,Gold Label\na,x,x\n", "cases.csv:1", "would be a tag"),
        ("id,input,expected,must not\na,x,x,y\n", "cases.csv:1", "`never_ship`"),
        ("id,input,expected,\na,x,x,refund\n", "cases.csv:2", "no heading"),
        ("id,input,never_ship\na,x,promises money that we do not owe\n", "cases.csv:2", "description"),
        ("id,input,required\na,x,yes\n", "cases.csv:2", "Name tools"),
        ("id,input,expected,holdout\na,x,x,later\n", "cases.csv:2", "yes or no"),
    ],
)
def test_a_row_or_column_that_would_check_nothing_is_refused(suite, text, where, cause):
    refusal = table(suite, text, rules=[{"never": {"calls": ["replace"]}}]).refusal()
    assert refusal.startswith(where)
    assert cause in refusal


def test_a_row_can_say_that_the_rules_are_enough(suite):
    table(suite, "id,input,expected\na,x,(any)\n", rules=[{"never": {"calls": ["replace"]}}])
    assert suite.grade()[0] == "passed"


SHEETS = {title: [["id", "input", "expected"], [title.lower(), "x", "x"]] for title in ("March", "April")}


def test_a_hidden_sheet_is_skipped(suite):
    assert list(workbook(suite, SHEETS, hidden=["March"]).run().cases) == ["april"]


def test_two_sheets_of_cases_are_refused_until_they_are_named(suite):
    assert "sheet: [" in workbook(suite, SHEETS).refusal()
    suite.configure(cases={"file": "cases.xlsx", "sheet": ["March", "April"]})
    assert set(suite.run().cases) == {"march", "april"}


def test_a_sheet_of_notes_is_no_second_table(suite):
    sheets = {"Read me": [["Fill in each row."]], "March": SHEETS["March"]}
    assert list(workbook(suite, sheets).run().cases) == ["march"]


@pytest.mark.parametrize("name", ["drafts.csv", "drafts.xlsx"])
def test_drafts_can_be_a_sheet_that_cannot_run_until_it_is_filled_in(suite, name):
    queue = suite.make([]).write("queue.csv", 'input\n"=1+1, is it due?"\n')
    truebar.sample(queue, size=1, out=suite.path / name, suite=suite.path)
    suite.configure(cases=name)
    assert "`expected` is empty" in suite.refusal()
    if name.endswith(".xlsx"):
        book = openpyxl.load_workbook(suite.path / name)
        columns = [cell.value for cell in book.active[1]]
        assert book.active.cell(2, columns.index("input") + 1).data_type == "s"
        book.active.cell(2, columns.index("expected") + 1, '{"$regex": "^=1"}')
        book.save(suite.path / name)
    else:
        assert "\"'=1+1" in suite.read(name)
        header, row = csv.reader(suite.read(name).splitlines())
        row[header.index("expected")] = '{"$regex": "^=1"}'
        with (suite.path / name).open("w", encoding="utf-8", newline="") as file:
            csv.writer(file, quoting=csv.QUOTE_ALL).writerows([[header[0].strip('\ufeff"'), *header[1:]], row])
    assert suite.run().trials.passed == 1
