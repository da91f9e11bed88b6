"""promptfoo's tests in a table, as people save them."""

import pytest
from converting import convert, refusal

from truebar.files.sheets import sheet_bytes

CASE = {"input": {"userName": "Ana", "q": "a, b"}, "expect": {"output": {"$text": "yes"}}}


@pytest.mark.parametrize(
    ("cells", "passes", "fails"),
    [
        (["Paris"], "Paris", "paris"),
        (["Note: a"], "Note: a", "a"),
        (["follow-up: call"], "follow-up: call", "call"),
        (["contains: Par", "not-icontains: ROME"], "in Paris", "Paris or Rome"),
        (["contains-any: a, b"], "cab", "C"),
        (["icontains-all:a,b"], "AB", "A"),
        (["starts-with: a."], "a.b", "ab"),
        ([r"regex: \d{2}"], "in 42", "4"),
        (["is-json"], '{"a": 1}', "{a"),
    ],
)
def test_promptfoo_assertions_keep_their_meaning(suite, cells, passes, fails):
    header = ",".join(f"__expected{n}" for n in range(len(cells)))
    result, cases = convert(suite, "tests.csv", f"userName,topic,{header}\nx,y," + ",".join(f'"{c}"' for c in cells))
    suite.make(cases)
    verdicts = [suite.run(agent=lambda given, out=out: given["userName"] and out).verdict for out in (passes, fails)]
    assert (result.exit_code, verdicts) == (0, ["ship", "block"])


@pytest.mark.parametrize(
    ("column", "cell", "named"),
    [
        ("__expected", "python: __import__('os')", "python"),
        ("__expected", "similar(0.8): a", "similar(0.8)"),
        ("__expected", "contains: {{x}}", "contains"),
        ("__expected", "file://a.js", "file://a.js"),
        ("__expected", "trajectory:tool-used: look_up", "trajectory:tool-used"),
        ("__threshold", "0.5", "__threshold"),
        ("__config:__expected:threshold", "1", "__config"),
        ("__expcted", "yes", "__expcted"),
        ("_expected", "yes", "_expected"),
    ],
)
def test_a_cell_with_no_twin_is_named(suite, column, cell, named):
    result, (case,) = convert(suite, "tests.csv", f"q,{column}\nx,{cell}")
    assert (result.unfinished, case["input"], named in case["untranslated"][0]) == (1, "x", True)


def test_the_columns_that_describe_a_test(suite):
    text = 'q,__description,__metadata:Team,__metadata:tags[],__metric,__expected\nx,Why,A,"a\\,b, c",m,grade: Kind.'
    result, (case,) = convert(suite, "tests.csv", text)
    assert case == {
        "input": "x",
        "why": "Why",
        "tags": {"Team": "A", "tags": ["a,b", "c"]},
        "expect": {"meets": "Kind."},
    }
    assert result.left_out == {"metric": 1}


@pytest.mark.parametrize(
    "text",
    [
        'My tests\n\nuserName,q,__expected\nAna,"a, b",yes',
        'My tests,,\n,,\nuserName,q,__expected\nAna,"a, b",yes\n,,',
        "sep=;\r\nuserName;q;__expected\r\nAna;a, b;yes\r\n",
        "\ufeffuserName\t q \t__Expected\nAna\ta, b\tyes",
    ],
)
def test_what_stands_above_the_header_is_not_taken_for_it(suite, text):
    assert convert(suite, "tests.csv", text)[1] == [CASE]


@pytest.mark.parametrize("text", ["My tests\nuserName;q\nAna;a, b", 'sep=,\nuserName,q\nAna,"a, b"'])
def test_the_prompts_find_the_header_of_a_table_of_variables(suite, text):
    suite.write("tests.csv", text)
    default = {"assert": [{"type": "equals", "value": "yes"}]}
    assert convert(suite, "config.yaml", {"prompts": "{{q}}", "tests": "tests.csv", "defaultTest": default})[1] == [
        CASE
    ]


def test_a_blank_to_fill_in_is_no_heading(suite):
    _, cases = convert(suite, "tests.csv", "q\n____ is the capital.\nAnd then?")
    assert [case["input"] for case in cases] == ["____ is the capital.", "And then?"]


def test_a_sheet_of_a_workbook(suite):
    suite.write("tests.xlsx", sheet_bytes([["userName", "q", "__expected"], ["Ana", "a, b", "yes"]], ".xlsx"))
    assert convert(suite, "config.yaml", {"tests": "file://tests.xlsx#Sheet"})[1] == [CASE]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("q,__expected\na,contains-any: b,c", "tests.csv:2: this row has more cells"),
        ("q,,__expected\na,b,c", "tests.csv:2: this row has text in a column with no heading"),
        ("q,__expected,__expected\na,b,c", "two columns are named"),
        ("q,__expected", "holds no case"),
    ],
)
def test_a_table_that_could_be_misread_is_refused(suite, text, message):
    assert message in refusal(suite, "tests.csv", text)
