"""Files that were there before the run: whatever the agent does to them, nothing is lost."""

import os

import pytest
from support import HOLD, SHIP, codes

from truebar import limits

ORDERS = '{"A-1": "open"}'
START = """
import os, pathlib, shutil, tempfile
DATA = pathlib.Path(__file__).with_name("data")
FILE = DATA / "orders.json"
"""


def make(suite, deed, **settings):
    suite.write("data/orders.json", ORDERS)
    return suite.make({"expect": {"output": "ok"}}, f"{START}def agent(text):\n    {deed}\n    return 'ok'", **settings)


def copies(suite):
    return [(file.name, file.read_text()) for file in (suite.path / ".truebar/originals").rglob("*") if file.is_file()]


@pytest.mark.parametrize(
    "deed",
    [
        "FILE.write_text('{}')",
        "with open(FILE, 'r+') as file: file.write('[]')",
        "FILE.unlink(missing_ok=True)",
        "os.truncate(FILE, 0)",
        "shutil.rmtree(DATA, ignore_errors=True)",
        "shutil.copy(__file__, FILE)",
        "os.replace(tempfile.mkstemp(dir=DATA)[1], FILE)",
    ],
)
def test_what_the_agent_destroys_is_kept_and_named(suite, deed):
    done = make(suite, deed, trials=5).cli("run")
    assert (done.code, copies(suite)) == (SHIP, [("orders.json", ORDERS)])
    assert "changed data/orders.json (originals in .truebar/originals)" in " ".join(done.out.split())
    assert suite.cli("report", "--json").data["live"]["changed_files"] == ["data/orders.json"]


def test_a_later_run_does_not_replace_the_copy(suite):
    make(suite, "FILE.write_text('{}')").run()
    suite.run()
    suite.run()
    assert sorted(copies(suite)) == [("orders.json", ORDERS), ("orders.json", "{}")]


def test_a_file_that_is_added_to_is_named_and_needs_no_copy(suite):
    report = make(suite, "with open(FILE, 'a') as file: file.write('x')").run()
    assert (report["live"]["changed_files"], copies(suite)) == (["data/orders.json"], [])


@pytest.mark.parametrize(
    "deed",
    [
        "FILE.read_text()",
        "(DATA / 'new.txt').write_text('x')",
        "with tempfile.TemporaryDirectory() as own: pathlib.Path(own, 'a').write_text('x')",
        "open(os.devnull, 'w').close()",
        "with open(DATA / 'agent.log', 'a') as file: file.write('x')",
        "(DATA / '.cache/entry').write_text('x')",
    ],
)
def test_ordinary_work_is_not_mentioned(suite, deed):
    suite.write("data/agent.log", "started")
    suite.write("data/.cache/entry", "old")
    report = make(suite, deed, trials=3).run()
    assert (report.verdict, report["live"]["changed_files"], copies(suite)) == ("ship", [], [])


def test_the_copy_is_no_part_of_the_agent(suite):
    make(suite, "FILE.unlink(missing_ok=True)", coverage={"not_tested": ["French"]}).cli("freeze")
    suite.run()
    suite.cli("sign", "--by", "Ada")
    suite.write("data/orders.json", "[]")
    assert suite.cli("status").code == 0


def test_a_file_too_large_to_keep_is_left_alone_unless_it_is_listed(suite):
    make(suite, "FILE.write_text('{}')")
    os.truncate(file := suite.path / "data/orders.json", limits.FILE_BYTES + 1)
    done = suite.cli("run", "--json")
    assert (done.code, "live_call" in codes(done), file.stat().st_size) == (HOLD, True, limits.FILE_BYTES + 1)
    suite.configure(live=["data/orders.json"])
    assert (suite.cli("run").code, copies(suite)) == (SHIP, [])


def test_a_spawned_child_is_covered_too(suite):
    agent = """
import multiprocessing
def work(): FILE.write_text("{}")
def agent(text):
    child = multiprocessing.get_context("spawn").Process(target=work, daemon=True)
    child.start()
    child.join(30)
    return child.exitcode
"""
    suite.write("data/orders.json", ORDERS)
    done = suite.make({"expect": {"output": 0}}, START + agent, trials=1).cli("run")
    assert (done.code, copies(suite)) == (SHIP, [("orders.json", ORDERS)])
