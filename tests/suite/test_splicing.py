"""Properties of editing a user's file: the edit reads back, and nothing else moves."""

import csv
import io
import json
import re
from pathlib import Path

import yaml
from hypothesis import example, given, settings
from hypothesis import strategies as st
from support import ROOT

from truebar.errors import Problems
from truebar.files import yaml12
from truebar.files.splicing import spliced_json, spliced_yaml
from truebar.files.table_edits import edited_text
from truebar.files.tables import read_table
from truebar.files.text import supposing
from truebar.files.writing import as_yaml
from truebar.suite.forms import CaseForm
from truebar.values import digest, fresh

AWKWARD = [
    "",
    "a: b",
    "# no",
    "- x",
    "*a",
    "<<",
    "007",
    "null",
    "one\ntwo",
    "end\n",
    "a\n\n b\n\n",
    "é😀",
    "x\u2028y",
    "=1",
]
TEXTS = st.sampled_from(AWKWARD) | st.text("ab \n\t\"',:#|-[}\x85", max_size=8) | st.text(max_size=4)
KEYS = st.sampled_from(["id", "input", "expect", "output", "tags", "why", "fixture", "x", "$gte", "a b", "7", "<<"])
VALUES = st.recursive(
    TEXTS | st.integers(-5, 5) | st.booleans() | st.none() | st.just(1.5) | st.just("long " * 25),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(KEYS, inner, max_size=3),
    max_leaves=6,
)
CASES = st.dictionaries(KEYS, VALUES, min_size=1, max_size=4)
HANDWRITTEN = """\
# head é😀
- &first
  id: a   # on a
  <<: &shared {fixture: shop, why: &why 'the same 😀'}
  input: |  # a letter
    Dear shop,

    help
    # not a comment
  expect: &ok
    output: &word ok
    required:
    - look_up
    -   refund: {cents: 5}

# between
-   id: b
    <<: [*shared, {x: 1}]
    input: folded over
      two lines
    tags:
    expect: *ok
- {id: c, input: *word, why: *why,
   tags: {a: [1, 2, ], b: x}}
-
  <<: *first
  id: d
      # indented
# tail
"""
EXAMPLE = (ROOT / "src/truebar/examples/refunds/cases.yaml").read_text(encoding="utf-8")


def parsed(text):
    value = yaml12.parse(text, "", problems := Problems())
    problems.raise_any()
    return value or []


def mutated(data, value):
    """With one thing changed, added or removed somewhere inside."""
    places = list(value) if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ()
    step = data.draw(st.sampled_from(["inside", "inside", "remove", "add", "replace"])) if places else "replace"
    if step == "replace":
        return data.draw(VALUES)
    value, place = fresh(value), data.draw(st.sampled_from(places))
    if step == "inside":
        value[place] = mutated(data, value[place])
    elif step == "remove":
        del value[place]
    elif isinstance(value, dict):
        value[data.draw(KEYS)] = data.draw(VALUES)
    else:
        value.insert(place, data.draw(VALUES))
    return value


def edited(data, cases):
    """One case is added, removed, or changed in a few places."""
    cases, at = fresh(cases), data.draw(st.integers(0, len(cases) - 1))
    step = data.draw(st.sampled_from(["change", "change", "change", "add", "remove"]))
    if step == "add":
        return [*cases, data.draw(CASES)], None
    if step == "remove":
        return cases[:at] + cases[at + 1 :], at
    for _ in range(data.draw(st.integers(1, 3))):
        changed = mutated(data, cases[at])
        cases[at] = changed if changed and isinstance(changed, dict) else cases[at]
    return cases, at


@settings(max_examples=250)
@given(st.data(), st.sampled_from(["\n", "\r\n"]), st.booleans())
def test_a_handwritten_file_takes_any_edit_and_keeps_its_anchors_meaning_and_its_comments(data, newline, is_cut):
    text = (HANDWRITTEN.partition("\n      # indented")[0] if is_cut else HANDWRITTEN).replace("\n", newline)
    cases, at = edited(data, parsed(text))
    after = spliced_yaml(text, cases)
    assert digest(parsed(after)) == digest(cases)
    assert yaml.compose(after)  # no anchor is given twice, which other tools refuse
    comments = ["# head é😀", "# between"] + ([] if is_cut else ["# indented", "# tail"])
    assert [one for one in comments + ["# on a", "# a letter"] * (at != 0) if one not in after] == []
    assert set(re.findall(r"\r?\n", after)) == {newline}


