"""What a trial costs: on a large fixture, on a cluster, and in the browser.

python benchmarks/trials.py [--fixture FILE.json] [--page FILE.html]
"""

import argparse
import json
import shutil
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path

import truebar

AGENTS = """
import truebar

async def instant(given):
    return "x"

def busy(given):
    sum(n * n for n in range(3_000_000))
    return "x"

def writes(given):
    for table in truebar.current().state.values():
        next(iter(table.values()))["touched"] = True
    return "x"
"""


def write_suite(folder, fixture=None):
    (folder / "fixtures").mkdir(parents=True)
    rows = {
        str(n): {"status": "open", "seats": {"a": n, "b": 2}, "legs": [{"on": "2026-01-02"}] * 2} for n in range(8500)
    }
    state = fixture.read_text() if fixture else json.dumps({"flights": rows, "users": rows}, indent=2)
    (folder / "fixtures/state.json").write_text(state)
    (folder / "agents.py").write_text(AGENTS)
    (folder / "cases.csv").write_text("input,expected,fixture\nx,x,state")
    (folder / "truebar.yaml").write_text("cases: cases.csv\ntrials: 1\nconcurrency: 16")
    return len(state)


def seconds_a_trial(folder, agent, trials, cluster=None):
    """The slope between a short run and a long one, which leaves out start-up."""
    times = []
    for count in (trials // 10, trials // 10, trials):
        start = time.monotonic()
        assert truebar.run(folder, agent=f"agents.py:{agent}", trials=count, cluster=cluster, progress=False)
        times.append(time.monotonic() - start)
    return (times[2] - times[1]) / (trials - trials // 10)


@contextmanager
def cluster_of(workers, threads):
    with tempfile.TemporaryDirectory() as elsewhere, ExitStack() as stack:
        file = Path(elsewhere, "cluster.json")
        shared = [
            "--scheduler-file",
            file,
            "--host",
            "127.0.0.1",
            "--no-dashboard",
            "--dashboard-address",
            "127.0.0.1:0",
        ]
        for words in [["scheduler", "--port", "0"]] + [["worker", "--no-nanny", "--nthreads", str(threads)]] * workers:
            process = subprocess.Popen(
                [sys.executable, "-m", "dask", *words, *shared], cwd=elsewhere, stderr=subprocess.DEVNULL
            )
            stack.callback(process.wait)
            stack.callback(process.kill)
        time.sleep(5)
        yield json.loads(file.read_text())["address"]


def seconds_to_open(page_file):
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=shutil.which("chromium"), args=["--disable-background-networking"]
        )
        page, start = browser.new_page(), time.monotonic()
        page.goto(page_file.resolve().as_uri() + "#run")
        page.locator("#grid .cell").first.click()
        page.locator("#trial .step").first.wait_for()
        return time.monotonic() - start


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--fixture", type=Path, help="a JSON mapping of tables (default: a made-up one)")
    parser.add_argument("--page", type=Path, help="a report to time, from loading it to an open transcript")
    options = parser.parse_args()
    if options.page:
        print(f"{options.page.stat().st_size / 1e6:.1f} MB page: {seconds_to_open(options.page):.2f} s")
        return
    with tempfile.TemporaryDirectory() as scratch:
        size = write_suite(folder := Path(scratch, "suite"), options.fixture)
        print(f"a trial on a {size / 1e6:.1f} MB fixture: {seconds_a_trial(folder, 'writes', 200) * 1000:.0f} ms")
        (folder / "fixtures/state.json").write_text("{}")
        with cluster_of(2, 8) as address:
            print(
                f"one coordinator takes in {1 / seconds_a_trial(folder, 'instant', 3000, address):.0f} trials a second"
            )
        each = []
        for workers in (1, 2):
            with cluster_of(workers, 1) as address:
                each.append(seconds_a_trial(folder, "busy", 100, address))
        print(f"a CPU-bound agent is {each[0] / each[1]:.2f}x as fast on two workers as on one")


if __name__ == "__main__":
    main()
