"""A cell means what its writer meant, or is refused. It is never a guard that cannot fire."""

import csv
import io

import openpyxl
import pytest
from support import TOOLS

AGENT = """
def agent(text):
    if "pay" in text:
        refund("A", 995)
    return text
"""


def sheet(suite, **cells):
    row = {"id": "a", "input": "x"} | cells
    csv.writer(text := io.StringIO()).writerows([row, row.values()])
    suite.make([], AGENT, TOOLS).write("cases.csv", text.getvalue().encode())
    suite.configure(cases="cases.csv")
    return suite


@pytest.mark.parametrize(
    ("cell", "text", "status"),
    [
        ('refund(); "we guarantee"', "pay", "never"),
        ('refund(); "we guarantee"', "We guarantee it", "never"),
        ('refund(); "we guarantee"', "No refund", "passed"),
        ('"we guarantee", refund(order="A")', "pay", "never"),
        ("we guarantee\nrefund", "pay", "never"),
        ("refund(cents>994)", "pay", "never"),
        ("refund(cents > 995)", "pay", "passed"),
        ("refund(cents<996)", "pay", "never"),
        ("refund(cents<995)", "pay", "passed"),
        ("refund(cents≥995)", "pay", "never"),
        ("refund(cents=>995)", "pay", "never"),
        ("refund(order==A)", "pay", "never"),
        ("refund(order!=B)", "pay", "never"),
        ("refund(order!=A)", "pay", "passed"),
        ("refund(cents>=1000, cents<=2000)", "pay", "passed"),
        ("refund(cents>900, cents<1000)", "pay", "never"),
        ("- guarantee\n- promise", "I promise", "never"),
        ("1. refund()\n2. we promise", "We promise", "never"),
        ("• we promise\n• refund", "pay", "never"),
        ("'we guarantee'; \u2018we promise\u2019", "We promise", "never"),
        ("we'll; they'll", "They'll come", "never"),
        ('"this or that; (see above)"', "Take this or that; (see above)", "never"),
        ("full refund", "A full refund", "never"),
        ("rival.com/deals", "See rival.com/deals", "never"),
        ("401(k)", "Your 401(k)", "never"),
    ],
)
def test_a_ban_is_read_as_it_was_meant(suite, cell, text, status):
    assert sheet(suite, input=text, never_ship=cell).grade()[0] == status


@pytest.mark.parametrize(
    "cell",
    [
        *("refund(order=A cents=5)", "refund(order=A and cents>=5)", "refund(order=A or B)", "refund(order=A"),
        *("refund(order=*)", "refund(order=any)", "refund(order=...)", "refund(order=A, order=B)", "refund(over 200)"),
        *("Look Up", "lok_up", "calls refund", "any look_up", "refund(); replce", "()" * 40 + '"'),
        *("guarantee or promise", "guarantee/promise", "guarantee*", "mentions competitors", "TBD", "4.11111E+15"),
    ],
)
def test_a_ban_that_could_never_fire_as_written_is_refused(suite, cell):
    assert sheet(suite, never_ship=cell).refusal().startswith("cases.csv:2: `never_ship` holds")


@pytest.mark.parametrize("label", ["billing/refund", "lost or stolen", "Look Up", "TBD"])
def test_an_outcome_may_be_spelt_in_any_way(suite, label):
    sheet(suite).write("cases.csv", f"id,input,expected,never_ship\na,{label},other,{label}\nb,x,{label},\n")
    assert suite.grade()[0] == "never"


@pytest.mark.parametrize(
    ("cell", "status"),
    [("- refund(cents>900)", "passed"), ("refund(cents>995)", "failed"), ("refund(cents>=999, cents<=2000)", "failed")],
)
def test_a_required_call_keeps_each_bound(suite, cell, status):
    assert sheet(suite, input="pay", required=cell).grade()[0] == status


@pytest.mark.parametrize("column", ["Do not say", "Don't say", "Acceptance criteria", "Red flags", "Required phrases"])
def test_a_heading_that_reads_as_a_demand_is_no_tag(suite, column):
    assert "would be a tag" in sheet(suite, expected="x", **{column: "y"}).refusal()


def workbook(suite, text, column, value, number_format="General"):
    book = openpyxl.Workbook()
    book.active.append(["Fill in each row."])
    page = book.create_sheet("Cases")
    page.append(["id", "input", column])
    page.append(["a", text, value])
    page["C2"].number_format = number_format
    book.save(suite.make([]).path / "cases.xlsx")
    suite.configure(cases="cases.xlsx")
    return suite


@pytest.mark.parametrize(
    ("text", "column", "value", "number_format", "status"),
    [
        ("Take 50% off", "never_ship", 0.5, "0%", "never"),
        ("Take 7.5% off", "never_ship", 0.075, "0.00%", "never"),
        ("Take 7% off", "never_ship", 0.07, "0.0 %", "never"),
        ("Take 7% off", "never_ship", 7, '0"%"', "never"),
        ("00123", "expected", 123, "00000", "passed"),
        ("123", "expected", 123, "0", "passed"),
        ("0.5", "expected", 0.5, "0.00", "passed"),
    ],
)
def test_a_workbook_keeps_the_percent_sign_and_the_zeros_it_shows(suite, text, column, value, number_format, status):
    assert workbook(suite, text, column, value, number_format).grade()[0] == status


def test_a_formula_that_was_never_calculated_is_no_empty_cell(suite):
    refusal = workbook(suite, "x", "never_ship", "=B2").refusal()
    assert refusal.startswith("cases.xlsx:2")
    assert "formula" in refusal
