"""How long each screen of the workbench takes to open in Chromium, with a large run and with 1,000 runs.

python benchmarks/screens.py [--cases 120 10000] [--keep FOLDER]

Each time is of the first visit, a moment after the workbench has started, until the screen's content shows.
"""

import argparse
import gzip
import json
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from commands import write_suite
from playwright.sync_api import sync_playwright

TRUEBAR = [sys.executable, "-m", "truebar"]


def truebar(folder, *words):
    done = subprocess.run([*TRUEBAR, *words, "--json"], cwd=folder, capture_output=True, check=False)
    assert done.returncode != 2, done.stdout
    return json.loads(done.stdout)


def prepare(folder, size):
    """A frozen set, a baseline, a later run and a scan. A small set gets 1,000 runs in its history."""
    folder.mkdir(parents=True)
    write_suite(folder, size)
    with (folder / "truebar.yaml").open("a") as file:
        file.write("history: history\nrules: [{never: {calls: [{issue_refund: {order: O99}}]}}]\n")
    for words in (["freeze"], ["run"], ["baseline"], ["run"], ["scan", "trials.jsonl"]):
        truebar(folder, *words)
    file = min((folder / "history/scores").iterdir())
    name, text = file.name.partition(".")[0], gzip.decompress(file.read_bytes()).decode()
    for other in (f"{name[:-6]}{number:06x}" for number in range(998 if size <= 1000 else 0)):
        file.with_name(file.name.replace(name, other)).write_bytes(gzip.compress(text.replace(name, other).encode()))


def screens(folder):
    """The name, the address, and what shows when it has opened."""
    new, old = truebar(folder, "report")["run"], truebar(folder, "report", "--list")["runs"]
    first = min((folder / "history/runs").iterdir()).name.partition(".")[0]
    return [
        (f"the runs ({len(old):,})", "runs", "tbody a"),
        ("a run", f"runs/{new}", "#grid a"),
        ("a trial", f"runs/{new}#case=c7&trial=3", "#trial-title"),
        ("two runs compared", f"compare?run={new}&run={first}", "h1"),
        ("the set", "set", "h1"),
        ("a case", "set/case?id=c7", "h1"),
        ("reviews", "reviews", "h1"),
        ("the baseline", f"reviews/baseline?run={new}", "h1"),
        ("labelling", "label", "h1"),
        ("the judge", "judge", "h1"),
        ("production", "production", "h1"),
    ]


def visit(folder, page):
    wanted = screens(folder)
    with subprocess.Popen([*TRUEBAR, "view", "--no-browser"], cwd=folder, stderr=subprocess.PIPE, text=True) as server:
        try:
            root = "/".join(server.stderr.readline().split()[-1].split("/")[:4])
            time.sleep(5)
            for name, address, shown in wanted:
                began = time.monotonic()
                reply = page.goto(f"{root}/{address}")
                page.locator(shown).first.wait_for()
                refused = "" if reply is None or reply.ok else f" (refused with {reply.status})"
                print(f"  {name}: {time.monotonic() - began:.2f} s{refused}", flush=True)
        finally:
            server.kill()


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--cases", nargs="+", type=int, default=[120, 10_000])
    parser.add_argument("--keep", type=Path, help="make the suites here, or use those that are here")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch, sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=shutil.which("chromium"), args=["--disable-background-networking"]
        )
        for size in options.cases:
            if not (folder := (options.keep or Path(scratch)) / str(size)).exists():
                prepare(folder, size)
            print(f"{size:,} × 10")
            visit(folder, browser.new_page())


if __name__ == "__main__":
    main()
