"""Every format of a suite, and each way in which one is refused."""

import datetime
import json

import jsonschema
import openpyxl
import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st
from support import TOOLS, WRONG_CALL

import truebar
from truebar.errors import Problems
from truebar.files import yaml12
from truebar.files.writing import as_yaml

ECHO = {"expect": {"output": "x"}}
CLEAN = 'id,input,expected,kind\na,"yes, please","yes, please",edge\nb,no,maybe,typical\n'


def table_result(suite, name, content, **mapping):
    suite.make(ECHO).configure(cases={"file": name, **mapping})
    if content is not None:
        suite.write(name, content.encode() if isinstance(content, str) else content)
    report = suite.run()
    return report["cases"], report["slices"]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("t.csv", "\ufeff" + CLEAN),
        ("t.CSV", CLEAN.replace("\n", "\r\n")),
        ("t.csv", CLEAN.replace("\n", "\r")),
        ("t.csv", "ID; Input ;EXPECTED;Kind\na;yes, please;yes, please;edge\n;;;\n\nb;no;maybe ;typical\n;;;\n"),
        ("t.csv", f"```csv\n{CLEAN}```\n"),
        ("t.csv", "Cases, spring\n\n" + CLEAN),
        ("t.csv", 'id, input, expected, kind\na, "yes, please", "yes, please", edge\nb, no, maybe, typical'),
        ("t.csv", "sep=;\nid;input;expected;kind;\na;yes, please;yes, please;edge;\nb;no;maybe;typical;\n"),
        ("t.tsv", "id\tinput\texpected\tkind\na\tyes, please\tyes, please\tedge\nb\tno\tmaybe\ttypical\n"),
    ],
)
def test_a_table_as_people_save_it_reads_like_a_clean_one(suite, name, content):
    assert table_result(suite, name, content) == table_result(suite, "clean.csv", CLEAN)
    assert suite.run()["cases"]["a"]["passed"] == suite.run()["cases"]["b"]["failed"] == 1


def test_every_format_gives_the_same_set(suite):
    cases = [{"id": "a", "input": "7", "added": "2026-03-14", "tags": {"n": "2"}, "expect": {"output": "x"}}]
    book = openpyxl.Workbook()
    book.active.append(["Notes"])
    sheet = book.create_sheet("cases")
    for row in (
        [],
        [None, "Id", "Input", "Expected", "Added", "N"],
        [None, "a", 7, "x", datetime.date(2026, 3, 14), 2],
    ):
        sheet.append(row)
    book.save(suite.path / "c.xlsx")
    suite.make(yaml.safe_dump(cases))
    suite.write("c.json", cases)
    suite.write("c.jsonl", "\n" + json.dumps(cases[0]) + "\r\n")
    suite.write("c.csv", "id,input,expected,added,n\na,7,x,14/03/2026,2")
    fingerprints = set()
    for name in ("cases.yaml", "c.json", "c.jsonl", "c.csv", "c.xlsx"):
        suite.configure(cases=name)
        fingerprints.add(truebar.check(suite.path)["set_fingerprint"])
    assert len(fingerprints) == 1


def test_columns_are_mapped_and_ids_do_not_depend_on_row_order(suite):
    first, _ = table_result(suite, "q.csv", "Text,Category\nhi,hi\nbye,hi\n", input="text", expected="category")
    rows = '{"text": "bye", "category": "hi"}\n{"text": "hi", "category": "hi"}'
    second, slices = table_result(suite, "q.jsonl", rows, input="text", expected="category")
    assert first == second
    assert slices == {"expected=hi": {"passed": 1, "failed": 1, "errored": 0}}


@pytest.mark.parametrize(
    "output", ['{"cents": 995, "ok": True, "code": "010"}', '{"cents": "995", "ok": "true", "code": "010"}']
)
def test_a_cell_matches_a_number_or_its_text(suite, output):
    suite.make(ECHO, f"def agent(text): return {output}").configure(cases="t.csv")
    suite.write("t.csv", "input,expected.cents,Expected.ok,expected.code\nx,995,TRUE,010")
    assert suite.run().verdict == "ship"


