"""Cases are edited in the user's own file, whatever its format."""

import json

import pytest
from support import TOOLS

import truebar
from truebar.suite.catalogue import Catalogue
from truebar.suite.reading import read_suite
from truebar.workflows import edit_set
from truebar.workflows.edit_set import CaseEditor
from truebar.workflows.refuse import put_back, refusals, refuse_edits

RECORDS = [{"id": name, "input": f"say {name}", "expect": {"output": name}} for name in "abc"]
FILES = {
    "cases.yaml": "# mine\n" + "".join(f"- id: {n}\n  input: say {n} # so\n  expect: {{output: {n}}}\n" for n in "abc"),
    "cases.json": json.dumps(RECORDS, indent=4),
    "cases.jsonl": "\n\n".join(map(json.dumps, RECORDS)),
    "cases.csv": "\ufeffID;Input;Expected\r\na;say a;a\r\nb;say b;b\r\nc;say c;c",
    "cases.tsv": "id\tinput\texpected\na\tsay a\ta\nb\tsay b\tb\nc\tsay c\tc\n",
}


def made(suite, file, content=None, **settings):
    suite.make([], tools=TOOLS).configure(**{"cases": file} | settings)
    suite.write(file, (content or FILES[file]).encode())
    return suite


def editor(suite, name=""):
    catalogue = Catalogue(suite.path)
    entry = catalogue.find(name)
    assert bool(name) == bool(entry)
    return CaseEditor(catalogue, entry)


def save(suite, name="", **changes):
    return (one := editor(suite, name)).save(changes, one.version)


def retire(suite, name):
    (one := editor(suite, name)).retire(one.version)


def workbook(suite, *more):
    openpyxl = pytest.importorskip("openpyxl")
    book = openpyxl.Workbook()
    for row in (["id", "input", "expected"], ["a", "say a", "a"], ["b", "say b", 7], *more):
        book.active.append(row)
    book.active["B2"].font = openpyxl.styles.Font(bold=True)
    book.create_sheet("notes").append(["kept"])
    book.save(made(suite, "cases.xlsx", "x").path / "cases.xlsx")
    return openpyxl


@pytest.mark.parametrize("file", FILES)
def test_a_case_is_edited_added_and_retired(suite, file):
    made(suite, file)
    save(suite, "b", expected="other")
    save(suite, "b", expected="b")
    assert (suite.path / file).read_bytes() == FILES[file].encode()
    save(suite, "b", required="refund(order=A-1)\nlook_up", why='a "b"; c\nd', tags="kind=edge")
    save(suite, id="d", input="=1+1", expected="2", forbidden="refund")
    retire(suite, "a")
    cases = read_suite(suite.path).by_id
    assert list(cases) == ["b", "c", "d"]
    assert cases["b"].expect[0].required == [{"refund": {"order": "A-1"}}, "look_up"]
    assert (cases["b"].why, cases["b"].tag_slices) == ('a "b"; c\nd', ["kind=edge"])
    assert (cases["d"].input, cases["d"].expect[0].output) == ("=1+1", {"$cell": "2"})


def test_records_with_other_names_keep_their_names_and_types(suite):
    made(
        suite,
        "qa.jsonl",
        '{"Q": "one", "A": 1, "extra": [1]}\n',
        cases={"file": "qa.jsonl", "input": "Q", "expected": "A"},
    )
    save(suite, Catalogue(suite.path).entries[0].id, expected="2")
    assert suite.read("qa.jsonl") == '{"Q": "one", "A": 2, "extra": [1]}\n'


def test_a_plain_workbook_keeps_its_other_cells_styles_and_sheets(suite):
    openpyxl = workbook(suite)
    save(suite, "a", input="=SUM(1)", why="new column")
    save(suite, id="c", input="say c", expected="c")
    book = openpyxl.load_workbook(suite.path / "cases.xlsx")
    assert (book.active["B2"].font.bold, book.active["C3"].value, book["notes"]["A1"].value) == (True, 7, "kept")
    retire(suite, "b")
    assert [(case.id, case.input) for case in read_suite(suite.path).cases] == [("a", "=SUM(1)"), ("c", "say c")]


def test_a_workbook_with_a_formula_is_refused(suite):
    workbook(suite, ["c", "say c", "=C2"])
    before = (suite.path / "cases.xlsx").read_bytes()
    with pytest.raises(truebar.TruebarError, match="formulas"):
        save(suite, "a", input="other")
    assert (suite.path / "cases.xlsx").read_bytes() == before


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"id": "b"}, "also used"),
        ({"expected": ""}, "nothing to check"),
        ({"input": ""}, "what the agent is given"),
        ({"reference": "A good answer."}, "judge"),
        ({"rest": "expct: {}"}, "Did you mean `expect`"),
        ({"rest": "why: x", "why": "y"}, "Keep one"),
        ({"rest": "[a"}, "not valid YAML"),
        ({"rest": "fixture: missing"}, "missing"),
        ({"never_calls": "refund", "critical": "yes"}, "not both"),
        ({"expected": '{"$regex": "("}'}, "regex"),
    ],
)
def test_what_the_suite_would_refuse_is_never_written(suite, changes, message):
    made(suite, "cases.yaml")
    with pytest.raises(truebar.TruebarError, match=message):
        save(suite, "a", **changes)
    assert suite.read("cases.yaml") == FILES["cases.yaml"]


def test_an_edit_that_would_change_how_another_row_reads_is_refused(suite):
    made(suite, "cases.csv", "id,input,expected,never_ship\na,x,keep,approve\nb,y,keep,\n")
    with pytest.raises(truebar.TruebarError, match="how case number 1 is read"):
        save(suite, "b", expected="approve")


