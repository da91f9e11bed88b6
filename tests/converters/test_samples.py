"""One small story in every format, and the public files where they are at hand."""

import json
from pathlib import Path

import pytest
from converting import judge_that_fails
from support import HOLD, WRONG_CALL, shared

import truebar
from truebar.converters.formats import DATASETS

SAMPLES = {path.stem: path for path in sorted(Path(__file__).with_name("samples").iterdir())}
PEER_CASES = {
    "inspect/biology_qa.jsonl": ("inspect", 0),
    "openai-evals/pattern_identification.samples.v0.jsonl": ("openai-evals", 0),
    "otel-agentevals/helm.evalset.json": ("adk", 0),
    "promptfoo/csv-metadata/tests.csv": ("promptfoo", 0),
    "promptfoo/simple-test.csv": ("promptfoo", 2),
    "pydantic-evals/time_range_v2.yaml": ("pydantic-evals", 10),
}


def test_every_format_has_a_sample():
    assert set(SAMPLES) == set(DATASETS)


@pytest.mark.parametrize("format_name", SAMPLES)
def test_a_converted_sample_passes_the_right_answer_alone(suite, server, format_name):
    result = truebar.convert(SAMPLES[format_name], format=format_name, out=suite.path / "converted.yaml")
    assert (bool(result), result.needs_judge) == (True, format_name in ("adk", "deepeval", "ragas"))
    suite.make(
        suite.read("converted.yaml"), **{"judge": judge_that_fails("deny", server)} if result.needs_judge else {}
    )
    rates = [suite.run(agent=lambda given, word=word: word)["trials"] for word in ("refund", "deny")]
    assert [(one["passed"], one["failed"]) for one in rates] == [(1, 0), (0, 1)]


@pytest.mark.parametrize("format_name", DATASETS)
def test_a_sample_of_another_format_is_refused_or_cannot_run(suite, format_name):
    """Some formats share their keys, and then the answer must still be found or missed aloud."""
    for name, sample in SAMPLES.items():
        out = suite.path / f"{name}.json"
        try:
            result = truebar.convert(sample, format=format_name, out=out)
        except truebar.TruebarError as error:
            assert (sample.name in str(error), out.exists()) == (True, False)
        else:
            assert bool(result) == (name == format_name)


def test_an_unknown_format_gets_the_nearest(suite):
    done = suite.cli("convert", SAMPLES["promptfoo"], "--format", "promptfo")
    assert (done.code, "Did you mean `promptfoo`?" in done.text) == (WRONG_CALL, True)


def test_the_screen_says_what_is_left_and_what_to_add(suite):
    goldens = [{"scenario": "A return.", "expected_outcome": "Paid.", "context": ["x"], "expected_labels": {"a": "b"}}]
    done = suite.cli("convert", suite.write("goldens.json", goldens), "--format", "deepeval")
    assert done.code == HOLD
    for words in ("Wrote 1 case", 'expected_labels: {"a":"b"} (1 case)', "Left out context", "`judge:", "`simulator:"):
        assert words in done.text


@pytest.mark.parametrize("name", PEER_CASES)
def test_a_public_data_set_is_converted_and_what_is_not_translated_cannot_run(suite, server, name):
    format_name, unfinished = PEER_CASES[name]
    result = truebar.convert(shared(f"data/peer-files/{name}"), format=format_name, out=suite.path / "converted.json")
    assert (result.exit_code, result.unfinished) == (HOLD if unfinished else 0, unfinished)
    suite.make(json.loads(suite.read("converted.json"))[:20], judge=judge_that_fails("deny", server))
    if unfinished:
        assert suite.refusal().count("untranslated") == unfinished
    else:
        trials = suite.run(agent=lambda given: "deny")["trials"]
        assert trials["failed"] == trials["planned"]


def test_a_schema_is_no_data_set(suite):
    schema = shared("data/peer-files/pydantic-evals/time_range_v2_schema.json")
    with pytest.raises(truebar.TruebarError, match="not a pydantic-evals data set: it lacks 'cases'"):
        truebar.convert(schema, format="pydantic-evals", out=suite.path / "cases.yaml")
