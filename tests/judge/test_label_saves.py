"""Saving one label of a sample, beside many that are on record."""

import json

import pytest

import truebar
from truebar.judge.judging import JudgeSpec
from truebar.labelling.session import Rating
from truebar.suite.reading import read_suite
from truebar.workflows.judge_standing import judge_standing
from truebar.workflows.samples import Samples


@pytest.fixture
def session(example):
    """The judge passes all 200 outputs on record, and so misses the one that is labelled as failing."""
    example.edit("truebar.yaml", "# judge:", "judge:")
    example.run()
    rows = [f"kettle-leaks,reply {number},{'pass' if number else 'fail'},no_blame,ana" for number in range(200)]
    table = example.write("many.csv", "\n".join(["case,output,label,criterion,rater", *rows]))
    truebar.calibrate(table, suite=example.path, progress=False)
    samples = Samples(read_suite(example.path))
    return samples.session(samples.for_rater("ana", None, 6, "new"), "ana")


def tunings(folder):
    return [json.loads(file.read_text()) for file in folder.in_record("tuning")]


def test_a_save_looks_up_the_judges_answers_only_for_failures(session, monkeypatch):
    looked_up, key = [], JudgeSpec.key
    monkeypatch.setattr(JudgeSpec, "key", lambda judge, shown: looked_up.append(shown.output) or key(judge, shown))
    session.add([Rating(1, "no_blame", True)])
    assert looked_up == ["reply 0"]


def test_a_save_records_only_the_output_that_is_newly_open(example, session):
    session.add([Rating(1, "no_blame", True)])
    session.add([Rating(1, "no_invented_policy", True)])
    assert [len(one["outputs"]) for one in tunings(example)] == [200, 1]


def test_a_miss_on_another_criterion_spends_every_output_for_it(example, session):
    number = next(number for number, item in enumerate(session.spot_check.items, 1) if item.draw.judge_passed)
    session.add([Rating(number, "no_invented_policy", False)])
    kept = tunings(example)
    assert (kept[-1]["missed"], len(kept[-1]["outputs"])) == (["no_blame", "no_invented_policy"], 201)
    judge_standing(read_suite(example.path))  # the whole proof finds nothing that the save did not
    assert tunings(example) == kept
