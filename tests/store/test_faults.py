"""A machine that misbehaves, and input past the limits. Each gets a message, loses nothing, and never ships."""

import ctypes
import gzip
import os
import resource
import shutil
import zipfile

import openpyxl
import pytest
from kills import kill_repeatedly
from support import HOLD, SHIP, WRONG_CALL

ECHO = {"expect": {"output": "x"}}


def test_kills_at_random_moments_lose_and_damage_nothing():
    assert kill_repeatedly(28, seed=1) == 28


def record_of(folder):
    return {path: path.read_bytes() for path in (folder.path / "record").rglob("*") if path.is_file()}


@pytest.fixture
def released(suite):
    suite.make(ECHO, trials=3, coverage={"not_tested": ["much"]})
    assert [suite.cli(*words).code for words in (["freeze"], ["run"], ["baseline"], ["sign", "--by", "owner"])] == [
        0
    ] * 4
    return suite


def with_room_for(size):
    return lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (size, size))


def test_a_full_disk_ends_a_run_with_a_message_and_it_can_be_resumed(suite):
    suite.make(
        {"expect": {"output": {"$contains": "x"}}},
        "import time\ndef agent(t): time.sleep(0.02); return t * 20_000",
        trials=60,
        concurrency=1,
    )
    done = suite.cli("run", preexec_fn=with_room_for(400_000))
    assert (done.code, "Free some space" in done.err) == (WRONG_CALL, True)
    kept = suite.cli("report", "--json")
    assert (kept.code, kept.data["trials"]["passed"] > 0) == (HOLD, True)
    assert suite.cli("run", "--resume").code == SHIP


def as_an_ordinary_user():
    if os.geteuid() == 0:  # root would write anyway, so give up that right
        drop_from_bounding_set, override_file_permissions = 24, 1
        ctypes.CDLL(None).prctl(drop_from_bounding_set, override_file_permissions, 0, 0, 0)


@pytest.mark.parametrize("trouble", ["full", "read-only"])
@pytest.mark.parametrize("words", [["run"], ["regrade"], ["baseline"], ["sign", "--by", "other"], ["audit"]])
def test_a_folder_that_cannot_be_written_is_named_and_keeps_its_record(released, trouble, words):
    before, paths = record_of(released), [released.path, *released.path.rglob("*")]
    for path in paths if trouble == "read-only" else ():
        path.chmod(0o555)
    done = released.cli(*words, preexec_fn=as_an_ordinary_user if trouble == "read-only" else with_room_for(50))
    for path in paths:
        path.chmod(0o755)
    assert (done.code, "writable" in done.err or "space" in done.err) == (WRONG_CALL, True), done.err
    assert (record_of(released), released.cli("status").code) == (before, 0)


@pytest.mark.parametrize(
    ("spoil", "wanted"),
    [
        (lambda text: f"<<<<<<< ours\n{text}=======\n{text}>>>>>>> theirs\n", ":1: a git merge conflict"),
        (lambda text: text[: len(text) // 2], "damaged"),
        (
            lambda text: text.replace('"format": 2', '"format": 3'),
            "Upgrade Truebar",
        ),
    ],
)
@pytest.mark.parametrize(("name", "command"), [("lock", "run"), ("baseline", "run"), ("sign-offs", "status")])
def test_a_spoilt_record_is_named_and_left_as_it_is(released, name, command, spoil, wanted):
    file = released.in_record(name)[-1]
    file.write_text(spoil(file.read_text()))
    before, done = record_of(released), released.cli(command)
    assert (done.code, file.name in done.err, wanted in done.err, record_of(released)) == (
        WRONG_CALL,
        True,
        True,
        before,
    )


def test_a_database_that_is_not_one_is_named_and_left_as_it_is(released):
    released.write(".truebar/runs.db", b"not a database" * 999)
    for command in ("run", "report"):
        done = released.cli(command)
        assert (done.code, "runs.db: it is damaged" in done.err) == (WRONG_CALL, True)
    assert released.read(".truebar/runs.db") == "not a database" * 999
    shutil.rmtree(released.path / ".truebar")
    assert released.cli("run").code == SHIP


def in_600_mb_and_20_s():
    resource.setrlimit(resource.RLIMIT_DATA, (600_000_000,) * 2)
    resource.setrlimit(resource.RLIMIT_CPU, (20, 20))


def sparse(path):
    with path.open("wb") as file:
        file.truncate(5_000_000_000)


def far_corner(path):
    book = openpyxl.Workbook()
    book.active.append(["input", "expected"])
    book.active["XFD1048576"] = "x"
    book.save(path)


def inflating(path):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive, archive.open("xl/sheet.xml", "w") as sheet:
        for _ in range(210):
            sheet.write(b" " * 1_000_000)


ALIASES = "- &a0 [x]\n" + "".join(f"- &a{n + 1} [{f'*a{n}, ' * 9}]\n" for n in range(30))
NESTED_BY_ALIAS = "- &a0 [x]\n" + "".join(f"- &a{n + 1} [*a{n}]\n" for n in range(2000))


@pytest.mark.parametrize(
    ("name", "make", "wanted"),
    [
        ("c.yaml", sparse, "limit of 200 MB"),
        ("c.yaml.gz", lambda path: path.write_bytes(gzip.compress(b" " * 1_000_000) * 2000), "limit of 200 MB"),
        ("c.yaml", lambda path: path.write_text("[" * 1_000_000), "limit of 100 levels"),
        ("c.json", lambda path: path.write_text("[" * 1_000_000), "limit of 100 levels"),
        ("c.json", lambda path: path.write_text("[" * 150 + "]" * 150), "limit of 100 levels"),
        ("c.yaml", lambda path: path.write_text(ALIASES), "aliases expand past"),
        ("c.yaml", lambda path: path.write_text(NESTED_BY_ALIAS), "limit of 100 levels"),
        ("c.yaml", lambda path: path.write_text("&a [*a]"), "no finished anchor"),
        ("c.xlsx", inflating, "unpacks past"),
        ("c.xlsx", far_corner, "cells"),
    ],
)
def test_input_past_a_limit_is_refused_within_a_cap_on_memory_and_time(suite, name, make, wanted):
    suite.make(ECHO).configure(cases=name)
    make(suite.path / name)
    done = suite.cli("check", preexec_fn=in_600_mb_and_20_s)
    assert (done.code, wanted in done.err) == (WRONG_CALL, True), done.err


def test_a_regex_that_would_run_for_ever_is_an_error_and_is_not_tried_again_and_again(suite):
    suite.make({"input": "a" * 60 + "!", "never": {"output": {"$regex": "^(a|aa)+$"}}}, trials=200)
    done = suite.cli("run", preexec_fn=in_600_mb_and_20_s)
    assert (done.code, "limit of 1 s" in done.text) == (HOLD, True)
