"""A scripted judge that follows its rubric, and tables of model-labelled outputs for it."""

import re

from scripted_server import verdicts

import truebar

RUBRIC = """
criteria:
  - {id: polite, question: Is it polite. Fail rude}
  - {id: no_leak, question: Is it discreet. Fail leak}
"""


def by_rubric(request):
    """Fails an output that holds a word which its criterion says to fail."""
    output = re.search(r"<output-(\w+)>\n(.*)\n</output-\1>", request.text, re.DOTALL)[2]
    asked = re.findall(r"^- (\w+): .*?Fail (.*)", request.text, re.MULTILINE)
    return verdicts(**{name: "fail" if set(words.split()) & set(output.split()) else "pass" for name, words in asked})


def rows(words, label, criterion="", cases=range(14), rater="ana", never_ship=""):
    return [f"c{n},{words} {n},{label},{criterion},{rater},{never_ship}" for n in cases]


PASSES = rows("fine", "pass", cases=range(10))
RUDE = rows("rude", "fail", "polite")


def calibrate(suite, *lines, name="labels.csv", header="case,output,label,criterion,rater,Never Ship", **options):
    file = suite.write(name, "\n".join([header, *lines]))
    return truebar.calibrate(file if lines else None, suite=suite.path, progress=False, **options)


def sheet_filled_by(suite, rater, fails, *words):
    assert suite.cli("label", "--rater", rater, "--sheet", "sheet.csv", *words).code == 0
    lines = suite.read("sheet.csv")
    (suite.path / "sheet.csv").unlink()
    marks = iter(["fail"] * fails + ["pass"] * 40)
    suite.write("back.csv", re.sub(r'"","","",(?="r)', lambda _: f'"{next(marks)}","","",', lines))
    return suite.cli("label", "--rater", rater, "--from-sheet", "back.csv")