def test_a_file_that_changes_while_the_edit_is_checked_is_not_overwritten(suite, monkeypatch):
    made(suite, "cases.yaml")
    monkeypatch.setattr(edit_set, "refuse_new_mistakes", lambda *_: suite.edit("cases.yaml", "# mine", "# theirs"))
    with pytest.raises(truebar.TruebarError, match="has changed"):
        save(suite, "a", expected="z")
    assert suite.read("cases.yaml") == FILES["cases.yaml"].replace("mine", "theirs")


def test_an_edit_that_would_change_how_another_cell_is_unquoted_is_refused(suite):
    made(suite, "cases.csv", "id,input,expected\na,'=1,ok\nb,y,ok\n")
    with pytest.raises(truebar.TruebarError, match="how case number 1 is read"):
        save(suite, "b", input="=2")


def test_check_tries_a_copy_only_in_place_of_a_file_that_the_suite_reads(suite):
    copy = made(suite, "cases.yaml").write("copy", RECORDS[:1])
    assert truebar.check(suite.path, edited="cases.yaml", copy=copy).cases == 1
    with pytest.raises(truebar.TruebarError, match="has no file of cases"):
        truebar.check(suite.path, edited="case.yaml", copy=copy)


def test_a_number_stays_a_number_and_bans_read_as_in_a_table(suite):
    suite.make({"expect": {"output": {"outcome": "pay"}, "required": [{"refund": {"cents": 5}}]}}, tools=TOOLS)
    save(suite, "a", required="refund(cents=6, order=17)")
    added = save(suite, input="y", never_says='pay; "so sorry"', never_calls="refund", **{"expected.outcome": "deny"})
    assert read_suite(suite.path).cases[0].expect[0].required == [{"refund": {"cents": 6, "order": {"$cell": "17"}}}]
    assert added.data["never"] == {
        "calls": ["refund"],
        "output": {"$any_of": [{"outcome": "pay"}, {"$word": "so sorry"}]},
    }


@pytest.mark.parametrize("drafts", ["drafts.yaml", "drafts.csv", "drafts.jsonl"])
@pytest.mark.parametrize("file", ["cases.yaml", "cases.csv"])
def test_a_sampled_draft_moves_into_the_set_once_it_has_an_outcome(suite, file, drafts):
    queue = made(suite, file).write("queue.csv", "input,kind\nWhere is my parcel,late\n")
    truebar.sample(queue, by="kind", size=1, out=suite.path / drafts, suite=suite.path)
    (draft,) = (entry.id for entry in Catalogue(suite.path).entries if entry.is_draft)
    with pytest.raises(truebar.TruebarError, match="Say what should happen"):
        save(suite, draft, why="no outcome")
    before = (suite.path / drafts).read_bytes()
    save(suite, draft, expected="track")
    case = read_suite(suite.path).by_id[draft]
    assert (case.source, case.tag_slices, case.expect[0].output) == ("queue.csv", ["class=late"], "track")
    assert "parcel" not in suite.read(drafts)
    suite.write(drafts, before)  # as a kill between the two writes leaves it
    assert not any(entry.is_draft for entry in Catalogue(suite.path).entries)


@pytest.mark.parametrize(
    ("file", "content"),
    [
        ("cases.yaml", "- {id: a, input: x, expect: TODO}\n- id: b\n  input: y\n  expect: TODO\n"),
        ("cases.csv", "id,input,expected\na,x,TODO\nb,y,\n"),
    ],
)
def test_drafts_in_the_set_are_finished_one_at_a_time(suite, file, content):
    made(suite, file, content)
    assert save(suite, "a", why="still thinking").is_draft
    assert not save(suite, "a", required="refund").is_draft
    assert not save(suite, "b", expected="ok").is_draft
    assert len(read_suite(suite.path).cases) == 2


def test_held_out_cases_are_neither_listed_nor_found_nor_offered_as_choices(suite):
    hidden = [{"holdout": True}, {"tags": {"split": "Test"}}, {"holdout": "yes please"}]
    cases = [{"id": f"h{n}", "input": "secret", "expect": {"output": "secret"}} | one for n, one in enumerate(hidden)]
    suite.make([RECORDS[0], *cases], rules=[{"where": {"split": "test"}, "holdout": True}])
    catalogue = Catalogue(suite.path)
    assert (catalogue.held_out, catalogue.search("secret"), catalogue.find("h1")) == (3, [], None)
    assert "secret" not in str(editor(suite).form.fields)


@pytest.mark.parametrize("file", FILES)
def test_refused_edits_are_put_back_and_stay_on_record(suite, file):
    truebar.freeze(made(suite, file).path)
    save(suite, "b", expected="bent", forbidden="refund")
    retire(suite, "a")
    save(suite, id="d", input="say d", expected="d")
    with pytest.raises(truebar.TruebarError, match="Refuse the change first"):
        put_back(suite.path, "b", truebar.amend(suite.path).fingerprint)
    refuse_edits(suite.path, truebar.amend(suite.path).fingerprint, "ben", "The agent was wrong.")
    for name in "abd":
        put_back(suite.path, name, truebar.amend(suite.path).fingerprint)
    assert truebar.amend(suite.path).edits == []
    assert "bent" in str(refusals(suite.path)[0].edits)


def test_a_retired_incident_whose_file_is_gone_is_put_back(suite):
    file = made(suite, "cases.yaml").write("regression-cases/r.yaml", [RECORDS[0] | {"id": "r"}])
    truebar.freeze(suite.path)
    file.unlink()
    refuse_edits(suite.path, shown := truebar.amend(suite.path).fingerprint, "ben", "It stays.")
    put_back(suite.path, "r", shown)
    assert truebar.amend(suite.path).edits == []
