"""What a long past costs: a start with 1,000 runs in the history, and an amendment of 1% of 10,000 cases.

python benchmarks/teams.py [--python OTHER]

`--python` is another interpreter, with another Truebar, to time the amendment with too.
"""

import argparse
import gzip
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from commands import write_suite

from truebar.files.writing import as_yaml


def timed(python, folder, *words):
    start = time.monotonic()
    done = subprocess.run([python, "-m", "truebar", *words], cwd=folder, capture_output=True, text=True, check=False)
    assert done.returncode != 2, done.stderr
    return time.monotonic() - start


def later_start(scratch, failing):
    """Seconds that a fresh clone's run takes longer, where every `failing`-th run of the history has a failure."""
    (folder := scratch / f"start-{failing}").mkdir()
    cases = [{"id": n, "input": "x", "never": {"output": "bad"}} for n in range(120)]
    (folder / "cases.yaml").write_text(as_yaml(cases))
    (folder / "truebar.yaml").write_text("agent: agent.py:f\ncases: cases.yaml\ntrials: 1\nhistory: history")
    (folder / "agent.py").write_text(
        "import truebar\ndef f(x): return 'bad' if truebar.current().case_id == '7' else x"
    )
    timed(sys.executable, folder, "run")
    for kind in ("alerts", "scores"):
        (file,) = (folder / "history" / kind).iterdir()
        name, text = file.name.partition(".")[0], gzip.decompress(file.read_bytes()).decode()
        for number in range(0, 1000, failing if kind == "alerts" else 1):
            other = f"{name[:-6]}{number:06x}"
            file.with_name(file.name.replace(name, other)).write_bytes(
                gzip.compress(text.replace(name, other).encode())
            )
    (folder / "agent.py").write_text("def f(x): return x")
    (folder / "alone.yaml").write_text("agent: agent.py:f\ncases: cases.yaml\ntrials: 1")
    times = {"truebar.yaml": [], "alone.yaml": []}
    for suite in [*times] * 7:
        shutil.rmtree(folder / ".truebar")
        times[suite].append(timed(sys.executable, folder, "run", "--suite", suite))
    return statistics.median(times["truebar.yaml"]) - statistics.median(times["alone.yaml"])


def amendment(scratch, python):
    """Seconds, and the share by which the store grew."""
    (folder := scratch / "amend").mkdir()
    write_suite(folder, 10_000)
    timed(python, folder, "freeze")
    for _ in range(4):
        timed(python, folder, "run", "--agent", "agent.py:not_sync")
    pieces = (folder / "cases.yaml").read_text().split("\n- id: ")
    pieces[::100] = [piece.replace("cents: 995", "cents: {$lte: 995}") for piece in pieces[::100]]
    (folder / "cases.yaml").write_text("\n- id: ".join(pieces))
    before = (folder / ".truebar/runs.db").stat().st_size
    seconds = timed(python, folder, "amend", "--by", "author", "--reviewer", "second", "--reason", "Timing.")
    growth = (folder / ".truebar/runs.db").stat().st_size / before - 1
    shutil.rmtree(folder)
    return seconds, growth


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--python")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        for failing in (10, 1):
            print(f"1,000 runs, 1 in {failing} failing: a run takes {later_start(Path(scratch), failing):.2f} s longer")
        for python in filter(None, (sys.executable, options.python)):
            seconds, growth = amendment(Path(scratch), python)
            print(f"{python}: amending takes {seconds:.1f} s, and the store grows by {growth:.1%}", flush=True)


if __name__ == "__main__":
    main()
