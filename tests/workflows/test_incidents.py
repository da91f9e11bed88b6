"""An incident keeps what its source hid, and those of two branches merge."""

import pytest
from support import COVERED, codes

import truebar

HIDDEN = {"input": "zebra crossing", "tags": {"set": "blind"}, "expect": {"output": "okapi"}}
OPEN = {"id": "open", "input": "x", "expect": {"output": "x"}}


def chat(folder, said):
    return folder.write("../chat.json", [{"role": "user", "content": said}, {"role": "assistant", "content": said}])


@pytest.mark.parametrize("how", ["by the case", "by a rule", "with no id", "from a transcript"])
def test_an_incident_on_a_held_out_case_is_held_out(suite, how):
    case = HIDDEN | {"holdout": how != "by a rule"} | ({} if how == "with no id" else {"id": "hid"})
    rules = [{"where": {"set": "blind"}, "holdout": True}] * (how == "by a rule")
    (source,) = suite.make([OPEN, case], rules=rules).run().cases.keys() - {"open"}
    if how == "from a transcript":
        source = chat(suite, HIDDEN["input"])
    added = truebar.incident(source, why="It came back.", expect={"output": "okapi"}, suite=suite.path)
    report = suite.run()
    assert (added.catches_the_incident, list(report.regressions)) == (True, [added.case.id])
    files = truebar.publish(
        report, **{kind: suite.path / f"out.{kind}" for kind in ("html", "junit", "markdown")}
    ).files
    shown = [suite.read(f"out.{kind}") for kind in ("html", "junit", "markdown")]
    shown += [str(added), *(str(added[key]) for key in ("case", "file", "catches"))]
    shown += [suite.cli("report", *words).text for words in ([], ["--json"], ["--case", added.case.id])]
    assert (len(files), [text for text in shown if "zebra" in text or "okapi" in text]) == (3, [])


@pytest.mark.parametrize("has_a_file", [False, True])
@pytest.mark.parametrize("source", ["transcripts", "one case"])
def test_two_branches_that_each_add_an_incident_merge(suite, has_a_file, source):
    suite.write("past.yaml", [OPEN | {"id": "old"}])
    suite.write("fixtures/shop.json", {"a": 1})
    suite.write(".gitignore", "__pycache__")
    cases = [OPEN, {"id": "wrong", "input": "y", "fixture": "shop", "expect": {"output": "z"}}]
    suite.make(cases, regressions="past.yaml" * has_a_file, **COVERED)
    truebar.freeze(suite.path)
    other, added = suite.clone("other"), set()
    for branch in (suite, other):
        branch.run()
        given = "wrong" if source == "one case" else chat(branch, branch.path.name)
        added.add(truebar.incident(given, why=branch.path.name, expect={"output": "z"}, suite=branch.path).case.id)
        branch.commit()
    suite.git("pull", "--no-rebase", "--no-edit", str(other.path), "main")
    suite.write("agent.py", "def agent(text): return 'x' if text == 'x' else 'z'")
    report = suite.clone("ci").run()
    assert (report.verdict, len(added), report.regressions.keys() - {"old"}) == ("ship", 2, added)
    next((suite.path / "regression-cases").iterdir()).unlink()
    assert codes(suite.run()) == ["unreviewed_change"]


def test_an_incident_never_takes_the_file_of_another(suite):
    options = {"why": "It agreed.", "expect": {"output": "no"}, "suite": suite.make([OPEN]).path}
    truebar.incident(chat(suite, "yes"), name="a.b", **options)
    with pytest.raises(truebar.TruebarError, match="already exists"):
        truebar.incident(chat(suite, "sure"), name="A/b", **options)
    assert list(suite.run().regressions) == ["a.b"]