@settings(max_examples=30)
@given(st.data())
def test_no_other_case_of_the_example_is_touched_but_to_take_over_an_anchor(data):
    cases, at = edited(data, parsed(EXAMPLE))
    after = spliced_yaml(EXAMPLE, cases)
    blocks = re.findall(r"(?ms)^- id.*?(?=\n\n|\n\Z)", EXAMPLE)
    touched = {index for index, block in enumerate(blocks) if block not in after}
    assert touched <= ({0, 1} if at == 0 else {at})
    assert re.findall(r"(?m)^#.*", after) == re.findall(r"(?m)^#.*", EXAMPLE)


@given(st.data(), st.lists(CASES, min_size=1, max_size=3), st.sampled_from([as_yaml, json.dumps]))
def test_a_generated_yaml_file_takes_any_edit(data, cases, dump):
    text = dump(json.loads(re.sub(r"\\ud[89a-f]..", "x", json.dumps(cases)).replace('"<<"', '"y"')))
    assert spliced_yaml(text, parsed(text)) == text
    cases, _ = edited(data, parsed(text))
    assert digest(parsed(spliced_yaml(text, cases))) == digest(cases)


@given(st.data(), st.lists(CASES, min_size=1, max_size=3), st.sampled_from([None, 0, 2, "\t"]), st.booleans())
def test_json_takes_any_edit_and_keeps_the_text_of_other_cases(data, cases, indent, is_ascii):
    items = [json.dumps(case, indent=indent, ensure_ascii=is_ascii) for case in cases]
    new, at = edited(data, cases)
    after = spliced_json("[\n" + ",\n".join(items) + "\n]\n", new)
    assert digest(json.loads(after)) == digest(new)
    assert all(item in after for index, item in enumerate(items) if index != at)


CELLS = st.text("ab ,;\t\"'=\n@é", max_size=6).map(lambda text: f"x{text}") | st.sampled_from(["=1", '"q', " y"])


@given(st.data(), st.lists(st.tuples(CELLS, CELLS), min_size=1, max_size=4), st.sampled_from(",;\t"), st.booleans())
def test_a_table_takes_any_edit_and_keeps_the_text_of_other_rows(data, rows, separator, is_quoted):
    def line(cells):
        quoting = csv.QUOTE_ALL if is_quoted else csv.QUOTE_MINIMAL
        csv.writer(text := io.StringIO(), delimiter=separator, quoting=quoting).writerow(cells)
        return text.getvalue()

    def read(text):
        with supposing(path := Path("cases.csv"), text.encode()):
            return read_table(path, ["input"], Problems())

    text = "Our cases\r\n" + "".join(map(line, [("Input", "Expected"), *rows]))
    table, at = read(text), data.draw(st.integers(0, len(rows)))
    cells = {
        "input": data.draw(CELLS | st.just("'=1")),
        data.draw(st.sampled_from(["expected", "why"])): data.draw(CELLS),
    }
    cells = data.draw(st.sampled_from([cells, None])) if at < len(rows) else cells
    after = edited_text(text, table, table.rows[at][0] if at < len(rows) else None, cells)
    meant = [row for _, row in table.rows]
    meant[at : at + 1] = [[*meant, {}][at] | cells] if cells else []
    assert [{column: cell for column, cell in row.items() if cell} for _, row in read(after).rows] == meant
    assert all(line(row) in after for index, row in enumerate(rows) if index != at)


EXPECT_KEYS = st.sampled_from(["output", "required", "forbidden", "reference", "calls", "state"])
PARTS = VALUES | st.dictionaries(EXPECT_KEYS, VALUES, max_size=3)
WRITTEN = st.dictionaries(st.sampled_from(["id", "input", "context", "expect", "never", "tags", "why", "x"]), PARTS)


@settings(max_examples=200)
@given(WRITTEN | st.sampled_from(parsed(EXAMPLE)), st.lists(WRITTEN, max_size=2))
@example({"input": "x", "context": "ends in a line break\n"}, [])
def test_a_form_gives_back_the_very_case_whether_its_fields_are_left_or_typed_again(case, others):
    form = CaseForm(case, others)
    assert digest(form.changed({})) == digest(case)
    assert digest(form.changed({name: field.text for name, field in form.fields.items()})) == digest(case)
    assert digest(form.changed({"endorsed_by": "Ana"})) == digest(case | {"endorsed_by": "Ana"})
