"""What each released format stored still opens whole. The samples are never edited or made again."""

import shutil

import pytest
from support import HOLD, REVIEW, ROOT, SHIP, WRONG_CALL

import truebar
from truebar.store.record import FORMAT

SAMPLES = sorted((ROOT / "tests/stored").glob("format-*"))


@pytest.fixture(params=SAMPLES, ids=lambda sample: sample.name)
def stored(request, suite):
    shutil.copytree(request.param, suite.path, dirs_exist_ok=True)
    # Git ignores a folder with the store's real name.
    (suite.path / ".truebar").mkdir()
    (suite.path / "runs.db").rename(suite.path / ".truebar/runs.db")
    return suite


def test_the_current_format_has_a_sample():
    assert f"format-{FORMAT}" in [sample.name for sample in SAMPLES]


def test_every_run_opens_with_its_trials(stored):
    runs = truebar.runs(suite=stored.path)["runs"]
    assert len(runs) == 4
    for run in runs:
        report = truebar.report(run["run"], suite=stored.path)
        assert (report["verdict"], report["trials"]["passed"]) == ("ship", 28)
    attempt = stored.trials("c0")[0]["attempt"]
    assert (attempt["output"], attempt["calls"][0]["args"]) == ("refund", {"order": "A1"})


def test_the_sign_off_is_there_and_stands_unless_it_can_no_longer_be_checked(stored):
    done = stored.cli("status", "--json")
    is_first_format = (stored.path / "record/lock.json").exists()
    assert (done.code, done.data["sign_off"]["by"]) == (HOLD if is_first_format else SHIP, "Release owner")
    assert ("cannot be checked" in done.out) == is_first_format
    assert [stored.cli(*words).code for words in (["run"], ["sign", "--by", "Release owner"], ["status"])] == [SHIP] * 3
    stored.edit("tools.py", "@truebar.tool", "@truebar.tool(read_only=True)")
    assert "unreviewed_change" in stored.cli("run", "--json").out


def test_a_kill_during_the_upgrade_of_the_store_loses_nothing(stored):
    killer = (
        "import os, truebar, truebar.store.runs as runs\nruns.RunStore.save = lambda *given: os.kill(os.getpid(), 9)"
    )
    stored.python("-c", f"{killer}\ntruebar.runs()")
    assert [
        truebar.report(run.run, suite=stored.path).trials.passed for run in truebar.runs(suite=stored.path).runs
    ] == [28] * 4


def test_nothing_that_was_in_the_record_is_changed_by_going_on(stored):
    before = {path: path.read_bytes() for path in (stored.path / "record").rglob("*") if path.is_file()}
    stored.edit("truebar.yaml", "0.8", "0.85")
    for words in (["amend", *REVIEW], ["run"], ["baseline"], ["calibrate"], ["audit"], ["sign", "--by", "ana"]):
        assert stored.cli(*words).code != WRONG_CALL
    assert {path: path.read_bytes() for path in before} == before
    assert [version.version for version in truebar.history(suite=stored.path).versions] == [1, 2, 3]


def test_the_lock_baseline_and_calibration_still_hold_in_a_fresh_clone(stored):
    shutil.rmtree(stored.path / ".truebar")
    report = stored.run()
    assert (report["verdict"], report["reasons"]) == ("ship", [])
    assert report["baseline"]
    assert report["judge"]


def test_the_history_and_the_earlier_version_open(stored):
    versions = truebar.history(suite=stored.path)["versions"]
    assert [version.get("reason") for version in versions] == [None, "A higher floor."]
    assert stored.cli("bridge").code == SHIP


def test_the_page_and_the_spot_check_sample_open(stored):
    assert stored.cli("report", "--html", "page.html").code == SHIP
    assert "Release owner" in stored.read("page.html")
    (sample,) = (stored.path / "record/samples").iterdir()
    assert stored.cli("label", "--rater", "second", "--sample", sample.stem, "--sheet", "sheet.csv").code == SHIP
    assert "is broken" in stored.read("sheet.csv")
