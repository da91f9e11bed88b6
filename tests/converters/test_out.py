"""`--out` writes the form that its name says, and that file means the same as any other."""

import json

import pytest

import truebar

ENDINGS = ("yaml", "YML", "json", "jsonl", "csv", "tsv", "xlsx")
ANSWERS = {"=1+1": "=2", "007": "007", 'a, "b"\nc': "TODO", "'@a": 42, "é\x0b": ["a", "b"], " x ": "1,5", "y": "(any)"}
ANSWERS |= {"z": "true", "label": "pay back", "data": {"$a": 1}}


def write(suite, out, records, format="inspect"):
    return truebar.convert(suite.write("source.json", records), format=format, out=suite.path / out)


@pytest.mark.parametrize("ending", ENDINGS)
def test_each_form_loads_and_runs(suite, ending):
    records = [{"input": given, "target": answer, "metadata": {"team": "a"}} for given, answer in ANSWERS.items()]
    assert write(suite, f"out.{ending}", records).cases == len(ANSWERS)
    suite.write("truebar.yaml", {"cases": f"out.{ending}", "trials": 1})
    right = {given: answer[1] if isinstance(answer, list) else answer for given, answer in ANSWERS.items()}
    assert suite.run(agent=lambda given: right[given])["trials"]["passed"] == len(ANSWERS)
    assert suite.run(agent=lambda given: "no")["trials"]["failed"] == len(ANSWERS)


def test_a_json_file_holds_json(suite):
    suite.write("tests.csv", "q,__expected\nx,yes")
    assert suite.cli("convert", "tests.csv", "--format", "promptfoo", "--out", "cases.json").code == 0
    assert json.loads(suite.read("cases.json"))[0]["input"] == "x"


def test_a_table_has_plain_cells_and_no_formula(suite):
    records = [{"id": "a", "input": {"q": "=A1"}, "target": "pay back"}, {"id": "b", "input": {"q": "x"}}]
    assert write(suite, "out.csv", records).unfinished == 1
    lines = suite.read("out.csv").replace('"', "").splitlines()
    assert lines == ["\ufeffid,input.q,source,expected", "a,'=A1,source.json,pay back", "b,x,source.json,"]
    suite.write("truebar.yaml", {"cases": "out.csv"})
    assert "out.csv:3: `expected` is empty" in suite.refusal()


@pytest.mark.parametrize(
    "records",
    [
        [{"input": "x", "sandbox": "docker"}],
        [{"input": [{"role": "user", "content": "x"}]}],
        [{"input": {"n": 1}}],
        [{"input": {"a.b": "x"}}],
        [{"input": {"a": "x", "b": ""}}],
        [{"input": {"a": "x"}}, {"input": "y"}],
        [{"input": "a\r\nb"}],
        [{"input": "x" * 40_000}],
        [{"input": "x", "metadata": {"holdout": "yes"}}],
        [{"input": "x", "metadata": {"topics": ["a", "b"]}}],
        [{"input": "x", "metadata": {"team": "a", "Team": "b"}}],
    ],
    ids=lambda records: str(records)[:50],
)
def test_what_a_table_would_change_is_refused(suite, records):
    with pytest.raises(truebar.TruebarError, match=r"out.csv: a table cannot hold .* Name a .yaml file"):
        write(suite, "out.csv", [record | {"target": "a"} for record in records])
    assert not (suite.path / "out.csv").exists()


@pytest.mark.parametrize(("out", "message"), [("source.json", "already exists"), ("out.txt", "end its name in")])
def test_a_name_that_will_not_do_is_refused(suite, out, message):
    with pytest.raises(truebar.TruebarError, match=message):
        write(suite, out, [{"input": "x", "target": "a"}])
