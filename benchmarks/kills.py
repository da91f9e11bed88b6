"""kill -9 each command that writes, at random moments, and look for loss or damage.

    python benchmarks/kills.py [--kills 200] [--seed 0]

Half of the kills come at a random time. The rest come within 3 ms of the command's first write, which
random times would seldom meet.
"""

import argparse
import json
import random
import shutil
import sqlite3
import subprocess
import sys
import tempfile
import time
from contextlib import closing, suppress
from pathlib import Path

import truebar

REVIEW = ["--by", "author", "--reviewer", "second", "--reason", "A tighter floor."]
COMMANDS = [
    ["run", "--trials", "100"],
    ["run", "--resume", "--trials", "100"],
    ["regrade"],
    ["import", "../trials.jsonl"],
    ["baseline"],
    ["calibrate", "../more.csv"],
    ["label", "--rater", "sheet", "--from-sheet", "../sheet.csv"],
    ["freeze"],
    ["amend", *REVIEW],
    ["bridge"],
    ["incident", "goodwill", "--why", "It hesitated."],
    ["audit"],
    ["sample", "../queue.csv", "--class", "class"],
    ["sign", "--by", "owner"],
    ["prune", "--keep", "1"],
]


def edit(path, old, new):
    path.write_text(path.read_text(encoding="utf-8").replace(old, new), encoding="utf-8")


def prepare(root):
    """The example with every kind of file in its record/, and the inputs of the commands beside it."""
    truebar.init(suite := root / "ready")
    edit(suite / "truebar.yaml", "agent: agent.py:first_draft", "agent: agent.py:revised")
    edit(suite / "truebar.yaml", "# judge:", "judge:")
    truebar.calibrate(suite / "labels.csv", suite=suite)
    truebar.freeze(suite)
    edit(suite / "truebar.yaml", "0.85", "0.86")
    truebar.amend(suite, by="author", reviewer="second", reason="A tighter floor.")
    truebar.run(suite)
    truebar.baseline(suite=suite)
    truebar.sign(by="owner", suite=suite)
    truebar.label(rater="sheet", suite=suite, size=4, sheet=root / "sheet.csv")
    edit(root / "sheet.csv", '"","",""', '"pass","",""')
    (root / "more.csv").write_text("case,output,label\nlast-day,Have a voucher.,fail\n")
    (root / "queue.csv").write_text("input,class\n" + "".join(f"ticket {n},{n % 3}\n" for n in range(99)))
    rows = ({"case": "last-day", "trial": n, "output": {"outcome": "deny"}, "messages": []} for n in range(1, 2001))
    (root / "trials.jsonl").write_text("\n".join(map(json.dumps, rows)))
    return suite


def query(suite, statement):
    with closing(sqlite3.connect(suite / ".truebar/runs.db")) as database:
        return database.execute(statement).fetchone()[0]


def touched(suite):
    folders = suite, suite / "fixtures", suite / "record", *sorted((suite / "record").glob("*"))
    return [path.exists() and path.stat().st_mtime_ns for path in folders]


def attempt(ready, words, seconds=None, after_write=None):
    """Run in a fresh copy. Gives the copy, the trials seen committed, the time, and whether the kill landed."""
    shutil.rmtree(suite := ready.with_name("copy"), ignore_errors=True)
    shutil.copytree(ready, suite)
    if words[0] == "amend":
        edit(suite / "truebar.yaml", "0.86", "0.87")
    if words[0] == "freeze":
        shutil.rmtree(suite / "record/lock")
        shutil.rmtree(suite / "record/versions")
        edit(suite / "truebar.yaml", "[lock, baseline]", "[baseline]")
    committed = at_first = query(suite, "SELECT count(*) FROM attempts")
    before, start = touched(suite), time.monotonic()
    command = [sys.executable, "-m", "truebar", *words]
    with subprocess.Popen(command, cwd=suite, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE) as process:
        while process.poll() is None and (seconds is None or time.monotonic() - start < seconds):
            with suppress(sqlite3.OperationalError):
                committed = query(suite, "SELECT count(*) FROM attempts")
            if after_write is not None and (touched(suite) != before or committed > at_first):
                time.sleep(after_write)
                break
        process.kill()
        assert process.wait() != 2, process.stderr.read()
    return suite, committed, time.monotonic() - start, process.returncode < 0


def look_for_damage(ready, suite, committed):
    assert query(suite, "PRAGMA integrity_check") == "ok"
    assert query(suite, "SELECT count(*) FROM attempts") >= committed
    for path in (suite / "record").rglob("*.json*"):
        if path.suffix == ".json":
            json.loads(path.read_bytes())
        elif path.suffix == ".jsonl":
            lines = [json.loads(line) for line in path.read_bytes().splitlines()]
            earlier = ready / path.relative_to(suite)
            assert len(lines) >= (len(earlier.read_bytes().splitlines()) if earlier.exists() else 0)
    for run in truebar.runs(suite=suite)["runs"]:
        report = truebar.report(run["run"], suite=suite)
        assert report.verdict != "ship" or report["trials"]["planned"] == report.trials.ran
    # A new run reads every part of the record, and raises on any that is damaged.
    assert "missing_record" not in [reason.code for reason in truebar.run(suite, trials=1, progress=False).reasons]


def kill_repeatedly(kills, seed):
    rng, done = random.Random(seed), 0
    with tempfile.TemporaryDirectory() as scratch:
        ready = prepare(Path(scratch))
        durations = [attempt(ready, words)[2] for words in COMMANDS]
        for turn in range(20 * kills):
            words, duration = COMMANDS[turn % len(COMMANDS)], durations[turn % len(COMMANDS)]
            when = (
                {"seconds": rng.uniform(0.3, 1) * duration}
                if rng.random() < 0.5
                else {"after_write": rng.uniform(0, 0.003)}
            )
            suite, committed, _, killed = attempt(ready, words, **when)
            look_for_damage(ready, suite, 0 if words[0] == "prune" else committed)
            if (done := done + killed) == kills:
                break
    return done


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--kills", type=int, default=200)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    print(f"{kill_repeatedly(options.kills, options.seed)} kills: no committed trial lost, and no file damaged")