@pytest.mark.parametrize(
    ("content", "wanted"),
    [
        ("inpt,expected\nx,y", ["t.csv:1", "no column `input`", "`inpt`"]),
        ("input,expected,expectd.cents\nx,y,1", ["t.csv:1", "`expectd.cents`", "check nothing"]),
        ("input,expected\nx,y\nz,\n", ["t.csv:3", "nothing to check"]),
        ("input,expected\nx, y, and z\n", ["t.csv:2", "more cells"]),
        ('input,expected\nx,y\n"open,y\nz,y\n', ["t.csv:3", "quote"]),
        ("input,expected,Expected\nx,y,z", ["two columns are named `expected`"]),
        ('input,expected\nx,"1,234"', ["t.csv:2", "1,234", "country"]),
        ("input,expected\nx,#N/A", ["t.csv:2", "spreadsheet error"]),
        ("input,expected,added\nx,y,01/02/2026", ["t.csv:2", "day-first or month-first"]),
        ("input,expected.a,expected.b\nx,y,", ["t.csv:1", "`expected.b` is empty"]),
        ("input,expected\n", ["holds no case"]),
        ("", ["empty"]),
        ("input,expected\nx,y\ncafé,y".encode("cp1252"), ["t.csv:3", "UTF-8"]),
    ],
)
def test_a_bad_table_is_refused_with_its_line(suite, content, wanted):
    suite.make(ECHO).configure(cases="t.csv")
    suite.write("t.csv", content)
    assert all(part in suite.refusal() for part in wanted), suite.refusal()


def test_unknown_keys_duplicate_keys_and_duplicate_ids_are_refused_at_once(suite):
    suite.make("""
        - id: a
          input: x
          expected_: {output: x}
        - id: b
          input: x
          input: y
          expect: {output: x}
        - id: b
          input: x
          expect: {output: x}
        - id: c
          input: x
          expect:
            requierd: []
            forbidden: refund
    """)
    done = suite.cli("run")
    assert done.code == WRONG_CALL
    assert sorted(done.err.splitlines()) == [
        "cases.yaml:14: unknown key `requierd`. Did you mean `required`?",
        'cases.yaml:15: `forbidden` must be a list, but it is "refund".',
        "cases.yaml:3: unknown key `expected_`. Did you mean `expect`?",
        "cases.yaml:6: the key `input` is also on line 5. Keep one of them.",
        "cases.yaml:8: the id `b` is also used at cases.yaml:4. Rename one.",
    ]


@pytest.mark.parametrize(
    ("case", "settings", "wanted"),
    [
        ({}, {}, "nothing to check"),
        ({"expect": {"forbidden": [], "output": {}}}, {}, "nothing to check"),
        ({"expect": {"required": [], "other_writes": "allow"}}, {}, "nothing to check"),
        ({"never": "fail", "steps": {"s": "refund"}}, {}, "nothing to check"),
        ({"never": {}}, {}, "`never` is empty"),
        ({"never": {"calls": ["refnud"]}}, {}, "Did you mean `refund`?"),
        ({"never": {"calls": [{"refund": {"$not": {"cent": 1}}}]}}, {}, "no argument `cent`. Did you mean `cents`?"),
        ({"never": {"criteria": ["tone"]}}, {}, "judge"),
        ({"expect": {"max_calls": {"lookup": 1}}}, {}, "Did you mean `look_up`?"),
        ({"expect": {"output": {"$gtee": 1}}}, {}, "Did you mean `$gte`?"),
        ({"expect": {"output": {"$regex": "("}}}, {}, "not a regular expression"),
        ({"expect": {"output": {"$approx": 1}}}, {}, "[value, tolerance]"),
        ({"expect": {"reference": "x"}}, {}, "judge"),
        ({"expect": {"checks": ["agent.py:agnet"]}}, {}, "Did you mean `agent`?"),
        (
            {"expect": {"checks": [{"cited_span": {"span": "outptu.q", "source": "input"}}]}},
            {},
            "Did you mean `output`",
        ),
        (ECHO | {"fixture": "none"}, {}, "no fixture `none`"),
        (ECHO | {"faults": [{"tool": "refund"}]}, {}, "either `error` or `returns`"),
        (ECHO | {"tags": {"kind": "edge"}}, {"rules": [{"where": {"kind": "egde"}, "never": "fail"}]}, "`kind=edge`?"),
        (ECHO, {"gate": {"slices": {"kind=edge": 0.5}}}, "no graded case is in the slice"),
        (ECHO, {"gate": {"min_p10": 0.5}}, "P10 needs at least 10 trials"),
        (ECHO, {"gate": {"min_pass_rate": 85}}, "0.85, not 85%"),
        (ECHO, {"trails": 3}, "Did you mean `trials`?"),
        (ECHO, {"agent": "agent.py:nobody"}, "has no `nobody`"),
    ],
)
def test_what_could_never_be_checked_is_refused(suite, case, settings, wanted):
    suite.make(case, tools=TOOLS).configure(**settings)
    assert wanted in suite.refusal()
    assert ".yaml:1: " in suite.refusal()


