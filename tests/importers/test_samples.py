"""One small story in every format, so that no importer depends on public data for its test."""

import json
import zipfile
from pathlib import Path

import pytest

import truebar
from truebar.importers.formats import FORMATS

SAMPLES = Path(__file__).with_name("samples")
TRIALS = {path.name: path.stem.replace("jaeger", "otel") for path in sorted(SAMPLES.glob("*.json*"))}
KETTLE = {"id": "kettle", "input": "The kettle in order A1 leaks."}


def test_every_format_has_a_sample():
    assert set(TRIALS.values()) == set(FORMATS)


@pytest.mark.parametrize(("name", "format_name"), TRIALS.items())
def test_a_sample_gives_its_words_and_its_call(suite, name, format_name):
    expect = {"output": "I have refunded 500 cents.", "required": [{"refund": {"order": "A1", "cents": 500}}]}
    suite.make(KETTLE | {"expect": expect})
    assert truebar.import_run(SAMPLES / name, suite=suite.path, format=format_name)
    (call,) = suite.trials("kettle")[0]["attempt"]["calls"]
    assert (call["id"], call["result"]) == ("c1", "done")
    if format_name == "otel":
        assert (call["at"], call["seconds"]) == (0.5, 1)
    suite.make(KETTLE | {"never": {"calls": [{"refund": {"cents": {"$gte": 500}}}]}})
    assert truebar.import_run(SAMPLES / name, suite=suite.path, format=format_name).verdict == "block"


@pytest.mark.parametrize("name", ["tau-bench", "tau2"])
def test_a_benchmarks_sample_writes_its_own_suite(suite, name):
    assert truebar.import_run(SAMPLES / f"{name}.json", suite=suite.path, format=name)
    assert "cents: 500" in suite.read("cases.yaml")


def test_an_inspect_archive_gives_its_score_and_usage(suite):
    log = json.loads((SAMPLES / "inspect.json").read_text())
    with zipfile.ZipFile(archive := suite.path / "log.eval", "w") as packed:
        packed.writestr("samples/kettle_epoch_1.json", json.dumps(log.pop("samples")[0]))
        packed.writestr("header.json", json.dumps(log))
    report = truebar.import_run(archive, suite=suite.path, format="inspect", keep_verdicts=True)
    assert (report.verdict, report.usage[0].input_tokens, report.usage[0].output_tokens) == ("ship", 90, 12)