def test_a_fixture_is_found_whatever_the_case_of_its_ending(suite):
    suite.write("fixtures/shop.JSON", {"open": True})
    assert suite.make({"fixture": "shop", "expect": {"state": {"open": True}}}).run().verdict == "ship"


def test_a_merged_cell_belongs_to_each_row_and_an_error_cell_is_named(suite):
    book = openpyxl.Workbook()
    for row in (["input", "expected"], ["x", "x"], ["X", None]):
        book.active.append(row)
    book.active.merge_cells("B2:B3")
    book.save(suite.path / "c.xlsx")
    suite.make(ECHO).configure(cases="c.xlsx")
    assert suite.run()["trials"]["passed"] == 2
    book.active.append(["y", "#REF!"])
    book.save(suite.path / "c.xlsx")
    assert "c.xlsx:4: `expected` holds the spreadsheet error #REF!" in suite.refusal()


def test_an_agent_that_cannot_be_imported_names_its_line(suite):
    suite.make(ECHO, "\nimport not_installed")
    assert "No module named 'not_installed' (at agent.py:3)" in suite.refusal()


def test_json_mistakes_have_lines(suite):
    suite.make(ECHO).configure(cases="c.json")
    suite.write("c.json", '[\n{"input": 1,\n "input": 2}]')
    assert "c.json:3: the key `input` is also on line 2" in suite.refusal()
    suite.write("c.json", '[\n\t{"input": "\\ud83d\\ude00",\n\t "expct": 2}]')
    assert "c.json:3: unknown key `expct`" in suite.refusal()
    suite.configure(cases="c.jsonl")
    suite.write("c.jsonl", '{"input": 1}\n\n{"input": 1,}')
    assert "c.jsonl:3: this is not valid JSON" in suite.refusal()


def test_yaml_is_version_1_2_with_anchors_and_merges():
    text = "a: &a {x: no, y: 010, z: 1e3, t: 12:30, d: 2026-03-14}\nb: {y: '1', <<: *a, n: ~, h: 0x1F}"
    a = {"x": "no", "y": 10, "z": 1000.0, "t": "12:30", "d": "2026-03-14"}
    assert yaml12.parse(text, "t", Problems()) == {"a": a, "b": a | {"y": "1", "n": None, "h": 31}}


TRICKY = st.sampled_from(["no", "1e3", "0o7", "010", "~", "<<", "a: b", "", " x\n"]) | st.text()
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False) | TRICKY,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(TRICKY, inner, max_size=3),
    max_leaves=8,
)


@given(VALUES)
def test_written_yaml_reads_back_the_same(value):
    assert yaml12.parse(as_yaml([value]), "t", Problems()) == [value]


def test_comments_and_layout_change_no_fingerprint(example):
    before = truebar.check(example.path)["set_fingerprint"]
    example.edit("cases.yaml", "output: {outcome: deny}", 'output:   # a note\n      outcome: "deny"')
    example.write("fixtures/orders.json", json.dumps(json.loads(example.read("fixtures/orders.json")), sort_keys=True))
    assert truebar.check(example.path)["set_fingerprint"] == before
    example.edit("truebar.yaml", "0.85", "0.84")
    assert truebar.check(example.path)["set_fingerprint"] != before


def test_the_schemas_accept_the_example_and_catch_a_misspelt_key(example):
    for kind, name in (("suite", "truebar.yaml"), ("cases", "cases.yaml")):
        data = yaml12.parse(example.read(name), name, Problems())
        jsonschema.validate(data, json.loads(example.read(f"schemas/{kind}.json")))
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate([{"input": 1, "expct": {}}], example.cli("schema", "cases").data)


@pytest.mark.parametrize("tag", ["expected_tier", "expectedTier", "expected tier", "expected.tier"])
def test_a_tag_whose_name_starts_like_a_label_is_a_tag(suite, tag):
    cases = [
        {"id": tier, "input": "x", "tags": {tag: tier}, "expect": {"output": "x"}} for tier in ("gold", "tin", "lead")
    ]
    rules = [{"where": {tag: "gold"}, "never": {"output": "x"}}]
    report = suite.make(cases, rules=rules, coverage={"people": [tag]}).run()
    assert {case: counts.never_ship for case, counts in report.cases.items()} == {"gold": 1, "tin": 0, "lead": 0}
    truebar.publish(report, html=suite.path / "page.html")
    assert "gold 100% (1 case)" in suite.read("page.html")
